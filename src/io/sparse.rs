//! Sparse matrices from Matrix Market files.

use std::io::Read;
use std::path::Path;

use super::reader::Reader;
use crate::element::Field;
use crate::error::{Result, check_room};
use crate::sparse::{HostCsr, IndexBase};

/// Each row takes memory, even an empty one: this many are free, and this many more for each entry.
const ROWS_ALLOWED: [u64; 2] = [1 << 22, 64];
const BYTES_A_ROW: u64 = 12;

impl<S: Field> HostCsr<S> {
    /// Reads Matrix Market text, plain or gzipped.
    ///
    /// A symmetric file is mirrored, duplicates are summed, and a pattern entry is 1. Zeros are kept
    /// from a coordinate file and dropped from an array file.
    ///
    /// # Errors
    /// `Parse` with the line and the cause, `OutOfMemory` or `Io`. `Unsupported` past a limit on size, which
    /// the message names.
    pub fn read_mtx(input: impl Read) -> Result<Self> {
        let reader = Reader::new::<S>(input)?;
        let (shape, keeps_zeros) = ((reader.nrows, reader.ncols), reader.listed.is_some());
        let (mut rows, mut cols, mut values, mut read) = (Vec::new(), Vec::new(), Vec::new(), 0);
        reader.entries(Self::BYTES_TO_BUILD, |row, col, value: S| {
            read += 1;
            if keeps_zeros || value.widen() != 0.0.into() {
                // A shape beyond 32 bits is refused below, before these are looked at.
                rows.push(row as u32);
                cols.push(col as u32);
                values.push(value);
            }
        })?;
        Reader::check_claim(shape, shape.0, read, ROWS_ALLOWED)?;
        check_room(shape.0.saturating_mul(BYTES_A_ROW).saturating_add(values.len() as u64 * Self::BYTES_TO_SORT))?;
        Self::from_triplets(shape, &rows, &cols, &values, IndexBase::Zero).map(Self::in_own_order)
    }

    /// As [`read_mtx`](Self::read_mtx), from a file.
    ///
    /// # Errors
    /// As for [`read_mtx`](Self::read_mtx), naming the file.
    pub fn open_mtx(path: impl AsRef<Path>) -> Result<Self> {
        super::open(path.as_ref(), Self::read_mtx)
    }
}
