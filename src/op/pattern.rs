//! What the kernels on sparse matrices share. Their values and lists of 32-bit words are dense vectors.

use super::GROUP;
use super::cost::{Cost, Grid};
use super::description::{Constant, constants};
use super::memory::{Memory, WORD};
use super::parameters::{Access, Item, Parameters};
use crate::base::error::PivotFault;

/// An absent index, and the source of the constant 0.
pub(crate) const NONE: u32 = u32::MAX;

/// The source of the constant 1. No matrix has an entry with this index.
pub(crate) const ONE: u32 = i32::MAX as u32;

/// Added to an index, makes it the source of that entry's conjugate.
pub(crate) const MIRRORED: u32 = 1 << 31;

/// A verdict has a word for each [`crate::PivotFault`], in their order: the first row with it, or [`NONE`].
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

/// What a check of compressed rows can find. Each has a word, which is lowered from [`NONE`] to 0.
#[derive(Clone, Copy)]
pub(crate) enum Finding {
    /// Something is out of range or out of order, or a column is repeated.
    Untidy,
    /// A row has more than [`LONG_ROW`] entries.
    LongRow,
}

pub(super) const FINDINGS: &[Constant] = constants![UNTIDY = Finding::Untidy, HAS_LONG_ROW = Finding::LongRow];

/// Only a row with more entries than this is divided among tiles.
pub(crate) const LONG_ROW: u64 = 128;

/// The most entries in a tile, and the entries and rows together in the average one.
pub(crate) const TILE_ENTRIES: u64 = 6 * GROUP;
pub(crate) const TILE_STRIDE: u64 = TILE_ENTRIES - LONG_ROW;

/// Added to a corner's row if the corner is inside that row.
pub(crate) const INSIDE: u32 = 1 << 31;

/// The invocations that join the pieces of one divided row.
const JOINERS: u64 = 32;

pub(super) const TILES: &[Constant] = constants![TILE_ENTRIES, TILE_STRIDE, INSIDE, JOINERS];

/// A checked CSR pattern, with the columns of each row strictly increasing.
///
/// Products take it in *tiles* of equal work, whatever the lengths of its rows. Count a step for each entry and one
/// for the end of each row: tile t starts after `t * TILE_STRIDE` steps, or where that row starts unless it is long.
#[derive(Clone, Debug)]
pub(crate) struct Rows {
    pub count: u64,
    pub entries: u64,
    /// After them comes the corner where each tile starts, and where the last ends: a row and an entry. They share an
    /// array to stay within eight bindings.
    pub offsets: Memory,
    pub columns: Memory,
}

impl Rows {
    pub fn tiles(&self) -> u64 {
        (self.count + self.entries).div_ceil(TILE_STRIDE)
    }

    /// The size of `offsets` for this many rows and entries.
    pub fn offsets_bytes(count: u64, entries: u64) -> u64 {
        (count + 1 + 2 * ((count + entries).div_ceil(TILE_STRIDE) + 1)) * WORD
    }
}

/// One of the passes that fold each row of a pattern into a value, for each column of an output.
#[derive(Clone, Debug)]
pub(crate) struct Fold {
    pub rows: Rows,
    /// The neighbouring tiles that a workgroup takes, one after another.
    pub run: u64,
    /// The neighbouring columns that a workgroup takes, among `width`.
    pub panel: u64,
    pub width: u64,
    /// For each tile, the pieces of the divided rows that end in it and that go on after it, for each column.
    pub carries: Memory,
    /// The first pass finishes the rows that lie in one tile, and this one the others.
    pub joins: bool,
}

impl Fold {
    pub fn runs(&self) -> u64 {
        self.rows.tiles().div_ceil(self.run)
    }

    pub(super) fn grid(&self) -> Grid {
        let tiles = self.rows.tiles();
        if self.joins {
            let cost = Cost { usual: GROUP * ENTRY_BYTES, worst: (GROUP + 4 * tiles) * ENTRY_BYTES };
            return Grid { groups: (tiles * self.width).div_ceil(GROUP / JOINERS), cost };
        }
        let cost = Cost::of(self.run * TILE_ENTRIES * self.panel * ENTRY_BYTES);
        Grid { groups: self.runs() * self.width.div_ceil(self.panel), cost }
    }

    /// The most that one invocation makes in the loops over rows and entries.
    #[cfg(test)]
    pub(super) fn trips(&self) -> u64 {
        match self.run {
            _ if self.joins => self.rows.tiles() / JOINERS,
            // A row is in at most two rounds, and a share with a subnormal in it is summed twice.
            1 => 4 * TILE_ENTRIES + 5 * TILE_ENTRIES * self.panel / GROUP,
            // A staged tile is summed once.
            run => run * 2 * TILE_ENTRIES,
        }
    }

    #[cfg(test)]
    pub(super) fn work(&self) -> super::audit::Work {
        let items = if self.joins { self.rows.tiles() } else { self.rows.entries.max(1) };
        super::audit::Work::Bytes(super::audit::all([items, self.width, 12]))
    }
}

impl Parameters<'_, '_, Rows> {
    pub(super) fn arrays(mut self) {
        self.array("offsets", Access::Read, Item::Word, |rows| &rows.offsets).called("the matrix");
        self.array("columns", Access::Read, Item::Word, |rows| &rows.columns).called("the matrix");
    }
}

impl Parameters<'_, '_, Fold> {
    /// Those of `lib/tiles`.
    pub(super) fn tiles(mut self) {
        self.of(|fold| &fold.rows).arrays();
        self.array("carries", Access::Write, Item::Own, |fold| &fold.carries).called("the workspace");
        self.size("rows", |fold| fold.rows.count).called("the number of rows");
        self.size("tiles", |fold| fold.rows.tiles());
        self.size("run", |fold| fold.run);
        self.size("runs", Fold::runs);
        self.size("panel", |fold| fold.panel);
        self.size("width", |fold| fold.width).called("the number of columns");
        self.flag("joins", |fold| fold.joins);
    }
}
