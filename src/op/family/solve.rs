//! The triangular solve.
//!
//! Analysis turns a triangle into *slots*, ordered so that each depends on earlier ones only:
//!
//! ```text
//! value[s] = (alpha * b[row[s]] + sum over i < FAN_IN of weight[s][i] * value[need[s][i]]) / diagonal[s]
//! x[row[s]] = value[s]
//! ```
//!
//! A slot without a row holds a partial sum of a long row, and has no term in b.

use std::ops::Range;

use super::{Family, if_compute_type};
use crate::base::element::ElementType;
use crate::op::GROUP;
#[cfg(test)]
use crate::op::audit::{Audit, ReadWords, Work, all};
use crate::op::capabilities::{Capabilities, Waiting};
use crate::op::cost::{Cost, Grid, STEP_COST};
use crate::op::description::{Description, constants};
use crate::op::memory::{Factor, Memory, Operand, WORD};
use crate::op::parameters::Access::{Read, Write};
use crate::op::parameters::{Item, Parameters};
use crate::op::pattern::NONE;

/// The most slots that one slot depends on: one vector of indices.
pub(crate) const FAN_IN: usize = 4;

/// The start of `work` holds the ticket and the gave-up mark, on a cache line of their own.
pub(crate) const CONTROL_BYTES: u64 = 128;

/// One look at a value that another workgroup has yet to write.
pub(crate) const POLL_COST: u64 = 1 << 10;

/// Needs, weights, the row, the diagonal, and one value each of b, x and the workspace.
pub(crate) const SLOT_BYTES: u64 = (2 * FAN_IN as u64 + 5) * WORD;

/// The part of a scheduled triangle that depends on its pattern alone.
#[derive(Clone, Debug)]
pub(crate) struct Slots {
    pub count: u64,
    /// [`FAN_IN`] slots for each slot.
    pub needs: Memory,
    /// The row of each slot, then the level of each, then any [`Route`](super::Route). They share an array to stay within eight bindings.
    pub rows: Memory,
}

impl Slots {
    /// The size of [`Solve::work`] for this many columns.
    pub fn work_bytes(&self, ty: ElementType, columns: u64) -> u64 {
        CONTROL_BYTES + self.count * columns * ty.size()
    }
}

/// One pass over some slots, for every column of x. All passes give a slot the same bits.
#[derive(Clone, Debug)]
pub(crate) struct Solve {
    pub slots: Slots,
    /// [`FAN_IN`] values for each slot: the matrix's entries negated, or 1 for a partial sum.
    pub weights: Memory,
    pub diagonal: Memory,
    pub pass: Pass,
    /// If it is zero, b is not read.
    pub alpha: Factor,
    /// x holds the right-hand sides if this is absent.
    pub b: Option<Operand>,
    pub x: Operand,
    /// [`CONTROL_BYTES`], then the value of each slot for each column, row-major. A real or imaginary
    /// part with every bit set is not yet computed: that is a NaN, and a result equal to it is stored as another.
    pub work: Memory,
}

#[derive(Clone, Debug)]
pub(crate) enum Pass {
    /// These independent slots, all at once.
    Level(Range<u64>),
    /// These slots, of this many levels, by one workgroup for each column.
    Steps { slots: Range<u64>, levels: u64 },
    /// Every slot, by workgroups that draw chunks in order and poll for what they need. `work` starts with every bit set.
    Waiting(Waiters),
    /// The same, but a workgroup draws a whole *strip* of neighbouring rows for one column, and takes that level by level.
    /// What it has just computed passes through shared memory. A strip needs only earlier ones.
    Strips { waiters: Waiters, strip: u64 },
    /// As `Steps`, but only what a `Waiting` pass left undone.
    Rescue { slots: Range<u64>, levels: u64 },
}

/// An invocation that has polled `budget` times marks `work`, sets the word `stalled` and leaves.
#[derive(Clone, Debug)]
pub(crate) struct Waiters {
    pub groups: u64,
    pub budget: u64,
    pub stalled: Memory,
}

impl Pass {
    pub fn waiters(&self) -> Option<&Waiters> {
        match self {
            Self::Waiting(waiters) | Self::Strips { waiters, .. } => Some(waiters),
            _ => None,
        }
    }
}

/// The kernel behind a [`Pass`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum SolveKernel {
    Level,
    Steps,
    Waiting,
    Strips,
}

impl SolveKernel {
    pub fn waits(self) -> bool {
        matches!(self, Self::Waiting | Self::Strips)
    }
}

impl Solve {
    /// The slots to take. The waiting pass takes all, and has its budget of polls at the end of this.
    fn range(&self) -> Range<u64> {
        match &self.pass {
            Pass::Level(slots) | Pass::Steps { slots, .. } | Pass::Rescue { slots, .. } => slots.clone(),
            Pass::Waiting(waiters) | Pass::Strips { waiters, .. } => 0..waiters.budget,
        }
    }
}

impl Family for Solve {
    type Form = (SolveKernel, ElementType);

    fn forms(input: ElementType, device: &Capabilities) -> Vec<Self::Form> {
        let waiting = [SolveKernel::Waiting, SolveKernel::Strips]
            .into_iter()
            .filter(|_| device.waiting_for(input) != Waiting::Absent);
        let kernels = [SolveKernel::Level, SolveKernel::Steps].into_iter().chain(waiting);
        kernels.flat_map(|kernel| if_compute_type(input).into_iter().map(move |ty| (kernel, ty))).collect()
    }

