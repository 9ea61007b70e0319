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
    /// `x / 2 * (1 + erf(x / sqrt(2)))`, which model configurations call `gelu`. It takes a second pass, through the workspace.
    GeluErf,
}

/// A gated activation, which makes each column of the result from two of the product's: a gate G, and a value U.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SwiGlu {
    /// `silu(G) * U`, where G is the first half of the columns and U the second.
    Halves,
    /// `G * sigmoid(1.702 G) * (U + 1)`, where G is the even columns capped at 7, and U the odd ones clamped to ±7.
    GptOss,
}
