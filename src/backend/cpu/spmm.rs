//! Sparse products on the host. A row is summed whole, in f64 and in order, by the tile in which it ends.

use std::ops::Range;

use num_complex::Complex64;

use super::spread::Spread;
use super::threads::share;
use super::typed::{Column, product, within};
use super::unbounded::{is_ordinary, unbound};
use super::{Reference, cast, cast_mut, exclusive, shared, value};
use crate::base::element::{Field, with_element};
use crate::op::{INSIDE, Rows, Spmm, TILE_STRIDE};

/// The rows that end in a tile.
pub(super) fn rows_of(rows: &Rows, offsets: &[u32], tile: u64) -> Range<usize> {
    let corner = |tile: u64| (offsets[(rows.count + 1 + 2 * tile) as usize] % INSIDE) as usize;
    corner(tile)..corner(tile + 1)
}

impl Reference for Spmm {
    fn run(&self) {
        if !self.fold.joins {
            with_element!(self.y.ty, S in Field => spmm::<S>(self));
        }
    }
}

#[cold]
fn blend_unbounded(terms: [(Complex64, Complex64); 2]) -> Complex64 {
    let terms = terms.into_iter().filter(|term| term.0 != Complex64::ZERO);
    terms
        .map(|(by, x)| unbound(by) * unbound(x))
        .reduce(|sum, term| sum + term)
        .map_or(Complex64::ZERO, |sum| sum.bound(0))
}

fn spmm<S: Field>(op: &Spmm) {
    let (alpha, beta, rows) = (within::<S>(value(&op.alpha)), within::<S>(value(&op.beta)), &op.fold.rows);
    let blocks = [&rows.offsets, &rows.columns].map(shared);
    let [offsets, columns] = [0, 1].map(|i| cast::<u32>(&blocks[i]));
    let (values, sources) = (op.values.as_ref().map(|it| (it, shared(&it.memory))), op.sources.as_ref().map(shared));
    let values = values.as_ref().map(|(values, block)| (Column::of(values, 0), cast::<S>(block)));
    let sources = sources.as_ref().map(|block| cast::<u32>(block));
    // x may be another part of y's buffer, and is then reached through y.
    let apart = (op.x.memory.identity() != op.y.memory.identity()).then(|| shared(&op.x.memory));
    let apart = apart.as_ref().map(|x| cast::<S>(x));
    let with = op.dot.as_ref().map(|dot| (dot, shared(&dot.with.memory)));
    let with = with.as_ref().map(|(dot, block)| (Column::of(&dot.with, 0), cast::<S>(block), dot.first));
    let (mut y, mut shares) = (exclusive(&op.y.memory), exclusive(&op.fold.carries));
    let (y, shares) = (Spread::new(cast_mut::<S>(&mut y)), Spread::new(cast_mut::<S>(&mut shares)));
    let is_plain = (alpha == Complex64::ONE && beta == Complex64::ZERO) || values.is_none();

    let take = |tile: u64, column: u64| {
        let (from, to, mut dot) = (Column::of(&op.x, column), Column::of(&op.y, column), Complex64::ZERO);
        let mut finish = |row: usize, sum: Complex64| {
            let mut result = within::<S>(sum);
            if !is_plain {
                // SAFETY: a view's elements are distinct, and each row ends in one tile.
                let terms = [(alpha, result), (beta, unsafe { y.get(to.at(row)) }.widen())];
                let term = |(by, x)| if by == Complex64::ZERO { by } else { product::<S>(by, x) };
                let plain = within::<S>(term(terms[0]) + term(terms[1]));
                result = if is_ordinary(plain) { plain } else { blend_unbounded(terms) };
            }
            let result = S::narrow(result);
            // SAFETY: as above.
            unsafe { y.set(to.at(row), result) };
            if let Some((with, block, _)) = with {
                dot += product::<S>(with.read(block, row).conj(), result.widen());
            }
        };
        let entries = |row: usize| offsets[row] as usize..offsets[row + 1] as usize;
        let dense = values.filter(|_| sources.is_none()).and_then(|(values, block)| values.dense(block));
        if let Some((values, x)) = dense.zip(apart.and_then(|x| from.dense(x))) {
            for row in rows_of(rows, offsets, tile) {
                let terms = values[entries(row)].iter().zip(&columns[entries(row)]);
                finish(
                    row,
                    terms.fold(Complex64::ZERO, |sum, (a, &i)| sum + product::<S>(a.widen(), x[i as usize].widen())),
                );
            }
        } else {
            let term = |entry: usize| {
                let at = from.at(columns[entry] as usize);
                // SAFETY: an input and an output in one buffer do not overlap.
                let x = from.widen(apart.map_or_else(|| unsafe { y.get(at) }, |x| x[at]));
                let source = sources.map_or(entry, |sources| sources[entry] as usize);
                values.map_or(x, |(values, block)| product::<S>(values.read(block, source), x))
            };
            for row in rows_of(rows, offsets, tile) {
                finish(row, entries(row).map(term).reduce(|sum, term| sum + term).unwrap_or_default());
            }
        }
        if let Some((.., first)) = with {
            // SAFETY: each tile has a share of its own.
            unsafe { shares.set((first + tile) as usize, S::narrow(dot)) };
        }
    };
    let width = op.fold.width;
    share(rows.tiles() * width, TILE_STRIDE, &|jobs| jobs.for_each(|job| take(job / width, job % width)));
}
