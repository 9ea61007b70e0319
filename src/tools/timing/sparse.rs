//! Solves with a lower triangle and random right-hand sides.

use std::path::Path;
use std::time::Duration;

use fastrand::Rng;

use super::{Measured, Measurement, count_copies, flops_each, timing};
use crate::backend::patience::block_on;
use crate::base::error::{check_room, require};
use crate::tools::suite::Checked;
use crate::tools::suite::oracle::{System, Transform};
use crate::tools::suite::sample::{Grid, Sample, Values, dominant, stencil};
use crate::{Complex64, Device, Diagonal, Field, HostCsr, IndexBase, Result, Triangle, Triangular};

/// The most rows in a generated matrix, and the most elements in B. Far more would exhaust the host.
const MAX_LEN: u64 = 1 << 28;

/// The lower triangle of the Laplacian on a grid with these sides.
pub fn laplacian<S: Field>(sides: &[u64]) -> Result<HostCsr<S>> {
    let n = sides.iter().fold(1u64, |n, &side| n.saturating_mul(side));
    require!((1..=MAX_LEN).contains(&n), "a grid of {sides:?} must have from 1 to {MAX_LEN} points");
    check_room(n * (sides.len() as u64 + 1) * HostCsr::<S>::BYTES_TO_BUILD)?;
    let diagonal = (0..n).map(|row| (row as u32, row as u32, S::narrow(2.0 * sides.len() as f64)));
    let (rows, cols, values): (Vec<_>, Vec<_>, Vec<_>) =
        stencil(sides).map(|(row, col)| (row as u32, col as u32, S::narrow(-1.0))).chain(diagonal).collect();
    HostCsr::from_triplets((n, n), &rows, &cols, &values, IndexBase::Zero)
}

/// A file's strict lower pattern, with random values and a dominant diagonal: some files hold no values.
pub fn with_lower_pattern_of(path: &Path) -> Result<HostCsr<f32>> {
    let file = HostCsr::<Complex64>::open_mtx(path)?;
    let places = file.triplets().map(|(row, col, _)| (row, col)).filter(|(row, col)| col < row);
    dominant(file.nrows(), places, false, &mut Rng::with_seed(1))
}

/// A matrix, of which the lower triangle counts, and row-major right-hand sides.
#[allow(missing_docs)]
pub struct SolveInput<S> {
    pub matrix: HostCsr<S>,
    pub b: Sample<S>,
    entries: u64,
}

impl<S: Field> SolveInput<S> {
    /// Draws `columns` right-hand sides.
    pub fn new(matrix: HostCsr<S>, columns: u64) -> Result<Self> {
        let n = matrix.nrows();
        require!(
            (1..=MAX_LEN).contains(&n.saturating_mul(columns)),
            "{n} rows by {columns} columns must make from 1 to {MAX_LEN} elements"
        );
        // B, X, and the device's copies of them, which may be on the host too.
        check_room(5 * n * columns * S::TYPE.size())?;
        let b = Sample::new(Grid::packed(1, n, columns), Values::Random, &mut Rng::with_seed(3));
        Ok(Self { entries: matrix.triplets().filter(|(row, col, _)| col <= row).count() as u64, matrix, b })
    }

    /// Bytes of the triangle in CSR, B and X.
    pub fn bytes(&self) -> f64 {
        (4 * (self.matrix.nrows() + 1 + self.entries) + S::TYPE.size() * (self.entries + 2 * self.b.grid.len)) as f64
    }

    /// Judges anyone's solution.
    pub fn judge(&self, data: Vec<S>) -> Checked<f64> {
        let (triangle, diagonal) = (Triangle::Lower, Diagonal::NonUnit);
        System { matrix: &self.matrix, triangle, diagonal, op: Transform::Plain, alpha: Complex64::ONE, b: &self.b }
            .judge(&Sample { grid: self.b.grid, data })
    }

    /// Checks and times the solve on `device`. Analysis is not timed.
    pub fn measure(&self, device: &Device, duration: Duration) -> Measured {
        block_on(self.measuring(device, duration, None))
    }

    /// Checks and times a fresh analysis of a matrix on the device, followed by this many solves.
    pub fn measure_with_analysis(&self, device: &Device, duration: Duration, solves: u64) -> Measured {
        block_on(self.measuring(device, duration, Some(solves)))
    }

    pub(crate) async fn measuring(
        &self,
        device: &Device,
        duration: Duration,
        solves_each_analysis: Option<u64>,
    ) -> Measured {
        let (q, layout, columns) = (device.queue(), self.b.grid.matrices(), self.b.grid.sizes[2]);
        let matrix = self.matrix.upload(q)?;
        // Copies that shared an analysis would find it in the cache.
        let analyze = || Triangular::new(&matrix, Triangle::Lower).fresh().analyze(q);
        let nan = S::narrow(f64::NAN);
        let (count, mut sets) = (count_copies(device, self.bytes()), Vec::new());
        for _ in 0..count {
            sets.push((analyze().await?, q.upload(&self.b.data)?, q.full(self.b.grid.len, nan)?));
        }
        let (plan, b, x) = &mut sets[0];
        plan.solve(q, S::ONE, b.view(layout)?, x.view_mut(layout)?)?;
        let error = match self.judge(q.read(&*x).await?) {
            Ok(error) => error,
            Err(fault) => return Ok(Err(fault)),
        };
        let solves = solves_each_analysis.unwrap_or(1);
        let call = async |i: usize| {
            let (plan, b, x) = &mut sets[i % count];
            if solves_each_analysis.is_some() {
                *plan = analyze().await?;
            }
            (0..solves).try_for_each(|_| plan.solve(q, S::ONE, b.view(layout)?, x.view_mut(layout)?))
        };
        let seconds = timing(duration, call, async || q.finish().await).await?;
        let flops = flops_each(S::TYPE) * (self.entries * columns * solves) as f64;
        let algorithm = Some(sets[0].0.algorithm(q, columns)?.name());
        Ok(Ok(Measurement { seconds, flops, bytes: self.bytes() * solves as f64, error, algorithm }))
    }
}
