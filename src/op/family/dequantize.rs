//! Decoding a matrix that is in a block format.

use super::Family;
use crate::base::element::ElementType;
use crate::base::format::{BlockFormat, Code, RUN};
#[cfg(test)]
use crate::op::audit::{Audit, Work, all};
use crate::op::capabilities::Capabilities;
use crate::op::coded::{A_PARTS, Coded, input_settings};
use crate::op::cost::Grid;
use crate::op::description::{Description, Setting};
use crate::op::epilogue::{Epilogue, Store};
use crate::op::fetch::Fetch;
use crate::op::parameters::Access::Read;
use crate::op::parameters::{Item, Parameters};

/// Puts each element of `a` through an epilogue that has no table.
#[derive(Clone, Debug)]
pub(crate) struct Dequantize {
    pub a: Coded,
    pub epilogue: Epilogue,
}

impl Family for Dequantize {
    type Form = (Fetch, Store);

    fn forms(input: ElementType, _: &Capabilities) -> Vec<Self::Form> {
        let compute = ElementType::F32;
        let stores = [Some(compute), None].map(|quads| Store::new(compute, quads));
        let of_code = |code| BlockFormat::NAMED.into_iter().find(|(_, format)| format.code == code);
        let fetches = Code::ALL.into_iter().filter_map(of_code).map(|(_, format)| Fetch::codes(format, RUN));
        Vec::from_iter(fetches.zip(stores.into_iter().cycle()).filter(|_| input == compute))
    }

    fn describe(&(fetch, store): &Self::Form) -> Description {
        let description = store.describe("dequantize", false).after(&["lib/coded"]);
        description.with("a", Setting::Group(input_settings(fetch))).with("is_exact", Setting::Flag(false))
    }

    fn parameters(&(_, store): &Self::Form, p: &mut Parameters<Self>) {
        p.of(|op| &op.epilogue).operands(store);
        p.matrix("a", Read, Item::Own, |op| &op.a.codes);
        p.of(|op| &op.a).parts(A_PARTS);
        p.of(|op| &op.epilogue).sizes();
    }

    fn form(&self) -> Self::Form {
        (self.a.fetch(RUN), self.epilogue.store())
    }

    fn grid(&self) -> Grid {
        /// Decoding one element takes about as long as moving this many bytes.
        const DECODING: u64 = 16;
        let ([count, m, n], run) = (self.epilogue.sizes(), if self.epilogue.store().quads.is_some() { 4 } else { 1 });
        Grid::flat(count * m * n / run, run * (DECODING + self.epilogue.d.traffic()))
    }
}

#[cfg(test)]
impl Audit for Dequantize {
    fn work(&self) -> Work {
        Work::Bytes(all(self.epilogue.sizes()) * all([1 + self.epilogue.d.ty.size()]))
    }
}
