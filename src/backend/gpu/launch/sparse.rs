//! The launches of the sparse kernels.

use std::ops::Range;

use super::Access::{Read, Write};
use super::Argument::{self, Side, Size};
use super::{Family, Kernel, Launch, array, exponent, matrix};
use crate::op::{
    Cost, ENTRY_BYTES, Eliminate, GROUP, LINE_BYTES, Link, Pass, Pick, Pivots, Residual, Rows, SLOT_BYTES, STEP_COST,
    Solve, Spmm, WORD,
};

fn pattern(rows: &Rows) -> [Argument<'_>; 2] {
    [array("the matrix", &rows.offsets, Read), array("the matrix", &rows.columns, Read)]
}

/// Of a workgroup whose teams take a row each.
fn teams_cost(team: u64, longest: u64, average: u64) -> Cost {
    let each = |entries: u64| GROUP / team * (entries + 1) * ENTRY_BYTES;
    Cost { usual: each(longest.min(average)), worst: each(longest) }
}

impl<'a> Launch<'a> {
    pub(super) fn spmm(op: &'a Spmm) -> Self {
        let (rows, columns) = (op.list.as_ref().map_or(op.rows.count, |list| list.shape.rows.len), op.y.shape.cols.len);
        let mut arguments = vec![
            matrix("y", &op.y, Write),
            matrix("x", &op.x, Read),
            Argument::Matrix("the matrix", op.values.clone(), Read),
            Argument::Matrix("the matrix", op.list.clone(), Read),
            Argument::Factor(&op.alpha),
            Argument::Factor(&op.beta),
        ];
        arguments.extend(pattern(&op.rows));
        arguments.extend([Size("the number of rows", rows), Size("the number of columns", columns)]);
        arguments.extend([Size("the longest row", op.longest), Size("the team", op.team)]);
        let (kernel, groups) = (Kernel::Typed(Family::Spmm, op.y.ty), (rows * columns).div_ceil(GROUP / op.team));
        Self { kernel, groups, arguments, cost: teams_cost(op.team, op.longest, op.rows.entries / rows.max(1)) }
    }

    pub(super) fn residual(op: &'a Residual) -> Self {
        let (rows, system) = (op.list.as_ref().map_or(op.rows.count, |list| list.shape.rows.len), op.system.as_ref());
        let mut arguments = vec![
            matrix("the residual", &op.y, Write),
            Argument::Matrix("x", system.map(|system| system.x.clone()), Read),
            matrix("the matrix", &op.values, Read),
            Argument::Matrix("the matrix", op.list.clone(), Read),
            Side(system.map(|system| &system.b)),
            Side(system.map(|system| &system.below)),
        ];
        arguments.extend(pattern(&op.rows));
        arguments.extend([Size("the number of rows", rows), Size("the longest row", op.longest)]);
        arguments.extend([Size("the team", op.team), exponent(system.map_or(0, |system| system.exponent))]);
        let (kernel, groups) = (Kernel::Typed(Family::Residual, op.y.ty), rows.div_ceil(GROUP / op.team));
        Self { kernel, groups, arguments, cost: teams_cost(op.team, op.longest, op.rows.entries / rows.max(1)) }
    }

    pub(super) fn pick(op: &'a Pick) -> Self {
        let arguments = vec![
            matrix("the plan", &op.dst, Write),
            matrix("the matrix", &op.values, Read),
            Argument::Matrix("the plan", op.sources.clone(), Read),
            array("the plan", &op.verdict, Read),
            Size("the plan's length", op.dst.shape.rows.len),
            Size("the change", op.change as u64),
        ];
        Self::flat(
            Kernel::Typed(Family::Pick, op.dst.ty),
            op.dst.shape.rows.len,
            WORD + LINE_BYTES + op.dst.ty.size(),
            arguments,
        )
    }

    pub(super) fn pivots(op: &'a Pivots) -> Self {
        let arguments = vec![
            matrix("the matrix", &op.values, Read),
            Argument::Matrix("the plan", op.sources.clone(), Read),
            Argument::Matrix("the plan", op.rows.clone(), Read),
            array("the plan", &op.verdict, Write),
            Size("the plan's length", op.count()),
        ];
        Self::flat(Kernel::Typed(Family::Pivots, op.values.ty), op.count(), 2 * WORD + LINE_BYTES, arguments)
    }