    fn describe(&(kernel, ty): &Self::Form) -> Description {
        let description = match kernel {
            SolveKernel::Level => Description::new("trsm_level", ty),
            SolveKernel::Steps => Description::new("trsm_steps", ty).sharing(2 * GROUP * ty.size()),
            SolveKernel::Waiting => Description::new("trsm_waiting", ty).sharing(64),
            SolveKernel::Strips => Description::new("trsm_strips", ty).sharing(64 + 3 * GROUP * ty.size()),
        };
        let parts = ["lib/field", "lib/slot", "lib/polling"];
        description.after(&parts[..2 + usize::from(kernel.waits())]).naming(constants![NONE, CONTROL_BYTES])
    }

    fn parameters(&(kernel, ty): &Self::Form, p: &mut Parameters<Self>) {
        let waits = kernel.waits();
        p.matrix("x", Write, Item::Number, |op| &op.x);
        p.matrix("b", Read, Item::Number, |op| &op.b);
        p.factor("alpha", |op| &op.alpha);
        let item = if waits { Item::AtomicNumber } else { Item::Number };
        p.array_within("work", Write, item, |op| (&op.work, 0..op.slots.work_bytes(ty, op.x.shape.cols.len)))
            .called("the workspace");
        p.array("needs", Read, Item::Vector, |op| &op.slots.needs).called("the plan");
        p.array("rows", Read, Item::Word, |op| &op.slots.rows).called("the plan");
        p.array("weights", Read, Item::Vector, |op| &op.weights).called("the plan");
        p.array("diagonal", Read, Item::Number, |op| &op.diagonal).called("the plan");
        if waits {
            p.array("stalled", Write, Item::AtomicWord, |op| {
                &op.pass.waiters().expect("the form comes from the pass").stalled
            });
        }
        p.flag("in_place", |op| op.b.is_none());
        p.flag("rescue", |op| matches!(op.pass, Pass::Rescue { .. }));
        p.size("slots", |op| op.slots.count).called("the plan's length");
        p.size("columns", |op| op.x.shape.cols.len).called("the number of columns");
        p.size("strip", |op| if let Pass::Strips { strip, .. } = op.pass { strip } else { 0 });
        p.size("first", |op| op.range().start).called("the first slot");
        p.size("end", |op| op.range().end).called("the last slot");
    }

    fn form(&self) -> Self::Form {
        let kernel = match self.pass {
            Pass::Level(_) => SolveKernel::Level,
            Pass::Steps { .. } | Pass::Rescue { .. } => SolveKernel::Steps,
            Pass::Waiting(_) => SolveKernel::Waiting,
            Pass::Strips { .. } => SolveKernel::Strips,
        };
        (kernel, self.x.ty)
    }

    fn grid(&self) -> Grid {
        let (columns, slots) = (self.x.shape.cols.len, self.range().end - self.range().start);
        let steps = |levels: u64| (levels + slots / GROUP) * STEP_COST;
        match self.pass {
            Pass::Level(_) => Grid::flat(slots * columns, SLOT_BYTES),
            Pass::Steps { levels, .. } => Grid { groups: columns, cost: Cost::of(steps(levels)) },
            Pass::Rescue { levels, .. } => Grid { groups: columns, cost: Cost { usual: 0, worst: steps(levels) } },
            Pass::Waiting(Waiters { groups, budget, .. })
            | Pass::Strips { waiters: Waiters { groups, budget, .. }, .. } => {
                Grid { groups, cost: Cost::waiting(self.slots.count * columns, groups, budget) }
            }
        }
    }
}

impl Cost {
    /// Of each of the `groups` that wait their way through `items` slots and columns.
    pub fn waiting(items: u64, groups: u64, polls: u64) -> Self {
        let usual = items.div_ceil(groups).saturating_mul(SLOT_BYTES);
        Self { usual, worst: usual.saturating_add(polls.saturating_mul(POLL_COST)) }
    }
}

#[cfg(test)]
impl Audit for Solve {
    const LOOPS: &[(&str, usize)] = &[("trsm_steps", 2), ("trsm_waiting", 3), ("trsm_strips", 3)];

    fn trips(&self, words: ReadWords) -> u64 {
        match &self.pass {
            Pass::Level(_) => 0,
            Pass::Steps { slots, .. } | Pass::Rescue { slots, .. } => {
                let levels = words(&self.slots.rows, self.slots.count + slots.start..self.slots.count + slots.end);
                levels.chunks(GROUP as usize).map(|chunk| u64::from(chunk[chunk.len() - 1] - chunk[0]) + 3).sum()
            }
            // Each chunk takes at least one poll.
            Pass::Waiting(waiters) | Pass::Strips { waiters, .. } => 3 * waiters.budget,
        }
    }

    fn work(&self) -> Work {
        let columns = self.x.shape.cols.len;
        match &self.pass {
            Pass::Level(slots) => Work::Bytes(all([slots.end - slots.start, columns, 40])),
            Pass::Steps { levels, .. } | Pass::Rescue { levels, .. } => {
                Work::Chains { steps: *levels, chains: columns }
            }
            Pass::Waiting(waiters) | Pass::Strips { waiters, .. } => Work::Chain(waiters.budget),
        }
    }
}
