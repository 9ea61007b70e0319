//! A square matrix as the arrays that any library takes, with plain loops that give the right answers.

use std::ops::Range;

use crate::tools::suite::{Checked, Fault};
use crate::{HostCsr, IndexBase, Result};

/// Counted from 0, with sorted rows and no duplicates.
#[allow(missing_docs)]
pub struct CsrArrays {
    pub offsets: Vec<i32>,
    pub columns: Vec<i32>,
    pub values: Vec<f64>,
}

impl CsrArrays {
    /// The number of rows and of columns.
    pub fn order(&self) -> usize {
        self.offsets.len() - 1
    }

    /// Bytes of the arrays, and of one vector in and one out.
    pub fn bytes(&self) -> f64 {
        (12 * self.values.len() + 20 * self.order()) as f64
    }

    pub(super) fn host(&self) -> Result<HostCsr<f64>> {
        let n = self.order() as u64;
        HostCsr::from_parts((n, n), &self.offsets, &self.columns, &self.values, IndexBase::Zero)
    }

    fn row(&self, row: usize) -> Range<usize> {
        self.offsets[row] as usize..self.offsets[row + 1] as usize
    }

    fn find(&self, entries: Range<usize>, column: i32) -> Option<usize> {
        self.columns[entries.clone()].binary_search(&column).ok().map(|place| entries.start + place)
    }

    fn diagonals(&self) -> Vec<usize> {
        (0..self.order()).map(|row| self.find(self.row(row), row as i32).expect("it has a diagonal")).collect()
    }

    fn sum(&self, entries: Range<usize>, values: &[f64], x: &[f64]) -> f64 {
        entries.map(|entry| values[entry] * x[self.columns[entry] as usize]).sum()
    }

    pub(super) fn multiply(&self, x: &[f64]) -> Vec<f64> {
        (0..self.order()).map(|row| self.sum(self.row(row), &self.values, x)).collect()
    }

    pub(super) fn solve_lower(&self, b: &[f64]) -> Vec<f64> {
        let mut x = b.to_vec();
        for (row, diagonal) in self.diagonals().into_iter().enumerate() {
            x[row] = (x[row] - self.sum(self.row(row).start..diagonal, &self.values, &x)) / self.values[diagonal];
        }
        x
    }

    /// `(L U)⁻¹ b` for its ILU(0).
    pub(super) fn solve_ilu0(&self, b: &[f64]) -> Vec<f64> {
        let (diagonals, mut lu, mut x) = (self.diagonals(), self.values.clone(), b.to_vec());
        for (row, &diagonal) in diagonals.iter().enumerate() {
            let Range { start, end } = self.row(row);
            for entry in start..diagonal {
                let pivot = self.columns[entry] as usize;
                lu[entry] /= lu[diagonals[pivot]];
                let (ours, theirs) = (entry + 1..end, diagonals[pivot] + 1..self.row(pivot).end);
                // The shorter of the two is walked, or a dense row would take quadratic time.
                for walked in if ours.len() < theirs.len() { ours.clone() } else { theirs.clone() } {
                    let places = [&ours, &theirs].map(|entries| self.find(entries.clone(), self.columns[walked]));
                    if let [Some(to), Some(from)] = places {
                        lu[to] -= lu[entry] * lu[from];
                    }
                }
            }
            x[row] -= self.sum(start..diagonal, &lu, &x);
        }
        for (row, &diagonal) in diagonals.iter().enumerate().rev() {
            x[row] = (x[row] - self.sum(diagonal + 1..self.row(row).end, &lu, &x)) / lu[diagonal];
        }
        x
    }
}

/// The worst error as a fraction of the error allowed, which is 1e-9 of an element's size plus the mean size. That is
/// far above f64's rounding on these inputs, and below f32's.
pub(super) fn agree(what: &str, got: &[f64], wanted: &[f64]) -> Checked<f64> {
    if got.len() != wanted.len() {
        return Err(Fault::Failed(format!("{what} has {} elements but should have {}", got.len(), wanted.len())));
    }
    let mean = wanted.iter().map(|value| value.abs()).sum::<f64>() / wanted.len() as f64;
    got.iter().zip(wanted).enumerate().try_fold(0.0, |worst: f64, (i, (got, wanted))| {
        match (got - wanted).abs() / (1e-9 * (wanted.abs() + mean)) {
            error @ ..=1.0 => Ok(worst.max(error)),
            _ => Err(Fault::Failed(format!("element {i} of {what} is {got} but should be {wanted}"))),
        }
    })
}

#[test]
fn zeros_rounded_values_and_one_bad_element_do_not_agree() {
    let wanted = Vec::from_iter((1..50).map(|i| f64::from(i).sin()));
    let passes = |change: fn((usize, &f64)) -> f64| {
        agree("x", &Vec::from_iter(wanted.iter().enumerate().map(change)), &wanted).is_ok()
    };
    assert!(passes(|(_, x)| x * (1.0 + 1e-13)) && !passes(|_| 0.0) && !passes(|(_, &x)| (x as f32).into()));
    assert!(!passes(|(i, &x)| if i == 48 { f64::NAN } else { x }));
}
