//! What the methods share: the system, x, the residual, and the steps that all of them take.
//!
//! A solve is a series of cycles. Each starts from the true residual, scaled to about unit length so that
//! no square overflows, and runs until the device clears [`RUNNING`]. From then on every factor of an update is
//! zero, which freezes x however many more steps the host has enqueued.

use super::places::Places;
use super::program::{Cell, ONE, Program, ZERO};
use super::scalars::{
    ABOVE, AIM, BELOW, GlobalSum, HISTORY, INTERVAL, LENGTH, OF_R, OF_X, REACHED, REDUCTION, RUNNING, SQUARE, START,
    STEPS, Scalars, operand,
};
use super::system::System;
use crate::base::element::Field;
use crate::base::error::Result;
use crate::op::{Join, Operand, Pointwise, Vectors};
use crate::operand::buffer::Buffer;
use crate::operand::view::VecView;
use crate::runtime::queue::Queue;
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
    /// The solve is free to write it.
    x: Operand,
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
    /// For a method with this many cells. `others` are the caller's vectors beside x.
    pub fn new(
        system: System<'a, S>,
        cells: Cell,
        global_sum: Option<GlobalSum<'a, S>>,
        x: Operand,
        others: &[Operand],
    ) -> Result<Self> {
        let queue = &system.queue;
        let product_shares = system.matrix.as_csr().and_then(|matrix| matrix.dot_shares(queue)).unwrap_or(0);
        let places = Places::new(queue, &[std::slice::from_ref(&x), others].concat(), cells, product_shares);
        let scalars = Scalars::new(queue, system.vector_of(places.size())?, places, global_sum)?;
        Ok(Self { r: system.vector()?, system, scalars, x, exponent: 0 })
    }

    /// Starts a cycle from r, to end once its length has fallen by `reduction`. It takes at least one step.
    pub fn begin(&mut self, reduction: f64) -> Result<()> {
        self.scalars.set(REDUCTION, reduction)?;
        self.scalars.update(Vectors::on(self.r.whole()), [Some(SQUARE), None])?;
        self.scalars.then(begin_cycle)
    }

    pub fn enqueue_on(&mut self, queue: &Queue) {
        (self.system.queue, self.scalars.queue) = (queue.detached(), queue.detached());
    }

    /// Records what `calls` enqueues. The scalars are settled before it, and at its end.
    pub fn record(&mut self, calls: impl FnOnce(&mut Self) -> Result<()>) -> Result<Recording> {
        self.scalars.settle()?;
        let live = self.system.queue.detached();
        let recording = live.record(|queue| {
            self.enqueue_on(queue);
            calls(self).and_then(|()| self.scalars.settle())
        });
        self.enqueue_on(&live);
        recording
    }

    /// Adds [`OF_X`] times one of the method's directions to x.
    pub fn correct(&self, direction: VecView<S>) -> Result<()> {
        self.system.queue.pointwise(Pointwise {
            alpha: self.scalars.factor(OF_X)?,
            exponent: self.exponent + self.system.exponent(),
            join: Join::Add,
            ..Pointwise::from(operand(direction), self.x.clone())
        })
    }

    /// The update that moves x along `direction`, or along r if there is none, and r along `image`.
    pub fn moves(&self, direction: Option<VecView<S>>, image: &Buffer<S>) -> Vectors {
        let (x, v, exponent) = (Some(self.x.clone()), direction.map(operand), self.exponent + self.system.exponent());
        Vectors { x, of_x: OF_X, exponent, v, u: Some(image.whole()), of_u: OF_R, ..Vectors::on(self.r.whole()) }
    }

    /// Makes those [moves](Self::moves) by `ABOVE / BELOW`, where `image` is the matrix times the direction.
    /// The dot of any `shadow` with the new r goes to [`ABOVE`].
    pub fn advance(
        &mut self,
        direction: Option<VecView<S>>,
        image: &Buffer<S>,
        shadow: Option<&Buffer<S>>,
    ) -> Result<()> {
        self.scalars.then(find_length)?;
        let vectors = Vectors { w: shadow.map(Buffer::whole), ..self.moves(direction, image) };
        self.scalars.update(vectors, [Some(SQUARE), shadow.map(|_| ABOVE)])
    }

    /// Judges the r that `advance` has left in a step, which `counts` as an iteration or is the second half of one.
    pub fn judge(&mut self, step: u64, counts: bool) -> Result<()> {
        let step = (step % u64::from(INTERVAL)) as Cell;
        self.scalars.then(|p| p.when(RUNNING, |p| judge(if counts { p.add(STEPS, ONE) } else { p }, step)))
    }
}
