//! One triangle of a pattern on the device, and what follows from its dependencies: levels and colours.

use crate::base::error::{Result, error};
use crate::op::{Control, GROUP, MAX_TRIPS, NONE, Op, Rows, Rule, Split, Sweep, Waiting};
use crate::runtime::queue::Queue;
use crate::sparse::matrix::pattern::{MAX_LEN, Triangle};
use crate::sparse::words::Words;

/// Where workgroups advance together, this many on each unit keep enough rows under way to cover a wavefront.
const SWEEPERS_PER_UNIT: u64 = 6;

/// The arrays that [`Split`] writes.
pub(super) struct Table {
    pub words: Words,
    pub diagonal: Words,
    missing: Words,
}

impl Table {
    pub fn new(queue: &Queue, rows: &Rows, triangle: Triangle) -> Result<Self> {
        let n = rows.count;
        let (words, diagonal, missing) =
            (Words::zeros(queue, 4 * n + 2)?, Words::zeros(queue, n)?, Words::nones(queue, 1)?);
        queue.submit(&[Op::Split(Split {
            offsets: rows.offsets.clone(),
            columns: rows.columns.clone(),
            table: words.memory.clone(),
            diagonal: diagonal.memory.clone(),
            missing: missing.memory.clone(),
            n,
            upper: triangle == Triangle::Upper,
        })])?;
        Ok(Self { words, diagonal, missing })
    }

    /// The first row with no diagonal entry.
    pub async fn first_missing(&self, queue: &Queue) -> Result<Option<u64>> {
        Ok(Some(self.missing.read_one(queue, 0).await?).filter(|&row| row != NONE).map(u64::from))
    }
}

/// A triangle whose segments and slots are numbered.
pub(super) struct Segments<'a> {
    pub rows: &'a Rows,
    pub upper: bool,
    pub table: Table,
    pub count: u64,
    slots: u64,
}

/// The values that a [`Sweep`] found.
pub(super) struct Swept {
    pub by_segment: Words,
    pub by_row: Words,
    /// One more than the highest, if there are any.
    pub bound: u64,
}

impl<'a> Segments<'a> {
    pub async fn new(queue: &Queue, rows: &'a Rows, triangle: Triangle) -> Result<Self> {
        let (table, n) = (Table::new(queue, rows, triangle)?, rows.count);
        Words::new(&table.words.memory, 2 * n + 2).scan(queue)?;
        let [count, both] = [n, 2 * n + 1].map(|index| table.words.read_one(queue, index));
        let (count, upper) = (count.await?, triangle == Triangle::Upper);
        Ok(Self { rows, upper, table, count: count.into(), slots: both.await?.wrapping_sub(count).into() })
    }

    pub fn slots(&self) -> Result<u64> {
        let slots = self.slots;
        if slots > MAX_LEN {
            return Err(error!(Unsupported, "the triangle needs {slots} slots, but the limit is {MAX_LEN}"));
        }
        Ok(slots)
    }

    pub async fn sweep(&self, queue: &Queue, rule: Rule) -> Result<Swept> {
        let (capabilities, n, chunks) = (queue.backend().capabilities(), self.rows.count, self.count.div_ceil(GROUP));
        let each = if capabilities.waiting == Waiting::Preferred { SWEEPERS_PER_UNIT } else { 1 };
        let (by_segment, by_row, mut state) = (Words::nones(queue, self.count)?, Words::zeros(queue, n)?, [0; 3]);
        while u64::from(state[Control::Resume as usize]) < chunks {
            (state[Control::Ticket as usize], state[Control::Resume as usize]) =
                (state[Control::Resume as usize], NONE);
            let control = Words { memory: queue.upload_raw(&state)?, len: 3 };
            queue.submit(&[Op::Sweep(Sweep {
                columns: self.rows.columns.clone(),
                table: self.table.words.memory.clone(),
                found: by_segment.memory.clone(),
                by_row: by_row.memory.clone(),
                control: control.memory.clone(),
                n,
                segments: self.count,
                upper: self.upper,
                rule,
                groups: chunks.min(capabilities.units * each),
                budget: MAX_TRIPS,
            })])?;
            let first = state[Control::Ticket as usize];
            state.copy_from_slice(&control.read(queue).await?);
            if state[Control::Resume as usize] <= first {
                return Err(error!(DeviceLost, "the device made no progress in analysing a triangle"));
            }
        }
        Ok(Swept { by_segment, by_row, bound: n.min(u64::from(state[Control::Highest as usize]) + 1) })
    }
}
