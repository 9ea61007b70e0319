//! The vendor's algorithms, on the stand-in of hipblaslt.cpp. Only these tests have it, through `HIP_PATH`.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use libtest_mimic::{Failed, Trial};
use serde_json::{Value, json};
use wavelin::__private::suite::{self, Case, Coverage, Level};
use wavelin::{Algorithm, Buffer, Device, Element, ErrorKind, Gemm, MatLayout, f16};

use crate::alone::{alone, outcome, wavelin};
use crate::{WITHOUT_MATRICES, native, open};

const BOTH: [&str; 2] = ["vendor", "vendor+epilogue"];
const SIDE: u64 = 8;

fn build(name: &str, source: &str) -> Result<PathBuf, Failed> {
    Ok(native::build(name, &[("hipblaslt.cpp", source)], &["libhipblaslt.so.0"])?)
}

fn install<'a>(command: &'a mut Command, flaw: &str) -> Result<&'a mut Command, Failed> {
    let root = build("hipblaslt-double", include_str!("hipblaslt.cpp"))?;
    Ok(command.env("HIP_PATH", root).env("HIP_DOUBLE_VENDOR", flaw))
}

/// With the stand-in if there is a `flaw`, which may be empty, and with a tuning file that has these winners.
fn trial(
    name: &str,
    flaw: Option<&'static str>,
    winners: &'static [&str],
    test: impl FnOnce(Device) -> Result<(), Failed> + Send + 'static,
) -> Trial {
    let prepare = move |command: &mut Command| {
        let winner = |(ty, variant)| {
            let product =
                json!({"type": ty, "batch": 1, "m": SIDE, "n": SIDE, "k": SIDE, "a_along_k": true, "b_along_k": false});
            json!({"product": product, "variant": variant, "parts": 1, "microseconds": 1.0, "driver": "", "release": ""})
        };
        let gemm =
            Vec::from_iter(["f32", "f16"].iter().flat_map(|ty| winners.iter().map(move |it| (ty, it))).map(winner));
        let (file, card) = (tempfile::NamedTempFile::new()?, open(0)?.info().name.clone());
        fs::write(
            &file,
            json!({"format": 1, "devices": [{"backend": "hip", "name": card, "gemm": gemm}]}).to_string(),
        )?;
        flaw.map(|flaw| install(command, flaw)).transpose()?;
        command.env("WAVELIN_TUNING", file.path());
        Ok(file)
    };
    alone(format!("vendor/{name}"), prepare, move || test(open(0)?))
}

const TUNED: &[&str] = &["direct", "vendor", "vendor+epilogue"];

fn is_loaded() -> Result<bool, Failed> {
    Ok(fs::read_to_string("/proc/self/maps")?.contains("hipblaslt-double"))
}

/// The products that the stand-in has launched.
fn launches() -> Result<i32, Failed> {
    let path = PathBuf::from(env::var("HIP_PATH")?).join("lib/libdouble.so");
    // SAFETY: it was built from hipblaslt.cpp, which has that signature.
    unsafe { Ok(libloading::Library::new(path)?.get::<extern "C" fn() -> i32>("double_launches")?()) }
}

fn layout() -> MatLayout {
    MatLayout::row_major(SIDE, SIDE)
}

/// A square of ones, with a D of -1 to square it into.
struct Square<T: Element> {
    device: Device,
    ones: Buffer<T>,
    d: Buffer<f32>,
}

impl<T: Element<Compute = f32>> Square<T> {
    fn new(device: &Device) -> Result<Self, Failed> {
        let q = device.queue();
        let (ones, d) = (q.upload(&[T::from_compute(1.0); 64])?, q.upload(&[-1.0; 64])?);
        Ok(Self { device: device.clone(), ones, d })
    }

    fn listed(&mut self) -> Result<Vec<Algorithm>, Failed> {
        let ones = self.ones.view(layout())?;
        Ok(Gemm::new(ones, ones).algorithms(&self.device, self.d.view_mut(layout())?)?)
    }

    /// Runs the product as `change` leaves it, and gives the value that all of D then has.
    fn run(&mut self, change: impl for<'a> FnOnce(Gemm<'a, f32>) -> Gemm<'a, f32>) -> wavelin::Result<f32> {
        let ones = self.ones.view(layout())?;
        change(Gemm::new(ones, ones)).run(self.device.queue(), self.d.view_mut(layout())?)?;
        self.value()
    }

    fn value(&self) -> wavelin::Result<f32> {
        let values = self.device.queue().read(&self.d).wait()?;
        assert_eq!(values, [values[0]; 64]);
        Ok(values[0])
    }
}

