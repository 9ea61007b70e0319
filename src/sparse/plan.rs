//! An analysed triangle, and the solves with it.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use super::csr::Csr;
use super::passes::Passes;
use super::schedule::{Form, Schedule};
use crate::backend::{CONTROL_WORDS, FAN_IN, Gather, NONE, Op, Operand, Slots, Solve, VECTOR, WORD};
use crate::buffer::DeviceId;
use crate::element::Field;
use crate::error::{Error, Pivot, PivotFault, Result, require};
use crate::layout::Layout;
use crate::pending::Pending;
use crate::queue::Queue;
use crate::scalar::Scalar;
use crate::trust::StallWatch;
use crate::view::{Argument, View, ViewMut};

/// A workspace of this many values is always allowed, so that small problems go in one panel.
const SMALL_WORKSPACE: u64 = 1 << 24;

/// Kernels number a panel's values with 32 bits.
const MAX_PANEL_VALUES: u64 = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Method {
    WaitFree,
    Waiting,
    /// Waiting, until some solve on the device has given up.
    WaitingUntilStall,
}

/// A triangle ready to solve with, made by [`Triangular::analyze`](crate::Triangular::analyze).
///
/// It holds its own copy of the values, so the matrix may be dropped. Threads may share it.
pub struct TriangularPlan<S> {
    device: DeviceId,
    n: u64,
    slots: Slots,
    passes: Passes,
    method: Method,
    stalls: Arc<StallWatch>,
    budget: Option<u64>,
    element: PhantomData<S>,
}

