//! A triangle's values in the slots of its analysis, and the ops that solve with them by any algorithm.

use std::sync::Arc;

use super::analysis::Analysis;
use super::passes::Way;
use super::verdict::Verdict;
use crate::base::element::Field;
use crate::base::error::Result;
use crate::op::blocks::{MAX_LEN, panel_width, stretches};
use crate::op::{CONTROL_BYTES, Change, FAN_IN, Factor, Op, Operand, Solve, VECTOR};
use crate::operand::buffer::{Buffer, DeviceId};
use crate::runtime::queue::Queue;
use crate::runtime::stall::StallWatch;

/// A workspace of this many values is always allowed, so that small problems go in one panel.
const SMALL_WORKSPACE: u64 = 1 << 24;

/// What the diagonal is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Diagonal {
    /// The stored one, which must be present and non-zero in every row.
    #[default]
    NonUnit,
    /// All ones. Stored diagonal entries are ignored, and none are needed.
    Unit,
}

/// When a waiting solve gives up, and where it says so.
pub(super) struct Polling {
    pub stalls: Arc<StallWatch>,
    /// The polls allowed, if not those that the schedule calls for.
    pub budget: Option<u64>,
}

impl Polling {
    pub fn usual(queue: &Queue) -> Self {
        Self { stalls: Arc::clone(&queue.shared.stalls), budget: None }
    }
}

pub(crate) struct Substitution<S: Field> {
    pub analysis: Arc<Analysis>,
    weights: Buffer<S>,
    diagonal: Buffer<S>,
    is_unit: bool,
    conjugated: bool,
}

impl<S: Field> Substitution<S> {
    /// One that has yet to be given values.
    pub fn blank(queue: &Queue, analysis: Arc<Analysis>, diagonal: Diagonal, conjugated: bool) -> Result<Self> {
        let (count, is_unit) = (analysis.slots.count, diagonal == Diagonal::Unit);
        let weights = queue.zeros(count * FAN_IN as u64)?;
        let diagonal = if is_unit { queue.full(count, S::ONE) } else { queue.zeros(count) }?;
        Ok(Self { analysis, weights, diagonal, is_unit, conjugated })
    }

    pub fn device(&self) -> DeviceId {
        self.weights.device
    }

    /// Adds the ops that copy a matrix's values into the slots.
    pub fn take(&self, values: &Operand, verdict: &mut Verdict) {
        let values = Operand { conj: self.conjugated && S::TYPE.is_complex(), ..values.clone() };
        if !self.is_unit {
            verdict.pick(&self.diagonal.whole(), &values, Some(&self.analysis.diagonal_sources), Change::Keep);
        }
        verdict.pick(&self.weights.whole(), &values, Some(&self.analysis.weight_sources), Change::Negate);
    }

    /// The same, unless its diagonal has a fault.
    pub fn check_and_take(&self, values: &Operand, verdict: &mut Verdict) {
        if !self.is_unit {
            verdict.check(values, &self.analysis.diagonal_sources, Some(self.analysis.rows()));
        }
        self.take(values, verdict);
    }

    /// The columns that are solved together. Partial sums make the workspace taller than X, so columns go in
    /// panels that keep it X's size.
    pub fn panel(&self, queue: &Queue, b: Option<&Operand>, x: &Operand) -> u64 {
        let limit = queue.info().max_view_bytes;
        let room = x.shape.elements().clamp(SMALL_WORKSPACE, MAX_LEN).min((limit - CONTROL_BYTES) / S::TYPE.size());
        panel_width(x.shape.cols.len.min(room / self.analysis.slots.count), limit, b.into_iter().chain([x]))
    }

    /// Adds the ops of a checked solve.
    pub(super) fn ops(
        &self,
        queue: &Queue,
        (way, Polling { stalls, budget }): (Way, &Polling),
        alpha: &Factor,
        b: Option<&Operand>,
        x: &Operand,
        ops: &mut Vec<Op>,
    ) -> Result<()> {
        let (backend, Analysis { slots, passes, .. }) = (queue.backend(), &*self.analysis);
        let panel = self.panel(queue, b, x);
        let work = queue.scratch(slots.work_bytes(S::TYPE, panel))?;
        for columns in stretches(0..x.shape.cols.len, panel) {
            let width = columns.end - columns.start;
            let passes = if way != Way::Levels {
                ops.extend(Op::fill(&work, slots.work_bytes(S::TYPE, width), [u8::MAX; VECTOR as usize]));
                passes.waiting(way, backend.capabilities(), width, *budget, stalls.flag(backend)?)
            } else {
                passes.wait_free().to_vec()
            };
            ops.extend(passes.into_iter().map(|pass| {
                Op::Solve(Solve {
                    slots: slots.clone(),
                    weights: self.weights.memory.clone(),
                    diagonal: self.diagonal.memory.clone(),
                    pass,
                    alpha: alpha.clone(),
                    b: b.map(|b| b.columns(columns.clone())),
                    x: x.columns(columns.clone()),
                    work: work.clone(),
                })
            }));
        }
        Ok(())
    }
}
