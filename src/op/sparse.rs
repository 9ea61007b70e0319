//! What the kernels on sparse matrices are asked to do. `trsm` has those of the triangular solve.
//!
//! Values and lists of 32-bit words are dense vectors.

use std::ops::Range;

use super::{Factor, Memory, Operand};

/// An absent index, and the source of the constant 0.
pub(crate) const NONE: u32 = u32::MAX;

/// The source of the constant 1. No matrix has an entry with this index.
pub(crate) const ONE: u32 = i32::MAX as u32;

/// Added to an index, makes it the source of that entry's conjugate.
pub(crate) const MIRRORED: u32 = 1 << 31;

/// A verdict has a word for each [`crate::PivotFault`], in their order: the first row with it, or [`NONE`]. For a
/// value that is not finite, it is the first such entry.
pub(crate) const VERDICT_WORDS: usize = 4;

/// A checked CSR pattern, with the columns of each row strictly increasing.
#[derive(Clone, Debug)]
pub(crate) struct Rows {
    pub count: u64,
    pub entries: u64,
    pub offsets: Memory,
    pub columns: Memory,
}

/// `y = alpha A x + beta y` on some rows, by a team of invocations for each row and column. A zero
/// factor lets nothing of its term through.
#[derive(Clone, Debug)]
pub(crate) struct Spmm {
    pub rows: Rows,
    /// All ones, if absent. The factors are then 1 and 0, and a row of one entry moves a value as it is.
    pub values: Option<Operand>,
    /// The rows to take: all, if absent. Those with more than `longest` entries are left alone.
    pub list: Option<Operand>,
    pub longest: u64,
    /// A power of two, at most [`super::GROUP`].
    pub team: u64,
    pub alpha: Factor,
    pub beta: Factor,
    pub x: Operand,
    pub y: Operand,
}

/// `y = 2^exponent (b - A x) / below` on some rows, which teams take as for [`Spmm`]. Sums are in twice the
/// precision, and no exponent is bounded on the way.
#[derive(Clone, Debug)]
pub(crate) struct Residual {
    pub rows: Rows,
    pub values: Operand,
    pub list: Option<Operand>,
    pub longest: u64,
    pub team: u64,
    /// If this is absent, y is the largest magnitude of a real or imaginary part in each row of A.
    pub system: Option<ResidualOf>,
    pub y: Operand,
}

#[derive(Clone, Debug)]
pub(crate) struct ResidualOf {
    pub x: Operand,
    pub b: Operand,
    pub below: Operand,
    pub exponent: i32,
}

/// What [`Pick`] does to an entry. The kernels number these in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Change {
    Keep,
    Negate,
}

/// `dst[i] = change(values[sources[i]])`, unless the verdict holds a fault. Constants are not changed.
#[derive(Clone, Debug)]
pub(crate) struct Pick {
    pub dst: Operand,
    pub values: Operand,
    /// Indices, [`NONE`] or [`ONE`]. They count up from 0, if absent.
    pub sources: Option<Operand>,
    pub change: Change,
    pub verdict: Memory,
}

/// Enters in the verdict each source that is [`NONE`] or whose value is zero.
#[derive(Clone, Debug)]
pub(crate) struct Pivots {
    pub values: Operand,
    /// If this is absent, it enters each value that is not finite instead.
    pub sources: Option<Operand>,
    /// The row of each source. They count up from 0, if absent.
    pub rows: Option<Operand>,
    pub verdict: Memory,
}

impl Pivots {
    /// The sources or values that it looks at.
    pub fn count(&self) -> u64 {
        self.sources.as_ref().unwrap_or(&self.values).shape.rows.len
    }
}

/// Some rows of one dependency level, as one workgroup takes them with a team for each.
///
/// In round `r`, a row eliminates the `r`th of its entries left of the diagonal.
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Stage {
    /// Where its rows start and end in [`Eliminate::order`].
    pub rows: [u32; 2],
    /// The first round, and the one after the last.
    pub rounds: [u32; 2],
    pub team: u32,
    /// Non-zero if the rows have no rounds after these.
    pub is_last: u32,
}

/// Some stages of an ILU(0) factorisation in place. Zero and negative pivots are entered in the verdict.
#[derive(Clone, Debug)]
pub(crate) struct Eliminate {
    pub rows: Rows,
    pub values: Operand,
    /// The index of each row's diagonal entry, then the rows by level.
    pub order: Memory,
    pub stages: Memory,
    pub taken: Range<u64>,
    /// They are independent and get a workgroup each. Otherwise one workgroup takes them in turn.
    pub at_once: bool,
    /// The most that any workgroup makes in its loops.
    pub trips: u64,
    /// Before its first round, a diagonal entry grows by this times itself, or times 1 if it is zero.
    pub shift: Factor,
    /// Pivots lose their imaginary part, and must be positive.
    pub hermitian: bool,
    pub verdict: Memory,
}
