//! One vendor's runtime, loaded once for the process, and the devices that it reports.

use std::ffi::{CStr, c_int};
use std::sync::LazyLock;

use bytemuck::Zeroable;

use super::compiler::Compiler;
use super::library::{self, Part};
use super::raw::{self, AmdDevices, NvidiaDevices, Platform, Properties, Runtime, Status};
use super::target::Target;
use crate::base::error::{Result, error};

pub(super) enum Devices {
    Amd(AmdDevices),
    Nvidia(NvidiaDevices),
}

pub(super) struct Driver {
    pub api: Runtime,
    pub devices: Devices,
    pub compiler: Compiler,
    pub count: c_int,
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

    fn tables(platform: Platform) -> Result<(Runtime, Devices), String> {
        #[cfg(feature = "hip-link")]
        if platform == Platform::Amd {
            return Ok((Runtime::linked(), Devices::Amd(AmdDevices::linked())));
        }
        let library = library::open(platform, Part::Runtime, &library::folders(platform), |_| true)?;
        // SAFETY: the library has the vendor's name, and is never unloaded.
        let tables = || unsafe {
            let devices = match platform {
                Platform::Amd => Devices::Amd(AmdDevices::load(library, platform)?),
                Platform::Nvidia => Devices::Nvidia(NvidiaDevices::load(library, platform)?),
            };
            Ok((Runtime::load(library, platform)?, devices))
        };
        tables().map_err(|why: String| format!("the runtime is unusable: {why}"))
    }

    fn load(platform: Platform) -> Result<Self, String> {
        if !cfg!(target_pointer_width = "64") {
            return Err("it needs a 64-bit program".into());
        }
        let (api, devices) = Self::tables(platform)?;
        let (mut count, mut release) = (0, 0);
        // SAFETY: each call fills one integer.
        let statuses = unsafe { [(api.init)(0), (api.device_count)(&mut count), (api.version)(&mut release)] };
        match statuses.into_iter().find(|&status| status != raw::SUCCESS) {
            None if count > 0 => {}
            None | Some(raw::NO_DEVICE) => return Err("it is installed, but finds no GPU".into()),
            Some(status) => return Err(format!("it is installed, but fails to start with driver error {status}")),
        }
        Ok(Self { api, devices, count, compiler: Compiler::load(platform, release, &library::folders(platform))? })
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
