//! The variants for NVIDIA's matrix instructions.

use super::{Target, hopper, rated};
use crate::base::element::ElementType::{self, Bf16, E4M3, E5M2, F16, F32, F64};
use crate::op::{Extent, GemmVariant, Pairs, Program, Setting, Tiling};
use crate::tuning::SpeedModel;

const MMA_SYNC: &[&str] = matrix!["nvidia", "mma_sync", "padded", "stager", "ring_loop", "ring"];
const WGMMA: &[&str] = matrix!["nvidia", "wgmma", "stager", "wgmma_loop", "ring"];
const HALVES: &[&str] = coded![
    "matrix/nvidia",
    "matrix/mma_sync",
    "coded/nvidia",
    "coded/decode",
    "coded/stager",
    "coded/halves",
    "coded/loop"
];
const INTEGERS: &[&str] =
    coded!["matrix/nvidia", "matrix/mma_sync", "matrix/padded", "matrix/stager", "matrix/ring_loop", "matrix/ring"];

const MATRICES: &[Tiling] = &[
    Tiling::matrix("matrix-16x128", [16, 128, 128], [16, 32, 16], 4, 1),
    Tiling::matrix("matrix-64x64", [64, 64, 64], [32, 32, 16], 3, 4),
    Tiling::matrix("matrix-128x128", [128, 128, 64], [64, 64, 16], 3, 2),
    Tiling::matrix("matrix-128x256", [128, 256, 64], [64, 64, 16], 3, 1),
];

/// Each of those has a twin for FP8 that goes to shared memory as it is and is decoded in registers, which lets a tile
/// be twice as deep.
const DEEP_NAMES: [&str; 4] = ["matrix-16x128x256", "matrix-64x64x128", "matrix-128x128x128", "matrix-128x256x128"];

/// For small products of 16-bit inputs.
const SLICED: &[Tiling] = &[
    Tiling::matrix("matrix-16x32", [16, 32, 256], [16, 32, 16], 3, 2).sliced(8),
    Tiling::matrix("matrix-16x64", [16, 64, 128], [16, 32, 16], 4, 2).sliced(4),
    Tiling::matrix("matrix-64x32", [64, 32, 128], [32, 32, 16], 4, 2).sliced(4),
];

/// The ring on `wgmma`, which sm_90 alone has, for the 16-bit inputs that `hopper` declines.
const HOPPER_MATRIX: Tiling = Tiling::matrix("wgmma-128x256", [128, 256, 64], [16, 256, 16], 4, 1);

const F64_MATRICES: [Tiling; 2] = [
    Tiling::matrix("matrix-64x64", [64, 64, 16], [32, 32, 4], 3, 3),
    Tiling::matrix("matrix-128x128", [128, 128, 16], [64, 32, 4], 3, 1),
];

const DECODED: &[Tiling] = &[
    Tiling::matrix("decoded-16x64", [16, 64, 512], [16, 32, 16], 2, 2).sliced(4),
    Tiling::matrix("decoded-64x64", [64, 64, 256], [64, 32, 16], 2, 2).sliced(2),
];
const INT8: &[Tiling] = &[
    Tiling::matrix("int8-16x64", [16, 64, 256], [16, 16, 32], 4, 2),
    Tiling::matrix("int8-64x64", [64, 64, 128], [32, 32, 32], 3, 4),
    Tiling::matrix("int8-128x128", [128, 128, 128], [64, 64, 32], 3, 2),
];

pub(super) fn generation(target: &Target) -> u32 {
    target.architecture().strip_prefix("sm_").and_then(|number| number.parse().ok()).unwrap_or(0)
}

/// The twin of a variant that decodes FP8 in registers, if it has one. The same bytes hold its deeper tiles.
fn deepened(target: &Target, variant: &GemmVariant) -> Option<GemmVariant> {
    let staged_raw = vec![E4M3, E5M2];
    let program =
        variant.program.clone().filter(|_| generation(target) >= 89 && staged_raw.contains(&variant.input))?;
    let name = DEEP_NAMES[MATRICES.iter().position(|tiling| tiling.name == variant.name)?];
    let tiling = Tiling { name, tile: Extent { k: 2 * variant.tile[2], ..program.tiling.tile }, ..program.tiling };
    let deep =
        GemmVariant::new(Program { tiling, staged_raw, staged_as: None, ..program }, variant.input, variant.rate);
    Some(GemmVariant { fallback: Some(variant.name), ..deep })
}

pub(super) fn variants(target: &Target, input: ElementType, model: &SpeedModel) -> Vec<GemmVariant> {
    let tilings: &[&[Tiling]] = match (input, generation(target)) {
        // Other cards have the instruction, but no faster than their few f64 units.
        (F64, 80 | 90) => &[&F64_MATRICES],
        (_, 80..) if input.is_fp8() => &[MATRICES],
        (_, 80..) if input.is_narrow() => &[SLICED, MATRICES],
        _ => &[],
    };
    let staged_as = if input.is_fp8() { F16 } else { input };
    let mut programs: Vec<_> =
        tilings.concat().into_iter().filter_map(|it| target.ring(MMA_SYNC, it, input, staged_as)).collect();
    if generation(target) == 90 && input.is_narrow() && !input.is_fp8() {
        let settings = vec![("wgmma", Setting::Flag(true))];
        programs.extend(target.ring(WGMMA, HOPPER_MATRIX, input, input).map(|ring| Program { settings, ..ring }));
    }
    if generation(target) >= 80 && input == F32 {
        programs.extend(DECODED.iter().filter_map(|it| target.coded(HALVES, it.of(Pairs::Halves), &[F16, Bf16], F16)));
        programs.extend(INT8.iter().filter_map(|it| target.integers(INTEGERS, it.of(Pairs::Integers))));
    }
    let variants = programs.into_iter().map(|program| rated(program, input, model));
    let rings = variants.flat_map(|variant| deepened(target, &variant).into_iter().chain([variant]));
    rings.chain(if generation(target) == 90 { hopper::variants(input, model) } else { Vec::new() }).collect()
}

#[test]
fn deep_fp8_tiles_say_their_depth_and_why_they_decline() {
    use crate::backend::hip::raw::Platform;
    use crate::base::element::ElementType::E4M3Fnuz;
    use crate::tuning::Class;
    let target = Target { platform: Platform::Nvidia, name: "sm_90".into(), wave: 32, shared_bytes: 227 << 10 };
    let variants = target.variants(&target.model("", Class::Discrete));
    let named = |name| variants.iter().find(|variant| variant.name == name && variant.input == E4M3).unwrap();
    let (deep, general) = (named("matrix-128x256x128"), named("matrix-128x256"));
    assert_eq!((deep.tile, general.tile, deep.fallback), ([128, 256, 128], [128, 256, 64], Some(general.name)));
    let problem = |ty, b: ElementType, b_along_k| {
        let usual = crate::tuning::GemmKey::usual(ty, [512; 3]);
        crate::op::GemmProblem::usual(crate::tuning::GemmKey { b: b.into(), b_along_k, ..usual })
    };
    assert_eq!(deep.admits(&problem(E4M3, E5M2, true)), Ok(()));
    for (problem, reason) in [(problem(E4M3, E5M2, false), "along k"), (problem(E4M3, E4M3Fnuz, true), "e4m3fnuz")] {
        assert!(deep.admits(&problem).unwrap_err().contains(reason) && general.admits(&problem).is_ok());
    }
    assert!(general.admits(&problem(F16, F16, true)).unwrap_err().contains("a is f16"));
}
