//! What the kernels on sparse matrices share. Their values and lists of 32-bit words are dense vectors.

use super::GROUP;
use super::cost::{Cost, Grid};
use super::description::{Constant, constants};
use super::memory::{Memory, Operand};
use super::parameters::{Access, Item, Parameters};
use crate::base::error::PivotFault;

/// An absent index, and the source of the constant 0.
pub(crate) const NONE: u32 = u32::MAX;

/// The source of the constant 1. No matrix has an entry with this index.
pub(crate) const ONE: u32 = i32::MAX as u32;

/// Added to an index, makes it the source of that entry's conjugate.
pub(crate) const MIRRORED: u32 = 1 << 31;

/// A verdict has a word for each [`crate::PivotFault`], in their order: the first row with it, or [`NONE`]. For a
/// value that is not finite, it is the first such entry.
pub(crate) const VERDICT_WORDS: usize = 4;

pub(super) const SOURCES: &[Constant] = constants![NONE, ONE, MIRRORED];

/// The words of a verdict.
pub(super) const FAULTS: &[Constant] = constants![
    MISSING = PivotFault::Missing,
    ZERO = PivotFault::Zero,
    NEGATIVE = PivotFault::Negative,
    NOT_FINITE = PivotFault::NotFinite,
];

/// An entry of a sparse matrix, with its share of the vector that it multiplies.
pub(crate) const ENTRY_BYTES: u64 = 32;

/// A checked CSR pattern, with the columns of each row strictly increasing.
#[derive(Clone, Debug)]
pub(crate) struct Rows {
    pub count: u64,
    pub entries: u64,
    pub offsets: Memory,
    pub columns: Memory,
}

impl Rows {
    /// The rows in `list`, or all of them.
    pub(super) fn taken(&self, list: &Option<Operand>) -> u64 {
        list.as_ref().map_or(self.count, |list| list.shape.rows.len)
    }

    /// For a team on each of `width` columns of `rows` rows, none with more than `longest` entries.
    pub(super) fn teams(&self, rows: u64, width: u64, team: u64, longest: u64) -> Grid {
        let each = |entries: u64| GROUP / team * (entries + 1) * ENTRY_BYTES;
        let cost = Cost { usual: each(longest.min(self.entries / rows.max(1))), worst: each(longest) };
        Grid { groups: (rows * width).div_ceil(GROUP / team), cost }
    }
}

impl Parameters<'_, '_, Rows> {
    pub(super) fn arrays(mut self) {
        self.array("offsets", Access::Read, Item::Word, |rows| &rows.offsets).called("the matrix");
        self.array("columns", Access::Read, Item::Word, |rows| &rows.columns).called("the matrix");
    }
}
