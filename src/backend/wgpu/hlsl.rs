//! A kernel's HLSL as wgpu writes it for DX12, for the naga layer.
//!
//! Only FXC can say whether it accepts a kernel. If `WAVELIN_TEST_HLSL` names a folder, each text is left there, to be
//! compiled as wgpu would: `fxc /T cs_5_1 /E main /Ges`. A kernel with more shared memory than DX12 has is left out.

use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;
use std::{env, fs};

use naga::back::hlsl::{BindTarget, Options, ShaderModel, Writer};
use naga::valid::{Capabilities, ModuleInfo};

use crate::op::Kernel;

/// What DX12 gives a workgroup.
pub(super) const SHARED_BYTES: u32 = 32 << 10;

/// A kernel that needs no `extras` is written for FXC. Any other is offered only with DXC.
pub(super) fn translate(
    kernel: &Kernel,
    module: &naga::Module,
    info: &ModuleInfo,
    extras: Capabilities,
    shared_bytes: u64,
) {
    let (shader_model, profile) =
        if extras.is_empty() { (ShaderModel::V5_1, "cs_5_1") } else { (ShaderModel::V6_6, "cs_6_6") };
    for (is_checked, checks) in [(false, "trusted"), (true, "checked")] {
        let options = Options {
            shader_model,
            // Where the number of workgroups comes from.
            special_constants_binding: Some(BindTarget { space: 1, ..Default::default() }),
            zero_initialize_workgroup_memory: false,
            restrict_indexing: is_checked,
            force_loop_bounding: is_checked,
            ..Default::default()
        };
        let mut text = format!("// {kernel:?}\n");
        let entries = Writer::new(&mut text, &options, &Default::default())
            .write(module, info, None)
            .unwrap_or_else(|e| panic!("{kernel:?} to HLSL: {e}"));
        assert!(entries.entry_point_names.iter().all(Result::is_ok), "{kernel:?} to HLSL");
        // naga writes a helper for each alias of a type, and names it after the type. No compiler accepts that.
        let mut defined = HashSet::new();
        for signature in text.lines().filter(|line| !line.starts_with(' ') && line.ends_with(") {")) {
            assert!(defined.insert(signature), "{kernel:?} has this twice in HLSL: {signature}");
        }
        if let Some(folder) = env::var_os("WAVELIN_TEST_HLSL").filter(|_| shared_bytes <= SHARED_BYTES.into()) {
            let form = BuildHasherDefault::<DefaultHasher>::default().hash_one(&text);
            let name = format!("{}-{form:016x}.{checks}.{profile}.hlsl", kernel.describe().file);
            fs::write(Path::new(&folder).join(name), text).unwrap();
        }
    }
}
