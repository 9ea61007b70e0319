//! Which nodes are strongly coupled, and the aggregates that they form.
//!
//! The roots are a maximal set of nodes that are more than two strong links apart. In each round, a node becomes a root if
//! its hashed key is the greatest of those still undecided within two links. That is parallel, and the same every time.

use super::level::Scaled;
use super::product::Product;
use super::workshop::{Expansion, Workshop};
use crate::base::element::Field;
use crate::base::error::Result;
use crate::op::{Aggregate, Gathering, Memory, Op, Operand, Rows, Select, Weigh};
use crate::operand::buffer::Buffer;
use crate::sparse::matrix::csr::Csr;
use crate::sparse::spans::Spans;
use crate::sparse::words::Words;

/// Couplings below this are weak at any threshold, so that a row with a huge penalty joins no aggregate.
const LEAST_THRESHOLD: f64 = 1e-4;

/// The rounds between two looks from the host. A mesh of millions of nodes takes about twice as many.
const ROUNDS: u64 = 6;

/// A pattern with the weight of each entry, whose nodes each stand for `block` rows of a matrix.
pub(super) struct Graph {
    pub rows: Rows,
    weights: Memory,
    block: u64,
    /// A node with more links is a hub. It joins no aggregate, and is left to the smoother.
    longest: u64,
}

/// The aggregate of each node, or `NONE`.
pub(super) struct Aggregates {
    pub of_nodes: Words,
    pub count: u64,
}

/// The weights of a [`Weigh`].
fn weigh<S: Field>(shop: &Workshop, matrix: &Csr<S>, diagonal: Option<Operand>, of_skew: bool) -> Result<Buffer<f32>> {
    let (rows, weights) = (&matrix.structure.rows, shop.numbers(matrix.nnz())?);
    shop.run(Op::Weigh(Weigh {
        ty: S::TYPE,
        offsets: rows.offsets.clone(),
        columns: rows.columns.clone(),
        values: matrix.values.memory.clone(),
        diagonal,
        weights: weights.memory.clone(),
        rows: rows.count,
        entries: rows.entries,
        of_skew,
    }))?;
    Ok(weights)
}

/// Whether the two directions of every coupling differ by less than the weakest that counts.
pub(super) async fn is_hermitian<S: Field>(shop: &Workshop<'_>, level: &Scaled<S>) -> Result<bool> {
    let weights = weigh(shop, &level.matrix, Some(level.diagonal.whole()), true)?;
    Ok(Spans::of(shop.queue, weights.whole()).await?.greatest.sqrt() < LEAST_THRESHOLD)
}

impl Graph {
    /// With the weights that [`Weigh`] gives.
    pub fn of<S: Field>(shop: &Workshop, matrix: &Csr<S>, diagonal: Option<Operand>, longest: u64) -> Result<Self> {
        let weights = weigh(shop, matrix, diagonal, false)?.memory;
        Ok(Self { rows: matrix.structure.rows.clone(), weights, block: 1, longest })
    }

    /// The graph whose nodes are blocks of neighbouring rows, with the sums of their weights.
    pub async fn of_blocks(self, shop: &Workshop<'_>, block: u64) -> Result<Self> {
        if block == 1 {
            return Ok(self);
        }
        let (n, count) = (self.rows.count, self.rows.count / block);
        let offsets = shop.expand(shop.words(count + 1)?, Expansion { times: block, ..Expansion::COUNTING })?;
        offsets.look_up(shop.queue, &self.rows.offset_words())?;
        let joined = Rows { count, offsets: offsets.memory, ..self.rows };
        let nodes = shop.even_rows(n, 1, Expansion { repeat: block, ..Expansion::COUNTING })?;
        let product = Product::new(shop, &joined, &nodes, block * self.longest).await?;
        let weights = product.values::<f32>(shop, &self.weights, &shop.ones::<f32>(n)?.memory)?.memory;
        Ok(Self { rows: product.rows, weights, block, longest: self.longest })
    }

    /// The columns and the keys that [`Select`] writes.
    pub fn select(&self, shop: &Workshop, threshold: f64) -> Result<[Words; 2]> {
        let (kept, keys) = (shop.nones(self.rows.entries)?, shop.words(self.rows.count)?);
        shop.run(Op::Select(Select {
            offsets: self.rows.offsets.clone(),
            columns: self.rows.columns.clone(),
            weights: self.weights.clone(),
            kept: kept.memory.clone(),
            keys: keys.memory.clone(),
            rows: self.rows.count,
            longest: self.longest,
            block: self.block,
            threshold: (threshold.max(LEAST_THRESHOLD) as f32).to_bits().into(),
        }))?;
        Ok([kept, keys])
    }

    /// Each root takes its neighbours, and each node that is left joins the aggregate of one of those.
    pub async fn aggregate(self, shop: &Workshop<'_>, threshold: f64) -> Result<Aggregates> {
        let (queue, nodes, [links, keys]) = (shop.queue, self.rows.count, self.select(shop, threshold)?);
        let (other, unsettled) = (shop.words(nodes + 1)?, shop.words(1)?);
        let step = |step, old: &Words, out: &Words, round| {
            Op::Aggregate(Aggregate {
                offsets: self.rows.offsets.clone(),
                links: links.memory.clone(),
                weights: self.weights.clone(),
                old: old.memory.clone(),
                out: out.memory.clone(),
                unsettled: unsettled.memory.clone(),
                rows: nodes,
                longest: self.longest,
                round,
                step,
            })
        };
        // Every round decides the greatest key that is left, so this ends.
        for last in (ROUNDS..).step_by(ROUNDS as usize) {
            let round = |i| [step(Gathering::Spread, &keys, &other, i), step(Gathering::Decide, &other, &keys, i)];
            queue.submit(&Vec::from_iter((last - ROUNDS + 1..=last).flat_map(round)))?;
            if u64::from(unsettled.read_one(queue, 0).await?) < last {
                break;
            }
        }
        shop.run(step(Gathering::Mark, &keys, &other, 0))?;
        other.scan(queue)?;
        let count = other.read_one(queue, nodes);
        queue.submit(&[
            step(Gathering::Number, &keys, &other, 0),
            step(Gathering::Join, &other, &keys, 0),
            step(Gathering::Join, &keys, &other, 0),
        ])?;
        Ok(Aggregates { of_nodes: other, count: count.await?.into() })
    }
}
