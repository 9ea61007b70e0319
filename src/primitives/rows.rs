//! The routines that reduce each row of a matrix: softmax, RMS norm and argmax.

use super::operands::{check_one_or_each, check_same_size, one_for_each_row, span_limit};
use super::passes::Rows;
use crate::base::element::{Element, Storable};
use crate::base::error::{Result, error, require};
use crate::base::shape::Axis;
use crate::op::{Operand, RowFormula};
use crate::operand::argument::Argument;
use crate::operand::view::{MatView, MatViewMut, VecView, VecViewMut};
use crate::runtime::queue::Queue;
use crate::sparse::Index;

/// Every column of such a row fits every type of id.
const MAX_ARGMAX_WIDTH: u64 = 1 << 31;

impl Queue {
    /// `y[i][j] = exp(x[i][j] - max) / sum over k of exp(x[i][k] - max)`, where `max` is the largest element of row `i`.
    ///
    /// An element of `-inf` is a mask, and gives exactly 0. A row that has a NaN or `+inf`, or nothing but masks,
    /// gives a row of NaN. The arithmetic is in f32. Empty operands write nothing.
    ///
    /// # Errors
    /// `InvalidArgument` if sizes differ or an argument is on another device.
    ///
    /// ```
    /// use wavelin::{Device, MatLayout};
    ///
    /// let device = Device::open().wait()?;
    /// let q = device.queue();
    /// let (x, mut y) = (q.upload(&[900.0f32, f32::NEG_INFINITY, 900.0])?, q.zeros::<f32>(3)?);
    /// let row = MatLayout::row_major(1, 3);
    /// q.softmax_rows(x.view(row)?, y.view_mut(row)?)?;
    /// let y = q.read(&y).wait()?;
    /// assert!((y[0] - 0.5).abs() < 1e-6 && y[1] == 0.0 && y[2] == y[0]);
    /// # wavelin::Result::<()>::Ok(())
    /// ```
    pub fn softmax_rows<'a, X: Element<Compute = f32>, Y: Element<Compute = f32>>(
        &self,
        x: impl Into<MatView<'a, X>>,
        y: impl Into<MatViewMut<'a, Y>>,
    ) -> Result<()> {
        softmax(self, x.into().erase(), y.into().erase()).map_err(|e| e.within("softmax_rows"))
    }

    /// `y[i][j] = x[i][j] / sqrt(eps + mean over k of x[i][k]²) * weight[j]`.
    ///
    /// The arithmetic is in f32, at a scale that keeps the squares from overflowing or vanishing. A row that has a
    /// NaN or an infinity gives a row of NaN, as does a row of zeros with an eps of zero. For a batch, `weight` is
    /// one vector or one for each entry. Empty operands write nothing.
    ///
    /// # Errors
    /// `InvalidArgument` if sizes differ, `eps` is negative or not finite, or an argument is on another device.
    ///
    /// ```
    /// use wavelin::{Device, MatLayout};
    ///
    /// let device = Device::open().wait()?;
    /// let q = device.queue();
    /// let (x, weight) = (q.upload(&[3e30f32, -3e30])?, q.upload(&[1.0f32, 2.0])?);
    /// let (row, mut y) = (MatLayout::row_major(1, 2), q.zeros::<f32>(2)?);
    /// q.rms_norm_rows(x.view(row)?, 1e-5, &weight, y.view_mut(row)?)?;
    /// let y = q.read(&y).wait()?;
    /// assert!((y[0] - 1.0).abs() < 1e-5 && (y[1] + 2.0).abs() < 1e-5);
    /// # wavelin::Result::<()>::Ok(())
    /// ```
    pub fn rms_norm_rows<'a, X: Element<Compute = f32>, W: Element<Compute = f32>, Y: Element<Compute = f32>>(
        &self,
        x: impl Into<MatView<'a, X>>,
        eps: f32,
        weight: impl Into<VecView<'a, W>>,
        y: impl Into<MatViewMut<'a, Y>>,
    ) -> Result<()> {
        rms_norm(self, x.into().erase(), eps, weight.into().erase(), y.into().erase())
            .map_err(|e| e.within("rms_norm_rows"))
    }

    /// `ids[i] = the first j at which x[i][j] is largest`. NaN counts as the largest, and the two zeros are equal.
    ///
    /// For a batch, the ids are a vector for each entry, or one vector that has those one after another. They stay on
    /// the device, where [`gather_rows`](Self::gather_rows) can take them. A matrix with no rows writes nothing.
    ///
    /// # Errors
    /// `InvalidArgument` if the rows are empty, there is not one id for each, or an argument is on another device.
    /// `Unsupported` if they have more than 2³¹ elements.
    ///
    /// ```
    /// use wavelin::{Device, MatLayout};
    ///
    /// let device = Device::open().wait()?;
    /// let q = device.queue();
    /// let (x, mut ids) = (q.upload(&[1.0f32, 7.0, 7.0, -3.0, -2.0, -1.0])?, q.zeros::<u32>(2)?);
    /// q.argmax_rows(x.view(MatLayout::row_major(2, 3))?, &mut ids)?;
    /// assert_eq!(q.read(&ids).wait()?, [1, 2]);
    /// # wavelin::Result::<()>::Ok(())
    /// ```
    pub fn argmax_rows<'a, X: Element<Compute = f32>, I: Storable + Index>(
        &self,
        x: impl Into<MatView<'a, X>>,
        ids: impl Into<VecViewMut<'a, I>>,
    ) -> Result<()> {
        argmax(self, x.into().erase(), ids.into().erase()).map_err(|e| e.within("argmax_rows"))
    }
}

