//! Smoothed-aggregation multigrid, set up on the device.
//!
//! Each level holds `M = D⁻¹ A`, where D is the diagonal of its matrix A, and solves `M x = c`. Only the first division by
//! D depends on the scale of the user's matrix. What `update` keeps of a level is its [`Coarsening`](coarsening::Coarsening).

mod aggregates;
mod coarsening;
mod cycle;
mod hierarchy;
mod level;
mod near_null;
mod options;
mod product;
mod workshop;

use std::fmt;

use super::matrix::csr::Csr;
use super::matrix::operator::Operator;
use crate::base::element::Field;
use crate::base::error::Result;
use crate::op::Pointwise;
use crate::operand::view::{VecView, VecViewMut};
use crate::runtime::pending::Pending;
use crate::runtime::queue::Queue;
use cycle::Cycle;
pub use cycle::Smoother;
use hierarchy::Hierarchy;
pub use options::AmgOptions;

/// One V-cycle of algebraic multigrid, as an [`Operator`]: a preconditioner whose steps hardly grow with the grid.
///
/// It suits matrices from diffusion, pressure and elasticity problems. If the matrix is Hermitian and positive definite,
/// so is the cycle. The same matrix and options give the same bits on one device.
///
/// ```
/// use wavelin::{Amg, Device, HostCsr, IndexBase, Krylov};
///
/// let device = Device::open().wait()?;
/// let (q, n) = (device.queue(), 500);
/// let band = (0..n).flat_map(|i| [(i, i, 2.01f32), (i, (i + 1) % n, -1.0), ((i + 1) % n, i, -1.0)]);
/// let (rows, cols, values): (Vec<u64>, Vec<u64>, Vec<_>) = band.collect();
/// let a = HostCsr::from_triplets((n, n), &rows, &cols, &values, IndexBase::Zero)?.upload(q)?;
///
/// let amg = Amg::new(q, &a).wait()?;
/// let (b, mut x) = (q.full(n, 1.0)?, q.zeros(n)?);
/// let report = Krylov::cg(&a).preconditioner(&amg).rtol(1e-4).solve(q, &b, &mut x).wait()?;
/// assert!(report.iterations <= 12);
/// # wavelin::Result::<()>::Ok(())
/// ```
pub struct Amg<S: Field> {
    hierarchy: Hierarchy<S>,
    /// An empty matrix has none.
    cycle: Option<Cycle>,
}

/// The size of one level's matrix in an [`Amg`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AmgLevel {
    /// The number of rows.
    pub nrows: u64,
    /// The number of entries.
    pub nnz: u64,
}

impl<S: Field> Amg<S> {
    /// With the default options, which suit one unknown at each node of a mesh.
    ///
    /// # Errors
    /// As for [`AmgOptions::build`].
    pub fn new<'a>(queue: &'a Queue, matrix: &'a Csr<S>) -> Pending<'a, Self> {
        Self::options().build(queue, matrix)
    }

    /// The default options, to be changed.
    pub fn options<'a>() -> AmgOptions<'a, S> {
        AmgOptions::new()
    }

    /// Takes the values of `matrix`, which must have the same pattern, and keeps the aggregates and all patterns. Calls
    /// and replays that are made after the result has arrived use the new values.
    ///
    /// # Errors
    /// `ZeroPivot` and `Breakdown` as for [`AmgOptions::build`]. `InvalidArgument` for another pattern or another device.
    /// The preconditioner is then as it was.
    pub fn update<'a>(&'a mut self, queue: &'a Queue, matrix: &'a Csr<S>) -> Pending<'a, ()> {
        Pending::new(self.hierarchy.update(queue, matrix)).within("amg")
    }

    /// The rows and the entries of each level's matrix, from the finest to the coarsest.
    pub fn levels(&self) -> Vec<AmgLevel> {
        let matrices = self.hierarchy.values.levels.iter().map(|level| &level.matrix);
        matrices.map(|matrix| AmgLevel { nrows: matrix.nrows(), nnz: matrix.nnz() }).collect()
    }

    /// The entries of all levels over those of the matrix. A cycle's cost and memory grow with it.
    pub fn complexity(&self) -> f64 {
        let levels = self.levels();
        levels
            .first()
            .map_or(1.0, |finest| levels.iter().map(|level| level.nnz).sum::<u64>() as f64 / finest.nnz as f64)
    }
}

impl<S: Field> Operator<S> for Amg<S> {
    fn shape(&self) -> (u64, u64) {
        let n = self.hierarchy.values.diagonal.len();
        (n, n)
    }

    fn apply(&self, queue: &Queue, x: VecView<'_, S>, y: VecViewMut<'_, S>) -> Result<()> {
        let diagonal = &self.hierarchy.values.diagonal;
        let enqueue = || {
            queue.check_owner("the preconditioner", diagonal.device)?;
            let (x, y) =
                (queue.columns("x", x.erase(), diagonal.len())?, queue.columns("y", y.erase(), diagonal.len())?);
            let Some(cycle) = &self.cycle else { return Ok(()) };
            // Threads share the cycle's vectors, so nothing may come between these calls.
            let whole = queue.record(|queue| {
                queue.pointwise(Pointwise {
                    below: Some(diagonal.whole()),
                    ..Pointwise::from(x, cycle.input.clone())
                })?;
                cycle.recording.run(queue)?;
                queue.copy_bits(&cycle.output, &y)
            });
            whole?.run(queue)
        };
        enqueue().map_err(|e| e.within("amg"))
    }

    fn can_be_recorded(&self) -> bool {
        true
    }
}

impl<S: Field> fmt::Debug for Amg<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Amg").field("levels", &self.levels()).finish_non_exhaustive()
    }
}
