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
use crate::op::{Join, Pointwise, Vectors};
use crate::operand::buffer::Buffer;
use crate::operand::view::{VecView, VecViewMut};
use crate::runtime::recording::Recording;

/// One of the iterations. It only ever enqueues.
pub(super) trait Method<S: Field>: Send {
    /// Starts a cycle from [`Space::r`].
    fn begin(&mut self, space: &mut Space<S>) -> Result<()>;

    /// `number` counts the cycle's steps from 0.
    fn step(&mut self, space: &mut Space<S>, number: u64) -> Result<()>;

    /// Whether the steps of each [`INTERVAL`] make the same calls.
    fn repeats(&self) -> bool {
        true
    }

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
        Ok(Self { r: system.vector()?, system, scalars, x, exponent: 0 })
    }

    /// Starts a cycle from r, to end once its length has fallen by `reduction`. It takes at least one step.
    pub fn begin(&mut self, reduction: f64) -> Result<()> {
        self.scalars.set(REDUCTION, reduction)?;
        self.scalars.update(Vectors::on(self.r.whole()), [Some(SQUARE), None])?;
        self.scalars.then(begin_cycle)
    }

    /// Records what `calls` enqueues. The scalars are settled before it, and at its end.
    pub fn record(&mut self, calls: impl FnOnce(&mut Self) -> Result<()>) -> Result<Recording> {
        self.scalars.settle()?;
        let live = self.system.queue.detached();
        let recording = live.record(|queue| {
            (self.system.queue, self.scalars.queue) = (queue.detached(), queue.detached());
            calls(self).and_then(|()| self.scalars.settle())
        });
        (self.system.queue, self.scalars.queue) = (live.detached(), live);
        recording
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
    /// The dot of any `shadow` with the new r goes to [`ABOVE`].
    pub fn advance(
        &mut self,
        direction: Option<VecView<S>>,
        image: &Buffer<S>,
        shadow: Option<&Buffer<S>>,
    ) -> Result<()> {
        self.scalars.then(find_length)?;
        let (x, v, exponent) =
            (Some(operand(self.x.as_view())), direction.map(operand), self.exponent + self.system.exponent());
        let (u, w) = (Some(image.whole()), shadow.map(Buffer::whole));
        let vectors = Vectors { x, of_x: OF_X, exponent, v, u, of_u: OF_R, w, ..Vectors::on(self.r.whole()) };
        self.scalars.update(vectors, [Some(SQUARE), shadow.map(|_| ABOVE)])
    }

    /// Judges the r that `advance` has left in a step, which `counts` as an iteration or is the second half of one.
    pub fn judge(&mut self, step: u64, counts: bool) -> Result<()> {
        let step = (step % u64::from(INTERVAL)) as Cell;
        self.scalars.then(|p| p.when(RUNNING, |p| judge(if counts { p.add(STEPS, ONE) } else { p }, step)))
    }
}
