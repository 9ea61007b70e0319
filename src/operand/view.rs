//! A buffer seen through a layout, checked once.

use std::marker::PhantomData;
use std::ops::{Bound, Range, RangeBounds};

use super::argument::Argument;
use super::buffer::Buffer;
use crate::base::element::Storable;
use crate::base::error::{Result, require};
use crate::base::layout::{Layout, MatLayout, VecLayout};
use crate::base::shape::{Axis, Shape};
use crate::op::Operand;

/// An input: part of a buffer, known to lie inside it. Transposing, reversing and cutting are free.
#[derive(Clone, Copy, Debug)]
pub struct View<'a, T: Storable, L> {
    buffer: &'a Buffer<T>,
    shape: Shape,
    /// The second batch axis, along which all of `shape` is repeated.
    outer: Axis,
    conj: bool,
    layout: PhantomData<L>,
}

/// An output: a view whose elements are distinct.
///
/// It borrows its buffer exclusively, so an output cannot overlap an input. To use parts of one buffer
/// for both, [split](ViewMut::split_at_row) it.
///
/// ```compile_fail,E0502
/// # use wavelin::*;
/// # fn square(q: &Queue, mut a: Buffer<f32>) -> Result<()> {
/// let layout = MatLayout::row_major(2, 2);
/// Gemm::new(a.view(layout)?, a.view(layout)?).run(q, a.view_mut(layout)?)
/// # }
/// ```
#[derive(Debug)]
pub struct ViewMut<'a, T: Storable, L>(View<'a, T, L>);

/// An input vector or batch of vectors.
pub type VecView<'a, T> = View<'a, T, VecLayout>;
/// An input matrix or batch of matrices.
pub type MatView<'a, T> = View<'a, T, MatLayout>;
/// An output vector or batch of vectors.
pub type VecViewMut<'a, T> = ViewMut<'a, T, VecLayout>;
/// An output matrix or batch of matrices.
pub type MatViewMut<'a, T> = ViewMut<'a, T, MatLayout>;

impl<T: Storable> Buffer<T> {
    /// This buffer as an input with the given layout.
    ///
    /// # Errors
    /// `InvalidArgument` if the layout reaches outside the buffer.
    pub fn view<L: Layout>(&self, layout: L) -> Result<View<'_, T, L>> {
        let (shape, outer) = layout.unchecked().check()?;
        let needed = shape.span_along(outer).end;
        require!(needed <= self.len(), "view: the layout needs {needed} elements but the buffer has {}", self.len());
        Ok(View { buffer: self, shape, outer, conj: false, layout: PhantomData })
    }

    /// This buffer as an output with the given layout.
    ///
    /// # Errors
    /// `InvalidArgument` if the layout reaches outside the buffer or its elements may overlap:
    /// each stride must step past everything that the shorter ones cover.
    pub fn view_mut<L: Layout>(&mut self, layout: L) -> Result<ViewMut<'_, T, L>> {
        let view = self.view(layout)?;
        view.shape.check_distinct(view.outer, "view_mut")?;
        Ok(ViewMut(view))
    }

    /// Some adjacent elements, as an input vector.
    ///
    /// # Errors
    /// `InvalidArgument` if the range runs backwards or past the buffer.
    pub fn slice(&self, elements: impl RangeBounds<u64>) -> Result<VecView<'_, T>> {
        VecView::from(self).slice(elements)
    }

    /// As [`slice`](Self::slice), as an output.
    pub fn slice_mut(&mut self, elements: impl RangeBounds<u64>) -> Result<VecViewMut<'_, T>> {
        self.slice(elements).map(ViewMut)
    }
}

impl<'a, T: Storable, L: Layout> View<'a, T, L> {
    /// The number of entries in the batch: 1 unless the layout was batched.
    pub fn batch_count(&self) -> u64 {
        self.shape.count() * self.outer.len
    }

    /// Entry `index` of the batch.
    ///
    /// # Errors
    /// `InvalidArgument` if there is no such entry.
    pub fn entry(self, index: u64) -> Result<Self> {
        let entry = within("entries", index..=index, self.batch_count())?;
        Ok(Self { shape: self.erase().run(entry).shape, outer: Axis::UNIT, ..self })
    }

    /// The complex conjugate. A real view is its own.
    #[must_use]
    pub fn conj(self) -> Self {
        Self { conj: T::STORED_AS.is_complex() && !self.conj, ..self }
    }

    fn with<M>(self, shape: Shape) -> View<'a, T, M> {
        View { buffer: self.buffer, shape, outer: self.outer, conj: self.conj, layout: PhantomData }
    }

    /// A vector is one column.
    pub(crate) fn as_matrix(self) -> MatView<'a, T> {
        self.with(self.shape)
    }

    pub(crate) fn erase(self) -> Argument {
        Argument::new(self.buffer.device, Operand { conj: self.conj, ..self.buffer.operand(self.shape) })
            .along(self.outer)
    }
}

impl<T: Storable> VecView<'_, T> {
    /// The length of each vector.
    pub fn len(&self) -> u64 {
        self.shape.rows.len
    }

    /// Whether each vector has no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Some elements of each vector.
    ///
    /// # Errors
    /// `InvalidArgument` if the range runs backwards or past the vector.
    pub fn slice(self, elements: impl RangeBounds<u64>) -> Result<Self> {
        Ok(self.with(self.shape.block(within("elements", elements, self.len())?, 0..1)))
    }

    /// Each vector backwards.
    #[must_use]
    pub fn rev(self) -> Self {
        self.with(self.shape.reversed())
    }
}

