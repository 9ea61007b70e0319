//! Mesa's compilers for AMD's GPUs and Apple's M1 on the real pipelines, with no GPU.
//!
//! `scripts/test radv` installs Mesa and runs these tests. With `--nocapture` they print each kernel's figures. What
//! each chip should get is written out here, so that a variant that goes missing is a failure.

mod listing;
mod shim;

use std::collections::HashSet;
use std::env;
use std::sync::Arc;

use crate::base::element::ElementType::{self, Bf16, F16, F32, F64};
use crate::gemm;
use crate::op::{Capabilities, Engine, GemmKernel, GemmProblem, GemmVariant, Kernel, Program, Tiling};
use crate::tuning::GemmKey;
use listing::Driver;
use shim::Shimmed;

struct Chip {
    driver: Driver,
    /// Part of the name that the driver gives it, which shows that the shim knew the chip.
    name: &'static str,
    has_f64: bool,
    /// Whether a large product of a type must run on `v_wmma`.
    on_wmma: fn(ElementType) -> bool,
    /// The bytes of shared memory that it is held to, if not all that the driver offers.
    shared: Option<u32>,
    /// Its place among the chips that have its compiler, and how many they are. They divide the sample between them.
    turn: (usize, usize),
}

/// RADV offers matrices of bf16 only from RDNA 4 on.
fn fits_f16(ty: ElementType) -> bool {
    ty == F16 || ty.is_fp8()
}

const fn amd(chip: &'static str, name: &'static str, place: usize, on_wmma: fn(ElementType) -> bool) -> Chip {
    Chip { driver: Driver::Radv(chip), name, has_f64: true, on_wmma, shared: None, turn: (place, 4) }
}

const RDNA2: Chip = amd("navi21", "NAVI21", 0, |_| false);
const RDNA3: Chip = amd("navi31", "NAVI31", 1, fits_f16);
/// An integrated chip, held to the shared memory that AMD's Windows driver gives.
const RDNA3_5: Chip = Chip { shared: Some(32 << 10), ..amd("strix1", "STRIX1", 2, fits_f16) };
const RDNA4: Chip = amd("gfx1201", "GFX1201", 3, ElementType::is_narrow);
const M1: Chip =
    Chip { driver: Driver::Asahi, name: "Apple M1", has_f64: false, on_wmma: |_| false, shared: None, turn: (0, 1) };

/// The variant that the planner chooses for a large A times transposed B.
fn chosen(device: &Capabilities, ty: ElementType) -> &Arc<GemmVariant> {
    let key = GemmKey::usual(ty, [4096; 3]);
    let (_, (fastest, _)) = gemm::estimates(device, &GemmProblem::usual(key))[0];
    &device.gemm[fastest]
}

/// That variant's form for aligned inputs.
fn usual(device: &Capabilities, ty: ElementType) -> Kernel {
    Kernel::Product(GemmKernel::samples(chosen(device, ty)).remove(0))
}

/// With `WAVELIN_TEST_ALL`, every kernel that the device lists. Otherwise each variant for each type in one form, which
/// changes from each to the next, each type's usual large product, and the chip's turn of the other families.
fn kernels(chip: &Chip, device: &Capabilities) -> Vec<Kernel> {
    let (all, (place, chips)) = (env::var_os("WAVELIN_TEST_ALL").is_some(), chip.turn);
    let mut kernels = Vec::from_iter(device.types().into_iter().map(|ty| usual(device, ty)));
    for (i, variant) in device.gemm.iter().enumerate() {
        let forms = GemmKernel::samples(variant);
        let due = (i + 3 * place) % forms.len();
        kernels.extend(forms.into_iter().enumerate().filter(|&(j, _)| all || j == due).map(|it| Kernel::Product(it.1)));
    }
    let every = device.types().into_iter().flat_map(|ty| Kernel::all(ty, device));
    let others = every.filter(|kernel| !matches!(kernel, Kernel::Product(_))).enumerate();
    kernels.extend(others.filter(|(i, _)| all || i % chips == place).map(|(_, kernel)| kernel));
    let mut seen = HashSet::new();
    kernels.retain(|kernel| seen.insert(kernel.clone()));
    kernels
}

