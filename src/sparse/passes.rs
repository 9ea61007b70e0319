//! Cuts a schedule's levels into kernel launches.

use crate::backend::{Capabilities, GROUP, MAX_TRIPS, Memory, Pass};
use crate::blocks::stretches;

/// A level this wide gets a launch of its own, which costs about as much as these many steps.
const WIDE_LEVEL: u64 = 6 * GROUP;

/// Resident workgroups load their slots this many levels before they are due, which takes the loads
/// off the critical path. Looking further ahead only adds polling.
const LEVELS_AHEAD: u64 = 16;
const GROUPS_PER_UNIT: u64 = 2;

/// A healthy solve polls a few times for each level and each chunk. The budget allows far more.
const POLLS_PER_HOP: u64 = 16;
const SPARE_POLLS: u64 = 1 << 16;

/// The launches for one schedule.
#[derive(Debug)]
pub(super) struct Passes {
    slots: u64,
    levels: u64,
    steps: u64,
    wait_free: Vec<Pass>,
}

impl Passes {
    /// Also returns the first slot of each step, then the number of slots.
    pub fn new(levels: &[u32]) -> (Self, Vec<u32>) {
        let (mut boundaries, mut wait_free) = (Vec::new(), Vec::new());
        for level in levels.windows(2) {
            let slots = u64::from(level[0])..u64::from(level[1]);
            let first = boundaries.len() as u64;
            boundaries.extend(stretches(slots.clone(), GROUP).map(|step| step.start as u32));
            let end = boundaries.len() as u64;
            match wait_free.last_mut() {
                _ if slots.end - slots.start >= WIDE_LEVEL => wait_free.push(Pass::Level(slots)),
                Some(Pass::Steps(run)) if end - run.start <= MAX_TRIPS => run.end = end,
                _ => wait_free.push(Pass::Steps(first..end)),
            }
        }
        let slots = levels.last().copied().unwrap_or(0);
        let passes =
            Self { slots: slots.into(), levels: levels.len() as u64 - 1, steps: boundaries.len() as u64, wait_free };
        boundaries.push(slots);
        (passes, boundaries)
    }

    /// A launch for each wide level, with runs of narrow levels fused into one workgroup.
    pub fn wait_free(&self) -> &[Pass] {
        &self.wait_free
    }

    /// One launch that waits, then those that finish its work if it gave up.
    pub fn waiting(
        &self,
        capabilities: &Capabilities,
        columns: u64,
        budget: Option<u64>,
        stalled: Memory,
    ) -> Vec<Pass> {
        let chunks = (self.slots * columns).div_ceil(GROUP);
        let ahead = (chunks * LEVELS_AHEAD).div_ceil(self.levels);
        let groups = ahead.max(LEVELS_AHEAD).min(capabilities.units * GROUPS_PER_UNIT).min(chunks);
        let budget = budget.unwrap_or(SPARE_POLLS + POLLS_PER_HOP * (self.levels + chunks / groups));
        let budget = budget.min(if capabilities.short_loops { MAX_TRIPS } else { i32::MAX as u64 });
        let rescues = stretches(0..self.steps, MAX_TRIPS).map(Pass::Rescue);
        [Pass::Waiting { groups, budget, stalled }].into_iter().chain(rescues).collect()
    }
}