    pub(super) fn eliminate(op: &'a Eliminate) -> Self {
        let count = op.taken.end - op.taken.start;
        let mut arguments = vec![matrix("the matrix", &op.values, Write), Argument::Factor(&op.shift)];
        arguments.extend(pattern(&op.rows));
        arguments.extend([
            array("the plan", &op.order, Read),
            array("the plan", &op.stages, Read),
            array("the plan", &op.verdict, Write),
            Size("the number of rows", op.rows.count),
            Size("the first stage", op.taken.start),
            Size("the last stage", op.taken.end),
            Size("the stages in turn", if op.at_once { 1 } else { count }),
            Size("hermitian", op.hermitian.into()),
        ]);
        let (groups, cost) = (if op.at_once { count } else { 1 }, Cost::of(op.trips * STEP_COST));
        Self { kernel: Kernel::Typed(Family::Eliminate, op.values.ty), groups, arguments, cost }
    }

    pub(super) fn link(op: &'a Link) -> Self {
        let read = if op.reads_rows { op.rows.count } else { 0 };
        let mut arguments: Vec<_> =
            [&op.slots.needs, &op.slots.rows, &op.sources].map(|memory| array("the plan", memory, Write)).into();
        arguments.extend(pattern(&op.rows));
        arguments.extend([
            array("the plan", &op.places, Read),
            array("the plan", &op.listed, Read),
            Size("the number of rows", op.rows.count),
            Size("the plan's length", op.slots.count),
            Size("the number of levels", op.levels),
            Size("the rows to read", read),
            Size("the plan's length", op.listed_count),
            Size("upper", op.upper.into()),
        ]);
        Self::flat(Kernel::TrsmLink, read + op.listed_count, 2 * SLOT_BYTES, arguments)
    }

    pub(super) fn solve(op: &'a Solve) -> Self {
        let (columns, ty) = (op.x.shape.cols.len, op.x.ty);
        let bytes = 0..op.slots.work_bytes(ty, columns);
        let mut arguments = vec![
            matrix("x", &op.x, Write),
            Argument::Matrix("b", op.b.clone(), Read),
            Argument::Factor(&op.alpha),
            Argument::Array { name: "the workspace", memory: &op.work, bytes, access: Write },
            array("the plan", &op.slots.needs, Read),
            array("the plan", &op.slots.rows, Read),
            array("the plan", &op.weights, Read),
            array("the plan", &op.diagonal, Read),
        ];
        let steps = |slots: &Range<u64>, levels| (levels + (slots.end - slots.start) / GROUP) * STEP_COST;
        let (family, groups, range, cost) = match &op.pass {
            Pass::Level(slots) => {
                let items = (slots.end - slots.start) * columns;
                (Family::TrsmLevel, items.div_ceil(GROUP), slots.clone(), Cost::of(GROUP * SLOT_BYTES))
            }
            Pass::Steps { slots, levels } => {
                (Family::TrsmSteps, columns, slots.clone(), Cost::of(steps(slots, levels)))
            }
            Pass::Rescue { slots, levels } => {
                (Family::TrsmSteps, columns, slots.clone(), Cost { usual: 0, worst: steps(slots, levels) })
            }
            Pass::Waiting { groups, budget, stalled } => {
                arguments.push(array("the plan", stalled, Write));
                (Family::TrsmWaiting, *groups, 0..*budget, Cost::waiting(op.slots.count * columns, *groups, *budget))
            }
        };
        arguments.extend([
            Size("in place", op.b.is_none().into()),
            Size("rescue", matches!(op.pass, Pass::Rescue { .. }).into()),
            Size("the plan's length", op.slots.count),
            Size("the number of columns", columns),
            Size("the first slot", range.start),
            Size("the last slot", range.end),
        ]);
        Self { kernel: Kernel::Typed(family, ty), groups, arguments, cost }
    }
}
