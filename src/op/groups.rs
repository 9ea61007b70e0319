//! The groups of a grouped product, whose sizes are on the device.

use super::memory::Operand;

/// The axis that groups divide. A product whose groups divide its columns is computed as its transpose.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Grouping {
    /// Each entry has only its own rows, so all entries share one A, C and D.
    Rows,
    /// Each entry sums only over its own stretch of k, so all share one A and B. An empty one has no sum.
    Inner,
}

/// Entry `e` has the part of the axis from `edge(first + e)` to `edge(first + e + 1)`, where `edge(0)` is zero and
/// `edge(g)` is `ends[g - 1]`. Each edge is clamped to the axis, so no value leads outside an operand.
#[derive(Clone, Debug)]
pub(crate) struct GroupEnds {
    pub grouping: Grouping,
    /// One vector of i32.
    pub ends: Operand,
    pub first: u64,
    /// Where this op's part of the axis starts.
    pub origin: u64,
}
