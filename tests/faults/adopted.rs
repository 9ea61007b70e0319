//! A wgpu device that the caller holds too.

use libtest_mimic::Failed;
use wavelin::interop::wgpu31::{adopt_buffer, adopt_device, raw_buffer, raw_device, raw_view, wgpu};
use wavelin::{Complex32, Device, ErrorKind, Krylov, Selector, VecLayout, operator_fn};

use crate::injector::Injector;

/// With wgpu's own handlers, which panic at any error that gets through to them.
pub fn theirs(required_limits: wgpu::Limits) -> Result<impl Fn() -> wavelin::Result<(Device, wgpu::Device)>, Failed> {
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle());
    let adapter = pollster::block_on(instance.request_adapter(&Default::default()))?;
    let (device, queue) =
        pollster::block_on(adapter.request_device(&wgpu::DeviceDescriptor { required_limits, ..Default::default() }))?;
    Ok(move || Ok((adopt_device(&adapter, &device, &queue)?, device.clone())))
}

pub fn destroyed_by_its_owner() -> Result<(), Failed> {
    let (device, raw) = theirs(Default::default())?()?;
    let q = device.queue();
    let mut x = q.upload(&[1.0f32, 2.0])?;
    q.scale(2.0, &mut x)?;
    raw.destroy();
    let later = [q.read(&x).wait().map(drop), q.write(&mut x, &[0.0; 2]), q.scale(2.0, &mut x), q.finish().wait()];
    assert_eq!(later.map(|result| result.map_err(|error| error.kind())), [Err(ErrorKind::DeviceLost); 4]);
    Ok(())
}

pub fn work_outlives_the_device_that_enqueued_it() -> Result<(), Failed> {
    let adopt = theirs(Default::default())?;
    let (first, second) = (adopt()?.0, adopt()?.0);
    let mut x = first.queue().full(4, 1.0f32)?;
    let raw = raw_buffer(first.queue(), &x)?;
    first.queue().scale(2.0, &mut x)?;
    drop((x, first));
    assert_eq!(second.queue().read(&adopt_buffer::<f32>(second.queue(), &raw)?).wait()?, [2.0; 4]);
    Ok(())
}

/// The caller's own commands rotate a vector by one place. GMRES hands them columns from the middle of its basis.
pub fn an_operator_works_on_raw_views() -> Result<(), Failed> {
    let device = theirs(Default::default())?()?.0;
    let (q, (gpu, gpu_queue)) = (device.queue(), raw_device(&device)?);
    let rotation = operator_fn::<f32, _>((5, 5), |q, x, y| {
        let (x, y, mut encoder) = (raw_view(q, x)?, raw_view(q, &y)?, gpu.create_command_encoder(&Default::default()));
        for i in 0..x.nrows as i64 {
            let (from, to) = (x.offset as i64 + (i + 1) % 5 * x.row_stride, y.offset as i64 + i * y.row_stride);
            encoder.copy_buffer_to_buffer(&x.memory, 4 * from as u64, &y.memory, 4 * to as u64, 4);
        }
        gpu_queue.submit([encoder.finish()]);
        Ok(())
    });
    let (b, mut x) = (q.upload(&[8.0, 0.0, 0.0, 0.0, 0.0])?, q.zeros(5)?);
    assert_eq!(Krylov::gmres(&rotation).solve(q, &b, &mut x).wait()?.iterations, 5);
    assert_eq!(q.read(&x).wait()?, [0.0, 8.0, 0.0, 0.0, 0.0]);

    let backwards = raw_view(q, x.slice(1..4)?.rev())?;
    assert_eq!((backwards.offset, backwards.nrows, backwards.ncols, backwards.row_stride), (3, 3, 1, -1));
    assert!(raw_view(q, x.view(VecLayout::dense(2).packed(2))?).unwrap_err().to_string().contains("a batch of 2"));
    assert!(raw_view(q, q.zeros::<Complex32>(1)?.slice(..)?.conj()).unwrap_err().to_string().contains("conjugated"));
    Ok(())
}

pub fn errors_pass_the_callers_own_handler_by(injector: Injector) -> Result<(), Failed> {
    let device = Device::open_with(Selector::Wgpu).wait()?;
    raw_device(&device)?.0.on_uncaptured_error(std::sync::Arc::new(drop));
    injector.set_memory(injector.live().bytes + (1 << 20));
    let outcome = device.queue().zeros::<f32>(1 << 20).map(drop).map_err(|error| error.kind());
    injector.set_memory(usize::MAX);
    assert_eq!(outcome, Err(ErrorKind::OutOfMemory));
    Ok(())
}
