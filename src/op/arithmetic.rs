//! Scalar arithmetic that stays on the device. A solver's recurrences are programs for this one
//! kernel, so no solver needs a kernel of its own.

use super::Operand;

/// An instruction is `code + (to << CODE_BITS)`, then `a`, `b` and `c`. All four number cells.
pub(crate) const INSTRUCTION_WORDS: u64 = 4;
pub(crate) const CODE_BITS: u32 = 3;

// The kernels number the codes in this order.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Code {
    /// `to = c + a b`
    MultiplyAdd,
    /// `to = c - a b`
    MultiplySubtract,
    /// `to = a / b`
    Divide,
    Conjugate,
    /// The root of a's real part.
    Root,
    /// 1 if a is finite, else 0.
    Finite,
    /// 1 if a is finite and its real part is at most b's, else 0.
    AtMost,
    /// If a is zero, passes over the next `to` instructions.
    Skip,
}

/// Runs at most [`super::MAX_TRIPS`] instructions in order, on a dense vector of cells.
#[derive(Clone, Debug)]
pub(crate) struct Arithmetic {
    pub cells: Operand,
    pub program: Operand,
}
