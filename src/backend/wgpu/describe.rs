//! What a device offers, as routines and users see it.

use wgpu::Features;

use super::adapter::{F64_POLLING, Profile};
use super::tiles;
use crate::base::element::ElementType;
use crate::base::info::{BackendKind, DeviceInfo};
use crate::base::selector::Selector;
use crate::op::{Capabilities, VECTOR, Waiting};
use crate::tuning::Class;

/// The waiting solve has one binding more than WebGPU guarantees.
const WAITING_BINDINGS: u32 = 9;

impl Profile {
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
