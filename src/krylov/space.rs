//! What the methods share: the system, its scalars on the device, and the steps that all of them take.
//!
//! A solve is a series of cycles. Each starts from the true residual, scaled to about unit length so that
//! no square overflows, and runs until the device clears [`RUNNING`]. From then on every factor of an update is
//! zero, which freezes x however many more steps the host has enqueued.

use super::program::{Cell, ONE, Program, ZERO};
use crate::backend::{Arithmetic, Op, Operand};
use crate::buffer::Buffer;
use crate::element::Field;
use crate::error::Result;
use crate::layout::VecLayout;
use crate::operator::Operator;
use crate::pending::Pending;
use crate::queue::Queue;
use crate::view::{VecView, VecViewMut};

/// Numbers the named cells from `$first` on.
macro_rules! cells {
    ($first:expr, $(#[$doc:meta])* $visibility:vis $name:ident, $($rest:tt)*) => {
        $(#[$doc])* $visibility const $name: Cell = $first;
        cells!($name + 1, $($rest)*);
    };
    ($first:expr,) => {};
}
pub(super) use cells;

cells! {
    ONE + 1,
    HALF,
    EPSILON,
    RTOL,
    B_NORM,
    /// 1 while steps take effect.
    pub(super) RUNNING,
    /// The steps of this cycle that did.
    pub(super) STEPS,
    /// The true relative residual at the start of the cycle, and whether it is within the tolerance.
    RELATIVE,
    CONVERGED,
    /// The method's own figure, the one at which the cycle ends, and whether it has got there.
    ESTIMATE,
    AIM,
    REACHED,
    /// What the cycle's residual was divided by.
    pub(super) SCALE,
    /// That over b's norm.
    GAIN,
    /// The squared length of the scaled residual.
    pub(super) SQUARE,
    /// [`Space::advance`] takes a step of `ABOVE / BELOW`, which it leaves in `LENGTH`.
    pub(super) ABOVE,
    pub(super) BELOW,
    pub(super) LENGTH,
    /// The factors of the next updates of x and of a residual.
    pub(super) OF_X,
    pub(super) OF_R,
    pub(super) TEMPORARY,
    /// A method's own cells start here.
    pub(super) FREE,
}

pub(super) type GlobalSum<'a, S> = Box<dyn FnMut(&Queue, VecViewMut<'_, S>) -> Result<()> + Send + 'a>;

/// One of the iterations. It only ever enqueues.
pub(super) trait Method<S: Field>: Send {
    /// Starts a cycle from [`Space::r`].
    fn begin(&mut self, space: &mut Space<S>) -> Result<()>;

    fn step(&mut self, space: &mut Space<S>) -> Result<()>;

    /// Brings x up to date at the end of a cycle.
    fn end(&mut self, _: &mut Space<S>) -> Result<()> {
        Ok(())
    }
}

/// What the host sees of the device's scalars.
#[derive(Clone, Copy, Debug)]
pub(super) struct Look {
    pub running: bool,
    pub steps: u64,
    pub relative: f64,
    pub converged: bool,
    pub estimate: f64,
    pub reached: bool,
}

pub(super) struct Scalars<'a, S: Field> {
    queue: &'a Queue,
    cells: Buffer<S>,
    global_sum: Option<GlobalSum<'a, S>>,
}

impl<'a, S: Field> Scalars<'a, S> {
    pub fn new(queue: &'a Queue, count: Cell, rtol: f64, global_sum: Option<GlobalSum<'a, S>>) -> Result<Self> {
        let mut cells = vec![S::ZERO; count as usize];
        for (cell, value) in
            [(ONE, 1.0), (HALF, 0.5), (EPSILON, S::TYPE.epsilon()), (RTOL, rtol.min(S::TYPE.largest()))]
        {
            cells[cell as usize] = S::narrow(value);
        }
        Ok(Self { queue, cells: queue.upload(&cells)?, global_sum })
    }

    pub fn cells(&self) -> &Buffer<S> {
        &self.cells
    }

