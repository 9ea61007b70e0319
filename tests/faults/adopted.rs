//! A wgpu device that the caller holds too.

use libtest_mimic::Failed;
use wavelin::interop::wgpu31::{adopt_buffer, adopt_device, raw_buffer, wgpu};
use wavelin::{Device, ErrorKind};

/// With wgpu's own handlers, which panic at any error that gets through to them.
fn theirs() -> Result<impl Fn() -> wavelin::Result<(Device, wgpu::Device)>, Failed> {
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle());
    let adapter = pollster::block_on(instance.request_adapter(&Default::default()))?;
    let (device, queue) = pollster::block_on(adapter.request_device(&Default::default()))?;
    Ok(move || Ok((adopt_device(&adapter, &device, &queue)?, device.clone())))
}

pub fn destroyed_by_its_owner() -> Result<(), Failed> {
    let (device, raw) = theirs()?()?;
    let q = device.queue();
    let mut x = q.upload(&[1.0f32, 2.0])?;
    q.scale(2.0, &mut x)?;
    raw.destroy();
    let later = [q.read(&x).wait().map(drop), q.write(&mut x, &[0.0; 2]), q.scale(2.0, &mut x), q.finish().wait()];
    assert_eq!(later.map(|result| result.map_err(|error| error.kind())), [Err(ErrorKind::DeviceLost); 4]);
    Ok(())
}

pub fn work_outlives_the_device_that_enqueued_it() -> Result<(), Failed> {
    let adopt = theirs()?;
    let (first, second) = (adopt()?.0, adopt()?.0);
    let mut x = first.queue().full(4, 1.0f32)?;
    let raw = raw_buffer(first.queue(), &x)?;
    first.queue().scale(2.0, &mut x)?;
    drop((x, first));
    assert_eq!(second.queue().read(&adopt_buffer::<f32>(second.queue(), &raw)?).wait()?, [2.0; 4]);
    Ok(())
}
