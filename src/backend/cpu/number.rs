//! The arithmetic that typed loops need.

use std::ops::{Add, AddAssign, Mul, Sub};

use num_complex::{Complex32, Complex64};

use super::over;
use super::simd::vectorised;
use super::unbounded::{is_ordinary, magnitude};
use crate::base::element::{Element, Field};

/// A compute type.
pub(super) trait Number:
    Field + Add<Output = Self> + AddAssign + Sub<Output = Self> + Mul<Output = Self>
{
    type Wide: Wide;
}

/// The type in which all but a product's sums are computed: `f64` or [`Complex64`].
pub(super) trait Wide: Number<Wide = Self> + Mul<f64, Output = Self> {
    fn over(self, other: Self) -> Self;

    /// The bits of its [`magnitude`], which are in the same order.
    fn size(self) -> u64;

    fn square(self) -> f64;

    /// Whether a product or quotient of this size was rounded as if exponents had no bounds, and a few can be added.
    fn is_safe(self) -> bool;

    /// Whether the step that made `self` of `from` was safe, or only kept a zero. It has no branch.
    #[inline(always)]
    fn follows_safely(self, from: Self) -> bool {
        self.is_safe() | (self.size() | from.size() == 0)
    }
}

impl Number for f32 {
    type Wide = f64;
}

impl Number for f64 {
    type Wide = f64;
}

impl Number for Complex32 {
    type Wide = Complex64;
}

impl Number for Complex64 {
    type Wide = Complex64;
}

impl Wide for f64 {
    #[inline(always)]
    fn over(self, other: Self) -> Self {
        self / other
    }

    #[inline(always)]
    fn size(self) -> u64 {
        self.abs().to_bits()
    }

    #[inline(always)]
    fn square(self) -> f64 {
        self * self
    }

    #[inline(always)]
    fn is_safe(self) -> bool {
        (self.abs() >= 1e-300) & (self.abs() < 1e307)
    }
}

impl Wide for Complex64 {
    fn over(self, other: Self) -> Self {
        over(self, other, true)
    }

    #[inline(always)]
    fn size(self) -> u64 {
        magnitude(self).to_bits()
    }

    #[inline(always)]
    fn square(self) -> f64 {
        self.norm_sqr()
    }

    #[inline(always)]
    fn is_safe(self) -> bool {
        is_ordinary(self)
    }
}

/// The magnitude of this [size](Wide::size), with the same bits for any NaN.
pub(super) fn from_size(size: u64) -> f64 {
    if size > f64::INFINITY.to_bits() { f64::NAN } else { f64::from_bits(size) }
}

/// The nearest value of another type.
#[inline(always)]
pub(super) fn convert<A: Element, B: Element>(value: A) -> B {
    B::narrow(value.widen())
}

/// The first `len` elements of a buffer that is used again and again. They hold whatever was left there.
pub(super) fn room_for<S: Field>(buffer: &mut Vec<S>, len: usize) -> &mut [S] {
    if buffer.len() < len {
        buffer.reserve_exact(len - buffer.len());
        buffer.resize(len, S::ZERO);
    }
    &mut buffer[..len]
}

/// Evaluates the body with `$W` naming the [`Wide`] type for an element type.
macro_rules! with_wide {
    ($ty:expr, $W:ident => $body:expr) => {
        if $ty.is_complex() {
            type $W = num_complex::Complex64;
            $body
        } else {
            type $W = f64;
            $body
        }
    };
}
pub(super) use with_wide;

/// Adds a power of two of partial sums as a tree.
///
/// It is never inlined, since the compiler would then size the caller's vectors for the tree's narrow end.
#[inline(never)]
pub(super) fn add_lanes<S: Number, const N: usize>(mut lanes: [S; N]) -> S {
    // Each level is spelled out so that its length is a constant.
    #[inline(always)]
    fn halve<S: Number>(lanes: &mut [S], half: usize) {
        if half < lanes.len() {
            (0..half).for_each(|lane| lanes[lane] += lanes[lane + half]);
        }
    }
    const { assert!(N.is_power_of_two() && N <= 64) };
    halve(&mut lanes, 32);
    halve(&mut lanes, 16);
    halve(&mut lanes, 8);
    halve(&mut lanes, 4);
    halve(&mut lanes, 2);
    lanes[0] + lanes[1]
}

/// `y = join(y, term)`, where `step` makes the term and says what of. Returns whether every step was safe.
#[inline]
pub(super) fn checked_pass<W: Wide, X: Copy>(
    y: &mut [W],
    xs: &[X],
    step: impl Fn(W, X) -> (W, W),
    join: impl Fn(W, W) -> W,
) -> bool {
    vectorised!(y.iter_mut().zip(xs).fold(true, |is_safe, (y, &x)| {
        let (term, from) = step(*y, x);
        *y = join(*y, term);
        is_safe & term.follows_safely(from)
    }))
}
