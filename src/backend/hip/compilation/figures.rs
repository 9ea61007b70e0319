//! The eight figures of docs/amd.md, which the main loop of each AMD target's largest tile must reach.

use super::amd_tools::{Compile, Listing, target};
use super::banks::{self, Rule};
use super::capabilities;
use super::trip::{Instruction, Trip};
use crate::backend::hip::source::Source;
use crate::base::element::ElementType::{self, Bf16, E4M3, E4M3Fnuz, F16};
use crate::op::{Engine, GemmKernel, Kernel};

/// The bounds on figures 2, 3, 5, 6 and 7. The others are the same everywhere.
struct Limits {
    cover: u64,
    vector: f64,
    fragments: f64,
    reuse: f64,
    waves: u64,
}

const CDNA: Limits = Limits { cover: 512, vector: 0.5, fragments: 0.375, reuse: 100.0, waves: 2 };
const RDNA: Limits = Limits { cover: 256, vector: 1.0, fragments: 0.6, reuse: 54.0, waves: 4 };

/// What AMD publishes of a target.
struct Hardware {
    architecture: &'static str,
    limits: Limits,
    /// Each input, with the depth and the cycles of its fastest instruction.
    inputs: &'static [(ElementType, u64, u64)],
    /// A lane's registers in one SIMD, and how many are handed out at a time.
    registers: [u64; 2],
    /// The shared memory that four SIMDs have between them.
    shared_kib: u64,
    /// No rule is confirmed for RDNA.
    reads: Option<Rule>,
}

#[rustfmt::skip]
const HARDWARE: [Hardware; 4] = [
    Hardware { architecture: "gfx942", limits: CDNA, inputs: &[(F16, 16, 16), (Bf16, 16, 16), (E4M3Fnuz, 32, 16)], registers: [512, 8], shared_kib: 64, reads: Some(banks::GFX942_READS) },
    Hardware { architecture: "gfx950", limits: CDNA, inputs: &[(F16, 32, 16), (Bf16, 32, 16), (E4M3, 128, 32)], registers: [512, 8], shared_kib: 160, reads: Some(banks::GFX950_READS) },
    Hardware { architecture: "gfx1100", limits: RDNA, inputs: &[(F16, 16, 32), (Bf16, 16, 32)], registers: [1536, 24], shared_kib: 128, reads: None },
    Hardware { architecture: "gfx1201", limits: RDNA, inputs: &[(F16, 16, 16), (Bf16, 16, 16), (E4M3, 16, 8)], registers: [1536, 24], shared_kib: 128, reads: None },
];

/// For one wave and one trip.
#[derive(Debug)]
struct Figures {
    /// 1. Of the shallowest matrix instruction.
    depth: u64,
    /// 2. The cycles of matrix work that hide the least hidden load.
    cover: u64,
    /// 3. Other vector instructions for each matrix instruction.
    vector: f64,
    /// 4. Loads that are narrow, or behind a branch.
    poor_loads: u64,
    /// 5. Fragments read from shared memory for each matrix instruction.
    fragments: f64,
    /// 6. Multiply-adds for each element loaded.
    reuse: f64,
    /// 7. In each SIMD, or none if it spills.
    waves: u64,
    /// 8. Of the worst bank conflict. The rules are for accesses of 16 bytes, and say nothing of a loop with others.
    ways: Option<usize>,
}

impl Hardware {
    fn of(architecture: &str) -> Option<Self> {
        HARDWARE.into_iter().find(|it| it.architecture == architecture)
    }

    /// The variant's form for aligned A times transposed B. Without a name, the variant is the largest.
    fn source(&self, input: ElementType, name: Option<&str>) -> (Kernel, Source) {
        let target = target(self.architecture);
        let device = capabilities(&target);
        let of_input = device.gemm.iter().filter(|it| it.input == input && it.engine == Engine::MatrixCores);
        let variant = of_input.filter(|it| name.is_none_or(|name| it.name == name)).max_by_key(|it| it.elements());
        let kernel = Kernel::Product(GemmKernel::samples(variant.unwrap()).swap_remove(0));
        let source = Source::new(&kernel, &target);
        (kernel, source)
    }

