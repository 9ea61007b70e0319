//! Every kernel, in enough of its forms for the layers that only compile them.

use super::launch::{Family, Kernel};
use crate::base::element::ElementType::{self, C32, C64, F32, F64};
use crate::op::{DotKernel, Engine, Fetch, GemmKernel, GemmVariant, Reduction, Store};

pub(crate) fn typed(family: Family) -> [(Kernel, ElementType); 4] {
    [F32, F64, C32, C64].map(|ty| (Kernel::Typed(family, ty), ty))
}

/// Everything but the products and the waiting solve, with the type that each computes in.
pub(crate) fn baselines() -> Vec<(Kernel, ElementType)> {
    use Family::*;
    use Reduction::*;
    let mut kernels =
        [Kernel::Fill, Kernel::Copy, Kernel::Scales, Kernel::TrsmLink].map(|kernel| (kernel, F32)).to_vec();
    kernels.extend(
        [Arithmetic, Pointwise, Spmm, Residual, Pick, Pivots, Eliminate, TrsmLevel, TrsmSteps]
            .into_iter()
            .flat_map(typed),
    );
    for (i, &input) in ElementType::ALL.iter().enumerate() {
        let compute = input.compute();
        kernels.push((Kernel::GemmCombine(Store { compute, quads: (input != compute).then_some(input) }), compute));
        let all = [Dot, Itself, Largest, Squares, Sum];
        let reductions = if input == compute { &all } else { &all[i % 4..][..1] };
        for (j, &reduction) in reductions.iter().enumerate() {
            kernels.push((
                Kernel::Dot(DotKernel {
                    input,
                    reduction,
                    wide: compute == F32 && reduction != Sum && (i + j) % 3 < 2,
                }),
                compute,
            ));
        }
    }
    kernels
}

/// `count` forms of a variant. They start with the aligned transpose pairs and an unaligned one, at a
/// place that depends on the type; sixteen pair every way to fetch A with every way to fetch B.
pub(crate) fn products(variant: GemmVariant, count: usize) -> impl Iterator<Item = GemmKernel> {
    const FETCHES: [usize; 16] = [15, 10, 1, 11, 14, 4, 0, 5, 2, 3, 6, 7, 8, 9, 12, 13];
    let (input, tiled) = (variant.input, variant.engine != Engine::Baseline);
    let compute = input.compute();
    let can_be_wide = variant.engine == Engine::MatrixCores || (tiled && compute == F32);
    (input as usize % 5..).take(if tiled { count } else { 1 }).map(move |i| {
        let fetch =
            |bits: usize| Fetch { ty: input, along_k: tiled && bits & 1 != 0, wide: can_be_wide && bits & 2 != 0 };
        let quads = [Some(input), Some(F32), None][i % 3].filter(|_| tiled && compute == F32);
        GemmKernel {
            variant: variant.name,
            a: fetch(FETCHES[i % 16]),
            b: fetch(FETCHES[i % 16] / 4),
            store: Store { compute, quads },
        }
    })
}