fn input(queue: &Queue, name: &str, argument: Argument) -> Result<Operand> {
    queue.check_input(name, &argument).map(|()| argument.operand)
}

fn submit(queue: &Queue, rows: &Rows) -> Result<()> {
    if rows.x.shape.is_empty() { Ok(()) } else { queue.submit(&rows.ops(queue, span_limit(queue))?) }
}

fn softmax(queue: &Queue, x: Argument, y: Argument) -> Result<()> {
    let (x, y) = (input(queue, "x", x)?, input(queue, "y", y)?);
    check_same_size(("x", &x), ("y", &y))?;
    submit(queue, &Rows { formula: RowFormula::Softmax, x, y })
}

fn rms_norm(queue: &Queue, x: Argument, eps: f32, weight: Argument, y: Argument) -> Result<()> {
    let (x, weight, y) = (input(queue, "x", x)?, input(queue, "weight", weight)?, input(queue, "y", y)?);
    check_same_size(("x", &x), ("y", &y))?;
    let ([count, m, n], along) = (x.shape.sizes(), weight.shape.rows);
    require!(along.len == n, "weight has {} elements but x has {n} columns; they must match", along.len);
    check_one_or_each(("weight", &weight), ("x", &x))?;
    require!(eps.is_finite() && eps >= 0.0, "eps is {eps}; it must be finite and not negative");
    let weight = weight.reshaped(weight.shape.spread(count, Axis { len: m, stride: 0 }, along));
    submit(queue, &Rows { formula: RowFormula::RmsNorm { eps, weight }, x, y })
}

fn argmax(queue: &Queue, x: Argument, ids: Argument) -> Result<()> {
    let x = input(queue, "x", x)?;
    let (y, n) = (one_for_each_row(queue.own("ids", ids)?, ("x", &x))?, x.shape.cols.len);
    require!(n > 0 || y.shape.is_empty(), "x is {}, and an empty row has no largest element", x.shape);
    if n > MAX_ARGMAX_WIDTH {
        return Err(error!(Unsupported, "x has {n} columns, but the limit is {MAX_ARGMAX_WIDTH}"));
    }
    submit(queue, &Rows { formula: RowFormula::Argmax, x, y })
}
