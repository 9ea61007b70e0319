//! The queue of a set-up, with the account of its memory.

use std::fmt::Display;

use parking_lot::Mutex;

use crate::base::element::Field;
use crate::base::error::{Error, Result, error};
use crate::op::{Expand, Memory, Op, Rows, WORD, WeakMemory};
use crate::operand::buffer::Buffer;
use crate::runtime::queue::Queue;
use crate::sparse::matrix::pattern::check_size;
use crate::sparse::words::Words;

/// This share of the limit is left for the small arrays that are not counted, such as a prefix sum's.
const RESERVE: u64 = 64;

pub(super) fn does_not_coarsen(reason: impl Display) -> Error {
    error!(Breakdown, "the matrix does not coarsen: {reason}")
}

/// Every large array comes from here, so the set-up stops before it passes its limit.
pub(super) struct Workshop<'a> {
    pub queue: &'a Queue,
    limit: u64,
    held: Mutex<Vec<(WeakMemory, u64)>>,
}

/// The formula of an [`Expand`].
#[derive(Clone, Copy)]
pub(super) struct Expansion<'a> {
    pub table: Option<&'a Words>,
    pub repeat: u64,
    pub times: u64,
    pub cycle: u64,
    pub spare: Option<u64>,
}

impl Expansion<'_> {
    /// 0, 1, 2 and so on.
    pub const COUNTING: Self = Self { table: None, repeat: 1, times: 1, cycle: 1, spare: None };
}

impl<'a> Workshop<'a> {
    pub fn new(queue: &'a Queue, limit: u64) -> Self {
        Self { queue, limit, held: Mutex::default() }
    }

    /// Refuses to go on unless this much more may be allocated.
    pub fn check_room(&self, bytes: u64) -> Result<()> {
        let mut held = self.held.lock();
        held.retain(|(memory, _)| memory.strong_count() > 0);
        if held.iter().map(|it| it.1).sum::<u64>() + bytes > self.limit - self.limit / RESERVE {
            return Err(does_not_coarsen(format_args!(
                "its levels would take more than the limit of {} bytes",
                self.limit
            )));
        }
        Ok(())
    }

    /// Counts memory for as long as anything holds it.
    pub fn count(&self, memory: &Memory) {
        self.held.lock().push((memory.downgrade(), memory.bytes()));
    }

    fn allocate(&self, bytes: u64) -> Result<Memory> {
        self.check_room(bytes)?;
        self.queue.backend().allocate(bytes).inspect(|memory| self.count(memory))
    }

    /// All zero, as are the arrays below.
    pub fn words(&self, len: u64) -> Result<Words> {
        Ok(Words { memory: self.allocate(len * WORD)?, len })
    }

    pub fn numbers<S: Field>(&self, len: u64) -> Result<Buffer<S>> {
        Ok(Buffer::new(self.allocate(len * S::TYPE.size())?, self.queue.id, len))
    }

    /// With room for the tiles.
    pub fn offsets(&self, rows: u64, entries: u64) -> Result<Words> {
        Ok(Words { memory: self.allocate(Rows::offsets_bytes(rows, entries))?, len: rows + 1 })
    }

    pub fn nones(&self, len: u64) -> Result<Words> {
        self.check_room(len * WORD)?;
        Words::nones(self.queue, len).inspect(|words| self.count(&words.memory))
    }

    pub fn ones<S: Field>(&self, len: u64) -> Result<Buffer<S>> {
        self.check_room(len * S::TYPE.size())?;
        self.queue.full(len, S::ONE).inspect(|ones| self.count(&ones.memory))
    }

    pub fn run(&self, op: Op) -> Result<()> {
        self.queue.submit(&[op])
    }

    pub fn expand(&self, out: Words, Expansion { table, repeat, times, cycle, spare }: Expansion) -> Result<Words> {
        let (table, has_spare, spare) = (table.map(|it| it.memory.clone()), spare.is_some(), spare.unwrap_or(0));
        let op = Expand { table, out: out.memory.clone(), count: out.len, repeat, times, cycle, has_spare, spare };
        self.run(Op::Expand(op)).map(|()| out)
    }

    /// A pattern with `width` entries in each row.
    pub fn even_rows(&self, count: u64, width: u64, columns: Expansion) -> Result<Rows> {
        let entries = count * width;
        check_size((count, count), entries)?;
        let offsets = self.expand(self.offsets(count, entries)?, Expansion { times: width, ..Expansion::COUNTING })?;
        Ok(Rows {
            count,
            entries,
            offsets: offsets.memory,
            columns: self.expand(self.words(entries)?, columns)?.memory,
        })
    }
}
