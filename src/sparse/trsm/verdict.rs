//! The first bad pivot, found on the device. The ops after it see it too, and then change nothing.

use crate::base::error::{Error, ErrorKind, Pivot, PivotFault, Result, error};
use crate::op::{Change, Memory, NONE, Op, Operand, Pick, Pivots, Rows, VERDICT_WORDS};
use crate::runtime::pending::Pending;
use crate::runtime::queue::Queue;
use crate::sparse::matrix::structure::Structure;

/// Ops that take effect only if the pattern is the right one, and every pivot looked at before them is sound.
pub(crate) struct Verdict {
    pub memory: Memory,
    pub ops: Vec<Op>,
}

impl Verdict {
    /// For the values of a matrix that takes the place of one with the square pattern `old`. One with the same arrays
    /// is known by their address. Any other is compared, since an equal pattern may have been freed and made again.
    pub fn new(queue: &Queue, matrix: &Structure, old: &Rows) -> Result<Self> {
        queue.check_live("an update")?;
        queue.check_owner("the matrix", matrix.device)?;
        let (new, n) = (&matrix.rows, old.count);
        if [new.count, matrix.ncols, new.entries] != [n, n, old.entries] {
            return Err(error!(
                InvalidArgument,
                "the matrix ({matrix:?} with {} entries) has another pattern than the one that was analysed ({n}x{n} with {} entries)",
                new.entries,
                old.entries
            ));
        }
        let (memory, is_same) =
            (queue.upload_raw(&[NONE; VERDICT_WORDS])?, new.offsets.identity() == old.offsets.identity());
        Ok(Self { ops: if is_same { Vec::new() } else { new.compare(old, &memory).into() }, memory })
    }

    /// As [`Pivots`].
    pub fn check(&mut self, values: &Operand, sources: &Operand, rows: Option<Operand>) {
        let op = Pivots { values: values.clone(), sources: Some(sources.clone()), rows, verdict: self.memory.clone() };
        self.ops.extend((!sources.shape.is_empty()).then_some(Op::Pivots(op)));
    }

    /// Looks for a value that is not finite, among those of a matrix with this pattern.
    pub fn check_finite(&mut self, values: &Operand, pattern: &Rows) {
        let rows = Some(pattern.offset_words().operand());
        let op = Pivots { values: values.clone(), sources: None, rows, verdict: self.memory.clone() };
        self.ops.extend((!values.shape.is_empty()).then_some(Op::Pivots(op)));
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
        queue.read_raw::<u32>(&self.ops, &self.memory, 0..self.memory.bytes()).and_then(move |rows| {
            if rows == [0; VERDICT_WORDS] {
                return Err(error!(
                    InvalidArgument,
                    "the matrix has another pattern than the one that was analysed, of the same size"
                ));
            }
            let faults = rows.into_iter().zip([Missing, Zero, Negative, NotFinite]);
            match faults.filter(|&(row, _)| row != NONE).min_by_key(|&(row, _)| row) {
                Some((row, fault)) => Err(Error::at_pivot(kind, Pivot { row: row.into(), fault })),
                None => Ok(()),
            }
        })
    }
}