fn names(algorithms: &[Algorithm]) -> Vec<String> {
    algorithms.iter().map(Algorithm::name).collect()
}

/// The library's product comes between two stretches of our own launches.
fn is_recorded(device: Device) -> Result<(), Failed> {
    let (q, mut square) = (device.queue(), Square::<f32>::new(&device)?);
    let vendor = square.listed()?.into_iter().find(|it| it.name() == "vendor").ok_or("it is not listed")?;
    let (ones, d) = (square.ones.view(layout())?, &mut square.d);
    let recording = q.record(|q| {
        (0..2).try_for_each(|_| q.scale(2.0, &mut *d))?;
        Gemm::new(ones, ones).beta(1.0).algorithm(&vendor).run(q, d.view_mut(layout())?)?;
        (0..2).try_for_each(|_| q.scale(0.5, &mut *d))
    })?;
    let before = launches()?;
    (0..3).try_for_each(|_| recording.run(q))?;
    assert_eq!((square.value()?, launches()? - before), (5.0, 3));
    Ok(())
}

/// The sample of the products' cases, less most of those that run every variant of ours, which is slow on fibers.
fn passes_the_suite(device: Device) -> Result<(), Failed> {
    let is_product =
        |case: &Case| ["gemm/", "range/scales", "range/known/two"].iter().any(|it| case.id().starts_with(it));
    let mut cases = suite::thinned(suite::cases(Level::Full).into_iter().map(Case::without_hardware).collect());
    let is_slow = |id: &str| {
        let has_every_variant = id.ends_with("/variants") || id.starts_with("gemm/f32/");
        (has_every_variant && !id.ends_with("alpha-zero-on-device")) || id.contains("/128x128x128/")
    };
    cases.retain(|case| is_product(case) && !is_slow(case.id()));
    let (coverage, types) = (Coverage::default(), ["f32", "f64", "f16", "bf16", "e4m3fnuz"]);
    let due = Vec::from_iter(BOTH.iter().flat_map(|name| types.map(|ty| format!("gemm/{name} for {ty}"))));
    coverage.expect(&due);
    for case in cases {
        pollster::block_on(case.run_into(&device, 0, &coverage)).map_err(|fault| format!("{}: {fault}", case.id()))?;
    }
    assert_eq!(Vec::from_iter(coverage.gaps(&device).into_iter().filter(|gap| gap.contains("vendor"))), [""; 0]);
    Ok(())
}

fn is_listed_last_and_not_loaded_before(device: Device) -> Result<(), Failed> {
    let mut square = Square::<f32>::new(&device)?;
    assert_eq!(square.run(|gemm| gemm)?, 8.0);
    assert!(!is_loaded()?);
    let listed = square.listed()?;
    assert!(is_loaded()? && names(&listed).ends_with(&BOTH.map(String::from)), "{listed:?}");
    assert_eq!((square.run(|gemm| gemm.alpha(2.0))?, launches()?), (16.0, 0));
    assert!(!Square::<f32>::new(&open(WITHOUT_MATRICES)?)?.listed()?.iter().any(Algorithm::uses_vendor_library));
    Ok(())
}

fn is_taken_when_tuned(device: Device) -> Result<(), Failed> {
    let mut square = Square::<f32>::new(&device)?;
    assert_eq!(names(&square.listed()?)[..3], [BOTH[0], BOTH[1], "direct"]);
    // Two of them are the known-answer test.
    assert_eq!((square.run(|gemm| gemm)?, launches()?), (8.0, 3));
    assert_eq!((square.run(|gemm| gemm.alpha(2.0).beta(3.0))?, launches()?), (40.0, 4));
    // That took two passes, which need workspace.
    assert_eq!((square.run(|gemm| gemm.alpha(2.0).beta(3.0).max_workspace(0))?, launches()?), (136.0, 4));
    // Tuning never timed a fused second pass.
    assert_eq!((square.run(|gemm| gemm.activation(wavelin::Activation::Relu))?, launches()?), (8.0, 4));
    Ok(())
}

