//! A checked product in canonical form, and the ops that compute it.

use std::ops::Range;
use std::sync::Arc;

use crate::backend::Backend;
use crate::base::error::{Result, error};
use crate::base::format::RUN;
use crate::base::input::InputType;
use crate::base::shape::{Axis, Shape};
use crate::base::summation::Summation;
use crate::op::blocks::{MAX_LEN, block_size, blocks, check_count, stretches};
use crate::op::{
    Coded, Combine, Epilogue, GemmKernel, GemmProblem, GemmVariant, Grouping, MAX_SPAN, MAX_TRIPS, Memory, Op, Operand,
    Packing, Product, Stored, stored_inputs,
};
use crate::runtime::queue::Queue;
use crate::tuning::GemmKey;

/// No kernel takes fewer steps of k in one trip of its loop.
const SHALLOWEST_TILE: u64 = 8;

/// The deepest sums of 8-bit integers that cannot leave an i32, and the same where zero points double their range.
const DEEPEST_EXACT: [u64; 2] = [(1 << 17) - 1, 1 << 15];

/// The most partial sums that one invocation adds. More are added as a tree, which keeps its loop short and rounds less.
pub(super) const MAX_TERMS: u64 = 512;

/// D's columns are at least as close together as its rows, so kernels know one way to store.
pub(super) struct Problem {
    pub a: Operand,
    pub b: Operand,
    /// As a [`Product`] has them.
    coded: [Option<Coded>; 2],
    pub epilogue: Epilogue,
    /// The entries, rows, columns and steps of k that one launch takes: all of them, within the device's limits.
    pub block: [u64; 4],
}

/// The depth of each stretch when `k` is cut into about `parts`, in whole tiles.
pub(super) fn depth(variant: &GemmVariant, k: u64, parts: u64) -> u64 {
    k.div_ceil(parts).max(1).next_multiple_of(variant.tile[2])
}

impl Problem {
    pub fn new(backend: &dyn Backend, a: Operand, b: Operand, coded: [Option<Coded>; 2], epilogue: Epilogue) -> Self {
        let ([count, m, n], k) = (epilogue.sizes(), a.shape.cols.len);
        let (has_blocks, [of_a, of_b]) = (coded.iter().any(Option::is_some), types([&a, &b], &coded));
        // The baseline for block formats takes one step in a trip.
        let shallowest = if has_blocks { 1 } else { SHALLOWEST_TILE };
        let mut deepest = if backend.capabilities().short_loops { MAX_TRIPS * shallowest } else { MAX_LEN };
        if of_a.is_exact_with(of_b) {
            deepest = deepest.min(DEEPEST_EXACT[usize::from(has_zero_points(&coded))]);
        }
        let sum_bytes = epilogue.d.ty.compute().size();
        // A table's entries already fit.
        let strides = |operand: &Operand| {
            let [batch, row, col] = operand.byte_strides();
            [if epilogue.table.is_some() { 0 } else { batch }, row, col]
        };
        let ([a_batch, a_row, a_col], [b_batch, b_row, b_col]) = (strides(&a), strides(&b));
        let mut block = block_size([count, m, n, k.min(deepest)], backend.info().max_view_bytes, |[_, m, n, depth]| {
            let sums = if depth < k { k.div_ceil(depth).saturating_mul(sum_bytes) } else { 0 };
            let workspace = [sums.saturating_mul(m * n), sums.saturating_mul(n), sums, 0];
            let results = epilogue.matrices().map(strides).map(|[batch, row, col]| [batch, row, col, 0]);
            [[a_batch, a_row, 0, a_col], [b_batch, 0, b_col, b_row], workspace].into_iter().chain(results)
        });
        if has_blocks && block[3] < k {
            let unit = if block[3] < MAX_SPAN { RUN } else { MAX_SPAN };
            block[3] = (block[3] / unit).max(1) * unit;
        }
        Self { a, b, coded, epilogue, block }
    }

    /// Of A and B.
    pub fn types(&self) -> [InputType; 2] {
        types([&self.a, &self.b], &self.coded)
    }

    /// One launch of the first of a call's problems, as the planner and the tuning file see it.
    pub fn summary(all: &[Self], summation: Summation) -> GemmProblem {
        let ([batch, m, n, k], a, b) = (all[0].block, &all[0].a, &all[0].b);
        let (a_along_k, b_along_k) = (lies_along(a.shape.cols, a.shape.rows), lies_along(b.shape.rows, b.shape.cols));
        let ([a, b], grouping) = (all[0].types(), all[0].epilogue.grouping());
        let each =
            |len: u64, axis| if grouping == Some(axis) { len.div_ceil(all[0].epilogue.sizes()[0].max(1)) } else { len };
        let (m, k) = (each(m, Grouping::Rows), each(k, Grouping::Inner));
        let key = GemmKey { a, b, batch, m, n, k, a_along_k, b_along_k };
        GemmProblem {
            key,
            is_regular: all.iter().all(Self::is_regular),
            packing: all.iter().map(Self::packing).min().unwrap_or(Packing::Scattered),
            has_zero_points: has_zero_points(&all[0].coded),
            is_grouped: grouping.is_some(),
            summation,
        }
    }

