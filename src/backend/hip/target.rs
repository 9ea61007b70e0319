//! What kernels are compiled for, and the GEMM variants that suit it.

use super::raw::Platform;
use crate::backend::Engine;
use crate::backend::tiling::Tiling;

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

    /// The variants that fit this target.
    pub fn tilings(&self) -> Vec<Tiling> {
        let matrices: &[_] = match self.instruction() {
            None => &[],
            Some(Instruction::MmaSync) => &NVIDIA_MATRICES,
            Some(Instruction::Mfma) => &WAVE64_MATRICES,
            Some(_) => &WAVE32_MATRICES,
        };
        let fit = |&tiling: &Tiling| {
            // Cards with less shared memory than an H100 get a shorter ring.
            let rings = (tiling.stages.min(2)..=tiling.stages).rev().map(|stages| Tiling { stages, ..tiling });
            rings
                .into_iter()
                .find(|tiling| tiling.engine == Engine::Baseline || tiling.staged_bytes() <= self.shared_bytes)
        };
        REGISTERS.iter().chain(matrices).filter_map(fit).collect()
    }
}
