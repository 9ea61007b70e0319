//! Turns a triangle's pattern into slots, sorted by dependency level. `backend::sparse` defines a slot.
//!
//! A row with more than `FAN_IN` entries becomes a tree of partial sums. The entries that are ready
//! first sink to its leaves, where they are summed while the rest is still being solved, so a long
//! row adds few levels or none. Every slot is then the same small job, and no kernel loops over a row.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::host::{MAX_LEN, Pattern, group_by_key};
use crate::backend::{FAN_IN, NONE, ONE};
use crate::error::{Result, error};

/// Which triangle of the matrix, as stored, takes part. The other is ignored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Triangle {
    /// The entries on and below the diagonal.
    Lower,
    /// The entries on and above the diagonal.
    Upper,
}

/// What the diagonal is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Diagonal {
    /// The stored one, which must be present and non-zero in every row.
    #[default]
    NonUnit,
    /// All ones. Stored diagonal entries are ignored, and none are needed.
    Unit,
}

/// What a schedule depends on, apart from the pattern.
#[derive(Clone, Copy, Debug)]
pub(super) struct Form {
    pub triangle: Triangle,
    pub diagonal: Diagonal,
    pub transposed: bool,
}

/// Parallel arrays with an element for each slot.
pub(super) struct Schedule {
    pub needs: Vec<[u32; FAN_IN]>,
    pub weight_sources: Vec<[u32; FAN_IN]>,
    pub rows: Vec<u32>,
    pub diagonal_sources: Vec<u32>,
    /// The first slot of each level, then the number of slots.
    pub levels: Vec<u32>,
    /// The first row that lacks the diagonal entry it needs.
    pub first_missing: Option<u32>,
}

/// A value that a row waits for. Ordered by when it is ready.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Term {
    level: u32,
    node: u32,
    source: u32,
}

/// A slot before it has its place.
struct Node {
    level: u32,
    row: u32,
    diagonal: u32,
    needs: [u32; FAN_IN],
    sources: [u32; FAN_IN],
}

impl Node {
    fn new(row: u32, diagonal: u32, terms: impl Iterator<Item = Term>) -> Self {
        let mut node = Self { level: 0, row, diagonal, needs: [NONE; FAN_IN], sources: [NONE; FAN_IN] };
        for (i, term) in terms.enumerate() {
            (node.needs[i], node.sources[i], node.level) = (term.node, term.source, node.level.max(term.level + 1));
        }
        node
    }
}

impl Schedule {
    pub fn new(pattern: &Pattern, form: Form) -> Result<Self> {
        let n = pattern.nrows();
        let inside = |&((row, col), _): &((u32, u32), u32)| match form.triangle {
            Triangle::Lower => col <= row,
            Triangle::Upper => col >= row,
        };
        let oriented = |((row, col), source)| if form.transposed { (col, [row, source]) } else { (row, [col, source]) };
        let (offsets, entries) = group_by_key(n, pattern.entries().zip(0u32..).filter(inside).map(oriented))?;
        let forwards = (form.triangle == Triangle::Lower) != form.transposed;

        let mut nodes: Vec<Node> = Vec::with_capacity(n as usize);
        let mut node_of = vec![NONE; n as usize];
        let mut terms = BinaryHeap::new();
        for i in 0..n as usize {
            let row = if forwards { i } else { n as usize - 1 - i };
            let mut diagonal = NONE;
            for &[col, source] in &entries[offsets[row] as usize..offsets[row + 1] as usize] {
                if col as usize == row {
                    diagonal = source;
                } else {
                    let node = node_of[col as usize];
                    terms.push(Reverse(Term { level: nodes[node as usize].level, node, source }));
                }
            }
            while terms.len() > FAN_IN {
                // Only the first sum, of the earliest terms, is short; that gives the shallowest tree.
                let take = (terms.len() - 2) % (FAN_IN - 1) + 2;
                let partial = Node::new(NONE, ONE, (0..take).filter_map(|_| Some(terms.pop()?.0)));
                terms.push(Reverse(Term { level: partial.level, node: nodes.len() as u32, source: ONE }));
                nodes.push(partial);
            }
            node_of[row] = nodes.len() as u32;
            let diagonal = if form.diagonal == Diagonal::Unit { ONE } else { diagonal };
            nodes.push(Node::new(row as u32, diagonal, std::iter::from_fn(|| Some(terms.pop()?.0))));
        }
        if nodes.len() as u64 > MAX_LEN {
            return Err(error!(Unsupported, "the triangle needs {} slots, but the limit is {MAX_LEN}", nodes.len()));
        }
        Self::place(&nodes)
    }

    fn place(nodes: &[Node]) -> Result<Self> {
        let depth = nodes.iter().map(|node| u64::from(node.level) + 1).max().unwrap_or(0);
        let (levels, order) = group_by_key(depth, nodes.iter().map(|node| node.level).zip(0u32..))?;
        let mut slot_of = vec![0; nodes.len()];
        (0..).zip(&order).for_each(|(slot, &node)| slot_of[node as usize] = slot);

        let mut schedule = Self {
            needs: Vec::with_capacity(nodes.len()),
            weight_sources: Vec::with_capacity(nodes.len()),
            rows: Vec::with_capacity(nodes.len()),
            diagonal_sources: Vec::with_capacity(nodes.len()),
            levels,
            first_missing: nodes.iter().filter(|node| node.diagonal == NONE).map(|node| node.row).min(),
        };
        for node in order.iter().map(|&node| &nodes[node as usize]) {
            schedule.needs.push(node.needs.map(|need| if need == NONE { NONE } else { slot_of[need as usize] }));
            schedule.weight_sources.push(node.sources);
            schedule.rows.push(node.row);
            schedule.diagonal_sources.push(node.diagonal);
        }
        Ok(schedule)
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
        let form = Form { triangle: Triangle::Lower, diagonal: Diagonal::Unit, transposed: false };
        Schedule::new(&pattern, form).unwrap().levels.len() - 1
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
