//! Finding and naming a browser's adapter.

use wgpu::{Adapter, AdapterInfo, Device, Instance};

const NONE: &str = "this browser has no WebGPU, or offers no adapter through it";

/// A browser gives one adapter for each request, and lists none.
async fn fastest(instance: &Instance) -> Result<Adapter, &'static str> {
    let power_preference = wgpu::PowerPreference::HighPerformance;
    let options = wgpu::RequestAdapterOptions { power_preference, ..Default::default() };
    instance.request_adapter(&options).await.map_err(|_| NONE)
}

/// Most browsers withhold the model and give its vendor and architecture, which wgpu shows only on an open device.
pub(super) fn name_of(device: Option<&Device>) -> String {
    let about = device.and_then(Device::as_webgpu).map(|device| device.adapter_info());
    let parts = about.into_iter().flat_map(|it| [it.description(), format!("{} {}", it.vendor(), it.architecture())]);
    parts.map(|name| name.trim().to_owned()).find(|name| !name.is_empty()).unwrap_or("An unnamed adapter".into())
}

pub(super) async fn adapters(instance: &Instance) -> Result<Vec<(AdapterInfo, Adapter)>, &'static str> {
    let mut adapter = fastest(instance).await?;
    let mut about = adapter.get_info();
    if about.name.is_empty() {
        let device = adapter.request_device(&Default::default()).await.ok().map(|(device, _)| device);
        about.name = name_of(device.as_ref());
        device.inspect(Device::destroy);
        // An adapter makes only one device.
        adapter = fastest(instance).await?;
    }
    Ok(vec![(about, adapter)])
}
