//! What a device offers, as routines and users see it.

use wgpu::Features;

use super::adapter::{F64_POLLING, Profile};
use super::tiles;
use crate::base::info::{BackendKind, DeviceInfo};
use crate::base::selector::Selector;
use crate::op::{Capabilities, GemmVariant, VECTOR, Waiting};
use crate::tuning::{Class, Hardware, Vendor};

/// The waiting solve has one binding more than WebGPU guarantees.
const WAITING_BINDINGS: u32 = 9;

impl Profile {
    pub fn capabilities(&self) -> Capabilities {
        let can_wait = self.features.contains(Features::SUBGROUP)
            && self.limits.max_storage_buffers_per_shader_stage >= WAITING_BINDINGS
            && !self.compiles_slowly();
        Capabilities {
            gemm: tiles::offered(self),
            wide_dot: true,
            waiting: if can_wait { self.waiting } else { Waiting::Absent },
            wide_atomics: self.features.contains(F64_POLLING),
            longest_run: 4,
            units: self.model.units(),
            model: self.model.clone(),
            max_cost: self.model.max_cost(),
            short_rows: self.hardware.class != Class::Discrete,
            short_loops: self.hardware.class == Class::Software,
            matrix_sums_drift: may_be_rdna3(&self.hardware),
        }
    }
}

/// wgpu names no architecture, and many of AMD's chips are just "Radeon Graphics". So only a name that is known to be
/// RDNA 4's rules it out. Older chips have no matrix instruction.
fn may_be_rdna3(hardware: &Hardware) -> bool {
    const RDNA4: [&str; 3] = ["GFX12", "RX 90", "PRO R9"];
    hardware.vendor == Vendor::Amd && !RDNA4.iter().any(|part| hardware.name.to_uppercase().contains(part))
}

pub(super) fn describe(selector: Selector, adapter: &wgpu::AdapterInfo, profile: &Profile) -> DeviceInfo {
    let capabilities = profile.capabilities();
    // A binding starts and ends on aligned bytes, which a view need not.
    let slack = u64::from(profile.limits.min_storage_buffer_offset_alignment) + 2 * VECTOR;
    // Without matrices of its own, bf16 is widened for those of f32.
    let is_undecoded = |ty| {
        let has = |variant: &GemmVariant| variant.program.as_ref().is_some_and(|it| it.staged_as == Some(ty));
        capabilities.gemm.iter().any(|variant| variant.input == ty && has(variant))
    };
    DeviceInfo {
        selector,
        backend: BackendKind::Wgpu,
        name: adapter.name.clone(),
        driver: match adapter.backend {
            wgpu::Backend::BrowserWebGpu => "WebGPU".into(),
            api => format!("{api:?}, {} {}", adapter.driver, adapter.driver_info).trim().to_owned(),
        },
        is_gpu: profile.hardware.class != Class::Software,
        types: capabilities.types(),
        native_types: capabilities.native_types(is_undecoded),
        // SPIR-V's mode covers only IEEE's formats, and RDNA 3's matrix cores may flush bf16.
        keeps_subnormals: profile.preserving && !profile.has_bf16(),
        fast_paths: capabilities.fast_paths(),
        tuning: profile.model.basis().into(),
        max_buffer_bytes: profile.limits.max_buffer_size,
        max_view_bytes: profile.limits.max_storage_buffer_binding_size - slack,
    }
}

#[test]
fn only_an_adapter_that_may_be_rdna3_has_sums_that_drift() {
    let drifts = |vendor, name: &str| {
        let mut profile = super::offline::profile(32);
        profile.hardware = Hardware { vendor, name: name.into(), ..profile.hardware };
        profile.capabilities().matrix_sums_drift
    };
    for name in ["AMD Radeon RX 7900 XTX (RADV NAVI31)", "AMD Radeon(TM) Graphics", "AMD Radeon PRO W7900"] {
        assert!(drifts(Vendor::Amd, name), "{name}");
    }
    for name in ["AMD Radeon Graphics (RADV GFX1201)", "AMD Radeon RX 9070 XT", "AMD Radeon AI PRO R9700"] {
        assert!(!drifts(Vendor::Amd, name), "{name}");
    }
    assert!(!drifts(Vendor::Nvidia, "NVIDIA H100") && !drifts(Vendor::Other, "llvmpipe"));
}
