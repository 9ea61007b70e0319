//! The order in which an incomplete factorisation takes the rows of a pattern, cut into launches.

use std::ops::Range;

use crate::base::error::{Error, ErrorKind, Pivot, PivotFault, Result, error};
use crate::op::{GROUP, MAX_TRIPS, Memory, NONE, Stage};
use crate::runtime::queue::Queue;
use crate::sparse::matrix::fallible::{extend, push, with_capacity};
use crate::sparse::matrix::pattern::{Pattern, Triangle};
use crate::sparse::trsm::levels::Levels;

/// A level with this many stages gets a launch of its own.
const WIDE_LEVEL: usize = 3;

/// As [`Eliminate`](crate::op::Eliminate) takes them.
pub(super) struct Elimination {
    pub order: Memory,
    pub stages: Memory,
    pub launches: Vec<Run>,
}

/// The stages of one launch.
pub(super) struct Run {
    pub taken: Range<u64>,
    pub at_once: bool,
    pub trips: u64,
}

/// What some rows ask of a workgroup: the most of each.
#[derive(Clone, Copy, Default)]
struct Demand {
    rounds: u32,
    /// Entries that one round walks, and entries that it searches among.
    walked: u32,
    searched: u32,
}

impl Demand {
    fn and(self, other: Self) -> Self {
        Self {
            rounds: self.rounds.max(other.rounds),
            walked: self.walked.max(other.walked),
            searched: self.searched.max(other.searched),
        }
    }

    fn team(self) -> u32 {
        self.walked.next_power_of_two().min(GROUP as u32)
    }

    fn trips_a_round(self) -> u64 {
        1 + u64::from(self.walked.div_ceil(self.team())) * u64::from(self.searched.max(1).ilog2() + 2)
    }
}

#[derive(Default)]
struct Builder {
    stages: Vec<Stage>,
    launches: Vec<Run>,
}

impl Builder {
    fn push(&mut self, stage: Stage, trips: u64, at_once: bool, starts_level: bool) -> Result<()> {
        let index = self.stages.len() as u64;
        push(&mut self.stages, stage)?;
        match self.launches.last_mut().filter(|run| run.at_once == at_once) {
            Some(run) if at_once && !starts_level => (run.taken.end, run.trips) = (index + 1, run.trips.max(trips)),
            Some(run) if !at_once && run.trips + trips <= MAX_TRIPS => {
                (run.taken.end, run.trips) = (index + 1, run.trips + trips)
            }
            _ => push(&mut self.launches, Run { taken: index..index + 1, at_once, trips })?,
        }
        Ok(())
    }

    /// Rows with more rounds than one launch may take go on in later stages.
    fn level(&mut self, packs: &[([u32; 2], Demand)]) -> Result<()> {
        let stages = |&(rows, demand): &([u32; 2], Demand)| {
            let (each, team) = (demand.trips_a_round(), demand.team());
            let step = ((MAX_TRIPS - 1) / each).max(1) as u32;
            (0..demand.rounds.max(1)).step_by(step as usize).map(move |first| {
                let end = demand.rounds.min(first + step);
                let stage = Stage { rows, rounds: [first, end], team, is_last: (end == demand.rounds).into() };
                (stage, 1 + u64::from(end - first) * each)
            })
        };
        for (i, (stage, trips)) in packs.iter().flat_map(|pack| stages(pack).take(1)).enumerate() {
            self.push(stage, trips, packs.len() >= WIDE_LEVEL, i == 0)?;
        }
        packs
            .iter()
            .flat_map(|pack| stages(pack).skip(1))
            .try_for_each(|(stage, trips)| self.push(stage, trips, false, false))
    }
}

impl Elimination {
    pub fn new(queue: &Queue, pattern: &Pattern) -> Result<Self> {
        let mut order = pattern.diagonal()?;
        if let Some(row) = order.iter().position(|&entry| entry == NONE) {
            return Err(Error::at_pivot(ErrorKind::ZeroPivot, Pivot { row: row as u64, fault: PivotFault::Missing }));
        }
        let (levels, demands) = survey(pattern, &order)?;
        let ((places, starts), n) = (levels.into_places()?, order.len());
        extend(&mut order, std::iter::repeat_n(0, n))?;
        let rows = &mut order[n..];
        (0..).zip(places).for_each(|(row, place)| rows[place as usize] = row);
        let (mut builder, mut packs) = (Builder::default(), Vec::<([u32; 2], Demand)>::new());
        for level in starts.windows(2) {
            packs.clear();
            for place in level[0]..level[1] {
                let demand = demands[rows[place as usize] as usize];
                match packs.last_mut() {
                    Some((taken, all)) if (place + 1 - taken[0]) * all.and(demand).team() <= GROUP as u32 => {
                        (taken[1], *all) = (place + 1, all.and(demand));
                    }
                    _ => push(&mut packs, ([place, place + 1], demand))?,
                }
            }
            if queue.backend().capabilities().short_rows && packs.iter().any(|pack| pack.1.trips_a_round() > MAX_TRIPS)
            {
                let longest = pattern.longest_row();
                return Err(error!(Unsupported, "rows of up to {longest} entries are too long for this device"));
            }
            builder.level(&packs)?;
        }
        Ok(Self {
            order: queue.upload_raw(&order)?,
            stages: queue.upload_raw(&builder.stages)?,
            launches: builder.launches,
        })
    }
}

/// Each row's dependency level and demand.
fn survey(pattern: &Pattern, diagonal: &[u32]) -> Result<(Levels, Vec<Demand>)> {
    let mut levels = Levels::new(pattern.nrows())?;
    let mut demands = with_capacity(diagonal.len())?;
    for row in 0..diagonal.len() {
        let (mut demand, lower) = (Demand::default(), pattern.strictly(Triangle::Lower, row));
        levels.settle(row, &pattern.columns[lower.clone()]);
        for (rounds, entry) in (1..).zip(lower) {
            let k = pattern.columns[entry] as usize;
            let (own, other) = (pattern.offsets[row + 1] - entry as u32 - 1, pattern.offsets[k + 1] - diagonal[k] - 1);
            demand = demand.and(Demand { rounds, walked: own.min(other), searched: own.max(other) });
        }
        demands.push(demand);
    }
    Ok((levels, demands))
}