    pub fn get(&self, cell: Cell) -> Result<VecView<'_, S>> {
        self.cells.view(VecLayout::dense(1).offset(cell.into()))
    }

    pub fn run(&self, program: &Operand) -> Result<()> {
        self.queue
            .backend()
            .submit(&[Op::Arithmetic(Arithmetic { cells: self.cells.whole(), program: program.clone() })])
    }

    /// The inner products of a batch, over every process, into the cells from `first` on.
    pub fn dots(&mut self, first: Cell, x: VecView<S>, y: VecView<S>) -> Result<()> {
        let layout = VecLayout::dense(x.batch_count()).offset(first.into());
        self.queue.dotc(x, y, self.cells.view_mut(layout)?)?;
        self.sum(layout)
    }

    /// The sum of each process's norm of x, which is within a modest factor of the whole norm.
    fn size(&mut self, cell: Cell, x: VecView<S>) -> Result<()> {
        // A norm is real, and goes into the cell's real part.
        let parts = S::TYPE.size() / S::TYPE.real().size();
        let mut reals = Buffer::<S::Real>::new(self.cells.memory.clone(), self.cells.device, self.cells.len() * parts);
        self.queue.nrm2(x, reals.view_mut(VecLayout::dense(1).offset(u64::from(cell) * parts))?)?;
        self.sum(VecLayout::dense(1).offset(cell.into()))
    }

    fn sum(&mut self, layout: VecLayout) -> Result<()> {
        self.global_sum.as_mut().map_or(Ok(()), |sum| sum(self.queue, self.cells.view_mut(layout)?))
    }

    pub fn look(&self) -> Pending<'static, Look> {
        Pending::start(|| {
            Ok(self.queue.read(self.cells.view(VecLayout::dense(SCALE.into()))?).and_then(|cells| {
                let [running, steps, relative, converged, estimate, reached] =
                    [RUNNING, STEPS, RELATIVE, CONVERGED, ESTIMATE, REACHED]
                        .map(|cell| cells[cell as usize].widen().re);
                let [running, converged, reached] = [running, converged, reached].map(|flag| flag == 1.0);
                Ok(Look { running, steps: steps as u64, relative, converged, estimate, reached })
            }))
        })
    }
}

/// The operators of a solve.
#[derive(Clone, Copy)]
pub(super) struct System<'a, S> {
    pub queue: &'a Queue,
    pub matrix: &'a dyn Operator<S>,
    pub preconditioner: Option<&'a dyn Operator<S>>,
}

impl<S: Field> System<'_, S> {
    pub fn vector(&self) -> Result<Buffer<S>> {
        self.queue.zeros(self.matrix.shape().0)
    }

    pub fn multiply(&self, x: VecView<S>, y: &mut Buffer<S>) -> Result<()> {
        self.matrix.apply(self.queue, x, y.into())
    }

    /// The preconditioned x, which is in `room` unless there is no preconditioner.
    pub fn precondition<'v>(&self, x: VecView<'v, S>, room: &'v mut Buffer<S>) -> Result<VecView<'v, S>> {
        let Some(preconditioner) = self.preconditioner else { return Ok(x) };
        preconditioner.apply(self.queue, x, room.into())?;
        Ok((&*room).into())
    }
}

pub(super) struct Space<'a, S: Field> {
    pub system: System<'a, S>,
    pub scalars: Scalars<'a, S>,
    b: VecView<'a, S>,
    pub x: VecViewMut<'a, S>,
    /// The scaled residual.
    pub r: Buffer<S>,
    invert_scale: Operand,
    begin_cycle: Operand,
    find_length: Operand,
    /// For a step that counts as an iteration, and for the second half of one.
    judge: [Operand; 2],
}

/// Clears [`RUNNING`] unless `cell` is finite and not zero.
pub(super) fn require_usable(program: &mut Program, cell: Cell) -> &mut Program {
    program.set(RUNNING, ZERO).when(cell, |p| p.is_finite(RUNNING, cell))
}

/// Estimates the residual from [`SQUARE`], and ends the cycle if that is small enough or not finite.
pub(super) fn judge(program: &mut Program) -> &mut Program {
    program.root(ESTIMATE, SQUARE).multiply(ESTIMATE, ESTIMATE, GAIN).is_at_most(REACHED, ESTIMATE, AIM);
    program.is_finite(RUNNING, ESTIMATE).subtract_product(RUNNING, REACHED, ONE)
}

