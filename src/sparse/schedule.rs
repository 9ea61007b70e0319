//! Gives each row of a triangle its dependency level and its slot. `backend::trsm` defines a slot.
//!
//! A row with more than `FAN_IN` entries becomes a tree of partial sums. The entries that are ready
//! first sink to its leaves, where they are summed while the rest is still being solved, so a long
//! row adds few levels or none. Every slot is then the same small job, and no kernel loops over a row.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::fallible::{exhausted, push};
use super::pattern::{MAX_LEN, Pattern, Places, Triangle, group_by_key};
use crate::base::error::{Result, error, zeroed_vec};
use crate::op::{FAN_IN, NONE, Node, ONE};

/// What a schedule depends on, apart from the pattern.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Form {
    pub triangle: Triangle,
    pub transposed: bool,
}

pub(super) struct Schedule {
    /// The slot of each node.
    pub places: Vec<u32>,
    /// The first slot of each level, then the number of slots.
    pub levels: Vec<u32>,
    /// The nodes that the device cannot read from the pattern.
    pub listed: Vec<Node>,
}

/// A value that a row waits for. Ordered by when it is ready.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Term {
    level: u32,
    node: u32,
    source: u32,
}

struct Builder {
    /// Of each node.
    levels: Vec<u32>,
    listed: Vec<Node>,
    terms: BinaryHeap<Reverse<Term>>,
}

impl Builder {
    /// Lists a row whose entries have these columns and sources, and any partial sums that it needs.
    fn list(&mut self, row: usize, diagonal: u32, entries: impl ExactSizeIterator<Item = [u32; 2]>) -> Result<()> {
        self.terms.try_reserve(entries.len()).map_err(exhausted)?;
        self.terms
            .extend(entries.map(|[node, source]| Reverse(Term { level: self.levels[node as usize], node, source })));
        while self.terms.len() > FAN_IN {
            // Only the first sum, of the earliest terms, is short; that gives the shallowest tree.
            let (node, count) = (self.levels.len() as u32, (self.terms.len() - 2) % (FAN_IN - 1) + 2);
            let level = self.join(node, ONE, count)?;
            push(&mut self.levels, level)?;
            self.terms.push(Reverse(Term { level, node, source: ONE }));
        }
        self.levels[row] = self.join(row as u32, diagonal, self.terms.len())?;
        Ok(())
    }

    /// Makes a node of the `count` earliest terms, and gives its level.
    fn join(&mut self, number: u32, diagonal: u32, count: usize) -> Result<u32> {
        let (mut node, mut level) = (Node { number, diagonal, sources: [NONE; FAN_IN], needs: [NONE; FAN_IN] }, 0);
        for (i, Reverse(term)) in (0..count).map_while(|_| self.terms.pop()).enumerate() {
            (node.needs[i], node.sources[i], level) = (term.node, term.source, term.level + 1);
        }
        push(&mut self.listed, node).map(|()| level)
    }
}

impl Schedule {
    pub fn new(pattern: &Pattern, Form { triangle, transposed }: Form) -> Result<Self> {
        let n = pattern.nrows() as usize;
        let mut builder = Builder { levels: zeroed_vec(n as u64)?, listed: Vec::new(), terms: BinaryHeap::new() };
        let forwards = (triangle == Triangle::Lower) != transposed;
        let rows = (0..n).map(|i| if forwards { i } else { n - 1 - i });
        if transposed {
            let turned =
                |row| pattern.strictly(triangle, row).map(move |i| (pattern.columns[i], [row as u32, i as u32]));
            let (offsets, entries) = group_by_key(n as u64, (0..n).flat_map(turned))?;
            for row in rows {
                let own = &entries[offsets[row] as usize..offsets[row + 1] as usize];
                builder.list(row, pattern.find(row, row), own.iter().copied())?;
            }
        } else {
            for row in rows {
                let entries = pattern.strictly(triangle, row);
                if entries.len() <= FAN_IN {
                    let after = |level: u32, &col: &u32| level.max(builder.levels[col as usize] + 1);
                    builder.levels[row] = pattern.columns[entries].iter().fold(0, after);
                } else {
                    builder.list(row, pattern.find(row, row), entries.map(|i| [pattern.columns[i], i as u32]))?;
                }
            }
        }
        if builder.levels.len() as u64 > MAX_LEN {
            return Err(error!(
                Unsupported,
                "the triangle needs {} slots, but the limit is {MAX_LEN}",
                builder.levels.len()
            ));
        }
        Self::place(builder)
    }

    /// A counting sort that turns each node's level into its slot, where it stands.
    fn place(Builder { levels: mut places, listed, .. }: Builder) -> Result<Self> {
        let depth = places.iter().copied().max().map_or(0, |last| u64::from(last) + 1);
        let mut slots = Places::count(depth, places.iter().copied())?;
        places.iter_mut().for_each(|place| *place = slots.draw(*place));
        Ok(Self { places, levels: slots.into_offsets(), listed })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn depth(rows: impl Iterator<Item = Vec<u32>>) -> usize {
        let mut pattern = Pattern { ncols: 0, offsets: vec![0], columns: Vec::new() };
        for row in rows {
            pattern.columns.extend(row);
            pattern.offsets.push(pattern.columns.len() as u32);
        }
        Schedule::new(&pattern, Form { triangle: Triangle::Lower, transposed: false }).unwrap().levels.len() - 1
    }

    #[test]
    fn partial_sums_add_no_level_to_a_dense_triangle() {
        assert_eq!(depth((0..100).map(|row| (0..row).collect())), 100);
    }

    #[test]
    fn a_row_over_one_level_is_summed_as_a_balanced_tree() {
        assert_eq!(depth((0..=256).map(|row| if row == 256 { (0..256).collect() } else { Vec::new() })), 1 + 4);
    }
}
