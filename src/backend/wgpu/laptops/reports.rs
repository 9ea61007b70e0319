//! What laptops' adapters report, as far as the choice of kernels depends on it. None was read from such a GPU.
//!
//! "Logs" are the lines that llama.cpp prints for a Vulkan device, as its users have published them.

use std::ops::RangeInclusive;

use wgpu::CooperativeScalarType::{self, F16, F32};
use wgpu::DeviceType::{self, DiscreteGpu, IntegratedGpu};
use wgpu::{Backend, CooperativeMatrixProperties, Features};

use crate::backend::wgpu::adapter::Report;
use crate::backend::wgpu::vulkan::Extras;

/// A matrix instruction.
#[derive(Clone, Copy)]
struct Matrices {
    shape: [u32; 3],
    /// The types of the inputs and the sums, among those that wgpu passes on.
    types: &'static [[CooperativeScalarType; 2]],
}

const NO_MATRICES: Matrices = Matrices { shape: [0; 3], types: &[] };
const WMMA: Matrices = Matrices { shape: [16, 16, 16], types: &[[F16, F16], [F16, F32]] };
// From `intel_device_info.c` in Mesa.
const XE_EMULATED: Matrices = Matrices { shape: [8, 8, 16], types: &[[F16, F16], [F16, F32]] };
const XE_HPG: Matrices = Matrices { shape: [8, 8, 16], types: &[[F16, F32]] };
const XE2: Matrices = Matrices { shape: [8, 16, 16], types: &[[F16, F16], [F16, F32]] };

/// What is the same under every driver.
#[derive(Clone)]
pub(super) struct Chip {
    name: &'static str,
    vendor: u32,
    kind: DeviceType,
    subgroups: RangeInclusive<u32>,
    has_f64: bool,
    has_mixed_dots: bool,
    matrices: Matrices,
}

/// From `anv_physical_device.c` and `intel_device_info.c` in Mesa.
pub(super) const IRIS_XE: Chip = Chip {
    name: "Intel(R) Iris(R) Xe Graphics",
    vendor: 0x8086,
    kind: IntegratedGpu,
    subgroups: 8..=32,
    has_f64: false,
    has_mixed_dots: true,
    matrices: NO_MATRICES,
};
pub(super) const ARC_A: Chip =
    Chip { name: "Intel(R) Arc(TM) A770M Graphics", kind: DiscreteGpu, matrices: XE_HPG, ..IRIS_XE };
pub(super) const LUNAR_LAKE: Chip =
    Chip { name: "Intel(R) Arc(TM) 140V GPU", subgroups: 16..=32, has_f64: true, matrices: XE2, ..IRIS_XE };
pub(super) const BATTLEMAGE: Chip = Chip { name: "Intel(R) Arc(TM) B580 Graphics", kind: DiscreteGpu, ..LUNAR_LAKE };

/// As RADV 26.1 reports NAVI21, STRIX1 and GFX1201 under Mesa's shim. The first stands for RDNA 2's integrated chips.
pub(super) const RDNA2: Chip = Chip {
    name: "AMD Radeon(TM) 680M",
    vendor: 0x1002,
    kind: IntegratedGpu,
    subgroups: 32..=64,
    has_f64: true,
    has_mixed_dots: false,
    matrices: NO_MATRICES,
};
pub(super) const RDNA3: Chip = Chip { name: "AMD Radeon(TM) 780M", has_mixed_dots: true, matrices: WMMA, ..RDNA2 };
pub(super) const RDNA4: Chip = Chip { name: "AMD Radeon RX 9070 XT", kind: DiscreteGpu, ..RDNA3 };

const INT64_ATOMICS: Features = Features::SHADER_INT64_ATOMIC_MIN_MAX.union(Features::SHADER_INT64_ATOMIC_ALL_OPS);

/// What every driver here has, unless its shaders go through FXC.
const USUAL: Features =
    Features::SHADER_F16.union(Features::SUBGROUP).union(Features::SHADER_INT64).union(Features::PASSTHROUGH_SHADERS);

