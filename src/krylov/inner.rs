//! A fixed number of a method's steps, as an operator.

use std::fmt;

use parking_lot::Mutex;

use super::gauge::Gauge;
use super::program::ZERO;
use super::scalars::SIZE;
use super::space::{Method, Space};
use super::tolerance::Norm;
use crate::base::element::Field;
use crate::base::error::{Result, require};
use crate::op::Pointwise;
use crate::operand::buffer::Buffer;
use crate::operand::view::{MatView, VecView, VecViewMut};
use crate::runtime::queue::Queue;
use crate::sparse::Operator;

/// Any key will do for the right-hand side by which the system's sizes are found.
const PROBE: u32 = 0x3456_789a;

/// Some steps of an iterative solve from zero, as an [`Operator`]. [`Krylov::into_operator`](crate::Krylov::into_operator)
/// makes one.
///
/// It is not a linear map, so of the methods only [FGMRES](crate::Krylov::fgmres) can take it as a preconditioner.
/// Applying it only enqueues, but cannot be recorded.
pub struct InnerSolve<'a, S: Field> {
    steps: u64,
    x: Buffer<S>,
    /// One thread enqueues all of its steps before another starts.
    parts: Mutex<(Space<'a, S>, Box<dyn Method<S>>)>,
}

impl<'a, S: Field> InnerSolve<'a, S> {
    /// `x` is zero, and is the space's.
    pub(super) async fn new(
        queue: &Queue,
        (mut space, method): (Space<'a, S>, Box<dyn Method<S>>),
        mut x: Buffer<S>,
        null_space: Option<MatView<'a, S>>,
        steps: u64,
    ) -> Result<Self> {
        let b = queue.zeros::<S>(x.len())?;
        queue.pointwise(Pointwise { jitter: PROBE, ..Pointwise::from(space.scalars.ones(b.len())?, b.whole()) })?;
        let vectors = ((&b).into(), (&mut x).into());
        if let Some(mut gauge) = Gauge::new(queue, &mut space, vectors, null_space, Norm::Plain).await? {
            let first = gauge.check(&mut space, None).await?;
            require!(first.is_finite(), "the matrix holds NaN or infinity");
            gauge.scale(&mut space, &first, false).await?;
        }
        // x stays in the method's own units.
        space.exponent = -space.system.exponent();
        Ok(Self { steps, x, parts: Mutex::new((space, method)) })
    }

    fn enqueue(&self, queue: &Queue, b: VecView<S>, y: VecViewMut<S>) -> Result<()> {
        queue.check_live("an inner solve")?;
        queue.check_owner("the operator", self.x.device)?;
        let (n, (space, method)) = (self.x.len(), &mut *self.parts.lock());
        let (given, y) = (queue.columns("x", b.erase(), n)?, queue.columns("y", y.erase(), n)?);
        space.enqueue_on(queue);
        space.scalars.find_size(b)?;
        let below = Some(space.scalars.repeated(SIZE, n)?);
        queue.pointwise(Pointwise { below, ..Pointwise::from(given, space.r.whole()) })?;
        queue.copy_bits(&space.scalars.repeated(ZERO, n)?, &self.x.whole())?;
        space.begin(S::TYPE.epsilon())?;
        method.begin(space)?;
        (0..self.steps).try_for_each(|number| method.step(space, number))?;
        method.end(space)?;
        space.scalars.settle()?;
        let (alpha, exponent) = (space.scalars.factor(SIZE)?, space.system.exponent());
        queue.pointwise(Pointwise { alpha, exponent, ..Pointwise::from(self.x.whole(), y) })
    }
}

impl<S: Field> Operator<S> for InnerSolve<'_, S> {
    fn shape(&self) -> (u64, u64) {
        (self.x.len(), self.x.len())
    }

    fn apply(&self, queue: &Queue, x: VecView<'_, S>, y: VecViewMut<'_, S>) -> Result<()> {
        self.enqueue(queue, x, y).map_err(|e| e.within("inner solve"))
    }
}

impl<S: Field> fmt::Debug for InnerSolve<'_, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("InnerSolve").field("steps", &self.steps).finish_non_exhaustive()
    }
}
