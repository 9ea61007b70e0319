//! One vendor's runtime, loaded once for the process, and the devices that it reports.

use std::ffi::{CStr, c_int};
use std::path::PathBuf;
use std::sync::LazyLock;

use bytemuck::Zeroable;

use super::compiler::Compiler;
use super::library::{self, Found, Part};
use super::raw::{self, AmdDevices, NvidiaDevices, NvidiaEdges, Platform, Properties, Runtime, Status};
use super::target::Target;
use crate::base::error::{Result, error};
use crate::tuning::Class;

/// The GPUs that are part of a small processor. ROCm 6.0 and 6.1 report none as integrated.
const INTEGRATED: [&str; 12] = [
    "gfx902", "gfx909", "gfx90c", "gfx1013", "gfx1033", "gfx1035", "gfx1036", "gfx1103", "gfx1150", "gfx1151",
    "gfx1152", "gfx1153",
];

pub(super) enum Devices {
    Amd(AmdDevices),
    Nvidia(NvidiaDevices),
}

impl Devices {
    /// Runs `calls`, and clears any error that they leave as the thread's last. ROCm 7 would keep it until the
    /// program around us asks, and that program would take it for its own.
    pub fn discreetly(&self, calls: impl FnOnce() -> Status) -> Status {
        let Self::Amd(amd) = self else { return calls() };
        // SAFETY: neither takes an argument.
        unsafe {
            let (before, status) = ((amd.last_error)(), calls());
            if (amd.last_error)() != before {
                (amd.take_last_error)();
            }
            status
        }
    }
}

pub(super) struct Driver {
    pub api: Runtime,
    pub devices: Devices,
    pub edges: Option<NvidiaEdges>,
    pub compiler: Compiler,
    pub count: c_int,
    /// The runtime's version, as it gives it.
    pub release: i32,
    /// Where the libraries that go with the runtime are sought.
    pub folders: Vec<PathBuf>,
}

/// One device, before it is opened.
#[derive(Clone)]
pub(super) struct Card {
    pub handle: c_int,
    pub name: String,
    pub target: Target,
    pub units: u64,
    pub memory: u64,
    pub is_integrated: bool,
}

impl Card {
    pub fn class(&self) -> Class {
        let architecture = self.target.architecture();
        // An MI300A shares its memory with the host, and even one die of it is anything but small.
        let is_small = (self.is_integrated && !architecture.starts_with("gfx94")) || INTEGRATED.contains(&architecture);
        if is_small { Class::Integrated } else { Class::Discrete }
    }

    /// A stand-in, to compile for a target with no card. A product that fills any card gets the same kernel
    /// whatever the count of units is.
    #[cfg(any(test, feature = "cli"))]
    pub fn absent(target: Target) -> Self {
        Self { handle: 0, name: String::new(), target, units: 64, memory: 0, is_integrated: false }
    }
}

/// A status as a `Result`. Anything but exhausted memory leaves the stream's state unknown.
pub(super) fn check(what: &str, status: Status) -> Result<()> {
    match status {
        raw::SUCCESS => Ok(()),
        raw::OUT_OF_MEMORY => Err(error!(OutOfMemory, "{what}: the device is out of memory")),
        _ if raw::GPU_FAULTS.contains(&status) => Err(error!(
            DeviceLost,
            "{what} failed with driver error {status}, a GPU fault that outlasts reopening the device; restart the program"
        )),
        _ => Err(error!(DeviceLost, "{what} failed with driver error {status}")),
    }
}

fn text(bytes: &[u8]) -> String {
    CStr::from_bytes_until_nul(bytes).unwrap_or_default().to_string_lossy().into_owned()
}

