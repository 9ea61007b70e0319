//! Checking the range of a caller's indices.

use super::words::{OnWords, kernel, on_words};
#[cfg(test)]
use crate::op::audit::{Audit, Work};
use crate::op::cost::Grid;
use crate::op::description::Description;
use crate::op::memory::WORD;
use crate::op::pattern::FINDINGS;

on_words! {
    /// `out[first + i] = given[i] - base`. One that is then not below `limit` becomes 0, and is entered as
    /// [`Finding::Untidy`](crate::op::Finding::Untidy).
    struct Rebase {
        given: Strided,
        out: Write,
        findings: Atomic,
        first: Size,
        count: Size,
        base: Size,
        limit: Size,
    }
}

impl OnWords for Rebase {
    fn kernel() -> Description {
        kernel("rebase").naming(FINDINGS)
    }

    fn launch(&self) -> Grid {
        Grid::flat(self.count, self.given.traffic() + WORD)
    }
}

#[cfg(test)]
impl Audit for Rebase {
    fn work(&self) -> Work {
        Work::Bytes(8.0 * self.count as f64)
    }
}
