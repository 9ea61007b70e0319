//! The HIP backend and the real `.hip` sources, on a host double of ROCm that is built here with g++.

use std::env;
use std::path::Path;
use std::process::{Command, ExitCode};

use layer::{Layer, NO_HARDWARE};
use libtest_mimic::{Arguments, Failed, Trial};
use wavelin::__private::suite::{self, Case, Level};
use wavelin::{Device, ErrorKind, Selector};

mod alone;
mod graphs;
#[path = "../layer/mod.rs"]
#[expect(dead_code, reason = "every target has 64-bit floats")]
mod layer;
#[cfg(unix)]
mod loader;
#[path = "../layer/native.rs"]
mod native;
mod pipeline;
mod rdna3;
mod vendor;

const GFX942: Layer = Layer { name: "gfx942", skips: &[NO_HARDWARE], lacks: &[], differs_in: None };

/// The first of the devices in double.h. The later two differ from it in their waves and their matrix instructions.
const TARGETS: [Layer; 3] = [
    GFX942,
    Layer {
        name: "gfx1100",
        differs_in: Some(&[
            "gemm/f32/variants",
            "gemm/f16/variants",
            "gemm/bf16/variants",
            "x672/",
            "dot/f32/",
            "trsm/f32/",
        ]),
        ..GFX942
    },
    Layer {
        name: "gfx1201",
        differs_in: Some(&[
            "gemm/f32/variants",
            "gemm/f16/variants",
            "gemm/e4m3/variants",
            "x672/",
            "dot/f32/",
            "trsm/patient",
        ]),
        ..GFX942
    },
];
/// It differs from gfx942 in its FP8 types and in its largest tile.
const GFX950: (usize, Layer) = (
    6,
    Layer {
        name: "gfx950",
        differs_in: Some(&[
            "gemm/f32/variants",
            "gemm/bf16/variants",
            "gemm/e4m3/variants",
            "x672/",
            "dot/f32/",
            "trsm/patient",
        ]),
        ..GFX942
    },
);
const WITHOUT_MATRICES: usize = 3;
const TWIN_OF_THE_FIRST: usize = 4;
const UNKNOWN: usize = 5;

fn open(index: usize) -> wavelin::Result<Device> {
    Device::open_with(Selector::HipAt(index)).wait()
}

/// Runs some cases in a process of their own, and gives whether they passed and all that it printed.
fn check(device: usize, filter: &str, variables: &[(&str, &str)]) -> Result<(bool, String), Failed> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_wavelin"));
    let output = command
        .args(["check", filter, "--device", &format!("hip:{device}")])
        .envs(variables.iter().copied())
        .output()?;
    Ok((output.status.success(), String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned()))
}

/// The cases must fail, for the reason given, once `change` is made to the kernels.
fn planted(name: &str, device: usize, filter: &'static str, change: &'static str, reason: &'static str) -> Trial {
    Trial::test(format!("planted/{name}"), move || {
        let variables = [("HIP_DOUBLE_PLANT", change), ("WAVELIN_CACHE_DIR", ""), ("HIP_DOUBLE_ORDER", "lockstep")];
        let (passed, printed) = check(device, filter, &variables)?;
        assert!(!passed && printed.contains(reason), "{printed}");
        Ok(())
    })
}

fn no_solve_gives_up_in_lockstep(device: usize) -> Result<(), Failed> {
    let (passed, printed) = check(device, "trsm/patient", &[("HIP_DOUBLE_ORDER", "lockstep")])?;
    assert!(passed && printed.contains("1 passed"), "{printed}");
    Ok(())
}

fn an_unknown_target_is_explained() -> Result<(), Failed> {
    let reasons = Device::list().wait()?.unavailable;
    assert!(reasons.iter().any(|missing| missing.reason.contains("is gfx9999, which hipRTC 6.3")), "{reasons:?}");
    assert_eq!(open(UNKNOWN).unwrap_err().kind(), ErrorKind::NoDevice);
    assert_eq!(Device::open_with(Selector::Auto).wait()?.info().selector, Selector::HipAt(0));
    Ok(())
}

fn auto_moves_on_from_a_broken_compiler() -> Result<(), Failed> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_wavelin"));
    command.args(["devices", "--device", "auto", "--json"]).env("WAVELIN_LOG", "wavelin=info");
    let output = command.env("HIP_DOUBLE_PLANT", "typedef=>nonsense").env("WAVELIN_CACHE_DIR", "").output()?;
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(
        output.status.success() && !stdout.contains("\"hip\"") && stderr.contains("could not compile"),
        "{stdout}{stderr}"
    );
    Ok(())
}

