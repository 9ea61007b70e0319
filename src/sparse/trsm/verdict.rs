//! The first bad pivot, found on the device. The ops after it see it too, and then change nothing.

use std::sync::Arc;

use crate::base::error::{Error, ErrorKind, Pivot, PivotFault, Result};
use crate::op::{Change, Memory, NONE, Op, Operand, Pick, Pivots, VERDICT_WORDS};
use crate::runtime::pending::Pending;
use crate::runtime::queue::Queue;
use crate::sparse::matrix::pattern::Pattern;

/// Ops that take effect only if every pivot looked at before them is sound.
pub(crate) struct Verdict {
    pub memory: Memory,
    pub ops: Vec<Op>,
    /// What gives the row of an entry that is not finite.
    pattern: Option<Arc<Pattern>>,
}

impl Verdict {
    pub fn new(queue: &Queue) -> Result<Self> {
        Ok(Self { memory: queue.upload_raw(&[NONE; VERDICT_WORDS])?, ops: Vec::new(), pattern: None })
    }

    /// As [`Pivots`].
    pub fn check(&mut self, values: &Operand, sources: &Operand, rows: Option<Operand>) {
        let op = Pivots { values: values.clone(), sources: Some(sources.clone()), rows, verdict: self.memory.clone() };
        self.ops.extend((!sources.shape.is_empty()).then_some(Op::Pivots(op)));
    }

    /// Looks for a value that is not finite, among those of a matrix with this pattern.
    pub fn check_finite(&mut self, values: &Operand, pattern: &Arc<Pattern>) {
        let op = Pivots { values: values.clone(), sources: None, rows: None, verdict: self.memory.clone() };
        self.ops.extend((!values.shape.is_empty()).then_some(Op::Pivots(op)));
        self.pattern = Some(Arc::clone(pattern));
    }

    /// As [`Pick`].
    pub fn pick(&mut self, dst: &Operand, values: &Operand, sources: Option<&Operand>, change: Change) {
        let (values, sources, verdict) = (values.clone(), sources.cloned(), self.memory.clone());
        self.ops.extend(
            (!dst.shape.is_empty()).then(|| Op::Pick(Pick { dst: dst.clone(), values, sources, change, verdict })),
        );
    }

    /// Enqueues the ops, unless the verdict could not be read. A bad pivot arrives as an error of this kind.
    pub fn submit(self, queue: &Queue, kind: ErrorKind) -> Pending<'static, ()> {
        use PivotFault::*;
        queue.read_raw::<u32>(&self.ops, &self.memory, 0..self.memory.bytes()).and_then(move |mut rows| {
            if let Some(pattern) = self.pattern.filter(|_| rows[NotFinite as usize] != NONE) {
                let entry = rows[NotFinite as usize];
                rows[NotFinite as usize] = pattern.offsets.partition_point(|&first| first <= entry) as u32 - 1;
            }
            let faults = rows.into_iter().zip([Missing, Zero, Negative, NotFinite]);
            match faults.filter(|&(row, _)| row != NONE).min_by_key(|&(row, _)| row) {
                Some((row, fault)) => Err(Error::at_pivot(kind, Pivot { row: row.into(), fault })),
                None => Ok(()),
            }
        })
    }
}
