//! An order of elimination with little fill: always the unknown that has about the fewest neighbours left.
//!
//! Eliminating a node joins its neighbours to each other. They are kept as one list, a *clique*, which takes the
//! node's place in each of their lists, so no node's list ever grows. Nodes with equal lists go on as one.

use std::ops::Range;

use super::support::filled;
use crate::base::error::Result;
use crate::op::NONE;
use crate::sparse::matrix::fallible::{collect, push, with_capacity};
use crate::sparse::matrix::pattern::Pattern;

/// The eliminations may look at this many links, and this many more for each of the matrix's entries.
const VISITS: (u64, u64) = (1 << 26, 128);

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Open,
    Clique,
    /// Part of another node or clique.
    Gone,
    /// It has so many neighbours that it would slow every step, and it belongs at the end anyway.
    Crowded,
}

#[derive(Clone)]
struct Node {
    state: State,
    /// An open node's neighbours and cliques in `links`, or a clique's nodes in `members`.
    list: Range<usize>,
    /// The unknowns that it stands for, or that a clique holds.
    weight: u32,
    /// At least the weight of an open node's neighbours. For a clique, its weight outside the latest one.
    degree: u32,
    /// The latest node whose elimination met it.
    met_by: u32,
    /// The nodes that go on as one make a ring.
    next: u32,
}

/// A stack of nodes for each degree. A node whose degree changes is pushed again, and its old place passed over.
struct Stacks {
    tops: Vec<u32>,
    /// A node, and the place below it.
    places: Vec<[u32; 2]>,
    lowest: usize,
}

impl Stacks {
    fn push(&mut self, node: u32, degree: u32) -> Result<()> {
        let below = std::mem::replace(&mut self.tops[degree as usize], self.places.len() as u32);
        self.lowest = self.lowest.min(degree as usize);
        push(&mut self.places, [node, below])
    }

    fn pop(&mut self, nodes: &[Node]) -> Option<u32> {
        loop {
            let top = self.tops.get_mut(self.lowest)?;
            let Some(&[node, below]) = self.places.get(*top as usize) else {
                self.lowest += 1;
                continue;
            };
            let Node { state, degree, .. } = nodes[node as usize];
            *top = below;
            if state == State::Open && degree as usize == self.lowest {
                return Some(node);
            }
        }
    }
}

struct Graph {
    nodes: Vec<Node>,
    links: Vec<u32>,
    members: Vec<u32>,
    visits: u64,
}

/// The columns in order, for the matrix whose row j is row `row_of[j]` of `pattern`.
pub(super) fn by_least_degree(pattern: &Pattern, row_of: &[u32]) -> Result<Vec<u32>> {
    let (n, mut graph) = (row_of.len(), Graph::new(pattern, row_of)?);
    let mut stacks = Stacks { tops: filled(n, NONE)?, places: Vec::new(), lowest: 0 };
    (0..n as u32).zip(&graph.nodes).try_for_each(|(number, node)| stacks.push(number, node.degree))?;
    let (mut order, limit) = (with_capacity(n)?, VISITS.0 + VISITS.1 * pattern.nnz());
    while let Some(pivot) = stacks.pop(&graph.nodes) {
        // Past the limit, the rest go by the degrees that they have.
        if graph.visits <= limit && stacks.places.len() + n < NONE as usize {
            graph.eliminate(pivot, &mut stacks)?;
        } else {
            graph.nodes[pivot as usize].state = State::Gone;
        }
        let after = |&node: &u32| Some(graph.nodes[node as usize].next).filter(|&next| next != pivot);
        order.extend(std::iter::successors(Some(pivot), after));
    }
    order.extend((0..n as u32).filter(|&node| graph.nodes[node as usize].state == State::Crowded));
    Ok(order)
}

impl Graph {
    /// Two nodes are neighbours if either's row has an entry in the other's column.
    fn new(pattern: &Pattern, row_of: &[u32]) -> Result<Self> {
        let (n, mut pairs) = (row_of.len(), with_capacity(2 * pattern.columns.len())?);
        for (node, &row) in (0..).zip(row_of) {
            let others = pattern.columns[pattern.row(row as usize)].iter().filter(|&&col| col != node);
            pairs.extend(others.flat_map(|&col| [(node, col), (col, node)]));
        }
        pairs.sort_unstable();
        pairs.dedup();
        let (crowd, mut end) = (10 * n.isqrt(), 0);
        let node = |number: u32| {
            let degree = pairs[end..].iter().take_while(|pair| pair.0 == number).count();
            let state = if degree > crowd { State::Crowded } else { State::Open };
            end += degree;
            Node { state, list: end - degree..end, weight: 1, degree: degree as u32, met_by: NONE, next: number }
        };
        let nodes = collect((0..n as u32).map(node))?;
        Ok(Self { nodes, links: collect(pairs.iter().map(|pair| pair.1))?, members: Vec::new(), visits: 0 })
    }

