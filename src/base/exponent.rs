//! Sizes as powers of two, and scaling by them, which does not round.

use num_complex::Complex64;

use super::element::Field;

/// Stands for the exponent of zero, and of what is not finite.
pub(crate) const NOTHING: i32 = i32::MIN / 4;

/// That of a number's larger part.
pub(crate) fn exponent(value: impl Field) -> i32 {
    let value = value.widen();
    let size = value.re.abs().max(value.im.abs());
    if size > 0.0 && size.is_finite() { libm::ilogb(size) } else { NOTHING }
}

/// Whether an exponent is that of a number, even after shifts.
pub(crate) fn is_something(exponent: i32) -> bool {
    exponent > NOTHING / 2
}

/// That of a finite magnitude, where zero and subnormals count as the least normal number.
pub(crate) fn normal_exponent(magnitude: f64) -> i32 {
    exponent(magnitude).max(f64::MIN_EXP - 1)
}

/// `value * 2^exponent`, rounded to another type.
pub(crate) fn shifted<T: Field>(value: impl Field, exponent: i32) -> T {
    let value = value.widen();
    T::narrow(Complex64::new(libm::ldexp(value.re, exponent), libm::ldexp(value.im, exponent)))
}