fn two_passes_are_not_taken_unless_they_won_too(device: Device) -> Result<(), Failed> {
    let mut square = Square::<f32>::new(&device)?;
    assert_eq!((square.run(|gemm| gemm.alpha(2.0).beta(3.0))?, launches()?), (13.0, 0));
    assert_eq!((square.run(|gemm| gemm)?, launches()?), (8.0, 3));
    Ok(())
}

fn a_pinned_one_reports_its_workspace_and_its_reasons(device: Device) -> Result<(), Failed> {
    let (q, wide, layout) = (device.queue(), MatLayout::row_major(SIDE, 512), layout());
    let (ones, mut square) = (q.upload(&[1.0f32; 4096])?, Square::<f32>::new(&device)?);
    let deep = Gemm::new(ones.view(wide)?, ones.view(wide)?.t());
    let mut listed = deep.algorithms(&device, square.d.view_mut(layout)?)?;
    listed.retain(Algorithm::uses_vendor_library);
    assert_eq!(Vec::from_iter(listed.iter().map(Algorithm::workspace)), [4096, 4096 + 4 * SIDE * SIDE]);
    let frugal = deep.max_workspace(4095).algorithm(&listed[0]).run(q, square.d.view_mut(layout)?).unwrap_err();
    assert!(frugal.to_string().contains("needs 4096 bytes"), "{frugal}");
    let entries = ones.batch(layout, &[128, 0, 192])?;
    let scattered = Gemm::new(entries.clone(), entries).algorithm(&listed[0]);
    let error = scattered.run(q, q.zeros::<f32>(192)?.view_mut(layout.packed(3))?).unwrap_err();
    assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains("listed one by one"), "{error}");
    assert_eq!((square.value()?, launches()?), (-1.0, 0));
    Ok(())
}

fn is_barred<T: Element<Compute = f32>>(device: Device) -> Result<(), Failed> {
    let mut square = Square::<T>::new(&device)?;
    let vendor = square.listed()?.remove(0);
    let error = square.run(|gemm| gemm.algorithm(&vendor)).unwrap_err();
    assert!(error.to_string().contains("algorithm vendor failed its known-answer test"), "{error}");
    assert_eq!((square.value()?, square.run(|gemm| gemm)?, launches()?), (-1.0, 8.0, 2));
    Ok(())
}

/// Our own winner then takes the product.
fn is_passed_over(device: Device) -> Result<(), Failed> {
    let mut square = Square::<f32>::new(&device)?;
    assert_eq!(square.run(|gemm| gemm)?, 8.0);
    let listed = square.listed()?;
    assert!(listed[0].name() == "direct" && !listed.iter().any(Algorithm::uses_vendor_library), "{listed:?}");
    Ok(())
}

fn a_refusal_with_an_amax_keeps_the_device(device: Device) -> Result<(), Failed> {
    let (q, layout) = (device.queue(), layout());
    let (mut square, mut amax) = (Square::<f32>::new(&device)?, q.upload(&[99.0f32])?);
    let listed = square.listed()?;
    let ones = square.ones.view(layout)?;
    let pinned = Gemm::new(ones, ones).amax(&mut amax).algorithm(&listed[1]).run(q, square.d.view_mut(layout)?);
    assert_eq!((listed[1].name().as_str(), pinned.unwrap_err().kind()), (BOTH[1], ErrorKind::Unsupported));
    assert_eq!((square.value()?, q.read(&amax).wait()?[0]), (-1.0, 99.0));
    Gemm::new(ones, ones).amax(&mut amax).run(q, square.d.view_mut(layout)?)?;
    assert_eq!((square.value()?, q.read(&amax).wait()?[0], launches()?), (8.0, 8.0, 2));
    Ok(())
}

fn a_failed_launch_loses_the_device(device: Device) -> Result<(), Failed> {
    let mut square = Square::<f32>::new(&device)?;
    assert_eq!([square.run(|gemm| gemm), square.value()].map(|it| it.unwrap_err().kind()), [ErrorKind::DeviceLost; 2]);
    Ok(())
}

