//! A Vulkan driver's word that it keeps subnormals is not taken on trust.

use libtest_mimic::{Failed, Trial};
use wavelin::interop::wgpu31::{adopt_device, wanted_features, wgpu};
use wavelin::{Device, Gemm, MatLayout, Selector};

use crate::injector::{Fault, Injector};

/// What vulkan.cpp calls the loading of a module that has the `DenormPreserve` capability.
const MODULE: &str = "preserving-module";

type Open = fn() -> Result<Device, Failed>;

pub fn trials(injector: Injector) -> [Trial; 6] {
    // Lavapipe flushes whatever it claims. `Killed` leaves the module alone, and `Broken` refuses it.
    let rows: [(_, Open, _, _, _); 6] = [
        ("not-claimed", opened, false, Fault::Killed, false),
        ("claimed-but-flushed", opened, true, Fault::Killed, true),
        ("claimed-but-refused", opened, true, Fault::Broken, true),
        ("adopted/not-claimed", || adopted(wanted_features), false, Fault::Killed, false),
        ("adopted/claimed-but-flushed", || adopted(wanted_features), true, Fault::Killed, true),
        ("adopted/without-the-feature", || adopted(|_| wgpu::Features::empty()), true, Fault::Killed, false),
    ];
    rows.map(|(name, open, claims, fault, is_asked)| {
        Trial::test(format!("wgpu/subnormals/{name}"), move || {
            injector.set_claims_subnormals(claims);
            injector.arm(MODULE, 0, fault);
            let device = open();
            injector.set_claims_subnormals(false);
            assert_eq!(injector.lift(), is_asked, "whether the driver was asked");
            works_on_the_plain_path(&device?, injector)
        })
    })
}

fn opened() -> Result<Device, Failed> {
    Ok(Device::open_with(Selector::Wgpu).wait()?)
}

fn adopted(features: fn(&wgpu::Adapter) -> wgpu::Features) -> Result<Device, Failed> {
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle());
    let adapter = pollster::block_on(instance.request_adapter(&Default::default()))?;
    let descriptor = wgpu::DeviceDescriptor { required_features: features(&adapter), ..Default::default() };
    let (device, queue) = pollster::block_on(adapter.request_device(&descriptor))?;
    Ok(adopt_device(&adapter, &device, &queue)?)
}

fn works_on_the_plain_path(device: &Device, injector: Injector) -> Result<(), Failed> {
    assert!(!device.info().keeps_subnormals);
    let (q, row) = (device.queue(), MatLayout::row_major(1, 2));
    let (x, mut d) = (q.upload(&[3.0f32, 4.0])?, q.upload(&[f32::NAN])?);
    injector.arm(MODULE, 0, Fault::Broken);
    let outcome = Gemm::new(x.view(row)?, x.view(row)?.t()).run(q, d.view_mut(MatLayout::row_major(1, 1))?);
    assert!(!injector.lift(), "a kernel was still passed through");
    assert_eq!(outcome.and_then(|()| q.read(&d).wait())?, [25.0]);
    Ok(())
}
