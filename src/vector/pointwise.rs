//! Enqueueing a [`Pointwise`] op of any length.

use crate::base::error::Result;
use crate::op::blocks::{block_size, stretches};
use crate::op::{Op, Operand, Pointwise};
use crate::runtime::queue::Queue;

impl Queue {
    pub(crate) fn pointwise(&self, op: Pointwise) -> Result<()> {
        let operands = || [&op.x, &op.above, &op.below].into_iter().flatten().chain([&op.y]);
        let len = op.y.shape.rows.len;
        let [most] = block_size([len], self.info().max_view_bytes, |_| operands().map(|it| [it.byte_strides()[1]]));
        let piece = |rows: std::ops::Range<u64>| {
            let cut = |operand: &Option<Operand>| operand.as_ref().map(|operand| operand.rows(rows.clone()));
            // A kernel's sizes stay below 2³¹, and any key will do.
            let jitter = if op.jitter == 0 { 0 } else { op.jitter + (rows.start % (1 << 30)) as u32 };
            let (x, above, below) = (cut(&op.x), cut(&op.above), cut(&op.below));
            Op::Pointwise(Box::new(Pointwise { y: op.y.rows(rows), x, above, below, jitter, ..op.clone() }))
        };
        self.submit(&stretches(0..len, most).map(piece).collect::<Vec<_>>())
    }
}
