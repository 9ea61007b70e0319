//! The calls that reach the Vulkan driver past wgpu.

use std::ffi::{CStr, c_void};
use std::ptr;

use ash::{khr, vk};
use wgpu::hal::api::Vulkan;
use wgpu::hal::vulkan::{Adapter, CreateDeviceCallbackArgs};

use super::{Extras, Opened};

// ash 0.38 is older than this extension, so its names are declared here.
const BF16_EXTENSION: &CStr = c"VK_KHR_shader_bfloat16";
const BF16_FEATURES: vk::StructureType = vk::StructureType::from_raw(1_000_141_000);
const BF16: vk::ComponentTypeKHR = vk::ComponentTypeKHR::from_raw(1_000_141_000);

/// `VkPhysicalDeviceShaderBfloat16FeaturesKHR`.
#[repr(C)]
struct Bf16Features {
    structure: vk::StructureType,
    next: *mut c_void,
    scalars: vk::Bool32,
    dot_products: vk::Bool32,
    matrices: vk::Bool32,
}

// SAFETY: it has the layout of Vulkan's structure, which extends this one.
unsafe impl vk::ExtendsPhysicalDeviceFeatures2 for Bf16Features {}

impl Bf16Features {
    /// With the two features that a matrix kernel needs set to `value`.
    fn new(value: vk::Bool32) -> Self {
        Self {
            structure: BF16_FEATURES,
            next: ptr::null_mut(),
            scalars: value,
            dot_products: vk::FALSE,
            matrices: value,
        }
    }
}

pub fn extras(adapter: &wgpu::Adapter) -> Option<Extras> {
    // SAFETY: nothing is destroyed or changed through the handle.
    let adapter = unsafe { adapter.as_hal::<Vulkan>() }?;
    let instance = adapter.shared_instance();
    let version = instance.instance_api_version().min(adapter.physical_device_capabilities().properties().api_version);
    let spirv = match version {
        ..vk::API_VERSION_1_2 => return None,
        vk::API_VERSION_1_2..vk::API_VERSION_1_3 => (1, 5),
        _ => (1, 6),
    };
    let mut controls = vk::PhysicalDeviceFloatControlsProperties::default();
    let mut dots = vk::PhysicalDeviceShaderIntegerDotProductProperties::default();
    let mut properties = vk::PhysicalDeviceProperties2::default().push_next(&mut controls);
    if version >= vk::API_VERSION_1_3 {
        properties = properties.push_next(&mut dots);
    }
    // SAFETY: the physical device is this instance's, and both have a Vulkan with the call and these structures.
    unsafe { instance.raw_instance().get_physical_device_properties2(adapter.raw_physical_device(), &mut properties) };
    // A driver may insist on one mode for every width.
    let widths = [
        controls.shader_denorm_preserve_float16,
        controls.shader_denorm_preserve_float32,
        controls.shader_denorm_preserve_float64,
    ];
    let bf16_shapes = bf16_shapes(&adapter).unwrap_or_else(|cause| {
        log::debug!("an adapter has no matrices of bf16: {cause}");
        Vec::new()
    });
    let int8_shapes = int8_shapes(&adapter).unwrap_or_else(|cause| {
        log::debug!("an adapter has no matrices of int8: {cause}");
        Vec::new()
    });
    let has_mixed_dots = dots.integer_dot_product4x8_bit_packed_mixed_signedness_accelerated == vk::TRUE;
    Some(Extras { spirv, keeps_subnormals: widths == [vk::TRUE; 3], has_mixed_dots, bf16_shapes, int8_shapes })
}

/// For an adapter with Vulkan 1.2, and a structure of features that it has.
fn query(adapter: &Adapter, offered: &mut impl vk::ExtendsPhysicalDeviceFeatures2) {
    let mut features = vk::PhysicalDeviceFeatures2::default().push_next(offered);
    let instance = adapter.shared_instance().raw_instance();
    // SAFETY: the physical device is this instance's, Vulkan 1.2 has the call, and the caller checked for the structure.
    unsafe { instance.get_physical_device_features2(adapter.raw_physical_device(), &mut features) };
}

fn require(adapter: &Adapter, extension: &CStr) -> Result<(), String> {
    let is_offered = adapter.physical_device_capabilities().supports_extension(extension);
    if is_offered { Ok(()) } else { Err(format!("its driver lacks {extension:?}")) }
}

