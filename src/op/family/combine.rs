//! The second pass of a split product, and every element-wise routine.

use super::Family;
use crate::base::element::ElementType;
#[cfg(test)]
use crate::op::audit::{Audit, ReadWords, Work, all};
use crate::op::capabilities::Capabilities;
use crate::op::cost::Grid;
use crate::op::description::{Description, Setting};
use crate::op::epilogue::{Epilogue, Store};
use crate::op::memory::Operand;
use crate::op::parameters::{Access, Item, Parameters};

/// Adds `parts` matrices in order, numbered as a [`Product`](super::Product) leaves them, and applies the epilogue.
/// With none, the sums are zero. With one, this is every element-wise routine. More are of the compute type, and
/// their rows are packed.
#[derive(Clone, Debug)]
pub(crate) struct Combine {
    pub terms: Option<Operand>,
    pub parts: u64,
    pub epilogue: Epilogue,
}

/// What the kernel of a [`Combine`] is compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct CombineKernel {
    store: Store,
    /// Whether there are several terms.
    adds: bool,
}

impl Family for Combine {
    type Form = CombineKernel;

    fn forms(input: ElementType, _: &Capabilities) -> Vec<Self::Form> {
        let compute = input.compute();
        let quads = (compute == ElementType::F32).then_some(Store::new(compute, Some(input)));
        let stores = quads.into_iter().chain([Store::new(compute, None)]);
        stores.flat_map(|store| [false, true].map(|adds| CombineKernel { store, adds })).collect()
    }

    fn describe(form: &CombineKernel) -> Description {
        let description = form.store.describe("gemm_combine", false).with("adds", Setting::Flag(form.adds));
        // Left to itself, a compiler takes so many registers for the loads in flight that too few workgroups fit.
        let resident = if form.adds && form.store.quads.is_some() { 3 } else { description.resident };
        Description { resident, ..description }
    }

    fn parameters(&CombineKernel { store, adds }: &CombineKernel, p: &mut Parameters<Self>) {
        p.of(|op| &op.epilogue).operands(store);
        if adds {
            p.matrix("terms", Access::Read, Item::Own, |op| &op.terms);
        } else {
            p.side("terms", |op| &op.terms);
        }
        p.of(|op| &op.epilogue).sizes();
        p.size("parts", |op| op.parts).called("the split");
    }

    fn form(&self) -> CombineKernel {
        CombineKernel { store: self.epilogue.store(), adds: self.parts > 1 }
    }

    fn grid(&self) -> Grid {
        let ([count, m, n], run) = (self.epilogue.sizes(), if self.epilogue.store().quads.is_some() { 4 } else { 1 });
        let terms = self.terms.as_ref().map_or(0, |terms| self.parts * terms.traffic());
        Grid::flat(count * m * n / run, run * (terms + self.epilogue.matrices().map(Operand::traffic).sum::<u64>()))
    }
}

#[cfg(test)]
impl Audit for Combine {
    const LOOPS: &[(&str, usize)] = &[("gemm_combine", 1)];

    fn trips(&self, _: ReadWords) -> u64 {
        self.parts
    }

    fn work(&self) -> Work {
        Work::Bytes(all(self.epilogue.sizes()) * all([self.parts + 1, self.epilogue.d.ty.size()]))
    }
}
