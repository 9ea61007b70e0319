//! What the command line says about a matrix or a result.

use crate::{Element, Field, HostCsr};

/// How many values are infinite or NaN.
pub fn count_not_finite<T: Element>(values: &[T]) -> usize {
    values.iter().filter(|value| !value.widen().is_finite()).count()
}

/// How many values are the largest of a type that saturates.
pub fn count_saturated<T: Element>(values: &[T]) -> usize {
    let top = T::TYPE.is_fp8().then(|| T::TYPE.largest());
    values.iter().filter(|value| Some(value.widen().re.abs()) == top).count()
}

/// Whether every diagonal entry is present and positive, as in a positive definite matrix.
pub fn has_positive_diagonal<S: Field>(matrix: &HostCsr<S>) -> bool {
    matrix.triplets().filter(|(row, col, value)| row == col && value.widen().re > 0.0).count() as u64 == matrix.nrows()
}
