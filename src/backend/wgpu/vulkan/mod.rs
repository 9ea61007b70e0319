//! What a Vulkan driver offers that wgpu does not pass on.

#[cfg(any(windows, target_os = "linux", target_os = "android", target_os = "freebsd"))]
mod driver;

/// wgpu has no Vulkan backend on these targets.
#[cfg(not(any(windows, target_os = "linux", target_os = "android", target_os = "freebsd")))]
mod driver {
    pub fn extras(_: &wgpu::Adapter) -> Option<super::Extras> {
        None
    }

    pub fn has_bf16(_: &wgpu::Device) -> bool {
        false
    }

    pub fn open_with_bf16(_: &wgpu::Adapter, _: &wgpu::DeviceDescriptor) -> super::Opened {
        Err("wgpu has no Vulkan backend here".into())
    }
}

pub(super) use driver::{extras, has_bf16, open_with_bf16};

/// A version of SPIR-V, major first.
pub(super) type Version = (u8, u8);

type Opened = Result<(wgpu::Device, wgpu::Queue), String>;

/// What a driver with Vulkan 1.2 or later says of itself.
#[derive(Clone, Debug)]
pub(super) struct Extras {
    /// The newest that it takes.
    pub spirv: Version,
    /// Whether it can keep subnormals in floats of every width.
    pub keeps_subnormals: bool,
    /// Whether it has an instruction for dot products of signed with unsigned bytes.
    pub has_mixed_dots: bool,
    /// The m, n and k of a subgroup's matrices of bf16 with f32 sums.
    pub bf16_shapes: Vec<[u32; 3]>,
    /// The same for signed bytes with i32 sums.
    pub int8_shapes: Vec<[u32; 3]>,
}
