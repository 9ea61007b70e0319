//! What kernels are compiled for, and the GEMM variants that suit it.

use std::sync::Arc;

use super::raw::Platform;
use crate::base::element::ElementType::{self, Bf16, E4M3, E4M3Fnuz, E5M2, E5M2Fnuz, F16, F32, F64};
use crate::base::info::BackendKind;
use crate::op::{Extent, GemmVariant, Program, Setting, Tiling};
use crate::tuning::{Class, Hardware, SpeedModel, Vendor};

/// A family of matrix instructions with one lane layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Instruction {
    Mfma,
    WmmaGfx11,
    WmmaGfx12,
    MmaSync,
    Wgmma,
}

impl Instruction {
    /// Its fragments, the layout of its tiles in shared memory, their stager and the main loop.
    fn parts(self) -> &'static [&'static str] {
        macro_rules! matrix {
            ($($part:literal),+) => { &["matrix/staged", $(concat!("matrix/", $part)),+] };
        }
        match self {
            Self::Mfma => matrix!["mfma", "amd", "padded", "stager", "ring_loop"],
            Self::WmmaGfx11 => matrix!["wmma_gfx11", "amd", "padded", "stager", "ring_loop"],
            Self::WmmaGfx12 => matrix!["wmma_gfx12", "amd", "padded", "stager", "ring_loop"],
            Self::MmaSync => matrix!["nvidia", "mma_sync", "padded", "stager", "ring_loop"],
            Self::Wgmma => matrix!["nvidia", "wgmma", "stager", "wgmma_loop"],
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

/// Each of those has a twin for FP8 that goes to shared memory as it is and is decoded in registers, which lets a tile
/// be twice as deep.
const DEEP_NAMES: [&str; 4] = ["matrix-16x128x256", "matrix-64x64x128", "matrix-128x128x128", "matrix-128x256x128"];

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

/// The targets that can be named with no card, and the KiB of shared memory that a workgroup can have on NVIDIA's.
#[cfg(feature = "cli")]
const AMD_TARGETS: &[&str] = &[
    "gfx900", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1010", "gfx1030", "gfx1031", "gfx1032", "gfx1035",
    "gfx1036", "gfx1100", "gfx1101", "gfx1102", "gfx1103", "gfx1150", "gfx1151", "gfx1152", "gfx1200", "gfx1201",
];
#[cfg(feature = "cli")]
const NVIDIA_TARGETS: [(&str, u64); 8] = [
    ("sm_70", 96),
    ("sm_75", 64),
    ("sm_80", 163),
    ("sm_86", 99),
    ("sm_89", 99),
    ("sm_90", 227),
    ("sm_100", 227),
    ("sm_120", 99),
];

impl Target {
    #[cfg(feature = "cli")]
    pub fn known() -> impl Iterator<Item = Self> {
        let amd = AMD_TARGETS.iter().map(|&name| {
            let kib = if name == "gfx950" { 160 } else { 64 };
            (Platform::Amd, name, if name.starts_with("gfx9") { 64 } else { 32 }, kib)
        });
        let nvidia = NVIDIA_TARGETS.map(|(name, kib)| (Platform::Nvidia, name, 32, kib));
        amd.chain(nvidia).map(|(platform, name, wave, kib)| Self {
            platform,
            name: name.into(),
            wave,
            shared_bytes: kib << 10,
        })
    }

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

    /// Whether the matrix instruction takes this FP8 type as it is. Rescaling would not turn one
    /// family into the other, since their -0 and NaN differ.
    pub fn has_fp8(&self, ty: ElementType) -> bool {
        match self.architecture() {
            "gfx942" => matches!(ty, E4M3Fnuz | E5M2Fnuz),
            "gfx950" | "gfx1200" | "gfx1201" => matches!(ty, E4M3 | E5M2),
            _ => false,
        }
    }

    /// NVIDIA's number for it, or else 0.
    fn generation(&self) -> u32 {
        self.architecture().strip_prefix("sm_").and_then(|number| number.parse().ok()).unwrap_or(0)
    }

    fn matrix_tilings(&self, instruction: Instruction, input: ElementType) -> &'static [Tiling] {
        match (instruction, input) {
            (Instruction::Mfma, F32 | F64) => &EXACT_MATRICES,
            // Other cards have the instruction, but no faster than their few f64 units.
            (Instruction::MmaSync, F64) if matches!(self.architecture(), "sm_80" | "sm_90") => &NVIDIA_F64_MATRICES,
            _ if !input.is_narrow() => &[],
            (Instruction::Wgmma, _) if input.is_fp8() => &[],
            (Instruction::Wgmma, _) => &[HOPPER_MATRIX],
            (Instruction::MmaSync, _) => NVIDIA_MATRICES,
            (Instruction::Mfma, _) => &WAVE64_MATRICES,
            (Instruction::WmmaGfx11 | Instruction::WmmaGfx12, _) => &WAVE32_MATRICES,
        }
    }

    fn matrix_program(&self, instruction: Instruction, tiling: Tiling, input: ElementType) -> Program {
        let staged_as = match input {
            _ if !input.is_fp8() => input,
            // Its instructions flush subnormals, which some FP8 values are in f16 but none in bf16.
            _ if self.architecture() == "gfx90a" => Bf16,
            _ => F16,
        };
        // The same memory later holds a row of each wave's fragments, and the epilogue's table.
        let finished = tiling.shares() * 16 * (tiling.share.n + 8) * input.compute().size();
        Program {
            tiling,
            parts: instruction.parts(),
            settings: Vec::from_iter((instruction == Instruction::Wgmma).then_some(("wgmma", Setting::Flag(true)))),
            threads: tiling.threads(self.wave),
            shared_bytes: tiling.staged_bytes(staged_as.size()).max(finished + tiling.table_bytes()),
            tabulates: true,
            staged_raw: ElementType::ALL.iter().copied().filter(|&ty| self.has_fp8(ty)).collect(),
            staged_as: Some(staged_as),
        }
    }

    /// Those that fit this target and type.
    fn programs(&self, input: ElementType) -> Vec<Program> {
        let fits = |program: &Program| program.shared_bytes <= self.shared_bytes;
        let plain = Tiling::COMMON.into_iter().filter(|tiling| tiling.has_registers_for(input));
        let mut programs: Vec<_> = plain.map(|tiling| Program::plain(tiling, input)).filter(fits).collect();
        let hopper = (self.architecture() == "sm_90").then_some(Instruction::Wgmma);
        for instruction in self.instruction().into_iter().chain(hopper) {
            for &tiling in self.matrix_tilings(instruction, input) {
                // Cards with less shared memory than an H100 get a shorter ring.
                let rings = (2..=tiling.stages).rev().map(|stages| Tiling { stages, ..tiling });
                programs.extend(rings.map(|tiling| self.matrix_program(instruction, tiling, input)).find(fits));
            }
        }
        programs
    }

    /// The twin of a variant that decodes FP8 in registers, if it has one. The same bytes hold its deeper tiles.
    fn deepened(&self, variant: &GemmVariant) -> Option<GemmVariant> {
        let staged_raw = vec![E4M3, E5M2];
        let program =
            variant.program.clone().filter(|_| self.generation() >= 89 && staged_raw.contains(&variant.input))?;
        let name = DEEP_NAMES[NVIDIA_MATRICES.iter().position(|tiling| tiling.name == variant.name)?];
        let tiling = Tiling { name, tile: Extent { k: 2 * variant.tile[2], ..program.tiling.tile }, ..program.tiling };
        let deep =
            GemmVariant::new(Program { tiling, staged_raw, staged_as: None, ..program }, variant.input, variant.rate);
        Some(GemmVariant { fallback: Some(variant.name), ..deep })
    }

    pub fn model(&self, name: &str, class: Class) -> SpeedModel {
        let vendor = if self.platform == Platform::Amd { Vendor::Amd } else { Vendor::Nvidia };
        let (architecture, name) = (self.architecture().into(), name.into());
        SpeedModel::of(&Hardware { backend: BackendKind::Hip, vendor, class, architecture, name })
    }

    pub fn variants(&self, model: &SpeedModel) -> Vec<Arc<GemmVariant>> {
        let mut variants = Vec::new();
        for &input in ElementType::ALL {
            for program in self.programs(input) {
                let rate = model.rate(program.tiling.name, input);
                let variant = GemmVariant::new(program, input, rate);
                variants.extend(self.deepened(&variant).into_iter().chain([variant]).map(Arc::new));
            }
        }
        variants.sort_by_key(|variant| (variant.engine as u8, variant.tile[0] * variant.tile[1], variant.name));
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

#[test]
fn deep_fp8_tiles_say_their_depth_and_why_they_decline() {
    let target = Target { platform: Platform::Nvidia, name: "sm_90".into(), wave: 32, shared_bytes: 227 << 10 };
    let variants = target.variants(&target.model("", Class::Discrete));
    let named = |name| variants.iter().find(|variant| variant.name == name && variant.input == E4M3).unwrap();
    let (deep, general) = (named("matrix-128x256x128"), named("matrix-128x256"));
    assert_eq!((deep.tile, general.tile, deep.fallback), ([128, 256, 128], [128, 256, 64], Some(general.name)));
    let problem = |ty, b, b_along_k| crate::op::GemmProblem {
        key: crate::tuning::GemmKey { ty, batch: 1, m: 512, n: 512, k: 512, a_along_k: true, b_along_k },
        b,
    };
    assert_eq!(deep.admits(&problem(E4M3, E5M2, true)), Ok(()));
    for (problem, reason) in [(problem(E4M3, E5M2, false), "along k"), (problem(E4M3, E4M3Fnuz, true), "e4m3fnuz")] {
        assert!(deep.admits(&problem).unwrap_err().contains(reason) && general.admits(&problem).is_ok());
    }
    assert!(general.admits(&problem(F16, F16, true)).unwrap_err().contains("a is f16"));
}
