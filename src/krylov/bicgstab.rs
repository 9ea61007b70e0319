//! BiCGStab, preconditioned from the right. A step is two products, two preconditionings, six dots and six updates.

use super::program::{Cell, ONE, Program, ZERO};
use super::scalars::{ABOVE, BELOW, FREE, LENGTH, cells};
use super::space::{Method, Space};
use super::system::System;
use crate::base::element::Field;
use crate::base::error::Result;
use crate::op::Operand;
use crate::operand::buffer::Buffer;

cells! {
    FREE,
    /// The last step's `shadowᴴr`, or zero in the first.
    RHO,
    ALPHA,
    BETA,
    MINUS_OMEGA,
    pub(super) CELLS,
}

pub(super) struct BiCgStab<S> {
    shadow: Buffer<S>,
    p: Buffer<S>,
    /// A times the preconditioned p, and times the preconditioned residual.
    v: Buffer<S>,
    t: Buffer<S>,
    z: Buffer<S>,
    forget: Operand,
    find_beta: Operand,
    keep_alpha: Operand,
}

/// `LENGTH` still holds the last step's omega.
fn find_beta(p: &mut Program) -> &mut Program {
    p.set(BETA, ZERO).set(MINUS_OMEGA, ZERO).when(RHO, |p| {
        p.divide(ALPHA, ALPHA, LENGTH).divide(BETA, ABOVE, RHO).multiply(BETA, BETA, ALPHA);
        p.negated_product(MINUS_OMEGA, LENGTH, ONE)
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
            forget: Program::upload(system.queue, |p| p.set(RHO, ZERO))?,
            find_beta: Program::upload(system.queue, find_beta)?,
            keep_alpha: Program::upload(system.queue, |p| p.set(ALPHA, LENGTH))?,
        })
    }
}

impl<S: Field> Method<S> for BiCgStab<S> {
    fn begin(&mut self, space: &mut Space<S>) -> Result<()> {
        space.system.queue.axpby(S::ONE, &space.r, S::ZERO, &mut self.shadow)?;
        space.scalars.run(&self.forget)
    }

    fn step(&mut self, space: &mut Space<S>, number: u64) -> Result<()> {
        let Space { system, scalars, r, .. } = space;
        scalars.dots(ABOVE, (&self.shadow).into(), (&*r).into())?;
        scalars.run(&self.find_beta)?;
        system.queue.axpby(scalars.get(MINUS_OMEGA)?, &self.v, S::ONE, &mut self.p)?;
        system.queue.axpby(S::ONE, &*r, scalars.get(BETA)?, &mut self.p)?;
        let direction = system.precondition(scalars, (&self.p).into(), &mut self.z)?;
        system.multiply(direction, &mut self.v)?;
        scalars.dots(BELOW, (&self.shadow).into(), (&self.v).into())?;
        space.advance(Some(direction), &self.v, number, true)?;

        let Space { system, scalars, r, .. } = space;
        scalars.run(&self.keep_alpha)?;
        system.multiply(system.precondition(scalars, (&*r).into(), &mut self.z)?, &mut self.t)?;
        scalars.dots(ABOVE, (&self.t).into(), (&*r).into())?;
        scalars.dots(BELOW, (&self.t).into(), (&self.t).into())?;
        let direction = system.is_preconditioned().then(|| (&self.z).into());
        space.advance(direction, &self.t, number, false)
    }
}
