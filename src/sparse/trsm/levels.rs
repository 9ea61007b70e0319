//! Dependency levels. A node that needs no other has level 0, and any other is one above the highest that it needs.
//! The nodes of one level can therefore be computed side by side.

use crate::base::error::{Result, zeroed_vec};
use crate::sparse::matrix::fallible::push;
use crate::sparse::matrix::sort::Places;

/// The level of each node. The first nodes are the rows of a matrix.
pub(crate) struct Levels(Vec<u32>);

impl Levels {
    pub fn new(rows: u64) -> Result<Self> {
        zeroed_vec(rows).map(Self)
    }

    pub fn nodes(&self) -> u64 {
        self.0.len() as u64
    }

    /// Adds a node that is no row.
    pub fn add(&mut self) -> Result<u32> {
        push(&mut self.0, 0).map(|()| self.0.len() as u32 - 1)
    }

    #[inline]
    pub fn of(&self, node: u32) -> u32 {
        self.0[node as usize]
    }

    /// Gives a node its level. Those that it needs must have theirs.
    #[inline]
    pub fn settle(&mut self, node: usize, needs: &[u32]) {
        self.0[node] = needs.iter().fold(0, |level, &need| level.max(self.of(need) + 1));
    }

    /// Sorts stably by level. It gives each node's place, and each level's first place and then the number of nodes.
    pub fn into_places(self) -> Result<(Vec<u32>, Vec<u32>)> {
        let Self(mut nodes) = self;
        let depth = nodes.iter().copied().max().map_or(0, |last| u64::from(last) + 1);
        let mut places = Places::count(depth, nodes.iter().copied())?;
        nodes.iter_mut().for_each(|node| *node = places.draw(*node));
        Ok((nodes, places.into_offsets()))
    }
}
