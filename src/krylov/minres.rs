//! MINRES: the Lanczos process, whose tridiagonal matrix is made triangular by one rotation a step.
//!
//! The rotations give the residual's length only in the norm that the preconditioner weights. So r is carried along
//! too, and a step is one product, one preconditioning and three updates.

use super::program::{Cell, ONE, Program, ZERO};
use super::scalars::{ABOVE, BELOW, EPSILON, FREE, LENGTH, OF_R, OF_X, RUNNING, SQUARE, TEMPORARY, cells};
use super::space::{Method, Space, require_usable};
use super::system::System;
use crate::base::element::Field;
use crate::base::error::Result;
use crate::op::Vectors;
use crate::operand::buffer::Buffer;

cells! {
    FREE,
    /// Twice the first residual's inner product with itself. All others are divided by it, so that no root is taken
    /// of the preconditioner's units, which would round differently for an odd power of two.
    UNIT,
    /// The tridiagonal matrix's newest diagonal entry, the entry below the one before, and that over the last such.
    ALPHA,
    BETA,
    GROWTH,
    /// The last rotation.
    COSINE,
    SINE,
    /// The next column's entries one and two rows above the diagonal, as the rotations before the last have left them.
    NEAR,
    FAR,
    /// What is left of the rotated right-hand side.
    REST,
    /// This column's entry on the diagonal, before and after its own rotation.
    UNROTATED,
    PIVOT,
    /// Eps times the sum of the pivots, with the older ones fading. A pivot below that is rounding.
    NEGLIGIBLE,
    /// The factors of an update's three terms.
    OF_Y,
    OF_U,
    OF_V,
    pub(super) CELLS,
}

/// Each pair holds a step's vector and the one before it, in turns.
pub(super) struct Minres<S> {
    /// The Lanczos vectors times [`BETA`], and those preconditioned. The older `z` first takes the product.
    u: [Buffer<S>; 2],
    z: [Buffer<S>; 2],
    /// The directions in which x moves.
    w: [Buffer<S>; 2],
}

/// The real part of a dot, in units of the first.
fn inner_product(p: &mut Program, to: Cell, dot: Cell) -> &mut Program {
    p.conjugate(to, dot).add(to, dot).divide(to, to, UNIT)
}

fn clear_factors(p: &mut Program) -> &mut Program {
    p.set(OF_Y, ZERO).set(OF_U, ZERO).set(OF_V, ZERO)
}

/// [`ABOVE`] comes as the residual's inner product with itself.
fn start(p: &mut Program) -> &mut Program {
    p.conjugate(UNIT, ABOVE).add(UNIT, ABOVE).set(BETA, ONE).set(REST, ONE).negated_product(COSINE, ONE, ONE);
    [GROWTH, SINE, NEAR, FAR, NEGLIGIBLE].into_iter().fold(p, |p, cell| p.set(cell, ZERO))
}

/// The factors of the next Lanczos vector. [`BELOW`] comes as z's dot with its image.
fn orthogonalise(p: &mut Program) -> &mut Program {
    clear_factors(p).when(RUNNING, |p| require_usable(p, BETA)).when(RUNNING, |p| {
        inner_product(p, ALPHA, BELOW)
            .divide(OF_U, ONE, BETA)
            .multiply(ALPHA, ALPHA, OF_U)
            .multiply(ALPHA, ALPHA, OF_U);
        p.negated_product(OF_V, ALPHA, OF_U).negated_product(OF_Y, GROWTH, ONE)
    })
}

/// Leaves the new vector's length in [`LENGTH`], and finds the pivot. A square that is negative counts as zero, and so
/// makes this step the cycle's last. It is rounding, unless the preconditioner is indefinite.
fn find_pivot(p: &mut Program) -> &mut Program {
    p.when(RUNNING, |p| {
        inner_product(p, LENGTH, ABOVE).is_at_most(TEMPORARY, LENGTH, ZERO).when(TEMPORARY, |p| p.set(LENGTH, ZERO));
        p.multiply(UNROTATED, SINE, NEAR).subtract_product(UNROTATED, COSINE, ALPHA);
        p.set(PIVOT, LENGTH).add_product(PIVOT, UNROTATED, UNROTATED).root(PIVOT, PIVOT).root(LENGTH, LENGTH);
        require_usable(p, PIVOT).is_at_most(TEMPORARY, PIVOT, NEGLIGIBLE).when(TEMPORARY, |p| p.set(RUNNING, ZERO));
        p.multiply(NEGLIGIBLE, NEGLIGIBLE, SINE).add_product(NEGLIGIBLE, PIVOT, EPSILON)
    })
}