fn objects(printed: &str) -> Vec<Value> {
    printed.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

fn tune_and_replay_show_both_sides() -> Result<(), Failed> {
    let folder = tempfile::tempdir()?;
    let (file, log) = (folder.path().join("tuning.json"), folder.path().join("log"));
    let run = |flaw, arguments: &[&str]| {
        let mut command = wavelin(arguments.iter().chain(&["--device", "hip:0", "--seconds", "0.01"]));
        outcome(install(&mut command, flaw)?.env("WAVELIN_TUNING", &file))
    };
    let tune = |flaw| -> Result<_, Failed> {
        let (passed, printed) = run(flaw, &["tune", "16x16x16", "--type", "f32"])?;
        let stored = serde_json::from_slice::<Value>(&fs::read(&file)?)?["devices"][0]["gemm"].clone();
        let is_vendors = |winner: &Value| winner["variant"].as_str().is_some_and(|name| BOTH.contains(&name));
        Ok((passed, printed, Vec::from_iter(stored.as_array().ok_or("no winners")?.iter().map(is_vendors))))
    };
    let (passed, printed, stored) = tune("declines")?;
    assert!(passed && printed.contains("hipBLASLt has no kernel for it") && stored == [false], "{printed}");
    let (passed, printed, stored) = tune("")?;
    assert!(passed && printed.contains("; ours ") && printed.contains(" ms, vendor's "), "{printed}");
    // Its plain loops are far faster than kernels on fibers.
    assert_eq!(stored[..2], [false, true]);

    let square = "-m 16 -n 16 -k 16 --alpha 1 --beta 0";
    fs::write(&log, format!("rocblas-bench -f gemm -r f32_r {square}\nrocblas-bench -f gemm -r f32_c {square}\n"))?;
    let (passed, printed) = run("", &["replay", log.to_str().ok_or("an odd path")?, "--json"])?;
    let rows = objects(&printed);
    assert!(passed && rows[0]["algorithm"] == rows[0]["vendor"]["algorithm"], "{printed}");
    assert!(rows[0]["ours"]["us"].is_f64() && rows[0]["us"] == rows[0]["vendor"]["us"], "{printed}");
    assert!(rows[1]["us"] == rows[1]["ours"]["us"] && rows[1]["vendor"]["status"] == "declined", "{printed}");

    let (passed, printed, stored) = tune("wavers")?;
    assert!(!passed && printed.contains("a second run gave other bits") && stored == [false], "{printed}");
    Ok(())
}

fn is_left_alone(reason: &str, prepare: impl FnOnce(&mut Command) -> Result<(), Failed>) -> Result<(), Failed> {
    let mut command = wavelin(["check", "gemm/workspace-limit", "--device", "hip:0"]);
    prepare(command.env("WAVELIN_LOG", "wavelin=info"))?;
    let (passed, printed) = outcome(&mut command)?;
    assert!(passed && printed.contains(reason), "{printed}");
    Ok(())
}

pub fn trials() -> Vec<Trial> {
    let mut trials = vec![
        trial("suite", Some(""), &[], passes_the_suite),
        trial("recorded", Some(""), &[], is_recorded),
        trial("untuned", Some(""), &[], is_listed_last_and_not_loaded_before),
        trial("tuned", Some(""), TUNED, is_taken_when_tuned),
        trial("tuned-for-one-pass", Some(""), &["direct", "vendor"], two_passes_are_not_taken_unless_they_won_too),
        trial("pinned", Some(""), &[], a_pinned_one_reports_its_workspace_and_its_reasons),
        trial("absent", None, TUNED, is_passed_over),
        trial("declines", Some("declines"), TUNED, is_passed_over),
        trial("refuses", Some("refuses"), TUNED, is_passed_over),
        trial("refuses-with-amax", Some("refuses"), TUNED, a_refusal_with_an_amax_keeps_the_device),
        trial("fails", Some("fails"), TUNED, a_failed_launch_loses_the_device),
        trial("barred/sums-in-f16", Some("sums-in-f16"), TUNED, is_barred::<f16>),
        Trial::test("vendor/tune-and-replay", tune_and_replay_show_both_sides),
        Trial::test("vendor/turned-off", || {
            is_left_alone(
                "WAVELIN_VENDOR is 0",
                |command| Ok(_ = install(command, "fails")?.env("WAVELIN_VENDOR", "0")),
            )
        }),
        Trial::test("vendor/of-another-rocm", || {
            let stranger = build("hipblaslt-stranger", "extern \"C\" int hipInit(unsigned) { return 0; }")?;
            is_left_alone("belongs to another installation", |command| Ok(_ = command.env("HIP_PATH", stranger)))
        }),
    ];
    for flaw in ["wrong-corner", "reads-c", "narrows-inputs", "overruns"] {
        trials.push(trial(&format!("barred/{flaw}"), Some(flaw), TUNED, is_barred::<f32>));
    }
    trials
}
