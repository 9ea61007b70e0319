//! The powers of two that bring a system into single precision's range.

use crate::base::element::Field;
use crate::base::error::{Result, zeroed_vec};
use crate::base::exponent::{NOTHING, exponent, is_something, shifted};
use crate::krylov::exponent::{WINDOW, extremes};
use crate::sparse::HostCsr;

/// The largest exponent that is given for each of `len` places.
fn largest(len: u64, given: impl Iterator<Item = (u64, i32)>) -> Result<Vec<i32>> {
    let mut largest = zeroed_vec(len)?;
    largest.fill(NOTHING);
    given.for_each(|(i, exponent)| largest[i as usize] = exponent.max(largest[i as usize]));
    Ok(largest)
}

/// The middle of a window that holds all of these sizes, or else their median.
fn centre(sizes: &[i32]) -> i32 {
    let known = || sizes.iter().copied().filter(|&size| is_something(size));
    let (least, most) = extremes(known());
    if most - least <= 2 * WINDOW {
        return (least + most).div_euclid(2);
    }
    let (all, half) = (Vec::from_iter(least..=most), known().count() / 2);
    all[all.partition_point(|&limit| known().filter(|&size| size <= limit).count() <= half)]
}

/// Entry `(i, j)` of the rounded matrix is A's times two to `rows[i] + columns[j]`. Any difference among those sums spoils
/// its symmetry and its smooth vectors. So only a row or column that would lie outside the window is brought to 1 by itself.
#[derive(Debug)]
pub(super) struct Scaling {
    rows: Vec<i32>,
    columns: Vec<i32>,
    /// The exponents of the scaled rows' largest entries, and the largest of those.
    sizes: Vec<i32>,
    top: i32,
}

impl Scaling {
    pub fn of<S: Field>(matrix: &HostCsr<S>) -> Result<Self> {
        let exponents = || matrix.triplets().map(|(i, j, value)| (i, j, exponent(value)));
        let mut sizes = largest(matrix.nrows(), exponents().map(|(i, _, exponent)| (i, exponent)))?;
        let (centre, mut rows) = (centre(&sizes), zeroed_vec(matrix.nrows())?);
        for (size, row) in sizes.iter_mut().zip(&mut rows) {
            let given = if is_something(*size) { *size } else { centre };
            *size = if (given - centre).abs() <= WINDOW { given - centre } else { 0 };
            *row = *size - given;
        }
        let mut columns =
            largest(matrix.ncols(), exponents().map(|(i, j, exponent)| (j, exponent + rows[i as usize])))?;
        columns.iter_mut().for_each(|size| *size = if is_something(*size) && *size < -WINDOW { -*size } else { 0 });
        Ok(Self { top: sizes.iter().copied().max().unwrap_or(0), rows, columns, sizes })
    }

    pub fn matrix<S: Field>(&self, matrix: &HostCsr<S>) -> Result<HostCsr<S::Single>> {
        matrix.mapped(|i, j, value| shifted(value, self.rows[i as usize] + self.columns[j as usize]))
    }

    /// Rounds a residual into a right-hand side for the rounded matrix, and gives the exponent that it took out.
    pub fn right_hand_side<S: Field>(&self, residual: &[S], rounded: &mut [S::Single]) -> i32 {
        // The solution's largest elements, and the smallest that the plain norm can see, get equal room.
        let (mut largest, mut smallest) = (NOTHING, NOTHING);
        for ((value, row), size) in residual.iter().zip(&self.rows).zip(&self.sizes) {
            let exponent = exponent(*value) + row;
            (largest, smallest) = (largest.max(exponent - size), smallest.max(exponent - self.top));
        }
        let taken = if is_something(largest) { (largest + smallest).div_euclid(2) } else { 0 };
        for ((to, &value), row) in rounded.iter_mut().zip(residual).zip(&self.rows) {
            *to = shifted(value, row - taken);
        }
        taken
    }

    /// Widens a solution of the rounded system into one of A's, times `2^exponent`.
    pub fn solution<S: Field>(&self, rounded: &[S::Single], exponent: i32, widened: &mut [S]) {
        for ((to, &value), column) in widened.iter_mut().zip(rounded).zip(&self.columns) {
            *to = shifted(value, column + exponent);
        }
    }

    /// Rounds a vector that A takes to zero into one that the rounded matrix does.
    pub fn null_vector<S: Field>(&self, vector: &[S], rounded: &mut [S::Single]) {
        let given = || vector.iter().zip(&self.columns);
        let top = given().map(|(value, column)| exponent(*value) - column).max().unwrap_or(0);
        rounded.iter_mut().zip(given()).for_each(|(to, (&value, column))| *to = shifted(value, -column - top));
    }
}
