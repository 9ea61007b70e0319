//! How far off a result may be, and the worst that one was.

use crate::tools::suite::checked::{Checked, Fault};
use crate::{Algorithm, Complex64, ElementType, Summation};

/// How sums were formed, and so how wrong they may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sums {
    /// Of small integers: not at all.
    Exact,
    /// Of small integers of this type, by RDNA 3's matrix instruction: `eps k` times the largest term.
    Drifting(ElementType),
    /// `8 eps sqrt(k) norm`, where norm is the root of the sum of the squared terms.
    Rounded,
    /// On matrix cores, whose every instruction may truncate: `eps (k / 8) (|sum| + norm)` more.
    Truncated,
    /// Of FP8, with [`Summation::Short`]: `(|sum| + norm) / 256`.
    Short,
}

impl Sums {
    /// For random inputs. Matrix cores get the wider bound only for narrow types.
    pub fn of(input: ElementType, on_matrix_cores: bool) -> Self {
        if on_matrix_cores && input.is_narrow() { Self::Truncated } else { Self::Rounded }
    }

    /// For random inputs to one of a product's algorithms.
    pub fn by(input: ElementType, algorithm: &Algorithm) -> Self {
        match algorithm.summation() {
            Summation::Full => Self::of(input, algorithm.uses_matrix_cores()),
            Summation::Short => Self::Short,
        }
    }

    /// What drift adds to [`bound`](Self::bound), for a sum of the products of `k` such pairs of factors.
    ///
    /// The instruction loses up to `eps / 2` of the largest term for each term whose sign is not the running sum's, and as
    /// much again in rounding that. A running sum that is far larger than its terms rounds the loss away, so unlike a
    /// truncated sum's, this bound does not grow with the sum. It is 0.14 for 300,000 terms of up to 4.
    pub(crate) fn drift(self, k: u64, factors: impl Iterator<Item = [f64; 2]>) -> f64 {
        let Self::Drifting(input) = self else { return 0.0 };
        // FP8 is multiplied as f16, and a subnormal of that is aligned as if it were the least normal number.
        let least = if input == ElementType::Bf16 { 0.0 } else { crate::f16::MIN_POSITIVE.to_f64() };
        let (mut largest, mut has_negative) = (0.0f64, false);
        for [a, b] in factors {
            has_negative |= (a * b).is_sign_negative();
            if a * b != 0.0 {
                largest = largest.max(a.abs().max(least) * b.abs().max(least));
            }
        }
        if has_negative { input.epsilon() * k as f64 * largest } else { 0.0 }
    }

    pub(super) fn bound(self, eps: f64, k: u64, sum: Complex64, norm: f64) -> f64 {
        let rounded = 8.0 * eps * (k as f64).sqrt() * norm;
        match self {
            Self::Exact | Self::Drifting(_) => 0.0,
            Self::Rounded => rounded,
            Self::Short => (size(sum) + norm) / 256.0,
            Self::Truncated => rounded + eps * k as f64 / 8.0 * (size(sum) + norm),
        }
    }
}

/// The most that rounding a value of this size to `ty` can change it, short of overflow.
#[inline]
pub(crate) fn rounding(ty: ElementType, size: f64) -> f64 {
    const fn half_ulp(mantissa: u32, bias: u32) -> (f64, f64) {
        (1.0 / (2u64 << mantissa) as f64, 1.0 / (1u64 << (mantissa + bias)) as f64)
    }
    let (relative, least) = match ty {
        ElementType::F16 => half_ulp(10, 15),
        ElementType::Bf16 => (half_ulp(7, 0).0, 0.0),
        ElementType::E4M3 => half_ulp(3, 7),
        ElementType::E5M2 => half_ulp(2, 15),
        ElementType::E4M3Fnuz => half_ulp(3, 8),
        ElementType::E5M2Fnuz => half_ulp(2, 16),
        _ => (ty.epsilon() / 2.0, 0.0),
    };
    (size * relative).max(least)
}

#[inline]
pub(super) fn size(z: Complex64) -> f64 {
    if z.im == 0.0 { z.re.abs() } else { z.norm() }
}

/// Keeps a real infinity from making a NaN of the imaginary part.
#[inline]
pub(super) fn times(x: Complex64, y: Complex64) -> Complex64 {
    if x.im == 0.0 && y.im == 0.0 { (x.re * y.re).into() } else { x * y }
}

/// The worst ratio of error to bound so far. NaN is never within a bound.
#[derive(Default)]
pub(super) struct Worst(pub f64);

impl Worst {
    pub(super) fn see(
        &mut self,
        got: Complex64,
        wanted: Complex64,
        bound: f64,
        place: impl FnOnce() -> String,
    ) -> Checked {
        let error = size(got - wanted);
        if got == wanted || (wanted.is_nan() && got.is_nan()) {
            Ok(())
        } else if error <= bound && bound.is_finite() {
            self.0 = self.0.max(error / bound);
            Ok(())
        } else {
            let show = |z: Complex64| if z.im == 0.0 { format!("{:e}", z.re) } else { format!("{z:e}") };
            Err(Fault::Failed(format!("{} is {}, expected {} within {bound:e}", place(), show(got), show(wanted))))
        }
    }
}

/// The sum of the terms, and the root of the sum of their squares.
pub(super) fn sum_and_norm(terms: impl Iterator<Item = Complex64>) -> (Complex64, f64) {
    let (sum, squares) =
        terms.fold((Complex64::ZERO, 0.0), |(sum, squares), term| (sum + term, squares + term.norm_sqr()));
    (sum, f64::sqrt(squares))
}
