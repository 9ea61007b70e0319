//! Iterative solvers, written once over [`Operator`].

mod bicgstab;
mod cg;
mod cycle;
mod exponent;
mod failure;
mod gauge;
mod gmres;
mod inner;
mod minres;
mod mixed;
mod null_space;
mod pace;
mod places;
mod program;
mod refinement;
mod run;
mod scalars;
mod settings;
mod shelf;
mod space;
mod system;
mod tolerance;

use std::fmt;

use crate::base::element::Field;
use crate::base::error::{Result, check_room, require};
use crate::base::layout::Layout;
use crate::base::report::{Progress, Report, Stop};
use crate::op::{BANK, Operand};
use crate::operand::view::{MatView, MatViewMut, VecView, VecViewMut, View};
use crate::runtime::pending::Pending;
use crate::runtime::queue::Queue;
use crate::sparse::Operator;
use cycle::{Engine, Watcher};
pub use inner::InnerSolve;
pub use mixed::MixedPrecision;
use null_space::MAX_NULL_VECTORS;
pub use refinement::Refinement;
use scalars::{GlobalSum, operand};
use settings::{Kind, Settings};
use space::{Method, Space};
use system::System;
pub use tolerance::{Baseline, Norm};

const _: () = assert!(cg::CELLS <= BANK && bicgstab::CELLS <= BANK && minres::CELLS <= BANK);

/// The device counts a cycle's steps in the solve's own type, which must hold the count exactly.
const LONGEST_CYCLE: u64 = 1 << 23;

/// Solves `A x = b` by iteration, from the x that it is given, until `|b - A x| <= rtol |b|`.
///
/// Success is judged on the true residual, recomputed from x. By default that must also meet the tolerance with each
/// row scaled to the same size, and it never counts if it is smaller than its own rounding error. Scaling A or b by a
/// power of two changes only the exponents of x.
///
/// Every vector stays on the device. Convergence is decided there and freezes x, so the count of iterations never
/// depends on timing. The work vectors are kept for the next solve.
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
    matrix: &'a dyn Operator<S>,
    preconditioner: Option<&'a dyn Operator<S>>,
    null_space: Option<MatView<'a, S>>,
    settings: Settings,
    restart: Option<u64>,
    steps: Option<u64>,
    global_sum: Option<GlobalSum<'a, S>>,
    monitor: Option<Watcher<'a>>,
    stop_when: Option<Watcher<'a>>,
}

impl<'a, S: Field> Krylov<'a, S> {
    fn new(kind: Kind, matrix: &'a dyn Operator<S>) -> Self {
        let (preconditioner, null_space, restart, steps, global_sum, monitor, stop_when) = Default::default();
        let (role, atol, norm, baseline, is_fixed, cycle) = Default::default();
        let settings = Settings { kind, role, rtol: 1e-6, atol, norm, baseline, iterations: 10_000, is_fixed, cycle };
        Self { matrix, preconditioner, null_space, settings, restart, steps, global_sum, monitor, stop_when }
    }

    /// Conjugate gradients, for a Hermitian positive definite matrix and preconditioner.
    pub fn cg(matrix: &'a dyn Operator<S>) -> Self {
        Self::new(Kind::Cg, matrix)
    }

    /// BiCGStab, for any square matrix. An iteration is two products.
    pub fn bicgstab(matrix: &'a dyn Operator<S>) -> Self {
        Self::new(Kind::BiCgStab, matrix)
    }

    /// Restarted GMRES, for any square matrix. Its residual never grows. It keeps a vector
    /// for each step between [restarts](Self::restart).
    pub fn gmres(matrix: &'a dyn Operator<S>) -> Self {
        Self::new(Kind::Gmres, matrix)
    }

    /// Flexible GMRES, whose preconditioner may differ from step to step, as an [inner solve](Self::into_operator) does.
    /// With a preconditioner it keeps two vectors for each step between [restarts](Self::restart).
    pub fn fgmres(matrix: &'a dyn Operator<S>) -> Self {
        Self::new(Kind::Fgmres, matrix)
    }

    /// MINRES, for a Hermitian matrix that may be indefinite. A preconditioner must be Hermitian and positive definite.
    pub fn minres(matrix: &'a dyn Operator<S>) -> Self {
        Self::new(Kind::Minres, matrix)
    }

