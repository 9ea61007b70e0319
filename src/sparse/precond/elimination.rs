//! The order in which an incomplete factorisation takes the rows of a pattern, cut into launches.

use std::ops::Range;

use crate::base::error::{Error, ErrorKind, Pivot, PivotFault, Result, error};
use crate::op::blocks::stretches;
use crate::op::{GROUP, MAX_TRIPS, Memory, Op, Rows, Rule, Stage, Survey};
use crate::runtime::queue::Queue;
use crate::sparse::matrix::fallible::push;
use crate::sparse::matrix::pattern::Triangle;
use crate::sparse::triangle::Segments;
use crate::sparse::words::{Words, bits_below};

/// A level for this many workgroups gets launches of its own.
const WIDE_LEVEL: u64 = 3;

/// Teams shrink once a level has this many invocations for each compute unit, until a member walks this many entries.
const FULL_UNIT: u64 = 8 * GROUP;
const LONGEST_WALK: u64 = 32;

/// As [`Eliminate`](crate::op::Eliminate) takes them.
#[derive(Debug)]
pub(super) struct Elimination {
    pub diagonal: Memory,
    pub order: Memory,
    pub stages: Memory,
    pub launches: Vec<Run>,
}

/// The stages of one launch.
#[derive(Debug)]
pub(super) struct Run {
    pub taken: Range<u64>,
    pub groups: u64,
    pub trips: u64,
}

#[derive(Default)]
struct Builder {
    stages: Vec<Stage>,
    launches: Vec<Run>,
}

impl Builder {
    fn push(&mut self, stage: Stage, trips: u64, groups: u64) -> Result<()> {
        let index = self.stages.len() as u64;
        push(&mut self.stages, stage)?;
        match self.launches.last_mut().filter(|run| run.groups == 1 && groups == 1 && run.trips + trips <= MAX_TRIPS) {
            Some(run) => (run.taken.end, run.trips) = (index + 1, run.trips + trips),
            None => push(&mut self.launches, Run { taken: index..index + 1, groups, trips })?,
        }
        Ok(())
    }

    /// Adds the rows at these places, with what [`Survey`] found of them. Those with more rounds than one launch may
    /// take go on in later stages.
    fn level(&mut self, queue: &Queue, places: Range<u64>, [rounds, walked, searched]: [u64; 3]) -> Result<()> {
        let (capabilities, rows) = (queue.backend().capabilities(), places.end - places.start);
        let affordable = (capabilities.units * FULL_UNIT / rows.max(1)).max(walked / LONGEST_WALK);
        let team = walked.min(affordable).next_power_of_two().min(GROUP);
        let each = 1 + walked.div_ceil(team) * u64::from(searched.max(1).ilog2() + 2);
        if capabilities.short_rows && each > MAX_TRIPS {
            return Err(error!(Unsupported, "rows of {searched} entries are too long for this device"));
        }
        let groups = Some((rows * team).div_ceil(GROUP)).filter(|&groups| groups >= WIDE_LEVEL);
        for some in stretches(places, groups.map_or(GROUP / team, |_| rows)) {
            for taken in stretches(0..rounds.max(1), ((MAX_TRIPS - 1) / each).max(1)) {
                let [rows, span] = [&some, &taken].map(|range| [range.start as u32, range.end as u32]);
                let stage = Stage { rows, rounds: span, team: team as u32, is_last: (taken.end >= rounds).into() };
                self.push(stage, 1 + (taken.end - taken.start) * each, groups.unwrap_or(1))?;
            }
        }
        Ok(())
    }
}

impl Elimination {
    pub async fn new(queue: &Queue, rows: &Rows) -> Result<Self> {
        let segments = Segments::new(queue, rows, Triangle::Lower).await?;
        if let Some(row) = segments.table.first_missing(queue).await? {
            return Err(Error::at_pivot(ErrorKind::ZeroPivot, Pivot { row, fault: PivotFault::Missing }));
        }
        let swept = segments.sweep(queue, Rule::RowLevels).await?;
        let [levels, order] = swept.by_row.sorted(queue, None, bits_below(swept.bound))?;
        let (diagonal, demands) = (segments.table.diagonal.memory, Words::zeros(queue, 3 * swept.bound)?);
        queue.submit(&[Op::Survey(Survey {
            offsets: rows.offsets.clone(),
            columns: rows.columns.clone(),
            diagonal: diagonal.clone(),
            entry_rows: rows.entry_rows(queue)?.memory,
            levels: swept.by_row.memory,
            demands: demands.memory.clone(),
            entries: rows.entries,
        })])?;
        let starts = levels.run_offsets(queue, Words::zeros(queue, swept.bound + 1)?)?;
        let ([starts, demands], mut builder) = ([starts, demands].map(|words| words.read(queue)), Builder::default());
        let (starts, demands) = (starts.await?, demands.await?);
        for (level, demand) in starts.windows(2).zip(demands.as_chunks().0) {
            builder.level(queue, level[0].into()..level[1].into(), demand.map(u64::from))?;
        }
        Ok(Self {
            diagonal,
            order: order.memory,
            stages: queue.upload_raw(&builder.stages)?,
            launches: builder.launches,
        })
    }
}
