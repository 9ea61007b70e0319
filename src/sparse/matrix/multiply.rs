//! Products of a sparse matrix with dense vectors.

use super::csr::Csr;
use super::structure::Structure;
use super::teams::Share;
use crate::base::element::Field;
use crate::base::error::{Result, require};
use crate::base::layout::Layout;
use crate::op::blocks::{MAX_LEN, panel_width, stretches};
use crate::op::{Factor, Op, Operand, Residual, ResidualOf, Spmm};
use crate::operand::argument::Argument;
use crate::operand::scalar::{Scalar, Term};
use crate::operand::view::{VecView, VecViewMut, View, ViewMut};
use crate::runtime::queue::Queue;

impl Queue {
    /// `y = alpha * A x + beta * y`. A zero factor lets nothing of its term through.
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
        enqueue(self, &a.structure, a.values.whole(), factors, x.into().erase(), y.into().erase())
            .map_err(|e| e.within("spmv"))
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
        enqueue(self, &a.structure, a.values.whole(), factors, x.into().erase(), y.into().erase())
            .map_err(|e| e.within("spmm"))
    }
}

fn enqueue(
    queue: &Queue,
    a: &Structure,
    values: Operand,
    [alpha, beta]: [Term; 2],
    x: Argument,
    y: Argument,
) -> Result<()> {
    queue.check_owner("the matrix", a.device)?;
    queue.check_type("the matrix", values.ty)?;
    let factors = [alpha.check(queue, "alpha", [1; 3])?, beta.check(queue, "beta", [1; 3])?];
    let (x, y) = (queue.columns("x", x, a.ncols)?, queue.columns("y", y, a.rows.count)?);
    require!(x.shape.cols.len == y.shape.cols.len, "x is {} but y is {}; their columns must match", x.shape, y.shape);
    let mut ops = Vec::with_capacity(2);
    a.multiply(queue, Some(values), factors, &x, &y, &mut ops)?;
    queue.submit(&ops)
}

impl<S: Field> Csr<S> {
    /// Enqueues a [`Residual`] of every row, on checked vectors.
    pub(crate) fn residual(&self, queue: &Queue, system: Option<ResidualOf>, y: Operand) -> Result<()> {
        let (a, values) = (&self.structure, self.values.whole());
        queue.check_owner("the matrix", a.device)?;
        if y.shape.is_empty() {
            return Ok(());
        }
        let ops = a.teams.shares(queue, 1)?.map(|Share { list, longest, team }| {
            let (rows, values, system, y) = (a.rows.clone(), values.clone(), system.clone(), y.clone());
            Op::Residual(Box::new(Residual { rows, values, list, longest, team, system, y }))
        });
        queue.submit(&ops.collect::<Vec<_>>())
    }
}

impl Structure {
    /// The ops of a checked product. Without `values`, every entry is 1.
    pub(super) fn multiply(
        &self,
        queue: &Queue,
        values: Option<Operand>,
        [alpha, beta]: [Factor; 2],
        x: &Operand,
        y: &Operand,
        ops: &mut Vec<Op>,
    ) -> Result<()> {
        if y.shape.is_empty() {
            return Ok(());
        }
        let width = panel_width(MAX_LEN / self.rows.count, queue.info().max_view_bytes, [x, y]);
        for columns in stretches(0..y.shape.cols.len, width) {
            let side_by_side = if x.shape.cols.gap() == 1 { columns.end - columns.start } else { 1 };
            ops.extend(self.teams.shares(queue, side_by_side)?.map(|Share { list, longest, team }| {
                Op::Spmm(Spmm {
                    rows: self.rows.clone(),
                    values: values.clone(),
                    list,
                    longest,
                    team,
                    alpha: alpha.clone(),
                    beta: beta.clone(),
                    x: x.columns(columns.clone()),
                    y: y.columns(columns.clone()),
                })
            }));
        }
        Ok(())
    }
}
