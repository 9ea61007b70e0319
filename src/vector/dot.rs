//! Dot products, norms and largest magnitudes: one result for each entry of a batch.

use super::reduce::Reduce;
use crate::base::element::{Element, Field, Real};
use crate::base::error::{Result, require};
use crate::base::layout::VecLayout;
use crate::base::shape::Shape;
use crate::op::{Operand, Reduction};
use crate::operand::argument::Argument;
use crate::operand::batch::Batch;
use crate::operand::view::{VecView, VecViewMut};
use crate::runtime::pending::Pending;
use crate::runtime::queue::Queue;

impl Queue {
    /// `out[e] = sum over i of x[e][i] * y[e][i]`, for each entry `e` of a batch. The results stay on the device.
    ///
    /// Sums are in the compute type, in an order fixed by the sizes and layouts. Empty vectors give
    /// zero, and an empty batch writes nothing. A view dotted with itself is read once.
    ///
    /// # Errors
    /// `InvalidArgument` if lengths or batch counts differ, `out` is not one vector with an element
    /// for each entry, or an argument is on another device. `Unsupported` if the device lacks the type.
    ///
    /// ```
    /// use wavelin::{Device, VecLayout};
    ///
    /// let device = Device::open().wait()?;
    /// let q = device.queue();
    /// let x = q.upload(&[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0])?;
    /// let pairs = x.view(VecLayout::dense(2).packed(3))?;
    /// let mut out = q.zeros(3)?;
    /// q.dot(pairs, pairs.rev(), &mut out)?;
    /// assert_eq!(q.read(&out).wait()?, [4.0, 24.0, 60.0]);
    /// # wavelin::Result::<()>::Ok(())
    /// ```
    pub fn dot<'a, T: Element>(
        &self,
        x: impl Into<Batch<'a, T, VecLayout>>,
        y: impl Into<Batch<'a, T, VecLayout>>,
        out: impl Into<VecViewMut<'a, T::Compute>>,
    ) -> Result<()> {
        reduce(self, Reduction::Dot, &x.into().argument, &y.into().argument, &out.into().erase())
            .map_err(|e| e.within("dot"))
    }

    /// As [`dot`](Self::dot), with x conjugated.
    pub fn dotc<'a, T: Element>(
        &self,
        x: impl Into<Batch<'a, T, VecLayout>>,
        y: impl Into<Batch<'a, T, VecLayout>>,
        out: impl Into<VecViewMut<'a, T::Compute>>,
    ) -> Result<()> {
        self.dot(conjugated(x.into()), y, out)
    }

    /// As [`dot`](Self::dot), with the results brought to the host.
    pub fn dot_host<'a, T: Element>(
        &self,
        x: impl Into<Batch<'a, T, VecLayout>>,
        y: impl Into<Batch<'a, T, VecLayout>>,
    ) -> Pending<'static, Vec<T::Compute>> {
        let (x, y) = (x.into(), y.into());
        Pending::start(|| {
            self.check_live("dot_host")?;
            let mut out = self.zeros(x.batch_count())?;
            self.dot(x, y, &mut out)?;
            Ok(self.read(&out))
        })
    }

    /// As [`dotc`](Self::dotc), with the results brought to the host.
    pub fn dotc_host<'a, T: Element>(
        &self,
        x: impl Into<Batch<'a, T, VecLayout>>,
        y: impl Into<Batch<'a, T, VecLayout>>,
    ) -> Pending<'static, Vec<T::Compute>> {
        self.dot_host(conjugated(x.into()), y)
    }

    /// `out[e] = max over i of |x[e][i]|`: the magnitude, where BLAS gives the index. It is NaN if any
    /// element is, and zero for an empty vector.
    ///
    /// # Errors
    /// As for [`dot`](Self::dot).
    pub fn amax<'a, S: Real, T: Element<Compute = S>>(
        &self,
        x: impl Into<Batch<'a, T, VecLayout>>,
        out: impl Into<VecViewMut<'a, S>>,
    ) -> Result<()> {
        let x = x.into().argument;
        reduce(self, Reduction::Largest, &x, &x, &out.into().erase()).map_err(|e| e.within("amax"))
    }

    /// As `amax`, where a complex element counts as its larger part. The caller must be free to write `out`.
    pub(crate) fn largest_part<S: Field>(&self, x: VecView<S>, out: VecView<S::Real>) -> Result<()> {
        reduce(self, Reduction::Largest, &x.erase(), &x.erase(), &out.erase())
    }

    /// `out[e] = sqrt(sum over i of |x[e][i]|²)`. It reads x twice, the first time to find a scale that
    /// keeps the squares from overflowing or vanishing.
    ///
    /// # Errors
    /// As for [`dot`](Self::dot).
    pub fn nrm2<'a, T: Element>(
        &self,
        x: impl Into<Batch<'a, T, VecLayout>>,
        out: impl Into<VecViewMut<'a, <T::Compute as Field>::Real>>,
    ) -> Result<()> {
        let x = x.into().argument;
        reduce(self, Reduction::Squares, &x, &x, &out.into().erase()).map_err(|e| e.within("nrm2"))
    }
}

fn conjugated<T: Element>(mut x: Batch<T, VecLayout>) -> Batch<T, VecLayout> {
    x.argument.operand.conj ^= T::TYPE.is_complex();
    x
}

fn reduce(queue: &Queue, reduction: Reduction, x: &Argument, y: &Argument, out: &Argument) -> Result<()> {
    queue.check_batch("x", x)?;
    queue.check_batch("y", y)?;
    let ([count, n, _], [y_count, y_len, _]) = (x.operand.shape.sizes(), y.operand.shape.sizes());
    require!(n == y_len, "x has {n} elements but y has {y_len}; lengths must match");
    require!(
        count == y_count,
        "x and y have batch counts {count} and {y_count}; they must match (a batch stride of 0 repeats an input)"
    );
    let out = queue.results("out", out, count)?;
    let room = || queue.second_scratch(count.saturating_mul(out.ty.size()));
    let largest = (reduction == Reduction::Squares).then(room).transpose()?;
    let largest = largest.map(|memory| Operand::new(memory, out.ty, Shape::packed(count, 1, 1)));
    let mut ops = Vec::new();
    if let Some(out) = &largest {
        Reduce { reduction: Reduction::Largest, x, y, largest: None, out }.ops(queue, &mut ops)?;
    }
    Reduce { reduction, x, y, largest: largest.as_ref(), out: &out }.ops(queue, &mut ops)?;
    queue.submit(&ops)
}
