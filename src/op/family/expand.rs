//! Regular patterns, and those that follow from a table.

use super::words::{OnWords, kernel, on_words};
#[cfg(test)]
use crate::op::audit::{Audit, Work};
use crate::op::cost::{Grid, LINE_BYTES};
use crate::op::description::Description;

on_words! {
    /// `out[i] = table[i / repeat] * times + i % cycle`. A [`NONE`](crate::op::NONE) in the table stays as it is, or with
    /// `has_spare` counts as `spare`.
    struct Expand {
        /// It counts up from 0, if absent.
        table: Optional,
        out: Write,
        count: Size,
        repeat: Size,
        times: Size,
        cycle: Size,
        has_spare: Flag,
        spare: Size,
    }
}

impl OnWords for Expand {
    fn kernel() -> Description {
        kernel("expand")
    }

    fn launch(&self) -> Grid {
        Grid::flat(self.count, LINE_BYTES)
    }
}

#[cfg(test)]
impl Audit for Expand {
    fn work(&self) -> Work {
        Work::Bytes(8.0 * self.count as f64)
    }
}
