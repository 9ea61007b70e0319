//! A solver's norms, each in one pass and with no bound on exponents.

use super::{Family, if_compute_type};
use crate::base::element::ElementType;
use crate::op::GROUP;
#[cfg(test)]
use crate::op::audit::{Audit, ReadWords, Work, all};
use crate::op::capabilities::Capabilities;
use crate::op::cost::{Cost, Grid};
use crate::op::description::Description;
use crate::op::memory::{Memory, Operand};
use crate::op::parameters::Access::{Read, Write};
use crate::op::parameters::{Item, Parameters};

/// Each workgroup's share of the squared lengths of `x * above` and of `x * above / below`. An absent vector is all ones.
#[derive(Clone, Debug)]
pub(crate) struct Measure {
    pub x: Operand,
    pub above: Option<Operand>,
    pub below: Option<Operand>,
    /// From element `first` on, each workgroup has a mantissa and an exponent for each length.
    pub shares: Memory,
    pub first: u64,
    pub groups: u64,
}

impl Measure {
    /// The elements that a workgroup writes.
    pub const SHARE_LEN: u64 = 4;
}

impl Family for Measure {
    type Form = ElementType;

    fn forms(input: ElementType, _: &Capabilities) -> Vec<Self::Form> {
        if_compute_type(input)
    }

    fn describe(&ty: &ElementType) -> Description {
        Description::new("measure", ty).after(&["lib/field"]).sharing(Self::SHARE_LEN * GROUP * ty.real().size())
    }

    fn parameters(_: &ElementType, p: &mut Parameters<Self>) {
        p.matrix("x", Read, Item::Number, |op| &op.x);
        p.matrix("above", Read, Item::Number, |op| &op.above).called("x");
        p.matrix("below", Read, Item::Number, |op| &op.below).called("x");
        p.array("shares", Write, Item::Number, |op| &op.shares).called("the scalars");
        p.size("first", |op| op.first);
        p.size("count", |op| op.x.shape.rows.len).called("the length");
        p.size("groups", |op| op.groups);
    }

    fn form(&self) -> ElementType {
        self.x.ty
    }

    fn grid(&self) -> Grid {
        let each: u64 = [&self.above, &self.below].into_iter().flatten().chain([&self.x]).map(Operand::traffic).sum();
        Grid { groups: self.groups, cost: Cost::of(self.x.shape.rows.len.div_ceil(self.groups) * 2 * each) }
    }
}

#[cfg(test)]
impl Audit for Measure {
    const LOOPS: &[(&str, usize)] = &[("measure", 1)];

    fn trips(&self, _: ReadWords) -> u64 {
        self.x.shape.rows.len.div_ceil(self.groups * GROUP)
    }

    fn work(&self) -> Work {
        Work::Bytes(all([self.x.shape.rows.len + self.groups, self.x.ty.size()]))
    }
}
