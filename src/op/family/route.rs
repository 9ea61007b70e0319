//! The order in which [strips](super::Pass::Strips) take their slots.

use super::words::{OnWords, kernel, on_words};
#[cfg(test)]
use crate::op::audit::{Audit, Work};
use crate::op::cost::{Grid, LINE_BYTES};
use crate::op::description::{Description, constants};

/// What a [`Route`] counts.
pub(crate) enum Tally {
    /// The chunks that start in the same level as the chunk before them.
    Crowded,
    /// The needs of the sampled slots, and those of them that are in another strip. One that has another
    /// place there than its slot has here counts twice, since the two strips' chunks are then out of step.
    Needs,
    Crossing,
}

/// One position in so many is sampled. A prime does not fall in step with a grid.
pub(crate) const SAMPLED: u64 = 61;

on_words! {
    /// Writes two words for each position of that order, behind the rows and levels. The first is its slot. The second has a byte for each need: how
    /// many positions before it that need is, or 0 if it is further away or in another strip.
    struct Route {
        /// The slot at each position, and the position of each slot.
        order: Read,
        positions: Read,
        /// Those of [`Slots`](super::Slots).
        needs: Read,
        rows: Write,
        /// A word for each [`Tally`].
        tallies: Atomic,
        slots: Size,
        /// The positions in a strip: a multiple of [`GROUP`](crate::op::GROUP).
        strip: Size,
    }
}

impl OnWords for Route {
    fn kernel() -> Description {
        const CROWDED: u64 = Tally::Crowded as u64;
        const NEEDS: u64 = Tally::Needs as u64;
        const CROSSING: u64 = Tally::Crossing as u64;
        kernel("trsm_route").naming(constants![CROWDED, NEEDS, CROSSING, SAMPLED])
    }

    fn launch(&self) -> Grid {
        Grid::flat(self.slots, 6 * LINE_BYTES)
    }
}

#[cfg(test)]
impl Audit for Route {
    fn work(&self) -> Work {
        Work::Bytes(48.0 * self.slots as f64)
    }
}
