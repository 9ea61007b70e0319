//! What is asked of an adapter, and what kernels may then use.

use std::env;
use std::ops::RangeInclusive;

use wgpu::{CooperativeScalarType, DeviceType, Features};

use super::vulkan;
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

pub(super) const MATRICES: Features =
    Features::SHADER_F16.union(Features::SUBGROUP).union(Features::EXPERIMENTAL_COOPERATIVE_MATRIX);

pub(crate) fn wanted_features(adapter: &wgpu::Adapter) -> Features {
    Report::of(adapter).wanted_features()
}

/// What one cooperative multiply takes: `m` by `k` times `k` by `n`, with f32 sums, or i32 for int8.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Fragment {
    pub input: ElementType,
    pub m: u64,
    pub n: u64,
    pub k: u64,
}

impl Fragment {
    /// Whether WGSL can declare it. Any other needs its SPIR-V amended.
    pub fn is_plain(&self) -> bool {
        matches!(self.input, ElementType::F16 | ElementType::F32) && self.m == self.n && self.m == self.k
    }
}

/// What an adapter says of itself, as plain data.
#[derive(Clone, Debug)]
pub(super) struct Report {
    pub info: wgpu::AdapterInfo,
    pub features: Features,
    pub limits: wgpu::Limits,
    pub matrices: Vec<wgpu::CooperativeMatrixProperties>,
    pub vulkan: Option<vulkan::Extras>,
}

impl Report {
    pub fn of(adapter: &wgpu::Adapter) -> Self {
        Self {
            info: adapter.get_info(),
            features: adapter.features(),
            limits: adapter.limits(),
            matrices: adapter.cooperative_matrix_properties(),
            vulkan: vulkan::extras(adapter),
        }
    }

    fn vendor(&self) -> Vendor {
        match self.info.vendor {
            0x1002 => Vendor::Amd,
            0x8086 => Vendor::Intel,
            0x10de => Vendor::Nvidia,
            _ if self.info.name.starts_with("Apple") => Vendor::Apple,
            _ => Vendor::Other,
        }
    }

    /// Whether the driver lists matrices for a chip that has no instruction for them. Register tiles suit that better.
    fn emulates_matrices(&self) -> bool {
        match self.vendor() {
            // AMD's own drivers list them on every chip. RDNA 3 brought both them and mixed dot products.
            Vendor::Amd => self.vulkan.as_ref().is_some_and(|driver| !driver.has_mixed_dots),
            // Older releases of Mesa do too, and then with sums in f16, which the instruction of this shape lacks.
            Vendor::Intel => self
                .matrices
                .iter()
                .any(|it| ([it.m_size, it.n_size, it.k_size], it.cr_type) == ([8, 8, 16], CooperativeScalarType::F16)),
            _ => false,
        }
    }

    /// The hardware's, with m and n of 8 or 16 and k up to 32 bytes, whether or not a kernel can be compiled for them.
    fn fragments(&self) -> impl Iterator<Item = Fragment> {
        let listed = self.matrices.iter().filter_map(|it| {
            let input = match (it.ab_type, it.cr_type) {
                (CooperativeScalarType::F16, CooperativeScalarType::F32) => ElementType::F16,
                (CooperativeScalarType::F32, CooperativeScalarType::F32) => ElementType::F32,
                _ => return None,
            };
            Some((input, [it.m_size, it.n_size, it.k_size]))
        });
        let of_bf16 = self.vulkan.iter().flat_map(|it| &it.bf16_shapes).map(|&sides| (ElementType::Bf16, sides));
        let of_int8 = self.vulkan.iter().flat_map(|it| &it.int8_shapes).map(|&sides| (ElementType::I8, sides));
        listed
            .chain(of_bf16)
            .chain(of_int8)
            .filter(|it| matches!(it, (_, [8 | 16, 8 | 16, 8 | 16]) | (ElementType::I8, [8 | 16, 8 | 16, 32])))
            .filter(|_| !self.emulates_matrices())
            // Lavapipe lists its matrices at every width. It crashes on wider subgroups, and refuses narrower ones.
            .filter(|(_, [m, ..])| self.info.device_type != DeviceType::Cpu || *m == self.info.subgroup_max_size)
            .map(|(input, [m, n, k])| Fragment { input, m: m.into(), n: n.into(), k: k.into() })
    }