    /// A block that is cut from within a matrix might not start on a whole vector, and nor might a group.
    fn is_regular(&self) -> bool {
        let runs_forwards = |&Stored { operand, outer, k }: &Stored| {
            let (line, across) = if lies_along(k, outer) { (k, outer) } else { (outer, k) };
            let is_apart = across.len == 1 || across.stride >= line.len as i64;
            operand.is_aligned(line, across, operand.lanes()) && is_apart && operand.shape.batch.stride >= 0
        };
        let (a, b) = (self.a.shape, self.b.shape);
        self.epilogue.table.is_none()
            && self.epilogue.grouping().is_none_or(|it| it == Grouping::Rows && lies_along(a.cols, a.rows))
            && self.block[1..] == [a.rows.len, b.cols.len, a.cols.len]
            && stored_inputs([&self.a, &self.b], &self.coded).iter().all(runs_forwards)
    }

    fn packing(&self) -> Packing {
        let of_codes = self.coded.iter().flatten().map(|it| it.packing(self.block[3])).min();
        // A group of k starts anywhere.
        let Some(packing) = of_codes.filter(|_| self.epilogue.grouping() != Some(Grouping::Inner)) else {
            return Packing::Scattered;
        };
        let is_aligned = |it: &Stored| it.operand.is_aligned(it.k, it.outer, it.operand.lanes());
        let are_aligned = stored_inputs([&self.a, &self.b], &self.coded).iter().all(is_aligned);
        if are_aligned { packing } else { packing.min(Packing::Runs) }
    }

    pub fn k(&self) -> u64 {
        self.a.shape.cols.len
    }

    /// The partial sums of each element when every launch's k is cut into about `parts`.
    fn all_parts(&self, variant: &GemmVariant, parts: u64) -> u64 {
        if self.epilogue.groups.is_some() {
            return 1;
        }
        let (k, launch) = (self.k(), self.block[3]);
        let depth = depth(variant, launch, parts);
        k / launch * launch.div_ceil(depth) + (k % launch).div_ceil(depth)
    }

    /// Bytes of partial sums, saturated.
    pub fn workspace(&self, variant: &GemmVariant, parts: u64) -> u64 {
        match self.all_parts(variant, parts) {
            0 | 1 => 0,
            all => self.bytes(all + if all > MAX_TERMS { all.div_ceil(self.group(variant, parts)) } else { 0 }),
        }
    }

    /// Of this many partial sums for each element of a block.
    fn bytes(&self, sums: u64) -> u64 {
        self.block[..3].iter().fold(sums * self.epilogue.d.ty.compute().size(), |bytes, &len| bytes.saturating_mul(len))
    }

    /// The neighbouring partial sums that are added first, where there are too many: those of whole launches, if possible.
    fn group(&self, variant: &GemmVariant, parts: u64) -> u64 {
        let each = self.block[3].div_ceil(depth(variant, self.block[3], parts)).min(MAX_TERMS);
        MAX_TERMS / each * each
    }

    /// The ops for an epilogue with groups of rows and an alpha of zero. Only a product's kernel can find those rows.
    pub fn without_sum(queue: &Queue, epilogue: Epilogue, ops: &mut Vec<Op>) -> Result<()> {
        let ([count, m, n], compute) = (epilogue.sizes(), epilogue.d.ty.compute());
        let empty =
            |rows, cols| Operand::new(epilogue.d.memory.clone(), compute, Shape::packed(count, rows, cols).collapsed());
        let baseline = queue.backend().capabilities().baseline(compute).expect("every type of a device has one");
        Self::new(queue.backend(), empty(m, 0), empty(0, n), [None, None], epilogue).ops(queue, baseline, 1, ops)
    }

