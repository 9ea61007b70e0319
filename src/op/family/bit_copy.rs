//! Moving elements between layouts, with no arithmetic.

use super::Family;
use crate::base::element::ElementType;
#[cfg(test)]
use crate::op::audit::{Audit, ReadWords, Work, all};
use crate::op::capabilities::Capabilities;
use crate::op::cost::Grid;
use crate::op::description::Description;
use crate::op::memory::Operand;
use crate::op::parameters::Access::{Read, Write};
use crate::op::parameters::{Item, Parameters};

/// Copies bits between operands of one type and size. A conjugated source has one bit flipped.
#[derive(Clone, Debug)]
pub(crate) struct BitCopy {
    pub src: Operand,
    pub dst: Operand,
}

impl Family for BitCopy {
    type Form = ();

    fn forms(_: ElementType, _: &Capabilities) -> Vec<Self::Form> {
        vec![()]
    }

    fn describe((): &()) -> Description {
        Description::new("copy", ElementType::F32)
    }

    fn parameters((): &(), p: &mut Parameters<Self>) {
        p.matrix("dst", Write, Item::AtomicWord, |op| &op.dst);
        p.matrix("src", Read, Item::Word, |op| &op.src);
        p.size("count", |op| op.dst.shape.sizes()[0]).called("the batch count");
        p.size("m", |op| op.dst.shape.rows.len);
        p.size("n", |op| op.dst.shape.cols.len);
    }

    fn form(&self) {}

    fn grid(&self) -> Grid {
        Grid::flat(self.dst.shape.elements(), self.src.traffic() + self.dst.traffic())
    }
}

#[cfg(test)]
impl Audit for BitCopy {
    const LOOPS: &[(&str, usize)] = &[("copy", 1)];

    fn trips(&self, _: ReadWords) -> u64 {
        self.dst.ty.size().div_ceil(4)
    }

    fn work(&self) -> Work {
        Work::Bytes(all(self.dst.shape.sizes()) * 2.0 * self.dst.ty.size() as f64)
    }
}
