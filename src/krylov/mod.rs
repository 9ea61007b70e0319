//! Iterative solvers, written once over [`Operator`].

mod bicgstab;
mod cg;
mod gmres;
mod program;
mod run;
mod space;

use std::fmt;

use crate::element::Field;
use crate::error::{Result, require};
use crate::operator::Operator;
use crate::pending::Pending;
use crate::queue::Queue;
use crate::report::{Progress, Report};
use crate::view::{VecView, VecViewMut};
use run::{Limits, Monitor, Run};
use space::{GlobalSum, Method, Scalars, Space, System};

/// The device counts a cycle's steps in the solve's own type, which must hold the count exactly.
const LONGEST_CYCLE: u64 = 1 << 23;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Cg,
    BiCgStab,
    Gmres,
}

/// Solves `A x = b` by iteration, from the x that it is given, until `|b - A x| <= rtol |b|`.
///
/// Every scalar stays on the device. Convergence is decided there and freezes x, and the host only
/// looks after every ten steps, so the count of iterations never depends on timing. Success is
/// judged on the true residual: where that lags behind the method's own, the method restarts from it.
///
/// ```
/// use wavelin::{Device, HostCsr, Ilu0, Krylov, Result};
///
/// fn solve(path: &str) -> Result<Vec<f32>> {
///     let dev = Device::open().wait()?;
///     let q = dev.queue();
///     let a = HostCsr::<f32>::open_mtx(path)?.upload(q)?;
///     let ilu = Ilu0::factor(q, &a).wait()?;
///     let (b, mut x) = (q.full(a.nrows(), 1.0)?, q.zeros(a.nrows())?);
///     let report = Krylov::bicgstab(&a).preconditioner(&ilu).rtol(1e-5).solve(q, &b, &mut x).wait()?;
///     println!("{} steps, residual {:e}", report.iterations, report.relative_residual);
///     q.read(&x).wait()
/// }
/// # let file = tempfile::NamedTempFile::new()?;
/// # let entries = "1 1 4\n1 2 -1\n1 3 -1\n2 1 -2\n2 2 4\n3 1 -3\n3 3 5\n";
/// # std::fs::write(&file, format!("%%MatrixMarket matrix coordinate real general\n3 3 7\n{entries}"))?;
/// # assert!(solve(file.path().to_str().unwrap())?.iter().all(|x| (x - 0.5).abs() < 1e-4));
/// # Result::<()>::Ok(())
/// ```
#[must_use = "nothing is computed until `solve`"]
pub struct Krylov<'a, S: Field> {
    kind: Kind,
    matrix: &'a dyn Operator<S>,
    preconditioner: Option<&'a dyn Operator<S>>,
    rtol: f64,
    max_iterations: u64,
    restart: Option<u64>,
    global_sum: Option<GlobalSum<'a, S>>,
    monitor: Option<Monitor<'a>>,
}

impl<'a, S: Field> Krylov<'a, S> {
    fn new(kind: Kind, matrix: &'a dyn Operator<S>) -> Self {
        let (preconditioner, restart, global_sum, monitor) = Default::default();
        Self { kind, matrix, preconditioner, rtol: 1e-6, max_iterations: 10_000, restart, global_sum, monitor }
    }

    /// Conjugate gradients, for a Hermitian positive definite matrix and preconditioner. It keeps three vectors.
    pub fn cg(matrix: &'a dyn Operator<S>) -> Self {
        Self::new(Kind::Cg, matrix)
    }

    /// BiCGStab, for any square matrix. It keeps six vectors, and an iteration is two products.
    pub fn bicgstab(matrix: &'a dyn Operator<S>) -> Self {
        Self::new(Kind::BiCgStab, matrix)
    }

    /// Restarted GMRES, for any square matrix. Its residual never grows. It keeps three vectors, and
    /// one for each step between [restarts](Self::restart).
    pub fn gmres(matrix: &'a dyn Operator<S>) -> Self {
        Self::new(Kind::Gmres, matrix)
    }

    /// An approximate inverse of the matrix, the same at every step.
    pub fn preconditioner(self, preconditioner: &'a dyn Operator<S>) -> Self {
        Self { preconditioner: Some(preconditioner), ..self }
    }

    /// The relative residual to reach. The default is 1e-6.
    pub fn rtol(self, rtol: f64) -> Self {
        Self { rtol, ..self }
    }

