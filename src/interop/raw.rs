//! Where a view's elements lie, for the caller's own kernels.

use crate::base::element::Storable;
use crate::base::error::{Result, require};
use crate::base::layout::Layout;
use crate::op::Memory;
use crate::operand::view::View;
use crate::runtime::queue::Queue;

/// Element `(i, j)` of a view is number `offset + i * row_stride + j * col_stride` of `memory`, counted in elements.
/// A vector is one column. Write through it only if it came from a [`ViewMut`](crate::ViewMut).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RawView<M> {
    /// The whole buffer, or the address of its start.
    pub memory: M,
    /// The position of the view's first element.
    pub offset: u64,
    /// The number of rows, which is a vector's length.
    pub nrows: u64,
    /// The number of columns.
    pub ncols: u64,
    /// The distance from one row to the next. It may be negative or zero.
    pub row_stride: i64,
    /// The distance from one column to the next.
    pub col_stride: i64,
}

impl<M> RawView<M> {
    pub(super) fn new<T: Storable, L: Layout>(
        queue: &Queue,
        view: View<T, L>,
        lend: impl FnOnce(&Memory) -> M,
    ) -> Result<Self> {
        queue.check_live("raw_view")?;
        let operand = queue.own("raw_view: the view", view.erase())?;
        let (shape, count) = (operand.shape, operand.shape.count());
        require!(count == 1, "raw_view: the view is a batch of {count}; take one entry at a time");
        require!(!operand.conj, "raw_view: the view is conjugated, which its memory does not show; copy it first");
        let [(nrows, row_stride), (ncols, col_stride)] = [shape.rows, shape.cols].map(|axis| (axis.len, axis.stride));
        Ok(Self { memory: lend(&operand.memory), offset: shape.start, nrows, ncols, row_stride, col_stride })
    }
}
