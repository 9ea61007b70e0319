//! Numbers whose exponent is kept apart, so that no step on the way to a result overflows or underflows. They round
//! as f64 does. An op first computes plainly, and comes here only if a value was not ordinary.

use std::ops::{Add, Div, Mul, Neg};

use num_complex::Complex64;

/// The exponent of zero, which loses against any other.
const NOTHING: i32 = -(1 << 20);

/// The larger part's magnitude, where NaN is the largest.
#[inline]
pub(super) fn magnitude(x: Complex64) -> f64 {
    f64::from_bits(x.re.abs().to_bits().max(x.im.abs().to_bits()))
}

/// The product of three tame factors is a normal number.
pub(super) fn is_tame(x: Complex64) -> bool {
    (1e-100..1e100).contains(&magnitude(x))
}

/// Whatever underflowed beside such a value is far below its rounding, and its parts can be added.
#[inline]
pub(super) fn is_ordinary(x: Complex64) -> bool {
    (1e-200..1e307).contains(&magnitude(x))
}

/// `mantissa * 2^exponent`. The mantissa is from a half to 1 in magnitude, unless it is zero or not finite.
#[derive(Clone, Copy, Debug)]
pub(super) struct Part {
    pub mantissa: f64,
    pub exponent: i32,
}

impl Part {
    pub fn new(x: f64, exponent: i32) -> Self {
        let (mantissa, own) = libm::frexp(x);
        Self {
            mantissa,
            exponent: if x == 0.0 {
                NOTHING
            } else if x.is_finite() {
                own + exponent
            } else {
                0
            },
        }
    }

    /// The value over `2^exponent`.
    pub fn in_units_of(self, exponent: i32) -> f64 {
        libm::ldexp(self.mantissa, self.exponent - exponent)
    }
}

impl Neg for Part {
    type Output = Self;

    fn neg(self) -> Self {
        Self { mantissa: -self.mantissa, ..self }
    }
}

impl Add for Part {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let exponent = self.exponent.max(other.exponent);
        Self::new(self.in_units_of(exponent) + other.in_units_of(exponent), exponent)
    }
}

impl Mul for Part {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self::new(self.mantissa * other.mantissa, self.exponent + other.exponent)
    }
}

impl Div for Part {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        Self::new(self.mantissa / other.mantissa, self.exponent - other.exponent)
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Unbounded {
    pub re: Part,
    pub im: Part,
}

pub(super) fn unbound(x: Complex64) -> Unbounded {
    Unbounded { re: Part::new(x.re, 0), im: Part::new(x.im, 0) }
}

impl Unbounded {
    /// The value times `2^exponent`.
    pub fn bound(self, exponent: i32) -> Complex64 {
        Complex64::new(self.re.in_units_of(-exponent), self.im.in_units_of(-exponent))
    }

    pub fn shifted(self, by: i32) -> Self {
        let [re, im] = [self.re, self.im].map(|part| Part { exponent: part.exponent + by, ..part });
        Self { re, im }
    }
}

impl Add for Unbounded {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { re: self.re + other.re, im: self.im + other.im }
    }
}

impl Mul for Unbounded {
    type Output = Self;

    /// A real factor on the left scales each part alone, so that an infinite part does not spoil the other.
    fn mul(self, other: Self) -> Self {
        match [self.im, other.im].map(|part| part.mantissa == 0.0) {
            [true, true] => Self { re: self.re * other.re, im: other.im },
            [true, false] => Self { re: self.re * other.re, im: self.re * other.im },
            _ => Self { re: self.re * other.re + -(self.im * other.im), im: self.re * other.im + self.im * other.re },
        }
    }
}

impl Div for Unbounded {
    type Output = Self;

    /// The steps of [`super::over`].
    fn div(self, other: Self) -> Self {
        let turns = other.im.in_units_of(other.re.exponent).abs() > other.re.mantissa.abs();
        let [x, y] = [self, other].map(|z| if turns { Self { re: z.im, im: -z.re } } else { z });
        if y.im.mantissa == 0.0 {
            return Self { re: x.re / y.re, im: if x.im.mantissa == 0.0 { x.im } else { x.im / y.re } };
        }
        let ratio = y.im / y.re;
        let bottom = y.re + y.im * ratio;
        Self { re: (x.re + x.im * ratio) / bottom, im: (x.im + -(x.re * ratio)) / bottom }
    }
}
