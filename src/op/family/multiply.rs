//! The product of two operands, element by element.

use super::Family;
use crate::base::element::ElementType;
#[cfg(test)]
use crate::op::audit::{Audit, Work, all};
use crate::op::capabilities::Capabilities;
use crate::op::cost::Grid;
use crate::op::description::{Description, Setting};
use crate::op::memory::Operand;
use crate::op::parameters::Access::{Read, Write};
use crate::op::parameters::{Item, Parameters};

/// The neighbours in a row that one invocation takes together.
pub(crate) const QUAD: u64 = 4;

/// How a kernel that is built on `lib/quads` reaches one operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct QuadAccess {
    pub(super) ty: ElementType,
    /// Whether a quad moves as one access.
    pub(super) wide: bool,
}

impl QuadAccess {
    /// A wide load may pass the end of a row, since allocations are padded.
    pub(super) fn input(operand: &Operand) -> Self {
        let is_aligned = operand.is_aligned(operand.shape.cols, operand.shape.rows, QUAD);
        Self { ty: operand.ty, wide: is_aligned && operand.ty.compute() == ElementType::F32 }
    }

    pub(super) fn output(operand: &Operand) -> Self {
        Self { ty: operand.ty, wide: Self::input(operand).wide && operand.shape.cols.len.is_multiple_of(QUAD) }
    }

    /// One for each real type. Between them they have both kinds of access to each narrow size.
    pub(super) fn sample(ty: ElementType) -> Option<Self> {
        use ElementType::{Bf16, E4M3, F32};
        (!ty.is_complex()).then_some(Self { ty, wide: matches!(ty, F32 | Bf16 | E4M3) })
    }

    pub(super) fn setting(self) -> Setting {
        Setting::Group(vec![("type", Setting::Type(Some(self.ty))), ("wide", Setting::Flag(self.wide))])
    }

    /// The quads of an operand, of which the last in each row may be short.
    pub(super) fn count(operand: &Operand) -> u64 {
        let [count, m, n] = operand.shape.sizes();
        count * m * n.div_ceil(QUAD)
    }
}

/// `z = x * y`, on non-empty operands of one size and real compute type. z has fewer than 2^31 elements.
#[derive(Clone, Debug)]
pub(crate) struct Multiply {
    pub x: Operand,
    pub y: Operand,
    pub z: Operand,
}

impl Family for Multiply {
    /// Of x, y and z.
    type Form = [QuadAccess; 3];

    fn forms(input: ElementType, _: &Capabilities) -> Vec<Self::Form> {
        Vec::from_iter(QuadAccess::sample(input).map(|access| [access; 3]))
    }

    fn describe([x, y, z]: &Self::Form) -> Description {
        let description = Description::new("multiply", z.ty.compute()).after(&["lib/quads"]);
        description.with("x", x.setting()).with("y", y.setting()).with("z", z.setting())
    }

    fn parameters(_: &Self::Form, p: &mut Parameters<Self>) {
        p.matrix("z", Write, Item::Own, |op| &op.z);
        p.matrix("x", Read, Item::Own, |op| &op.x);
        p.matrix("y", Read, Item::Own, |op| &op.y);
        p.size("quads", |op| QuadAccess::count(&op.z)).called("the size of z");
        p.size("m", |op| op.z.shape.rows.len);
        p.size("n", |op| op.z.shape.cols.len);
    }

    fn form(&self) -> Self::Form {
        [QuadAccess::input(&self.x), QuadAccess::input(&self.y), QuadAccess::output(&self.z)]
    }

    fn grid(&self) -> Grid {
        Grid::flat(QuadAccess::count(&self.z), QUAD * (self.x.traffic() + self.y.traffic() + self.z.traffic()))
    }
}

#[cfg(test)]
impl Audit for Multiply {
    fn work(&self) -> Work {
        Work::Bytes(all(self.z.shape.sizes()) * (self.x.ty.size() + self.y.ty.size() + self.z.ty.size()) as f64)
    }
}
