//! What is asked of an adapter, and what kernels may then use.

use std::env;
use std::ops::RangeInclusive;

use wgpu::{CooperativeScalarType, DeviceType, Features};

use super::float_controls;
use crate::base::element::ElementType;
use crate::base::info::BackendKind;
use crate::op::Waiting;
use crate::tuning::{Class, Hardware, SpeedModel, Vendor};

/// Kernels index with 32 bits and need headroom for a tile that hangs over the end.
const MAX_BINDING: u64 = 1 << 31;

/// f64 is taken apart as a 64-bit integer.
pub(super) const DOUBLES: Features = Features::SHADER_F64.union(Features::SHADER_INT64);

/// What the largest magnitude of an f64 product is found with.
pub(super) const F64_AMAX: Features = Features::SHADER_INT64_ATOMIC_MIN_MAX;

/// What the waiting solve loads and stores an f64 with.
pub(super) const F64_POLLING: Features = Features::SHADER_INT64_ATOMIC_ALL_OPS;

const MATRICES: Features =
    Features::SHADER_F16.union(Features::SUBGROUP).union(Features::EXPERIMENTAL_COOPERATIVE_MATRIX);

pub(crate) fn wanted_features(adapter: &wgpu::Adapter) -> Features {
    let passthrough = float_controls::offered(adapter).map_or(Features::empty(), |_| Features::PASSTHROUGH_SHADERS);
    adapter.features() & (MATRICES | DOUBLES | F64_AMAX | F64_POLLING | Features::PIPELINE_CACHE | passthrough)
}

/// What one cooperative multiply takes: `m` by `k` times `k` by `n`, with f32 sums.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Fragment {
    pub input: ElementType,
    pub m: u64,
    pub n: u64,
    pub k: u64,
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
    /// The widths that the driver may give a pipeline's subgroups.
    pub subgroups: RangeInclusive<u64>,
    /// The cooperative matrices that a kernel can be compiled for.
    pub fragments: Vec<Fragment>,
    /// Keeps the shader compiler's bounds checks, which cost 12 to 23%.
    pub checked: bool,
    /// The SPIR-V in which kernels ask the driver to keep subnormals, if they do.
    pub preserving: Option<float_controls::Version>,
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

    pub fn with(adapter: &wgpu::Adapter, features: Features, mut limits: wgpu::Limits) -> Self {
        let info = adapter.get_info();
        limits.max_storage_buffer_binding_size = limits.max_storage_buffer_binding_size.min(MAX_BINDING);
        let fragments = adapter
            .cooperative_matrix_properties()
            .into_iter()
            .filter(|shape| features.contains(MATRICES) && shape.m_size == shape.n_size && shape.m_size == shape.k_size)
            .filter(|shape| shape.ab_type == CooperativeScalarType::F16 && shape.cr_type == CooperativeScalarType::F32)
            // Lavapipe crashes on matrices narrower than its subgroups.
            .filter(|shape| info.device_type != DeviceType::Cpu || shape.m_size >= info.subgroup_max_size)
            .map(|shape| Fragment {
                input: ElementType::F16,
                m: shape.m_size.into(),
                n: shape.n_size.into(),
                k: shape.k_size.into(),
            })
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
            subgroups: info.subgroup_min_size.into()..=info.subgroup_max_size.into(),
            fragments,
            checked: switch("WAVELIN_WGPU_CHECKS"),
            preserving: float_controls::offered(adapter).filter(|_| features.contains(Features::PASSTHROUGH_SHADERS)),
        }
    }
}
