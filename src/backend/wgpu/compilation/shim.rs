//! One of Mesa's Vulkan drivers on a GPU that is not there.
//!
//! A shim answers in place of the kernel's driver, so pipelines are compiled as on the real chip, and nothing runs.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::listing::{Driver, Listing};
use crate::backend::Backend;
use crate::backend::wgpu::adapter::Profile;
use crate::backend::wgpu::bind::Bound;
use crate::backend::wgpu::{Wgpu, describe, open};
use crate::base::selector::Selector;
use crate::op::{Capabilities, Cost, Grid, Kernel, Launch};

/// Set only under the shim. It names the file that takes the process's standard error, where drivers report.
const LOG: &str = "WAVELIN_TEST_DRIVER_LOG";

/// The one file of a folder whose name starts so.
fn file_in(folder: &Path, start: &str) -> Option<PathBuf> {
    let mut entries = fs::read_dir(folder).ok()?.flatten();
    entries.find(|entry| entry.file_name().to_string_lossy().starts_with(start)).map(|entry| entry.path())
}

/// This program under a shim. Mesa comes with a C library newer than the system's, so that library's loader starts it.
fn command(driver: Driver) -> Command {
    let root = PathBuf::from(env::var_os("WAVELIN_TEST_MESA").expect("scripts/test sets WAVELIN_TEST_MESA"));
    let libraries = root.join(format!("usr/lib/{}-linux-gnu", env::consts::ARCH));
    let find = |folder: &Path, start| file_in(folder, start).unwrap_or_else(|| panic!("{folder:?} has no {start}"));
    let (shim, manifest, variables) = match driver {
        Driver::Radv(chip) => {
            ("libamdgpu_noop", "radeon_icd", vec![("AMDGPU_GPU_ID", chip), ("RADV_DEBUG", "cs,asm,shaderstats")])
        }
        Driver::Asahi => ("libasahi_noop", "asahi_icd", vec![("AGX_MESA_DEBUG", "shaderdb")]),
    };
    let mut command = Command::new(find(&libraries, "ld-linux"));
    command.arg("--library-path").arg(&libraries).arg("--preload").arg(find(&libraries, shim));
    // Nothing is inherited, so the kernels are those that a user gets, and no cache spares the compiler.
    command.arg(env::current_exe().unwrap()).env_clear().envs(variables);
    command.env("VK_DRIVER_FILES", find(&root.join("usr/share/vulkan/icd.d"), manifest));
    command.envs([
        ("VK_LOADER_LAYERS_DISABLE", "~all~"),
        ("MESA_SHADER_CACHE_DISABLE", "true"),
        ("WAVELIN_CACHE_DIR", ""),
    ]);
    command.envs(env::vars_os().filter(|(name, _)| name == "WAVELIN_TEST_ALL"));
    command
}

/// Runs the test of this name again in a process that has the driver. There, it calls `check`, on a device that
/// is held to `shared` bytes of shared memory.
pub(super) fn enter(test: &str, driver: Driver, shared: Option<u32>, check: impl FnOnce(&Shimmed)) {
    if let Some(log) = env::var_os(LOG) {
        return check(&Shimmed::open(driver, shared, log.into()));
    }
    let log = tempfile::NamedTempFile::new().unwrap();
    // Opened to append, so that the file can be emptied before each kernel.
    let (mut command, errors) = (command(driver), File::options().append(true).open(&log).unwrap());
    command.args([test, "--exact", "--ignored", "--show-output"]).env(LOG, log.path()).stderr(errors);
    let output = command.output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    // The harness's own summary would be counted twice.
    said.lines().filter(|line| !line.starts_with("test result:")).for_each(|line| println!("{line}"));
    if !said.contains("test result: ok. 1 passed") {
        let reported = fs::read_to_string(log.path()).unwrap();
        let last = Vec::from_iter(reported.lines().rev().take(10));
        panic!("{driver:?}: {}. The driver's last lines, newest first:\n{}", output.status, last.join("\n"));
    }
}

pub(super) struct Shimmed {
    driver: Driver,
    backend: Wgpu,
    log: PathBuf,
}

impl Shimmed {
    /// As a device is opened, but with no known answer asked of it.
    fn open(driver: Driver, shared: Option<u32>, log: PathBuf) -> Self {
        let adapters = pollster::block_on(open::instance().enumerate_adapters(wgpu::Backends::VULKAN));
        let [adapter] = &adapters[..] else { panic!("{driver:?} offers {} adapters", adapters.len()) };
        let mut profile = Profile::of(adapter);
        let offered = &mut profile.limits.max_compute_workgroup_storage_size;
        *offered = shared.unwrap_or(*offered);
        let info = describe::describe(Selector::Wgpu, &adapter.get_info(), &profile);
        println!("{}, {}", info.name, info.driver);
        let context = pollster::block_on(open::connect(adapter.clone(), profile.clone())).unwrap();
        Self { driver, backend: Wgpu::new(context, info, profile).unwrap(), log }
    }

    pub fn name(&self) -> &str {
        &self.backend.info.name
    }

    pub fn capabilities(&self) -> &Capabilities {
        &self.backend.capabilities
    }

    /// Makes the pipeline that a launch of this kernel would. The device must not have it yet.
    pub fn compile(&self, kernel: &Kernel) -> Listing {
        let Wgpu { context, limits, spares, pipelines, .. } = &self.backend;
        let grid = Grid { groups: 1, cost: Cost::default() };
        let launch = Launch { kernel: kernel.clone(), grid, parameters: kernel.parameters() };
        fs::write(&self.log, "").unwrap();
        let bound = Bound::new(&launch, limits, spares, &|bytes| self.backend.allocate(bytes));
        let compiled = bound.and_then(|bound| pipelines.get(context, kernel, &bound));
        compiled.unwrap_or_else(|error| panic!("{kernel:?}: {error}"));
        let report = fs::read_to_string(&self.log).unwrap();
        Listing::read(self.driver, &report).unwrap_or_else(|| panic!("{kernel:?}: the driver reported no figures"))
    }
}