fn begin_cycle(p: &mut Program) -> &mut Program {
    p.set(GAIN, ZERO).when(SCALE, |p| p.divide(GAIN, SCALE, B_NORM)).set(AIM, RTOL);
    judge(p).set(RELATIVE, ESTIMATE).set(CONVERGED, REACHED).set(STEPS, ZERO);
    // A cycle should gain something, but its recurrence means nothing below the rounding of its start.
    p.multiply(TEMPORARY, RELATIVE, HALF).is_at_most(OF_R, TEMPORARY, AIM).when(OF_R, |p| p.set(AIM, TEMPORARY));
    p.multiply(TEMPORARY, RELATIVE, EPSILON).is_at_most(OF_R, AIM, TEMPORARY).when(OF_R, |p| p.set(AIM, TEMPORARY))
}

fn find_length(p: &mut Program) -> &mut Program {
    p.set(OF_X, ZERO).set(OF_R, ZERO).when(RUNNING, |p| require_usable(p.divide(LENGTH, ABOVE, BELOW), LENGTH));
    p.when(RUNNING, |p| p.multiply(OF_X, LENGTH, SCALE).negated_product(OF_R, LENGTH, ONE))
}

impl<'a, S: Field> Space<'a, S> {
    pub fn new(
        system: System<'a, S>,
        scalars: Scalars<'a, S>,
        b: VecView<'a, S>,
        x: VecViewMut<'a, S>,
    ) -> Result<Self> {
        let (q, zero, one) = (system.queue, S::ZERO, S::ONE);
        let mut space = Self {
            system,
            scalars,
            b,
            x,
            r: system.vector()?,
            invert_scale: Program::upload(q, |p| p.set(OF_R, ZERO).when(SCALE, |p| p.divide(OF_R, ONE, SCALE)))?,
            begin_cycle: Program::upload(q, begin_cycle)?,
            find_length: Program::upload(q, find_length)?,
            judge: [
                Program::upload(q, |p| p.when(RUNNING, |p| judge(p.add(STEPS, ONE))))?,
                Program::upload(q, |p| p.when(RUNNING, judge))?,
            ],
        };
        let norm = Program::upload(q, |p| {
            p.root(B_NORM, SQUARE).multiply(B_NORM, B_NORM, SCALE).set(OF_X, ZERO).when(B_NORM, |p| p.set(OF_X, ONE))
        })?;
        q.axpby(one, b, zero, &mut space.r)?;
        space.normalise()?;
        space.scalars.run(&norm)?;
        // For a zero b no residual is small in proportion, but the answer is known.
        q.axpby(zero, b, space.scalars.get(OF_X)?, &mut space.x)?;
        Ok(space)
    }

    /// Divides r by [`SCALE`], and leaves its squared length in [`SQUARE`].
    fn normalise(&mut self) -> Result<()> {
        self.scalars.size(SCALE, (&self.r).into())?;
        self.scalars.run(&self.invert_scale)?;
        self.system.queue.axpby(S::ZERO, self.b, self.scalars.get(OF_R)?, &mut self.r)?;
        self.scalars.dots(SQUARE, (&self.r).into(), (&self.r).into())
    }

    /// Starts a cycle from the true residual, or finds that none is needed.
    pub fn restart(&mut self) -> Result<()> {
        self.system.multiply(self.x.as_view(), &mut self.r)?;
        self.system.queue.axpby(S::ONE, self.b, S::narrow(-1.0), &mut self.r)?;
        self.normalise()?;
        self.scalars.run(&self.begin_cycle)
    }

    /// Moves x along `direction`, or along r if there is none, and r along `image`, which is A times that.
    pub fn advance(&mut self, direction: Option<VecView<S>>, image: &Buffer<S>, counts: bool) -> Result<()> {
        let (q, one) = (self.system.queue, S::ONE);
        self.scalars.run(&self.find_length)?;
        q.axpby(self.scalars.get(OF_X)?, direction.unwrap_or((&self.r).into()), one, &mut self.x)?;
        q.axpby(self.scalars.get(OF_R)?, image, one, &mut self.r)?;
        self.scalars.dots(SQUARE, (&self.r).into(), (&self.r).into())?;
        self.scalars.run(&self.judge[usize::from(!counts)])
    }
}
