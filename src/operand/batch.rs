//! Batches whose entries lie anywhere: what BLAS passes as an array of pointers.

use std::marker::PhantomData;

use super::argument::Argument;
use super::buffer::Buffer;
use super::view::{View, ViewMut};
use crate::base::element::Element;
use crate::base::error::{Result, error, require};
use crate::base::layout::{Layout, MatLayout, VecLayout};
use crate::base::shape::Axis;

/// An input batch of vectors or matrices, each at a place of its own. A view converts into one, so
/// an argument that takes a `Batch` takes a view too. A [`DynBuffer`](crate::DynBuffer) and a
/// [`Blocked`](crate::Blocked) are also viewed as one, of the `f32` values that they are read as.
///
/// A routine launches once for each distinct set of buffers, not once for each entry.
///
/// ```
/// use wavelin::{Batch, Device, VecLayout};
///
/// let device = Device::open().wait()?;
/// let q = device.queue();
/// let (first, second) = (q.upload(&[1.0f32, 2.0, 3.0])?, q.upload(&[10.0, 20.0])?);
/// let pair = VecLayout::dense(2);
/// let x = Batch::from_views([first.view(pair)?, second.view(pair)?])?;
/// assert_eq!(q.dot_host(x, first.batch(pair, &[1, 0])?).wait()?, [8.0, 50.0]);
/// # wavelin::Result::<()>::Ok(())
/// ```
#[derive(Clone, Debug)]
pub struct Batch<'a, T, L> {
    pub(crate) argument: Argument,
    borrow: PhantomData<(&'a T, L)>,
}

/// An output batch, each entry at a place of its own. A mutable view converts into one.
#[derive(Debug)]
pub struct BatchMut<'a, T, L>(pub(crate) Batch<'a, T, L>);

impl<'a, T: Element, L: Layout> Batch<'a, T, L> {
    pub(super) fn new(argument: Argument) -> Self {
        Self { argument, borrow: PhantomData }
    }

    /// One entry for each view, in order. They may lie in different buffers of one device.
    ///
    /// # Errors
    /// `InvalidArgument` if there is no view, one is itself a batch, or they differ in sizes,
    /// strides, conjugation or device.
    pub fn from_views(views: impl IntoIterator<Item = View<'a, T, L>>) -> Result<Self> {
        let views: Vec<_> = views.into_iter().map(View::erase).collect();
        let first = views
            .first()
            .ok_or_else(|| error!(InvalidArgument, "batch: there is no view to give the entries' sizes"))?;
        let form = |view: &Argument| (view.device, view.operand.conj, view.operand.shape.rows, view.operand.shape.cols);
        for (i, view) in views.iter().enumerate() {
            let shape = view.operand.shape;
            require!(shape.count() == 1, "batch: view {i} is itself a batch of {}", shape.count());
            require!(
                form(view) == form(first),
                "batch: view {i} ({shape}) differs from view 0 ({}); entries share their sizes, strides, conjugation and device",
                first.operand.shape
            );
        }
        Ok(Self::new(
            first.listing(views.iter().map(|view| (view.operand.memory.clone(), view.operand.shape.start)).collect()),
        ))
    }

    /// The number of entries.
    pub fn batch_count(&self) -> u64 {
        self.argument.operand.shape.count()
    }
}

impl<T: Element> Batch<'_, T, MatLayout> {
    /// The transpose of each matrix.
    #[must_use]
    pub fn t(self) -> Self {
        Self::new(self.argument.transposed())
    }
}

impl<'a, T: Element, L: Layout> BatchMut<'a, T, L> {
    /// As [`Batch::from_views`].
    pub fn from_views(views: impl IntoIterator<Item = ViewMut<'a, T, L>>) -> Result<Self> {
        Batch::from_views(views.into_iter().map(ViewMut::into_view)).map(Self)
    }
}

impl<T: Element> Buffer<T> {
    /// An input batch with an entry at `layout.offset(offset)` for each of `offsets`.
    ///
    /// # Errors
    /// `InvalidArgument` if an entry reaches outside the buffer, or `layout` is itself a batch.
    pub fn batch<L: Layout>(&self, layout: L, offsets: &[u64]) -> Result<Batch<'_, T, L>> {
        let (shape, outer) = layout.unchecked().check()?;
        require!(shape.count() == 1, "batch: the layout is itself a batch of {}", shape.count() * outer.len);
        let place = |(i, &offset): (usize, &u64)| {
            let needed = u128::from(shape.span().end) + u128::from(offset);
            require!(
                shape.is_empty() || needed <= self.len().into(),
                "batch: entry {i} needs {needed} elements but the buffer has {}",
                self.len()
            );
            Ok((self.memory.clone(), if shape.is_empty() { 0 } else { shape.start + offset }))
        };
        let first = Argument::new(self.device, self.operand(shape));
        Ok(Batch::new(first.listing(offsets.iter().enumerate().map(place).collect::<Result<_>>()?)))
    }

    /// As [`batch`](Self::batch), as an output.
    ///
    /// # Errors
    /// Also `InvalidArgument` if an entry overlaps itself or another.
    pub fn batch_mut<L: Layout>(&mut self, layout: L, offsets: &[u64]) -> Result<BatchMut<'_, T, L>> {
        let batch = self.batch(layout, offsets)?;
        let entry = batch.argument.operand.shape.repeated(1, 0);
        entry.check_distinct(Axis::UNIT, "batch_mut")?;
        let mut sorted = offsets.to_vec();
        sorted.sort_unstable();
        let span = entry.span().end - entry.span().start;
        for (i, &low) in sorted.iter().enumerate() {
            let clash = sorted[i + 1..]
                .iter()
                .take_while(|&&high| high - low < span)
                .find(|&&high| entry.meets_itself_at(high - low));
            require!(clash.is_none(), "batch_mut: the entries at offsets {low} and {} overlap", clash.unwrap_or(&0));
        }
        Ok(BatchMut(batch))
    }
}

impl<'a, T: Element, L: Layout> From<View<'a, T, L>> for Batch<'a, T, L> {
    fn from(view: View<'a, T, L>) -> Self {
        Self::new(view.erase())
    }
}

impl<'a, T: Element> From<&'a Buffer<T>> for Batch<'a, T, VecLayout> {
    fn from(buffer: &'a Buffer<T>) -> Self {
        View::from(buffer).into()
    }
}

impl<'a, T: Element, L: Layout> From<&Batch<'a, T, L>> for Batch<'a, T, L> {
    fn from(batch: &Batch<'a, T, L>) -> Self {
        batch.clone()
    }
}

impl<'a, T: Element, L: Layout> From<ViewMut<'a, T, L>> for BatchMut<'a, T, L> {
    fn from(view: ViewMut<'a, T, L>) -> Self {
        Self(view.into_view().into())
    }
}

impl<'a, T: Element, L: Layout> From<&'a mut ViewMut<'_, T, L>> for BatchMut<'a, T, L> {
    fn from(view: &'a mut ViewMut<'_, T, L>) -> Self {
        view.reborrow().into()
    }
}

impl<'a, T: Element, L: Layout> From<&'a mut BatchMut<'_, T, L>> for BatchMut<'a, T, L> {
    fn from(batch: &'a mut BatchMut<'_, T, L>) -> Self {
        Self(batch.0.clone())
    }
}
