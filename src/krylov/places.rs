//! How a solve's updates are divided among workgroups, and where their scalars and shares of dots lie.

use std::ops::Range;

use super::program::Cell;
use crate::op::blocks::{block_size, stretches};
use crate::op::{BANK, GROUP, Measure, Operand};
use crate::runtime::queue::Queue;

/// Enough to keep memory busy. Each more has its scalars to work out.
const GROUPS_PER_UNIT: u64 = 4;

/// The most elements that one invocation takes, which keeps its sum accurate.
const MOST_EACH: u64 = 64;

/// Those of b, of a rounding error and of a residual, each with and without a preconditioner.
pub(super) const MOST_MEASURES: u64 = 6;

/// The cells come first, then the second bank, then two lists of shares for each bank, then a product's shares,
/// and then those of the norms.
pub(super) struct Places {
    pub banks: [u64; 2],
    pub product_shares: Range<u64>,
    pub len: u64,
    /// The elements of each vector that one launch takes, and its workgroups.
    piece: u64,
    groups: u64,
}

impl Places {
    /// `vectors` are the caller's, which may have gaps between their elements.
    pub fn new(queue: &Queue, vectors: &[Operand], cells: Cell, product_shares: u64) -> Self {
        let (len, second) = (vectors[0].shape.rows.len, u64::from(cells.max(BANK)));
        let [piece] = block_size([len], queue.info().max_view_bytes, |_| {
            vectors.iter().map(|it| [it.byte_strides()[1].max(it.ty.size())])
        });
        let filling = queue.backend().capabilities().units * GROUPS_PER_UNIT;
        let groups = piece.div_ceil(GROUP).min(filling).max(piece.div_ceil(GROUP * MOST_EACH));
        let mut places = Self { banks: [0, second], product_shares: 0..0, len, piece, groups };
        let end = places.update_shares(1)[1].end;
        places.product_shares = end..end + product_shares;
        places
    }

    /// The elements that all of this takes.
    pub fn size(&self) -> u64 {
        self.measure_shares(MOST_MEASURES).start
    }

    fn all_groups(&self) -> u64 {
        self.len.max(1).div_ceil(self.piece) * self.groups
    }

    /// Those of one of the [`Measure`]s that the host has yet to read.
    pub fn measure_shares(&self, number: u64) -> Range<u64> {
        let each = Measure::SHARE_LEN * self.all_groups();
        self.product_shares.end + number * each..self.product_shares.end + (number + 1) * each
    }

    /// Those of the two dots of an update that leaves the cells in this bank.
    pub fn update_shares(&self, bank: usize) -> [Range<u64>; 2] {
        let (first, each) = (self.banks[1] + u64::from(BANK), self.all_groups());
        [0, 1].map(|dot| first + (2 * bank as u64 + dot) * each).map(|start| start..start + each)
    }

    /// The elements of each launch, and its workgroups among all. Even empty vectors get one.
    pub fn pieces(&self) -> impl Iterator<Item = (Range<u64>, Range<u64>)> + use<> {
        let (len, groups) = (self.len, self.groups);
        let pieces = stretches(0..len.max(1), self.piece).map(move |rows| rows.start..rows.end.min(len));
        pieces.zip((0..).map(move |piece| piece * groups..(piece + 1) * groups))
    }
}
