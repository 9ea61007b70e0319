//! The product of two operands, element by element.

use super::operands::{check_same_size, span_limit};
use crate::base::element::{Element, Real};
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::base::shape::{Axis, Shape};
use crate::op::blocks::{block_size, blocks, check_count};
use crate::op::{Multiply, Op, Operand};
use crate::operand::argument::Argument;
use crate::operand::view::{View, ViewMut};
use crate::runtime::queue::Queue;

impl Queue {
    /// `z[i][j] = x[i][j] * y[i][j]`, on vectors or matrices of one size. A stride of 0 repeats an input.
    ///
    /// The three may differ in type. The product is rounded to their compute type, and then as
    /// [`convert`](Self::convert) rounds. Empty operands write nothing.
    ///
    /// # Errors
    /// `InvalidArgument` if sizes differ or an argument is on another device. `Unsupported` if the device lacks the type.
    ///
    /// ```
    /// use wavelin::{Device, MatLayout};
    ///
    /// let device = Device::open().wait()?;
    /// let q = device.queue();
    /// let (x, y) = (q.upload(&[1.0f32, 2.0, 3.0, 4.0])?, q.upload(&[10.0f32, -1.0])?);
    /// let (square, each_row) = (MatLayout::row_major(2, 2), MatLayout::strided(2, 2, 0, 1));
    /// let mut z = q.zeros::<f32>(4)?;
    /// q.multiply(x.view(square)?, y.view(each_row)?, z.view_mut(square)?)?;
    /// assert_eq!(q.read(&z).wait()?, [10.0, -2.0, 30.0, -4.0]);
    /// # wavelin::Result::<()>::Ok(())
    /// ```
    pub fn multiply<'a, S, X, Y, Z, L>(
        &self,
        x: impl Into<View<'a, X, L>>,
        y: impl Into<View<'a, Y, L>>,
        z: impl Into<ViewMut<'a, Z, L>>,
    ) -> Result<()>
    where
        S: Real,
        X: Element<Compute = S>,
        Y: Element<Compute = S>,
        Z: Element<Compute = S>,
        L: Layout,
    {
        multiply(self, x.into().erase(), y.into().erase(), z.into().erase()).map_err(|e| e.within("multiply"))
    }
}

fn multiply(queue: &Queue, x: Argument, y: Argument, z: Argument) -> Result<()> {
    [("x", &x), ("y", &y), ("z", &z)].into_iter().try_for_each(|(name, it)| queue.check_input(name, it))?;
    check_same_size(("x", &x.operand), ("y", &y.operand))?;
    check_same_size(("x", &x.operand), ("z", &z.operand))?;
    if z.operand.shape.is_empty() {
        return Ok(());
    }
    let operands = in_long_rows([x.operand, y.operand, z.operand]);
    let sizes = operands[2].shape.sizes();
    let block = block_size(sizes, span_limit(queue), |_| operands.iter().map(Operand::byte_strides));
    check_count(sizes, block)?;
    let op = |block: [_; 3]| {
        let [x, y, z] = operands.each_ref().map(|operand| operand.part(block.clone()));
        Op::Multiply(Multiply { x, y, z })
    };
    queue.submit(&Vec::from_iter(blocks(sizes, block).map(op)))
}

/// The same elements in the order of the last operand's memory, with axes merged where they follow on in all three.
fn in_long_rows(mut operands: [Operand; 3]) -> [Operand; 3] {
    let mut axes = [0, 1, 2].map(|axis| operands.each_ref().map(|operand| operand.shape.axes()[axis]));
    axes.sort_by_key(|[.., of_last]| of_last.gap());
    let follows_on = |(inner, outer): (&Axis, &Axis)| inner.stride.checked_mul(inner.len as i64) == Some(outer.stride);
    let mut merged: Vec<[Axis; 3]> = Vec::with_capacity(3);
    for outer in axes {
        match merged.last_mut() {
            Some(inner) if inner.iter().zip(&outer).all(follows_on) => {
                inner.iter_mut().for_each(|axis| axis.len *= outer[0].len);
            }
            _ => merged.push(outer),
        }
    }
    merged.resize(3, [Axis::UNIT; 3]);
    for (i, operand) in operands.iter_mut().enumerate() {
        operand.shape = Shape { batch: merged[2][i], rows: merged[1][i], cols: merged[0][i], ..operand.shape };
    }
    operands
}
