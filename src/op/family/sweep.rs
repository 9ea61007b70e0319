//! Giving each row of a triangle a value that follows from those of the rows that it needs.

use super::split::SEGMENTS;
use super::words::{OnWords, kernel, on_words};
use crate::op::GROUP;
#[cfg(test)]
use crate::op::audit::{Audit, ReadWords, Work};
use crate::op::cost::{Cost, Grid, STEP_COST};
use crate::op::description::{Description, constants};
use crate::op::memory::WORD;

/// How a [segment](super::split)'s value follows from its terms'. With no terms it is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rule {
    /// One above the highest row.
    RowLevels,
    /// The level of the shallowest tree of slots over the terms: the least L above all of them with `sum 4^level <= 4^L`.
    SlotLevels,
    /// The least colour below [`LAST_COLOUR`] that no row has, or else that one. Other segments hold a set of colours.
    Colours,
}

pub(crate) const LAST_COLOUR: u32 = 31;

/// The words of [`Sweep::control`].
#[derive(Clone, Copy)]
pub(crate) enum Control {
    /// The next chunk to be drawn.
    Ticket,
    /// Lowered to the first chunk that was left unfinished.
    Resume,
    /// Raised to the highest value of a row.
    Highest,
}

on_words! {
    /// Workgroups draw chunks of segments in order, and look for the values that those need, round after round.
    ///
    /// Nothing promises that another workgroup advances, so each leaves after `budget` rounds, and the host launches again
    /// from the first unfinished chunk. That chunk waits for no other, so every launch finishes it.
    struct Sweep {
        columns: Read,
        table: Read,
        /// Each segment's value, which is [`NONE`](crate::op::NONE) until it is known.
        found: Atomic,
        by_row: Write,
        control: Atomic,
        n: Size,
        segments: Size,
        upper: Flag,
        rule: Choice<Rule>,
        groups: Size,
        budget: Size,
    }
}

impl OnWords for Sweep {
    fn kernel() -> Description {
        kernel("sweep").after(&["lib/segment"]).sharing((GROUP + 4) * WORD).naming(SEGMENTS).naming(constants![
            SLOT_LEVELS = Rule::SlotLevels,
            COLOURS = Rule::Colours,
            TICKET = Control::Ticket,
            RESUME = Control::Resume,
            HIGHEST = Control::Highest,
        ])
    }

    fn launch(&self) -> Grid {
        Grid { groups: self.groups, cost: Cost::of(self.budget * STEP_COST) }
    }
}

#[cfg(test)]
impl Audit for Sweep {
    const LOOPS: &[(&str, usize)] = &[("sweep", 2)];

    fn trips(&self, _: ReadWords) -> u64 {
        2 * self.budget
    }

    fn work(&self) -> Work {
        Work::Chain(self.budget)
    }
}