    pub fn ops(&self, queue: &Queue, variant: &Arc<GemmVariant>, parts: u64, ops: &mut Vec<Op>) -> Result<()> {
        let ([count, m, n], [entries, rows, cols, launch]) = (self.epilogue.sizes(), self.block);
        check_count([count, m, n, self.k()], self.block)?;
        let (k, is_grouped) = (self.k(), self.epilogue.groups.is_some());
        if is_grouped && launch < k {
            return Err(error!(
                Unsupported,
                "k is {k}, but a grouped product cannot split it, and this device takes {launch} at once"
            ));
        }
        let parts = if is_grouped { 1 } else { parts };
        let (all_parts, depth) = (self.all_parts(variant, parts), depth(variant, launch, parts));
        for block in blocks(self.epilogue.sizes(), [entries, rows, cols]) {
            let epilogue = self.epilogue.block(&block);
            let ([entries, rows, cols], [count, m, n], table) = (block, epilogue.sizes(), epilogue.table.clone());
            let cut = |operand: &Operand| operand.entries_unless(&table, &entries);
            let product = |inner: Range<u64>, epilogue: Epilogue| {
                let (a, b) =
                    (cut(&self.a).block(rows.clone(), inner.clone()), cut(&self.b).block(inner.clone(), cols.clone()));
                let coded = [(0, &rows), (1, &cols)].map(|(i, outer): (usize, &Range<u64>)| {
                    self.coded[i].as_ref().map(|coded| coded.map(cut).block(outer.clone(), inner.clone()))
                });
                Op::Product(Box::new(Product {
                    kernel: kernel(variant, &a, &b, &coded, &epilogue),
                    a,
                    b,
                    coded,
                    table: table.clone(),
                    count,
                    depth,
                    epilogue,
                }))
            };
            if all_parts == 1 {
                ops.push(product(0..self.k(), epilogue));
                continue;
            }
            let mut sums = Operand::new(
                queue.scratch(self.bytes(all_parts))?,
                epilogue.d.ty.compute(),
                Shape::packed(all_parts * count, m, n),
            );
            let mut done = 0;
            for inner in stretches(0..self.k(), launch) {
                let results = (inner.end - inner.start).div_ceil(depth) * count;
                ops.push(product(inner, Epilogue::plain(sums.entries(done..done + results))));
                done += results;
            }
            let (mut left, mut spare) = (all_parts, None);
            while left > MAX_TERMS {
                let group = self.group(variant, parts);
                let into = spare.map_or_else(|| queue.second_scratch(self.bytes(left.div_ceil(group))), Ok)?;
                add_groups(&sums, left, group, &into, ops);
                (left, spare) = (left.div_ceil(group), Some(sums.memory));
                sums = Operand::new(into, sums.ty, Shape::packed(left * count, m, n));
            }
            ops.push(Op::Combine(Box::new(Combine { terms: Some(sums), parts: left, epilogue })));
        }
        Ok(())
    }
}

/// Adds each `group` neighbours among the `parts` packed partial sums, and packs the results in `into`.
fn add_groups(sums: &Operand, parts: u64, group: u64, into: &Memory, ops: &mut Vec<Op>) {
    let (len, whole) = (sums.shape.elements() / parts, parts / group);
    // The whole groups are the rows of one op, and the short one at the end is another's.
    for (groups, parts) in [(0..whole, group), (whole..parts.div_ceil(group), parts % group)] {
        let Shape { batch: rows, rows: batch, cols, .. } = Shape::packed(groups.end - groups.start, parts, len);
        let terms = sums.reshaped(Shape { start: groups.start * group * len, batch, rows, cols });
        let d = Shape { start: groups.start * len, ..Shape::packed(1, rows.len, len) };
        let epilogue = Epilogue::plain(Operand::new(into.clone(), sums.ty, d));
        ops.extend((!d.is_empty()).then(|| Op::Combine(Box::new(Combine { terms: Some(terms), parts, epilogue }))));
    }
}

fn types(dense: [&Operand; 2], coded: &[Option<Coded>; 2]) -> [InputType; 2] {
    [0, 1].map(|i| coded[i].as_ref().map_or(dense[i].ty.into(), |coded| coded.format.into()))
}

fn has_zero_points(coded: &[Option<Coded>; 2]) -> bool {
    coded.iter().flatten().any(|it| it.zero_points.is_some())
}

fn lies_along(k: Axis, outer: Axis) -> bool {
    k.stride == 1 || (outer.stride != 1 && k.gap() <= outer.gap())
}

/// The form of a variant that suits these layouts.
fn kernel(
    variant: &Arc<GemmVariant>,
    a: &Operand,
    b: &Operand,
    coded: &[Option<Coded>; 2],
    epilogue: &Epilogue,
) -> GemmKernel {
    let fetch = |operand: &Operand, coded: &Option<Coded>, k: Axis, outer: Axis, divided_by| match coded {
        Some(coded) => coded.fetch(variant.span(coded.format)),
        None => variant.fetch(operand.ty, lies_along(k, outer), |along_k| {
            let (line, across) = if along_k { (k, outer) } else { (outer, k) };
            // A group may start anywhere in a line.
            let is_divided = epilogue.grouping() == if along_k { Some(Grouping::Inner) } else { divided_by };
            !(is_divided && epilogue.groups.is_some()) && operand.is_aligned(line, across, operand.lanes())
        }),
    };
    let [of_a, of_b] = types([a, b], coded);
    let (a, b) = (
        fetch(a, &coded[0], a.shape.cols, a.shape.rows, Some(Grouping::Rows)),
        fetch(b, &coded[1], b.shape.rows, b.shape.cols, None),
    );
    GemmKernel { is_exact: of_a.is_exact_with(of_b), ..GemmKernel::new(variant, a, b, epilogue.store()) }
}
