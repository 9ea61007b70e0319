//! The conformance suite on the CPU backend and on this machine's wgpu adapter: a sample, or with `WAVELIN_TEST_ALL=1` all of it.
//!
//! `scripts/test` runs it again for each way of configuring the adapter.

mod layer;

use std::env;

use layer::{Layer, NO_C64, NO_F64, NO_HARDWARE};
use libtest_mimic::{Arguments, Completion, Trial};
use wavelin::__private::suite::{self, Level};
use wavelin::{Device, ElementType, Selector};

const CPU: Layer = Layer { name: "cpu", skips: &[NO_HARDWARE], lacks: &[], differs_in: None };
const LAVAPIPE: Layer = Layer { name: "wgpu", ..CPU };

/// Any other adapter may be without 64-bit floats, their atomics, or gigabytes to spare.
const OTHER_ADAPTER: Layer =
    Layer { skips: &[NO_HARDWARE, NO_F64, NO_C64, "64-bit atomics", "has no room for this size"], ..LAVAPIPE };

/// WebGPU's defaults have no 64-bit floats, subgroups or matrices, less shared memory, and fewer and smaller bindings.
const ON_DEFAULTS: &[&str] = &[
    "gemm/f32/",
    "gemm/f64/variants",
    "dot/f32/",
    "trsm/known/",
    "trsm/patient",
    "spmm/f32/",
    "set-up/",
    "large/views",
    "refuse/",
    "primitives/refusals",
    "primitives/wide-views",
    "x672/",
    "gemm/grouped/far-apart",
];

/// The width of a subgroup reaches the waiting solve. This run also goes without bounds checks,
/// which reach every kernel, so it takes one type through each.
const ON_WIDE_SUBGROUPS: &[&str] = &[
    "gemm/f32/variants",
    "x672/",
    "trsm/f32/",
    "trsm/patient",
    "dot/f32/",
    "spmm/f32/",
    "set-up/",
    "factor/f32/",
    "axpby/f32",
    "krylov/f32/",
    "primitives/softmax/f32",
];

/// On subgroups of 4, lavapipe lists matrices that it cannot be opened with.
const ON_NARROW_SUBGROUPS: &[&str] = &["gemm/f16/sums-in-f32"];

fn has_vectors_of(bits: &str) -> bool {
    env::var("LP_NATIVE_VECTOR_WIDTH").is_ok_and(|it| it == bits)
}

/// A layer's coverage shows that each kernel on offer ran. This is for one that should have been offered matrices.
fn missing_matrices(device: &Device) -> Option<Trial> {
    let info = device.info();
    // Lavapipe has them only on subgroups of 8.
    let are_due = info.name.contains("llvmpipe") && info.name.contains("256 bits");
    let are_due = are_due && !layer::is_set("WAVELIN_WGPU_DEFAULTS");
    let are_offered = info.fast_paths.iter().any(|path| path.starts_with("gemm/matrix"));
    (are_due && !are_offered).then(|| layer::absent("wgpu/matrices", "this lavapipe has no matrix kernel".into()))
}

/// Mesa 26.2 overruns its own stack, in `lp_build_pack`, when it compiles this kernel for 16 lanes. The `wgpu` layer runs it on 8.
fn unless_mesa_aborts(trial: Trial, device: &Device) -> Trial {
    let name = &device.info().name;
    if !(name.contains("llvmpipe") && name.contains("512 bits") && trial.name().contains("primitives/multiply/f64")) {
        return trial;
    }
    let why = "lavapipe's compiler aborts on this kernel with vectors of 512 bits";
    Trial::ignorable_test(trial.name(), move || Ok(Completion::ignored_with(why)))
}

fn layer_of(selector: Selector, device: &Device) -> Layer {
    if selector == Selector::Cpu {
        return CPU;
    }
    let is_lavapipe = device.info().name.contains("llvmpipe");
    let adapter = if is_lavapipe { LAVAPIPE } else { OTHER_ADAPTER };
    if layer::is_set("WAVELIN_WGPU_DEFAULTS") {
        let skips = if is_lavapipe { &[NO_HARDWARE, NO_F64, NO_C64] } else { adapter.skips };
        Layer { skips, lacks: &[ElementType::F64, ElementType::C64], differs_in: Some(ON_DEFAULTS), ..adapter }
    } else if is_lavapipe && has_vectors_of("512") {
        Layer { differs_in: Some(ON_WIDE_SUBGROUPS), ..adapter }
    } else if is_lavapipe && has_vectors_of("128") {
        Layer { differs_in: Some(ON_NARROW_SUBGROUPS), ..adapter }
    } else {
        adapter
    }
}

fn main() -> std::process::ExitCode {
    let (args, cases) = (Arguments::from_args(), suite::cases(Level::Full));
    let trials = |selector: Selector| match Device::open_with(selector).wait() {
        Ok(device) => {
            let mut trials = match layer_of(selector, &device) {
                layer if layer::is_exhaustive() => layer.all(&device, cases.clone()),
                layer => layer.sample(&args, &device, cases.clone()),
            };
            trials.extend(missing_matrices(&device));
            Vec::from_iter(trials.into_iter().map(|trial| unless_mesa_aborts(trial, &device)))
        }
        Err(error) => vec![layer::absent(&selector.to_string(), error.to_string())],
    };
    libtest_mimic::run(&args, [Selector::Cpu, Selector::Wgpu].into_iter().flat_map(trials).collect()).exit_code()
}
