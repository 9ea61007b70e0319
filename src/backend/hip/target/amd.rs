//! The variants for AMD's matrix instructions.

use super::{Target, rated};
use crate::base::element::ElementType::{self, Bf16, E4M3, E4M3Fnuz, E5M2, E5M2Fnuz, F16, F32, F64};
use crate::op::{Engine, Extent, GemmVariant, Pairs, Program, Setting, Tiling};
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
            ("gfx908" | "gfx90a" | "gfx942" | "gfx950", 64) => Some(Self::Mfma),
            (_, 32) if name.starts_with("gfx110") || name.starts_with("gfx115") => Some(Self::WmmaGfx11),
            ("gfx1200" | "gfx1201", 32) => Some(Self::WmmaGfx12),
            _ => None,
        }
    }

    /// Its fragments, the layout of the ring's tiles in shared memory, their stager and the main loop.
    fn ring_parts(self) -> &'static [&'static str] {
        macro_rules! ring {
            ($family:literal) => {
                matrix![$family, "amd", "amd_decode", "amd_fragment", "padded", "stager", "ring_loop", "ring"]
            };
        }
        match self {
            Self::Mfma => ring!("mfma"),
            Self::WmmaGfx11 => ring!("wmma_gfx11"),
            Self::WmmaGfx12 => ring!("wmma_gfx12"),
        }
    }

    /// The files of its kernels for [`Pairs::Halves`] and for [`Pairs::Integers`].
    fn coded_parts(self) -> [&'static [&'static str]; 2] {
        macro_rules! both {
            ($family:literal) => {
                [
                    coded![
                        $family,
                        "matrix/amd",
                        "matrix/amd_decode",
                        "coded/amd",
                        "coded/decode",
                        "coded/stager",
                        "coded/halves",
                        "coded/loop"
                    ],
                    coded![
                        $family,
                        "matrix/amd",
                        "matrix/amd_fragment",
                        "matrix/padded",
                        "matrix/stager",
                        "matrix/ring_loop",
                        "matrix/ring"
                    ],
                ]
            };
        }
        match self {
            Self::Mfma => both!("matrix/mfma"),
            Self::WmmaGfx11 => both!("matrix/wmma_gfx11"),
            Self::WmmaGfx12 => both!("matrix/wmma_gfx12"),
        }
    }
}

/// A family's parameters of the main loop in hip_kernels/matrix/pipeline.hip, which has the largest tiles.
#[derive(Clone, Copy)]
struct Pipeline {
    /// For 16-bit inputs. A tile is 128 bytes deep in any type.
    tiling: Tiling,
    parts: &'static [&'static str],
    /// What a row of a tile takes in shared memory, with its share of the padding.
    line_bytes: u64,
    /// The strips of A that a wave multiplies at a time. Twice as many must fit in its registers.
    beat_rows: u64,
}

macro_rules! pipeline {
    ($family:literal, $lines:literal) => {
        matrix![
            $family,
            "amd",
            "amd_decode",
            "amd_memory",
            $lines,
            "feed",
            "strip",
            "pipeline",
            "pipeline_ends",
            "lean_output"
        ]
    };
}

/// One stage fills its 64 KiB. Each SIMD has two waves, with 256 registers each.
const CDNA: Pipeline = Pipeline {
    tiling: Tiling::matrix("matrix-256x256", [256, 256, 64], [128, 64, 16], 1, 1),
    parts: pipeline!("mfma", "lines_cdna"),
    line_bytes: 128,
    beat_rows: 4,
};
const GFX950: Pipeline = Pipeline {
    tiling: Tiling::matrix(CDNA.tiling.name, [256, 256, 64], [128, 64, 32], 2, 1),
    parts: pipeline!("mfma_gfx950", "lines_cdna"),
    beat_rows: 2,
    ..CDNA
};
/// A pair of compute units has room for two workgroups, so one multiplies while the other waits at a barrier.
const GFX11: Pipeline = Pipeline {
    tiling: Tiling::matrix("matrix-128x256", [128, 256, 64], [64, 64, 16], 1, 2),
    parts: pipeline!("wmma_gfx11", "lines_rdna"),
    line_bytes: 148,
    beat_rows: 1,
};
const GFX12: Pipeline = Pipeline { parts: pipeline!("wmma_gfx12", "lines_rdna"), beat_rows: 2, ..GFX11 };

impl Pipeline {
    fn of(target: &Target, instruction: Instruction) -> Option<Self> {
        match (instruction, target.architecture()) {
            // Its sums have registers of their own, which leaves the loop only 128.
            (_, "gfx908") => None,
            (_, "gfx950") => Some(GFX950),
            (Instruction::Mfma, _) => Some(CDNA),
            (Instruction::WmmaGfx11, _) => Some(GFX11),
            (Instruction::WmmaGfx12, _) => Some(GFX12),
        }
    }