impl Driver {
    /// The vendor's driver, if it has a device and a compiler, or else why not.
    pub fn get(platform: Platform) -> Result<&'static Self, String> {
        static AMD: LazyLock<Result<Driver, String>> = LazyLock::new(|| Driver::load(Platform::Amd));
        static NVIDIA: LazyLock<Result<Driver, String>> = LazyLock::new(|| Driver::load(Platform::Nvidia));
        let (driver, name) = if platform == Platform::Amd { (&*AMD, "ROCm") } else { (&*NVIDIA, "CUDA") };
        driver.as_ref().map_err(|why| format!("{name}: {why}"))
    }

    pub fn platform(&self) -> Platform {
        if matches!(self.devices, Devices::Amd(_)) { Platform::Amd } else { Platform::Nvidia }
    }

    /// Each generation of the runtime in turn, since a newer one may have dropped the card or lack its compiler.
    fn load(platform: Platform) -> Result<Self, String> {
        if !cfg!(target_pointer_width = "64") {
            return Err("it needs a 64-bit program".into());
        }
        let folders = library::folders(platform);
        #[cfg(feature = "hip-link")]
        if platform == Platform::Amd {
            return Self::start(platform, Runtime::linked(), Devices::Amd(AmdDevices::linked()), folders);
        }
        let (mut tried, mut reasons) = (Vec::new(), Vec::new());
        loop {
            let found =
                match library::find(platform, Part::Runtime, &folders, |name| !tried.iter().any(|it| it == name)) {
                    Ok(found) => found,
                    Err(why) if reasons.is_empty() => return Err(why),
                    Err(_) => break,
                };
            match Self::of(platform, &found, &folders) {
                Ok(driver) => return Ok(driver),
                Err(why) if reasons.is_empty() => reasons.push(why),
                Err(why) => reasons.push(format!("as for {}, {why}", found.name)),
            }
            // The program's own streams and buffers would mean nothing to another runtime.
            if found.was_loaded {
                break;
            }
            tried.push(found.name);
        }
        Err(reasons.join("; "))
    }

    fn of(platform: Platform, found: &Found, folders: &[PathBuf]) -> Result<Self, String> {
        // SAFETY: the library has the vendor's name, and is never unloaded.
        let tables = || unsafe {
            let devices = match platform {
                Platform::Amd => Devices::Amd(AmdDevices::load(found.library, platform)?),
                Platform::Nvidia => Devices::Nvidia(NvidiaDevices::load(found.library, platform)?),
            };
            Ok((Runtime::load(found.library, platform)?, devices))
        };
        let (api, devices) = tables().map_err(|why: String| format!("the runtime is unusable: {why}"))?;
        // A ROCm that the program brought along has its compiler beside it.
        let beside = (found.was_loaded && platform == Platform::Amd).then(|| library::folder_of(api.init as _));
        let folders = beside.flatten().into_iter().chain(folders.iter().cloned()).collect();
        // SAFETY: as for the other tables.
        let edges = unsafe { NvidiaEdges::load(found.library, platform) }.ok();
        Ok(Self { edges, ..Self::start(platform, api, devices, folders)? })
    }

    fn start(platform: Platform, api: Runtime, devices: Devices, folders: Vec<PathBuf>) -> Result<Self, String> {
        let (mut count, mut release) = (0, 0);
        // SAFETY: each call fills one integer.
        let status = devices.discreetly(|| unsafe {
            let statuses = [(api.init)(0), (api.device_count)(&mut count), (api.version)(&mut release)];
            statuses.into_iter().find(|&status| status != raw::SUCCESS).unwrap_or(raw::SUCCESS)
        });
        match status {
            raw::SUCCESS if count > 0 => {}
            raw::SUCCESS | raw::NO_DEVICE => return Err("it is installed, but finds no GPU".into()),
            status => return Err(format!("it is installed, but fails to start with driver error {status}")),
        }
        let compiler = Compiler::load(platform, release, &folders)?;
        Ok(Self { api, devices, edges: None, count, compiler, release, folders })
    }

    pub fn describe(&self, ordinal: c_int) -> Result<Card> {
        let ask = |status| check("describing the device", status);
        let mut handle = ordinal;
        let (target, units, is_integrated) = match &self.devices {
            Devices::Amd(amd) => {
                let mut found = Properties::zeroed();
                // SAFETY: `Properties` has the size of the struct that this versioned symbol fills.
                ask(unsafe { (amd.properties)(&mut found, ordinal) })?;
                let (name, wave) = (text(&found.target), found.wave as u64);
                (
                    Target { platform: Platform::Amd, name, wave, shared_bytes: found.shared_bytes },
                    found.units as u64,
                    found.integrated != 0,
                )
            }
            Devices::Nvidia(nvidia) => {
                // SAFETY: it fills one integer.
                ask(unsafe { (nvidia.device)(&mut handle, ordinal) })?;
                let attribute = |which| {
                    let mut value = 0;
                    // SAFETY: it fills one integer.
                    ask(unsafe { (nvidia.attribute)(&mut value, which, handle) }).map(|()| value as u64)
                };
                let name = format!(
                    "sm_{}{}",
                    attribute(raw::CU_COMPUTE_CAPABILITY_MAJOR)?,
                    attribute(raw::CU_COMPUTE_CAPABILITY_MINOR)?
                );
                let shared_bytes = attribute(raw::CU_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
                (
                    Target { platform: Platform::Nvidia, name, wave: 32, shared_bytes },
                    attribute(raw::CU_MULTIPROCESSOR_COUNT)?,
                    false,
                )
            }
        };
        let (mut name, mut memory) = ([0u8; 256], 0);
        // SAFETY: the length given leaves the name's last byte zero.
        unsafe {
            ask((self.api.device_name)(name.as_mut_ptr().cast(), name.len() as c_int - 1, handle))?;
            ask((self.api.device_memory)(&mut memory, handle))?;
        }
        Ok(Card { handle, name: text(&name), target, units: units.max(1), memory: memory as u64, is_integrated })
    }
}

#[test]
fn only_a_small_processors_gpu_counts_as_integrated() {
    let class = |name: &str, units, is_integrated| {
        let target = Target { platform: Platform::Amd, name: name.into(), wave: 64, shared_bytes: 0 };
        Card { units, is_integrated, ..Card::absent(target) }.class()
    };
    assert_eq!([38, 228].map(|units| class("gfx942:sramecc+:xnack-", units, true)), [Class::Discrete; 2]);
    assert_eq!([true, false].map(|is_reported| class("gfx1103", 6, is_reported)), [Class::Integrated; 2]);
    assert_eq!([true, false].map(|it| class("gfx1100", 48, it)), [Class::Integrated, Class::Discrete]);
}
