//! What each AMD target's machine code must hold.

use super::amd_tools::{Compile, hiprtc, target};
use super::{Turn, coded_families, figures, is_waiting, kernels, narrow_types, on_matrix_cores};
use crate::backend::hip::driver::Driver;
use crate::backend::hip::raw::Platform;
use crate::backend::hip::source::Source;
use crate::base::element::ElementType::{self, Bf16, E4M3, E4M3Fnuz, E5M2, E5M2Fnuz, F16, F32, F64};
use crate::op::{Fetch, GemmKernel};

const MFMA: &str = "v_mfma_";
const WMMA: &str = "v_wmma_";

struct Chip {
    name: &'static str,
    wave: u64,
    /// How its matrix instructions' names start.
    matrix: Option<&'static str>,
    /// The FP8 types that those take as they are, and the type to which the others are widened.
    fp8: (&'static [ElementType], ElementType),
    /// What marks a load and a store as agent-scope. Before gfx942 and gfx12, every store writes through to the
    /// one L2 and carries no mark.
    coherent: [&'static str; 2],
    /// Of five, which has no factor in common with the six narrow types, so that few kernels cover all tiles and types.
    within_kind: Turn,
}

#[rustfmt::skip]
const CHIPS: [Chip; 8] = [
    Chip { name: "gfx908", wave: 64, matrix: Some(MFMA), fp8: (&[], F16), coherent: [" glc", ""], within_kind: Turn(1, 5) },
    Chip { name: "gfx90a", wave: 64, matrix: Some(MFMA), fp8: (&[], Bf16), coherent: [" glc", ""], within_kind: Turn(0, 5) },
    Chip { name: "gfx942", wave: 64, matrix: Some(MFMA), fp8: (&[E4M3Fnuz, E5M2Fnuz], F16), coherent: [" sc1", " sc1"], within_kind: Turn(1, 5) },
    Chip { name: "gfx950", wave: 64, matrix: Some(MFMA), fp8: (&[E4M3, E5M2], F16), coherent: [" sc1", " sc1"], within_kind: Turn(2, 5) },
    Chip { name: "gfx1030", wave: 32, matrix: None, fp8: (&[], F16), coherent: [" glc dlc", ""], within_kind: Turn(0, 1) },
    Chip { name: "gfx1100", wave: 32, matrix: Some(WMMA), fp8: (&[], F16), coherent: [" glc", ""], within_kind: Turn(0, 5) },
    Chip { name: "gfx1151", wave: 32, matrix: Some(WMMA), fp8: (&[], F16), coherent: [" glc", ""], within_kind: Turn(1, 5) },
    Chip { name: "gfx1201", wave: 32, matrix: Some(WMMA), fp8: (&[E4M3, E5M2], F16), coherent: ["SCOPE_DEV", "SCOPE_DEV"], within_kind: Turn(0, 5) },
];

impl Chip {
    fn matrix_inputs(&self) -> Vec<ElementType> {
        match self.matrix {
            _ if self.name == "gfx908" => vec![F16],
            Some(MFMA) => narrow_types().chain([F32, F64]).collect(),
            Some(_) => narrow_types().collect(),
            None => Vec::new(),
        }
    }

    fn coded_families(&self) -> &'static [&'static str] {
        match self.matrix {
            _ if self.name == "gfx950" => &["decoded", "int8", "scaled"],
            Some(_) => &["decoded", "int8"],
            None => &[],
        }
    }

    /// Whether the line has the matrix instruction for this product.
    fn multiplies(&self, GemmKernel { variant, a, b, .. }: &GemmKernel, line: &str) -> bool {
        let input = a.ty;
        if variant.name.starts_with("scaled") {
            let has_4_bits = |mark, input: &Fetch| line.contains(mark) == (input.bits() == 4);
            return line.contains("v_mfma_scale_f32_16x16x128") && has_4_bits("cbsz:4", a) && has_4_bits("blgp:4", b);
        }
        let operands = match input {
            _ if variant.name.starts_with("int8") => {
                if self.matrix == Some(WMMA) {
                    "iu8"
                } else {
                    "i8"
                }
            }
            _ if variant.name.starts_with("decoded") => {
                [a.ty, b.ty].into_iter().find(|ty| ty.size() == 2).unwrap_or(self.fp8.1).name()
            }
            E4M3 | E4M3Fnuz if self.fp8.0.contains(&input) => "fp8_fp8",
            E5M2 | E5M2Fnuz if self.fp8.0.contains(&input) => "bf8_bf8",
            _ if input.is_fp8() => self.fp8.1.name(),
            _ => input.name(),
        };
        let shaped = self.matrix.and_then(|family| line.trim().strip_prefix(family)?.split_once("16x16x"));
        shaped.is_some_and(|(_, rest)| match rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == '_') {
            // One instruction takes every format, and is given E5M2 as 1.
            rest if rest.starts_with("f8f6f4") => {
                operands == if rest.contains("cbsz:1 blgp:1") { "bf8_bf8" } else { "fp8_fp8" }
            }
            rest => rest.starts_with(operands),
        })
    }
}

