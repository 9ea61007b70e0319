//! Finding adapters, and deciding what to ask of each.

use std::env;
use std::sync::OnceLock;

use wgpu::{CooperativeScalarType, DeviceType, Features};

use super::fault::Context;
use super::{Wgpu, subnormals, tiles};
use crate::backend::{Backend, Candidate};
use crate::base::element::ElementType;
use crate::base::error::{Result, error};
use crate::base::info::{BackendKind, DeviceInfo};
use crate::base::selector::Selector;
use crate::op::{Capabilities, VECTOR, Waiting};
use crate::tuning::{Class, Hardware, SpeedModel, Vendor};

/// Kernels index with 32 bits and need headroom for a tile that hangs over the end.
const MAX_BINDING: u64 = 1 << 31;

/// The waiting solve has one binding more than WebGPU guarantees.
const WAITING_BINDINGS: u32 = 9;

/// f64 is taken apart as a 64-bit integer.
pub(super) const DOUBLES: Features = Features::SHADER_F64.union(Features::SHADER_INT64);

/// What the largest magnitude of an f64 product is found with.
pub(super) const F64_AMAX: Features = Features::SHADER_INT64_ATOMIC_MIN_MAX;

/// What the waiting solve loads and stores an f64 with.
const F64_POLLING: Features = Features::SHADER_INT64_ATOMIC_ALL_OPS;

const MATRICES: Features =
    Features::SHADER_F16.union(Features::SUBGROUP).union(Features::EXPERIMENTAL_COOPERATIVE_MATRIX);

pub(crate) fn wanted_features(adapter: &wgpu::Adapter) -> Features {
    let passthrough = subnormals::offered(adapter).map_or(Features::empty(), |_| Features::PASSTHROUGH_SHADERS);
    adapter.features() & (MATRICES | DOUBLES | F64_AMAX | F64_POLLING | Features::PIPELINE_CACHE | passthrough)
}

/// What kernels may use on one device.
#[derive(Clone, Debug)]
pub(super) struct Profile {
    pub features: Features,
    pub limits: wgpu::Limits,
    pub hardware: Hardware,
    pub model: SpeedModel,
    /// Whether workgroups are known to advance together.
    pub waiting: Waiting,
    /// What compiled pipelines are cached under, if they can be.
    pub driver: Option<String>,
    /// The width of every subgroup, unless it can vary between pipelines.
    pub subgroup: Option<u64>,
    /// The sides of the square cooperative matrices with f16 inputs and f32 sums.
    pub fragments: Vec<u64>,
    /// Keeps the shader compiler's bounds checks, which cost 12 to 23%.
    pub checked: bool,
    /// The SPIR-V in which kernels ask the driver to keep subnormals, if they do.
    pub preserving: Option<subnormals::Version>,
}

fn switch(name: &str) -> bool {
    env::var_os(name).is_some_and(|value| !value.is_empty() && value != "0")
}

impl Profile {
    /// All that the adapter offers.
    pub fn of(adapter: &wgpu::Adapter) -> Self {
        if switch("WAVELIN_WGPU_DEFAULTS") {
            Self::with(adapter, Features::empty(), wgpu::Limits::defaults().or_worse_values_from(&adapter.limits()))
        } else {
            Self::with(adapter, wanted_features(adapter), adapter.limits())
        }
    }

