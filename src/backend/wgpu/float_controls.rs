//! Whether a Vulkan driver offers to keep subnormals.

/// A version of SPIR-V, major first.
pub(super) type Version = (u8, u8);

/// The newest SPIR-V that the driver takes, if it says that it can keep subnormals.
#[cfg(any(windows, target_os = "linux", target_os = "android", target_os = "freebsd"))]
pub(super) fn offered(adapter: &wgpu::Adapter) -> Option<Version> {
    use ash::vk;

    // SAFETY: nothing is destroyed or changed through the handle.
    let adapter = unsafe { adapter.as_hal::<wgpu::hal::api::Vulkan>() }?;
    let instance = adapter.shared_instance();
    let version =
        match instance.instance_api_version().min(adapter.physical_device_capabilities().properties().api_version) {
            ..vk::API_VERSION_1_2 => return None,
            vk::API_VERSION_1_2..vk::API_VERSION_1_3 => (1, 5),
            _ => (1, 6),
        };
    let mut controls = vk::PhysicalDeviceFloatControlsProperties::default();
    let mut properties = vk::PhysicalDeviceProperties2::default().push_next(&mut controls);
    // SAFETY: the physical device is this instance's, and both have Vulkan 1.2, which has the call and the structure.
    unsafe { instance.raw_instance().get_physical_device_properties2(adapter.raw_physical_device(), &mut properties) };
    // A driver may insist on one mode for every width.
    let widths = [
        controls.shader_denorm_preserve_float16,
        controls.shader_denorm_preserve_float32,
        controls.shader_denorm_preserve_float64,
    ];
    (widths == [vk::TRUE; 3]).then_some(version)
}

/// wgpu has no Vulkan backend on these targets.
#[cfg(not(any(windows, target_os = "linux", target_os = "android", target_os = "freebsd")))]
pub(super) fn offered(_: &wgpu::Adapter) -> Option<Version> {
    None
}
