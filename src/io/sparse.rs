//! Sparse matrices from Matrix Market files.

use std::io::Read;
use std::path::Path;

use super::reader::Reader;
use crate::element::Field;
use crate::error::Result;
use crate::sparse::{HostCsr, IndexBase};

impl<S: Field> HostCsr<S> {
    /// Reads Matrix Market text, plain or gzipped.
    ///
    /// A symmetric file is mirrored, duplicates are summed, and a pattern entry is 1. Zeros are kept
    /// from a coordinate file and dropped from an array file.
    ///
    /// # Errors
    /// `Parse` with the line and the cause, or `Io`.
    pub fn read_mtx(input: impl Read) -> Result<Self> {
        let reader = Reader::new::<S>(input)?;
        let (shape, keeps_zeros) = ((reader.nrows, reader.ncols), reader.listed.is_some());
        let (mut rows, mut cols, mut values) = (Vec::new(), Vec::new(), Vec::new());
        reader.entries(|row, col, value: S| {
            if keeps_zeros || value.widen() != 0.0.into() {
                rows.push(row);
                cols.push(col);
                values.push(value);
            }
        })?;
        Self::from_triplets(shape, &rows, &cols, &values, IndexBase::Zero)
    }

    /// As [`read_mtx`](Self::read_mtx), from a file.
    ///
    /// # Errors
    /// `Parse` or `Io`, naming the file.
    pub fn open_mtx(path: impl AsRef<Path>) -> Result<Self> {
        super::open(path.as_ref(), Self::read_mtx)
    }
}