    fn eliminate(&mut self, pivot: u32, stacks: &mut Stacks) -> Result<()> {
        let clique = self.gather(pivot)?;
        self.measure_overlaps(pivot, clique.clone());
        clique.clone().for_each(|place| self.relink(self.members[place], pivot));
        self.merge_alike(clique.clone());
        let open = |nodes: &[Node], node: u32| {
            Some(&nodes[node as usize]).filter(|it| it.state == State::Open).map(|it| it.weight)
        };
        let weight: u32 = self.members[clique.clone()].iter().filter_map(|&node| open(&self.nodes, node)).sum();
        let most = self.nodes.len() as u32 - 1;
        for &number in &self.members[clique.clone()] {
            if let Some(own) = open(&self.nodes, number) {
                let node = &mut self.nodes[number as usize];
                node.degree = (node.degree + weight - own).min(most);
                stacks.push(number, node.degree)?;
            }
        }
        (self.nodes[pivot as usize].list, self.nodes[pivot as usize].weight) = (clique, weight);
        Ok(())
    }

    /// Lists the pivot's open neighbours. The cliques that it was in become part of the new one.
    fn gather(&mut self, pivot: u32) -> Result<Range<usize>> {
        let start = self.members.len();
        self.nodes[pivot as usize].state = State::Clique;
        for link in self.nodes[pivot as usize].list.clone() {
            let other = self.links[link];
            self.enlist(other, pivot)?;
            if let Node { state: state @ State::Clique, list, .. } = &mut self.nodes[other as usize] {
                *state = State::Gone;
                list.clone().try_for_each(|place| self.enlist(self.members[place], pivot))?;
            }
        }
        Ok(start..self.members.len())
    }

    fn enlist(&mut self, number: u32, pivot: u32) -> Result<()> {
        let node = &mut self.nodes[number as usize];
        if node.state != State::Open || node.met_by == pivot {
            return Ok(());
        }
        node.met_by = pivot;
        self.visits += node.list.len() as u64;
        push(&mut self.members, number)
    }

    /// Gives each clique that overlaps the new one its weight outside that.
    fn measure_overlaps(&mut self, pivot: u32, clique: Range<usize>) {
        for &number in &self.members[clique] {
            let Node { list, weight, .. } = self.nodes[number as usize].clone();
            for &other in self.links[list].iter().filter(|&&other| other != pivot) {
                let other = &mut self.nodes[other as usize];
                if other.state == State::Clique {
                    let is_new = std::mem::replace(&mut other.met_by, pivot) != pivot;
                    other.degree = if is_new { other.weight } else { other.degree } - weight;
                }
            }
        }
    }

    /// Replaces the links that the new clique covers by one to it, and leaves the node its degree outside that clique.
    /// Links keep their order, so equal sets are equal lists.
    fn relink(&mut self, number: u32, pivot: u32) {
        let list = self.nodes[number as usize].list.clone();
        let (mut end, mut outside) = (list.start, 0u32);
        for link in list.clone() {
            let other = self.links[link];
            let node = &mut self.nodes[other as usize];
            let adds = match node.state {
                State::Open if node.met_by != pivot => node.weight,
                State::Clique if other != pivot => node.degree,
                _ => continue,
            };
            if adds == 0 {
                node.state = State::Gone;
            } else {
                (self.links[end], outside) = (other, outside.saturating_add(adds));
                end += 1;
            }
        }
        // Its link to the pivot, or to one of the pivot's cliques, has made room.
        self.links[end] = pivot;
        let node = &mut self.nodes[number as usize];
        (node.list, node.degree) = (list.start..end + 1, node.degree.min(outside));
        if outside == 0 {
            self.merge(number, pivot);
        }
    }

    fn merge_alike(&mut self, clique: Range<usize>) {
        let (nodes, links) = (&self.nodes, &self.links);
        self.members[clique.clone()].sort_unstable_by_key(|&node| (&links[nodes[node as usize].list.clone()], node));
        for place in clique.skip(1) {
            let [before, node] = [self.members[place - 1], self.members[place]];
            let [first, second] = [before, node].map(|node| &self.nodes[node as usize]);
            if first.state == State::Open && self.links[first.list.clone()] == self.links[second.list.clone()] {
                self.merge(before, node);
            }
        }
    }

    fn merge(&mut self, number: u32, into: u32) {
        let [node, other] = self.nodes.get_disjoint_mut([number as usize, into as usize]).expect("they differ");
        std::mem::swap(&mut node.next, &mut other.next);
        (node.state, other.weight) = (State::Gone, other.weight + node.weight);
    }
}