    /// An approximate inverse of the matrix. Except for FGMRES, it must be the same at every step.
    pub fn preconditioner(self, preconditioner: &'a dyn Operator<S>) -> Self {
        Self { preconditioner: Some(preconditioner), ..self }
    }

    /// The relative residual to reach. The default is 1e-6.
    pub fn rtol(mut self, rtol: f64) -> Self {
        self.settings.rtol = rtol;
        self
    }

    /// A residual this small is a success too, whatever `rtol` is, and needs no step. It is in the plain norm unless
    /// [another one](Self::norm) alone is chosen. The default is 0.
    pub fn atol(mut self, atol: f64) -> Self {
        self.settings.atol = atol;
        self
    }

    /// What `rtol` is a fraction of. The default is b.
    pub fn relative_to(mut self, baseline: Baseline) -> Self {
        self.settings.baseline = baseline;
        self
    }

    /// The norm that the tolerances are in. The default is both the plain one and the row-scaled one.
    pub fn norm(mut self, norm: Norm) -> Self {
        self.settings.norm = norm;
        self
    }

    /// The most iterations in all. The default is 10000.
    pub fn max_iterations(mut self, max_iterations: u64) -> Self {
        self.settings.iterations = max_iterations;
        self
    }

    /// Takes this many steps whatever the tolerance is, as a smoother or an inner solve does, and leaves the last
    /// iterate. That is a success, with [`Stop::Completed`](crate::Stop::Completed). It ends sooner if x is exact.
    pub fn steps(self, steps: u64) -> Self {
        Self { steps: Some(steps), ..self }
    }

    /// A vector that the matrix takes to zero, or up to 64 as the columns of a matrix. They need only be independent.
    /// The solution is then the one with no part in their span.
    ///
    /// If the matrix's adjoint takes them to zero too, as for any Hermitian matrix, no x can produce b's part in
    /// their span. That part is dropped, and residuals are those of the rest of b.
    pub fn null_space<L: Layout>(self, vectors: impl Into<View<'a, S, L>>) -> Self {
        Self { null_space: Some(vectors.into().as_matrix()), ..self }
    }

    /// Restarts from the true residual after this many steps. The default is 30 for GMRES and FGMRES, which take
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

    /// Calls `monitor` for every step, in order. The calls for up to ten steps come together, once those have run.
    pub fn monitor(self, mut monitor: impl FnMut(Progress) + Send + 'a) -> Self {
        let watcher = move |progress| {
            monitor(progress);
            false
        };
        Self { monitor: Some(Box::new(watcher)), ..self }
    }

    /// As [`monitor`](Self::monitor), and ends the solve once `stop` gives true. Up to nine more steps may have run by
    /// then. Unless they met the tolerance, that is an error with [`Stop::Cancelled`](crate::Stop::Cancelled).
    pub fn stop_when(self, stop: impl FnMut(Progress) -> bool + Send + 'a) -> Self {
        Self { stop_when: Some(Box::new(stop)), ..self }
    }