    fn wanted_features(&self) -> Features {
        let mut wanted = MATRICES | DOUBLES | F64_AMAX | F64_POLLING | Features::PIPELINE_CACHE;
        // wgpu offers the feature on the strength of that list, and panics if the driver then refuses it.
        wanted.set(Features::EXPERIMENTAL_COOPERATIVE_MATRIX, self.fragments().next().is_some());
        let amends = |driver: &vulkan::Extras| driver.keeps_subnormals || self.fragments().next().is_some();
        wanted.set(Features::PASSTHROUGH_SHADERS, self.vulkan.as_ref().is_some_and(amends));
        self.features & wanted
    }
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
    /// The SPIR-V in which a kernel can be passed through to the driver, if it can.
    pub spirv: Option<vulkan::Version>,
    /// Whether kernels ask the driver to keep subnormals, which needs `spirv`.
    pub preserving: bool,
    /// Whether a browser compiles the kernels.
    pub in_browser: bool,
}

fn switch(name: &str) -> bool {
    env::var_os(name).is_some_and(|value| !value.is_empty() && value != "0")
}

impl Profile {
    /// What is used of an adapter that wavelin opens itself.
    pub fn of(adapter: &wgpu::Adapter) -> Self {
        let report = Report::of(adapter);
        if switch("WAVELIN_WGPU_DEFAULTS") {
            Self::with(&report, Features::empty(), wgpu::Limits::defaults().or_worse_values_from(&report.limits))
        } else {
            Self::full(&report)
        }
    }

    /// All that the adapter offers.
    pub fn full(report: &Report) -> Self {
        Self::with(report, report.wanted_features(), report.limits.clone())
    }

    /// For a device of that adapter with these features and limits.
    pub fn with(report: &Report, features: Features, mut limits: wgpu::Limits) -> Self {
        let info = &report.info;
        limits.max_storage_buffer_binding_size = limits.max_storage_buffer_binding_size.min(MAX_BINDING);
        let vulkan = report.vulkan.as_ref().filter(|_| features.contains(Features::PASSTHROUGH_SHADERS));
        let can_compile = |it: &Fragment| features.contains(MATRICES) && (it.is_plain() || vulkan.is_some());
        let class = match info.device_type {
            DeviceType::DiscreteGpu => Class::Discrete,
            DeviceType::Cpu => Class::Software,
            _ => Class::Integrated,
        };
        let vendor = report.vendor();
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
        let cache_key = wgpu::util::pipeline_cache_key(info).filter(|_| features.contains(Features::PIPELINE_CACHE));
        Self {
            features,
            limits,
            model: SpeedModel::of(&hardware),
            hardware,
            waiting: if advances { Waiting::Preferred } else { Waiting::Offered },
            driver: cache_key.map(|key| format!("{key} {} {}", info.driver, info.driver_info)),
            subgroups: info.subgroup_min_size.into()..=info.subgroup_max_size.into(),
            fragments: report.fragments().filter(can_compile).collect(),
            checked: switch("WAVELIN_WGPU_CHECKS"),
            spirv: vulkan.map(|it| it.spirv),
            preserving: vulkan.is_some_and(|it| it.keeps_subnormals),
            in_browser: info.backend == wgpu::Backend::BrowserWebGpu,
        }
    }

    /// Whether it is a browser's software adapter. SwiftShader compiles each form of a fast kernel for seconds or minutes.
    pub fn compiles_slowly(&self) -> bool {
        self.in_browser && self.hardware.class == Class::Software
    }

    /// Whether it has matrices of bf16, for which the device needs an extension.
    pub fn has_bf16(&self) -> bool {
        self.fragments.iter().any(|it| it.input == ElementType::Bf16)
    }

    pub fn forgo_bf16(&mut self) {
        self.fragments.retain(|it| it.input != ElementType::Bf16);
    }

    /// Leaves only what WGSL can say.
    pub fn forgo_spirv(&mut self) {
        self.fragments.retain(Fragment::is_plain);
        (self.spirv, self.preserving) = (None, false);
    }
}