/// The factors of the next direction.
fn direct(p: &mut Program) -> &mut Program {
    clear_factors(p).when(RUNNING, |p| {
        p.divide(TEMPORARY, ONE, PIVOT).divide(OF_U, TEMPORARY, BETA).negated_product(OF_Y, FAR, TEMPORARY);
        p.multiply(OF_V, COSINE, NEAR).add_product(OF_V, SINE, ALPHA).negated_product(OF_V, OF_V, TEMPORARY)
    })
}

/// Makes the new rotation, and the factors that move x and r.
fn rotate(p: &mut Program) -> &mut Program {
    p.set(OF_X, ZERO).set(OF_R, ZERO).set(OF_Y, ONE).when(RUNNING, |p| {
        p.multiply(FAR, SINE, LENGTH).negated_product(NEAR, COSINE, LENGTH);
        p.divide(GROWTH, LENGTH, BETA).set(BETA, LENGTH).divide(COSINE, UNROTATED, PIVOT).divide(SINE, LENGTH, PIVOT);
        p.multiply(OF_X, COSINE, REST).multiply(REST, SINE, REST).multiply(OF_Y, SINE, SINE);
        p.divide(OF_R, OF_X, PIVOT).negated_product(OF_R, OF_R, ONE)
    })
}

fn combination<S: Field>(y: &Buffer<S>, u: &Buffer<S>, v: &Buffer<S>) -> Vectors {
    Vectors { of_y: OF_Y, u: Some(u.whole()), of_u: OF_U, v: Some(v.whole()), of_v: OF_V, ..Vectors::on(y.whole()) }
}

impl<S: Field> Minres<S> {
    pub fn new(system: &System<S>) -> Result<Self> {
        let pair = || -> Result<_> { Ok([system.vector()?, system.vector()?]) };
        Ok(Self { u: pair()?, z: pair()?, w: pair()? })
    }

    /// Preconditions one of `u`, and puts its inner product with itself in [`ABOVE`].
    fn precondition(&mut self, Space { system, scalars, .. }: &mut Space<S>, which: usize) -> Result<()> {
        let u = (&self.u[which]).into();
        let z = system.precondition(scalars, u, &mut self.z[which])?;
        scalars.dot(ABOVE, u, system.weighted(z)?)
    }
}

impl<S: Field> Method<S> for Minres<S> {
    fn begin(&mut self, space: &mut Space<S>) -> Result<()> {
        space.system.queue.copy(&space.r, &mut self.u[0])?;
        if space.system.is_preconditioned() {
            self.precondition(space, 0)?;
        } else {
            space.scalars.then(|p| p.set(ABOVE, SQUARE))?;
        }
        space.scalars.then(start)
    }

    fn step(&mut self, space: &mut Space<S>, number: u64) -> Result<()> {
        let (now, is_preconditioned) = ((number % 2) as usize, space.system.is_preconditioned());
        let (other, [even, odd]) = (1 - now, &mut self.z);
        let (z, image) = if now == 0 { (&*even, odd) } else { (&*odd, even) };
        let z = if is_preconditioned { z } else { &self.u[now] };
        space.system.multiply_and_weigh(&mut space.scalars, z.into(), image, BELOW)?;
        space.scalars.then(orthogonalise)?;
        let (square, direction) = ((!is_preconditioned).then_some(ABOVE), combination(&self.w[now], z, &self.w[other]));
        space.scalars.update(combination(&self.u[other], image, &self.u[now]), [square, None])?;
        if is_preconditioned {
            self.precondition(space, other)?;
        }
        space.scalars.then(|p| direct(find_pivot(p)))?;
        space.scalars.update(direction, [None; 2])?;
        space.scalars.then(rotate)?;
        let moves = space.moves(Some((&self.w[now]).into()), &self.u[other]);
        space.scalars.update(Vectors { of_y: OF_Y, ..moves }, [Some(SQUARE), None])?;
        space.judge(number, true)
    }
}