impl<'a, T: Storable> MatView<'a, T> {
    /// The number of rows.
    pub fn nrows(&self) -> u64 {
        self.shape.rows.len
    }

    /// The number of columns.
    pub fn ncols(&self) -> u64 {
        self.shape.cols.len
    }

    /// The transpose of each matrix.
    #[must_use]
    pub fn t(self) -> Self {
        self.with(self.shape.transposed())
    }

    /// The conjugate transpose of each matrix.
    #[must_use]
    pub fn adjoint(self) -> Self {
        self.t().conj()
    }

    /// A block of each matrix.
    ///
    /// # Errors
    /// `InvalidArgument` if a range runs backwards or past the matrix.
    pub fn block(self, rows: impl RangeBounds<u64>, cols: impl RangeBounds<u64>) -> Result<Self> {
        Ok(self.with(self.shape.block(within("rows", rows, self.nrows())?, within("columns", cols, self.ncols())?)))
    }

    /// Row `i` of each matrix.
    ///
    /// # Errors
    /// `InvalidArgument` if there is no such row.
    pub fn row(self, i: u64) -> Result<VecView<'a, T>> {
        Ok(self.with(self.block(i..=i, ..)?.shape.transposed()))
    }

    /// Column `j` of each matrix.
    ///
    /// # Errors
    /// `InvalidArgument` if there is no such column.
    pub fn col(self, j: u64) -> Result<VecView<'a, T>> {
        Ok(self.with(self.block(.., j..=j)?.shape))
    }
}

fn within(what: &str, range: impl RangeBounds<u64>, len: u64) -> Result<Range<u64>> {
    let start = match range.start_bound() {
        Bound::Included(&i) => i.into(),
        Bound::Excluded(&i) => u128::from(i) + 1,
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&i) => u128::from(i) + 1,
        Bound::Excluded(&i) => i.into(),
        Bound::Unbounded => len.into(),
    };
    require!(start <= end && end <= len.into(), "view: {what} {start}..{end} are not within 0..{len}");
    Ok(start as u64..end as u64)
}

impl<'a, T: Storable, L: Layout> ViewMut<'a, T, L> {
    /// The same elements as an input, for good.
    pub fn into_view(self) -> View<'a, T, L> {
        self.0
    }

    /// The same elements as an input, which also tells the sizes.
    pub fn as_view(&self) -> View<'_, T, L> {
        self.0
    }

    /// As [`View::entry`].
    pub fn entry(self, index: u64) -> Result<Self> {
        self.0.entry(index).map(Self)
    }

    /// A shorter-lived copy, so that one view can serve several calls.
    pub fn reborrow(&mut self) -> ViewMut<'_, T, L> {
        ViewMut(self.0)
    }

    pub(crate) fn erase(self) -> Argument {
        self.0.erase()
    }
}

impl<T: Storable> VecViewMut<'_, T> {
    /// As [`View::slice`].
    pub fn slice(self, elements: impl RangeBounds<u64>) -> Result<Self> {
        self.0.slice(elements).map(Self)
    }

    /// As [`View::rev`].
    #[must_use]
    pub fn rev(self) -> Self {
        Self(self.0.rev())
    }
}

impl<'a, T: Storable> MatViewMut<'a, T> {
    /// As [`View::t`].
    #[must_use]
    pub fn t(self) -> Self {
        Self(self.0.t())
    }

    /// The rows before `i` and the rows from `i` on. One part may be an input to the call that writes the other.
    ///
    /// # Errors
    /// `InvalidArgument` if `i` is past the last row's end.
    pub fn split_at_row(self, i: u64) -> Result<(Self, Self)> {
        Ok((Self(self.0.block(..i, ..)?), Self(self.0.block(i.., ..)?)))
    }

    /// As [`split_at_row`](Self::split_at_row), for columns.
    pub fn split_at_col(self, j: u64) -> Result<(Self, Self)> {
        Ok((Self(self.0.block(.., ..j)?), Self(self.0.block(.., j..)?)))
    }

    /// As [`View::block`].
    pub fn block(self, rows: impl RangeBounds<u64>, cols: impl RangeBounds<u64>) -> Result<Self> {
        self.0.block(rows, cols).map(ViewMut)
    }

    /// As [`View::row`].
    pub fn row(self, i: u64) -> Result<VecViewMut<'a, T>> {
        self.0.row(i).map(ViewMut)
    }

    /// As [`View::col`].
    pub fn col(self, j: u64) -> Result<VecViewMut<'a, T>> {
        self.0.col(j).map(ViewMut)
    }
}

impl<'a, T: Storable> From<&'a Buffer<T>> for VecView<'a, T> {
    fn from(buffer: &'a Buffer<T>) -> Self {
        View { buffer, shape: Shape::packed(1, buffer.len(), 1), outer: Axis::UNIT, conj: false, layout: PhantomData }
    }
}

impl<'a, T: Storable> From<&'a mut Buffer<T>> for VecViewMut<'a, T> {
    fn from(buffer: &'a mut Buffer<T>) -> Self {
        ViewMut(View::from(&*buffer))
    }
}

impl<'a, T: Storable, L: Layout> From<&'a ViewMut<'_, T, L>> for View<'a, T, L> {
    fn from(view: &'a ViewMut<'_, T, L>) -> Self {
        view.as_view()
    }
}

impl<'a, T: Storable, L: Layout> From<&'a mut ViewMut<'_, T, L>> for ViewMut<'a, T, L> {
    fn from(view: &'a mut ViewMut<'_, T, L>) -> Self {
        view.reborrow()
    }
}
