//! Any reduction of a batch of vectors, as one or two passes of the dot kernel.

use num_complex::Complex64;

use crate::backend::{Dot, DotKernel, FastKernel, GROUP, MAX_TRIPS, Op, Operand, Reduction};
use crate::blocks::{MAX_LEN, block_size, stretches};
use crate::element::ElementType;
use crate::error::Result;
use crate::listing;
use crate::queue::Queue;
use crate::shape::Shape;
use crate::view::Argument;

/// Loads that an invocation should have to itself before more invocations join in.
const LOADS_EACH: u64 = 4;

/// Workgroups for each compute unit that keep its memory requests in flight.
const GROUPS_PER_UNIT: u64 = 4;

/// Below this many loads for each invocation, a second pass costs more than it saves.
const WORTH_A_PASS: u64 = 16;

/// A checked reduction. `out` and `largest` have one element for each entry.
pub(super) struct Reduce<'a> {
    pub reduction: Reduction,
    pub x: &'a Argument,
    /// x again, unless the reduction has a y.
    pub y: &'a Argument,
    /// Given with [`Reduction::Squares`], whose result is then the norm.
    pub largest: Option<&'a Operand>,
    pub out: &'a Operand,
}

impl Reduce<'_> {
    pub fn ops(&self, queue: &Queue, ops: &mut Vec<Op>) -> Result<()> {
        let (backend, x, y) = (queue.backend(), &self.x.operand, &self.y.operand);
        let ([count, n, _], limit) = (x.shape.sizes(), backend.info().max_view_bytes);
        if count == 0 {
            return Ok(());
        }
        let [stretch] = block_size([n], limit, |_| [[x.byte_strides()[1]], [y.byte_strides()[1]]]);
        let filling = (backend.capabilities().units * GROUPS_PER_UNIT).div_ceil(count);
        let parts = filling.min(stretch / x.lanes() / (GROUP * WORTH_A_PASS)).max(stretch.div_ceil(GROUP * MAX_TRIPS));
        let all_parts = parts * n.div_ceil(stretch).max(1);
        let (ty, root) = (self.out.ty, self.largest.is_some());
        let sums = match all_parts {
            1 => self.out.clone(),
            _ => Operand::new(
                queue.scratch((count * all_parts).saturating_mul(ty.size()))?,
                ty,
                Shape::packed(count, all_parts, 1),
            ),
        };
        let mut pass = |whole: Dot| -> Result<()> {
            let count = whole.table.as_ref().unwrap_or(&whole.x).shape.batch.len;
            let strides =
                [&whole.x, &whole.y, &whole.out].map(|operand| [operand.byte_strides()[0], operand.byte_strides()[1]]);
            // One entry fits, so what is left of the limit goes to the batch.
            let lens = [whole.x.shape.rows.len, whole.x.shape.rows.len, whole.out.shape.rows.len];
            let room = |i: usize| {
                limit.saturating_sub(strides[i][1] * lens[i]).checked_div(strides[i][0]).unwrap_or(count).max(1)
            };
            let step = if whole.table.is_some() {
                count
            } else {
                (0..3).map(room).fold(MAX_LEN / whole.out.shape.rows.len, u64::min)
            };
            for entries in stretches(0..count, step) {
                let cut = |operand: &Operand| {
                    if whole.table.is_some() { operand.clone() } else { operand.entries(entries.clone()) }
                };
                let (x, y, out) = (cut(&whole.x), cut(&whole.y), cut(&whole.out));
                let kernel = choose(queue, whole.kernel, &x, &y)?;
                let loads =
                    x.shape.rows.len.div_ceil(if kernel.wide { x.lanes() } else { 1 }).div_ceil(out.shape.rows.len);
                let team = loads.div_ceil(LOADS_EACH).clamp(1, GROUP).next_power_of_two();
                ops.push(Op::Dot(Dot {
                    kernel,
                    x,
                    y,
                    table: whole.table.clone(),
                    largest: whole.largest.as_ref().map(cut),
                    root: whole.root,
                    team,
                    out,
                }));
            }
            Ok(())
        };

        for group in listing::groups(queue, &[self.x, self.y])? {
            for (piece, rows) in (0..).zip(stretches(0..n.max(1), stretch)) {
                let [mut x, mut y] = [0, 1].map(|i| group.operands[i].block(rows.start..rows.end.min(n), 0..1));
                if x.shape.rows.stride < 0 && y.shape.rows.stride < 0 {
                    (x.shape, y.shape) = (x.shape.reversed(), y.shape.reversed());
                }
                let is_one = group.table.is_none() && x.memory.identity() == y.memory.identity() && x.shape == y.shape;
                let reduction =
                    if is_one && self.reduction == Reduction::Dot { Reduction::Itself } else { self.reduction };
                let (kernel, largest) = (
                    DotKernel { input: x.ty, reduction, wide: false },
                    self.largest.map(|largest| group.share(largest)),
                );
                let out = group.share(&sums).block(piece * parts..(piece + 1) * parts, 0..1);
                pass(Dot {
                    kernel,
                    x,
                    y,
                    table: group.table.clone(),
                    largest,
                    root: root && all_parts == 1,
                    team: GROUP,
                    out,
                })?;
            }
        }
        if all_parts > 1 {
            let reduction = if self.reduction == Reduction::Largest { Reduction::Largest } else { Reduction::Sum };
            let (kernel, largest) = (DotKernel { input: ty, reduction, wide: false }, self.largest.cloned());
            pass(Dot {
                kernel,
                x: sums.clone(),
                y: sums,
                table: None,
                largest,
                root,
                team: GROUP,
                out: self.out.clone(),
            })?;
        }
        Ok(())
    }
}

