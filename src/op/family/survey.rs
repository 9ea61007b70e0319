//! What the rows of each level ask of an incomplete factorisation.

use super::words::{OnWords, kernel, on_words};
#[cfg(test)]
use crate::op::audit::{Audit, Work};
use crate::op::cost::{Grid, LINE_BYTES};
use crate::op::description::Description;

on_words! {
    /// Raises three words for each level to the most that one of its rows has: rounds, entries that a round walks, and
    /// entries that it searches among. Every row must have its diagonal entry.
    struct Survey {
        offsets: Read,
        columns: Read,
        diagonal: Read,
        /// The row of each entry, and the level of each row.
        entry_rows: Read,
        levels: Read,
        demands: Atomic,
        entries: Size,
    }
}

impl OnWords for Survey {
    fn kernel() -> Description {
        kernel("survey")
    }

    fn launch(&self) -> Grid {
        Grid::flat(self.entries, 3 * LINE_BYTES)
    }
}

#[cfg(test)]
impl Audit for Survey {
    fn work(&self) -> Work {
        Work::Bytes(24.0 * self.entries as f64)
    }
}