    /// The most iterations in all. The default is 10000.
    pub fn max_iterations(self, max_iterations: u64) -> Self {
        Self { max_iterations, ..self }
    }

    /// Restarts from the true residual after this many steps. The default is 30 for GMRES, which takes
    /// at most 1000, and never for the others.
    pub fn restart(self, steps: u64) -> Self {
        Self { restart: Some(steps), ..self }
    }

    /// For a system whose rows are spread over several processes. The hook gets this process's part
    /// of some sums, and must enqueue their replacement by the totals, with the same bits everywhere.
    /// Every process then makes the same calls in the same order, and gets the same report.
    pub fn global_sum(self, hook: impl FnMut(&Queue, VecViewMut<'_, S>) -> Result<()> + Send + 'a) -> Self {
        Self { global_sum: Some(Box::new(hook)), ..self }
    }

    /// Calls `monitor` each time the host looks.
    pub fn monitor(self, monitor: impl FnMut(Progress) + Send + 'a) -> Self {
        Self { monitor: Some(Box::new(monitor)), ..self }
    }

    /// Starts the solve, which advances as the result is waited on or awaited. Dropping that stops
    /// it. Either way x holds the last iterate, which for a dropped GMRES is that of its last restart.
    ///
    /// If b is zero, so is x.
    ///
    /// # Errors
    /// `NotConverged` or `Breakdown`, with a [report](crate::Error::report); NaN never counts as converged.
    /// `InvalidArgument` if sizes disagree, an option is out of range, or an argument is on another
    /// device. Any error of an operator or of the hook.
    pub fn solve(
        self,
        queue: &'a Queue,
        b: impl Into<VecView<'a, S>>,
        x: impl Into<VecViewMut<'a, S>>,
    ) -> Pending<'a, Report> {
        let name = ["cg", "bicgstab", "gmres"][self.kind as usize];
        Pending::start(|| self.start(queue, b.into(), x.into())).within(name)
    }

    fn check(&self, queue: &Queue, b: VecView<S>, x: VecView<S>) -> Result<Limits> {
        let ((n, ncols), rtol) = (self.matrix.shape(), self.rtol);
        require!(n == ncols, "the matrix is {n}x{ncols} but must be square");
        let (rows, cols) = self.preconditioner.map_or((n, n), Operator::shape);
        require!((rows, cols) == (n, n), "the preconditioner is {rows}x{cols} but the matrix is {n}x{n}");
        queue.check_type("the system", S::TYPE)?;
        queue.columns("b", b.erase(), n)?;
        queue.columns("x", x.erase(), n)?;
        require!((0.0..).contains(&rtol), "rtol is {rtol} but must be zero or more");
        let (usual, most) = if self.kind == Kind::Gmres { (30, gmres::MAX_RESTART) } else { (u64::MAX, u64::MAX) };
        let cycle = self.restart.unwrap_or(usual);
        require!((1..=most).contains(&cycle), "restart is {cycle} but must be from 1 to {most}");
        Ok(Limits { rtol, iterations: self.max_iterations, cycle: cycle.min(LONGEST_CYCLE) })
    }

    fn start(self, queue: &'a Queue, b: VecView<'a, S>, x: VecViewMut<'a, S>) -> Result<Pending<'a, Report>> {
        let limits = self.check(queue, b, x.as_view())?;
        let system = System { queue, matrix: self.matrix, preconditioner: self.preconditioner };
        let (method, cells): (Box<dyn Method<S>>, _) = match self.kind {
            Kind::Cg => (Box::new(cg::Cg::new(system)?), cg::CELLS),
            Kind::BiCgStab => (Box::new(bicgstab::BiCgStab::new(system)?), bicgstab::CELLS),
            Kind::Gmres => {
                let cells = gmres::Cells(limits.cycle as u32);
                (Box::new(gmres::Gmres::new(system, cells)?), cells.count())
            }
        };
        let scalars = Scalars::new(queue, cells, limits.rtol, self.global_sum)?;
        Run::start(Space::new(system, scalars, b, x)?, method, limits, self.monitor)
    }
}

impl<S: Field> fmt::Debug for Krylov<'_, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Krylov").field("method", &self.kind).field("rtol", &self.rtol).finish_non_exhaustive()
    }
}
