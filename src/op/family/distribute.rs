//! One digit of a stable radix sort.

use super::words::{OnWords, kernel, on_words};
use crate::op::GROUP;
#[cfg(test)]
use crate::op::audit::{Audit, ReadWords, Work};
use crate::op::cost::{Cost, Grid, LINE_BYTES};
use crate::op::description::{Description, constants};
use crate::op::memory::WORD;

/// A digit has as many values as a workgroup has invocations.
pub(crate) const DIGIT_BITS: u32 = GROUP.ilog2();

/// The keys that one workgroup takes.
pub(crate) const SORT_BLOCK: u64 = 8 * GROUP;

on_words! {
    /// Counts the keys of each block by their digit, or moves them to where the prefix sums of those counts say.
    struct Distribute {
        keys: Read,
        /// They count up from 0, if absent.
        values: Optional,
        /// For each value of the digit, a word for each block.
        counts: Write,
        to_keys: Write,
        to_values: Write,
        count: Size,
        /// The digit's lowest bit.
        shift: Size,
        moves: Flag,
    }
}

impl OnWords for Distribute {
    fn kernel() -> Description {
        // A first place for each value of the digit, and a bit for each invocation that has it.
        kernel("distribute").naming(constants![SORT_BLOCK]).sharing(GROUP * (WORD + GROUP / 8))
    }

    fn launch(&self) -> Grid {
        Grid { groups: self.count.div_ceil(SORT_BLOCK), cost: Cost::of(SORT_BLOCK * 2 * LINE_BYTES) }
    }
}

#[cfg(test)]
impl Audit for Distribute {
    const LOOPS: &[(&str, usize)] = &[("distribute", 1)];

    fn trips(&self, _: ReadWords) -> u64 {
        SORT_BLOCK / GROUP
    }

    fn work(&self) -> Work {
        Work::Bytes(16.0 * self.count as f64)
    }
}
