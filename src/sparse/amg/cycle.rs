//! The V-cycle: smooth, correct from the next level, and smooth again by the same polynomial, which keeps it Hermitian.

use super::level::{Level, Role};
use super::workshop::Workshop;
use crate::base::element::Field;
use crate::base::error::Result;
use crate::op::{Factor, Join, Operand, Pointwise};
use crate::operand::buffer::Buffer;
use crate::runtime::queue::Queue;
use crate::runtime::recording::Recording;

/// What damps the rough part of the error, before and after each coarse correction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Smoother {
    /// A Chebyshev polynomial of degree two. A cycle takes four products with each level's matrix. It amplifies modes
    /// whose eigenvalues are far from real, as those of convection are.
    Chebyshev,
    /// One damped step of Jacobi. A cycle takes two products, and a solver about half as many steps again.
    Jacobi,
}

/// The top of the part of the spectrum that is damped, over the estimate of its radius, which is usually a little low.
const TOP: f64 = 1.1;

impl Smoother {
    /// a and b, where a step adds `a r + b M r` for the residual r.
    pub(super) fn factors(self, radius: f64) -> [f64; 2] {
        let bottom = if self == Self::Jacobi { 0.3 } else { 0.15 };
        let [middle, half] = [TOP + bottom, TOP - bottom].map(|twice| twice * radius / 2.0);
        // The roots are `middle ± half / √2`.
        let product = middle * middle - half * half / 2.0;
        if self == Self::Jacobi { [middle.recip(), 0.0] } else { [2.0 * middle / product, -product.recip()] }
    }
}

/// A level's right-hand side, solution and residual. On wgpu an input that shares a buffer with an output is copied, so each
/// has its own.
struct Vectors<S> {
    c: Buffer<S>,
    x: Buffer<S>,
    r: Buffer<S>,
}

pub(super) struct Cycle {
    /// It spoils the input.
    pub recording: Recording,
    pub input: Operand,
    pub output: Operand,
}

impl Cycle {
    /// There is none without levels.
    pub fn new<S: Field>(shop: &Workshop, levels: &[Level<S>], smoother: Smoother) -> Result<Option<Self>> {
        let vectors = |n| Ok(Vectors { c: shop.numbers(n)?, x: shop.numbers(n)?, r: shop.numbers(n)? });
        let mut vectors = levels.iter().map(|level| vectors(level.matrix.nrows())).collect::<Result<Vec<_>>>()?;
        let Some([input, output]) = vectors.first().map(|finest| [finest.c.whole(), finest.x.whole()]) else {
            return Ok(None);
        };
        let recording = shop.queue.record(|queue| descend(queue, levels, &mut vectors, smoother))?;
        Ok(Some(Self { recording, input, output }))
    }
}

/// Approximates the first level's x from its c.
fn descend<S: Field>(q: &Queue, levels: &[Level<S>], vectors: &mut [Vectors<S>], smoother: Smoother) -> Result<()> {
    let (level, (Vectors { c, x, r }, below)) =
        (&levels[0], vectors.split_first_mut().expect("each level has vectors"));
    let (matrix, minus_one) = (&level.matrix, S::narrow(-1.0));
    let (a, b) = match &level.role {
        Role::Solved(inverse) => return q.spmv(S::ONE, inverse, &*c, S::ZERO, x),
        Role::Smoothed(factors) => (Factor::Device(factors.whole().rows(0..1)), factors.slice(1..2)?),
    };
    let smooth = |residual: &Buffer<S>, join, x: &mut Buffer<S>| {
        q.pointwise(Pointwise { alpha: a.clone(), join, ..Pointwise::from(residual.whole(), x.whole()) })?;
        if smoother == Smoother::Jacobi { Ok(()) } else { q.spmv(b, matrix, residual, S::ONE, x) }
    };
    smooth(c, Join::Replace, x)?;
    if let Some(transfer) = &level.transfer {
        q.copy_bits(&c.whole(), &r.whole())?;
        q.spmv(minus_one, matrix, &*x, S::ONE, &mut *r)?;
        q.spmv(S::ONE, &transfer.restrictor, &*r, S::ZERO, &mut below[0].c)?;
        descend(q, &levels[1..], below, smoother)?;
        q.spmv(S::ONE, &transfer.prolongator, &below[0].x, S::ONE, &mut *x)?;
    }
    q.spmv(minus_one, matrix, &*x, S::ONE, &mut *c)?;
    smooth(c, Join::Add, x)
}
