//! hipRTC, which is read from `ROCM_PATH`, and LLVM 22.

use super::{Turn, is_waiting, kernels, listing, narrow_types, on_matrix_cores, tool};
use crate::backend::hip::compiler::Compiler;
use crate::backend::hip::driver::Driver;
use crate::backend::hip::library;
use crate::backend::hip::raw::Platform;
use crate::backend::hip::source::Source;
use crate::backend::hip::target::Target;
use crate::base::element::ElementType::{self, Bf16, E4M3, E4M3Fnuz, E5M2, E5M2Fnuz, F16, F32, F64};
use crate::base::error::Result;

/// The release that `scripts/test` installs.
const ROCM_6_3: i32 = 60_342_134;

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
    within_kind: Turn,
}

#[rustfmt::skip]
const CHIPS: [Chip; 7] = [
    Chip { name: "gfx90a:sramecc+:xnack-", wave: 64, matrix: Some(MFMA), fp8: (&[], Bf16), coherent: [" glc", ""], within_kind: Turn(0, 3) },
    Chip { name: "gfx942:sramecc+:xnack-", wave: 64, matrix: Some(MFMA), fp8: (&[E4M3Fnuz, E5M2Fnuz], F16), coherent: [" sc1", " sc1"], within_kind: Turn(1, 3) },
    Chip { name: "gfx950", wave: 64, matrix: Some(MFMA), fp8: (&[E4M3, E5M2], F16), coherent: [" sc1", " sc1"], within_kind: Turn(2, 3) },
    Chip { name: "gfx1030", wave: 32, matrix: None, fp8: (&[], F16), coherent: [" glc dlc", ""], within_kind: Turn(0, 1) },
    Chip { name: "gfx1100", wave: 32, matrix: Some(WMMA), fp8: (&[], F16), coherent: [" glc", ""], within_kind: Turn(0, 2) },
    Chip { name: "gfx1151", wave: 32, matrix: Some(WMMA), fp8: (&[], F16), coherent: [" glc", ""], within_kind: Turn(1, 2) },
    Chip { name: "gfx1201", wave: 32, matrix: Some(WMMA), fp8: (&[E4M3, E5M2], F16), coherent: ["SCOPE_DEV", "SCOPE_DEV"], within_kind: Turn(0, 1) },
];

impl Chip {
    fn matrix_inputs(&self) -> Vec<ElementType> {
        match self.matrix {
            Some(MFMA) => narrow_types().chain([F32, F64]).collect(),
            Some(_) => narrow_types().collect(),
            None => Vec::new(),
        }
    }

    /// Whether `word` is the matrix instruction for this input.
    fn multiplies(&self, input: ElementType, word: &str) -> bool {
        let operands = match input {
            E4M3 | E4M3Fnuz if self.fp8.0.contains(&input) => "fp8_fp8",
            E5M2 | E5M2Fnuz if self.fp8.0.contains(&input) => "bf8_bf8",
            _ if input.is_fp8() => self.fp8.1.name(),
            _ => input.name(),
        };
        let shaped = self.matrix.and_then(|family| word.strip_prefix(family)?.split_once("16x16x"));
        shaped.is_some_and(|(_, rest)| {
            rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == '_').starts_with(operands)
        })
    }
}

fn hiprtc() -> Compiler {
    Compiler::load(Platform::Amd, ROCM_6_3, &library::folders(Platform::Amd)).unwrap()
}

fn clang(source: &Source) -> Result<Vec<u8>> {
    let mut arguments =
        vec!["-x", "hip", "--offload-device-only", "--no-gpu-bundle-output", "-nogpuinc", "-nogpulib", "-o", "-"];
    arguments.extend(source.options.iter().map(String::as_str));
    Ok(tool("clang-22", &arguments, source.text.as_bytes()))
}

fn check(architecture: &str, version: &str, compile: impl Fn(&Source) -> Result<Vec<u8>>) {
    let place = CHIPS.iter().position(|chip| chip.name.starts_with(architecture)).unwrap();
    let chip = &CHIPS[place];
    let target = Target { platform: Platform::Amd, name: chip.name.into(), wave: chip.wave, shared_bytes: 65536 };
    let mut faults = Vec::new();
    for kernel in &kernels(&target, &chip.matrix_inputs(), chip.within_kind, Turn(place, CHIPS.len())) {
        let source = Source::new(kernel, &target);
        let listing = listing(kernel, &source, version, || {
            let (code, cpu) = (compile(&source)?, format!("--mcpu={architecture}"));
            Ok([tool("llvm-readelf-22", &["--notes"], &code), tool("llvm-objdump-22", &["-d", &cpu], &code)].concat())
        });
        let mut expect = |holds: bool, what: &str| faults.extend((!holds).then(|| format!("{kernel:?}: {what}")));
        let note =
            |key: &str| listing.lines().find_map(|line| line.trim().strip_prefix(key)?.trim().parse::<u64>().ok());
        expect(note(".vgpr_spill_count:") == Some(0) && note(".private_segment_fixed_size:") == Some(0), "spills");
        expect(note(".wavefront_size:") == Some(chip.wave), "has another wave width");
        if let Some(product) = on_matrix_cores(kernel) {
            let multiplies = listing.split_whitespace().any(|word| chip.multiplies(product.a.ty, word));
            expect(multiplies, "lacks its matrix instruction");
        }
        if is_waiting(kernel) {
            let marked = |access: &str, mark: &str| {
                listing.lines().filter(|line| line.contains(access) && line.contains(mark)).count()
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
            check(stringify!($architecture), &compiler.version, |source| compiler.compile(source));
        }
    )+};
}

through_hiprtc!(gfx90a, gfx942, gfx1030, gfx1100, gfx1151, gfx1201);

#[test]
#[ignore = "needs ROCm and LLVM, which scripts/test installs"]
fn gfx950_which_this_hiprtc_is_never_given() {
    assert!(!hiprtc().targets.iter().any(|known| known == "gfx950"));
    check("gfx950", "clang 22", clang);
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
