//! Finding one triangle of a pattern, for the ops that analyse it.
//!
//! A row's *rank* is its place in the order of solving: its number, or for an upper triangle that counted from the end.
//! Its entries are taken from the farthest from the diagonal to the nearest.
//!
//! No job may grow with a row, so a row is taken in *segments* of at most [`SEGMENT`] terms. A term is an entry, or the
//! result of an earlier segment. The row's terms are listed as its far entries, then those results, and then its
//! [`NEAR_ENTRIES`]. The segments take that list in order, and only the first is short. The last is the row's *root*.
//!
//! The *table* has, by rank, each row's number of segments and a zero, then its number of slots and a zero. One prefix
//! sum makes numbers of both. Then come two words for each row: the lowest entry strictly inside the triangle, and how
//! many there are, plus [`MIRRORED`](crate::op::MIRRORED) if the row has a diagonal entry.

use super::words::{OnWords, kernel, on_words};
#[cfg(test)]
use crate::op::audit::{Audit, Work};
use crate::op::cost::{Grid, LINE_BYTES};
use crate::op::description::{Constant, Description, constants};

/// A full one makes a whole number of slots.
pub(crate) const SEGMENT: u64 = 64;

/// These are likely to be solved last, so the root takes them itself.
pub(crate) const NEAR_ENTRIES: u64 = 32;

pub(super) const SEGMENTS: &[Constant] = constants![SEGMENT, NEAR_ENTRIES];

on_words! {
    /// Writes the table, before its prefix sum. In each row, the columns left of the diagonal must come before the others.
    struct Split {
        offsets: Read,
        columns: Read,
        table: Write,
        /// Each row's diagonal entry, or [`NONE`](crate::op::NONE).
        diagonal: Write,
        /// Lowered to the first row that has none.
        missing: Atomic,
        n: Size,
        upper: Flag,
    }
}

impl OnWords for Split {
    fn kernel() -> Description {
        kernel("split").naming(SEGMENTS)
    }

    fn launch(&self) -> Grid {
        Grid::flat(self.n, 4 * LINE_BYTES)
    }
}

#[cfg(test)]
impl Audit for Split {
    fn work(&self) -> Work {
        Work::Bytes(32.0 * self.n as f64)
    }
}
