//! NVRTC and `nvdisasm`, which are read from `CUDA_PATH` and need no driver.

use std::collections::HashSet;
use std::env;
use std::path::Path;

use super::{Turn, capabilities, coded_families, is_waiting, kernels, listing, narrow_types, on_matrix_cores, tool};
use crate::backend::hip::compiler::Compiler;
use crate::backend::hip::library;
use crate::backend::hip::raw::Platform;
use crate::backend::hip::source::Source;
use crate::backend::hip::target::Target;
use crate::base::element::ElementType::{self, Bf16, E4M3, E5M2, F16, F32, F64};
use crate::op::{Capabilities, Fetch, GemmKernel, Kernel, Store};

/// The release that `scripts/test` installs.
const CUDA_13: i32 = 13_000;

/// The variants that decode FP8 in registers.
const DEEP: [&str; 4] = ["matrix-16x128x256", "matrix-64x64x128", "matrix-128x128x128", "matrix-128x256x128"];

struct Chip {
    name: &'static str,
    shared_kib: u64,
    has_fast_f64: bool,
    /// Whether one instruction decodes a pair of E4M3 or E5M2 values.
    decodes_fp8: bool,
    /// The inputs that have a kernel on `wgmma`.
    wgmma: &'static [ElementType],
}

const CHIPS: [Chip; 3] = [
    Chip { name: "sm_80", shared_kib: 163, has_fast_f64: true, decodes_fp8: false, wgmma: &[] },
    Chip { name: "sm_89", shared_kib: 99, has_fast_f64: false, decodes_fp8: true, wgmma: &[] },
    Chip { name: "sm_90", shared_kib: 227, has_fast_f64: true, decodes_fp8: true, wgmma: &[F16, Bf16] },
];

impl Chip {
    fn target(&self) -> Target {
        Target { platform: Platform::Nvidia, name: self.name.into(), wave: 32, shared_bytes: self.shared_kib << 10 }
    }
}

/// The machine instructions that a matrix kernel must hold: `mma.sync` becomes HMMA or DMMA, `wgmma` becomes
/// HGMMA or QGMMA, `cp.async` becomes LDGSTS or UTMALDG, and the FP8 `cvt` becomes F2FP.
fn instructions(GemmKernel { variant, a, b, .. }: &GemmKernel) -> Vec<&'static str> {
    if variant.bulk().is_some() {
        let multiplies = match (variant.name, a.ty) {
            ("bulk-int8", _) => "IGMMA.64x256x32.S8.S8",
            ("bulk-short" | "bulk-blocks-short", _) => "QGMMA.64x128x32.F32",
            ("bulk-256x128" | "bulk-blocks", _) => "HGMMA.64x128x16.F32 ",
            ("bulk-128x256", _) => "HGMMA.64x256x16.F32",
            ("bulk-128x128", _) => "HGMMA.64x128x16.F32",
            ("bulk-128x64" | "bulk-64x64", _) => "HGMMA.64x64x16.F32",
            _ => "HMMA.16816.F32",
        };
        return vec![multiplies, "UTMALDG"];
    }
    if variant.name.starts_with("int8") {
        return vec!["IMMA.16832.S8.S8", "LDGSTS"];
    }
    if variant.name.starts_with("decoded") {
        return vec![if [a.ty, b.ty].contains(&Bf16) { "HMMA.16816.F32.BF16 " } else { "HMMA.16816.F32 " }];
    }
    let mut wanted = vec![match a.ty {
        F64 => "DMMA",
        Bf16 if variant.name.starts_with("wgmma") => "HGMMA.64x256x16.F32.BF16 ",
        _ if variant.name.starts_with("wgmma") => "HGMMA.64x256x16.F32 ",
        Bf16 => "HMMA.16816.F32.BF16 ",
        _ => "HMMA.16816.F32 ",
    }];
    let is_decoded_late = DEEP.contains(&variant.name);
    if is_decoded_late {
        wanted.push(if a.ty == E4M3 { "F2FP.F16.E4M3" } else { "F2FP.F16.E5M2" });
    }
    if (a.wide || b.wide) && (is_decoded_late || matches!(a.ty, F16 | Bf16 | F64)) {
        wanted.push("LDGSTS");
    }
    if !(a.wide || b.wide) && a.ty.is_narrow() {
        wanted.push(if a.ty.is_fp8() && !is_decoded_late { "LDG.E.64" } else { "LDG.E.128" });
    }
    wanted
}

fn nvrtc() -> Compiler {
    Compiler::load(Platform::Nvidia, CUDA_13, &library::folders(Platform::Nvidia)).unwrap()
}

fn disassembled(code: &[u8]) -> Vec<u8> {
    let program = Path::new(&env::var_os("CUDA_PATH").expect("CUDA_PATH")).join("bin/nvdisasm");
    tool(program, &["--print-code", "--no-dataflow"], code)
}

/// A product whose inputs and output have one type. Each input runs along k or not, and all are aligned or none.
fn product(device: &Capabilities, variant: &str, ty: ElementType, along_k: [bool; 2], wide: bool) -> Kernel {
    let [a, b] = along_k.map(|along_k| Fetch::dense(ty, along_k, wide));
    let variant = device.variant(variant, ty).unwrap_or_else(|| panic!("there is no {variant} for {ty}"));
    Kernel::Product(GemmKernel::new(variant, a, b, Store::new(F32, wide.then_some(ty))))
}

