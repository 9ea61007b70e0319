//! Looking numbers up in a table, and inverting a permutation.

use super::words::{OnWords, kernel, on_words};
#[cfg(test)]
use crate::op::audit::{Audit, Work};
use crate::op::cost::{Grid, LINE_BYTES};
use crate::op::description::Description;

on_words! {
    /// `out[i] = table[numbers[i]]`, but the constant sources [`NONE`](crate::op::NONE) and [`ONE`](crate::op::ONE) stay as
    /// they are.
    struct Renumber {
        /// Those in `out`, if absent.
        numbers: Optional,
        /// If this is absent, `out[numbers[i]] = i`.
        table: Optional,
        out: Write,
        count: Size,
    }
}

impl OnWords for Renumber {
    fn kernel() -> Description {
        kernel("renumber")
    }

    fn launch(&self) -> Grid {
        Grid::flat(self.count, 2 * LINE_BYTES)
    }
}

#[cfg(test)]
impl Audit for Renumber {
    fn work(&self) -> Work {
        Work::Bytes(12.0 * self.count as f64)
    }
}
