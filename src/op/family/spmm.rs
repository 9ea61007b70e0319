//! A sparse matrix times dense vectors.

use super::{Family, if_compute_type};
use crate::base::element::ElementType;
use crate::op::GROUP;
#[cfg(test)]
use crate::op::audit::{Audit, ReadWords, Work, all};
use crate::op::capabilities::Capabilities;
use crate::op::cost::Grid;
use crate::op::description::{Description, constants};
use crate::op::memory::{Factor, Operand};
use crate::op::parameters::Access::{Read, Write};
use crate::op::parameters::{Item, Parameters};
use crate::op::pattern::{NONE, Rows};

/// `y = alpha A x + beta y` on some rows, by a team of invocations for each row and column. A zero
/// factor lets nothing of its term through.
#[derive(Clone, Debug)]
pub(crate) struct Spmm {
    pub rows: Rows,
    /// All ones, if absent. The factors are then 1 and 0, and a row of one entry moves a value as it is.
    pub values: Option<Operand>,
    /// The rows to take: all, if absent. Those with more than `longest` entries are left alone.
    pub list: Option<Operand>,
    pub longest: u64,
    /// A power of two, at most [`GROUP`].
    pub team: u64,
    pub alpha: Factor,
    pub beta: Factor,
    pub x: Operand,
    pub y: Operand,
}

impl Family for Spmm {
    type Form = ElementType;

    fn forms(input: ElementType, _: &Capabilities) -> Vec<Self::Form> {
        if_compute_type(input)
    }

    fn describe(&ty: &ElementType) -> Description {
        Description::new("spmm", ty)
            .after(&["lib/field", "lib/row"])
            .naming(constants![NONE])
            .sharing(GROUP * ty.size())
    }

    fn parameters(_: &ElementType, p: &mut Parameters<Self>) {
        p.matrix("y", Write, Item::Number, |op| &op.y);
        p.matrix("x", Read, Item::Own, |op| &op.x);
        p.matrix("values", Read, Item::Number, |op| &op.values).called("the matrix");
        p.matrix("list", Read, Item::Word, |op| &op.list).called("the matrix");
        p.factor("alpha", |op| &op.alpha);
        p.factor("beta", |op| &op.beta);
        p.of(|op| &op.rows).arrays();
        p.size("rows", |op| op.rows.taken(&op.list)).called("the number of rows");
        p.size("width", |op| op.y.shape.cols.len).called("the number of columns");
        p.size("longest", |op| op.longest).called("the longest row");
        p.size("team", |op| op.team);
    }

    fn form(&self) -> ElementType {
        self.y.ty
    }

    fn grid(&self) -> Grid {
        self.rows.teams(self.rows.taken(&self.list), self.y.shape.cols.len, self.team, self.longest)
    }
}

#[cfg(test)]
impl Audit for Spmm {
    const LOOPS: &[(&str, usize)] = &[("spmm", 2)];

    fn trips(&self, _: ReadWords) -> u64 {
        // A share with a subnormal in it is summed twice.
        2 * self.longest / self.team
    }

    fn work(&self) -> Work {
        Work::Bytes(all([self.rows.entries.max(1), self.y.shape.cols.len, 12]))
    }
}