/// The wide form of a kernel, where the vectors allow it and it has proved itself.
fn choose(queue: &Queue, kernel: DotKernel, x: &Operand, y: &Operand) -> Result<DotKernel> {
    let aligned = |v: &Operand| v.is_aligned(v.shape.rows, v.shape.cols, v.lanes());
    let wide = DotKernel { wide: true, ..kernel };
    let suits =
        x.ty.compute() == ElementType::F32 && kernel.reduction != Reduction::Sum && x.shape.rows.len >= x.lanes();
    let use_wide = queue.backend().capabilities().wide_dot
        && suits
        && aligned(x)
        && aligned(y)
        && queue.proofs.passes(FastKernel::Dot(wide), || prove(queue, wide))?;
    Ok(if use_wide { wide } else { kernel })
}

/// The known answer for a wide kernel: several trips, and a last vector cut short by NaN.
fn prove(queue: &Queue, kernel: DotKernel) -> Result<bool> {
    const N: u64 = 5 * 16 * GROUP + 3;
    let vector = |period: u64| {
        let values: Vec<_> =
            (0..N).map(|i| (i % period) as f64 - 4.0).chain([f64::NAN; 16]).map(Complex64::from).collect();
        queue.upload_as(kernel.input, &values).map(|operand| (operand.reshaped(Shape::packed(1, N, 1)), values))
    };
    let (x, xs) = vector(7)?;
    let (y, ys) = if kernel.reduction == Reduction::Dot { vector(11)? } else { (x.clone(), xs.clone()) };
    let out = queue.upload_as(ElementType::F32, &[f64::NAN.into()])?;
    queue.backend().submit(&[Op::Dot(Dot {
        kernel,
        x,
        y,
        table: None,
        largest: None,
        root: false,
        team: GROUP,
        out: out.clone(),
    })])?;
    let wanted =
        if kernel.reduction == Reduction::Largest { 4.0.into() } else { (0..N as usize).map(|i| xs[i] * ys[i]).sum() };
    Ok(queue.read_span(&out)? == [wanted])
}