    /// With as many of its stages as the card reports room for.
    fn program(self, target: &Target, input: ElementType, staged_as: ElementType) -> Option<Program> {
        let tile = self.tiling.tile;
        // Where B is foreign, both inputs are decoded, and the kernel takes such a tile in two halves.
        let tile = Extent { k: if has_fp8(target, input) { 2 * tile.k } else { tile.k }, ..tile };
        let program = |stages| {
            let staged_bytes = stages * (tile.m + tile.n) * self.line_bytes;
            let program =
                target.program(self.parts, Tiling { tile, stages, ..self.tiling }, input, staged_as, staged_bytes);
            Program { settings: vec![("beat_rows", Setting::Count(self.beat_rows))], ..program }
        };
        (1..=self.tiling.stages).rev().map(program).find(|it| target.fits(it))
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

/// For small products, at either wave width.
const SLICED: [Tiling; 2] = [
    Tiling::matrix("matrix-16x32", [16, 32, 128], [16, 32, 16], 2, 2).sliced(4),
    Tiling::matrix("matrix-32x32", [32, 32, 128], [32, 32, 16], 2, 1).sliced(4),
];

/// For the exact instructions on f32 and f64.
const EXACT_MATRICES: [Tiling; 1] = [Tiling::matrix("matrix-64x64", [64, 64, 16], [32, 32, 4], 2, 2)];

const DECODED: [Tiling; 2] = [
    Tiling::matrix("decoded-16x64", [16, 64, 256], [16, 16, 16], 1, 2).sliced(2),
    Tiling::matrix("decoded-64x128", [64, 128, 64], [32, 32, 16], 1, 2),
];
const INT8: [Tiling; 2] = [
    Tiling::matrix("int8-16x64", [16, 64, 256], [16, 16, 32], 2, 1),
    Tiling::matrix("int8-128x128", [128, 128, 64], [64, 32, 32], 2, 1),
];

/// For gfx950's instruction that applies the scales of MX formats.
const SCALED: [Tiling; 2] = [
    Tiling::matrix("scaled-16x64", [16, 64, 512], [16, 16, 128], 1, 2).sliced(2),
    Tiling::matrix("scaled-128x128", [128, 128, 256], [64, 32, 128], 1, 1),
];
const SCALED_PARTS: &[&str] = coded!["matrix/mfma_gfx950", "matrix/amd", "coded/stager", "coded/scaled", "coded/loop"];

/// The programs for block formats, where codes that meet no 16-bit input are decoded to `half`.
fn coded_programs(target: &Target, instruction: Instruction, half: ElementType) -> Vec<Program> {
    let ([of_halves, of_integers], name) = (instruction.coded_parts(), target.architecture());
    let halves: &[_] = if name == "gfx908" { &[F16] } else { &[F16, Bf16] };
    // Its sums have registers of their own, which leaves too few for the large tile.
    let decoded = DECODED.iter().take(if name == "gfx908" { 1 } else { DECODED.len() });
    let decoded = decoded.filter_map(|it| target.coded(of_halves, it.of(Pairs::Halves), halves, half));
    let depth = ("integer_depth", Setting::Count(if matches!(name, "gfx942" | "gfx950") { 32 } else { 16 }));
    let integers = INT8.iter().filter_map(|it| target.integers(of_integers, it.of(Pairs::Integers)));
    let integers = integers.map(|program| Program { settings: vec![depth.clone()], ..program });
    let scaled = SCALED.iter().filter(|_| name == "gfx950");
    let scaled = scaled.filter_map(|it| target.coded(SCALED_PARTS, it.of(Pairs::Microscaled), &[], E4M3));
    decoded.chain(integers).chain(scaled).collect()
}

/// Rescaling would not turn one family of FP8 into the other, since their -0 and NaN differ.
pub(super) fn has_fp8(target: &Target, ty: ElementType) -> bool {
    match target.architecture() {
        "gfx942" => matches!(ty, E4M3Fnuz | E5M2Fnuz),
        "gfx950" | "gfx1200" | "gfx1201" => matches!(ty, E4M3 | E5M2),
        _ => false,
    }
}

/// A plain program as AMD's compilers can take it. On unaligned inputs the streaming kernel's larger shares would spill,
/// and the largest does even with one tile's loads in flight.
pub(super) fn without_spills(mut program: Program) -> Option<Program> {
    let Tiling { engine, share, .. } = program.tiling;
    if engine != Engine::Stream || share.m * share.n <= 16 {
        return Some(program);
    }
    program.settings.push(("keeps_addresses", Setting::Flag(true)));
    (share.m * share.n <= 32).then_some(program)
}

pub(super) fn variants(target: &Target, input: ElementType, model: &SpeedModel) -> Vec<GemmVariant> {
    let Some(instruction) = Instruction::of(target) else { return Vec::new() };
    let tilings: &[&[Tiling]] = match (instruction, input) {
        // It lacks the instructions that mfma.hip has for bf16 and f64.
        _ if target.architecture() == "gfx908" && input != F16 => &[],
        (Instruction::Mfma, F32 | F64) => &[&EXACT_MATRICES],
        _ if !input.is_narrow() => &[],
        (Instruction::Mfma, _) => &[&SLICED, &WAVE64_MATRICES],
        (Instruction::WmmaGfx11 | Instruction::WmmaGfx12, _) => &[&SLICED, &WAVE32_MATRICES],
    };
    // Its instructions flush subnormals, which some FP8 values are in f16 but none in bf16.
    let half = if target.architecture() == "gfx90a" { Bf16 } else { F16 };
    let staged_as = if input.is_fp8() { half } else { input };
    let staged_raw: Vec<_> = ElementType::ALL.iter().copied().filter(|&ty| has_fp8(target, ty)).collect();
    let rings = tilings
        .concat()
        .into_iter()
        .filter_map(|tiling| target.ring(instruction.ring_parts(), tiling, input, staged_as));
    let pipeline = Pipeline::of(target, instruction).filter(|_| input.is_narrow());
    // The most that a card of these targets has. With fewer, the order of tiles is still right.
    let dies = matches!(target.architecture(), "gfx942" | "gfx950").then_some(("dies", Setting::Count(8)));
    let variant = |mut program: Program| {
        program.settings.extend(dies.clone());
        rated(program, input, model)
    };
    let dense = rings.chain(pipeline.and_then(|it| it.program(target, input, staged_as)));
    let coded = if input == F32 { coded_programs(target, instruction, half) } else { Vec::new() };
    dense.map(|program| Program { staged_raw: staged_raw.clone(), ..program }).chain(coded).map(variant).collect()
}