impl<S: Field> TriangularPlan<S> {
    pub(super) fn build(queue: &Queue, matrix: &Csr<S>, form: Form, method: Method) -> Result<Pending<'static, Self>> {
        let mut schedule = Schedule::new(&matrix.pattern, form)?;
        let (passes, steps) = Passes::new(&schedule.levels);
        let count = schedule.rows.len() as u64;
        schedule.rows.extend(steps);
        let slots = Slots {
            count,
            needs: queue.upload_raw(&schedule.needs)?,
            rows: queue.upload_raw(&schedule.rows)?,
            weights: queue.zeros::<S>(count * FAN_IN as u64)?.memory,
            diagonal: queue.zeros::<S>(count)?.memory,
        };
        let first_zero = queue.upload_raw(&[NONE])?;
        if count > 0 {
            queue.backend().submit(&[Op::Gather(Gather {
                slots: slots.clone(),
                values: matrix.values.memory.clone(),
                weight_sources: queue.upload_raw(&schedule.weight_sources)?,
                diagonal_sources: queue.upload_raw(&schedule.diagonal_sources)?,
                first_zero: first_zero.clone(),
            })])?;
        }
        let stalls = Arc::clone(&queue.stalls);
        let plan = Self {
            device: queue.id,
            n: matrix.nrows(),
            slots,
            passes,
            method,
            stalls,
            budget: None,
            element: PhantomData,
        };
        let first_missing = schedule.first_missing;
        Ok(queue.read_raw::<u32>(&first_zero, 0..WORD).and_then(move |first| match first[0] {
            NONE => Ok(plan),
            row => {
                let fault = if first_missing == Some(row) { PivotFault::Missing } else { PivotFault::Zero };
                Err(Error::zero_pivot(Pivot { row: row.into(), fault }))
            }
        }))
    }

    /// The number of rows of the triangle, and so of B and X.
    pub fn nrows(&self) -> u64 {
        self.n
    }

    /// Enqueues `op(A) X = alpha * B`.
    ///
    /// `b` and `x` are vectors, or matrices with a column for each right-hand side, each in any
    /// layout. The solve ends on every GPU, whatever the values are.
    ///
    /// # Errors
    /// `InvalidArgument` if sizes disagree, a view is batched, or an argument is on another device.
    /// `Unsupported` past a device limit.
    pub fn solve<'a, B: Layout, X: Layout>(
        &self,
        queue: &Queue,
        alpha: impl Into<Scalar<'a, S>>,
        b: impl Into<View<'a, S, B>>,
        x: impl Into<ViewMut<'a, S, X>>,
    ) -> Result<()> {
        self.enqueue(queue, alpha.into(), Some(b.into().erase()), x.into().erase())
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
        self.enqueue(queue, alpha.into(), None, x.into().erase()).map_err(|e| e.within("triangular solve"))
    }

    fn enqueue(&self, queue: &Queue, alpha: Scalar<S>, b: Option<Argument>, x: Argument) -> Result<()> {
        queue.check_owner("the plan", self.device)?;
        let (alpha, x) = (alpha.erase().check(queue, "alpha", [1; 3])?, self.own(queue, "x", x)?);
        let b = b.map(|b| self.own(queue, "b", b)).transpose()?;
        let columns = x.shape.cols.len;
        if let Some(b) = &b {
            require!(b.shape.cols.len == columns, "b is {} but x is {}; they must match", b.shape, x.shape);
        }
        if x.shape.is_empty() {
            return Ok(());
        }

        let backend = queue.backend();
        let waits = match self.method {
            Method::WaitFree => false,
            Method::Waiting => true,
            Method::WaitingUntilStall => !self.stalls.has_stalled(),
        };
        // Partial sums make the workspace taller than X, so columns go in panels that keep it X's size.
        let room = x.shape.elements().max(SMALL_WORKSPACE).min(backend.info().max_view_bytes / WORD - CONTROL_WORDS);
        let panel = (room.min(MAX_PANEL_VALUES) / self.slots.count).clamp(1, columns);
        let work = queue.scratch(self.slots.work_bytes(panel))?;
        let mut ops = Vec::new();
        for first in (0..columns).step_by(panel as usize) {
            let width = panel.min(columns - first);
            let cut = |operand: &Operand| operand.block(0..self.n, first..first + width);
            let passes = if waits {
                ops.extend(Op::fill(&work, self.slots.work_bytes(width), [u8::MAX; VECTOR as usize]));
                self.passes.waiting(backend.capabilities(), width, self.budget, self.stalls.flag(backend)?)
            } else {
                self.passes.wait_free().to_vec()
            };
            ops.extend(passes.into_iter().map(|pass| {
                let (slots, alpha, work) = (self.slots.clone(), alpha.clone(), work.clone());
                Op::Solve(Solve { slots, pass, alpha, b: b.as_ref().map(cut), x: cut(&x), work })
            }));
        }
        backend.submit(&ops)?;
        if waits {
            self.stalls.solved(backend);
        }
        Ok(())
    }

    fn own(&self, queue: &Queue, name: &str, argument: Argument) -> Result<Operand> {
        let operand = queue.own(name, argument)?;
        let (count, rows) = (operand.shape.batch.len, operand.shape.rows.len);
        require!(
            count == 1,
            "{name} is a batch of {count}; give several right-hand sides as the columns of one matrix"
        );
        require!(rows == self.n, "{name} has {rows} rows but the triangle has {}", self.n);
        Ok(operand)
    }
}

/// For the conformance suite, which must reach the rescue passes on a healthy device.
#[cfg(feature = "cli")]
impl<S> TriangularPlan<S> {
    /// Gives up after `polls`, and keeps that from counting against the device.
    pub(crate) fn with_wait_budget(self, polls: u64) -> Self {
        Self { budget: Some(polls), stalls: Arc::default(), ..self }
    }

    pub(crate) fn has_given_up(&self, queue: &Queue) -> Result<bool> {
        Ok(queue.read_raw::<u32>(&self.stalls.flag(queue.backend())?, 0..WORD).wait()? != [0])
    }
}

impl<S> fmt::Debug for TriangularPlan<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TriangularPlan").field("nrows", &self.n).field("method", &self.method).finish_non_exhaustive()
    }
}
