//! How long a workgroup takes, roughly, so that no submission runs into a desktop's watchdog.
//!
//! A cost is time on one compute unit, counted in the bytes that its share of memory delivers meanwhile. Where
//! the device is small, [`Capabilities::max_cost`] is a fifth of a second on a GPU that moves 10 GB/s.

use super::{Capabilities, Engine, FAN_IN, GROUP, GemmVariant, Operand, WORD};
use crate::base::element::ElementType;

/// Multiply-adds of f32 in the time of one byte.
const PRODUCTS_PER_BYTE: f64 = 8.0;

/// What a consumer GPU takes for a multiply-add of f64, in those of f32.
const DOUBLE_PRODUCT: f64 = 16.0;

/// The most that fetching one element moves.
pub(crate) const LINE_BYTES: u64 = 64;

/// One step that depends on the last, which is all latency.
pub(crate) const STEP_COST: u64 = 4 << 10;

/// One look at a value that another workgroup has yet to write.
pub(crate) const POLL_COST: u64 = 1 << 10;

/// An entry of a sparse matrix, with its share of the vector that it multiplies.
pub(crate) const ENTRY_BYTES: u64 = 32;

/// Needs, weights, the row, the diagonal, and one value each of b, x and the workspace.
pub(crate) const SLOT_BYTES: u64 = (2 * FAN_IN as u64 + 5) * WORD;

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

    /// Of each of the `groups` that wait their way through `items` slots and columns.
    pub fn waiting(items: u64, groups: u64, polls: u64) -> Self {
        let usual = items.div_ceil(groups).saturating_mul(SLOT_BYTES);
        Self { usual, worst: usual.saturating_add(polls.saturating_mul(POLL_COST)) }
    }

    pub fn times(self, count: u64) -> Self {
        Self { usual: self.usual.saturating_mul(count), worst: self.worst.saturating_mul(count) }
    }

    pub fn plus(self, other: Self) -> Self {
        Self { usual: self.usual.saturating_add(other.usual), worst: self.worst.saturating_add(other.worst) }
    }
}

/// How launches are cut: into whole rounds of one workgroup for each unit, as many as stay within the cost.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Slicing {
    pub units: u64,
    pub max_cost: u64,
}

impl Capabilities {
    pub fn slicing(&self) -> Slicing {
        Slicing { units: self.units, max_cost: self.max_cost }
    }
}

impl GemmVariant {
    /// Of one workgroup, for each step of k. Matrix cores get no credit, since a driver may emulate them.
    pub fn step_cost(&self) -> u64 {
        let least = match self.input {
            ElementType::F64 => DOUBLE_PRODUCT,
            ElementType::C64 => 4.0 * DOUBLE_PRODUCT,
            _ => 1.0,
        };
        (self.elements() as f64 * self.rate.speed.recip().max(least) / PRODUCTS_PER_BYTE).ceil() as u64
    }

    /// The elements of D that one workgroup makes.
    pub fn elements(&self) -> u64 {
        if self.engine == Engine::Baseline { GROUP } else { self.tile[0] * self.tile[1] }
    }
}

impl Operand {
    /// The bytes moved for each element, when they are taken entry by entry and row by row.
    pub fn traffic(&self) -> u64 {
        let innermost = self.shape.axes().into_iter().rev().find(|axis| axis.len > 1);
        innermost.map_or(1, |axis| axis.gap().max(1)).saturating_mul(self.ty.size()).min(LINE_BYTES)
    }
}
