//! Cuts a schedule's levels into kernel launches, and models which way is faster.

use std::ops::Range;

use crate::base::error::Result;
use crate::op::blocks::stretches;
use crate::op::{Capabilities, Cost, GROUP, MAX_TRIPS, Memory, POLL_COST, Pass};
use crate::sparse::matrix::fallible::push;

// Times in microseconds, from an H100. Only their ratios matter.
/// A level within one workgroup.
const STEP_TIME: f64 = 0.14;
/// A level whose values pass through device memory.
const HOP_TIME: f64 = 0.42;
/// A slot of one column, on one compute unit that has plenty of them.
const SLOT_TIME: f64 = 0.004;

/// A level this wide gets a launch of its own, although that also cuts a run of narrow ones in two.
const WIDE_LEVEL: u64 = 12 * GROUP;

/// Resident workgroups load their slots this many levels before they are due, which takes the loads
/// off the critical path. Looking further ahead only adds polling.
const LEVELS_AHEAD: u64 = 16;
const GROUPS_PER_UNIT: u64 = 2;

/// A healthy solve polls a few times for each level and each chunk. The budget allows far more.
const POLLS_PER_HOP: u64 = 16;
const SPARE_POLLS: u64 = 1 << 16;

/// The launches for one schedule.
#[derive(Debug)]
pub(crate) struct Passes {
    slots: u64,
    levels: u64,
    wait_free: Vec<Pass>,
    rescues: Vec<Pass>,
}

/// Adds a level to the last run of steps, or to new ones, so that no run passes [`MAX_TRIPS`].
fn extend_steps(passes: &mut Vec<Pass>, level: Range<u64>) -> Result<()> {
    for piece in stretches(level, GROUP * (MAX_TRIPS - 1)) {
        match passes.last_mut() {
            Some(Pass::Steps { slots, levels }) if (piece.end - slots.start).div_ceil(GROUP) + *levels < MAX_TRIPS => {
                (slots.end, *levels) = (piece.end, *levels + 1);
            }
            _ => push(passes, Pass::Steps { slots: piece, levels: 1 })?,
        }
    }
    Ok(())
}

impl Passes {
    /// From the first slot of each level, then the number of slots.
    pub fn new(levels: &[u32]) -> Result<Self> {
        let (mut wait_free, mut rescues) = (Vec::new(), Vec::new());
        for level in levels.windows(2).map(|level| u64::from(level[0])..u64::from(level[1])) {
            extend_steps(&mut rescues, level.clone())?;
            if level.end - level.start >= WIDE_LEVEL || levels.len() == 2 {
                push(&mut wait_free, Pass::Level(level))?;
            } else {
                extend_steps(&mut wait_free, level)?;
            }
        }
        let as_rescue =
            |pass| if let Pass::Steps { slots, levels } = pass { Pass::Rescue { slots, levels } } else { pass };
        let (slots, rescues) =
            (levels.last().copied().unwrap_or(0).into(), rescues.into_iter().map(as_rescue).collect());
        Ok(Self { slots, levels: levels.len() as u64 - 1, wait_free, rescues })
    }

    /// A launch for each wide level, with runs of narrow levels fused into one workgroup.
    pub fn wait_free(&self) -> &[Pass] {
        &self.wait_free
    }

    /// The workgroups of a waiting launch, and the polls that each may make.
    fn waiters(&self, capabilities: &Capabilities, columns: u64) -> (u64, u64) {
        let chunks = (self.slots * columns).div_ceil(GROUP);
        let ahead = (chunks * LEVELS_AHEAD).div_ceil(self.levels);
        let groups = ahead.max(LEVELS_AHEAD).min(capabilities.units * GROUPS_PER_UNIT).min(chunks);
        let spare = SPARE_POLLS.min(capabilities.max_cost / POLL_COST / (4 * GROUPS_PER_UNIT));
        (groups, spare + POLLS_PER_HOP * (self.levels + chunks / groups))
    }

    /// Whether a waiting launch, which cannot be cut, fits in one submission.
    pub fn can_wait(&self, capabilities: &Capabilities, columns: u64) -> bool {
        let (groups, polls) = self.waiters(capabilities, columns);
        let each = Cost::waiting(self.slots * columns, groups, polls);
        each.times(groups.div_ceil(capabilities.units)).worst <= capabilities.max_cost
    }

    /// One launch that waits, then those that finish its work if it gave up.
    pub fn waiting(
        &self,
        capabilities: &Capabilities,
        columns: u64,
        budget: Option<u64>,
        stalled: Memory,
    ) -> Vec<Pass> {
        let (groups, polls) = self.waiters(capabilities, columns);
        let budget = budget.unwrap_or(polls).min(if capabilities.short_loops { MAX_TRIPS } else { i32::MAX as u64 });
        [Pass::Waiting { groups, budget, stalled }].into_iter().chain(self.rescues.iter().cloned()).collect()
    }

    /// Waiting loses on small systems, to its extra launches, and on narrow ones, to its trips to memory.
    pub fn is_waiting_faster(&self, capabilities: &Capabilities, columns: u64) -> bool {
        let spread = |slots: u64| slots as f64 * columns as f64 * SLOT_TIME / capabilities.units as f64;
        let turns = columns.div_ceil(capabilities.units * GROUPS_PER_UNIT) as f64;
        let (chunk_time, launch_time) = (capabilities.model.chunk_time(), capabilities.model.pass_time());
        let time = |pass: &Pass| match pass {
            Pass::Steps { slots, levels } => {
                turns * (*levels as f64 * STEP_TIME + (slots.end - slots.start).div_ceil(GROUP) as f64 * chunk_time)
            }
            Pass::Level(slots) => spread(slots.end - slots.start),
            _ => 0.0,
        };
        let launches = (2 + self.rescues.len()) as f64;
        let waiting = launches * launch_time + spread(self.slots).max(self.levels as f64 * HOP_TIME);
        // Stops at the first sum that is larger, since there may be thousands of passes.
        let add = |sum: f64, pass| Some(sum + launch_time + time(pass)).filter(|&sum| sum <= waiting);
        self.wait_free.iter().try_fold(0.0, add).is_none()
    }
}
