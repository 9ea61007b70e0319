//! Cuts an analysis's levels into kernel launches, and models which way is faster.

use std::ops::Range;

use crate::base::error::Result;
use crate::op::blocks::stretches;
use crate::op::{Capabilities, Cost, GROUP, MAX_TRIPS, Memory, POLL_COST, Pass, Tally, Waiters};
use crate::sparse::matrix::fallible::push;

// Times in microseconds, from an H100. Only their ratios matter.
/// A level within one workgroup.
const STEP_TIME: f64 = 0.14;
/// A value that passes from one strip to another, which takes it in only between chunks.
const CROSSING_TIME: f64 = 1.1;
/// What each chunk adds to a strip.
const STRIP_CHUNK_TIME: f64 = 1.4;
/// A slot of one column, on one compute unit that has plenty of them.
const SLOT_TIME: f64 = 0.004;

/// The share of a launch's time that is left when the host can enqueue it while an earlier one runs.
const HIDDEN_LAUNCH: f64 = 0.4;

/// A level this wide gets a launch of its own, although that also cuts a run of narrow ones in two.
const WIDE_LEVEL: u64 = 12 * GROUP;

/// Resident workgroups load their slots this many levels before they are due, which takes the loads
/// off the critical path. Looking further ahead only adds polling.
const LEVELS_AHEAD: u64 = 16;
const GROUPS_PER_UNIT: u64 = 2;
const MOST_GROUPS_PER_UNIT: u64 = 6;

/// The first strips end before the last can start, so a few share a workgroup at no cost.
const STRIPS_PER_UNIT: u64 = 4;
const STRIP_GROUPS_PER_UNIT: u64 = 3;

/// A healthy solve polls a few times for each level and each chunk. The budget allows far more.
const POLLS_PER_HOP: u64 = 16;
const SPARE_POLLS: u64 = 1 << 16;

/// How a solve's slots learn that their needs are ready.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Way {
    Levels,
    Waiting,
    Strips,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Strips {
    /// In slots.
    length: u64,
    /// [Such chunks](Tally::Crowded) are work that another workgroup could have done meanwhile.
    crowded: u64,
    /// [`Tally::Crossing`] for each need.
    crossing: f64,
}

impl Strips {
    pub fn new(length: u64, tallies: &[u32]) -> Self {
        let [crowded, needs, crossing] = [Tally::Crowded, Tally::Needs, Tally::Crossing].map(|it| tallies[it as usize]);
        Self { length, crowded: crowded.into(), crossing: f64::from(crossing) / f64::from(needs.max(1)) }
    }

    /// A strip is fastest with about one wave of each level that it spans, which in a grid is a third or a half of
    /// them. It is longer if most strips would otherwise have to wait for a workgroup.
    pub fn length(slots: u64, levels: u64, capabilities: &Capabilities) -> u64 {
        let fewest = slots.div_ceil(capabilities.units * STRIPS_PER_UNIT);
        (8 * levels).min(slots).max(fewest).max(GROUP).next_power_of_two()
    }
}

/// The launches for one analysis.
#[derive(Debug)]
pub(crate) struct Passes {
    slots: u64,
    levels: u64,
    strips: Strips,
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
    pub fn new(levels: &[u32], strips: Strips) -> Result<Self> {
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
        Ok(Self { slots, levels: levels.len() as u64 - 1, strips, wait_free, rescues })
    }

    /// A launch for each wide level, with runs of narrow levels fused into one workgroup.
    pub fn wait_free(&self) -> &[Pass] {
        &self.wait_free
    }

    fn strip_count(&self) -> u64 {
        self.slots.div_ceil(self.strips.length)
    }

