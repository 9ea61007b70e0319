//! Gives each row of a triangle its dependency level and its slot. `op::trsm` defines a slot.
//!
//! A row with more than `FAN_IN` entries becomes a tree of partial sums. The entries that are ready
//! first sink to its leaves, where they are summed while the rest is still being solved, so a long
//! row adds few levels or none. Every slot is then the same small job, and no kernel loops over a row.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::levels::Levels;
use crate::base::error::{Result, error};
use crate::op::{FAN_IN, NONE, Node, ONE};
use crate::sparse::matrix::fallible::{exhausted, push};
use crate::sparse::matrix::pattern::{MAX_LEN, Pattern, Triangle};
use crate::sparse::matrix::sort::group_by_key;

/// What a schedule depends on, apart from the pattern.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Form {
    pub triangle: Triangle,
    pub transposed: bool,
}

pub(crate) struct Schedule {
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
    levels: Levels,
    listed: Vec<Node>,
    terms: BinaryHeap<Reverse<Term>>,
}

impl Builder {
    /// Lists a row whose entries have these columns and sources, and any partial sums that it needs.
    fn list(&mut self, row: usize, diagonal: u32, entries: impl ExactSizeIterator<Item = [u32; 2]>) -> Result<()> {
        self.terms.try_reserve(entries.len()).map_err(exhausted)?;
        self.terms.extend(entries.map(|[node, source]| Reverse(Term { level: self.levels.of(node), node, source })));
        while self.terms.len() > FAN_IN {
            // Only the first sum, of the earliest terms, is short; that gives the shallowest tree.
            let (node, count) = (self.levels.add()?, (self.terms.len() - 2) % (FAN_IN - 1) + 2);
            self.join(node, ONE, count)?;
            self.terms.push(Reverse(Term { level: self.levels.of(node), node, source: ONE }));
        }
        self.join(row as u32, diagonal, self.terms.len())
    }

    /// Makes a node of the `count` earliest terms.
    fn join(&mut self, number: u32, diagonal: u32, count: usize) -> Result<()> {
        let mut node = Node { number, diagonal, sources: [NONE; FAN_IN], needs: [NONE; FAN_IN] };
        for (i, Reverse(term)) in (0..count).map_while(|_| self.terms.pop()).enumerate() {
            (node.needs[i], node.sources[i]) = (term.node, term.source);
        }
        self.levels.settle(number as usize, &node.needs[..count]);
        push(&mut self.listed, node)
    }
}

impl Schedule {
    pub fn new(pattern: &Pattern, Form { triangle, transposed }: Form) -> Result<Self> {
        let n = pattern.nrows() as usize;
        let mut builder = Builder { levels: Levels::new(n as u64)?, listed: Vec::new(), terms: BinaryHeap::new() };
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
                    builder.levels.settle(row, &pattern.columns[entries]);
                } else {
                    builder.list(row, pattern.find(row, row), entries.map(|i| [pattern.columns[i], i as u32]))?;
                }
            }
        }
        let slots = builder.levels.nodes();
        if slots > MAX_LEN {
            return Err(error!(Unsupported, "the triangle needs {slots} slots, but the limit is {MAX_LEN}"));
        }
        let (places, levels) = builder.levels.into_places()?;
        Ok(Self { places, levels, listed: builder.listed })
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::{btree_set, vec};
    use proptest::prelude::*;

    use super::*;
    use crate::base::seeded;

    fn pattern(rows: impl Iterator<Item = Vec<u32>>) -> Pattern {
        let mut pattern = Pattern { ncols: 0, offsets: vec![0], columns: Vec::new() };
        for row in rows {
            pattern.columns.extend(row);
            pattern.offsets.push(pattern.columns.len() as u32);
        }
        Pattern { ncols: pattern.nrows(), ..pattern }
    }

    fn depth(rows: impl Iterator<Item = Vec<u32>>) -> usize {
        Schedule::new(&pattern(rows), Form { triangle: Triangle::Lower, transposed: false }).unwrap().levels.len() - 1
    }

    const N: u32 = 40;

    /// The rows and entries that `node` sums, through any partial sums, each of which must be in an earlier level.
    fn leaves(schedule: &Schedule, node: u32, needs: Vec<(u32, u32)>) -> Vec<(u32, u32)> {
        let level = |node: u32| schedule.levels.partition_point(|&first| first <= schedule.places[node as usize]);
        assert!(needs.len() <= FAN_IN && needs.iter().all(|need| level(need.0) < level(node)));
        let below = |(need, source)| match need < N {
            true => vec![(need, source)],
            false => leaves(schedule, need, listed(schedule, need).unwrap()),
        };
        needs.into_iter().flat_map(below).collect()
    }

    fn listed(schedule: &Schedule, number: u32) -> Option<Vec<(u32, u32)>> {
        let node = schedule.listed.iter().find(|node| node.number == number)?;
        Some(node.needs.into_iter().zip(node.sources).filter(|need| need.0 != NONE).collect())
    }

    proptest! {
        #![proptest_config(seeded(32))]

        #[test]
        fn every_entry_is_summed_once_and_after_the_row_that_it_needs(
            rows in vec(btree_set(0..N, 0..30), N as usize),
            is_lower: bool,
            transposed: bool,
        ) {
            let pattern = pattern(rows.into_iter().map(Vec::from_iter));
            let triangle = if is_lower { Triangle::Lower } else { Triangle::Upper };
            let schedule = Schedule::new(&pattern, Form { triangle, transposed })?;
            let mut places = schedule.places.clone();
            places.sort();
            prop_assert!(places.into_iter().eq(0..*schedule.levels.last().unwrap()));

            let mut wanted = vec![Vec::new(); N as usize];
            for ((row, col), source) in pattern.entries().zip(0..) {
                let (node, need) = if transposed { (col, row) } else { (row, col) };
                wanted[node as usize].extend((row != col && (col < row) == is_lower).then_some((need, source)));
            }
            for (row, wanted) in (0..).zip(wanted) {
                // The device reads a row that is not listed from the pattern, which holds no transpose.
                let needs = listed(&schedule, row).or((!transposed).then(|| wanted.clone())).unwrap();
                let mut found = leaves(&schedule, row, needs);
                found.sort();
                prop_assert_eq!(found, wanted);
            }
        }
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
