//! The vectors that every level must represent, and their pieces on each aggregate.

use std::sync::Arc;

use super::aggregates::Aggregates;
use super::product::sorting_bytes;
use super::workshop::{Expansion, Workshop};
use crate::base::element::Field;
use crate::base::error::{Result, require};
use crate::base::exponent::normal_exponent;
use crate::base::layout::MatLayout;
use crate::base::shape::Shape;
use crate::op::{Factor, Op, Operand, Orthogonalise, Pointwise, Rows};
use crate::operand::buffer::Buffer;
use crate::sparse::matrix::csr::Csr;
use crate::sparse::matrix::structure::Structure;
use crate::sparse::spans::Spans;
use crate::sparse::words::{Words, bits_below};

/// On an aggregate, a vector depends on the earlier ones if no more than this many roundings of it are left.
const ROUNDINGS: f64 = 64.0;

/// `width` vectors side by side, row-major, on nodes of `block` rows.
pub(super) struct NearNull<S> {
    pub values: Buffer<S>,
    pub width: u64,
    pub block: u64,
}

impl<S: Field> NearNull<S> {
    /// A vector for each row of a node, which is 1 there.
    pub fn constants(shop: &Workshop, n: u64, block: u64) -> Result<Self> {
        let identity = Vec::from_iter((0..block * block).map(|i| if i % (block + 1) == 0 { S::ONE } else { S::ZERO }));
        let (identity, values) = (shop.queue.upload(&identity)?, shop.numbers(n * block)?);
        let one_node = Shape::packed(1, block, block);
        let [from, to] = [0, block * block].map(|stride| one_node.repeated(n / block, stride as i64));
        shop.queue.copy_bits(&identity.operand(from), &values.operand(to))?;
        Ok(Self { values, width: block, block })
    }

    /// A copy of the user's vectors, each scaled by a power of two so that no square leaves the range.
    pub async fn given(shop: &Workshop<'_>, given: &Operand, block: u64) -> Result<Self> {
        let [_, n, width] = given.shape.sizes();
        let (values, mut spans) = (shop.numbers(n * width)?, Spans::new(shop.queue, S::TYPE, width)?);
        if n == 0 {
            return Ok(Self { values, width, block });
        }
        (0..width).try_for_each(|j| spans.add(given.columns(j..j + 1)))?;
        let spans = spans.read().await?;
        require!(spans.iter().any(|span| span.greatest != 0.0), "the near-null space is all zeros");
        for (j, span) in (0..).zip(spans) {
            require!(
                span.greatest.is_finite(),
                "near-null vector {j} (counted from 0) has an element that is not finite"
            );
            let [from, to] = [given, &values.operand(Shape::packed(1, n, width))].map(|it| it.columns(j..j + 1));
            shop.queue
                .pointwise(Pointwise { exponent: -normal_exponent(span.greatest), ..Pointwise::from(from, to) })?;
        }
        Ok(Self { values, width, block })
    }

    /// Writes these vectors as `T B`. They become the values of T, whose columns each lie in one aggregate, and B is
    /// returned. One vector needs no orthogonalising, and then B is all ones.
    pub fn split(&mut self, shop: &Workshop, n: u64, aggregates: &Aggregates) -> Result<Self> {
        let width = self.width;
        if width == 1 {
            return Ok(Self { values: shop.ones(aggregates.count)?, width, block: 1 });
        }
        // The rows of no aggregate make one more, which nothing reads.
        let (count, table, spare) = (aggregates.count + 1, Some(&aggregates.of_nodes), Some(aggregates.count));
        let owners =
            shop.expand(shop.words(n)?, Expansion { table, repeat: self.block, spare, ..Expansion::COUNTING })?;
        let members = members(shop, &owners, count)?;
        let (products, mut factors) = (shop.numbers::<S>(n * width)?, shop.numbers(count * width * width)?);
        let rows = Orthogonalise {
            ty: S::TYPE,
            vectors: self.values.memory.clone(),
            products: products.memory.clone(),
            factors: factors.memory.clone(),
            owners: owners.memory,
            negligible: Factor::Host((ROUNDINGS * S::TYPE.epsilon()).powi(2).into()),
            count: n,
            width,
            column: 0,
            settles: false,
        };
        shop.run(Op::Orthogonalise(rows.clone()))?;
        for column in 0..width {
            let sums = MatLayout::strided(count, width, (width * width) as i64, 1).offset(column * width);
            let terms = products.view(MatLayout::row_major(n, width))?;
            shop.queue.spmm(S::ONE, &members, terms, S::ZERO, factors.view_mut(sums)?)?;
            shop.run(Op::Orthogonalise(Orthogonalise { count, column, settles: true, ..rows.clone() }))?;
            shop.run(Op::Orthogonalise(Orthogonalise { column: column + 1, ..rows.clone() }))?;
        }
        Ok(Self { values: factors, width, block: width })
    }
}

/// The matrix that sums the rows of each owner.
fn members<S: Field>(shop: &Workshop, owners: &Words, count: u64) -> Result<Csr<S>> {
    let (queue, n, ones) = (shop.queue, owners.len, shop.ones(owners.len)?);
    let offsets = shop.offsets(count, n)?;
    shop.check_room(sorting_bytes(n))?;
    let [sorted, order] = owners.sorted(queue, None, bits_below(count))?;
    shop.count(&order.memory);
    let rows = Rows { count, entries: n, offsets: sorted.run_offsets(queue, offsets)?.memory, columns: order.memory };
    Ok(Csr::with(Arc::new(Structure::new(queue, rows, n, true)?), ones))
}
