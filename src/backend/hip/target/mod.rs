//! What kernels are compiled for, and the GEMM variants that suit it.

/// A matrix kernel's files: a family's own, between those that all share.
macro_rules! matrix {
    ($($part:literal),+) => { &["matrix/staged", $(concat!("matrix/", $part),)+ "matrix/finish"] };
}

/// The same for block formats.
macro_rules! coded {
    ($($part:literal),+) => { &["matrix/staged", $($part,)+ "coded/factors", "matrix/finish"] };
}

mod amd;
mod coded;
mod hopper;
mod nvidia;

use std::sync::Arc;

use super::raw::Platform;
use crate::base::element::ElementType;
use crate::base::info::BackendKind;
use crate::op::{GemmVariant, Program, Tiling};
use crate::tuning::{Class, Hardware, SpeedModel, Vendor};

#[derive(Clone, Debug)]
pub(super) struct Target {
    pub platform: Platform,
    /// As the compiler takes it, features included: `gfx942:sramecc+:xnack-`, `sm_90`.
    pub name: String,
    pub wave: u64,
    pub shared_bytes: u64,
}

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

    /// Whether a matrix instruction takes this FP8 type as it is.
    pub fn has_fp8(&self, ty: ElementType) -> bool {
        amd::has_fp8(self, ty)
    }

    /// Whether it has the instruction behind `follow_last_launch` in hip_kernels/lib/platform.hip.
    pub fn can_overlap(&self) -> bool {
        nvidia::generation(self) >= 90
    }

    /// The program of a ring of tiles that are staged as `staged_as`. Cards with too little shared memory for the
    /// tiling's own ring get a shorter one, if any fits.
    fn ring(
        &self,
        parts: &'static [&'static str],
        tiling: Tiling,
        input: ElementType,
        staged_as: ElementType,
    ) -> Option<Program> {
        let program =
            |tiling: Tiling| self.program(parts, tiling, input, staged_as, tiling.staged_bytes(staged_as.size()));
        self.longest(tiling, 2, program)
    }

    /// The program with as many of the tiling's stages as fit, if `least` do.
    fn longest(&self, tiling: Tiling, least: u64, program: impl Fn(Tiling) -> Program) -> Option<Program> {
        (least..=tiling.stages).rev().map(|stages| program(Tiling { stages, ..tiling })).find(|it| self.fits(it))
    }

    /// The program of a matrix kernel whose main loop needs `staged_bytes` of shared memory.
    fn program(
        &self,
        parts: &'static [&'static str],
        tiling: Tiling,
        input: ElementType,
        staged_as: ElementType,
        staged_bytes: u64,
    ) -> Program {
        Program {
            tiling,
            parts,
            settings: Vec::new(),
            threads: tiling.threads(self.wave),
            shared_bytes: staged_bytes.max(finished_bytes(&tiling, input)),
            shared_for: None,
            is_bulk: false,
            tabulates: true,
            staged_raw: Vec::new(),
            staged_as: Some(staged_as),
        }
    }

    fn fits(&self, program: &Program) -> bool {
        program.shared_bytes <= self.shared_bytes
    }

    pub fn model(&self, name: &str, class: Class) -> SpeedModel {
        let vendor = if self.platform == Platform::Amd { Vendor::Amd } else { Vendor::Nvidia };
        let (architecture, name) = (self.architecture().into(), name.into());
        SpeedModel::of(&Hardware { backend: BackendKind::Hip, vendor, class, architecture, name })
    }

    pub fn variants(&self, model: &SpeedModel) -> Vec<Arc<GemmVariant>> {
        let mut variants = Vec::new();
        for &input in ElementType::ALL {
            let plain = Tiling::COMMON.into_iter().filter(|tiling| tiling.takes(input));
            let plain = plain.map(|tiling| Program::plain(tiling, input)).filter(|program| self.fits(program));
            let plain =
                plain.filter_map(|it| if self.platform == Platform::Amd { amd::without_spills(it) } else { Some(it) });
            let matrices = match self.platform {
                Platform::Amd => amd::variants(self, input, model),
                Platform::Nvidia => nvidia::variants(self, input, model),
            };
            variants.extend(plain.map(|program| rated(program, input, model)).chain(matrices).map(Arc::new));
        }
        variants.sort_by_key(|variant| (variant.engine as u8, variant.tile[0] * variant.tile[1], variant.name));
        variants
    }
}

/// After the main loop, shared memory holds a row of each wave's fragments, and the tables of the epilogue and of a block
/// format's factors.
fn finished_bytes(tiling: &Tiling, input: ElementType) -> u64 {
    tiling.shares() * tiling.slices * 16 * (tiling.share.n + 8) * input.compute().size()
        + tiling.table_bytes()
        + factor_bytes(tiling)
}

fn factor_bytes(tiling: &Tiling) -> u64 {
    tiling.pairs.map_or(0, |_| 8 * (tiling.tile.m + tiling.tile.n))
}

fn rated(program: Program, input: ElementType, model: &SpeedModel) -> GemmVariant {
    let rate = model.rate(program.tiling.name, input);
    GemmVariant::new(program, input, rate)
}

#[test]
fn the_built_in_table_rates_every_variant_of_every_kind_of_target() {
    let amd = ["gfx908", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201"];
    let nvidia = ["sm_75", "sm_80", "sm_89", "sm_90"].map(|name| (Platform::Nvidia, name, 32, 227 << 10));
    let amd = amd.map(|name| (Platform::Amd, name, if name.starts_with("gfx9") { 64 } else { 32 }, 64 << 10));
    for (platform, name, wave, shared_bytes) in amd.into_iter().chain(nvidia) {
        let target = Target { platform, name: name.into(), wave, shared_bytes };
        let variants = target.variants(&target.model("", Class::Discrete));
        assert!(variants.len() > ElementType::ALL.len() && variants.iter().all(|variant| variant.rate.speed > 0.0));
    }
}