fn check(architecture: &str, compile: &Compile) {
    let (place, target) = (CHIPS.iter().position(|chip| chip.name == architecture).unwrap(), target(architecture));
    let (chip, mut faults) = (&CHIPS[place], figures::faults(architecture, compile));
    assert_eq!(Vec::from_iter(coded_families(&target)), chip.coded_families(), "{architecture}");
    for kernel in &kernels(&target, &chip.matrix_inputs(), chip.within_kind, Turn(place, CHIPS.len())) {
        let listing = compile.listing(kernel, &Source::new(kernel, &target), architecture);
        let mut expect = |holds: bool, what: &str| faults.extend((!holds).then(|| format!("{kernel:?}: {what}")));
        expect(!listing.spills(), "spills");
        expect(listing.note(".wavefront_size:") == chip.wave, "has another wave width");
        if let Some(product) = on_matrix_cores(kernel) {
            expect(listing.0.lines().any(|line| chip.multiplies(product, line)), "lacks its matrix instruction");
        }
        if is_waiting(kernel) {
            let marked = |access: &str, mark: &str| {
                listing.0.lines().filter(|line| line.contains(access) && line.contains(mark)).count()
            };
            expect(marked("_load_", chip.coherent[0]) >= 4, "polls without agent scope");
            expect(marked("_store_", chip.coherent[1]) >= 1, "publishes without agent scope");
        }
    }
    assert!(faults.is_empty(), "{architecture}:\n{}", faults.join("\n"));
}

macro_rules! through_hiprtc {
    ($($architecture:ident),+) => {$(
        #[test]
        #[ignore = "needs ROCm and LLVM, which scripts/test installs"]
        fn $architecture() {
            let compiler = hiprtc();
            assert!(compiler.targets.iter().any(|known| known == stringify!($architecture)));
            check(stringify!($architecture), &Compile::Hiprtc(compiler));
        }
    )+};
}

through_hiprtc!(gfx908, gfx90a, gfx942, gfx1030, gfx1100, gfx1151, gfx1201);

#[test]
#[ignore = "needs ROCm and LLVM, which scripts/test installs"]
fn gfx950_which_this_hiprtc_is_never_given() {
    assert!(!hiprtc().targets.iter().any(|known| known == "gfx950"));
    check("gfx950", &Compile::Clang);
}

#[test]
#[ignore = "needs ROCm and LLVM, which scripts/test installs"]
fn the_real_runtime_loads_and_says_that_it_has_no_gpu() {
    // The kernel's interface to AMD's GPUs.
    let has_gpu = std::path::Path::new("/dev/kfd").exists();
    match Driver::get(Platform::Amd) {
        Ok(_) => assert!(has_gpu),
        Err(why) => assert_eq!(why, "ROCm: it is installed, but finds no GPU"),
    }
}
