//! One pass of a prefix sum.

use super::words::{OnWords, kernel, on_words};
use crate::op::GROUP;
#[cfg(test)]
use crate::op::audit::{Audit, Work};
use crate::op::cost::{Cost, Grid};
use crate::op::description::{Description, constants};
use crate::op::memory::WORD;

/// The words that one workgroup takes.
pub(crate) const SCAN_BLOCK: u64 = 8 * GROUP;

on_words! {
    /// Replaces each word by the sum of those before it in its block, and writes each block's total to `sums`.
    /// Sums wrap around.
    struct Scan {
        words: Write,
        sums: Write,
        count: Size,
        /// Adds each block's word of `sums` to all of its words instead.
        adds: Flag,
    }
}

impl OnWords for Scan {
    fn kernel() -> Description {
        kernel("scan").naming(constants![SCAN_BLOCK]).sharing(2 * GROUP * WORD)
    }

    fn launch(&self) -> Grid {
        Grid { groups: self.count.div_ceil(SCAN_BLOCK), cost: Cost::of(4 * SCAN_BLOCK * WORD) }
    }
}

#[cfg(test)]
impl Audit for Scan {
    fn work(&self) -> Work {
        Work::Bytes(8.0 * self.count as f64)
    }
}
