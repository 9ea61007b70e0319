//! What the kernels of the triangular solve are asked to do.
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

use super::{Factor, Memory, Operand, Rows};
use crate::base::element::ElementType;

/// The most slots that one slot depends on: one vector of indices.
pub(crate) const FAN_IN: usize = 4;

/// The start of `work` holds the ticket and the gave-up mark, on a cache line of their own.
pub(crate) const CONTROL_BYTES: u64 = 128;

/// Whether a device runs [`Pass::Waiting`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Waiting {
    Absent,
    /// It does, but its workgroups are not known to advance together.
    Offered,
    Preferred,
}

/// The part of a scheduled triangle that depends on its pattern alone.
#[derive(Clone, Debug)]
pub(crate) struct Slots {
    pub count: u64,
    /// [`FAN_IN`] slots for each slot.
    pub needs: Memory,
    /// The row of each slot, then the level of each. They share an array to stay within eight bindings.
    pub rows: Memory,
}

impl Slots {
    /// The size of [`Solve::work`] for this many columns.
    pub fn work_bytes(&self, ty: ElementType, columns: u64) -> u64 {
        CONTROL_BYTES + self.count * columns * ty.size()
    }
}

/// A slot before it has its place. Nodes are numbered: the rows, then the partial sums.
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Node {
    pub number: u32,
    /// The sources of its diagonal and its weights.
    pub diagonal: u32,
    pub sources: [u32; FAN_IN],
    /// Other nodes.
    pub needs: [u32; FAN_IN],
}

/// Fills `slots` and `sources`. A row with at most [`FAN_IN`] entries in the strict triangle is read
/// from the pattern, so the host need not spell out the many nodes of the usual matrix.
#[derive(Clone, Debug)]
pub(crate) struct Link {
    pub slots: Slots,
    /// [`FAN_IN`] for the weights of each slot, then one for the diagonal of each.
    pub sources: Memory,
    pub rows: Rows,
    pub upper: bool,
    /// False if `listed` has every row, as for a transpose.
    pub reads_rows: bool,
    /// The slot of each node, then the first slot of each of the `levels`.
    pub places: Memory,
    pub levels: u64,
    /// The other nodes.
    pub listed: Memory,
    pub listed_count: u64,
}

/// One pass over some slots, for every column of x. All passes give a slot the same bits.
#[derive(Clone, Debug)]
pub(crate) struct Solve {
    pub slots: Slots,
    /// [`FAN_IN`] values for each slot: the matrix's entries negated, or 1 for a partial sum.
    pub weights: Memory,
    pub diagonal: Memory,
    pub pass: Pass,
    /// If it is zero, b is not read.
    pub alpha: Factor,
    /// x holds the right-hand sides if this is absent.
    pub b: Option<Operand>,
    pub x: Operand,
    /// [`CONTROL_BYTES`], then the value of each slot for each column, row-major. A real or imaginary
    /// part with every bit set is not yet computed: that is a NaN, and a result equal to it is stored as another.
    pub work: Memory,
}

#[derive(Clone, Debug)]
pub(crate) enum Pass {
    /// These independent slots, all at once.
    Level(Range<u64>),
    /// These slots, of this many levels, by one workgroup for each column.
    Steps { slots: Range<u64>, levels: u64 },
    /// Every slot, by `groups` workgroups that draw chunks in order and poll for what they need.
    /// `work` starts with every bit set. An invocation that has polled `budget` times marks `work`,
    /// sets the word `stalled` and leaves.
    Waiting { groups: u64, budget: u64, stalled: Memory },
    /// As `Steps`, but only what a `Waiting` pass left undone.
    Rescue { slots: Range<u64>, levels: u64 },
}
