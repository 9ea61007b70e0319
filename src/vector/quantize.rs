//! Scaling values into the range of an FP8 type, without leaving the device.

use std::ops::Range;

use super::elementwise::elementwise;
use super::reduce::Reduce;
use crate::base::element::{Element, ElementType, Fp8};
use crate::base::error::{Result, require};
use crate::base::layout::{Layout, VecLayout};
use crate::base::shape::{Axis, Shape};
use crate::op::blocks::{check_count, stretches};
use crate::op::{Epilogue, Factor, Op, Operand, Reduction, Scales};
use crate::operand::argument::Argument;
use crate::operand::buffer::Buffer;
use crate::operand::view::{VecView, VecViewMut, View, ViewMut};
use crate::runtime::queue::Queue;

/// Which elements share a scale.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Granularity {
    /// All of one entry.
    PerTensor,
    /// One row of one entry. For a scale for each column, pass the transposes.
    PerRow,
}

/// More headroom than this would leave an FP8 type no values.
const MAX_MARGIN: u32 = 32;

/// An input that can be quantized: a reference to a buffer, or a vector view, of a type that computes in `f32`. Sealed.
pub trait Quantizable<'a>: sealed::Erase {}

mod sealed {
    use super::*;

    pub struct Erased(pub(super) Argument);

    pub trait Erase {
        #[doc(hidden)]
        fn erased(self) -> Erased;
    }

    impl<T: Element> Erase for VecView<'_, T> {
        fn erased(self) -> Erased {
            Erased(self.erase())
        }
    }

    impl<T: Element> Erase for &Buffer<T> {
        fn erased(self) -> Erased {
            VecView::from(self).erased()
        }
    }
}

impl<'a, T: Element<Compute = f32>> Quantizable<'a> for VecView<'a, T> {}
impl<'a, T: Element<Compute = f32>> Quantizable<'a> for &'a Buffer<T> {}

impl Queue {
    /// `x` as `F`, packed, with the scale that restores it: `x ≈ scale * values`. The largest magnitude
    /// becomes `F`'s largest value. A batch gets a scale for each entry.
    ///
    /// All-zero input gets a scale of 1. Infinity or NaN gets a NaN scale, so that the fault shows.
    ///
    /// # Errors
    /// `InvalidArgument` if `x` is on another device; `OutOfMemory`.
    pub fn quantize<'a, F: Fp8>(&self, x: impl Quantizable<'a>) -> Result<(Buffer<F>, Buffer<f32>)> {
        let x = x.erased().0;
        let [count, n, _] = x.operand.shape.sizes();
        let (mut values, mut scales) = (self.zeros(count * n)?, self.zeros(count)?);
        let y = values.view_mut(VecLayout::dense(n).packed(count))?.erase();
        quantize(self, &x, Granularity::PerTensor, &y, &VecViewMut::from(&mut scales).erase())
            .map_err(|e| e.within("quantize"))?;
        Ok((values, scales))
    }

    /// As [`quantize`](Self::quantize), into views of the caller's. `scales` gets one element for each
    /// entry, or for each row of each entry.
    ///
    /// # Errors
    /// `InvalidArgument` if sizes disagree or an argument is on another device.
    pub fn quantize_into<'a, T: Element<Compute = f32>, F: Fp8, L: Layout>(
        &self,
        x: impl Into<View<'a, T, L>>,
        granularity: Granularity,
        y: impl Into<ViewMut<'a, F, L>>,
        scales: impl Into<VecViewMut<'a, f32>>,
    ) -> Result<()> {
        quantize(self, &x.into().erase(), granularity, &y.into().erase(), &scales.into().erase())
            .map_err(|e| e.within("quantize"))
    }

    /// `scale = amax * 2^margin / F::MAX` and `inverse = 1 / scale`, element by element, for delayed
    /// scaling: `inverse` is the `scale_d` that makes `F`, and `scale` restores it. Zero and
    /// non-finite values are treated as in [`quantize`](Self::quantize). The scale is kept from 2⁻¹²⁶ to 2¹²⁶,
    /// so that its inverse is a normal number too.
    ///
    /// # Errors
    /// `InvalidArgument` if lengths differ, `margin` is above 32, or an argument is on another device.
    pub fn scales_from_amax<'a, F: Fp8>(
        &self,
        amax: impl Into<VecView<'a, f32>>,
        margin: u32,
        scale: impl Into<VecViewMut<'a, f32>>,
        inverse: impl Into<VecViewMut<'a, f32>>,
    ) -> Result<()> {
        let (amax, scale, inverse) = (amax.into().erase(), scale.into().erase(), inverse.into().erase());
        let enqueue = || {
            require!(margin <= MAX_MARGIN, "margin is {margin}, but the limit is {MAX_MARGIN}");
            let count = amax.operand.shape.elements();
            let (amax, scale, inverse) = (
                self.results("amax", &amax, count)?,
                self.results("scale", &scale, count)?,
                self.results("inverse", &inverse, count)?,
            );
            self.submit(&Vec::from_iter(scales(amax, F::TYPE, margin, scale, inverse, None)))
        };
        enqueue().map_err(|e| e.within("scales_from_amax"))
    }
}

