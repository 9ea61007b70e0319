//! Sizes as powers of two, by which a solve scales without rounding.

use crate::base::element::{ElementType, Field};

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