    /// The workgroups of a launch that waits, and the polls that each may make.
    fn waiters(&self, way: Way, capabilities: &Capabilities, columns: u64) -> (u64, u64) {
        let spare = SPARE_POLLS.min(capabilities.max_cost / POLL_COST / (4 * GROUPS_PER_UNIT));
        let chunks = (self.slots * columns).div_ceil(GROUP);
        if way == Way::Strips {
            // A poll of shared memory takes a fraction of the time of any other.
            let groups = (self.strip_count() * columns).min(capabilities.units * STRIP_GROUPS_PER_UNIT);
            let hops = self.levels + self.strips.crowded + (self.slots * columns).div_ceil(GROUP * groups);
            return (groups, spare * GROUPS_PER_UNIT / STRIP_GROUPS_PER_UNIT + 2 * POLLS_PER_HOP * hops);
        }
        let (ahead, a_level) = ((chunks * LEVELS_AHEAD).div_ceil(self.levels), chunks.div_ceil(self.levels));
        // Once a level keeps every workgroup busy, they wait for memory and not for each other.
        let each = (4 * a_level).div_ceil(capabilities.units).clamp(GROUPS_PER_UNIT, MOST_GROUPS_PER_UNIT);
        let groups = ahead.max(LEVELS_AHEAD).min(capabilities.units * each).min(chunks);
        (groups, spare * GROUPS_PER_UNIT / each + POLLS_PER_HOP * (self.levels + chunks / groups))
    }

    /// Whether a launch that waits, which cannot be cut, fits in one submission.
    fn can_wait(&self, way: Way, capabilities: &Capabilities, columns: u64) -> bool {
        let (groups, polls) = self.waiters(way, capabilities, columns);
        let each = Cost::waiting(self.slots * columns, groups, polls);
        each.times(groups.div_ceil(capabilities.units)).worst <= capabilities.max_cost
    }

    /// One launch that waits, then those that finish its work if it gave up.
    pub fn waiting(
        &self,
        way: Way,
        capabilities: &Capabilities,
        columns: u64,
        budget: Option<u64>,
        stalled: Memory,
    ) -> Vec<Pass> {
        let (groups, polls) = self.waiters(way, capabilities, columns);
        let budget = budget.unwrap_or(polls).min(if capabilities.short_loops { MAX_TRIPS } else { i32::MAX as u64 });
        let waiters = Waiters { groups, budget, stalled };
        let first = if way == Way::Strips {
            Pass::Strips { waiters, strip: self.strips.length }
        } else {
            Pass::Waiting(waiters)
        };
        [first].into_iter().chain(self.rescues.iter().cloned()).collect()
    }

    /// Waiting loses on small systems, to its extra launches, and on narrow ones, to its trips to memory. Strips save
    /// most of those trips, unless the rows of a level are neighbours.
    pub fn fastest(&self, capabilities: &Capabilities, columns: u64) -> Way {
        let spread = |slots: u64| slots as f64 * columns as f64 * SLOT_TIME / capabilities.units as f64;
        let turns = |groups: u64, each: u64| (groups * columns).div_ceil(capabilities.units * each) as f64;
        let (chunk_time, launch_time) = (capabilities.model.chunk_time(), capabilities.model.pass_time());
        let levels = self.levels as f64;
        let hops = (levels * self.strips.crossing).min(self.strip_count() as f64);
        let chunks = (self.strips.length.min(self.slots).div_ceil(GROUP) + self.strips.crowded) as f64;
        let in_strips = turns(self.strip_count(), STRIPS_PER_UNIT)
            * (levels * STEP_TIME + hops * CROSSING_TIME + chunks * STRIP_CHUNK_TIME);
        let chains = [
            (Way::Waiting, levels * capabilities.model.hop_time() + spread(self.slots)),
            (Way::Strips, in_strips.max(spread(self.slots))),
        ];
        let possible = chains.into_iter().filter(|&(way, _)| self.can_wait(way, capabilities, columns));
        let Some((way, chain)) = possible.min_by(|a, b| a.1.total_cmp(&b.1)) else { return Way::Levels };
        let extra = (1 + self.rescues.len()) as f64 * launch_time;
        let waiting = launch_time + extra.max(HIDDEN_LAUNCH * extra + chain);
        let time = |pass: &Pass| match pass {
            Pass::Steps { slots, levels } => {
                turns(1, GROUPS_PER_UNIT)
                    * (*levels as f64 * STEP_TIME + (slots.end - slots.start).div_ceil(GROUP) as f64 * chunk_time)
            }
            Pass::Level(slots) => spread(slots.end - slots.start),
            _ => 0.0,
        };
        // Stops at the first sum that is larger, since there may be thousands of passes.
        let add = |sum: f64, pass| Some(sum + launch_time + time(pass)).filter(|&sum| sum <= waiting);
        self.wait_free.iter().try_fold(0.0, add).map_or(way, |_| Way::Levels)
    }
}
