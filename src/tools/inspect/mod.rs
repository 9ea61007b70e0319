//! What the command line says about a matrix or a result.

mod derived;
mod profile;

use crate::base::element::ElementType;
use crate::{Element, HostMatrix};
pub use derived::{definite_blocks, negate};
pub use profile::Profile;

/// How many values are infinite or NaN.
pub fn count_not_finite<T: Element>(values: &[T]) -> usize {
    values.iter().filter(|value| !value.widen().is_finite()).count()
}

fn column<T: Element>(matrix: &HostMatrix<T>, col: u64) -> impl Iterator<Item = f64> {
    let values = &matrix.values()[(col * matrix.nrows()) as usize..][..matrix.nrows() as usize];
    values.iter().map(|value| value.widen().l1_norm())
}

/// About the 2-norm of a column: it may be larger by up to √2 for a complex one.
pub fn column_size<T: Element>(matrix: &HostMatrix<T>, col: u64) -> f64 {
    let top = column(matrix, col).fold(f64::MIN_POSITIVE, f64::max);
    top * column(matrix, col).map(|size| (size / top).powi(2)).sum::<f64>().sqrt()
}

/// The magnitude of an element.
pub fn size_at<T: Element>(matrix: &HostMatrix<T>, row: u64, col: u64) -> f64 {
    matrix.values()[(col * matrix.nrows() + row) as usize].widen().norm()
}

/// Whether a column holds nothing but zeros.
pub fn is_zero_column<T: Element>(matrix: &HostMatrix<T>, col: u64) -> bool {
    column(matrix, col).all(|size| size == 0.0)
}

/// The columns that hold nothing but zeros. A matrix with no rows has none, however wide it is.
pub fn zero_columns<T: Element>(matrix: &HostMatrix<T>) -> impl Iterator<Item = u64> {
    (0..matrix.ncols().min(matrix.values().len() as u64)).filter(|&col| is_zero_column(matrix, col))
}

/// The first column of `d`, the product of `a`, `b` and the scales, that is zero because all its terms underflow.
pub fn underflowed_column<T: Element, U: Element>(
    a: &HostMatrix<T>,
    b: &HostMatrix<U>,
    scales: [f64; 3],
    d: &HostMatrix<T::Compute>,
) -> Option<u64> {
    zero_columns(d).next()?;
    // These are logarithms, since the terms themselves are out of range.
    let least = if T::TYPE.real() == ElementType::F64 { f64::MIN_POSITIVE } else { f32::MIN_POSITIVE.into() }.ln();
    let scale: f64 = scales.iter().map(|scale| scale.abs().ln()).sum();
    let tops: Vec<_> = (0..a.ncols()).map(|k| column(a, k).fold(0.0, f64::max).ln()).collect();
    zero_columns(d).find(|&col| {
        let top = column(b, col).zip(&tops).map(|(b, a)| a + b.ln()).fold(f64::NEG_INFINITY, f64::max);
        // The sum is formed before it is scaled.
        (top + scale).is_finite() && top.min(top + scale) < least
    })
}
