//! Sparse matrices from files.

use std::io::Read;
use std::path::Path;

use num_complex::Complex64;

use super::reader;
use super::rounding::{Beside, Rounding};
use super::source::{Order, Source, check_claim};
use crate::base::element::{ElementType, Field};
use crate::base::error::{Result, check_room, zeroed_vec};
use crate::sparse::{HostCsr, IndexBase};

/// Each row takes memory, even an empty one: this many are free, and this many more for each entry.
pub(super) const ROWS_ALLOWED: [u64; 2] = [1 << 22, 64];
const BYTES_A_ROW: u64 = 12;

impl<S: Field> HostCsr<S> {
    /// Reads Matrix Market text, plain or gzipped.
    ///
    /// A symmetric file is mirrored, duplicates are summed, and a pattern entry is 1. Zeros are kept
    /// from a coordinate file and dropped from an array file.
    ///
    /// # Errors
    /// `Parse` with the place and the cause, also for a value too large for the type, or one that would
    /// become zero with none much larger in its row. `OutOfMemory` or `Io`. `Unsupported` past a limit on
    /// size, which the message names.
    pub fn read_mtx(input: impl Read) -> Result<Self> {
        Self::from_source(reader::open(input, reader::UNNAMED)?, Beside::Row)
    }

    /// As [`read_mtx`](Self::read_mtx), from a file.
    ///
    /// # Errors
    /// As for [`read_mtx`](Self::read_mtx), naming the file.
    pub fn open_mtx(path: impl AsRef<Path>) -> Result<Self> {
        super::open(path.as_ref(), |source| Self::from_source(source, Beside::Row))
    }

    pub(super) fn from_source(source: Source, beside: Beside) -> Result<Self> {
        let build = if S::TYPE.is_complex() { Self::by_way_of::<Complex64> } else { Self::by_way_of::<f64> };
        build(source, beside)
    }

    /// Duplicates are summed in the wide type `W`, and each sum is rounded once.
    fn by_way_of<W: Field>(source: Source, beside: Beside) -> Result<Self> {
        let mut rounding = Rounding::new(S::TYPE, beside);
        let wide = summed::<W>(source, S::TYPE, &mut rounding)?;
        let mut values = zeroed_vec::<S>(wide.nnz())?;
        for (slot, (row, col, value)) in values.iter_mut().zip(wide.triplets()) {
            *slot = S::narrow(rounding.round((row, col, value.widen()))?);
        }
        let matrix = wide.in_own_order(values);
        rounding.finish(matrix.triplets().map(|(row, col, value)| (row, col, value.widen())))?;
        Ok(matrix)
    }
}

fn summed<W: Field>(source: Source, ty: ElementType, rounding: &mut Rounding) -> Result<HostCsr<W>> {
    let (shape, keeps_zeros) = (source.shape, source.order == Order::Listed);
    let (mut rows, mut cols, mut values) = (Vec::new(), Vec::new(), Vec::new());
    let tally = source.read(ty, HostCsr::<W>::BYTES_TO_BUILD, &mut |row, col, value| {
        if keeps_zeros || value != Complex64::ZERO {
            // A shape beyond 32 bits is refused below, before these are looked at.
            rows.push(row as u32);
            cols.push(col as u32);
            values.push(W::narrow(value));
        }
        Ok(())
    })?;
    check_claim(shape, shape.0, tally.entries, ROWS_ALLOWED)?;
    rounding.from_finite = tally.all_finite;
    check_room(shape.0.saturating_mul(BYTES_A_ROW).saturating_add(values.len() as u64 * HostCsr::<W>::BYTES_TO_SORT))?;
    HostCsr::from_triplets(shape, &rows, &cols, &values, IndexBase::Zero)
}
