//! Comparing two arrays of words.

use super::words::{OnWords, kernel, on_words};
#[cfg(test)]
use crate::op::audit::{Audit, Work};
use crate::op::cost::Grid;
use crate::op::description::Description;
use crate::op::memory::WORD;

on_words! {
    /// Zeroes all [`VERDICT_WORDS`](crate::op::VERDICT_WORDS) of a verdict if the arrays differ. No pivot has every fault.
    struct Compare {
        left: Read,
        right: Read,
        verdict: Atomic,
        count: Size,
    }
}

impl OnWords for Compare {
    fn kernel() -> Description {
        kernel("compare")
    }

    fn launch(&self) -> Grid {
        Grid::flat(self.count, 2 * WORD)
    }
}

#[cfg(test)]
impl Audit for Compare {
    fn work(&self) -> Work {
        Work::Bytes(8.0 * self.count as f64)
    }
}
