//! Binary searches of sorted words.

use super::words::{OnWords, kernel, on_words};
#[cfg(test)]
use crate::op::audit::{Audit, Work};
use crate::op::cost::{Grid, LINE_BYTES};
use crate::op::description::Description;

on_words! {
    /// `found[i]` is the number of the `len` sorted words that are below `needles[i]`. From sorted keys, that makes the
    /// offsets of their runs.
    struct Search {
        sorted: Read,
        /// They count up from 0, if absent.
        needles: Optional,
        found: Write,
        len: Size,
        count: Size,
        /// Gives the last word that is not above the needle instead. From offsets, that finds the run of an item.
        finds_run: Flag,
    }
}

impl OnWords for Search {
    fn kernel() -> Description {
        kernel("search")
    }

    fn launch(&self) -> Grid {
        Grid::flat(self.count, 4 * LINE_BYTES)
    }
}

#[cfg(test)]
impl Audit for Search {
    fn work(&self) -> Work {
        Work::Bytes(64.0 * self.count as f64)
    }
}
