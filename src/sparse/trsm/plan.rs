//! An analysed triangle, and the solves with it.

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;

use super::analysis::Analysis;
use super::passes::Way;
use super::self_test;
use super::substitution::{Diagonal, Polling, Substitution};
use super::verdict::Verdict;
use crate::base::element::Field;
use crate::base::error::{ErrorKind, Result, require};
use crate::base::layout::Layout;
use crate::base::summation::Summation;
use crate::op::blocks::MAX_LEN;
use crate::op::{Engine, Factor, Rows, Waiting};
use crate::operand::argument::Argument;
use crate::operand::scalar::{Scalar, Term};
use crate::operand::view::{VecView, VecViewMut, View, ViewMut};
use crate::runtime::algorithm::Algorithm;
use crate::runtime::pending::Pending;
use crate::runtime::queue::Queue;
use crate::sparse::matrix::csr::{Csr, Version};
use crate::sparse::matrix::operator::Operator;

impl Way {
    pub(super) const ALL: [Self; 3] = [Self::Levels, Self::Waiting, Self::Strips];

    pub(super) fn algorithm(self) -> Algorithm {
        let engine = if self == Self::Levels { Engine::Baseline } else { Engine::Registers };
        let variant = ["levels", "waiting", "strips"][self as usize];
        Algorithm { variant, engine, summation: Summation::Full, parts: 1, workspace: 0 }
    }
}

/// What a plan adds to an analysis.
#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub diagonal: Diagonal,
    pub conjugated: bool,
    pub pinned: Option<Way>,
    pub is_snapshot: bool,
}

/// The values that an update copied, unless the plan is a snapshot. One that fails puts the old version back.
type Copied = Arc<Mutex<Option<Version>>>;

/// A triangle ready to solve with, made by [`Triangular::analyze`](crate::Triangular::analyze).
///
/// It holds its own copy of the values, so the matrix may be dropped. Once the matrix has new values, the plan
/// refuses to solve until its [`update`](Self::update), unless it is a [snapshot](crate::Triangular::snapshot)
/// or serves as a preconditioner. Threads may share it. Its triangle and op are fixed:
///
/// ```compile_fail,E0599
/// fn turn(plan: wavelin::TriangularPlan<f32>) {
///     plan.transpose();
/// }
/// ```
///
/// It cannot be updated while something else is using it:
///
/// ```compile_fail,E0502
/// # use wavelin::*;
/// fn race(q: &Queue, a: &Csr<f32>, mut plan: TriangularPlan<f32>, b: &Buffer<f32>, x: &mut Buffer<f32>) {
///     let solving = Krylov::gmres(a).preconditioner(&plan).solve(q, b, x);
///     let _ = plan.update(q, a).wait();
///     let _ = solving.wait();
/// }
/// ```
pub struct TriangularPlan<S: Field> {
    pattern: Rows,
    pub(crate) substitution: Substitution<S>,
    options: Options,
    /// That of the latest update. Recordings of its solves hold this too.
    version: Arc<Mutex<Copied>>,
    polling: Polling,
}

impl<S: Field> TriangularPlan<S> {
    /// A plan that has yet to be given values.
    pub(crate) fn blank(queue: &Queue, pattern: Rows, analysis: Arc<Analysis>, options: Options) -> Result<Self> {
        let substitution = Substitution::blank(queue, analysis, options.diagonal, options.conjugated)?;
        Ok(Self { pattern, substitution, options, version: Arc::default(), polling: Polling::usual(queue) })
    }

