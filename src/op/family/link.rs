//! Laying a triangle out as the slots that `solve` describes.

use super::Family;
use super::solve::{FAN_IN, SLOT_BYTES, Slots};
use crate::base::element::ElementType;
#[cfg(test)]
use crate::op::audit::{Audit, ReadWords, Work, all};
use crate::op::capabilities::Capabilities;
use crate::op::cost::Grid;
use crate::op::description::Description;
use crate::op::memory::Memory;
use crate::op::parameters::Access::{Read, Write};
use crate::op::parameters::{Item, Parameters, record};
use crate::op::pattern::{Rows, SOURCES};

record! {
    /// A slot before it has its place. Nodes are numbered: the rows, then the partial sums.
    struct Node {
        number: u32,
        /// The sources of its diagonal and its weights.
        diagonal: u32,
        sources: [u32; FAN_IN],
        /// Other nodes.
        needs: [u32; FAN_IN],
    }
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

impl Link {
    fn rows_to_read(&self) -> u64 {
        if self.reads_rows { self.rows.count } else { 0 }
    }
}

impl Family for Link {
    type Form = ();

    fn forms(input: ElementType, _: &Capabilities) -> Vec<Self::Form> {
        Vec::from_iter((input == input.compute()).then_some(()))
    }

    fn describe((): &()) -> Description {
        Description::new("trsm_link", ElementType::F32).naming(SOURCES)
    }

    fn parameters((): &(), p: &mut Parameters<Self>) {
        p.array("needs", Write, Item::Vector, |op| &op.slots.needs).called("the plan");
        p.array("rows", Write, Item::Word, |op| &op.slots.rows).called("the plan");
        p.array("sources", Write, Item::Word, |op| &op.sources).called("the plan");
        p.of(|op| &op.rows).arrays();
        p.array("places", Read, Item::Word, |op| &op.places).called("the plan");
        p.array("listed", Read, Item::Record(Node::RECORD), |op| &op.listed).called("the plan");
        p.size("n", |op| op.rows.count).called("the number of rows");
        p.size("slots", |op| op.slots.count).called("the plan's length");
        p.size("levels", |op| op.levels).called("the number of levels");
        p.size("read", Self::rows_to_read).called("the number of rows");
        p.size("listed_count", |op| op.listed_count).called("the plan's length");
        p.flag("upper", |op| op.upper);
    }

    fn form(&self) {}

    fn grid(&self) -> Grid {
        Grid::flat(self.rows_to_read() + self.listed_count, 2 * SLOT_BYTES)
    }
}

#[cfg(test)]
impl Audit for Link {
    const LOOPS: &[(&str, usize)] = &[("trsm_link", 1)];

    fn trips(&self, _: ReadWords) -> u64 {
        self.levels.next_power_of_two().ilog2().into()
    }

    fn work(&self) -> Work {
        Work::Bytes(all([self.slots.count, 60]))
    }
}
