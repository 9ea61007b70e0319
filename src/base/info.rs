//! What a device says about itself.

use std::fmt;

use super::element::ElementType;
use super::selector::Selector;

/// The implementation that drives a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BackendKind {
    /// HIP kernels.
    Hip,
    /// WGSL kernels on wgpu.
    Wgpu,
    /// Plain Rust on the host.
    Cpu,
}

impl fmt::Display for BackendKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Hip => "hip",
            Self::Wgpu => "wgpu",
            Self::Cpu => "cpu",
        })
    }
}

/// A description of one device.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The selector that opens exactly this device, or `wgpu` for an adopted wgpu one.
    pub selector: Selector,
    /// The backend that drives it.
    pub backend: BackendKind,
    /// The model, as its driver names it.
    pub name: String,
    /// The API, driver and version.
    pub driver: String,
    /// False for the CPU backend and for a software adapter.
    pub is_gpu: bool,
    /// The element types that routines accept.
    pub types: Vec<ElementType>,
    /// The types that the device multiplies as they are, without widening them first.
    pub native_types: Vec<ElementType>,
    /// Whether the terms and sums of dense products and dots are sure to keep subnormal numbers. If not, those may count as zero there.
    /// Every other routine, and a product's epilogue, keeps them on every device.
    pub keeps_subnormals: bool,
    /// The kernels it offers beyond the baseline ones, for people to read.
    pub fast_paths: Vec<String>,
    /// What the built-in choice of kernels rests on here, for people to read.
    pub tuning: String,
    /// The size of the largest buffer.
    pub max_buffer_bytes: u64,
    /// The most that a view may span in one launch. Dense routines split larger work.
    pub max_view_bytes: u64,
}

impl fmt::Display for DeviceInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}, {})", self.name, self.selector, self.driver)
    }
}

/// A backend that offers no device on this machine, or one device that it cannot drive.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Unavailable {
    /// Which backend.
    pub backend: BackendKind,
    /// Why.
    pub reason: String,
}

/// What [`Device::list`](crate::Device::list) found.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DeviceList {
    /// Every device, backend by backend in the order of preference.
    pub devices: Vec<DeviceInfo>,
    /// Every backend without one, and every device that cannot be used.
    pub unavailable: Vec<Unavailable>,
}
