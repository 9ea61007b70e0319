//! The way from one level to the next: its patterns, which are found once, and their values.
//!
//! The prolongator is `P = (I - damping F) T`, where T holds the near-null vectors on each aggregate, and F is M without its
//! weak entries. The coarse matrix is `Pᴴ A P`, which is `(Pᴴ D) (M P)`.

use std::sync::Arc;

use super::aggregates::Graph;
use super::level::{Level, Scaled, Scaling, Transfer};
use super::near_null::NearNull;
use super::product::{Product, sorting_bytes};
use super::workshop::{Expansion, Workshop, does_not_coarsen};
use crate::base::element::Field;
use crate::base::error::Result;
use crate::op::{Damp, Factor, LONG_ROW, LONGEST_ROW, Memory, Op, Rows};
use crate::operand::buffer::Buffer;
use crate::sparse::matrix::csr::Csr;
use crate::sparse::matrix::pattern::MAX_LEN;
use crate::sparse::matrix::rearrange::Rearranged;
use crate::sparse::matrix::structure::Structure;

/// Over the spectral radius, this damps the upper half of the spectrum evenly.
const DAMPING: f64 = 4.0 / 3.0;

/// A row is a hub's if it is this many times as long as the mean, and longer than the floor for the finest level or for
/// the others. A hub would make every coarse row that it touches as long as its own.
const HUB: (u64, [u64; 2]) = (8, [128, 1024]);

/// The most aggregates for each ten nodes.
const SLOWEST: u64 = 9;

pub(super) struct Coarsening<S> {
    /// The values of T.
    tentative: Buffer<S>,
    /// The columns of F.
    kept: Memory,
    longest: u64,
    /// `(I - damping F) T`, `M P` and `(Pᴴ D) (M P)`.
    products: [Product; 3],
    prolongator: Arc<Structure>,
    restrictor: Arc<Structure>,
    /// Where each entry of `Pᴴ` is in P.
    sources: Memory,
    pub coarse: Arc<Structure>,
}

impl<S: Field> Coarsening<S> {
    /// Also gives the next level's vectors. There is none if no coupling is strong, so that a smoother is enough.
    pub async fn new(
        shop: &Workshop<'_>,
        (matrix, diagonal): (&Csr<S>, &Buffer<S>),
        (mut vectors, threshold): (NearNull<S>, f64),
        depth: usize,
    ) -> Result<Option<(Self, NearNull<S>)>> {
        let (rows, width, block) = (&matrix.structure.rows, vectors.width, vectors.block);
        let (n, mean) = (rows.count, rows.entries / rows.count);
        if 2 * mean > LONGEST_ROW {
            return Err(does_not_coarsen(format_args!("level {depth} has {mean} entries in the average row")));
        }
        let longest = (HUB.0 * mean).clamp(HUB.1[depth.min(1)], LONGEST_ROW);
        let graph = Graph::of(shop, matrix, Some(diagonal.whole()), longest)?.of_blocks(shop, block).await?;
        let aggregates = graph.aggregate(shop, threshold).await?;
        let (count, nodes) = (aggregates.count, n / block);
        if count == 0 {
            return Ok(None);
        }
        if 10 * count > SLOWEST * nodes {
            return Err(does_not_coarsen(format_args!("the {nodes} nodes of level {depth} form {count} aggregates")));
        }
        let coarse_vectors = vectors.split(shop, n, &aggregates)?;
        let (table, repeat) = (Some(&aggregates.of_nodes), block * width);
        let tentative =
            shop.even_rows(n, width, Expansion { table, repeat, times: width, cycle: width, spare: None })?;
        // Here an entry is judged against its own row alone. At a jump in the coefficients, the soft side then follows the
        // stiff one, whose aggregates it does not join. A diagonal cannot make up for dropped entries on several vectors.
        let kept = match width {
            1 => Graph::of(shop, matrix, None, longest)?.select(shop, threshold)?[0].memory.clone(),
            _ => rows.columns.clone(),
        };
        drop(aggregates);

        let smoothed = Product::new(shop, &Rows { columns: kept.clone(), ..rows.clone() }, &tentative, longest).await?;
        let (p, ncols) = (&smoothed.rows, count * width);
        shop.check_room(sorting_bytes(p.entries) + Rows::offsets_bytes(ncols, p.entries))?;
        let Rearranged { rows: r, sources } = p.transposed(shop.queue, ncols)?;
        [&r.offsets, &r.columns, &sources.memory].into_iter().for_each(|memory| shop.count(memory));
        let image = Product::new(shop, rows, p, longest).await?;
        let galerkin = Product::new(shop, &r, &image.rows, MAX_LEN).await?;
        let coarsening = Self {
            tentative: vectors.values,
            kept,
            longest,
            prolongator: smoothed.structure(shop, ncols)?,
            restrictor: Arc::new(Structure::new(shop.queue, r, n, galerkin.longest_given > LONG_ROW)?),
            sources: sources.memory,
            coarse: galerkin.structure(shop, ncols)?,
            products: [smoothed, image, galerkin],
        };
        Ok(Some((coarsening, coarse_vectors)))
    }

    fn damped(&self, shop: &Workshop, matrix: &Csr<S>, radius: f64) -> Result<Buffer<S>> {
        let (rows, out) = (&matrix.structure.rows, shop.numbers(matrix.nnz())?);
        let op = Damp {
            ty: S::TYPE,
            offsets: rows.offsets.clone(),
            columns: rows.columns.clone(),
            kept: self.kept.clone(),
            values: matrix.values.memory.clone(),
            guide: self.tentative.memory.clone(),
            out: out.memory.clone(),
            damping: Factor::Host((DAMPING / radius).into()),
            rows: rows.count,
            longest: self.longest,
        };
        shop.run(Op::Damp(op)).map(|()| out)
    }

    /// The transfers below a level with this diagonal, and the next level.
    pub fn apply(&self, shop: &Workshop, level: &Level<S>, diagonal: &Buffer<S>) -> Result<(Transfer<S>, Scaled<S>)> {
        let ([smoothed, image, galerkin], matrix) = (&self.products, &level.matrix);
        let p = smoothed.values(shop, &self.damped(shop, matrix, level.radius)?.memory, &self.tentative.memory)?;
        let weighted = Scaling { sources: Some(&self.sources), above: Some(diagonal), ..Scaling::NONE };
        let weighted = weighted.of(shop, &self.restrictor, &p)?;
        let coarse = {
            let image = image.values::<S>(shop, &matrix.values.memory, &p.memory)?;
            Csr::with(Arc::clone(&self.coarse), galerkin.values(shop, &weighted.values.memory, &image.memory)?)
        };
        let coarse = Scaled::coarse(shop, coarse)?;
        let restrictor = Scaling { below: Some(&coarse.diagonal), ..Scaling::NONE };
        let restrictor = restrictor.of(shop, &self.restrictor, &weighted.values)?;
        Ok((Transfer { prolongator: Csr::with(Arc::clone(&self.prolongator), p), restrictor }, coarse))
    }
}