/// The m, n and k of a subgroup's matrices of these types.
fn shapes(adapter: &Adapter, input: vk::ComponentTypeKHR, sums: vk::ComponentTypeKHR) -> Result<Vec<[u32; 3]>, String> {
    require(adapter, khr::cooperative_matrix::NAME)?;
    let instance = adapter.shared_instance();
    let extension = khr::cooperative_matrix::Instance::new(instance.entry(), instance.raw_instance());
    // SAFETY: the physical device is this instance's, and has the extension.
    let listed = unsafe { extension.get_physical_device_cooperative_matrix_properties(adapter.raw_physical_device()) }
        .map_err(|cause| format!("its driver does not list its matrices: {cause:?}"))?;
    let wanted = listed.iter().filter(|it| {
        (it.scope, it.saturating_accumulation) == (vk::ScopeKHR::SUBGROUP, vk::FALSE)
            && [it.a_type, it.b_type, it.c_type, it.result_type] == [input, input, sums, sums]
    });
    Ok(wanted.map(|it| [it.m_size, it.n_size, it.k_size]).collect())
}

fn bf16_shapes(adapter: &Adapter) -> Result<Vec<[u32; 3]>, String> {
    require(adapter, BF16_EXTENSION)?;
    let mut offered = Bf16Features::new(vk::FALSE);
    query(adapter, &mut offered);
    if [offered.scalars, offered.matrices] != [vk::TRUE; 2] {
        return Err("its driver lacks shaderBFloat16Type or shaderBFloat16CooperativeMatrix".into());
    }
    shapes(adapter, BF16, vk::ComponentTypeKHR::FLOAT32)
}

/// wgpu enables shaderInt8 wherever it is offered.
fn int8_shapes(adapter: &Adapter) -> Result<Vec<[u32; 3]>, String> {
    let mut offered = vk::PhysicalDeviceShaderFloat16Int8Features::default();
    query(adapter, &mut offered);
    if offered.shader_int8 != vk::TRUE {
        return Err("its driver lacks shaderInt8".into());
    }
    shapes(adapter, vk::ComponentTypeKHR::SINT8, vk::ComponentTypeKHR::SINT32)
}

/// Whether the device was opened with the extension for bf16. Vulkan cannot be asked for a device's features.
pub fn has_bf16(device: &wgpu::Device) -> bool {
    // SAFETY: nothing is destroyed or changed through the handle.
    unsafe { device.as_hal::<Vulkan>() }.is_some_and(|it| it.enabled_device_extensions().contains(&BF16_EXTENSION))
}

/// `request_device`, with matrices of bf16 as well.
pub fn open_with_bf16(adapter: &wgpu::Adapter, descriptor: &wgpu::DeviceDescriptor) -> Opened {
    let (features, limits) = (descriptor.required_features, &descriptor.required_limits);
    // wgpu checks nothing on this path, and panics if the driver refuses a feature.
    let is_offered = adapter.features().contains(features)
        && limits.check_limits(&adapter.limits())
        && extras(adapter).is_some_and(|it| !it.bf16_shapes.is_empty());
    // SAFETY: nothing is destroyed through the handle.
    let raw = unsafe { adapter.as_hal::<Vulkan>() }.filter(|_| is_offered).ok_or("the adapter does not offer that")?;
    let mut wanted = Bf16Features::new(vk::TRUE);
    let wanted = &mut wanted;
    let amend = Box::new(move |arguments: CreateDeviceCallbackArgs<'_, '_, '_>| {
        arguments.extensions.push(BF16_EXTENSION);
        wanted.next = arguments.create_info.p_next.cast_mut();
        arguments.create_info.p_next = ptr::from_mut(wanted).cast();
    });
    // SAFETY: `is_offered` covers the features, the limits and the extension. The callback only adds, and `wanted`
    // outlives the call.
    let opened = unsafe { raw.open_with_callback(features, limits, &descriptor.memory_hints, Some(amend)) };
    drop(raw);
    // SAFETY: the device was opened from this adapter, with the descriptor's features and limits.
    unsafe { adapter.create_device_from_hal(opened.map_err(|cause| cause.to_string())?, descriptor) }
        .map_err(|cause| cause.to_string())
}
