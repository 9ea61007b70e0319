//! A sparse system's residual in twice the precision, and the sizes of its rows.

use super::{Family, if_compute_type};
use crate::base::element::ElementType;
use crate::op::GROUP;
#[cfg(test)]
use crate::op::audit::{Audit, ReadWords, Work, all};
use crate::op::capabilities::Capabilities;
use crate::op::cost::Grid;
use crate::op::description::Description;
use crate::op::memory::Operand;
use crate::op::parameters::Access::{Read, Write};
use crate::op::parameters::{Item, Parameters};
use crate::op::pattern::Rows;

/// `y = 2^exponent (b - A x) / below` on some rows, which teams take as for [`Spmm`](super::Spmm). Sums are in twice the
/// precision, and no exponent is bounded on the way.
#[derive(Clone, Debug)]
pub(crate) struct Residual {
    pub rows: Rows,
    pub values: Operand,
    pub list: Option<Operand>,
    pub longest: u64,
    pub team: u64,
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

impl Family for Residual {
    type Form = ElementType;

    fn forms(input: ElementType, _: &Capabilities) -> Vec<Self::Form> {
        if_compute_type(input)
    }

    fn describe(&ty: &ElementType) -> Description {
        Description::new("residual", ty).after(&["lib/field", "lib/row"]).sharing(3 * GROUP * ty.size())
    }

    fn parameters(_: &ElementType, p: &mut Parameters<Self>) {
        p.matrix("y", Write, Item::Number, |op| &op.y).called("the residual");
        p.matrix("x", Read, Item::Own, |op| op.system.as_ref().map(|system| &system.x));
        p.matrix("values", Read, Item::Number, |op| &op.values).called("the matrix");
        p.matrix("list", Read, Item::Word, |op| &op.list).called("the matrix");
        p.side("b", |op| op.system.as_ref().map(|system| &system.b));
        p.side("below", |op| op.system.as_ref().map(|system| &system.below));
        p.of(|op| &op.rows).arrays();
        p.size("rows", |op| op.rows.taken(&op.list)).called("the number of rows");
        p.size("longest", |op| op.longest).called("the longest row");
        p.size("team", |op| op.team);
        p.exponent("exponent", |op| op.system.as_ref().map_or(0, |system| system.exponent));
    }

    fn form(&self) -> ElementType {
        self.y.ty
    }

    fn grid(&self) -> Grid {
        self.rows.teams(self.rows.taken(&self.list), 1, self.team, self.longest)
    }
}

#[cfg(test)]
impl Audit for Residual {
    const LOOPS: &[(&str, usize)] = &[("residual", 1)];

    fn trips(&self, _: ReadWords) -> u64 {
        self.longest / self.team
    }

    fn work(&self) -> Work {
        Work::Bytes(all([self.rows.entries.max(1), 12]))
    }
}