impl Chip {
    fn report(&self, backend: Backend, mut features: Features, shared_kib: u32, matrices: Matrices) -> Report {
        let [m_size, n_size, k_size] = matrices.shape;
        let listed = |&[ab_type, cr_type]: &[CooperativeScalarType; 2]| CooperativeMatrixProperties {
            m_size,
            n_size,
            k_size,
            ab_type,
            cr_type,
            saturating_accumulation: false,
        };
        features.set(Features::EXPERIMENTAL_COOPERATIVE_MATRIX, !matrices.types.is_empty());
        Report {
            info: wgpu::AdapterInfo {
                name: self.name.into(),
                vendor: self.vendor,
                subgroup_min_size: *self.subgroups.start(),
                subgroup_max_size: *self.subgroups.end(),
                ..wgpu::AdapterInfo::new(self.kind, backend)
            },
            features,
            limits: wgpu::Limits {
                max_compute_workgroup_storage_size: shared_kib << 10,
                max_compute_invocations_per_workgroup: 1024,
                max_compute_workgroup_size_x: 1024,
                ..wgpu::Limits::defaults()
            },
            matrices: matrices.types.iter().map(listed).collect(),
            vulkan: None,
        }
    }

    fn on_vulkan(&self, shared_kib: u32, matrices: Matrices, bf16: Option<Matrices>) -> Report {
        let doubles = if self.has_f64 { Features::SHADER_F64 } else { Features::empty() };
        let extras = Extras {
            spirv: (1, 6),
            // True of Mesa's drivers and assumed of the others. No variant depends on it.
            keeps_subnormals: true,
            has_mixed_dots: self.has_mixed_dots,
            bf16_shapes: Vec::from_iter(bf16.map(|it| it.shape)),
            // Assumed, not taken from a report: the shape for f16, and on Intel twice as deep.
            int8_shapes: match matrices.shape {
                [0, ..] => Vec::new(),
                [8, n, k] => vec![[8, n, 2 * k]],
                shape => vec![shape],
            },
        };
        Report {
            vulkan: Some(extras),
            ..self.report(Backend::Vulkan, USUAL | INT64_ATOMICS | doubles, shared_kib, matrices)
        }
    }

    /// The matrices are from Mesa's source, and the shared memory from logs.
    pub fn on_mesa_for_intel(&self, shared_kib: u32) -> Report {
        self.on_vulkan(shared_kib, self.matrices, Some(self.matrices).filter(|it| !it.types.is_empty()))
    }

    /// Before `anv_physical_device.c` asked for `has_systolic`.
    pub fn on_older_mesa_for_intel(&self) -> Report {
        self.on_vulkan(64, XE_EMULATED, None)
    }

    /// Logs of Iris Xe and Arc A770 show 32 KiB and no bf16, and llama.cpp's pull request 17374 shows the A770's
    /// matrices of f16. Their shape, and that Xe2 has no more than this, are assumed.
    pub fn on_intels_vulkan(&self) -> Report {
        self.on_vulkan(32, self.matrices, None)
    }

    /// As under the shim, where only RDNA 4 lists bf16.
    pub fn on_radv(&self) -> Report {
        self.on_vulkan(64, self.matrices, (self.name == RDNA4.name).then_some(WMMA))
    }

    /// Logs show 32 KiB, and the type bf16 from RDNA 3 on, which is assumed to have matrices too. By llama.cpp's pull
    /// request 10597, the driver lists matrices for chips that have none.
    pub fn on_amds_vulkan(&self) -> Report {
        self.on_vulkan(32, WMMA, self.has_mixed_dots.then_some(WMMA))
    }

    /// From `dx12/adapter.rs` in wgpu-hal 31, which offers neither f64 nor matrices.
    pub fn on_dx12_with_dxc(&self) -> Report {
        self.report(Backend::Dx12, USUAL, 32, NO_MATRICES)
    }

    pub fn on_dx12_with_fxc(&self) -> Report {
        self.report(Backend::Dx12, Features::PASSTHROUGH_SHADERS, 32, NO_MATRICES)
    }
}

/// From `metal/adapter.rs` and `metal/mod.rs` in wgpu-hal 31, for the families Apple7 and, with atomics, Apple9.
fn apple(name: &'static str, atomics: Features) -> Report {
    let matrices = Matrices { shape: [8, 8, 8], types: &[[F32, F32], [F16, F16], [F16, F32]] };
    let chip = Chip {
        name,
        vendor: 0,
        kind: IntegratedGpu,
        subgroups: 4..=64,
        has_f64: false,
        has_mixed_dots: false,
        matrices,
    };
    chip.report(Backend::Metal, USUAL | atomics, 32, matrices)
}

pub(super) fn m1() -> Report {
    apple("Apple M1", Features::empty())
}

pub(super) fn m3() -> Report {
    apple("Apple M3", Features::SHADER_INT64_ATOMIC_MIN_MAX)
}
