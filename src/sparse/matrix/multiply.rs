//! Products of a sparse matrix with dense vectors.

use super::csr::Csr;
use super::entries::Entries;
use crate::base::element::Field;
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::op::{Factor, FusedDot, Memory, Operand, ResidualOf};
use crate::operand::scalar::Scalar;
use crate::operand::view::{VecView, VecViewMut, View, ViewMut};
use crate::runtime::queue::Queue;

impl Queue {
    /// `y = alpha * A x + beta * y`. A zero factor lets nothing of its term through. For the transpose, see [`Csr::t`].
    ///
    /// # Errors
    /// `InvalidArgument` if sizes disagree, a view is batched, or an argument is on another device.
    /// `Unsupported` if the device lacks the type, or past one of its limits.
    ///
    /// ```
    /// use wavelin::{Device, HostCsr, IndexBase};
    ///
    /// let device = Device::open().wait()?;
    /// let q = device.queue();
    /// // [2 0 1; 0 3 0]
    /// let a = HostCsr::from_parts((2, 3), &[0, 2, 3], &[0, 2, 1], &[2.0f32, 1.0, 3.0], IndexBase::Zero)?;
    /// let mut y = q.zeros(2)?;
    /// q.spmv(1.0, &a.upload(q)?, &q.upload(&[1.0, 2.0, 3.0])?, 0.0, &mut y)?;
    /// assert_eq!(q.read(&y).wait()?, [5.0, 6.0]);
    /// # wavelin::Result::<()>::Ok(())
    /// ```
    pub fn spmv<'a, S: Field>(
        &self,
        alpha: impl Into<Scalar<'a, S>>,
        a: &Csr<S>,
        x: impl Into<VecView<'a, S>>,
        beta: impl Into<Scalar<'a, S>>,
        y: impl Into<VecViewMut<'a, S>>,
    ) -> Result<()> {
        let factors = [alpha.into().erase(), beta.into().erase()];
        a.entries().multiply(self, factors, x.into().erase(), y.into().erase()).map_err(|e| e.within("spmv"))
    }

    /// As [`spmv`](Self::spmv), for each column of `x` and `y`, which may have any layouts. Row-major ones are faster.
    ///
    /// # Errors
    /// As for [`spmv`](Self::spmv).
    pub fn spmm<'a, S: Field, X: Layout, Y: Layout>(
        &self,
        alpha: impl Into<Scalar<'a, S>>,
        a: &Csr<S>,
        x: impl Into<View<'a, S, X>>,
        beta: impl Into<Scalar<'a, S>>,
        y: impl Into<ViewMut<'a, S, Y>>,
    ) -> Result<()> {
        let factors = [alpha.into().erase(), beta.into().erase()];
        a.entries().multiply(self, factors, x.into().erase(), y.into().erase()).map_err(|e| e.within("spmm"))
    }
}

impl<S: Field> Csr<S> {
    fn entries(&self) -> Entries<'_> {
        Entries { structure: &self.structure, values: Some(self.values.whole()), sources: None }
    }

    /// Enqueues a [`Residual`](crate::op::Residual) of every row, on checked vectors.
    pub(crate) fn residual(&self, queue: &Queue, system: Option<ResidualOf>, y: Operand) -> Result<()> {
        self.structure.residual(queue, self.values.whole(), system, y)
    }

    /// The shares that [`multiply_with_dot`](Self::multiply_with_dot) leaves, if this matrix allows that.
    pub(crate) fn dot_shares(&self, queue: &Queue) -> Option<u64> {
        let a = &self.structure;
        (self.nrows() > 0 && !a.may_have_long_rows).then(|| a.rows.tiles().div_ceil(a.run(queue, S::TYPE)))
    }

    /// Enqueues `y = alpha A x` and a dot with y, on checked vectors.
    pub(crate) fn multiply_with_dot(
        &self,
        queue: &Queue,
        alpha: f64,
        vectors: [Operand; 2],
        shares: Memory,
        dot: FusedDot,
    ) -> Result<()> {
        queue.submit(&[self.entries().product_with_dot(queue, Factor::Host(alpha.into()), vectors, shares, dot)])
    }
}
