//! Products of block formats whose inputs lie as the kernels on matrix cores need them.

use super::job::{Job, aligned, product};
use super::unlike::{Unlike, of_blocks};
use crate::ElementType::{self, *};
use crate::base::input::InputType::{Blocks, Dense};
use crate::tools::suite::checked::Checked;
use crate::tools::suite::harness::{Case, Level, Trial};
use crate::tools::suite::inputs::quantized::Quantized;
use crate::tools::suite::inputs::sample::{Values, Wide};
use crate::{BlockFormat, Summation};

/// Some blocks of A have a scale that only B's opposite one brings into range, and some of B's codes are far below their
/// zero points.
async fn far_scales(trial: &mut Trial<'_>, formats: [BlockFormat; 2], summation: Summation) -> Checked {
    let mut input = |format, rows, sign: i32| {
        let mut input = Quantized::new(format, [1, rows, 384], F32, true, Values::Integers, &mut trial.rng);
        let exponents = [-126, 0, 120].into_iter().cycle();
        input.scales.iter_mut().zip(exponents).for_each(|(scale, exponent)| *scale *= 2f64.powi(sign * exponent) / 8.0);
        input
    };
    let (a, mut b) = (input(formats[0], 20, -1), input(formats[1], 132, 1));
    b.zero_points.iter_mut().flatten().step_by(3).for_each(|zero| *zero = 255);
    Job { summation, is_exact: false, ..of_blocks([a, b]) }.check(trial).await
}

/// Every third block of B has a subnormal scale, and A is large enough there for that block to count as much as any.
async fn subnormal_scales(trial: &mut Trial<'_>, ty: ElementType, format: BlockFormat) -> Checked {
    let (m, n, k, width) = (5, 68, 768, format.width.unwrap_or(1));
    let [lifted, ordinary] = if ty == F16 { [12, -115] } else { [100, -27] };
    let mut b = Quantized::new(format, [1, n, k], F32, true, Values::Integers, &mut trial.rng);
    for (block, scale) in b.scales.iter_mut().enumerate() {
        *scale = 2f64.powi(if block % 3 == 1 { -127 } else { ordinary });
    }
    let element = |_, i, l| ((i + l) % 5) as f64 * 2f64.powi(if l / width % 3 == 1 { lifted } else { 0 });
    let (a, Wide { grid, data }) = (Wide::from_fn(aligned(1, m, k), element), b.decoded());
    let job = product([ty, F32, F32], a, Wide { grid: grid.t(), data });
    Job { quantized: [None, Some(b)], leaves_out: &["coded-"], ..job }.check(trial).await
}

/// Each code on either side, in each 16-bit type, over ragged tiles.
pub(super) fn cases() -> Vec<Case> {
    let [mxfp8, e5m2, mxfp4, nvfp4, blocks, groups, int8, int4, q4_0, q8_0] =
        BlockFormat::NAMED.map(|(_, format)| Blocks(format));
    let codes = [int4, mxfp4, nvfp4, q8_0, mxfp8, e5m2, blocks, int8, q4_0];
    let mut pairs = Vec::from_iter([Bf16, F16].into_iter().flat_map(|ty| codes.map(|it| [Dense(ty), it])));
    pairs
        .extend(codes.into_iter().zip([Bf16, F16, E4M3, E5M2Fnuz].into_iter().cycle()).map(|(it, ty)| [it, Dense(ty)]));
    pairs.extend([[Dense(F32), int4], [Dense(F32), nvfp4], [Dense(E4M3), mxfp4], [nvfp4; 2], [mxfp4; 2], [mxfp8; 2]]);
    pairs.extend([[e5m2, mxfp4], [q8_0, int4], [int8, q8_0], [int4, blocks]]);
    pairs.extend([[groups, blocks]; 4].into_iter().chain([[int8; 2]; 6]));
    const SIZES: [[u64; 3]; 4] = [[17, 68, 1184], [133, 260, 416], [1, 132, 2080], [67, 37, 32]];
    let values = |turn: usize| [Values::Random, Values::Integers][turn / 2 % 2];
    let aligned = |turn, inputs, size, leaves_out| {
        Unlike { inputs, size, values: values(turn), turn, is_aligned: true, leaves_out }.case()
    };
    let sized = |(turn, inputs)| aligned(turn, inputs, SIZES[(turn + turn / 4) % SIZES.len()], &["coded-"]);
    let mut cases = Vec::from_iter(pairs.into_iter().enumerate().map(sized));
    // Turn 16 leaves int8 without zero points.
    let for_variants: [(_, _, _, &[_]); 3] = [
        ("16-bit", 0, [Dense(F16), int4], &[]),
        ("int8", 16, [int8; 2], &["coded-", "chunks-"]),
        ("MX", 0, [mxfp8, mxfp4], &["coded-", "chunks-"]),
    ];
    cases.extend(for_variants.map(|(name, turn, inputs, leaves_out)| {
        let case = aligned(turn, inputs, [19, 68, 672], leaves_out);
        case.standing_for(format!("gemm: every variant for {name} blocks")).with_every_algorithm()
    }));
    let block_fp8 = [BlockFormat::E4M3_GROUPS, BlockFormat::E4M3_BLOCKS];
    let far = [(block_fp8, Summation::Full), (block_fp8, Summation::Short), ([BlockFormat::INT4; 2], Summation::Full)];
    cases.extend(far.map(|(formats @ [a, b], summation)| {
        let id = format!("gemm/unlike/{a},{b}/far-scales/{summation:?}").to_lowercase();
        Case::new(Level::Full, id, async move |trial| far_scales(trial, formats, summation).await)
    }));
    let tiny =
        [F16, Bf16].into_iter().flat_map(|ty| [BlockFormat::MXFP4, BlockFormat::INT4].map(|format| (ty, format)));
    cases.extend(tiny.map(|(ty, format)| {
        let id = format!("gemm/unlike/{ty},{format}/subnormal-scales");
        let case = Case::new(Level::Full, id, async move |trial| subnormal_scales(trial, ty, format).await);
        case.standing_for("gemm: subnormal scales of 4-bit codes").with_every_algorithm()
    }));
    cases
}
