//! Cuts a batch of matrices into numbered tiles, by its sizes alone.

use std::ops::Range;

use super::effort::START;
use super::threads::GRAIN;
use crate::base::shape::Shape;

/// The most elements in a line, so that a few lines of any type stay in the first cache.
pub(super) const LINE: u64 = 1024;

/// The side of a tile whose rows cross an input's lines. Each of those stays in cache for all the rows.
const CROSSED: u64 = 64;

/// One entry's rows and columns.
#[derive(Clone)]
pub(super) struct Place {
    pub entry: u64,
    pub rows: Range<u64>,
    pub cols: Range<u64>,
}

pub(super) fn len(range: &Range<u64>) -> usize {
    (range.end - range.start) as usize
}

#[derive(Clone, Copy)]
pub(super) struct Tiles {
    sizes: [u64; 3],
    /// The rows and columns of a whole tile.
    pub sides: [u64; 2],
    /// The tiles down and across an entry.
    counts: [u64; 2],
}

impl Tiles {
    pub fn new(sizes @ [_, m, n]: [u64; 3], [rows, cols]: [u64; 2]) -> Self {
        let sides = [rows.min(m).max(1), cols.min(n).max(1)];
        Self { sizes, sides, counts: [m.div_ceil(sides[0]), n.div_ceil(sides[1])] }
    }

    /// For an op that goes line by line. `input` is how its main input lies.
    pub fn of_lines(sizes: [u64; 3], input: Option<Shape>) -> Self {
        let cols = if input.is_some_and(|input| input.is_column_major()) { CROSSED } else { LINE };
        Self::new(sizes, [GRAIN / 2 / cols.min(sizes[2] + START), cols])
    }

    pub fn count(&self) -> u64 {
        self.sizes[0] * self.counts[0] * self.counts[1]
    }

    /// Of a plain pass over one tile.
    pub fn effort(&self) -> u64 {
        self.sides[0] * (self.sides[1] + START)
    }

    pub fn get(&self, number: u64) -> Place {
        let ([_, m, n], [rows, cols], [down, across]) = (self.sizes, self.sides, self.counts);
        let (row, col) = (number / across % down * rows, number % across * cols);
        Place { entry: number / across / down, rows: row..m.min(row + rows), cols: col..n.min(col + cols) }
    }
}
