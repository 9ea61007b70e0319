//! Scaling vectors by powers of two and by each other, with no bound on the exponents along the way.

use super::{Factor, Operand};

/// A kernel's sizes are unsigned, so an exponent travels with this added.
pub(crate) const EXPONENT_OFFSET: i32 = 1 << 16;

/// What [`Pointwise`] makes of y's old element and the new term. The kernels number these in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Join {
    Replace,
    Add,
    /// The larger magnitude. That of a complex number is its larger part's.
    Larger,
    /// The smaller magnitude, where an old zero counts as infinite.
    Smaller,
    /// The same, rounded down to a power of two.
    SmallerPower,
}

/// `y = join(y, 2^exponent * alpha * x * above / below * jitter)` on vectors of one length and compute type.
/// A zero alpha lets nothing of its term through.
#[derive(Clone, Debug)]
pub(crate) struct Pointwise {
    pub y: Operand,
    /// y's old contents, if absent.
    pub x: Option<Operand>,
    pub above: Option<Operand>,
    pub below: Option<Operand>,
    pub alpha: Factor,
    pub exponent: i32,
    pub join: Join,
    /// Unless this is zero, element `i` is multiplied by a number that is hashed from `jitter + i`. It has either
    /// sign, and a magnitude from a half to 1.
    pub jitter: u32,
}

impl Pointwise {
    /// `y = y`.
    pub fn on(y: Operand) -> Self {
        Self { y, x: None, above: None, below: None, alpha: Factor::ONE, exponent: 0, join: Join::Replace, jitter: 0 }
    }

    /// `y = x`.
    pub fn from(x: Operand, y: Operand) -> Self {
        Self { x: Some(x), ..Self::on(y) }
    }
}
