//! The commands of one submission, and when there are enough of them.

use std::mem;
use std::ops::Range;
use std::sync::Arc;

use crate::op::Cost;

/// The strictest alignment that a device may ask of the offset of a dispatch's parameters.
pub(super) const SLOT_ALIGNMENT: usize = 256;

/// The most bytes of parameters for one dispatch.
pub(super) const SLOT: usize = 4 * SLOT_ALIGNMENT;

/// A batch is due when it holds this many commands, or this much cost: some milliseconds of work, against which
/// the gap between two submissions is small.
const MAX_COMMANDS: usize = 256;
const DUE_COST: u64 = 128 << 20;

/// The most dispatches in a submission. Every stamp but one follows a copy, which is a command with no parameters.
pub(super) const MAX_SLOTS: usize = MAX_COMMANDS + 1;

/// After a wait the device is idle, so batches start at this fraction of those limits, and double.
const FIRST_FRACTION: u64 = 4;

#[derive(Clone)]
pub(super) struct Transfer {
    pub src: wgpu::Buffer,
    pub bytes: Range<u64>,
    pub dst: wgpu::Buffer,
    pub offset: u64,
}

/// What all the slices and all the replays of a launch share.
pub(super) struct Dispatch {
    pub pipeline: wgpu::ComputePipeline,
    pub bindings: wgpu::BindGroup,
    pub parameters: Vec<u32>,
}

pub(super) struct Grid {
    pub dispatch: Arc<Dispatch>,
    /// It replaces the first word of the parameters, which for a kernel is the number of the first workgroup.
    pub first: u32,
    pub grid: [u32; 2],
}

pub(super) enum Command {
    Dispatch(Grid),
    Transfer(Transfer),
}

impl Command {
    pub fn as_dispatch(&self) -> Option<&Grid> {
        if let Self::Dispatch(dispatch) = self { Some(dispatch) } else { None }
    }

    pub fn as_transfer(&self) -> Option<&Transfer> {
        if let Self::Transfer(transfer) = self { Some(transfer) } else { None }
    }
}

pub(super) struct CommandList<C = Command> {
    commands: Vec<C>,
    cost: Cost,
    max_cost: u64,
    /// Batches that were due, since someone last asked for a result.
    streak: u32,
}

impl<C> CommandList<C> {
    pub fn new(max_cost: u64) -> Self {
        Self { commands: Vec::new(), cost: Cost::default(), max_cost, streak: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.commands.is_empty()
    }

    /// Adds a command, and gives the batches that must now be submitted: one that it would have made too
    /// long, and one that is due.
    pub fn push(&mut self, command: C, cost: Cost) -> impl Iterator<Item = Vec<C>> + use<C> {
        let streak = self.streak;
        let full = (!self.is_empty() && self.cost.plus(cost).worst > self.max_cost).then(|| self.take());
        self.commands.push(command);
        self.cost = self.cost.plus(cost);
        let fraction = FIRST_FRACTION >> streak;
        let is_due = self.commands.len() >= MAX_COMMANDS / fraction as usize || self.cost.usual >= DUE_COST / fraction;
        let due = is_due.then(|| self.take());
        self.streak = FIRST_FRACTION.ilog2().min(streak + u32::from(is_due));
        full.into_iter().chain(due)
    }

    pub fn take(&mut self) -> Vec<C> {
        (self.cost, self.streak) = (Cost::default(), 0);
        mem::take(&mut self.commands)
    }
}

#[test]
fn a_batch_keeps_its_order_and_never_passes_its_bound() {
    const BOUND: u64 = 128 << 20;
    let costs = (0..5000u64)
        .map(|i| Cost { usual: (i % 3) << 16, worst: if i < 4000 { i * i % 97 * BOUND / 96 } else { 1 << 17 } });
    let mut batch = CommandList::new(BOUND);
    let mut submitted: Vec<_> = costs.enumerate().flat_map(|(i, cost)| batch.push((i, cost), cost)).collect();
    submitted.push(batch.take());
    assert!(submitted.iter().flatten().map(|command| command.0).eq(0..5000));
    for commands in submitted {
        assert!(commands.len() <= MAX_COMMANDS && commands.iter().map(|command| command.1.worst).sum::<u64>() <= BOUND);
    }
}
