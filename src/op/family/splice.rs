//! Joining a triangle of one pattern to a triangle of its transpose.

use super::words::{OnWords, kernel, on_words};
#[cfg(test)]
use crate::op::audit::{Audit, Work};
use crate::op::cost::{Grid, LINE_BYTES};
use crate::op::description::Description;

on_words! {
    /// Makes rows that have the entries of a lower triangle, and then those of a strict triangle of the transpose. Each
    /// comes as its [table](super::split).
    struct Splice {
        own: Read,
        own_columns: Read,
        turned: Read,
        turned_columns: Read,
        /// The entry of the pattern that each of the transpose's is.
        turned_sources: Read,
        offsets: Write,
        columns: Write,
        /// Those from the transpose are [`MIRRORED`](crate::op::MIRRORED).
        sources: Write,
        n: Size,
        /// Without `fills` these are the rows, and `offsets` gets their lengths. With it they are the entries.
        count: Size,
        fills: Flag,
        with_diagonal: Flag,
    }
}

impl OnWords for Splice {
    fn kernel() -> Description {
        kernel("splice")
    }

    fn launch(&self) -> Grid {
        Grid::flat(self.count, 4 * LINE_BYTES)
    }
}

#[cfg(test)]
impl Audit for Splice {
    fn work(&self) -> Work {
        Work::Bytes(32.0 * self.count as f64)
    }
}
