//! Any reduction of a batch of vectors, as one or two passes of the dot kernel.

use super::self_test;
use crate::base::error::{Result, error};
use crate::base::shape::Shape;
use crate::op::blocks::{MAX_LEN, block_size, check_count, panel_width, stretches};
use crate::op::{Dot, DotKernel, FastKernel, GROUP, LINE_BYTES, MAX_TRIPS, Op, Operand, Reduction};
use crate::operand::argument::Argument;
use crate::runtime::listing;
use crate::runtime::queue::Queue;

/// Loads that an invocation should have to itself before more invocations join in.
const LOADS_EACH: u64 = 4;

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
        let ([count, n, _], capabilities) = (x.shape.sizes(), backend.capabilities());
        if count == 0 {
            return Ok(());
        }
        let [stretch] =
            block_size([n], backend.info().max_view_bytes, |_| [[x.byte_strides()[1]], [y.byte_strides()[1]]]);
        let filling = (capabilities.units * capabilities.model.dot_groups()).div_ceil(count);
        let longest = (GROUP * MAX_TRIPS).min(capabilities.max_cost / (2 * LINE_BYTES));
        let parts = filling.min(stretch / x.lanes() / (GROUP * WORTH_A_PASS)).max(stretch.div_ceil(longest));
        check_count([n], [stretch])?;
        let (all_parts, ty) = (parts * n.div_ceil(stretch).max(1), self.out.ty);
        // One workgroup joins the parts.
        if capabilities.short_loops && all_parts > GROUP * MAX_TRIPS {
            let most = GROUP * MAX_TRIPS;
            return Err(error!(
                Unsupported,
                "{n} elements make {all_parts} partial sums, but this device's limit is {most}"
            ));
        }
        let sums = match all_parts {
            1 => self.out.clone(),
            _ => Operand::new(
                queue.scratch(count.saturating_mul(all_parts * ty.size()))?,
                ty,
                Shape::packed(count, all_parts, 1),
            ),
        };
        for group in listing::groups(queue, &[self.x, self.y])? {
            let reduction =
                if group.are_twins && self.reduction == Reduction::Dot { Reduction::Itself } else { self.reduction };
            for (piece, rows) in (0..).zip(stretches(0..n.max(1), stretch)) {
                let [mut x, mut y] = [0, 1].map(|i| group.operands[i].rows(rows.start..rows.end.min(n)));
                if x.shape.rows.stride < 0 && y.shape.rows.stride < 0 {
                    (x.shape, y.shape) = (x.shape.reversed(), y.shape.reversed());
                }
                let (table, largest) = (group.table.clone(), self.largest.map(|largest| group.share(largest)));
                let (root, out) =
                    (largest.is_some() && all_parts == 1, group.share(&sums).rows(piece * parts..(piece + 1) * parts));
                let kernel = DotKernel { input: x.ty, reduction, wide: false };
                pass(queue, &Dot { kernel, x, y, table, largest, root, team: GROUP, out }, ops)?;
            }
        }
        if all_parts == 1 {
            return Ok(());
        }
        let reduction = if self.reduction == Reduction::Largest { Reduction::Largest } else { Reduction::Sum };
        let (kernel, largest, out) =
            (DotKernel { input: ty, reduction, wide: false }, self.largest.cloned(), self.out.clone());
        let root = largest.is_some();
        pass(queue, &Dot { kernel, x: sums.clone(), y: sums, table: None, largest, root, team: GROUP, out }, ops)
    }
}

/// Cuts a pass, of which one entry fits the device, into launches that fit, each with the kernel and team that suit it.
fn pass(queue: &Queue, whole: &Dot, ops: &mut Vec<Op>) -> Result<()> {
    let (count, limit) = (whole.table.as_ref().unwrap_or(&whole.x).shape.count(), queue.info().max_view_bytes);
    let fitting = || {
        let as_columns = |operand: &Operand| operand.reshaped(operand.shape.entries_as_columns());
        panel_width(MAX_LEN / whole.out.shape.rows.len, limit, &[&whole.x, &whole.y, &whole.out].map(as_columns))
    };
    for entries in stretches(0..count, if whole.table.is_some() { count } else { fitting() }) {
        let cut = |operand: &Operand| operand.entries_unless(&whole.table, &entries);
        let (x, y, out, largest) = (cut(&whole.x), cut(&whole.y), cut(&whole.out), whole.largest.as_ref().map(cut));
        let kernel = choose(queue, whole.kernel, &x, &y)?;
        let loads = x.shape.rows.len.div_ceil(if kernel.wide { x.lanes() } else { 1 }).div_ceil(out.shape.rows.len);
        let team = loads.div_ceil(LOADS_EACH).clamp(1, GROUP).next_power_of_two();
        ops.push(Op::Dot(Dot { kernel, x, y, table: whole.table.clone(), largest, root: whole.root, team, out }));
    }
    Ok(())
}

/// The wide form of a kernel, where the vectors allow it and it passes its self-test.
fn choose(queue: &Queue, kernel: DotKernel, x: &Operand, y: &Operand) -> Result<DotKernel> {
    let aligned = |v: &Operand| v.is_aligned(v.shape.rows, v.shape.cols, v.lanes());
    let wide = DotKernel { wide: true, ..kernel };
    let suits = kernel.can_be_wide() && x.shape.rows.len >= x.lanes();
    let use_wide = queue.backend().capabilities().wide_dot
        && suits
        && aligned(x)
        && aligned(y)
        && queue.may_use(FastKernel::Dot(wide), |queue| self_test::run(queue, wide))?;
    Ok(if use_wide { wide } else { kernel })
}
