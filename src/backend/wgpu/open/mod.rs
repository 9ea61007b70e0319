//! Finding adapters and opening them, or adopting the caller's device.

#[cfg(test)]
mod tests;

use std::sync::OnceLock;

use super::adapter::{Profile, Report};
#[cfg(target_family = "wasm")]
use super::browser::adapters;
use super::describe::describe;
use super::fault::Context;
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

#[cfg(not(target_family = "wasm"))]
async fn adapters(instance: &wgpu::Instance) -> Result<Vec<(wgpu::AdapterInfo, wgpu::Adapter)>, &'static str> {
    let listed = instance.enumerate_adapters(wgpu::Backends::PRIMARY).await;
    let found = Vec::from_iter(listed.into_iter().map(|adapter| (adapter.get_info(), adapter)));
    if found.is_empty() { Err("no Vulkan, Metal or DX12 driver offers an adapter") } else { Ok(found) }
}

pub(in crate::backend) async fn discover() -> Vec<Result<Candidate, String>> {
    let mut found = match adapters(instance()).await {
        Ok(found) => Vec::from_iter(found.into_iter().map(|(about, adapter)| (Profile::of(&adapter), about, adapter))),
        Err(why) => return vec![Err(why.into())],
    };
    found.sort_by_key(|(profile, ..)| profile.hardware.class);
    let candidate = |(index, (profile, about, adapter)): (usize, (Profile, wgpu::AdapterInfo, wgpu::Adapter))| {
        let selector = Selector::WgpuAt(index);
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
        #[cfg(not(target_family = "wasm"))]
        if profile.preserving
            && let Err(cause) = super::spirv::subnormals::self_test(&backend).await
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
    #[cfg(target_family = "wasm")]
    let report =
        Report { info: wgpu::AdapterInfo { name: super::browser::name_of(Some(device)), ..report.info }, ..report };
    let mut profile = Profile::with(&report, device.features(), limits);
    if !vulkan::has_bf16(device) {
        profile.forgo_bf16();
    }
    let connect = |_| async { Ok(Context::adopted(device.clone(), queue.clone())) };
    // Only a Vulkan device has anything to wait for.
    patience::block_on(start(Selector::Wgpu, report.info, profile, connect))
}
