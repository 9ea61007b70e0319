//! Conjugate gradients. Without a preconditioner a step is three launches: the direction, the product with its dot,
//! and the move of x and r with r's length.

use super::program::{Cell, ONE, ZERO};
use super::scalars::{ABOVE, BELOW, FREE, SQUARE, cells, operand};
use super::space::{Method, Space};
use super::system::System;
use crate::base::element::Field;
use crate::base::error::Result;
use crate::op::Vectors;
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
}

impl<S: Field> Cg<S> {
    pub fn new(system: &System<S>) -> Result<Self> {
        Ok(Self { p: system.vector()?, z: system.vector()? })
    }
}

impl<S: Field> Method<S> for Cg<S> {
    fn begin(&mut self, space: &mut Space<S>) -> Result<()> {
        space.scalars.then(|p| p.set(RHO, ZERO))
    }

    fn step(&mut self, space: &mut Space<S>, number: u64) -> Result<()> {
        let Space { system, scalars, r, .. } = space;
        let (z, p) = (system.precondition(scalars, (&*r).into(), &mut self.z)?, (&self.p).into());
        let above = if system.is_preconditioned() {
            scalars.dot(ABOVE, (&*r).into(), system.weighted(z)?).map(|()| ABOVE)?
        } else {
            SQUARE
        };
        scalars
            .then(|p| p.set(BETA, ZERO).when(RHO, |p| p.divide(BETA, above, RHO)).set(RHO, above).set(ABOVE, above))?;
        scalars
            .update(Vectors { of_y: BETA, u: Some(operand(z)), of_u: ONE, ..Vectors::on(self.p.whole()) }, [None; 2])?;
        system.multiply_and_weigh(scalars, p, &mut self.z, BELOW)?;
        space.advance(Some(p), &self.z, None)?;
        space.judge(number, true)
    }
}
