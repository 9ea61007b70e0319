//! A small system as a dense matrix, solved by elimination.

use crate::{Complex64, Field, HostCsr};

/// `A x = b`, with each row divided by its largest part.
pub struct Dense {
    rows: Vec<Vec<Complex64>>,
    b: Vec<Complex64>,
    sizes: Vec<f64>,
}

fn length(values: impl IntoIterator<Item = Complex64>) -> f64 {
    values.into_iter().fold(0.0, |length, z| length.hypot(z.norm()))
}

fn dot(row: &[Complex64], x: &[Complex64]) -> Complex64 {
    row.iter().zip(x).map(|(a, x)| a * x).sum()
}

fn widened<S: Field>(values: &[S]) -> Vec<Complex64> {
    values.iter().map(|value| value.widen()).collect()
}

impl Dense {
    /// For a square matrix with no empty row.
    pub fn new<S: Field>(matrix: &HostCsr<S>, b: &[S]) -> Self {
        let mut rows = vec![vec![Complex64::ZERO; b.len()]; b.len()];
        matrix.triplets().for_each(|(i, j, a)| rows[i as usize][j as usize] = a.widen());
        let largest = |row: &Vec<Complex64>| row.iter().fold(0.0, |size: f64, a| size.max(a.re.abs()).max(a.im.abs()));
        let sizes: Vec<_> = rows.iter().map(largest).collect();
        rows.iter_mut().zip(&sizes).for_each(|(row, size)| row.iter_mut().for_each(|a| *a /= size));
        Self { rows, b: b.iter().zip(&sizes).map(|(b, size)| b.widen() / size).collect(), sizes }
    }

    /// The relative residual of x: plain, and with the rows scaled.
    pub fn residuals<S: Field>(&self, x: &[S]) -> [f64; 2] {
        let x = widened(x);
        let residual: Vec<_> = self.rows.iter().zip(&self.b).map(|(row, b)| b - dot(row, &x)).collect();
        let plain = |scaled: &[Complex64]| length(scaled.iter().zip(&self.sizes).map(|(value, size)| value * size));
        [plain(&residual) / plain(&self.b), length(residual) / length(self.b.clone())]
    }

    /// By Gauss and Jordan, with the largest pivot of each column.
    fn inverse(&self) -> Vec<Vec<Complex64>> {
        let n = self.b.len();
        let beside =
            |(i, row): (usize, &Vec<_>)| row.iter().copied().chain((0..n).map(|j| f64::from(i == j).into())).collect();
        let mut rows: Vec<Vec<Complex64>> = self.rows.iter().enumerate().map(beside).collect();
        for k in 0..n {
            let largest = (k..n).max_by(|&i, &j| rows[i][k].norm().total_cmp(&rows[j][k].norm())).unwrap_or(k);
            rows.swap(k, largest);
            let pivot: Vec<_> = rows[k].iter().map(|a| a / rows[k][k]).collect();
            for row in &mut rows {
                let factor = row[k];
                row.iter_mut().zip(&pivot).for_each(|(a, pivot)| *a -= factor * pivot);
            }
            rows[k] = pivot;
        }
        rows.iter().map(|row| row[n..].to_vec()).collect()
    }

    /// How far x is from the solution, and how far a row-scaled residual of this size allows, both as fractions of it.
    pub fn error<S: Field>(&self, x: &[S], residual: f64) -> (f64, f64) {
        let inverse = self.inverse();
        let solution: Vec<_> = inverse.iter().map(|row| dot(row, &self.b)).collect();
        let error = length(widened(x).into_iter().zip(&solution).map(|(x, wanted)| x - wanted));
        let bound = length(inverse.into_iter().flatten()) * residual * length(self.b.clone());
        (error / length(solution.clone()), bound / length(solution))
    }
}

#[test]
fn a_wrong_solution_is_far_outside_the_bound() {
    let matrix =
        HostCsr::from_parts((2, 2), &[0, 1, 3], &[1, 0, 1], &[1e30, 2.0, 1.0], crate::IndexBase::Zero).unwrap();
    let dense = Dense::new(&matrix, &[2e30, 8.0]);
    assert!(dense.residuals(&[3.0, 2.0]) == [0.0; 2] && dense.error(&[3.0, 2.0], 0.0).0 < 1e-15);
    let ([plain, row_scaled], (error, bound)) = (dense.residuals(&[0.0, 2.0]), dense.error(&[0.0, 2.0], 1e-6));
    assert!(plain < 1e-29 && row_scaled > 0.5 && error > 0.5 && bound < 1e-5);
}
