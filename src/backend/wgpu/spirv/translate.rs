//! WGSL to SPIR-V, as wgpu would translate it.

use naga::back::spv;
use naga::compact::{KeepUnused, compact};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{ModuleInfo, ValidationFlags};

use super::Refusal;
use crate::backend::wgpu::adapter::Profile;

/// A valid module that holds only what its entry point uses.
pub(super) fn parse(source: &str, profile: &Profile) -> Result<(naga::Module, ModuleInfo), Refusal> {
    let mut module = naga::front::wgsl::parse_str(source)?;
    compact(&mut module, KeepUnused::No);
    // wgpu checks nothing that is passed through, so this is what refuses a feature that the device lacks.
    let info =
        wgpu::wgc::device::create_validator(profile.features, wgpu::DownlevelFlags::all(), ValidationFlags::all())
            .validate(&module)?;
    Ok((module, info))
}

pub(super) fn write(module: &naga::Module, info: &ModuleInfo, profile: &Profile) -> Result<Vec<u32>, Refusal> {
    let lang_version = profile.spirv.ok_or("the device takes none")?;
    let bounds = if profile.checked { BoundsCheckPolicy::Restrict } else { BoundsCheckPolicy::Unchecked };
    let options = spv::Options {
        lang_version,
        flags: spv::WriterFlags::empty(),
        // Bindings keep their numbers. wgpu renumbers a layout's from 0 with no gaps, which ours are already.
        fake_missing_bindings: true,
        bounds_check_policies: BoundsCheckPolicies { index: bounds, buffer: bounds, ..Default::default() },
        force_loop_bounding: profile.checked,
        emit_int_div_checks: profile.checked,
        zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::None,
        use_storage_input_output_16: false,
        ..Default::default()
    };
    Ok(spv::write_vec(module, info, &options, None)?)
}
