//! The scales that bring values into the range of an FP8 type.

use super::Family;
use crate::base::element::ElementType;
#[cfg(test)]
use crate::op::audit::{Audit, Work, all};
use crate::op::capabilities::Capabilities;
use crate::op::cost::Grid;
use crate::op::description::Description;
use crate::op::memory::{Factor, Operand, WORD};
use crate::op::parameters::Access::Write;
use crate::op::parameters::{Item, Parameters};

/// `scale = amax * factor` and `inverse = 1 / scale` on f32 vectors, both kept within the normal
/// numbers. Both are 1 where amax is zero, and NaN where it is not finite.
#[derive(Clone, Debug)]
pub(crate) struct Scales {
    pub amax: Operand,
    pub factor: Factor,
    pub scale: Operand,
    pub inverse: Operand,
    /// With this the scale may also be a subnormal power of two, and `inverse * boost = 1 / scale`.
    pub boost: Option<Operand>,
}

impl Family for Scales {
    type Form = ();

    fn forms(input: ElementType, _: &Capabilities) -> Vec<Self::Form> {
        Vec::from_iter((input == ElementType::F32).then_some(()))
    }

    fn describe((): &()) -> Description {
        Description::new("scales", ElementType::F32)
    }

    fn parameters((): &(), p: &mut Parameters<Self>) {
        p.matrix("scale", Write, Item::Word, |op| &op.scale);
        p.matrix("inverse", Write, Item::Word, |op| &op.inverse);
        p.matrix("boost", Write, Item::Word, |op| &op.boost).called("scale");
        p.side("amax", |op| &op.amax);
        p.factor("factor", |op| &op.factor);
        p.size("count", |op| op.amax.shape.sizes()[0]).called("the length");
    }

    fn form(&self) {}

    fn grid(&self) -> Grid {
        Grid::flat(self.amax.shape.sizes()[0], 4 * WORD)
    }
}

#[cfg(test)]
impl Audit for Scales {
    fn work(&self) -> Work {
        Work::Bytes(all(self.amax.shape.sizes()) * 12.0)
    }
}
