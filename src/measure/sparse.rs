//! Solves with a lower triangle and random right-hand sides.

use std::time::Duration;

use fastrand::Rng;

use super::{Measured, Measurement, copies, time};
use crate::conformance::Verdict;
use crate::conformance::oracle::System;
use crate::conformance::sample::{Grid, Sample, Values, stencil};
use crate::error::require;
use crate::{Device, Diagonal, HostCsr, IndexBase, Result, Triangle, Triangular};

/// The most rows in a generated matrix, and the most elements in B. Far more would exhaust the host.
const MAX_LEN: u64 = 1 << 28;

/// The lower triangle of the Laplacian on a grid with these sides.
pub fn laplacian(sides: &[u64]) -> Result<HostCsr<f32>> {
    let n = sides.iter().fold(1u64, |n, &side| n.saturating_mul(side));
    require!((1..=MAX_LEN).contains(&n), "a grid of {sides:?} must have from 1 to {MAX_LEN} points");
    let diagonal = (0..n).map(|row| (row as u32, row as u32, 2.0 * sides.len() as f32));
    let (rows, cols, values): (Vec<_>, Vec<_>, Vec<_>) =
        stencil(sides).map(|(row, col)| (row as u32, col as u32, -1.0)).chain(diagonal).collect();
    HostCsr::from_triplets((n, n), &rows, &cols, &values, IndexBase::Zero)
}

/// A matrix, of which the lower triangle counts, and row-major right-hand sides.
#[allow(missing_docs)]
pub struct SolveInput {
    pub matrix: HostCsr<f32>,
    pub b: Sample<f32>,
    entries: u64,
}

impl SolveInput {
    /// Draws `columns` right-hand sides.
    pub fn new(matrix: HostCsr<f32>, columns: u64) -> Result<Self> {
        let n = matrix.nrows();
        require!(
            (1..=MAX_LEN).contains(&n.saturating_mul(columns)),
            "{n} rows by {columns} columns must make from 1 to {MAX_LEN} elements"
        );
        let b = Sample::new(Grid::packed(1, n, columns), Values::Random, &mut Rng::with_seed(3));
        Ok(Self { entries: matrix.triplets().filter(|(row, col, _)| col <= row).count() as u64, matrix, b })
    }

    /// Bytes of the triangle in CSR, B and X.
    pub fn bytes(&self) -> f64 {
        (4 * (self.matrix.nrows() + 1) + 8 * self.entries + 8 * self.b.grid.len) as f64
    }

    /// Judges anyone's solution.
    pub fn judge(&self, data: Vec<f32>) -> Verdict<f64> {
        let (triangle, diagonal) = (Triangle::Lower, Diagonal::NonUnit);
        System { matrix: &self.matrix, triangle, diagonal, transposed: false, alpha: 1.0, b: &self.b }
            .judge(&Sample { grid: self.b.grid, data })
    }

    /// Checks and times the solve on `device`. Analysis is not timed.
    pub fn measure(&self, device: &Device, duration: Duration) -> Measured {
        let (q, layout) = (device.queue(), self.b.grid.matrices());
        let matrix = self.matrix.upload(q)?;
        let triangular = Triangular::new(&matrix, Triangle::Lower);
        let mut sets = copies(device, self.bytes(), || {
            Ok((triangular.analyze(q).wait()?, q.upload(&self.b.data)?, q.full(self.b.grid.len, f32::NAN)?))
        })?;
        let count = sets.len();
        let (plan, b, x) = &mut sets[0];
        plan.solve(q, 1.0, b.view(layout)?, x.view_mut(layout)?)?;
        let error = match self.judge(q.read(&*x).wait()?) {
            Ok(error) => error,
            Err(fault) => return Ok(Err(fault)),
        };
        let call = |i: usize| {
            let (plan, b, x) = &mut sets[i % count];
            plan.solve(q, 1.0, b.view(layout)?, x.view_mut(layout)?)
        };
        let seconds = time(duration, call, || q.finish().wait())?;
        let flops = (2 * self.entries * self.b.grid.sizes[2]) as f64;
        let algorithm = if q.stalls.has_stalled() {
            triangular.algorithms(device).pop()
        } else {
            triangular.algorithms(device).into_iter().next()
        };
        Ok(Ok(Measurement {
            seconds,
            flops,
            bytes: self.bytes(),
            error,
            algorithm: algorithm.map(|algorithm| algorithm.name()),
        }))
    }
}
