//! The kernels as a device with every feature would get them, with no device.

use super::adapter::{Fragment, Profile};
use super::source;
use crate::base::element::ElementType::{Bf16, F16, I8};
use crate::base::error::Result;
use crate::base::info::BackendKind;
use crate::op::{Capabilities, Kernel, Waiting};
use crate::tuning::{Class, Hardware, SpeedModel, Vendor};

/// A discrete card with subgroups of this width, and the usual limits of one.
pub(super) fn profile(subgroup: u64) -> Profile {
    let (backend, name, architecture) = (BackendKind::Wgpu, String::new(), String::new());
    let hardware = Hardware { backend, vendor: Vendor::Other, class: Class::Discrete, architecture, name };
    let limits = wgpu::Limits {
        max_compute_workgroup_storage_size: 48 << 10,
        max_compute_invocations_per_workgroup: 1024,
        max_compute_workgroup_size_x: 1024,
        max_storage_buffers_per_shader_stage: 16,
        ..wgpu::Limits::defaults()
    };
    Profile {
        features: wgpu::Features::all(),
        limits,
        model: SpeedModel::of(&hardware),
        hardware,
        waiting: Waiting::Offered,
        driver: None,
        subgroups: subgroup..=subgroup,
        fragments: [(F16, 16), (Bf16, 16), (I8, 32)].map(|(input, k)| Fragment { input, m: 16, n: 16, k }).into(),
        checked: true,
        spirv: Some((1, 6)),
        preserving: false,
        in_browser: false,
    }
}

/// Templates indent their own structure, so this indents the result's.
fn indented(source: &str) -> String {
    let (mut text, mut depth) = (String::new(), 0usize);
    for line in source.lines().map(str::trim) {
        let is_code = !line.starts_with("//");
        depth = depth.saturating_sub(usize::from(line.starts_with(['}', ')'])));
        if !line.is_empty() {
            text += &format!("{}{line}\n", "    ".repeat(depth));
        } else if depth == 0 && !text.ends_with("\n\n") {
            text.push('\n');
        }
        depth += usize::from(is_code && line.ends_with(['{', '(']));
    }
    text
}

pub(in crate::backend) fn kernels() -> (Capabilities, impl Fn(&Kernel) -> Result<String>) {
    let profile = profile(32);
    (profile.capabilities(), move |kernel: &Kernel| source::render(kernel, &profile).map(|source| indented(&source)))
}