    fn with(adapter: &wgpu::Adapter, features: Features, mut limits: wgpu::Limits) -> Self {
        let info = adapter.get_info();
        limits.max_storage_buffer_binding_size = limits.max_storage_buffer_binding_size.min(MAX_BINDING);
        let fragments = adapter
            .cooperative_matrix_properties()
            .into_iter()
            .filter(|shape| features.contains(MATRICES) && shape.m_size == shape.n_size && shape.m_size == shape.k_size)
            .filter(|shape| shape.ab_type == CooperativeScalarType::F16 && shape.cr_type == CooperativeScalarType::F32)
            // Lavapipe crashes on matrices narrower than its subgroups.
            .filter(|shape| info.device_type != DeviceType::Cpu || shape.m_size >= info.subgroup_max_size)
            .map(|shape| shape.m_size.into())
            .collect();
        let class = match info.device_type {
            DeviceType::DiscreteGpu => Class::Discrete,
            DeviceType::Cpu => Class::Software,
            _ => Class::Integrated,
        };
        let vendor = match info.vendor {
            0x1002 => Vendor::Amd,
            0x8086 => Vendor::Intel,
            0x10de => Vendor::Nvidia,
            _ if info.name.starts_with("Apple") => Vendor::Apple,
            _ => Vendor::Other,
        };
        // Started workgroups keep advancing on the three desktop vendors' GPUs, and not on Apple's or ARM's.
        // Metal gives no promise of that, whoever made the chip.
        let advances = matches!(vendor, Vendor::Amd | Vendor::Intel | Vendor::Nvidia)
            && class != Class::Software
            && info.backend != wgpu::Backend::Metal;
        let hardware = Hardware {
            backend: BackendKind::Wgpu,
            vendor,
            class,
            architecture: String::new(),
            name: info.name.clone(),
        };
        let cache_key = wgpu::util::pipeline_cache_key(&info).filter(|_| features.contains(Features::PIPELINE_CACHE));
        Self {
            features,
            limits,
            model: SpeedModel::of(&hardware),
            hardware,
            waiting: if advances { Waiting::Preferred } else { Waiting::Offered },
            driver: cache_key.map(|key| format!("{key} {} {}", info.driver, info.driver_info)),
            subgroup: (info.subgroup_min_size == info.subgroup_max_size).then_some(info.subgroup_min_size.into()),
            fragments,
            checked: switch("WAVELIN_WGPU_CHECKS"),
            preserving: subnormals::offered(adapter).filter(|_| features.contains(Features::PASSTHROUGH_SHADERS)),
        }
    }

    pub fn capabilities(&self) -> Capabilities {
        let can_wait = self.features.contains(Features::SUBGROUP)
            && self.limits.max_storage_buffers_per_shader_stage >= WAITING_BINDINGS;
        Capabilities {
            gemm: tiles::offered(self),
            wide_dot: true,
            waiting: if can_wait { self.waiting } else { Waiting::Absent },
            wide_atomics: self.features.contains(F64_POLLING),
            units: self.model.units(),
            model: self.model.clone(),
            max_cost: self.model.max_cost(),
            short_rows: self.hardware.class != Class::Discrete,
            short_loops: self.hardware.class == Class::Software,
        }
    }
}

/// One instance serves the process: some drivers crash when instances are made and dropped on several threads.
pub(super) fn instance() -> &'static wgpu::Instance {
    static INSTANCE: OnceLock<wgpu::Instance> = OnceLock::new();
    INSTANCE.get_or_init(|| {
        let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
        descriptor.flags = wgpu::InstanceFlags::empty();
        wgpu::Instance::new(descriptor.with_env())
    })
}

pub(in crate::backend) fn discover() -> Vec<Result<Candidate, String>> {
    let adapters = pollster::block_on(instance().enumerate_adapters(wgpu::Backends::PRIMARY));
    let mut found: Vec<_> = adapters.into_iter().map(|adapter| (Profile::of(&adapter), adapter)).collect();
    if found.is_empty() {
        return vec![Err("no Vulkan, Metal or DX12 driver offers an adapter".into())];
    }
    found.sort_by_key(|(profile, _)| profile.hardware.class);
    let candidate = |(index, (profile, adapter)): (usize, (Profile, wgpu::Adapter))| {
        let info = describe(Selector::WgpuAt(index), &adapter.get_info(), &profile);
        let is_integrated = profile.hardware.class != Class::Discrete;
        let listed = info.clone();
        let open = Box::new(move || start(info, profile, |profile| connect(&adapter, profile)));
        Ok(Candidate { info: listed, is_integrated, open })
    };
    found.into_iter().enumerate().map(candidate).collect()
}

