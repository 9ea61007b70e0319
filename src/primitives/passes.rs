//! A reduction of rows as passes of the rowwise kernel, each of which fits the device.

use std::ops::Range;

use crate::base::error::{Result, error};
use crate::base::shape::Shape;
use crate::op::blocks::{block_size, blocks, check_count, stretches};
use crate::op::{GROUP, Op, Operand, RowFormula, Rowwise};
use crate::runtime::queue::Queue;

/// The most summaries at one time, which take 64 MiB. Rows take turns with them.
const MAX_SUMMARIES: u64 = 1 << 23;

/// A checked call, with the operands of a [`Rowwise`] on whole rows.
pub(super) struct Rows {
    pub formula: RowFormula,
    pub x: Operand,
    pub y: Operand,
}

impl Rows {
    /// No operand of theirs spans more than `limit` bytes.
    pub fn ops(&self, queue: &Queue, limit: u64) -> Result<Vec<Op>> {
        let sizes @ [count, m, n] = self.x.shape.sizes();
        let weight = if let RowFormula::RmsNorm { weight, .. } = &self.formula { Some(weight) } else { None };
        let block =
            block_size(sizes, limit, |_| [&self.x, &self.y].into_iter().chain(weight).map(Operand::byte_strides));
        check_count(sizes, block)?;
        let [entries, rows, cols] = block;
        if cols == n && n <= Rowwise::LONGEST_WHOLE {
            return Ok(blocks(sizes, block).map(|block| self.pass(block, None, None)).collect());
        }

        let parts_of = |cols: &Range<u64>| (cols.end - cols.start).div_ceil(Rowwise::PART);
        let parts: u64 = stretches(0..n, cols).map(|cols| parts_of(&cols)).sum();
        let room = MAX_SUMMARIES.min(limit / Rowwise::SUMMARY.size());
        if parts > room {
            return Err(error!(
                Unsupported,
                "x has rows of {n} elements in {parts} parts, but the limit is {room} parts"
            ));
        }
        let rows = rows.min(room / parts);
        let entries = entries.min(room / parts / rows);
        check_count(sizes, [entries, rows, cols])?;
        let bytes = |parts: u64| entries * rows * parts * Rowwise::SUMMARY.size();
        let mut scratch = vec![queue.scratch(bytes(parts))?];
        if parts > GROUP {
            scratch.push(queue.second_scratch(bytes(parts.div_ceil(GROUP)))?);
        }

        let mut ops = Vec::new();
        for [entries, rows, _] in blocks([count, m, 1], [entries, rows, 1]) {
            let pass = |cols, given, found| self.pass([entries.clone(), rows.clone(), cols], given, found);
            // One binding is read and another written, so the levels of joining take turns with two buffers.
            let level = |depth: usize, parts| {
                let shape = Shape::packed(entries.end - entries.start, rows.end - rows.start, parts);
                Operand::new(scratch[depth % 2].clone(), Rowwise::SUMMARY, shape)
            };
            let (mut summaries, mut done, mut depth) = (level(0, parts), 0, 0);
            for cols in stretches(0..n, cols) {
                let own = done..done + parts_of(&cols);
                done = own.end;
                ops.push(pass(cols, None, Some(summaries.columns(own))));
            }
            while summaries.shape.cols.len > GROUP {
                depth += 1;
                let fewer = level(depth, summaries.shape.cols.len.div_ceil(GROUP));
                ops.push(pass(0..cols, Some(std::mem::replace(&mut summaries, fewer.clone())), Some(fewer)));
            }
            let finished = if matches!(self.formula, RowFormula::Argmax) { cols } else { n };
            ops.extend(stretches(0..finished, cols).map(|cols| pass(cols, Some(summaries.clone()), None)));
        }
        Ok(ops)
    }

    fn pass(&self, block: [Range<u64>; 3], given: Option<Operand>, found: Option<Operand>) -> Op {
        let (cut, [entries, rows, cols]) = (|operand: &Operand| operand.part(block.clone()), block.clone());
        let (formula, y) = match &self.formula {
            RowFormula::Softmax => (RowFormula::Softmax, cut(&self.y)),
            RowFormula::RmsNorm { eps, weight } => {
                (RowFormula::RmsNorm { eps: *eps, weight: cut(weight) }, cut(&self.y))
            }
            RowFormula::Argmax => (RowFormula::Argmax, self.y.part([entries, rows, 0..1])),
        };
        let (x, first, width) = (cut(&self.x), cols.start, self.x.shape.cols.len);
        Op::Rowwise(Box::new(Rowwise { formula, x, y, first, width, given, found }))
    }
}

#[test]
fn rows_that_are_cut_give_the_same_results_within_the_limit() -> Result<()> {
    use crate::{Device, MatLayout, Selector, VecLayout};

    const LIMIT: u64 = 4096;
    let device = Device::open_with(Selector::Cpu).wait()?;
    let q = device.queue();
    // The last has a block for each column, and so two levels of summaries.
    for (layout, [m, n]) in [
        (MatLayout::row_major(40, 50), [40, 50]),
        (MatLayout::row_major(3, 9000), [3, 9000]),
        (MatLayout::strided(3, 300, 1, 1100), [3, 300]),
    ] {
        let (layout, packed) = (layout.packed(2), MatLayout::row_major(m, n).packed(2));
        let values = Vec::from_iter((0..layout.required_len()?).map(|i| (i * 7919 % 10_007) as f32 / 4096.0));
        let (x, y, ids) = (q.upload(&values)?, q.zeros::<f32>(2 * m * n)?, q.zeros::<u32>(2 * m)?);
        let (x, out) = (x.view(layout)?.erase().operand, y.view(packed)?.erase().operand);
        let calls = [
            (RowFormula::Softmax, out.clone()),
            (RowFormula::RmsNorm { eps: 0.5, weight: x.clone() }, out),
            (RowFormula::Argmax, ids.view(VecLayout::dense(m).packed(2))?.erase().operand),
        ];
        for (formula, out) in calls {
            let rows = Rows { formula, x: x.clone(), y: out };
            let [cut, whole] = [LIMIT, 1 << 30].map(|limit| {
                let ops = rows.ops(q, limit).unwrap();
                for op in &ops {
                    let Op::Rowwise(op) = op else { unreachable!() };
                    let spans = [&op.x, &op.y].into_iter().chain(&op.given).chain(&op.found).map(Operand::byte_span);
                    assert!(spans.into_iter().all(|span| span.end - span.start <= limit), "{op:?}");
                }
                q.submit(&ops).unwrap();
                (ops.len(), q.read(&y).wait().unwrap(), q.read(&ids).wait().unwrap())
            });
            assert!(cut.0 > whole.0 && cut.2 == whole.2);
            assert!(cut.1.iter().zip(&whole.1).all(|(a, b)| (a - b).abs() <= 4.0 * f32::EPSILON * b), "{layout:?}");
        }
    }
    Ok(())
}
