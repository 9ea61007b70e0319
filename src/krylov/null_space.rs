//! Directions that the matrix takes to zero, which are kept out of x.

use super::exponent::exponent_of;
use super::program::ONE;
use super::scalars::{OVERLAP, Scalars, operand};
use crate::base::element::Field;
use crate::base::error::{Result, require};
use crate::op::{Factor, Join, Pointwise};
use crate::operand::buffer::Buffer;
use crate::operand::view::{MatView, VecView};
use crate::runtime::queue::Queue;

/// A rigid body has six. Each costs a dot and an update in every step.
pub(super) const MAX_NULL_VECTORS: u64 = 64;

pub(super) struct NullSpace<S> {
    /// Orthonormal.
    pub basis: Vec<Buffer<S>>,
}

impl<S> Default for NullSpace<S> {
    fn default() -> Self {
        Self { basis: Vec::new() }
    }
}

impl<S: Field> NullSpace<S> {
    /// Makes an orthonormal basis of the columns' span.
    pub async fn spanned_by(queue: &Queue, scalars: &mut Scalars<'_, S>, columns: MatView<'_, S>) -> Result<Self> {
        let mut space = Self::default();
        for j in 0..columns.ncols() {
            let (column, vector) = (columns.col(j)?, queue.zeros::<S>(columns.nrows())?);
            scalars.measure(column)?;
            let [given] = scalars.norms().await?;
            let exponent = -exponent_of::<S>(given);
            queue.pointwise(Pointwise { exponent, ..Pointwise::from(operand(column), vector.whole()) })?;
            space.project_fully(queue, scalars, (&vector).into())?;
            scalars.measure((&vector).into())?;
            let [left] = scalars.norms().await?;
            require!(
                left.is_finite() && left > S::TYPE.epsilon().sqrt(),
                "vector {j} of the null space is zero, not finite, or a combination of those before it"
            );
            queue.pointwise(Pointwise { alpha: Factor::Host(left.recip().into()), ..Pointwise::on(vector.whole()) })?;
            space.basis.push(vector);
        }
        Ok(space)
    }

    /// Takes the null space's part out of x, which the caller must be free to write.
    pub fn project(&self, queue: &Queue, scalars: &mut Scalars<S>, x: VecView<S>) -> Result<()> {
        for vector in &self.basis {
            scalars.dots(OVERLAP, vector.into(), x)?;
            scalars.then(|p| p.negated_product(OVERLAP, OVERLAP, ONE))?;
            scalars.settle()?;
            let alpha = scalars.factor(OVERLAP)?;
            queue.pointwise(Pointwise { alpha, join: Join::Add, ..Pointwise::from(vector.whole(), operand(x)) })?;
        }
        Ok(())
    }

    /// Twice, since one pass leaves the rounding of what it took out.
    pub fn project_fully(&self, queue: &Queue, scalars: &mut Scalars<S>, x: VecView<S>) -> Result<()> {
        (0..2).try_for_each(|_| self.project(queue, scalars, x))
    }
}
