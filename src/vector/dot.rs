//! The dot product.

use crate::backend::{Dot, DotKernel, FastKernel, GROUP, MAX_TRIPS, Op, Operand, Partner, WORD};
use crate::element::{Element, ElementType};
use crate::error::{Result, require};
use crate::pending::Pending;
use crate::queue::Queue;
use crate::shape::Shape;
use crate::view::{Argument, VecView, VecViewMut};

/// Loads that an invocation should have to itself before more invocations join in.
const LOADS_EACH: u64 = 4;

/// Workgroups for each compute unit that keep its memory requests in flight.
const GROUPS_PER_UNIT: u64 = 4;

/// Below this many loads for each invocation, a second pass costs more than it saves.
const WORTH_A_PASS: u64 = 16;

impl Queue {
    /// `out[e] = sum over i of x[e][i] * y[e][i]`, for each entry `e` of a batch. The results stay on the device.
    ///
    /// Sums are `f32` for `f32` and `f16` inputs, in an order fixed by the sizes and layouts. Empty
    /// vectors give zero, and an empty batch writes nothing. A vector dotted with itself is read once.
    ///
    /// # Errors
    /// `InvalidArgument` if lengths or batch counts differ, `out` is not one vector with an element
    /// for each entry, or an argument is on another device. `Unsupported` past a device limit.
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
        x: impl Into<VecView<'a, T>>,
        y: impl Into<VecView<'a, T>>,
        out: impl Into<VecViewMut<'a, T::Compute>>,
    ) -> Result<()> {
        dot(self, x.into().erase(), y.into().erase(), out.into().erase()).map_err(|e| e.within("dot"))
    }

    /// As [`dot`](Self::dot), with the results brought to the host.
    ///
    /// # Errors
    /// As for [`dot`](Self::dot), and `DeviceLost`.
    pub fn dot_host<'a, T: Element>(
        &self,
        x: impl Into<VecView<'a, T>>,
        y: impl Into<VecView<'a, T>>,
    ) -> Pending<'static, Vec<T::Compute>> {
        let (x, y) = (x.into(), y.into());
        Pending::start(|| {
            let mut out = self.zeros(x.batch_count())?;
            self.dot(x, y, &mut out)?;
            Ok(self.read(&out))
        })
    }
}

fn dot(queue: &Queue, x: Argument, y: Argument, out: Argument) -> Result<()> {
    let (mut x, mut y, out) = (queue.own("x", x)?, queue.own("y", y)?, queue.own("out", out)?);
    let (count, n) = (x.shape.batch.len, x.shape.rows.len);
    require!(n == y.shape.rows.len, "x has {n} elements but y has {}; lengths must match", y.shape.rows.len);
    require!(
        count == y.shape.batch.len,
        "x and y have batch counts {count} and {}; they must match (a batch stride of 0 repeats an input)",
        y.shape.batch.len
    );
    let (vectors, len) = (out.shape.batch.len, out.shape.rows.len);
    require!(
        (vectors, len) == (1, count),
        "out must be one vector of {count}, an element for each entry, but is {vectors} of {len}"
    );
    if count == 0 {
        return Ok(());
    }
    if x.shape.rows.stride < 0 && y.shape.rows.stride < 0 {
        (x.shape, y.shape) = (x.shape.reversed(), y.shape.reversed());
    }
    let partner = if x.memory.is(&y.memory) && x.shape == y.shape { Partner::X } else { Partner::Y };
    let aligned = |v: &Operand| v.is_aligned(v.shape.rows, v.shape.cols, v.lanes());
    let wide = DotKernel { input: x.ty, partner, wide: true };
    let use_wide = queue.backend().capabilities().wide_dot
        && n >= x.lanes()
        && aligned(&x)
        && aligned(&y)
        && queue.proofs.passes(FastKernel::Dot(wide), || prove(queue, wide))?;
    let kernel = DotKernel { wide: use_wide, ..wide };

    let loads = if use_wide { n.div_ceil(x.lanes()) } else { n };
    let filling = (queue.backend().capabilities().units * GROUPS_PER_UNIT).div_ceil(count);
    let parts = filling.min(loads / (GROUP * WORTH_A_PASS)).max(loads.div_ceil(GROUP * MAX_TRIPS)).max(1);
    if parts == 1 {
        return queue.backend().submit(&[Op::Dot(Dot { kernel, x, y, team: team(loads), parts, out })]);
    }
    let memory = queue.scratch(count * parts * WORD)?;
    let partials = Operand { memory, ty: ElementType::F32, shape: Shape::packed(count, parts, 1) };
    let listed = partials.reshaped(Shape::packed(1, count * parts, 1));
    let sum = DotKernel { input: ElementType::F32, partner: Partner::One, wide: false };
    queue.backend().submit(&[
        Op::Dot(Dot { kernel, x, y, team: GROUP, parts, out: listed }),
        Op::Dot(Dot { kernel: sum, x: partials.clone(), y: partials, team: team(parts), parts: 1, out }),
    ])
}

fn team(loads: u64) -> u64 {
    loads.div_ceil(LOADS_EACH).clamp(1, GROUP).next_power_of_two()
}

/// The known answer for a wide kernel: more than one trip, and a last vector cut short by NaN.
fn prove(queue: &Queue, kernel: DotKernel) -> Result<bool> {
    const N: u64 = 2 * 8 * GROUP + 3;
    let vector = |period: u64| {
        let values: Vec<_> = (0..N).map(|i| (i % period) as f64 - 2.0).chain([f64::NAN; 8]).collect();
        queue.upload_as(kernel.input, &values).map(|operand| (operand.reshaped(Shape::packed(1, N, 1)), values))
    };
    let (x, xs) = vector(7)?;
    let (y, ys) = if kernel.partner == Partner::Y { vector(11)? } else { (x.clone(), xs.clone()) };
    let out = queue.upload_as(ElementType::F32, &[f64::NAN])?;
    queue.backend().submit(&[Op::Dot(Dot { kernel, x, y, team: GROUP, parts: 1, out: out.clone() })])?;
    Ok(queue.read_span(&out)? == [(0..N as usize).map(|i| xs[i] * ys[i]).sum::<f64>()])
}
