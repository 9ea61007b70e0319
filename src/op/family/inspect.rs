//! Checking the order of compressed rows.

use super::words::{OnWords, kernel, on_words};
#[cfg(test)]
use crate::op::audit::{Audit, Work};
use crate::op::cost::{Grid, LINE_BYTES};
use crate::op::description::{Description, constants};
use crate::op::pattern::{FINDINGS, LONG_ROW};

on_words! {
    /// Enters each [`Finding`](crate::op::Finding) that holds for these arrays. No offset may be above `entries`.
    struct Inspect {
        offsets: Read,
        columns: Read,
        findings: Atomic,
        rows: Size,
        entries: Size,
    }
}

impl OnWords for Inspect {
    fn kernel() -> Description {
        kernel("inspect").naming(FINDINGS).naming(constants![LONG_ROW])
    }

    fn launch(&self) -> Grid {
        Grid::flat(self.entries.max(self.rows + 1), 2 * LINE_BYTES)
    }
}

#[cfg(test)]
impl Audit for Inspect {
    fn work(&self) -> Work {
        Work::Bytes(4.0 * (self.entries + self.rows + 1) as f64)
    }
}
