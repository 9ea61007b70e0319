//! Scaling vectors by powers of two and by each other, with no bound on the exponents along the way.

use super::{Family, if_compute_type};
use crate::base::element::ElementType;
#[cfg(test)]
use crate::op::audit::{Audit, Work, all};
use crate::op::capabilities::Capabilities;
use crate::op::cost::Grid;
use crate::op::description::{Description, constants};
use crate::op::memory::{Factor, Operand};
use crate::op::parameters::Access::{Read, Write};
use crate::op::parameters::{Item, Parameters};

/// What [`Pointwise`] makes of y's old element and the new term.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Join {
    Replace,
    Add,
    /// The larger magnitude. That of a complex number is its larger part's.
    Larger,
    /// The smaller magnitude, where an old zero counts as infinite.
    Smaller,
    /// The same, rounded down to a power of two.
    SmallerPower,
}

/// `y = join(y, 2^exponent * alpha * x * above / below * jitter)` on vectors of one length and compute type.
/// A zero alpha lets nothing of its term through.
#[derive(Clone, Debug)]
pub(crate) struct Pointwise {
    pub y: Operand,
    /// y's old contents, if absent.
    pub x: Option<Operand>,
    pub above: Option<Operand>,
    pub below: Option<Operand>,
    pub alpha: Factor,
    pub exponent: i32,
    pub join: Join,
    /// Unless this is zero, element `i` is multiplied by a number that is hashed from `jitter + i`. It has either
    /// sign, and a magnitude from a half to 1.
    pub jitter: u32,
}

impl Pointwise {
    /// `y = y`.
    pub fn on(y: Operand) -> Self {
        Self { y, x: None, above: None, below: None, alpha: Factor::ONE, exponent: 0, join: Join::Replace, jitter: 0 }
    }

    /// `y = x`.
    pub fn from(x: Operand, y: Operand) -> Self {
        Self { x: Some(x), ..Self::on(y) }
    }
}

impl Family for Pointwise {
    type Form = ElementType;

    fn forms(input: ElementType, _: &Capabilities) -> Vec<Self::Form> {
        if_compute_type(input)
    }

    fn describe(&ty: &ElementType) -> Description {
        Description::new("pointwise", ty).after(&["lib/field"]).naming(constants![
            REPLACE = Join::Replace,
            ADD = Join::Add,
            LARGER = Join::Larger,
            SMALLER = Join::Smaller,
            SMALLER_POWER = Join::SmallerPower,
        ])
    }

    fn parameters(_: &ElementType, p: &mut Parameters<Self>) {
        p.matrix("y", Write, Item::Number, |op| &op.y);
        p.matrix("x", Read, Item::Own, |op| &op.x);
        p.matrix("above", Read, Item::Own, |op| &op.above).called("x");
        p.matrix("below", Read, Item::Own, |op| &op.below).called("x");
        p.factor("alpha", |op| &op.alpha);
        p.size("count", |op| op.y.shape.rows.len).called("the length");
        p.exponent("exponent", |op| op.exponent);
        p.size("join", |op| op.join as u64);
        p.size("jitter", |op| op.jitter.into());
    }

    fn form(&self) -> ElementType {
        self.y.ty
    }

    fn grid(&self) -> Grid {
        let touched = [&self.x, &self.above, &self.below].into_iter().flatten().chain([&self.y; 2]);
        Grid::flat(self.y.shape.rows.len, touched.map(Operand::traffic).sum())
    }
}

#[cfg(test)]
impl Audit for Pointwise {
    fn work(&self) -> Work {
        Work::Bytes(all(self.y.shape.sizes()) * 2.0 * self.y.ty.size() as f64)
    }
}
