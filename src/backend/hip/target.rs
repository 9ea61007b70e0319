//! What kernels are compiled for, and the GEMM variants that suit it.

use super::raw::Platform;
use crate::backend::tiling::Tiling;
use crate::backend::{Engine, GemmVariant};
use crate::element::ElementType::{self, Bf16, E4M3, E4M3Fnuz, E5M2, E5M2Fnuz, F16, F32, F64};

/// A family of matrix instructions with one lane layout, named as `hip_kernels/lib/mma.hip` names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Instruction {
    Mfma,
    WmmaGfx11,
    WmmaGfx12,
    MmaSync,
}

impl Instruction {
    pub fn define(self) -> &'static str {
        match self {
            Self::Mfma => "MFMA",
            Self::WmmaGfx11 => "WMMA_GFX11",
            Self::WmmaGfx12 => "WMMA_GFX12",
            Self::MmaSync => "MMA_SYNC",
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Target {
    pub platform: Platform,
    /// As the compiler takes it, features included: `gfx942:sramecc+:xnack-`, `sm_90`.
    pub name: String,
    pub wave: u64,
    pub shared_bytes: u64,
}

const REGISTERS: [Tiling; 4] = [
    Tiling::DIRECT,
    Tiling::registers("registers-32x32", [32, 32, 16], [4, 4], 12, 0.59),
    Tiling::registers("registers-64x64", [64, 64, 8], [8, 8], 6, 0.87),
    Tiling::registers("registers-128x128", [128, 128, 16], [8, 8], 2, 1.0),
];

/// Measured on an H100.
const NVIDIA_MATRICES: [Tiling; 3] = [
    Tiling::matrix("matrix-64x64", [64, 64, 64], [32, 32, 16], 3, 4, 3.6),
    Tiling::matrix("matrix-128x128", [128, 128, 64], [64, 64, 16], 3, 2, 6.5),
    Tiling::matrix("matrix-128x256", [128, 256, 64], [64, 64, 16], 3, 1, 6.9),
];

/// Not measured. They are sized to 64 KiB of shared memory, and to 64 sums a lane at either wave width.
const WAVE64_MATRICES: [Tiling; 2] = [
    Tiling::matrix("matrix-64x64", [64, 64, 32], [32, 32, 16], 2, 3, 2.5),
    Tiling::matrix("matrix-128x128", [128, 128, 32], [64, 64, 16], 2, 1, 4.0),
];
const WAVE32_MATRICES: [Tiling; 2] =
    [WAVE64_MATRICES[0], Tiling::matrix("matrix-128x128", [128, 128, 32], [64, 32, 16], 2, 1, 4.0)];

/// For the exact instructions on f32 and f64. Not measured.
const EXACT_MATRICES: [Tiling; 1] = [Tiling::matrix("matrix-64x64", [64, 64, 16], [32, 32, 4], 2, 2, 1.2)];
const NVIDIA_F64_MATRICES: [Tiling; 2] = [
    Tiling::matrix("matrix-64x64", [64, 64, 16], [32, 32, 4], 3, 3, 1.5),
    Tiling::matrix("matrix-128x128", [128, 128, 16], [64, 32, 4], 3, 1, 2.0),
];

impl Target {
    /// The name without its features.
    pub fn architecture(&self) -> &str {
        self.name.split(':').next().unwrap_or_default()
    }

    /// Named targets only: a later chip of the same generation may lay its lanes out otherwise.
    pub fn instruction(&self) -> Option<Instruction> {
        let name = self.architecture();
        match (name, self.wave) {
            ("gfx90a" | "gfx942" | "gfx950", 64) => Some(Instruction::Mfma),
            (_, 32) if name.starts_with("gfx110") || name.starts_with("gfx115") => Some(Instruction::WmmaGfx11),
            ("gfx1200" | "gfx1201", 32) => Some(Instruction::WmmaGfx12),
            _ => name.strip_prefix("sm_")?.parse().is_ok_and(|sm: u32| sm >= 80).then_some(Instruction::MmaSync),
        }
    }

    /// Whether the matrix instruction takes this FP8 type as it is. Rescaling would not turn one
    /// family into the other, since their -0 and NaN differ.
    pub fn has_fp8(&self, ty: ElementType) -> bool {
        match self.architecture() {
            "gfx942" => matches!(ty, E4M3Fnuz | E5M2Fnuz),
            "gfx950" | "gfx1200" | "gfx1201" => matches!(ty, E4M3 | E5M2),
            _ => false,
        }
    }

    /// The types in which the matrix instruction gets these inputs.
    pub fn staged(&self, inputs: [ElementType; 2]) -> [ElementType; 2] {
        match inputs {
            _ if !inputs[0].is_fp8() || inputs.iter().all(|&ty| self.has_fp8(ty)) => inputs,
            // Its instructions flush subnormals, which some FP8 values are in f16 but none in bf16.
            _ if self.architecture() == "gfx90a" => [Bf16; 2],
            _ => [F16; 2],
        }
    }

    /// Bytes of shared memory for a tiling on inputs like this one.
    pub fn shared_for(&self, tiling: &Tiling, input: ElementType) -> u64 {
        if tiling.engine != Engine::MatrixCores {
            return tiling.staged_bytes(input.compute().size());
        }
        // The same memory later holds a row of each wave's fragments.
        tiling
            .staged_bytes(input.size().max(2))
            .max(tiling.shares() * 16 * (tiling.share.n + 8) * input.compute().size())
    }

    /// The variants that fit this target and type.
    pub fn tilings(&self, input: ElementType) -> Vec<Tiling> {
        let matrices: &[_] = match (self.instruction(), input) {
            (Some(Instruction::Mfma), F32 | F64) => &EXACT_MATRICES,
            // Other cards have the instruction, but no faster than their few f64 units.
            (Some(Instruction::MmaSync), F64) if matches!(self.architecture(), "sm_80" | "sm_90") => {
                &NVIDIA_F64_MATRICES
            }
            _ if input.size() > 2 => &[],
            (None, _) => &[],
            (Some(Instruction::MmaSync), _) => &NVIDIA_MATRICES,
            (Some(Instruction::Mfma), _) => &WAVE64_MATRICES,
            (Some(_), _) => &WAVE32_MATRICES,
        };
        let fit = |&tiling: &Tiling| {
            // Cards with less shared memory than an H100 get a shorter ring.
            let mut rings = (tiling.stages.min(2)..=tiling.stages).rev().map(|stages| Tiling { stages, ..tiling });
            rings.find(|tiling| tiling.has_registers_for(input) && self.shared_for(tiling, input) <= self.shared_bytes)
        };
        REGISTERS.iter().chain(matrices).filter_map(fit).collect()
    }

    pub fn variants(&self) -> Vec<GemmVariant> {
        let of_type = |&input: &ElementType| self.tilings(input).into_iter().map(move |tiling| tiling.variant(input));
        let mut variants: Vec<_> = ElementType::ALL.iter().flat_map(of_type).collect();
        variants.sort_by_key(|variant| (variant.engine as u8, variant.tile[0] * variant.tile[1]));
        variants
    }
}
