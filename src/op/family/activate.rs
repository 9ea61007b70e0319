//! The steps of an epilogue that a product's own kernels do not take.

use super::Family;
use crate::base::activation::Activation;
use crate::base::element::ElementType;
#[cfg(test)]
use crate::op::audit::{Audit, Work, all};
use crate::op::capabilities::Capabilities;
use crate::op::cost::Grid;
use crate::op::description::{Description, constants};
use crate::op::epilogue::{Epilogue, Store, number_of};
use crate::op::groups::Grouping;
use crate::op::memory::{Factor, Operand};
use crate::op::parameters::Parameters;

/// What is made of an element z, the other operand's element e, and the activation f.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    /// `f(z)`, or z if there is no activation. There is no e.
    Forward,
    /// `z f'(e)`.
    Gradient,
    /// `f(z) e`.
    Gated,
    /// `g sigmoid(1.702 g) (u + 1)`, where g is z capped at 7 and u is e clamped to ±7.
    GptOss,
}

/// Takes a step on each element, clamps the result, and puts it through an epilogue that has no activation. NaN in z or e
/// comes through. Both have D's sizes, and go by an entry's number in the call.
#[derive(Clone, Debug)]
pub(crate) struct Activate {
    /// Of the compute type, which is real.
    pub z: Operand,
    pub other: Option<Operand>,
    pub step: Step,
    pub activation: Option<Activation>,
    /// The least and the greatest result, on the host.
    pub bounds: Option<[Factor; 2]>,
    pub epilogue: Epilogue,
}

impl Family for Activate {
    type Form = Store;

    fn forms(input: ElementType, _: &Capabilities) -> Vec<Self::Form> {
        match input {
            ElementType::F32 | ElementType::F64 => vec![Store::new(input, None)],
            ElementType::Bf16 => {
                vec![Store { grouping: Some(Grouping::Rows), ..Store::new(input.compute(), Some(input)) }]
            }
            _ => Vec::new(),
        }
    }

    fn describe(store: &Store) -> Description {
        let steps = constants![GRADIENT = Step::Gradient, GATED = Step::Gated, GPT_OSS = Step::GptOss];
        store.describe("activate", false).naming(steps).naming(constants![GELU_ERF = number_of(Activation::GeluErf)])
    }

    fn parameters(&store: &Store, p: &mut Parameters<Self>) {
        p.of(|op| &op.epilogue).operands(store);
        p.side("z", |op| &op.z);
        p.side("other", |op| &op.other);
        for end in 0..2 {
            p.factor("bounds", |op| op.bounds.as_ref().map_or(&Factor::ZERO, |bounds| &bounds[end]));
        }
        p.of(|op| &op.epilogue).sizes();
        p.size("step", |op| op.step as u64);
        p.size("kind", |op| op.activation.map_or(0, number_of));
        p.flag("clamps", |op| op.bounds.is_some());
    }

    fn form(&self) -> Store {
        self.epilogue.store()
    }

    fn grid(&self) -> Grid {
        let run = if self.epilogue.store().quads.is_some() { 4 } else { 1 };
        let operands = self.epilogue.matrices().chain([&self.z]).chain(&self.other);
        Grid::flat(self.epilogue.elements() / run, run * operands.map(Operand::traffic).sum::<u64>())
    }
}

#[cfg(test)]
impl Audit for Activate {
    fn work(&self) -> Work {
        Work::Bytes(all([self.epilogue.elements(), self.z.ty.size() + self.epilogue.d.ty.size()]))
    }
}
