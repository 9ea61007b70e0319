//! Rows of a table, chosen by ids on the device.

use super::Family;
use super::multiply::{QUAD, QuadAccess};
use crate::base::element::ElementType;
#[cfg(test)]
use crate::op::audit::{Audit, Work, all};
use crate::op::capabilities::Capabilities;
use crate::op::cost::{Grid, LINE_BYTES};
use crate::op::description::Description;
use crate::op::memory::Operand;
use crate::op::parameters::Access::{Read, Write};
use crate::op::parameters::{Item, Parameters};

/// `out[e][i] = table[e][ids[e][i] - first]`, for the ids that this piece of a table holds. The piece that starts
/// the table also fills the row of an id that no piece holds with NaN.
///
/// `out` is not empty and has fewer than 2^31 elements. The table has its real compute type, and may have no rows.
#[derive(Clone, Debug)]
pub(crate) struct Gather {
    pub table: Operand,
    pub first: u64,
    /// Of the whole table: fewer than 2^31.
    pub table_rows: u64,
    /// Integers, one for each row of `out`.
    pub ids: Operand,
    pub out: Operand,
}

impl Family for Gather {
    /// Of the table and of `out`.
    type Form = [QuadAccess; 2];

    fn forms(input: ElementType, _: &Capabilities) -> Vec<Self::Form> {
        Vec::from_iter(QuadAccess::sample(input).map(|table| [table, QuadAccess { ty: input.compute(), ..table }]))
    }

    fn describe([table, out]: &Self::Form) -> Description {
        let description = Description::new("gather", out.ty.compute()).after(&["lib/quads"]);
        description.with("table", table.setting()).with("out", out.setting())
    }

    fn parameters(_: &Self::Form, p: &mut Parameters<Self>) {
        p.matrix("out", Write, Item::Own, |op| &op.out);
        p.matrix("table", Read, Item::Own, |op| &op.table);
        p.matrix("ids", Read, Item::Word, |op| &op.ids);
        p.size("quads", |op| QuadAccess::count(&op.out)).called("the size of out");
        p.size("m", |op| op.out.shape.rows.len);
        p.size("n", |op| op.out.shape.cols.len);
        p.size("first", |op| op.first);
        p.size("piece_rows", |op| op.table.shape.rows.len);
        p.size("table_rows", |op| op.table_rows);
    }

    fn form(&self) -> Self::Form {
        [QuadAccess::input(&self.table), QuadAccess::output(&self.out)]
    }

    fn grid(&self) -> Grid {
        // Each row starts at a place of its own.
        let start = LINE_BYTES.div_ceil(self.out.shape.cols.len.div_ceil(QUAD));
        Grid::flat(QuadAccess::count(&self.out), start + QUAD * (self.table.traffic() + self.out.traffic()))
    }
}

#[cfg(test)]
impl Audit for Gather {
    fn work(&self) -> Work {
        Work::Bytes(all(self.out.shape.sizes()) * (self.table.ty.size() + self.out.ty.size()) as f64)
    }
}
