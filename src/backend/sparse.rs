//! What the sparse kernels are asked to do.
//!
//! Analysis turns a triangle into *slots*, ordered so that each depends on earlier ones only:
//!
//! ```text
//! value[s] = (alpha * b[row[s]] + sum over i < FAN_IN of weight[s][i] * value[need[s][i]]) / diagonal[s]
//! x[row[s]] = value[s]
//! ```
//!
//! A slot without a row holds a partial sum of a long row, and has no term in b.

use std::ops::Range;

use super::{Factor, Memory, Operand, WORD};

/// The most slots that one slot depends on: one vector of indices and one of weights.
pub(crate) const FAN_IN: usize = 4;

/// An absent need or row, and the source of the constant 0. In `work` it marks a value not yet
/// computed: these bits are a NaN, and a result equal to them is stored as another NaN.
pub(crate) const NONE: u32 = u32::MAX;

/// The source of the constant 1.
pub(crate) const ONE: u32 = u32::MAX - 1;

/// Words at the start of `work` that hold the ticket and the gave-up mark, on a cache line of their own.
pub(crate) const CONTROL_WORDS: u64 = 32;

/// Whether a device runs [`Pass::Waiting`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Waiting {
    Absent,
    /// It does, but its workgroups are not known to advance together.
    Offered,
    Preferred,
}

/// A scheduled triangle on the device.
#[derive(Clone, Debug)]
pub(crate) struct Slots {
    pub count: u64,
    /// [`FAN_IN`] slots for each slot.
    pub needs: Memory,
    /// The row of each slot, followed by the boundaries of the steps. A step is a run of at most
    /// [`super::GROUP`] independent slots. They share an array to stay within eight bindings.
    pub rows: Memory,
    /// [`FAN_IN`] values for each slot: the matrix's entries negated, or 1 for a partial sum.
    pub weights: Memory,
    pub diagonal: Memory,
}

impl Slots {
    /// The size of [`Solve::work`] for this many columns.
    pub fn work_bytes(&self, columns: u64) -> u64 {
        (CONTROL_WORDS + self.count * columns) * WORD
    }
}

/// Fills `weights` and `diagonal` from a matrix's values, and lowers the word `first_zero` to the
/// first row whose diagonal is zero. A source is an index into `values`, [`NONE`] or [`ONE`].
#[derive(Clone, Debug)]
pub(crate) struct Gather {
    pub slots: Slots,
    pub values: Memory,
    pub weight_sources: Memory,
    pub diagonal_sources: Memory,
    pub first_zero: Memory,
}

/// One pass over some slots, for every column of x. All passes give a slot the same bits.
#[derive(Clone, Debug)]
pub(crate) struct Solve {
    pub slots: Slots,
    pub pass: Pass,
    pub alpha: Factor,
    /// x holds the right-hand sides if this is absent.
    pub b: Option<Operand>,
    pub x: Operand,
    /// [`CONTROL_WORDS`], then the value of each slot for each column, row-major.
    pub work: Memory,
}

#[derive(Clone, Debug)]
pub(crate) enum Pass {
    /// These independent slots, all at once.
    Level(Range<u64>),
    /// These steps in turn, by one workgroup for each column.
    Steps(Range<u64>),
    /// Every slot, by `groups` workgroups that draw chunks in order and poll for what they need.
    /// `work` starts as all [`NONE`]. An invocation that has polled `budget` times marks `work`, sets
    /// the word `stalled` and leaves.
    Waiting { groups: u64, budget: u64, stalled: Memory },
    /// As `Steps`, but only what a `Waiting` pass left undone.
    Rescue(Range<u64>),
}
