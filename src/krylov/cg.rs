//! Conjugate gradients. A step is one product, one preconditioning, three dots and three updates.

use super::program::{Cell, Program, ZERO};
use super::scalars::{ABOVE, BELOW, FREE, cells};
use super::space::{Method, Space};
use super::system::System;
use crate::base::element::Field;
use crate::base::error::Result;
use crate::op::Operand;
use crate::operand::buffer::Buffer;

cells! {
    FREE,
    /// The last step's `rᴴz`, or zero in the first.
    RHO,
    BETA,
    pub(super) CELLS,
}

pub(super) struct Cg<S> {
    p: Buffer<S>,
    /// The preconditioned residual, then `A p`.
    z: Buffer<S>,
    forget: Operand,
    find_beta: Operand,
}

impl<S: Field> Cg<S> {
    pub fn new(system: &System<S>) -> Result<Self> {
        Ok(Self {
            p: system.vector()?,
            z: system.vector()?,
            forget: Program::upload(system.queue, |p| p.set(RHO, ZERO))?,
            find_beta: Program::upload(system.queue, |p| {
                p.set(BETA, ZERO).when(RHO, |p| p.divide(BETA, ABOVE, RHO)).set(RHO, ABOVE)
            })?,
        })
    }
}

impl<S: Field> Method<S> for Cg<S> {
    fn begin(&mut self, space: &mut Space<S>) -> Result<()> {
        space.scalars.run(&self.forget)
    }

    fn step(&mut self, space: &mut Space<S>, number: u64) -> Result<()> {
        let Space { system, scalars, r, .. } = space;
        let z = system.precondition(scalars, (&*r).into(), &mut self.z)?;
        scalars.dots(ABOVE, (&*r).into(), system.weighted(z)?)?;
        scalars.run(&self.find_beta)?;
        system.queue.axpby(S::ONE, z, scalars.get(BETA)?, &mut self.p)?;
        system.multiply((&self.p).into(), &mut self.z)?;
        scalars.dots(BELOW, (&self.p).into(), system.weighted((&self.z).into())?)?;
        space.advance(Some((&self.p).into()), &self.z, number, true)
    }
}