    /// Starts the solve, which advances as the result is waited on or awaited. It takes at least one step, unless the
    /// residual is zero or within `atol`. A solve that fails leaves the best x that it checked.
    ///
    /// Dropping the result stops the solve. x then holds the last iterate, which for GMRES and FGMRES is that of
    /// the last restart.
    ///
    /// If b is zero, so is x.
    ///
    /// # Errors
    /// `NotConverged` or `Breakdown`, with a [report](crate::Error::report); NaN never counts as converged.
    /// `InvalidArgument` if sizes disagree, an option is out of range, an argument is on another
    /// device, or the null space is not one. Any error of an operator or of the hook.
    pub fn solve(
        self,
        queue: &'a Queue,
        b: impl Into<VecView<'a, S>>,
        x: impl Into<VecViewMut<'a, S>>,
    ) -> Pending<'a, Report> {
        let name = self.settings.kind.name();
        Pending::start(|| self.start(queue, b.into(), x.into())).within(name)
    }

    /// Solves `A X = B` for each column in turn, as [`solve`](Self::solve) does, and gives a report for each. The
    /// tolerances and the limit on iterations apply to each column by itself, and all columns share their work vectors.
    ///
    /// # Errors
    /// As for [`solve`](Self::solve). A column that does not converge keeps no other from being solved, unless
    /// [`stop_when`](Self::stop_when) ended it. The error then names the first such column, and has its report.
    pub fn solve_columns(self, queue: &'a Queue, b: MatView<'a, S>, x: MatViewMut<'a, S>) -> Pending<'a, Vec<Report>> {
        let name = self.settings.kind.name();
        Pending::new(self.solve_each(queue, b, x)).within(name)
    }

    /// Makes an operator that takes the [fixed steps](Self::steps) from zero, to precondition [FGMRES](Self::fgmres).
    /// It measures no true residual, and so never waits for the device. The size of the matrix's entries is measured now.
    ///
    /// ```
    /// use wavelin::{Device, HostCsr, IndexBase, Krylov};
    ///
    /// let device = Device::open().wait()?;
    /// let q = device.queue();
    /// let a = HostCsr::from_parts((2, 2), &[0, 2, 4], &[0, 1, 0, 1], &[4.0f32, -1.0, -2.0, 4.0], IndexBase::Zero)?.upload(q)?;
    /// let inner = Krylov::bicgstab(&a).steps(3).into_operator(q).wait()?;
    /// let mut x = q.zeros(2)?;
    /// Krylov::fgmres(&a).preconditioner(&inner).solve(q, &q.upload(&[3.0, 2.0])?, &mut x).wait()?;
    /// assert!(q.read(&x).wait()?.iter().all(|x| (x - 1.0).abs() < 1e-5));
    /// # wavelin::Result::<()>::Ok(())
    /// ```
    ///
    /// # Errors
    /// `InvalidArgument` as for [`solve`](Self::solve), for a matrix that is not finite, or unless there are from 1 to 1000
    /// steps, with no restart among them and no monitor.
    pub fn into_operator(self, queue: &'a Queue) -> Pending<'a, InnerSolve<'a, S>> {
        Pending::start(|| {
            let (steps, most) = (self.steps.unwrap_or(0), gmres::MAX_RESTART);
            require!((1..=most).contains(&steps), "steps is {steps} but must be from 1 to {most}");
            require!(self.restart.is_none_or(|restart| restart >= steps), "it cannot restart within its {steps} steps");
            require!(self.monitor.is_none() && self.stop_when.is_none(), "the host cannot watch its steps");
            let (settings, null_space) = (Settings { cycle: steps, ..self.check(queue, &[])? }, self.null_space);
            let x = queue.zeros(self.matrix.shape().0)?;
            let parts = self.assemble(queue, &settings, [x.whole(), x.whole()])?;
            Ok(Pending::new(InnerSolve::new(queue, parts, x, null_space, steps)))
        })
        .within("inner solve")
    }

    /// The same solve once more, whose watchers hear of its progress as `relabel` changes it.
    fn again<'b>(&'b mut self, relabel: &'b (dyn Fn(Progress) -> Progress + Sync)) -> Krylov<'b, S> {
        let [monitor, stop_when] = [&mut self.monitor, &mut self.stop_when]
            .map(|watcher| watcher.as_mut().map(|watcher| Box::new(|now| watcher(relabel(now))) as Watcher));
        let global_sum = self.global_sum.as_mut().map(|hook| Box::new(hook) as GlobalSum<S>);
        let Self { matrix, preconditioner, null_space, settings, restart, steps, .. } = *self;
        Krylov { matrix, preconditioner, null_space, settings, restart, steps, global_sum, monitor, stop_when }
    }

    async fn solve_each(mut self, queue: &Queue, b: MatView<'_, S>, mut x: MatViewMut<'_, S>) -> Result<Vec<Report>> {
        self.check(queue, &[("b", b), ("x", x.as_view())])?;
        let (count, found) = (b.ncols(), x.as_view().ncols());
        require!(found == count, "b has {count} columns but x has {found}; they must match");
        let (mut reports, mut failure) = (Vec::new(), None);
        // A system with no rows may claim any number of columns.
        check_room(count.saturating_mul(size_of::<Report>() as u64))?;
        for column in 0..count {
            let relabel = |now| Progress { column, ..now };
            let error = match self.again(&relabel).start(queue, b.col(column)?, x.reborrow().col(column)?)?.await {
                Ok(report) => {
                    reports.push(report);
                    continue;
                }
                Err(error) => error,
            };
            let Some(Report { stop, .. }) = error.report() else { return Err(error) };
            failure.get_or_insert((column, error));
            if stop == Stop::Cancelled {
                break;
            }
        }
        let Some((column, error)) = failure else { return Ok(reports) };
        let unsolved = count - reports.len() as u64;
        Err(error.within(format_args!("column {column} (counted from 0) is the first of {unsolved} left unsolved")))
    }

    fn check(&self, queue: &Queue, vectors: &[(&str, MatView<S>)]) -> Result<Settings> {
        queue.check_live("solve")?;
        let ((n, ncols), mut settings) = (self.matrix.shape(), self.settings);
        require!(n == ncols, "the matrix is {n}x{ncols} but must be square");
        let (rows, cols) = self.preconditioner.map_or((n, n), Operator::shape);
        require!((rows, cols) == (n, n), "the preconditioner is {rows}x{cols} but the matrix is {n}x{n}");
        queue.check_type("the system", S::TYPE)?;
        vectors.iter().try_for_each(|(name, vector)| queue.columns(name, vector.erase(), n).map(drop))?;
        if let Some(vectors) = self.null_space {
            let count = queue.columns("the null space", vectors.erase(), n)?.shape.cols.len;
            require!(
                count <= MAX_NULL_VECTORS,
                "the null space has {count} vectors, but the limit is {MAX_NULL_VECTORS}"
            );
        }
        for (name, tolerance) in [("rtol", settings.rtol), ("atol", settings.atol)] {
            require!((0.0..).contains(&tolerance), "{name} is {tolerance} but must be zero or more");
        }
        let (usual, most) = if settings.kind.keeps_basis() { (30, gmres::MAX_RESTART) } else { (u64::MAX, u64::MAX) };
        let cycle = self.restart.unwrap_or(usual);
        require!((1..=most).contains(&cycle), "restart is {cycle} but must be from 1 to {most}");
        if settings.norm == Norm::Preconditioned && self.preconditioner.is_none() {
            settings.norm = Norm::Plain;
        }
        let (iterations, is_fixed) = (self.steps.unwrap_or(settings.iterations), self.steps.is_some());
        Ok(Settings { iterations, is_fixed, cycle: cycle.min(LONGEST_CYCLE), ..settings })
    }

    /// What takes the steps, for these x and b.
    fn assemble(
        self,
        queue: &Queue,
        settings: &Settings,
        [x, b]: [Operand; 2],
    ) -> Result<(Space<'a, S>, Box<dyn Method<S>>)> {
        let (system, lists) =
            (System::new(queue, self.matrix, self.preconditioner)?, gmres::Cells(settings.cycle as u32));
        let (method, cells): (Box<dyn Method<S>>, _) = match settings.kind {
            Kind::Cg => (Box::new(cg::Cg::new(&system)?), cg::CELLS),
            Kind::BiCgStab => (Box::new(bicgstab::BiCgStab::new(&system)?), bicgstab::CELLS),
            Kind::Minres => (Box::new(minres::Minres::new(&system)?), minres::CELLS),
            Kind::Fgmres if self.preconditioner.is_some() => {
                (Box::new(gmres::Gmres::flexible(&system, lists)?), lists.count())
            }
            Kind::Gmres | Kind::Fgmres => (Box::new(gmres::Gmres::new(&system, lists)?), lists.count()),
        };
        let others = Vec::from_iter([b].into_iter().chain(self.null_space.map(|it| it.erase().operand)));
        Ok((Space::new(system, cells, self.global_sum, x, &others)?, method))
    }

    fn start(mut self, queue: &'a Queue, b: VecView<'a, S>, x: VecViewMut<'a, S>) -> Result<Pending<'a, Report>> {
        let settings = self.check(queue, &[("b", b.as_matrix()), ("x", x.as_view().as_matrix())])?;
        let (watchers, null_space) = (self.take_watchers(), self.null_space);
        let (space, method) = self.assemble(queue, &settings, [operand(x.as_view()), operand(b)])?;
        Ok(Pending::new(run::solve(queue, space, Engine::Steps(method), (b, x), null_space, settings, watchers)))
    }

    fn take_watchers(&mut self) -> Vec<Watcher<'a>> {
        self.monitor.take().into_iter().chain(self.stop_when.take()).collect()
    }
}

impl<S: Field> fmt::Debug for Krylov<'_, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Krylov").field("settings", &self.settings).finish_non_exhaustive()
    }
}
