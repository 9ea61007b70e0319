//! The variants for AMD's matrix instructions.

use super::{Target, rated};
use crate::base::element::ElementType::{self, Bf16, E4M3, E4M3Fnuz, E5M2, E5M2Fnuz, F16, F32, F64};
use crate::op::{GemmVariant, Program, Tiling};
use crate::tuning::SpeedModel;

/// A family of matrix instructions with one lane layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Instruction {
    Mfma,
    WmmaGfx11,
    WmmaGfx12,
}

impl Instruction {
    /// Named targets only: a later chip of the same generation may lay its lanes out otherwise.
    fn of(target: &Target) -> Option<Self> {
        let name = target.architecture();
        match (name, target.wave) {
            ("gfx90a" | "gfx942" | "gfx950", 64) => Some(Self::Mfma),
            (_, 32) if name.starts_with("gfx110") || name.starts_with("gfx115") => Some(Self::WmmaGfx11),
            ("gfx1200" | "gfx1201", 32) => Some(Self::WmmaGfx12),
            _ => None,
        }
    }

    /// Its fragments, the layout of its tiles in shared memory, their stager and the main loop.
    fn parts(self) -> &'static [&'static str] {
        match self {
            Self::Mfma => matrix!["mfma", "amd", "padded", "stager", "ring_loop", "ring"],
            Self::WmmaGfx11 => matrix!["wmma_gfx11", "amd", "padded", "stager", "ring_loop", "ring"],
            Self::WmmaGfx12 => matrix!["wmma_gfx12", "amd", "padded", "stager", "ring_loop", "ring"],
        }
    }
}

/// They are sized to 64 KiB of shared memory, and to 64 sums a lane at either wave width.
const WAVE64_MATRICES: [Tiling; 3] = [
    Tiling::matrix("matrix-16x64", [16, 64, 128], [16, 16, 16], 2, 1),
    Tiling::matrix("matrix-64x64", [64, 64, 32], [32, 32, 16], 2, 3),
    Tiling::matrix("matrix-128x128", [128, 128, 32], [64, 64, 16], 2, 1),
];
const WAVE32_MATRICES: [Tiling; 3] =
    [WAVE64_MATRICES[0], WAVE64_MATRICES[1], Tiling::matrix("matrix-128x128", [128, 128, 32], [64, 32, 16], 2, 1)];

/// For the exact instructions on f32 and f64.
const EXACT_MATRICES: [Tiling; 1] = [Tiling::matrix("matrix-64x64", [64, 64, 16], [32, 32, 4], 2, 2)];

/// Rescaling would not turn one family of FP8 into the other, since their -0 and NaN differ.
pub(super) fn has_fp8(target: &Target, ty: ElementType) -> bool {
    match target.architecture() {
        "gfx942" => matches!(ty, E4M3Fnuz | E5M2Fnuz),
        "gfx950" | "gfx1200" | "gfx1201" => matches!(ty, E4M3 | E5M2),
        _ => false,
    }
}

pub(super) fn variants(target: &Target, input: ElementType, model: &SpeedModel) -> Vec<GemmVariant> {
    let Some(instruction) = Instruction::of(target) else { return Vec::new() };
    let tilings: &[Tiling] = match (instruction, input) {
        (Instruction::Mfma, F32 | F64) => &EXACT_MATRICES,
        _ if !input.is_narrow() => &[],
        (Instruction::Mfma, _) => &WAVE64_MATRICES,
        (Instruction::WmmaGfx11 | Instruction::WmmaGfx12, _) => &WAVE32_MATRICES,
    };
    let staged_as = match input {
        _ if !input.is_fp8() => input,
        // Its instructions flush subnormals, which some FP8 values are in f16 but none in bf16.
        _ if target.architecture() == "gfx90a" => Bf16,
        _ => F16,
    };
    let staged_raw: Vec<_> = ElementType::ALL.iter().copied().filter(|&ty| has_fp8(target, ty)).collect();
    let rings = tilings.iter().filter_map(|&tiling| target.ring(instruction.parts(), tiling, input, staged_as));
    rings.map(|ring| rated(Program { staged_raw: staged_raw.clone(), ..ring }, input, model)).collect()
}
