//! Gathering the nodes of a graph around roots that are more than two links apart.

use super::words::{OnWords, kernel, on_words};
#[cfg(test)]
use crate::op::audit::{Audit, ReadWords, Work};
use crate::op::cost::Grid;
use crate::op::description::{Description, constants};

/// The key of a root. That of a node that cannot become one is zero, and any other is yet to be decided.
pub(crate) const ROOT: u32 = u32::MAX;

/// What [`Aggregate`] writes for a node. *Near* it are itself and the nodes that it links to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Gathering {
    /// The greatest old word near it.
    Spread,
    /// From the spread keys, its own key anew. It becomes a root if it is the greatest near it, and zero if a root is.
    Decide,
    /// From the keys, 1 for a root and otherwise 0.
    Mark,
    /// From the keys, [`NONE`](crate::op::NONE) unless it is a root.
    Number,
    /// Its old aggregate, or if it has none, that at the end of its heaviest link to one.
    Join,
}

on_words! {
    /// One step, with an invocation for each node.
    struct Aggregate {
        offsets: Read,
        /// As [`Select`](super::Select) leaves them.
        links: Read,
        weights: Read,
        old: Read,
        out: Write,
        /// Raised to `round` if a node stays undecided.
        unsettled: Atomic,
        rows: Size,
        longest: Size,
        round: Size,
        step: Choice<Gathering>,
    }
}

impl OnWords for Aggregate {
    fn kernel() -> Description {
        kernel("aggregate").naming(constants![
            ROOT,
            SPREAD = Gathering::Spread,
            DECIDE = Gathering::Decide,
            MARK = Gathering::Mark,
            JOIN = Gathering::Join
        ])
    }

    fn launch(&self) -> Grid {
        Grid::by_rows(self.rows, self.longest)
    }
}

#[cfg(test)]
impl Audit for Aggregate {
    const LOOPS: &[(&str, usize)] = &[("aggregate", 2)];

    fn trips(&self, _: ReadWords) -> u64 {
        self.longest
    }

    fn work(&self) -> Work {
        Work::Bytes(32.0 * self.rows as f64)
    }
}
