//! The launches of a recording, as a list and as graphs.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

use super::context::Enqueued;
use super::graph::{Graph, Graphs, Node};
use super::launch::{Launches, Ready};
use super::lease::Lease;
use super::pool::Block;
use super::vendor;
use crate::backend::{Joining, Prepared};
use crate::base::error::Result;
use crate::op::{Launch, Memory, Op, VENDOR, Value};

/// The device starts on no node of a graph until the driver has taken them all.
const MAX_NODES: usize = 1024;

enum Step {
    /// With its worst cost.
    Ours(Node, u64),
    /// A library may allocate or wait as it launches, so it is in no graph.
    Vendors(vendor::Call),
}

impl Step {
    fn node(&self) -> Option<&Node> {
        if let Self::Ours(node, _) = self { Some(node) } else { None }
    }

    fn cost(&self) -> Option<u64> {
        if let Self::Ours(_, cost) = self { Some(*cost) } else { None }
    }
}

#[derive(Default)]
struct Built {
    replays: u64,
    /// In order, each with the steps that it stands for.
    graphs: Vec<(Range<usize>, Graph)>,
}

pub(super) struct Replay {
    built: Mutex<Built>,
    steps: Vec<Step>,
    /// Each once.
    leases: Vec<Arc<Lease>>,
    joining: Joining,
    max_cost: u64,
}

/// The stretches of steps that are worth a graph. A graph is one submission, so each is within `max_cost`. A step with
/// no cost is in none.
fn stretches(costs: impl Iterator<Item = Option<u64>>, max_cost: u64) -> Vec<Range<usize>> {
    let (mut all, mut total) = (Vec::<Range<usize>>::new(), 0u64);
    for (step, cost) in costs.enumerate().filter_map(|(step, cost)| Some((step, cost?))) {
        total = total.saturating_add(cost);
        match all.last_mut() {
            Some(open) if open.end == step && open.len() < MAX_NODES && total <= max_cost => open.end += 1,
            _ => {
                all.push(step..step + 1);
                total = cost;
            }
        }
    }
    all.retain(|stretch| stretch.len() > 1);
    all
}

/// Calls `visit` with all the memory whose address goes into an op's launch.
fn visit_memory(op: &Op, mut visit: impl FnMut(&Memory)) {
    if let Op::Product(product) = op {
        let operands = [&product.a, &product.b, &product.epilogue.d].into_iter().chain(&product.epilogue.c);
        operands.for_each(|operand| visit(&operand.memory));
        if product.kernel.variant.name == VENDOR {
            return;
        }
    }
    for parameter in &Launch::new(op).parameters {
        let memory = match &parameter.value {
            Value::Matrix { operand, .. } | Value::Side(operand) => operand.map(|operand| &operand.memory),
            Value::Factor(factor) => factor.on_device().map(|operand| &operand.memory),
            Value::Array { memory, .. } => memory.as_ref().map(|memory| memory.0),
            Value::Pattern(_) | Value::Size(_) | Value::Exponent(_) => None,
        };
        memory.into_iter().for_each(&mut visit);
    }
}

/// Those of the adopted memory that these calls use.
pub(super) fn leases(calls: &[&Prepared]) -> Vec<Arc<Lease>> {
    let mut leases = Vec::new();
    for op in calls.iter().flat_map(|call| call.ops()) {
        visit_memory(op, |memory| leases.extend(memory.get::<Block>().lease.clone()));
    }
    leases.sort_by_key(Arc::as_ptr);
    leases.dedup_by_key(|lease| Arc::as_ptr(lease));
    leases
}

impl Replay {
    pub fn new(calls: &[&Prepared], leases: Vec<Arc<Lease>>, joining: Joining, max_cost: u64) -> Self {
        let mut steps = Vec::new();
        for call in calls {
            for ready in call.launches::<Launches>().lock().iter_mut() {
                match ready {
                    Ready::Vendors(call) => steps.push(Step::Vendors(call.clone())),
                    Ready::Ours(ours) => steps.extend(ours.slices.iter().map(|slice| {
                        let (grid, function) = (ours.aim(slice), Arc::clone(&ours.function));
                        Step::Ours(Node { function, grid, parameters: ours.parameters.clone() }, slice.cost.worst)
                    })),
                }
            }
        }
        Self { built: Mutex::default(), steps, leases, joining, max_cost }
    }

    fn build(&self, graphs: &Arc<Graphs>) -> Result<Vec<(Range<usize>, Graph)>> {
        let chain = |steps: Range<usize>| {
            graphs.chain(self.steps[steps.clone()].iter().filter_map(Step::node)).map(|graph| (steps, graph))
        };
        stretches(self.steps.iter().map(Step::cost), self.max_cost).into_iter().map(chain).collect()
    }

    /// Enqueues every step, with the turn held, and counts their grids.
    pub fn run(&self, graphs: &Arc<Graphs>) -> Result<u64> {
        let _held = self.leases.iter().map(|lease| lease.hold()).collect::<Result<Vec<_>>>()?;
        let mut built = self.built.lock();
        match (self.joining, built.replays) {
            (Joining::GraphOnTrial, 0) => built.graphs = self.build(graphs)?,
            // Building takes longer than launching the list. A single replay is spared that, and a second one does it
            // while the device works on the first.
            (Joining::Graph, 1) => match self.build(graphs) {
                Ok(graphs) => built.graphs = graphs,
                Err(cause) => log::debug!("replaying a recording as a list: {cause}"),
            },
            _ => {}
        }
        built.replays += 1;
        let (mut next, mut ahead) = (0, built.graphs.iter().peekable());
        while let Some(step) = self.steps.get(next) {
            let progress = if next == 0 { Enqueued::Untouched } else { Enqueued::Begun };
            if let Some((steps, graph)) = ahead.next_if(|graph| graph.0.start == next) {
                // SAFETY: its nodes are among the steps, for which see below.
                unsafe { graph.launch(self.joining == Joining::GraphOnTrial) }?;
                next = steps.end;
                continue;
            }
            match step {
                // SAFETY: it is a launch of a prepared call, whose ops hold its memory. `_held` covers adopted memory.
                Step::Ours(node, _) => unsafe { node.function.launch(progress, node.grid, &node.parameters) },
                Step::Vendors(call) => call.launch(progress),
            }?;
            next += 1;
        }
        Ok(self.steps.len() as u64)
    }
}

#[test]
fn a_graph_stays_within_a_submission_and_leaves_out_a_librarys_calls() {
    let costs = [4, 6, 1, 2, 0, 3, 3, 11, 9, 1, u64::MAX, 1].map(|cost| (cost > 0).then_some(cost));
    assert_eq!(stretches(costs.into_iter(), 10), [0..2, 2..4, 5..7, 8..10]);
    assert_eq!(stretches([Some(1); MAX_NODES + 2].into_iter(), u64::MAX), [0..MAX_NODES, MAX_NODES..MAX_NODES + 2]);
}
