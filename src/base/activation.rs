//! The functions that an epilogue can apply.

/// A function applied to each element of a product. Each passes NaN through, and stays finite for
/// finite input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Activation {
    /// `max(x, 0)`.
    Relu,
    /// `x / 2 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 x³)))`.
    Gelu,
    /// `x / (1 + exp(-x))`.
    Silu,
}
