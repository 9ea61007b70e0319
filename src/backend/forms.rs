//! Every kernel, in enough of its forms for the layers that only compile them.

use super::launch::Kernel;
use super::{DotKernel, Engine, Fetch, GemmKernel, GemmVariant, Partner};
use crate::element::ElementType;

/// Everything but the products and the waiting solve.
pub(super) fn baselines() -> Vec<Kernel> {
    let mut kernels = vec![Kernel::Fill, Kernel::Copy, Kernel::GemmCombine, Kernel::TrsmGather, Kernel::TrsmLevel];
    kernels.extend([false, true].map(|rescue| Kernel::TrsmSteps { rescue }));
    for &input in ElementType::ALL {
        let forms = [(Partner::Y, false), (Partner::Y, true), (Partner::X, true), (Partner::One, false)];
        kernels.extend(forms.map(|(partner, wide)| Kernel::Dot(DotKernel { input, partner, wide })));
    }
    kernels
}

/// `count` forms of a variant, and one at least for each input type. The first four are the aligned
/// transpose pairs and an unaligned one; sixteen pair every way to fetch A with every way to fetch B.
pub(super) fn products(variant: GemmVariant, count: usize) -> impl Iterator<Item = GemmKernel> {
    const FETCHES: [usize; 16] = [15, 10, 1, 11, 14, 4, 0, 5, 2, 3, 6, 7, 8, 9, 12, 13];
    let tiled = variant.engine != Engine::Baseline;
    (0..variant.inputs.len().max(if tiled { count } else { 0 })).map(move |i| {
        let fetch = |bits: usize| Fetch { along_k: tiled && bits & 1 != 0, wide: tiled && bits & 2 != 0 };
        let (input, ways) = (variant.inputs[i % variant.inputs.len()], FETCHES[i % 16]);
        let quads = [Some(input), Some(ElementType::F32), None][i % 3].filter(|_| tiled);
        GemmKernel { variant: variant.name, input, a: fetch(ways), b: fetch(ways / 4), quads }
    })
}
