//! The exponents by which a solve keeps its numbers within the range of their type.

use crate::base::element::{ElementType, Field};
use crate::base::exponent::is_something;

/// The rows of a matrix that is rounded to single precision are kept within this many binades of 1. That leaves the rest
/// of the range for smaller entries, and for a solution that is larger than its right-hand side suggests.
pub(super) const WINDOW: i32 = 80;

/// The least and the largest of those that belong to numbers, or else zeros.
pub(super) fn extremes(exponents: impl Iterator<Item = i32>) -> (i32, i32) {
    let alone = exponents.filter(|&it| is_something(it)).map(|it| (it, it));
    alone.reduce(|(least, most), (it, _)| (least.min(it), most.max(it))).unwrap_or_default()
}

/// The exponent of the type's largest number.
pub(super) fn top_exponent<S: Field>() -> i32 {
    if S::TYPE.real() == ElementType::F64 { f64::MAX_EXP - 1 } else { f32::MAX_EXP - 1 }
}

/// The exponent of a norm. One that overflowed was near the top, and one that is zero or NaN needs no scaling.
pub(super) fn exponent_of<S: Field>(norm: f64) -> i32 {
    match norm {
        f64::INFINITY => top_exponent::<S>(),
        _ if norm > 0.0 => libm::ilogb(norm),
        _ => 0,
    }
}
