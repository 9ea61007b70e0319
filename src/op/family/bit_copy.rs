//! Moving elements between layouts and precisions, by work on their bits alone.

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
///
/// Between `f32` and `f64`, or `c32` and `c64`, it is a *cast*, which multiplies by a power of two and rounds once.
#[derive(Clone, Debug)]
pub(crate) struct BitCopy {
    pub src: Operand,
    pub dst: Operand,
    pub power: Power,
}

/// `2^exponent`. With a unit, it is also divided by the unit's power of two if the cast narrows, and multiplied if it widens.
#[derive(Clone, Debug, Default)]
pub(crate) struct Power {
    pub exponent: i32,
    /// One `f64`, of which only the exponent's field counts.
    pub unit: Option<Operand>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Move {
    Copy,
    Cast,
}

impl BitCopy {
    pub fn widens(&self) -> bool {
        self.dst.ty.size() > self.src.ty.size()
    }
}

impl Family for BitCopy {
    type Form = Move;

    fn forms(_: ElementType, _: &Capabilities) -> Vec<Self::Form> {
        vec![Move::Copy, Move::Cast]
    }

    fn describe(&form: &Move) -> Description {
        Description::new(if form == Move::Cast { "cast" } else { "copy" }, ElementType::F32)
    }

    fn parameters(&form: &Move, p: &mut Parameters<Self>) {
        p.matrix("dst", Write, if form == Move::Cast { Item::Word } else { Item::AtomicWord }, |op| &op.dst);
        p.matrix("src", Read, Item::Word, |op| &op.src);
        if form == Move::Cast {
            p.matrix("unit", Read, Item::Word, |op| &op.power.unit);
            p.exponent("exponent", |op| op.power.exponent);
            p.flag("widens", Self::widens);
            p.size("parts", |op| 1 + u64::from(op.dst.ty.is_complex()));
        }
        p.size("count", |op| op.dst.shape.sizes()[0]).called("the batch count");
        p.size("m", |op| op.dst.shape.rows.len);
        p.size("n", |op| op.dst.shape.cols.len);
    }

    fn form(&self) -> Move {
        if self.src.ty.size() == self.dst.ty.size() { Move::Copy } else { Move::Cast }
    }

    fn grid(&self) -> Grid {
        Grid::flat(self.dst.shape.elements(), self.src.traffic() + self.dst.traffic())
    }
}

#[cfg(test)]
impl Audit for BitCopy {
    const LOOPS: &[(&str, usize)] = &[("copy", 1), ("cast", 1)];

    fn trips(&self, _: ReadWords) -> u64 {
        self.dst.ty.size().div_ceil(4)
    }

    fn work(&self) -> Work {
        Work::Bytes(all(self.dst.shape.sizes()) * 2.0 * self.dst.ty.size() as f64)
    }
}
