//! Compiled kernels do not pile up in memory, and are private on disk.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use libtest_mimic::{Failed, Trial};
use wavelin::{
    Buffer, Device, Element, F8E4M3, F8E4M3Fnuz, F8E5M2, F8E5M2Fnuz, Gemm, MatLayout, Queue, Result, Selector, bf16,
    f16,
};

use crate::injector::{Fault, Injector};
use crate::{CHILD, is_child};

pub fn trials(name: &str, selector: Selector, injector: Injector) -> Vec<Trial> {
    let [evicting, private] = ["evicted", "private-on-disk"].map(|case| format!("{name}/kernels/{case}"));
    let mut trials = vec![
        Trial::test(evicting.clone(), move || evicted(&evicting, selector, injector)),
        Trial::test(private.clone(), move || private_on_disk(&private, selector)),
    ];
    if selector == Selector::Wgpu {
        trials.push(Trial::test("wgpu/kernels/bounded-by-default", move || bounded_by_default(injector)));
    }
    trials
}

/// Runs one trial in a process of its own, after a line of shell.
fn alone(trial: &str, setup: &str) -> Result<(), Failed> {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("{setup}; exec \"$0\" --exact {trial}")]).arg(env::current_exe()?);
    let output = shell.env(CHILD, "1").output()?;
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    if output.status.success() && printed.contains(" 1 passed") { Ok(()) } else { Err(printed.into()) }
}

/// Adds 4 to each sum, through a kernel for the type.
fn add<T: Element<Compute = f32>>(q: &Queue, sums: &mut Buffer<f32>) -> Result<()> {
    let (mut ones, layout) = (q.zeros::<T>(4)?, MatLayout::row_major(1, 4));
    q.convert(1.0, &q.upload(&[1.0f32; 4])?, &mut ones)?;
    Gemm::new(ones.view(layout)?, ones.view(layout)?.t()).beta(1.0).run(q, sums.view_mut(MatLayout::row_major(1, 1))?)
}

type Add = fn(&Queue, &mut Buffer<f32>) -> Result<()>;

const ADDS: [Add; 7] =
    [add::<f32>, add::<f16>, add::<bf16>, add::<F8E4M3>, add::<F8E5M2>, add::<F8E4M3Fnuz>, add::<F8E5M2Fnuz>];

/// With room for six.
fn evicted(trial: &str, selector: Selector, injector: Injector) -> Result<(), Failed> {
    if !is_child() {
        return alone(trial, "export WAVELIN_MAX_KERNELS=6");
    }
    let device = Device::open_with(selector).wait()?;
    let (q, mut sums) = (device.queue(), device.queue().zeros::<f32>(1)?);
    // Nothing is waited for, so kernels are evicted while their launches are still enqueued.
    ADDS.iter().chain(&ADDS).try_for_each(|add| add(q, &mut sums))?;
    assert_eq!(q.read(&sums).wait()?, [56.0]);
    // On wgpu, one more stamps the device's work.
    let (kept, loader) =
        if selector == Selector::Wgpu { (7, "vkCreateComputePipelines") } else { (6, "hipModuleLoadData") };
    assert_eq!(injector.live_kernels(), kept);
    // Those in use stay.
    ADDS[..2].iter().try_for_each(|add| add(q, &mut sums))?;
    injector.arm(loader, 0, Fault::Exhausted);
    let outcome = ADDS[..2].iter().cycle().take(20).try_for_each(|add| add(q, &mut sums));
    assert!(!injector.lift());
    assert_eq!(outcome.and_then(|()| q.read(&sums).wait())?, [144.0]);
    Ok(())
}

/// 70 kernels: seven types of input by five of output by two directions.
fn bounded_by_default(injector: Injector) -> Result<(), Failed> {
    fn products<A: Element<Compute = f32>, D: Element<Compute = f32>>(device: &Device) -> Result<()> {
        let (q, square) = (device.queue(), MatLayout::row_major(16, 16));
        let (a, mut d) = (q.zeros::<A>(256)?, q.zeros::<D>(256)?);
        for b in [a.view(square)?, a.view(square)?.t()] {
            let gemm = Gemm::new(a.view(square)?, b);
            let algorithms = gemm.algorithms(device, d.view_mut(square)?)?;
            let stream = algorithms.iter().find(|it| it.name() == "stream").expect("every wgpu device has it");
            gemm.algorithm(stream).prepare(device, d.view_mut(square)?)?;
        }
        Ok(())
    }
    let device = Device::open_with(Selector::Wgpu).wait()?;
    macro_rules! pairs {
        ($($a:ty),+) => {$(
            products::<$a, f32>(&device)?;
            products::<$a, f16>(&device)?;
            products::<$a, bf16>(&device)?;
            products::<$a, F8E4M3>(&device)?;
            products::<$a, F8E5M2>(&device)?;
        )+};
    }
    pairs!(f32, f16, bf16, F8E4M3, F8E5M2, F8E4M3Fnuz, F8E5M2Fnuz);
    device.queue().finish().wait()?;
    // One more stamps the device's work.
    assert_eq!(injector.live_kernels(), 64 + 1);
    Ok(())
}

/// Under a umask that lets the group write, and again with the folder left open.
fn private_on_disk(trial: &str, selector: Selector) -> Result<(), Failed> {
    if is_child() {
        return Ok(Device::open_with(selector).wait()?.queue().full(4, 1.0f32).map(drop)?);
    }
    let (home, mode) =
        (tempfile::tempdir()?, |path: &Path| fs::metadata(path).map(|it| it.permissions().mode() & 0o777));
    let folder = home.path().join("wavelin");
    for _ in 0..2 {
        alone(
            trial,
            &format!("umask 002; unset WAVELIN_CACHE_DIR; export XDG_CACHE_HOME='{}'", home.path().display()),
        )?;
        let entry = folder.read_dir()?.next().ok_or("nothing was cached")??.path();
        assert_eq!([mode(&folder)?, mode(&entry)?], [0o700, 0o600]);
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o775))?;
        fs::set_permissions(&entry, fs::Permissions::from_mode(0o664))?;
    }
    Ok(())
}
