//! BiCGStab, preconditioned from the right. A step is two products, two preconditionings and four updates.

use super::program::{Cell, ONE, Program, ZERO};
use super::scalars::{ABOVE, BELOW, FREE, LENGTH, SQUARE, cells};
use super::space::{Method, Space};
use super::system::System;
use crate::base::element::Field;
use crate::base::error::Result;
use crate::op::Vectors;
use crate::operand::buffer::Buffer;

cells! {
    FREE,
    /// The last step's `shadowᴴr`, or zero in the first.
    RHO,
    ALPHA,
    BETA,
    /// Minus beta times omega.
    OF_V,
    pub(super) CELLS,
}

pub(super) struct BiCgStab<S> {
    shadow: Buffer<S>,
    p: Buffer<S>,
    /// A times the preconditioned p, and times the preconditioned residual.
    v: Buffer<S>,
    t: Buffer<S>,
    z: Buffer<S>,
}

/// `LENGTH` still holds the last step's omega.
fn find_beta(p: &mut Program) -> &mut Program {
    p.set(BETA, ZERO).set(OF_V, ZERO).when(RHO, |p| {
        p.divide(ALPHA, ALPHA, LENGTH).divide(BETA, ABOVE, RHO).multiply(BETA, BETA, ALPHA);
        p.negated_product(OF_V, LENGTH, BETA)
    });
    p.set(RHO, ABOVE)
}

impl<S: Field> BiCgStab<S> {
    pub fn new(system: &System<S>) -> Result<Self> {
        Ok(Self {
            shadow: system.vector()?,
            p: system.vector()?,
            v: system.vector()?,
            t: system.vector()?,
            z: system.vector()?,
        })
    }
}

impl<S: Field> Method<S> for BiCgStab<S> {
    fn begin(&mut self, space: &mut Space<S>) -> Result<()> {
        space.system.queue.copy(&space.r, &mut self.shadow)?;
        space.scalars.then(|p| p.set(RHO, ZERO).set(ABOVE, SQUARE))
    }

    fn step(&mut self, space: &mut Space<S>, number: u64) -> Result<()> {
        let Space { system, scalars, r, .. } = space;
        scalars.then(find_beta)?;
        let (u, v) = (Some(r.whole()), Some(self.v.whole()));
        scalars
            .update(Vectors { of_y: BETA, u, of_u: ONE, v, of_v: OF_V, ..Vectors::on(self.p.whole()) }, [None; 2])?;
        let direction = system.precondition(scalars, (&self.p).into(), &mut self.z)?;
        system.multiply_and_dot(scalars, direction, &mut self.v, (BELOW, (&self.shadow).into()))?;
        space.advance(Some(direction), &self.v, None)?;
        space.judge(number, true)?;

        let Space { system, scalars, r, .. } = space;
        scalars.then(|p| p.set(ALPHA, LENGTH))?;
        system.multiply(system.precondition(scalars, (&*r).into(), &mut self.z)?, &mut self.t)?;
        scalars.update(Vectors { w: Some(r.whole()), ..Vectors::on(self.t.whole()) }, [Some(BELOW), Some(ABOVE)])?;
        scalars.then(|p| p.conjugate(ABOVE, ABOVE))?;
        let direction = system.is_preconditioned().then(|| (&self.z).into());
        space.advance(direction, &self.t, Some(&self.shadow))?;
        space.judge(number, false)
    }
}
