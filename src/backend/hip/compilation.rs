//! The compile layer: AMD's real compilers on every variant, for every target, with no GPU.
//!
//! `scripts/test` installs the tools and runs these tests. They read `ROCM_PATH` and need LLVM 22.

use std::fs;
use std::process::Command;

use super::compiler::Compiler;
use super::driver::Driver;
use super::library;
use super::raw::Platform;
use super::source::Source;
use super::target::{Instruction, Target};
use crate::backend::gpu::cache::Cache;
use crate::backend::gpu::forms;
use crate::backend::gpu::launch::{Family, Kernel};
use crate::base::element::ElementType;
use crate::base::error::Result;
use crate::op::Engine;

/// The release that `scripts/test` installs.
const ROCM_6_3: i32 = 60_342_134;

fn tool(name: &str, arguments: &[&str], input: &[u8]) -> Vec<u8> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, input).unwrap();
    let output = Command::new(format!("{name}-22")).args(arguments).arg(file.path()).output().expect(name);
    assert!(output.status.success(), "{name}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

fn hiprtc() -> Compiler {
    Compiler::load(Platform::Amd, ROCM_6_3, &library::folders(Platform::Amd)).unwrap()
}

fn clang(source: &Source) -> Result<Vec<u8>> {
    let mut arguments =
        vec!["-x", "hip", "--offload-device-only", "--no-gpu-bundle-output", "-nogpuinc", "-nogpulib", "-o", "-"];
    arguments.extend(source.options.iter().map(String::as_str));
    Ok(tool("clang", &arguments, source.text.as_bytes()))
}

/// Compiles every variant, and checks the code. `coherent` marks a load or store as agent-scope.
fn check(name: &str, wave: u64, coherent: [&str; 2], version: &str, compile: impl Fn(&Source) -> Result<Vec<u8>>) {
    let target = Target { platform: Platform::Amd, name: name.into(), wave, shared_bytes: 65536 };
    let others = forms::baselines().into_iter().chain(forms::typed(Family::TrsmWaiting)).map(|(kernel, _)| kernel);
    let mut kernels: Vec<_> = others.map(|kernel| (kernel, Engine::Baseline)).collect();
    for variant in target.variants(&target.model("", crate::tuning::Class::Discrete)) {
        let count = if matches!(variant.input, ElementType::F32 | ElementType::F16) { 3 } else { 1 };
        kernels.extend(forms::products(variant, count).map(|kernel| (Kernel::Gemm(kernel), variant.engine)));
    }
    let mut faults = Vec::new();
    for (kernel, engine) in kernels {
        let source = Source::new(kernel, &target);
        let key = ["listing", version, source.text].into_iter().chain(source.options.iter().map(String::as_str));
        let list = || {
            let code = compile(&source)?;
            let cpu = format!("--mcpu={}", target.architecture());
            Ok([tool("llvm-readelf", &["--notes"], &code), tool("llvm-objdump", &["-d", &cpu], &code)].concat())
        };
        let listing = Cache::from_env().get_or_make(key, list).unwrap_or_else(|e| panic!("{kernel:?}: {e}"));
        let listing = String::from_utf8_lossy(&listing);
        let mut expect = |holds: bool, what: &str| faults.extend((!holds).then(|| format!("{kernel:?}: {what}")));
        let note =
            |key: &str| listing.lines().find_map(|line| line.trim().strip_prefix(key)?.trim().parse::<u64>().ok());
        expect(note(".vgpr_spill_count:") == Some(0) && note(".private_segment_fixed_size:") == Some(0), "spills");
        expect(note(".wavefront_size:") == Some(wave), "has another wave width");
        if let (Kernel::Gemm(product), Engine::MatrixCores) = (kernel, engine) {
            let family = if target.instruction() == Some(Instruction::Mfma) { "v_mfma_" } else { "v_wmma_" };
            let operands = match target.staged(&product)[0] {
                ElementType::E4M3 | ElementType::E4M3Fnuz => "fp8_fp8",
                ElementType::E5M2 | ElementType::E5M2Fnuz => "bf8_bf8",
                ty => ty.name(),
            };
            let takes = |word: &str| {
                word.split_once("16x16x").is_some_and(|(_, rest)| {
                    rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == '_').starts_with(operands)
                })
            };
            expect(
                listing.split_whitespace().any(|word| word.starts_with(family) && takes(word)),
                "lacks its matrix instruction",
            );
        }
        if let Kernel::Typed(Family::TrsmWaiting, _) = kernel {
            let marked = |access: &str, mark: &str| {
                listing.lines().filter(|line| line.contains(access) && line.contains(mark)).count()
            };
            expect(marked("_load_", coherent[0]) >= 4, "polls without agent scope");
            expect(marked("_store_", coherent[1]) >= 1, "publishes without agent scope");
        }
    }
    assert!(faults.is_empty(), "{name}:\n{}", faults.join("\n"));
}

macro_rules! targets {
    ($($test:ident: $name:literal, $wave:literal, $coherent:expr;)+) => {$(
        #[test]
        #[ignore = "needs ROCm and LLVM, which scripts/test installs"]
        fn $test() {
            let compiler = hiprtc();
            assert!(compiler.targets.iter().any(|known| known == stringify!($test)));
            check($name, $wave, $coherent, &compiler.version, |source| compiler.compile(source));
        }
    )+};
}

// Before gfx942 and gfx12, every store writes through to the one L2 and carries no mark.
targets! {
    gfx90a: "gfx90a:sramecc+:xnack-", 64, [" glc", ""];
    gfx942: "gfx942:sramecc+:xnack-", 64, [" sc1", " sc1"];
    gfx1030: "gfx1030", 32, [" glc dlc", ""];
    gfx1100: "gfx1100", 32, [" glc", ""];
    gfx1151: "gfx1151", 32, [" glc", ""];
    gfx1201: "gfx1201", 32, ["SCOPE_DEV", "SCOPE_DEV"];
}

#[test]
#[ignore = "needs ROCm and LLVM, which scripts/test installs"]
fn gfx950_which_this_hiprtc_is_never_given() {
    assert!(!hiprtc().targets.iter().any(|known| known == "gfx950"));
    check("gfx950", 64, [" sc1", " sc1"], "clang 22", clang);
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
