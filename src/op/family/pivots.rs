//! Looking for pivots that a solve cannot divide by.

use super::{Family, if_compute_type};
use crate::base::element::ElementType;
#[cfg(test)]
use crate::op::audit::{Audit, Work, all};
use crate::op::capabilities::Capabilities;
use crate::op::cost::{Grid, LINE_BYTES};
use crate::op::description::Description;
use crate::op::memory::{Memory, Operand, WORD};
use crate::op::parameters::Access::{Read, Write};
use crate::op::parameters::{Item, Parameters};
use crate::op::pattern::{FAULTS, SOURCES};

/// Enters in the verdict each source that is [`NONE`](crate::op::NONE) or whose value is zero.
#[derive(Clone, Debug)]
pub(crate) struct Pivots {
    pub values: Operand,
    /// If this is absent, it enters the row of each value that is not finite instead.
    pub sources: Option<Operand>,
    /// The row of each source. They count up from 0, if absent. Without sources, these are the offsets of the rows.
    pub rows: Option<Operand>,
    pub verdict: Memory,
}

impl Pivots {
    /// The sources or values that it looks at.
    pub fn count(&self) -> u64 {
        self.sources.as_ref().unwrap_or(&self.values).shape.rows.len
    }
}

impl Family for Pivots {
    type Form = ElementType;

    fn forms(input: ElementType, _: &Capabilities) -> Vec<Self::Form> {
        if_compute_type(input)
    }

    fn describe(&ty: &ElementType) -> Description {
        Description::new("pivots", ty).after(&["lib/field"]).naming(SOURCES).naming(FAULTS)
    }

    fn parameters(_: &ElementType, p: &mut Parameters<Self>) {
        p.matrix("values", Read, Item::Number, |op| &op.values).called("the matrix");
        p.matrix("sources", Read, Item::Word, |op| &op.sources).called("the plan");
        p.matrix("rows", Read, Item::Word, |op| &op.rows).called("the plan");
        p.array("verdict", Write, Item::AtomicWord, |op| &op.verdict);
        p.size("count", Self::count).called("the plan's length");
        p.size("offsets", |op| op.rows.as_ref().map_or(0, |rows| rows.shape.rows.len)).called("the number of rows");
    }

    fn form(&self) -> ElementType {
        self.values.ty
    }

    fn grid(&self) -> Grid {
        Grid::flat(self.count(), 2 * WORD + LINE_BYTES)
    }
}

#[cfg(test)]
impl Audit for Pivots {
    fn work(&self) -> Work {
        Work::Bytes(all([self.count(), 4 + self.values.ty.size()]))
    }
}
