//! What the stages of a threshold factorisation share.

use crate::base::error::{Error, ErrorKind, Pivot, PivotFault, Result};
use crate::sparse::matrix::fallible::collect;

pub(super) fn filled<T: Clone>(len: usize, value: T) -> Result<Vec<T>> {
    collect(std::iter::repeat_n(value, len))
}

pub(super) fn fault(kind: ErrorKind, row: u32, fault: PivotFault, what: &str, cause: &str) -> Error {
    let error = Error::at_pivot(kind, Pivot { row: row.into(), fault });
    error.saying(format!("row {row} (counted from 0) {what}, so {cause}"))
}

pub(super) fn not_finite(row: u32) -> Error {
    let what = "has an entry that is infinite or NaN, in the matrix or in its factors";
    fault(ErrorKind::Breakdown, row, PivotFault::NotFinite, what, "the matrix cannot be factored in this type")
}
