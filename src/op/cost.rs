//! How long a workgroup takes, roughly, so that no submission runs into a desktop's watchdog.
//!
//! A cost is time on one compute unit, counted in the bytes that its share of memory delivers meanwhile. Where
//! the device is small, [`Slicing::max_cost`] is a fifth of a second on a GPU that moves 10 GB/s.

use super::GROUP;
use super::memory::Operand;

/// The most that fetching one element moves.
pub(crate) const LINE_BYTES: u64 = 64;

/// One step that depends on the last, which is all latency.
pub(crate) const STEP_COST: u64 = 4 << 10;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Cost {
    pub usual: u64,
    /// If a waiting solve has to give up.
    pub worst: u64,
}

impl Cost {
    pub fn of(cost: u64) -> Self {
        Self { usual: cost, worst: cost }
    }

    pub fn times(self, count: u64) -> Self {
        Self { usual: self.usual.saturating_mul(count), worst: self.worst.saturating_mul(count) }
    }

    pub fn plus(self, other: Self) -> Self {
        Self { usual: self.usual.saturating_add(other.usual), worst: self.worst.saturating_add(other.worst) }
    }
}

/// The workgroups of a launch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Grid {
    pub groups: u64,
    /// Of one workgroup.
    pub cost: Cost,
}

impl Grid {
    /// One invocation for each item.
    pub fn flat(items: u64, bytes_each: u64) -> Self {
        Self { groups: items.div_ceil(GROUP), cost: Cost::of(GROUP * bytes_each) }
    }

    /// One invocation for each row, which walks up to `longest` entries.
    pub fn by_rows(rows: u64, longest: u64) -> Self {
        Self::flat(rows, (longest + 4) * LINE_BYTES / 4)
    }
}

/// How launches are cut: into whole rounds of one workgroup for each unit, as many as stay within the cost.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Slicing {
    pub units: u64,
    pub max_cost: u64,
}

impl Operand {
    /// The bytes moved for each element, when they are taken entry by entry and row by row.
    pub fn traffic(&self) -> u64 {
        let innermost = self.shape.axes().into_iter().rev().find(|axis| axis.len > 1);
        innermost.map_or(1, |axis| axis.gap().max(1)).saturating_mul(self.ty.size()).min(LINE_BYTES)
    }
}
