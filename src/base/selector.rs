//! Which device to open.

use std::{fmt, str::FromStr};

use super::error::{Error, error};

/// A choice of device. It prints and parses as on the command line.
///
/// A named device that is absent is an error, never a fallback.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Selector {
    /// `auto`: the best GPU, or else the CPU. A software adapter does not count as a GPU.
    #[default]
    Auto,
    /// `gpu`: the best GPU.
    Gpu,
    /// `cpu`: the built-in CPU backend.
    Cpu,
    /// `hip`: the first HIP device, a discrete one if there is any.
    Hip,
    /// `hip:N`: the HIP device with this index.
    HipAt(usize),
    /// `wgpu`: the best wgpu adapter, a software one if there is no other.
    Wgpu,
    /// `wgpu:N`: the wgpu adapter with this index in [`Device::list`](crate::Device::list).
    WgpuAt(usize),
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.pad("auto"),
            Self::Gpu => f.pad("gpu"),
            Self::Cpu => f.pad("cpu"),
            Self::Hip => f.pad("hip"),
            Self::HipAt(index) => f.pad(&format!("hip:{index}")),
            Self::Wgpu => f.pad("wgpu"),
            Self::WgpuAt(index) => f.pad(&format!("wgpu:{index}")),
        }
    }
}

impl FromStr for Selector {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let lower = text.trim().to_ascii_lowercase();
        let selector = match lower.split_once(':') {
            None => {
                [Self::Auto, Self::Gpu, Self::Cpu, Self::Hip, Self::Wgpu].into_iter().find(|s| s.to_string() == lower)
            }
            Some(("hip", index)) => index.parse().ok().map(Self::HipAt),
            Some(("wgpu", index)) => index.parse().ok().map(Self::WgpuAt),
            Some(_) => None,
        };
        selector.ok_or_else(|| {
            error!(InvalidArgument, "`{text}` is not a device selector; use auto, gpu, cpu, hip, hip:N, wgpu or wgpu:N")
        })
    }
}
