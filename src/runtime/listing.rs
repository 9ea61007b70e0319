//! Sorts the entries of pointer-array batches, and of batches with two axes, into groups that one launch can take.

use std::collections::HashMap;
use std::ops::Range;

use super::queue::Queue;
use crate::base::element::ElementType;
use crate::base::error::Result;
use crate::base::shape::{Axis, Shape};
use crate::op::blocks::check_count;
use crate::op::{Operand, TABLE_WIDTH};
use crate::operand::argument::Argument;

/// Entries that share their buffers.
pub(crate) struct Group {
    /// One for each argument.
    pub operands: Vec<Operand>,
    entries: Range<u64>,
    /// As `backend::TABLE_WIDTH` describes. Without one, the operands are plain strided batches.
    pub table: Option<Operand>,
    /// Whether the first two arguments have the same entries.
    pub are_twins: bool,
}

impl Group {
    fn new(operands: Vec<Operand>, entries: Range<u64>, table: Option<Operand>, numbered_alike: bool) -> Self {
        let (x, y) = (&operands[0], &operands[1]);
        let are_twins = numbered_alike && x.memory.identity() == y.memory.identity() && x.shape == y.shape;
        Self { operands, entries, table, are_twins }
    }

    /// This group's part of an operand that has an entry for each of the call's.
    pub fn share(&self, operand: &Operand) -> Operand {
        operand.entries_unless(&self.table, &self.entries)
    }
}

/// The groups for two to four arguments with one batch count. A group with a table fits the device's views.
pub(crate) fn groups(queue: &Queue, arguments: &[&Argument]) -> Result<Vec<Group>> {
    let count = arguments[0].operand.shape.count();
    if count == 0 || arguments.iter().all(|argument| argument.is_strided()) {
        let operands = arguments.iter().map(|argument| argument.operand.clone()).collect();
        return Ok(vec![Group::new(operands, 0..count, None, true)]);
    }
    if arguments.iter().all(|argument| argument.places.is_none()) {
        return tabled(queue, arguments)?.map_or_else(|| runs(arguments), |group| Ok(vec![group]));
    }
    // In order of first appearance, so that the launches are the same from run to run.
    let (mut seen, mut pending) = (HashMap::new(), Vec::<Vec<u64>>::new());
    for entry in 0..count {
        let mut buffers: Vec<_> = arguments.iter().map(|argument| argument.entry(entry).memory.identity()).collect();
        // A table cannot number the parts of a block format, so each entry is a group of its own.
        buffers.extend(arguments.iter().any(|argument| argument.coding.is_some()).then_some(entry as usize));
        let index = *seen.entry(buffers).or_insert(pending.len());
        pending.resize(pending.len().max(index + 1), Vec::new());
        pending[index].push(entry);
    }
    pending.reverse();
    let mut groups = Vec::new();
    while let Some(mut entries) = pending.pop() {
        if let [entry] = entries[..] {
            let operands = arguments.iter().map(|argument| argument.entry(entry)).collect();
            groups.push(Group::new(operands, entry..entry + 1, None, true));
            continue;
        }
        let (operands, columns): (Vec<_>, Vec<_>) = arguments.iter().map(|argument| number(argument, &entries)).unzip();
        if operands
            .iter()
            .any(|operand| operand.byte_span().end - operand.byte_span().start > queue.info().max_view_bytes)
        {
            let later = entries.split_off(entries.len() / 2);
            pending.extend([later, entries]);
            continue;
        }
        let row = |i: usize| -> [u64; TABLE_WIDTH] {
            std::array::from_fn(|column| {
                if column == 0 { entries[i] } else { columns.get(column - 1).map_or(0, |numbers| numbers[i]) }
            })
        };
        let memory = queue.table((0..entries.len()).flat_map(row).collect())?;
        let table = Operand::new(memory, ElementType::U64, Shape::packed(entries.len() as u64, 1, TABLE_WIDTH as u64));
        groups.push(Group::new(operands, 0..count, Some(table), columns[0] == columns[1]));
    }
    Ok(groups)
}