fn label(kernel: &Kernel) -> String {
    let Kernel::Product(GemmKernel { variant, a, b, store, .. }) = kernel else { return format!("{kernel:?}") };
    let [a, b] = [a, b].map(|input| {
        format!(
            "{input} {} {}",
            if input.wide { "wide" } else { "narrow" },
            if input.along_k { "along" } else { "across" }
        )
    });
    let stored = store.quads.map_or("singly".into(), |ty| format!("as {ty}"));
    format!("{} for {} (a {a} k, b {b} k, stored {stored})", variant.name, variant.input)
}

fn check(chip: &Chip, gpu: &Shimmed) {
    assert!(gpu.name().contains(chip.name), "this Mesa takes {:?} for {}", chip.driver, gpu.name());
    let (device, mut faults) = (gpu.capabilities(), Vec::new());
    let types = ElementType::ALL.iter().copied().filter(|ty| chip.has_f64 || ty.real() != F64);
    assert_eq!(device.types(), Vec::from_iter(types));
    for name in ["decoded-16x64", "decoded-64x64", "nibbles-16x64", "int8-16x64", "int8-128x128"] {
        assert_eq!(device.variant(name, F32).is_some(), (chip.on_wmma)(F16), "{name}");
    }
    for kernel in kernels(chip, device) {
        let (listing, label) = (gpu.compile(&kernel), label(&kernel));
        let product = if let Kernel::Product(form) = &kernel { Some(&form.variant) } else { None };
        let is_default = product.is_some_and(|variant| kernel == usual(device, variant.input));
        println!("{label}: {listing}{}", if is_default { ", and large products get it" } else { "" });
        let mut expect =
            |holds: bool, what: &str| faults.extend((!holds).then(|| format!("{label} {what}: {listing}")));
        expect(!listing.spills(), "spills");
        let wmma = &listing.matrix_instructions;
        let is_on_wmma = |it: &&Arc<GemmVariant>| match it.pairs() {
            Some(_) => it.engine == Engine::MatrixCores,
            None => (chip.on_wmma)(it.input) && (is_default || it.engine == Engine::MatrixCores),
        };
        match &kernel {
            Kernel::Product(form) if product.filter(is_on_wmma).is_some() => {
                let wanted = match [form.a.ty, form.b.ty] {
                    _ if form.is_exact => "v_wmma_i32_16x16x16_iu8",
                    [Bf16, _] | [_, Bf16] => "v_wmma_f32_16x16x16_bf16",
                    _ => "v_wmma_f32_16x16x16_f16",
                };
                expect(!wmma.is_empty() && wmma.iter().all(|name| name == wanted), &format!("lacks {wanted}"));
            }
            _ => expect(wmma.is_empty(), "should have no v_wmma"),
        }
    }
    assert!(faults.is_empty(), "{}:\n{}", gpu.name(), faults.join("\n"));
}

/// Neither kind of GPU gives an invocation more than 256 registers, and this tile has as many sums.
fn sees_a_planted_spill(_: &Chip, gpu: &Shimmed) {
    let program = Program::plain(Tiling::registers("planted", [128, 128, 4], [16, 16], 1), F32);
    let variant = Arc::new(GemmVariant::new(program, F32, chosen(gpu.capabilities(), F32).rate));
    let listing = gpu.compile(&Kernel::Product(GemmKernel::samples(&variant).remove(0)));
    assert!(listing.spills(), "{listing}");
}

macro_rules! shimmed_tests {
    ($($test:ident: $check:ident($chip:ident),)+) => {$(
        #[test]
        #[ignore = "needs Mesa's drivers and shims, which scripts/test installs"]
        fn $test() {
            let (_, module) = module_path!().split_once("::").unwrap();
            let test = format!("{module}::{}", stringify!($test));
            shim::enter(&test, $chip.driver, $chip.shared, |gpu| $check(&$chip, gpu));
        }
    )+};
}

shimmed_tests! {
    rdna2: check(RDNA2),
    rdna3: check(RDNA3),
    rdna3_5_in_32_kib: check(RDNA3_5),
    rdna4: check(RDNA4),
    m1: check(M1),
    a_planted_spill_is_seen_on_amd: sees_a_planted_spill(RDNA3),
    a_planted_spill_is_seen_on_apple: sees_a_planted_spill(M1),
}