fn scales(
    amax: Operand,
    ty: ElementType,
    margin: u32,
    scale: Operand,
    inverse: Operand,
    boost: Option<Operand>,
) -> Option<Op> {
    let factor = Factor::Host((2f64.powi(margin as i32) / ty.largest()).into());
    (!amax.shape.is_empty()).then_some(Op::Scales(Scales { amax, factor, scale, inverse, boost }))
}

fn quantize(queue: &Queue, x: &Argument, granularity: Granularity, y: &Argument, out: &Argument) -> Result<()> {
    let [count, m, n] = queue.check_pair(x, y)?;
    let each = if granularity == Granularity::PerRow { m } else { 1 };
    let out = queue.results("scales", out, count.saturating_mul(each))?;
    let temporary = |len| Ok::<_, crate::Error>(queue.zeros::<f32>(len)?.operand(Shape::packed(len, 1, 1)));
    let (amax, inverse, boost) = (temporary(count * each)?, temporary(count * each)?, temporary(count * each)?);

    let mut ops = Vec::new();
    let mut largest = |operand: Operand, out: &Operand| {
        let x = Argument { operand, ..x.clone() };
        Reduce { reduction: Reduction::Largest, x: &x, y: &x, largest: None, out }.ops(queue, &mut ops)
    };
    // The kernel takes a batch of vectors, so a batch of matrices goes line by line, entry by entry.
    let shape = x.operand.shape;
    let lines = if granularity == Granularity::PerTensor && shape.rows.gap() < shape.cols.gap() {
        shape.transposed()
    } else {
        shape
    };
    if granularity == Granularity::PerTensor && lines.rows.len == 1 {
        largest(x.operand.reshaped(lines.transposed()), &amax)?;
    } else if !shape.is_empty() {
        let len = lines.rows.len;
        let of_lines = if granularity == Granularity::PerRow { amax.clone() } else { temporary(count * len)? };
        let together = if lines.rows_follow_on() { count } else { 1 };
        check_count([count], [together])?;
        for Range { start, end } in stretches(0..count, together) {
            let rows = lines.entries(start..end).rows_as_entries();
            largest(x.operand.reshaped(rows), &of_lines.entries(start * len..end * len))?;
        }
        if granularity == Granularity::PerTensor {
            largest(of_lines.reshaped(Shape::packed(count, len, 1)), &amax)?;
        }
    }
    ops.extend(scales(amax, y.operand.ty, 0, out, inverse.clone(), Some(boost.clone())));
    let packed = Shape::packed(count, each, 1);
    let spread = packed.spread(count, Axis { len: m, ..packed.rows }, Axis { len: n, stride: 0 });
    let [boost, inverse] = [boost, inverse].map(|factors| Factor::Device(factors.reshaped(spread)));
    let epilogue =
        Epilogue { scales: [boost, Factor::ONE, Factor::ONE, inverse], ..Epilogue::plain(y.operand.clone()) };
    elementwise(queue.backend(), Some(&x.operand), &epilogue, &mut ops);
    queue.submit(&ops)
}