/// A group with no table for each run of entries that are one stride apart in every argument. None is listed.
pub(crate) fn runs(arguments: &[&Argument]) -> Result<Vec<Group>> {
    let (count, mut groups, mut start) = (arguments[0].operand.shape.count(), Vec::new(), 0);
    arguments.iter().try_for_each(|argument| check_count([count], [argument.run_end(0).max(1)]))?;
    while start < count {
        let end = arguments.iter().map(|argument| argument.run_end(start)).fold(count, u64::min);
        groups.push(Group::new(
            arguments.iter().map(|argument| argument.run(start..end)).collect(),
            start..end,
            None,
            true,
        ));
        start = end;
    }
    Ok(groups)
}

/// One group for all the entries of batches with two axes, unless it does not fit the device or runs would serve better.
fn tabled(queue: &Queue, arguments: &[&Argument]) -> Result<Option<Group>> {
    /// A run with this many elements is worth a launch of its own, which may use the kernels that take no table.
    const LARGE_RUN: u64 = 1 << 23;
    /// Its table has 160 MiB.
    const MOST_ENTRIES: u64 = 1 << 22;
    let count = arguments[0].operand.shape.count();
    let run = arguments.iter().map(|argument| argument.run_end(0)).fold(count, u64::min);
    let is_large = |argument: &&Argument| argument.run(0..run).shape.elements() >= LARGE_RUN;
    let limit = queue.info().max_view_bytes;
    let fits = count <= MOST_ENTRIES.min(limit / (8 * TABLE_WIDTH as u64));
    if !fits || arguments.iter().any(|argument| is_large(argument) || argument.coding.is_some()) {
        return Ok(None);
    }
    // Each argument as the coarsest strided batch that has its entries, and as the way to their numbers in that.
    let coarsest = |argument: &&Argument| {
        let shape = argument.operand.shape;
        let [inner, outer] = argument.axes.unwrap_or([shape.batch, Axis::UNIT]);
        let stride = num_integer::gcd(inner.stride, outer.stride);
        let [inner, outer] = [inner, outer].map(|axis| Axis { stride: axis.stride / stride.max(1), ..axis });
        let (low, high) = crate::base::shape::extremes(0, [inner, outer]);
        let start = shape.start.wrapping_add_signed(low as i64 * stride);
        let operand = argument.operand.reshaped(Shape { start, ..shape }.repeated((high - low) as u64 + 1, stride));
        (operand, [-low as i64, inner.len as i64, inner.stride, outer.stride])
    };
    let (operands, ways): (Vec<_>, Vec<_>) = arguments.iter().map(coarsest).unzip();
    if operands.iter().any(|operand| operand.byte_span().end - operand.byte_span().start > limit) {
        return Ok(None);
    }
    let number = |entry: i64, [first, len, inner, outer]: [i64; 4]| first + entry % len * inner + entry / len * outer;
    let row = |entry: i64| -> [u64; TABLE_WIDTH] {
        std::array::from_fn(
            |i| if i == 0 { entry } else { ways.get(i - 1).map_or(0, |&way| number(entry, way)) } as u64,
        )
    };
    let key = ways.iter().flatten().copied().chain([count as i64]).collect();
    let memory = queue.table_for(key, || (0..count as i64).flat_map(row).collect())?;
    let table = Operand::new(memory, ElementType::U64, Shape::packed(count, 1, TABLE_WIDTH as u64));
    Ok(Some(Group::new(operands, 0..count, Some(table), ways[0] == ways[1])))
}

/// The coarsest strided batch that has these entries among its own, and their numbers in it. Its
/// stride keeps whatever alignment they share.
fn number(argument: &Argument, entries: &[u64]) -> (Operand, Vec<u64>) {
    let starts: Vec<_> = entries.iter().map(|&entry| argument.entry(entry).shape.start).collect();
    let (low, high) = starts.iter().fold((u64::MAX, 0), |(low, high), &start| (low.min(start), high.max(start)));
    let stride = starts.iter().fold(0, |divisor, &start| num_integer::gcd(divisor, start - low));
    let first = argument.entry(entries[0]);
    let count = (high - low) / stride.max(1) + 1;
    (
        first.reshaped(Shape { start: low, ..first.shape }.repeated(count, stride as i64)),
        starts.iter().map(|start| (start - low) / stride.max(1)).collect(),
    )
}
