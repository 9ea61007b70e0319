//! New patterns with the entries of an old one, made on the device by sorting.

use crate::base::error::Result;
use crate::op::Rows;
use crate::runtime::queue::Queue;
use crate::sparse::words::{Words, bits_below};

/// A pattern that has yet to be cut into tiles, and the old entry that each of its entries is.
pub(crate) struct Rearranged {
    pub rows: Rows,
    pub sources: Words,
}

impl Rows {
    /// With room for the tiles.
    pub(crate) fn blank_offsets(queue: &Queue, count: u64, entries: u64) -> Result<Words> {
        Ok(Words { memory: queue.backend().allocate(Self::offsets_bytes(count, entries))?, len: count + 1 })
    }

    pub(crate) fn offset_words(&self) -> Words {
        Words::new(&self.offsets, self.count + 1)
    }

    pub(crate) fn column_words(&self) -> Words {
        Words::new(&self.columns, self.entries)
    }

    /// The row of each entry.
    pub(crate) fn entry_rows(&self, queue: &Queue) -> Result<Words> {
        self.offset_words().runs(queue, self.entries, None)
    }

    /// From the sorted rows of its entries, and their columns.
    fn of_entries(queue: &Queue, count: u64, rows: &Words, columns: Words) -> Result<Self> {
        let offsets = rows.run_offsets(queue, Self::blank_offsets(queue, count, rows.len)?)?;
        Ok(Self { count, entries: rows.len, offsets: offsets.memory, columns: columns.memory })
    }

    pub(crate) fn transposed(&self, queue: &Queue, ncols: u64) -> Result<Rearranged> {
        let [rows, sources] = self.column_words().sorted(queue, None, bits_below(ncols))?;
        let columns = self.offset_words().runs(queue, self.entries, Some(&sources))?;
        Ok(Rearranged { rows: Self::of_entries(queue, ncols, &rows, columns)?, sources })
    }

    /// The square pattern whose row and column i are this one's `order[i]`.
    pub(crate) fn reordered(&self, queue: &Queue, order: &Words) -> Result<Rearranged> {
        let (places, bits) = (order.inverse(queue)?, bits_below(self.count));
        let columns = self.column_words().looked_up(queue, &places)?;
        let [_, by_column] = columns.sorted(queue, None, bits.clone())?;
        let rows = self.offset_words().runs(queue, self.entries, Some(&by_column))?;
        rows.look_up(queue, &places)?;
        let [rows, sources] = rows.sorted(queue, Some(&by_column), bits)?;
        Ok(Rearranged {
            rows: Self::of_entries(queue, self.count, &rows, sources.looked_up(queue, &columns)?)?,
            sources,
        })
    }
}
