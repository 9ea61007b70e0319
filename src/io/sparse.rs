//! Sparse matrices from Matrix Market files.

use std::io::Read;
use std::path::Path;

use super::reader::Reader;
use crate::element::Field;
use crate::error::Result;
use crate::sparse::{HostCsr, IndexBase};

/// Each row takes memory, even an empty one: this many are free, and this many more for each entry.
const ROWS_ALLOWED: [u64; 2] = [1 << 22, 64];

impl<S: Field> HostCsr<S> {
    /// Reads Matrix Market text, plain or gzipped.
    ///
    /// A symmetric file is mirrored, duplicates are summed, and a pattern entry is 1. Zeros are kept
    /// from a coordinate file and dropped from an array file.
    ///
    /// # Errors
    /// `Parse` with the line and the cause, or `Io`. `Unsupported` for more than 2²² rows plus 64 for each
    /// entry, so that a header alone cannot claim much memory.
    pub fn read_mtx(input: impl Read) -> Result<Self> {
        let reader = Reader::new::<S>(input)?;
        let (shape, keeps_zeros) = ((reader.nrows, reader.ncols), reader.listed.is_some());
        let (mut rows, mut cols, mut values, mut read) = (Vec::new(), Vec::new(), Vec::new(), 0);
        reader.entries(|row, col, value: S| {
            read += 1;
            if keeps_zeros || value.widen() != 0.0.into() {
                rows.push(row);
                cols.push(col);
                values.push(value);
            }
        })?;
        Reader::check_claim(shape, shape.0, read, ROWS_ALLOWED)?;
        Self::from_triplets(shape, &rows, &cols, &values, IndexBase::Zero).map(Self::in_own_order)
    }

    /// As [`read_mtx`](Self::read_mtx), from a file.
    ///
    /// # Errors
    /// `Parse` or `Io`, naming the file.
    pub fn open_mtx(path: impl AsRef<Path>) -> Result<Self> {
        super::open(path.as_ref(), Self::read_mtx)
    }
}
