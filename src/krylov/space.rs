//! What the methods share: the system, x, the residual, and the steps that all of them take.
//!
//! A solve is a series of cycles. Each starts from the true residual, scaled to about unit length so that
//! no square overflows, and runs until the device clears [`RUNNING`]. From then on every factor of an update is
//! zero, which freezes x however many more steps the host has enqueued.

use super::program::{Cell, ONE, Program, ZERO};
use super::scalars::{
    ABOVE, AIM, BELOW, HISTORY, INTERVAL, LENGTH, OF_R, OF_X, REACHED, REDUCTION, RUNNING, SQUARE, START, STEPS,
    Scalars, operand,
};
use super::system::System;
use crate::base::element::Field;
use crate::base::error::Result;
use crate::op::{Join, Operand, Pointwise};
use crate::operand::buffer::Buffer;
use crate::operand::view::{VecView, VecViewMut};

/// One of the iterations. It only ever enqueues.
pub(super) trait Method<S: Field>: Send {
    /// Starts a cycle from [`Space::r`].
    fn begin(&mut self, space: &mut Space<S>) -> Result<()>;

    /// `number` counts the cycle's steps from 0.
    fn step(&mut self, space: &mut Space<S>, number: u64) -> Result<()>;

    /// Brings x up to date at the end of a cycle.
    fn end(&mut self, _: &mut Space<S>) -> Result<()> {
        Ok(())
    }
}

pub(super) struct Space<'a, S: Field> {
    pub system: System<'a, S>,
    pub scalars: Scalars<'a, S>,
    pub x: VecViewMut<'a, S>,
    /// The scaled residual, and the exponent that was taken out of it.
    pub r: Buffer<S>,
    pub exponent: i32,
    begin_cycle: Operand,
    find_length: Operand,
    /// For each place in the history: after a step that counts as an iteration, and after the second half of one.
    judge: Vec<Operand>,
}

/// Clears [`RUNNING`] unless `cell` is finite and not zero.
pub(super) fn require_usable(program: &mut Program, cell: Cell) -> &mut Program {
    program.set(RUNNING, ZERO).when(cell, |p| p.is_finite(RUNNING, cell))
}

/// Notes the residual of a step from [`SQUARE`], and ends the cycle if that is small enough or not finite.
pub(super) fn judge(program: &mut Program, step: Cell) -> &mut Program {
    let estimate = HISTORY + step % INTERVAL;
    program.root(estimate, SQUARE).is_at_most(REACHED, estimate, AIM);
    program.is_finite(RUNNING, estimate).subtract_product(RUNNING, REACHED, ONE)
}

fn begin_cycle(p: &mut Program) -> &mut Program {
    require_usable(p.root(START, SQUARE).multiply(AIM, START, REDUCTION).set(STEPS, ZERO).set(REACHED, ZERO), START)
}

fn find_length(p: &mut Program) -> &mut Program {
    p.set(OF_X, ZERO).set(OF_R, ZERO).when(RUNNING, |p| require_usable(p.divide(LENGTH, ABOVE, BELOW), LENGTH));
    p.when(RUNNING, |p| p.set(OF_X, LENGTH).negated_product(OF_R, LENGTH, ONE))
}

impl<'a, S: Field> Space<'a, S> {
    pub fn new(system: System<'a, S>, scalars: Scalars<'a, S>, x: VecViewMut<'a, S>) -> Result<Self> {
        let q = system.queue;
        let judge = Program::upload_each(q, 2 * INTERVAL, |p, i| {
            p.when(RUNNING, |p| judge(if i % 2 == 0 { p.add(STEPS, ONE) } else { p }, i / 2))
        })?;
        let (begin_cycle, find_length) = (Program::upload(q, begin_cycle)?, Program::upload(q, find_length)?);
        Ok(Self { r: system.vector()?, system, scalars, x, exponent: 0, begin_cycle, find_length, judge })
    }

    /// Starts a cycle from r, to end once its length has fallen by `reduction`. It takes at least one step.
    pub fn begin(&mut self, reduction: f64) -> Result<()> {
        self.scalars.set(REDUCTION, reduction)?;
        self.scalars.dots(SQUARE, (&self.r).into(), (&self.r).into())?;
        self.scalars.run(&self.begin_cycle)
    }

    /// Adds [`OF_X`] times one of the method's directions to x.
    pub fn correct(&self, direction: VecView<S>) -> Result<()> {
        self.system.queue.pointwise(Pointwise {
            alpha: self.scalars.factor(OF_X)?,
            exponent: self.exponent + self.system.exponent(),
            join: Join::Add,
            ..Pointwise::from(operand(direction), operand(self.x.as_view()))
        })
    }

    /// Moves x along `direction`, or along r if there is none, and r along `image`, which is the matrix times that.
    pub fn advance(&mut self, direction: Option<VecView<S>>, image: &Buffer<S>, step: u64, counts: bool) -> Result<()> {
        self.scalars.run(&self.find_length)?;
        self.correct(direction.unwrap_or((&self.r).into()))?;
        self.system.queue.axpby(self.scalars.get(OF_R)?, image, S::ONE, &mut self.r)?;
        self.scalars.dots(SQUARE, (&self.r).into(), (&self.r).into())?;
        self.scalars.run(&self.judge[2 * (step % u64::from(INTERVAL)) as usize + usize::from(!counts)])
    }
}
