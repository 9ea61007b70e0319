//! The HIP backend and the real `.hip` sources, on a host double of ROCm that is built here with g++.

use std::env;
use std::path::Path;
use std::process::{Command, ExitCode};

use libtest_mimic::{Arguments, Failed, Trial};
use wavelin::__private::suite::{self, Level};
use wavelin::{Device, ErrorKind, Selector};

#[path = "../layer/mod.rs"]
mod layer;
#[path = "../layer/native.rs"]
mod native;

/// The first of the devices in double.h.
const TARGETS: [&str; 3] = ["gfx942", "gfx1100", "gfx1201"];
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

fn trials(root: &Path) -> Vec<Trial> {
    // SAFETY: no other thread has started.
    unsafe {
        env::set_var("ROCM_PATH", root);
        env::set_var("WAVELIN_CACHE_DIR", root.join("kernels"));
    }
    let level = if env::var_os("HIP_DOUBLE_FULL").is_some() { Level::Full } else { Level::Quick };
    let mut trials = Vec::new();
    for (index, target) in TARGETS.into_iter().enumerate() {
        let cases = suite::cases(level).into_iter().map(suite::Case::without_hardware);
        trials.extend(layer::trials(target, open(index), cases));
        trials.push(Trial::test(format!("{target}/lockstep"), move || no_solve_gives_up_in_lockstep(index)));
    }
    let halves = suite::cases(Level::Quick).into_iter().filter(|case| case.id().ends_with("sums-in-f32"));
    trials.extend(layer::trials("gfx1030", open(WITHOUT_MATRICES), halves));
    trials.extend([
        planted(
            "missing-barrier",
            0,
            "gemm/f16/sums",
            "barrier(); // The first tile is whole.\n    load=>load",
            "a race",
        ),
        planted("lane-layout", 1, "gemm/f16/sums", "2 * r + lane / 16=>8 * (lane / 16) + r", "known-answer"),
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
            "!wave_all(done) && polls <= budget=>!done && polls <= budget",
            "deadlock",
        ),
        Trial::test("unknown-target", an_unknown_target_is_explained),
        Trial::test("broken-compiler", auto_moves_on_from_a_broken_compiler),
        Trial::test("several-devices", one_thread_holds_several_devices),
    ]);
    trials
}

fn main() -> ExitCode {
    let trials =
        native::hip_double().map_or_else(|why| vec![layer::absent("double", why.to_string())], |root| trials(&root));
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