    /// Takes the values of `matrix`, which must have the pattern that was analysed. They go from
    /// device memory to device memory, and calls made after this one already use them.
    ///
    /// # Errors
    /// `ZeroPivot` as for [`analyze`](crate::Triangular::analyze). `InvalidArgument` for another pattern
    /// or another device. The plan is then as it was.
    pub fn update(&mut self, queue: &Queue, matrix: &Csr<S>) -> Pending<'static, ()> {
        self.take(queue, matrix, matrix.version()).within("triangular solve")
    }

    /// As `update`, where `matrix` may be a copy of the one that has this version.
    pub(super) fn take(&mut self, queue: &Queue, matrix: &Csr<S>, version: Version) -> Pending<'static, ()> {
        Pending::start(|| {
            queue.check_owner("the plan", self.substitution.device())?;
            let mut verdict = Verdict::new(queue, &matrix.structure, &self.pattern)?;
            self.substitution.check_and_take(&matrix.values.whole(), &mut verdict);
            let new = Arc::new(Mutex::new((!self.options.is_snapshot).then_some(version)));
            let old = std::mem::replace(&mut *self.version.lock(), Arc::clone(&new));
            let checked = verdict.submit(queue, ErrorKind::ZeroPivot);
            Ok(Pending::new(async move { checked.await.inspect_err(|_| new.lock().clone_from(&old.lock())) }))
        })
    }

    fn solve_current(&self, queue: &Queue, alpha: Term, b: Option<Argument>, x: Argument) -> Result<()> {
        check_current(&self.version)?;
        queue.before_replays(|| {
            let version = Arc::clone(&self.version);
            Box::new(move || check_current(&version))
        });
        solve_in_turn(queue, &[self], alpha, b, x)
    }

    /// The number of rows of the triangle, and so of B and X.
    pub fn nrows(&self) -> u64 {
        self.pattern.count
    }

    /// The algorithm that a solve with this many right-hand sides takes now.
    ///
    /// # Errors
    /// `InvalidArgument` if the plan is on another device. `OutOfMemory` or `DeviceLost`.
    pub fn algorithm(&self, queue: &Queue, columns: u64) -> Result<Algorithm> {
        queue.check_owner("the plan", self.substitution.device())?;
        self.way(queue, columns).map(Way::algorithm)
    }

    fn way(&self, queue: &Queue, columns: u64) -> Result<Way> {
        if let Some(pinned) = self.options.pinned {
            return Ok(pinned);
        }
        let (capabilities, passes) = (queue.backend().capabilities(), &self.substitution.analysis.passes);
        if capabilities.waiting_for(S::TYPE) != Waiting::Preferred || columns == 0 || self.nrows() == 0 {
            return Ok(Way::Levels);
        }
        let way = passes.fastest(capabilities, columns.min(MAX_LEN));
        let waits = way != Way::Levels && self_test::passes::<S>(queue)? && !self.polling.stalls.has_stalled();
        Ok(if waits { way } else { Way::Levels })
    }

    /// Enqueues `op(A) X = alpha * B`.
    ///
    /// `b` and `x` are vectors, or matrices with a column for each right-hand side, each in any
    /// layout. Transpose or conjugate B through its view. The solve ends on every GPU, whatever the values are.
    ///
    /// # Errors
    /// `InvalidArgument` if sizes disagree, a view is batched, an argument is on another device, or the plan is
    /// due an [`update`](Self::update). `Unsupported` past a device limit.
    pub fn solve<'a, B: Layout, X: Layout>(
        &self,
        queue: &Queue,
        alpha: impl Into<Scalar<'a, S>>,
        b: impl Into<View<'a, S, B>>,
        x: impl Into<ViewMut<'a, S, X>>,
    ) -> Result<()> {
        self.solve_current(queue, alpha.into().erase(), Some(b.into().erase()), x.into().erase())
            .map_err(|e| e.within("triangular solve"))
    }

    /// As [`solve`](Self::solve), where `x` holds B beforehand.
    ///
    /// # Errors
    /// As for [`solve`](Self::solve).
    pub fn solve_in_place<'a, X: Layout>(
        &self,
        queue: &Queue,
        alpha: impl Into<Scalar<'a, S>>,
        x: impl Into<ViewMut<'a, S, X>>,
    ) -> Result<()> {
        self.solve_current(queue, alpha.into().erase(), None, x.into().erase())
            .map_err(|e| e.within("triangular solve"))
    }
}

fn check_current(version: &Mutex<Copied>) -> Result<()> {
    require!(
        version.lock().lock().as_ref().is_none_or(Version::is_current),
        "the matrix has new values since the plan copied them; call the plan's `update`, or analyse it as a `snapshot` \
         to keep the old ones"
    );
    Ok(())
}

/// Solves with the first plan, and then in place with each of the others, as one call.
pub(crate) fn solve_in_turn<S: Field>(
    queue: &Queue,
    plans: &[&TriangularPlan<S>],
    alpha: Term,
    b: Option<Argument>,
    x: Argument,
) -> Result<()> {
    let (first, n) = (plans[0], plans[0].nrows());
    queue.check_owner("the plan", first.substitution.device())?;
    let (alpha, x) = (alpha.check(queue, "alpha", [1; 3])?, queue.columns("x", x, n)?);
    let b = b.map(|b| queue.columns("b", b, n)).transpose()?;
    if let Some(b) = &b {
        require!(b.shape.cols.len == x.shape.cols.len, "b is {} but x is {}; they must match", b.shape, x.shape);
    }
    if x.shape.is_empty() {
        return Ok(());
    }
    let mut waits = false;
    let mut ops = |may_wait: bool| {
        let mut ops = Vec::with_capacity(3 * plans.len());
        for (i, plan) in plans.iter().enumerate() {
            let (alpha, b) = if i == 0 { (&alpha, b.as_ref()) } else { (&Factor::ONE, None) };
            let way = if may_wait { plan.way(queue, plan.substitution.panel(queue, b, &x))? } else { Way::Levels };
            plan.substitution.ops(queue, (way, &plan.polling), alpha, b, &x, &mut ops)?;
            waits |= way != Way::Levels;
        }
        Ok((ops, waits))
    };
    match ops(true)? {
        (all, true) => queue.submit_waiting(&all, &first.polling.stalls, || ops(false).map(|(all, _)| all)),
        (all, false) => queue.submit(&all),
    }
}

impl<S: Field> Operator<S> for TriangularPlan<S> {
    fn shape(&self) -> (u64, u64) {
        (self.nrows(), self.nrows())
    }

    fn apply(&self, queue: &Queue, x: VecView<'_, S>, y: VecViewMut<'_, S>) -> Result<()> {
        // A preconditioner may lag behind its matrix.
        solve_in_turn(queue, &[self], Term::Host(1.0.into()), Some(x.erase()), y.erase())
            .map_err(|e| e.within("triangular solve"))
    }

    fn can_be_recorded(&self) -> bool {
        true
    }
}

/// For the conformance suite, which must reach the rescue passes on a healthy device.
#[cfg(feature = "suite")]
impl<S: Field> TriangularPlan<S> {
    /// Gives up after `polls`, and keeps that from counting against the device.
    pub(crate) fn with_wait_budget(self, polls: u64) -> Self {
        Self { polling: Polling { budget: Some(polls), stalls: Arc::default() }, ..self }
    }

    pub(crate) async fn has_given_up(&self, queue: &Queue) -> Result<bool> {
        let flag = self.polling.stalls.flag(queue.backend())?;
        Ok(queue.read_raw::<u32>(&[], &flag, 0..crate::op::WORD).await? != [0])
    }
}

impl<S: Field> fmt::Debug for TriangularPlan<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TriangularPlan")
            .field("nrows", &self.nrows())
            .field("options", &self.options)
            .finish_non_exhaustive()
    }
}