    fn count(&self, listing: &Listing, source: &Source, input: ElementType, cycles: u64) -> Figures {
        let (trip, wave) = (Trip::of(&listing.0), listing.note(".wavefront_size:"));
        let matrices: Vec<_> = trip.0.iter().filter(|it| it.is_matrix()).collect();
        let depth = |it: &&Instruction| {
            let digits = it.name.split_once("16x16x")?.1.split(|c: char| !c.is_ascii_digit()).next();
            digits?.parse::<u64>().ok()
        };
        let depth = matrices.iter().map(|it| depth(it).unwrap_or(0)).min().unwrap();
        let for_each_matrix = |count: u64| count as f64 / matrices.len() as f64;

        let ([registers, granule], group) = (self.registers, source.threads / wave);
        let by_registers = 4 * (registers / listing.note(".vgpr_count:").next_multiple_of(granule)) / group;
        // Shared memory is sized at launch, so the code object does not know it.
        let groups = by_registers.min((self.shared_kib << 10) / source.shared_bytes);
        let has_rule = trip.0.iter().all(|it| !it.is_shared() || it.name.ends_with("_b128"));
        Figures {
            depth,
            cover: trip.least_cover() * cycles,
            vector: for_each_matrix(trip.count(Instruction::is_other_vector)),
            poor_loads: trip.poor_loads(),
            fragments: for_each_matrix(trip.bytes(Instruction::is_shared_read)) / matrices[0].operand_bytes(1) as f64,
            reuse: (16 * 16 * depth) as f64 / for_each_matrix(trip.bytes(Instruction::is_load) * wave / input.size()),
            waves: if listing.spills() { 0 } else { groups * group / 4 },
            ways: self.reads.as_ref().filter(|_| has_rule).map(|reads| banks::conflict_ways(source, reads)),
        }
    }

    /// The numbers of the figures that fall short.
    fn missed(&self, it: &Figures, depth: u64) -> Vec<usize> {
        let limits = &self.limits;
        let are_met = [
            it.depth == depth,
            it.cover >= limits.cover,
            it.vector <= limits.vector,
            it.poor_loads == 0,
            it.fragments <= limits.fragments,
            it.reuse >= limits.reuse,
            it.waves >= limits.waves,
            self.reads.is_none() || it.ways == Some(1),
        ];
        (1..).zip(are_met).filter(|(_, is_met)| !is_met).map(|(number, _)| number).collect()
    }
}

/// What falls short in the target's largest tile, for each input that it has figures for. It prints them all.
pub(super) fn faults(architecture: &str, compile: &Compile) -> Vec<String> {
    let Some(hardware) = Hardware::of(architecture) else { return Vec::new() };
    let mut faults = Vec::new();
    for &(input, depth, cycles) in hardware.inputs {
        let (kernel, source) = hardware.source(input, None);
        let figures = hardware.count(&compile.listing(&kernel, &source, architecture), &source, input, cycles);
        let (line, missed) =
            (format!("{architecture} {input}, {}: {figures:.3?}", compile.version()), hardware.missed(&figures, depth));
        println!("{line}");
        faults.extend((!missed.is_empty()).then(|| format!("{line} misses figures {missed:?}")));
    }
    faults
}

#[test]
#[ignore = "needs ROCm and LLVM, which scripts/test installs"]
fn clang_meets_them_where_hiprtc_is_tested_too() {
    let faults = ["gfx942", "gfx1100", "gfx1201"].map(|architecture| faults(architecture, &Compile::Clang)).concat();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
#[ignore = "needs ROCm and LLVM, which scripts/test installs"]
fn slower_loops_miss_each_of_them() {
    let missed = |architecture, compile: &Compile, input, name| {
        let hardware = Hardware::of(architecture).unwrap();
        let ((kernel, source), (_, depth, cycles)) = (hardware.source(input, name), hardware.inputs[0]);
        let figures = hardware.count(&compile.listing(&kernel, &source, architecture), &source, input, cycles);
        hardware.missed(&figures, depth)
    };
    let (hiprtc, ring) = (Compile::hiprtc(), Some("matrix-128x128"));
    assert_eq!(missed("gfx942", &hiprtc, F16, ring), [2, 4, 5, 6, 7, 8]);
    assert!(missed("gfx950", &Compile::Clang, F16, ring).contains(&1));
    // FP8 that has to be decoded comes 8 bytes at a time.
    assert_eq!(missed("gfx942", &hiprtc, E4M3, None), [3, 4]);
}

#[test]
#[ignore = "needs ROCm and LLVM, which scripts/test installs"]
fn lines_that_are_not_swizzled_conflict() {
    for architecture in ["gfx942", "gfx950"] {
        let hardware = Hardware::of(architecture).unwrap();
        let (_, source) = hardware.source(F16, None);
        let plain = Source { text: source.text.replace("swizzle(line) * 16", "0"), ..source };
        assert_eq!(banks::conflict_ways(&plain, &hardware.reads.unwrap()), 4);
    }
}
