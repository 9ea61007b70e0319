//! Laying a triangle out as the slots that `solve` describes.
//!
//! Each [segment](super::split) becomes a tree of *nodes*, which are slots before they have their places. The terms
//! that are ready first sink to its leaves, where they are summed while the rest is still being solved, so a long row
//! adds few levels or none. Nodes are numbered by rank, and each after those that it needs.

use super::split::{SEGMENT, SEGMENTS};
use super::words::{OnWords, kernel, on_words};
#[cfg(test)]
use crate::op::audit::{Audit, ReadWords, Work};
use crate::op::cost::{Cost, Grid, LINE_BYTES};
use crate::op::description::Description;
use crate::op::memory::WORD;

/// Each has a segment's levels in shared memory, of which WebGPU promises 16 KiB.
const THREADS: u64 = 64;

on_words! {
    /// Writes the level of each node. Given their places, it also writes the slots.
    struct Link {
        columns: Read,
        table: Read,
        /// What a [`Sweep`](super::Sweep) found for each segment, by [`Rule::SlotLevels`](super::Rule::SlotLevels).
        found: Read,
        levels: Write,
        places: Optional,
        /// Those of [`Slots`](super::Slots).
        needs: Write,
        rows: Write,
        /// [`FAN_IN`](super::FAN_IN) for the weights of each slot, then one for the diagonal of each.
        sources: Write,
        n: Size,
        segments: Size,
        slots: Size,
        upper: Flag,
    }
}

impl OnWords for Link {
    fn kernel() -> Description {
        let description = kernel("trsm_link").after(&["lib/segment"]).naming(SEGMENTS);
        Description { threads: THREADS, ..description.sharing(THREADS * SEGMENT * WORD) }
    }

    fn launch(&self) -> Grid {
        Grid { groups: self.segments.div_ceil(THREADS), cost: Cost::of(THREADS * SEGMENT * LINE_BYTES) }
    }
}

#[cfg(test)]
impl Audit for Link {
    const LOOPS: &[(&str, usize)] = &[("trsm_link", 3)];

    fn trips(&self, _: ReadWords) -> u64 {
        // Each term and each partial sum is taken after a look at every term.
        2 * SEGMENT * (SEGMENT + 2)
    }

    fn work(&self) -> Work {
        Work::Bytes(60.0 * self.slots as f64)
    }
}
