//! What kernels are compiled for, and the GEMM variants that suit it.

use super::raw::Platform;
use crate::backend::gpu::tiling::Tiling;
use crate::base::element::ElementType::{self, Bf16, E4M3, E4M3Fnuz, E5M2, E5M2Fnuz, F16, F32, F64};
use crate::base::info::BackendKind;
use crate::op::{Engine, Fetch, GemmKernel, GemmVariant};
use crate::tuning::{Class, Hardware, SpeedModel, Vendor};

/// A family of matrix instructions with one lane layout, named as the kernels name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Instruction {
    Mfma,
    WmmaGfx11,
    WmmaGfx12,
    MmaSync,
    Wgmma,
}

impl Instruction {
    pub fn define(self) -> &'static str {
        match self {
            Self::Mfma => "MFMA",
            Self::WmmaGfx11 => "WMMA_GFX11",
            Self::WmmaGfx12 => "WMMA_GFX12",
            Self::MmaSync => "MMA_SYNC",
            Self::Wgmma => "WGMMA",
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

const NVIDIA_MATRICES: &[Tiling] = &[
    Tiling::matrix("matrix-16x128", [16, 128, 128], [16, 32, 16], 4, 1),
    Tiling::matrix("matrix-64x64", [64, 64, 64], [32, 32, 16], 3, 4),
    Tiling::matrix("matrix-128x128", [128, 128, 64], [64, 64, 16], 3, 2),
    Tiling::matrix("matrix-128x256", [128, 256, 64], [64, 64, 16], 3, 1),
];

/// The one tile that takes [`Instruction::Wgmma`], which sm_90 alone has. FP8 is faster without it, decoded in registers.
const HOPPER_MATRIX: Tiling = Tiling::matrix("wgmma-128x256", [128, 256, 64], [16, 256, 16], 4, 1);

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
const NVIDIA_F64_MATRICES: [Tiling; 2] = [
    Tiling::matrix("matrix-64x64", [64, 64, 16], [32, 32, 4], 3, 3),
    Tiling::matrix("matrix-128x128", [128, 128, 16], [64, 32, 4], 3, 1),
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
            _ => (self.generation() >= 80).then_some(Instruction::MmaSync),
        }
    }

    /// The instruction in one variant's kernel, if it has any.
    pub fn instruction_in(&self, variant: &str) -> Option<Instruction> {
        if variant == HOPPER_MATRIX.name { Some(Instruction::Wgmma) } else { self.instruction() }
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

    /// Whether FP8 goes to shared memory as it is and is decoded in registers, which lets a tile be twice as deep.
    pub fn decodes_late(&self, kernel: &GemmKernel) -> bool {
        let suits = |fetch: Fetch| fetch.along_k && matches!(fetch.ty, E4M3 | E5M2);
        self.generation() >= 89 && suits(kernel.a) && suits(kernel.b)
    }

    /// NVIDIA's number for it, or else 0.
    fn generation(&self) -> u32 {
        self.architecture().strip_prefix("sm_").and_then(|number| number.parse().ok()).unwrap_or(0)
    }

    /// The types in which a kernel holds its inputs in shared memory.
    pub fn staged(&self, kernel: &GemmKernel) -> [ElementType; 2] {
        let inputs = [kernel.a.ty, kernel.b.ty];
        match inputs {
            _ if self.decodes_late(kernel) => inputs,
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
        // The same memory later holds a row of each wave's fragments, and the epilogue's table.
        let finished = tiling.shares() * 16 * (tiling.share.n + 8) * input.compute().size();
        tiling.staged_bytes(input.size().max(2)).max(finished + tiling.table_bytes())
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
            (Some(Instruction::MmaSync), _) => NVIDIA_MATRICES,
            (Some(Instruction::Mfma), _) => &WAVE64_MATRICES,
            (Some(_), _) => &WAVE32_MATRICES,
        };
        let fit = |&tiling: &Tiling| {
            // Cards with less shared memory than an H100 get a shorter ring.
            let mut rings = (tiling.stages.min(2)..=tiling.stages).rev().map(|stages| Tiling { stages, ..tiling });
            rings.find(|tiling| tiling.has_registers_for(input) && self.shared_for(tiling, input) <= self.shared_bytes)
        };
        let hopper = (self.architecture() == "sm_90" && input.size() == 2).then_some(&HOPPER_MATRIX);
        Tiling::COMMON.iter().chain(matrices).chain(hopper).filter_map(fit).collect()
    }

    pub fn model(&self, name: &str, class: Class) -> SpeedModel {
        let vendor = if self.platform == Platform::Amd { Vendor::Amd } else { Vendor::Nvidia };
        let (architecture, name) = (self.architecture().into(), name.into());
        SpeedModel::of(&Hardware { backend: BackendKind::Hip, vendor, class, architecture, name })
    }

    pub fn variants(&self, model: &SpeedModel) -> Vec<GemmVariant> {
        let of_type =
            |&input: &ElementType| self.tilings(input).into_iter().map(move |tiling| tiling.variant(input, model));
        let mut variants: Vec<_> = ElementType::ALL.iter().flat_map(of_type).collect();
        variants.sort_by_key(|variant| (variant.engine as u8, variant.tile[0] * variant.tile[1]));
        variants
    }
}

#[test]
fn the_built_in_table_rates_every_variant_of_every_kind_of_target() {
    let amd = [("gfx90a", 64), ("gfx942", 64), ("gfx1030", 32), ("gfx1100", 32), ("gfx1201", 32)];
    let nvidia = ["sm_75", "sm_80", "sm_89", "sm_90"].map(|name| (Platform::Nvidia, name, 32, 227 << 10));
    let amd = amd.map(|(name, wave)| (Platform::Amd, name, wave, 64 << 10));
    for (platform, name, wave, shared_bytes) in amd.into_iter().chain(nvidia) {
        let target = Target { platform, name: name.into(), wave, shared_bytes };
        let variants = target.variants(&target.model("", Class::Discrete));
        assert!(variants.len() > ElementType::ALL.len() && variants.iter().all(|variant| variant.rate.speed > 0.0));
    }
}
