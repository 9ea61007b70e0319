//! Gathering a matrix's values into the order of a plan.

use super::{Family, if_compute_type};
use crate::base::element::ElementType;
#[cfg(test)]
use crate::op::audit::{Audit, Work, all};
use crate::op::capabilities::Capabilities;
use crate::op::cost::{Grid, LINE_BYTES};
use crate::op::description::{Description, constants};
use crate::op::memory::{Memory, Operand, WORD};
use crate::op::parameters::Access::{Read, Write};
use crate::op::parameters::{Item, Parameters};
use crate::op::pattern::SOURCES;

/// What [`Pick`] does to an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Change {
    Keep,
    Negate,
}

/// `dst[i] = change(values[sources[i]])`, unless the verdict holds a fault. Constants are not changed.
#[derive(Clone, Debug)]
pub(crate) struct Pick {
    pub dst: Operand,
    pub values: Operand,
    /// Indices, [`NONE`](crate::op::NONE) or [`ONE`](crate::op::ONE). They count up from 0, if absent.
    pub sources: Option<Operand>,
    pub change: Change,
    pub verdict: Memory,
}

impl Family for Pick {
    type Form = ElementType;

    fn forms(input: ElementType, _: &Capabilities) -> Vec<Self::Form> {
        if_compute_type(input)
    }

    fn describe(&ty: &ElementType) -> Description {
        Description::new("pick", ty).after(&["lib/field"]).naming(SOURCES).naming(constants![NEGATE = Change::Negate])
    }

    fn parameters(_: &ElementType, p: &mut Parameters<Self>) {
        p.matrix("dst", Write, Item::Number, |op| &op.dst).called("the plan");
        p.matrix("values", Read, Item::Number, |op| &op.values).called("the matrix");
        p.matrix("sources", Read, Item::Word, |op| &op.sources).called("the plan");
        p.array("verdict", Read, Item::Vector, |op| &op.verdict);
        p.size("count", |op| op.dst.shape.rows.len).called("the plan's length");
        p.size("change", |op| op.change as u64);
    }

    fn form(&self) -> ElementType {
        self.dst.ty
    }

    fn grid(&self) -> Grid {
        Grid::flat(self.dst.shape.rows.len, WORD + LINE_BYTES + self.dst.ty.size())
    }
}

#[cfg(test)]
impl Audit for Pick {
    fn work(&self) -> Work {
        Work::Bytes(all([self.dst.shape.rows.len, 4 + 2 * self.dst.ty.size()]))
    }
}