pub(super) fn describe(selector: Selector, adapter: &wgpu::AdapterInfo, profile: &Profile) -> DeviceInfo {
    let capabilities = profile.capabilities();
    // A binding starts and ends on aligned bytes, which a view need not.
    let slack = u64::from(profile.limits.min_storage_buffer_offset_alignment) + 2 * VECTOR;
    DeviceInfo {
        selector,
        backend: BackendKind::Wgpu,
        name: adapter.name.clone(),
        driver: format!("{:?}, {} {}", adapter.backend, adapter.driver, adapter.driver_info).trim().to_owned(),
        is_gpu: profile.hardware.class != Class::Software,
        types: capabilities.types(),
        native_types: capabilities.native_types(|ty| ty == ElementType::F16),
        keeps_subnormals: profile.preserving.is_some(),
        fast_paths: capabilities.fast_paths(),
        tuning: profile.model.basis().into(),
        max_buffer_bytes: profile.limits.max_buffer_size,
        max_view_bytes: profile.limits.max_storage_buffer_binding_size - slack,
    }
}

/// A driver that fails the known answer for subnormals may have lost the device too, so the plain path connects anew.
fn start(
    mut info: DeviceInfo,
    mut profile: Profile,
    connect: impl Fn(&Profile) -> Result<Context>,
) -> Result<Box<dyn Backend>> {
    if profile.preserving.is_some() {
        let backend = Wgpu::new(connect(&profile)?, info.clone(), profile.clone())?;
        match subnormals::prove(&backend) {
            Ok(()) => return Ok(Box::new(backend)),
            Err(cause) => log::warn!("{info} may flush subnormals, though its driver offers to keep them: {cause}"),
        }
        (info.keeps_subnormals, profile.preserving) = (false, None);
    }
    Ok(Box::new(Wgpu::new(connect(&profile)?, info, profile)?))
}

pub(super) fn connect(adapter: &wgpu::Adapter, profile: &Profile) -> Result<Context> {
    let descriptor = wgpu::DeviceDescriptor {
        label: Some("wavelin"),
        required_features: profile.features,
        required_limits: profile.limits.clone(),
        // SAFETY: the only experimental feature is cooperative matrices, and each kernel that uses
        // them must give a known answer on this device (`SelfTests`) before it sees a caller's data.
        experimental_features: unsafe { wgpu::ExperimentalFeatures::enabled() },
        ..Default::default()
    };
    let (device, queue) = pollster::block_on(adapter.request_device(&descriptor))
        .map_err(|cause| error!(NoDevice, "{} cannot be opened: {cause}", profile.hardware.name))?;
    Ok(Context::new(device, queue))
}

pub(crate) fn adopt(adapter: &wgpu::Adapter, device: &wgpu::Device, queue: &wgpu::Queue) -> Result<Box<dyn Backend>> {
    let (limits, defaults) = (device.limits(), wgpu::Limits::defaults());
    macro_rules! at_least_the_default {
        ($($limit:ident),+) => {$(
            if limits.$limit < defaults.$limit {
                return Err(error!(Unsupported, "{} is {}, but wavelin needs {}", stringify!($limit), limits.$limit, defaults.$limit));
            }
        )+};
    }
    at_least_the_default!(
        max_storage_buffers_per_shader_stage,
        max_storage_buffer_binding_size,
        max_compute_invocations_per_workgroup,
        max_compute_workgroup_size_x,
        max_compute_workgroup_storage_size,
        max_compute_workgroups_per_dimension
    );
    let profile = Profile::with(adapter, device.features(), limits);
    let info = describe(Selector::Wgpu, &adapter.get_info(), &profile);
    start(info, profile, |_| Ok(Context::adopted(device.clone(), queue.clone())))
}