fn one_thread_holds_several_devices() -> Result<(), Failed> {
    let devices = [open(0)?, open(TWIN_OF_THE_FIRST)?];
    let values: Vec<f32> = (0..5000).map(|i| (i as f32).sin()).collect();
    let buffers = [devices[0].queue().upload(&values)?, devices[1].queue().upload(&values)?];
    let [first, second] = [0, 1].map(|i| devices[i].queue().dot_host(&buffers[i], &buffers[i]));
    assert_eq!(second.wait()?, first.wait()?);
    assert_eq!(devices[0].queue().read(&buffers[1]).wait().unwrap_err().kind(), ErrorKind::InvalidArgument);
    Ok(())
}

fn trials(args: &Arguments, root: &Path) -> Vec<Trial> {
    // SAFETY: no other thread has started.
    unsafe {
        env::set_var("ROCM_PATH", root);
        env::set_var("WAVELIN_CACHE_DIR", root.join("kernels"));
    }
    let mut cases: Vec<_> = suite::cases(Level::Full).into_iter().map(Case::without_hardware).collect();
    // The larger cases are very slow on fibers, so even the exhaustive tier leaves them to a variable of their own.
    let is_full = env::var_os("HIP_DOUBLE_FULL").is_some();
    // Multigrid's sample solves on thousands of rows, which takes many minutes here. Its quick cases have the same kernels.
    cases.retain(|case| is_full || case.level() == Level::Quick || !case.id().starts_with("amg/"));
    let small: Vec<_> = suite::thinned(cases.clone());
    let is_small = |case: &Case| case.level() == Level::Quick || small.iter().any(|it| it.id() == case.id());
    let on = |index, layer: Layer, trials: &dyn Fn(&Device) -> Vec<Trial>| {
        open(index).map_or_else(|why| vec![layer::absent(layer.name, why.to_string())], |device| trials(&device))
    };
    let mut trials = Vec::new();
    for (index, target) in TARGETS.into_iter().enumerate().chain([GFX950]) {
        trials.extend(on(index, target, &|device| match is_full || layer::is_exhaustive() {
            true => target.all(device, cases.iter().filter(|case| is_full || is_small(case)).cloned().collect()),
            false => target.sample(args, device, cases.clone()),
        }));
        trials.push(Trial::test(format!("{}/lockstep", target.name), move || no_solve_gives_up_in_lockstep(index)));
        trials.extend(pipeline::trials(index, target.name));
    }
    let (plain, halves) =
        (Layer { name: "gfx1030", ..GFX942 }, cases.iter().filter(|case| case.id().ends_with("sums-in-f32")));
    trials.extend(on(WITHOUT_MATRICES, plain, &|device| plain.all(device, halves.clone().cloned().collect())));
    trials.extend([
        planted(
            "missing-barrier",
            0,
            "gemm/f16/sums",
            "barrier(); // The first tile is whole.\n    load=>load",
            "a race",
        ),
        planted(
            "atomic-beside-plain",
            0,
            "set-up/tile-edges",
            "local] = 0;\n        barrier();=>local] = 0;",
            "a race",
        ),
        planted("lane-layout", 1, "gemm/f16/sums", "2 * r + lane / 16=>8 * (lane / 16) + r", "known-answer"),
        planted(
            "finite-nan-scale",
            GFX950.0,
            "every-exponent",
            "of_two) >> 23=>of_two) / 0x800000 % 255",
            "known answer wrong",
        ),
        planted("overrun", 0, "queue/f32/transfers", "index < p.count=>index <= p.count", "out of bounds"),
        planted(
            "divergent-barrier",
            0,
            "dot/negative",
            "    for (u32 half=>    if (local == 9) barrier();\n    for (u32 half",
            "deadlock",
        ),
        planted(
            "lane-that-spins",
            0,
            "trsm/patient",
            "!wave_all(!is_due) && polls <= budget=>is_due && polls <= budget",
            "deadlock",
        ),
        Trial::test("unknown-target", an_unknown_target_is_explained),
        Trial::test("broken-compiler", auto_moves_on_from_a_broken_compiler),
        Trial::test("several-devices", one_thread_holds_several_devices),
    ]);
    trials.extend(graphs::trials());
    trials.extend(rdna3::trials());
    trials.extend(vendor::trials());
    #[cfg(unix)]
    trials.extend(loader::trials());
    trials
}

fn main() -> ExitCode {
    let args = Arguments::from_args();
    let trials = native::hip_double()
        .map_or_else(|why| vec![layer::absent("double", why.to_string())], |root| trials(&args, &root));
    libtest_mimic::run(&args, trials).exit_code()
}
