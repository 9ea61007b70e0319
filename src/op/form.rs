//! The forms that a GEMM variant is compiled in.

use std::sync::Arc;

use super::epilogue::Store;
use super::fetch::Fetch;
use super::groups::Grouping;
use super::pairs::Pairs;
use super::tiling::Engine;
use super::variant::GemmVariant;
use crate::base::element::ElementType;
use crate::base::input::InputType;

/// Everything that a GEMM kernel is compiled for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct GemmKernel {
    pub variant: Arc<GemmVariant>,
    pub a: Fetch,
    pub b: Fetch,
    pub store: Store,
    /// Whether it [sums in integers](crate::base::input::InputType::is_exact_with).
    pub is_exact: bool,
}

impl GemmKernel {
    /// A baseline stores one element at a time, whatever D allows.
    pub fn new(variant: &Arc<GemmVariant>, a: Fetch, b: Fetch, store: Store) -> Self {
        let quads = store.quads.filter(|_| variant.engine != Engine::Baseline);
        Self { variant: Arc::clone(variant), a, b, store: Store { quads, ..store }, is_exact: false }
    }

    /// A variant's form for aligned A times transposed B, and then one for each other way to fetch A and B, with the
    /// ways to store in turn. Last come those for unlike inputs and for groups.
    pub fn samples(variant: &Arc<GemmVariant>) -> Vec<Self> {
        if let Some(pairs) = variant.pairs() {
            return Self::coded_samples(variant, pairs);
        }
        // Two bits for each input, in an order that puts the unlike ones first.
        const FETCHES: [usize; 16] = [15, 10, 1, 11, 14, 4, 0, 5, 2, 3, 6, 7, 8, 9, 12, 13];
        let (input, compute, mut forms) = (variant.input, variant.input.compute(), Vec::new());
        for (i, bits) in FETCHES.into_iter().enumerate() {
            let fetch = |bits: usize| variant.fetch(input, bits & 1 != 0, |_| bits & 2 != 0);
            let quads = [Some(input), Some(compute), None][i % 3].filter(|_| compute == ElementType::F32);
            let form = Self::new(variant, fetch(bits), fetch(bits / 4), Store::new(compute, quads));
            forms.extend((!forms.contains(&form)).then_some(form));
        }
        if input == ElementType::F32 && variant.engine != Engine::MatrixCores {
            forms.push(Self { b: variant.fetch(ElementType::Bf16, true, |_| true), ..forms[0].clone() });
        }
        forms.extend(forms[0].grouped());
        forms
    }

    /// The same form for each kind of groups, as a mixture of experts and its weight gradient would get it.
    fn grouped(&self) -> Vec<Self> {
        let with = |grouping, along_k| {
            let fetch = self.variant.fetch(self.variant.input, along_k, |is_along_k| is_along_k == along_k);
            Self { a: fetch, b: fetch, store: Store { grouping: Some(grouping), ..self.store }, ..self.clone() }
        };
        let forms = [with(Grouping::Rows, true), with(Grouping::Inner, false)];
        forms.into_iter().take(if self.variant.bulk().is_some() { 1 } else { 2 }).collect()
    }

    /// A form for each of the sample pairs that it takes, with the ways to store in turn.
    fn coded_samples(variant: &Arc<GemmVariant>, pairs: Pairs) -> Vec<Self> {
        use ElementType::{Bf16, F32};
        let program = variant.program.as_ref().expect("only our own kernels have pairs");
        let form = |(i, inputs): (usize, [InputType; 2])| {
            let [a, b] = inputs.map(|input| match input {
                InputType::Dense(ty) => variant.fetch(ty, true, |_| i % 3 != 2),
                InputType::Blocks(format) => Fetch::codes(format, pairs.span(format)),
            });
            let grouping = (i % 4 == 1).then_some(Grouping::Rows);
            let store = Store { grouping, ..Store::new(F32, [Some(Bf16), Some(F32), None][i % 3]) };
            Self { is_exact: inputs[0].is_exact_with(inputs[1]), ..Self::new(variant, a, b, store) }
        };
        let is_taken = |&inputs: &[InputType; 2]| !pairs.are_halves() || program.has_halves_for(inputs).is_ok();
        pairs.samples().into_iter().filter(is_taken).enumerate().map(form).collect()
    }
}