fn check(place: usize) {
    let (chip, compiler) = (&CHIPS[place], nvrtc());
    let target = chip.target();
    let device = capabilities(&target);
    let on_wgmma = device.gemm.iter().filter(|variant| variant.name.starts_with("wgmma"));
    assert_eq!(on_wgmma.map(|variant| variant.input).collect::<Vec<_>>(), chip.wgmma, "the inputs of wgmma");
    let bulk = (!chip.wgmma.is_empty()).then_some("bulk");
    assert_eq!(coded_families(&target), ["decoded", "int8"].into_iter().chain(bulk).collect());

    let inputs = Vec::from_iter(narrow_types().chain(chip.has_fast_f64.then_some(F64)));
    // AMD's compilers take every kernel that has no matrix instruction, so a few of those are enough here.
    let mut kernels = kernels(&target, &inputs, Turn(place, CHIPS.len()), Turn(place, 5 * CHIPS.len()));
    // The forms that take `cp.async`, wide loads of unaligned inputs and the FP8 `cvt`, which a sample might leave out.
    kernels.push(product(&device, "matrix-64x64", F16, [true; 2], true));
    kernels.push(product(&device, "matrix-64x32", Bf16, [true, false], false));
    if chip.decodes_fp8 {
        kernels.extend([E4M3, E5M2].map(|ty| product(&device, "matrix-64x64x128", ty, [true; 2], true)));
    }

    let mut faults = Vec::new();
    for kernel in &kernels {
        let wanted = match on_matrix_cores(kernel) {
            Some(product) => instructions(product),
            None if is_waiting(kernel) => vec!["LD.E.STRONG.GPU", "ST.E.STRONG.GPU"],
            None => Vec::new(),
        };
        let source = Source::new(kernel, &target);
        let listing = listing(kernel, &source, &compiler.version, || {
            let code = compiler.compile(&source)?;
            Ok(if wanted.is_empty() && !source.overlaps { code } else { disassembled(&code) })
        });
        // A solve's words are twice as long in some types.
        let listing = listing.replace(".E.64.STRONG", ".E.STRONG");
        // Where the compiler cannot tell that an address is global, its load of 16 bytes has no G.
        let listing = listing.replace(" LD.E.128", " LDG.E.128");
        faults.extend(wanted.iter().filter(|it| !listing.contains(*it)).map(|it| format!("{kernel:?} lacks {it}")));
    }
    assert!(faults.is_empty(), "{}:\n{}", chip.name, faults.join("\n"));
}

#[test]
#[ignore = "needs NVRTC, which scripts/test installs"]
fn sm_80() {
    check(0);
}

#[test]
#[ignore = "needs NVRTC, which scripts/test installs"]
fn sm_89() {
    check(1);
}

#[test]
#[ignore = "needs NVRTC, which scripts/test installs"]
fn sm_90() {
    check(2);
}

/// A kernel that is launched early and does not wait would read what the launch ahead of it has yet to write.
#[test]
#[ignore = "needs NVRTC, which scripts/test installs"]
fn a_kernel_that_may_start_early_waits_before_it_touches_memory() {
    const TOUCHES: [&str; 8] = [" LD.", " LDG", " ST.", " STG", " ATOM", " RED", " UTMALDG", " EXIT"];
    let (target, compiler, mut files) = (CHIPS[2].target(), nvrtc(), HashSet::new());
    let device = capabilities(&target);
    for kernel in [F16, F32].into_iter().flat_map(|ty| Kernel::all(ty, &device)) {
        let source = Source::new(&kernel, &target);
        if !(source.overlaps && files.insert(kernel.describe().file)) {
            continue;
        }
        let listing = listing(&kernel, &source, &compiler.version, || Ok(disassembled(&compiler.compile(&source)?)));
        let (before, _) = listing.split_once("ACQBULK").unwrap_or_else(|| panic!("{kernel:?} never waits"));
        assert_eq!(TOUCHES.iter().find(|it| before.contains(*it)), None, "{kernel:?}");
    }
    assert_eq!(files.len(), 17, "{files:?}");
    assert!(!Source::new(&product(&device, "direct", F32, [false; 2], false), &CHIPS[1].target()).overlaps);
}

/// The other main loops free a stage only once an instruction has used what they read from it.
#[test]
#[ignore = "needs NVRTC, which scripts/test installs"]
fn fragments_are_read_before_their_stage_is_freed() {
    let (target, compiler) = (CHIPS[2].target(), nvrtc());
    let device = capabilities(&target);
    let nibbles = Kernel::Product(GemmKernel::samples(device.variant("bulk-nibbles", F32).unwrap()).remove(0));
    let dense = [F16, E4M3].map(|ty| product(&device, "bulk-16x128", ty, [true; 2], true));
    for kernel in dense.into_iter().chain([nibbles]) {
        let source = Source::new(&kernel, &target);
        let listing = listing(&kernel, &source, &compiler.version, || Ok(disassembled(&compiler.compile(&source)?)));
        let (_, rest) = listing.rsplit_once("LDSM").expect("it loads fragments");
        let (between, _) = rest.split_once("SYNCS.ARRIVE").expect("it frees the stage after its last load");
        assert!(between.contains("FENCE.VIEW.ASYNC"), "{kernel:?}: {between}");
    }
}

/// It takes all of a thread's 128 registers, and a spill costs a quarter of its speed on an H100.
#[test]
#[ignore = "needs NVRTC, which scripts/test installs"]
fn the_large_f32_tile_does_not_spill() {
    let (target, compiler) = (CHIPS[2].target(), nvrtc());
    let aligned = [[true, false], [true, true], [false, false], [false, true]].map(|along_k| (along_k, true));
    for (along_k, wide) in aligned.into_iter().chain([([true, false], false)]) {
        let kernel = &product(&capabilities(&target), "registers-128x128", F32, along_k, wide);
        let mut source = Source::new(kernel, &target);
        source.options.extend(["--warn-on-spills", "--warning-as-error"].map(|it| format!("--ptxas-options={it}")));
        listing(kernel, &source, &compiler.version, || compiler.compile(&source));
    }
}
