//! A sparse system's residual in twice the precision, and the sizes of its rows.

use super::{Family, if_compute_type};
use crate::base::element::ElementType;
use crate::op::GROUP;
#[cfg(test)]
use crate::op::audit::{Audit, ReadWords, Work};
use crate::op::capabilities::Capabilities;
use crate::op::cost::Grid;
use crate::op::description::Description;
use crate::op::memory::Operand;
use crate::op::parameters::Access::{Read, Write};
use crate::op::parameters::{Item, Parameters};
use crate::op::pattern::{Fold, TILES};

/// One pass of `y = 2^exponent (b - A x) / below`. Sums are in twice the precision, and no exponent is bounded on the way.
#[derive(Clone, Debug)]
pub(crate) struct Residual {
    pub fold: Fold,
    pub values: Operand,
    /// If this is absent, y is the largest magnitude of a real or imaginary part in each row of A.
    pub system: Option<ResidualOf>,
    pub y: Operand,
}

#[derive(Clone, Debug)]
pub(crate) struct ResidualOf {
    pub x: Operand,
    pub b: Operand,
    pub below: Operand,
    pub exponent: i32,
}

impl Residual {
    /// The size of a sum on its way, in elements.
    pub const TOTAL_LEN: u64 = 3;
}

impl Family for Residual {
    type Form = ElementType;

    fn forms(input: ElementType, _: &Capabilities) -> Vec<Self::Form> {
        if_compute_type(input)
    }

    fn describe(&ty: &ElementType) -> Description {
        Description::new("residual", ty)
            .after(&["lib/field", "lib/tiles"])
            .naming(TILES)
            .sharing(Self::TOTAL_LEN * GROUP * ty.size())
    }

    fn parameters(_: &ElementType, p: &mut Parameters<Self>) {
        p.matrix("y", Write, Item::Number, |op| &op.y).called("the residual");
        p.matrix("x", Read, Item::Own, |op| op.system.as_ref().map(|system| &system.x));
        p.matrix("values", Read, Item::Number, |op| &op.values).called("the matrix");
        p.side("b", |op| op.system.as_ref().map(|system| &system.b));
        p.side("below", |op| op.system.as_ref().map(|system| &system.below));
        p.of(|op| &op.fold).tiles();
        p.exponent("exponent", |op| op.system.as_ref().map_or(0, |system| system.exponent));
    }

    fn form(&self) -> ElementType {
        self.y.ty
    }

    fn grid(&self) -> Grid {
        self.fold.grid()
    }
}

#[cfg(test)]
impl Audit for Residual {
    const LOOPS: &[(&str, usize)] = &[("residual", 1)];

    fn trips(&self, _: ReadWords) -> u64 {
        self.fold.trips()
    }

    fn work(&self) -> Work {
        self.fold.work()
    }
}
