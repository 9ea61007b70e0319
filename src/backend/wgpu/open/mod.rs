//! Finding adapters and opening them, or adopting the caller's device.

#[cfg(test)]
mod tests;

use std::sync::OnceLock;

use super::adapter::{Profile, Report};
use super::describe::describe;
use super::fault::Context;
use super::spirv::subnormals;
use super::{Wgpu, vulkan};
use crate::backend::{Backend, Candidate, patience};
use crate::base::error::{Result, error};
use crate::base::selector::Selector;
use crate::tuning::Class;

/// One instance serves the process: some drivers crash when instances are made and dropped on several threads.
pub(super) fn instance() -> &'static wgpu::Instance {
    static INSTANCE: OnceLock<wgpu::Instance> = OnceLock::new();
    INSTANCE.get_or_init(|| {
        let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
        descriptor.flags = wgpu::InstanceFlags::empty();
        // On DX12 the default compiler is DXC if `dxcompiler.dll` is found, and otherwise FXC.
        wgpu::Instance::new(descriptor.with_env())
    })
}

pub(in crate::backend) async fn discover() -> Vec<Result<Candidate, String>> {
    let adapters = instance().enumerate_adapters(wgpu::Backends::PRIMARY).await;
    let mut found: Vec<_> = adapters.into_iter().map(|adapter| (Profile::of(&adapter), adapter)).collect();
    if found.is_empty() {
        return vec![Err("no Vulkan, Metal or DX12 driver offers an adapter".into())];
    }
    found.sort_by_key(|(profile, _)| profile.hardware.class);
    let candidate = |(index, (profile, adapter)): (usize, (Profile, wgpu::Adapter))| {
        let (selector, about) = (Selector::WgpuAt(index), adapter.get_info());
        let info = describe(selector, &about, &profile);
        let is_integrated = profile.hardware.class != Class::Discrete;
        let open = Box::pin(start(selector, about, profile, move |profile| connect(adapter.clone(), profile)));
        Ok(Candidate { info, is_integrated, open })
    };
    found.into_iter().enumerate().map(candidate).collect()
}

/// Gives up whatever the driver offers and then fails at. A driver that fails the known answer for subnormals may have
/// lost the device too, so each attempt connects anew.
async fn start<F: Future<Output = Result<Context>>>(
    selector: Selector,
    about: wgpu::AdapterInfo,
    mut profile: Profile,
    connect: impl Fn(Profile) -> F,
) -> Result<Box<dyn Backend>> {
    loop {
        let info = describe(selector, &about, &profile);
        let context = match connect(profile.clone()).await {
            Err(cause) if profile.has_bf16() => {
                log::warn!("{info} goes without matrices of bf16, though its driver offers them: {cause}");
                profile.forgo_bf16();
                continue;
            }
            connected => connected?,
        };
        let backend = Wgpu::new(context, info, profile.clone())?;
        if profile.preserving
            && let Err(cause) = subnormals::self_test(&backend).await
        {
            log::warn!("{} may flush subnormals, though its driver offers to keep them: {cause}", backend.info);
            profile.forgo_spirv();
            continue;
        }
        return Ok(Box::new(backend));
    }
}

pub(super) async fn connect(adapter: wgpu::Adapter, profile: Profile) -> Result<Context> {
    let descriptor = wgpu::DeviceDescriptor {
        label: Some("wavelin"),
        required_features: profile.features,
        required_limits: profile.limits.clone(),
        // SAFETY: the only experimental feature is cooperative matrices, and each kernel that uses
        // them must give a known answer on this device (`SelfTests`) before it sees a caller's data.
        experimental_features: unsafe { wgpu::ExperimentalFeatures::enabled() },
        ..Default::default()
    };
    let opened = match profile.has_bf16() {
        true => vulkan::open_with_bf16(&adapter, &descriptor),
        false => adapter.request_device(&descriptor).await.map_err(|cause| cause.to_string()),
    };
    let (device, queue) =
        opened.map_err(|cause| error!(NoDevice, "{} cannot be opened: {cause}", profile.hardware.name))?;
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
    let report = Report::of(adapter);
    let mut profile = Profile::with(&report, device.features(), limits);
    if !vulkan::has_bf16(device) {
        profile.forgo_bf16();
    }
    let connect = |_| async { Ok(Context::adopted(device.clone(), queue.clone())) };
    // Only a Vulkan device has anything to wait for.
    patience::block_on(start(Selector::Wgpu, report.info, profile, connect))
}
