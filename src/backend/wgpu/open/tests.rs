use parking_lot::Mutex;

use super::{connect, instance, start};
use crate::backend::wgpu::adapter::{Fragment, MATRICES, Profile, Report};
use crate::backend::wgpu::fault::Context;
use crate::backend::wgpu::{Wgpu, describe::describe};
use crate::{Device, ElementType, Gemm, MatLayout, Result, Selector, bf16, f16};

fn adapter() -> wgpu::Adapter {
    pollster::block_on(instance().request_adapter(&Default::default())).unwrap()
}

/// A device that may not wait, as in a browser.
fn unable_to_block() -> Result<(Device, Context)> {
    let adapter = adapter();
    let profile = Profile::of(&adapter);
    let mut context = pollster::block_on(connect(adapter.clone(), profile.clone()))?;
    context.can_block = false;
    let info = describe(Selector::Wgpu, &adapter.get_info(), &profile);
    Ok((Device::new(Box::new(Wgpu::new(context.clone(), info, profile)?)), context))
}

fn cube(input: ElementType) -> Fragment {
    Fragment { input, m: 16, n: 16, k: 16 }
}

/// The variant that is ranked first for the square of a matrix of threes, which must then come out right.
fn square<T: crate::Element<Compute = f32>>(device: &Device, three: T) -> Result<String> {
    let (q, layout) = (device.queue(), MatLayout::row_major(256, 256));
    let (a, mut d) = (q.full(256 * 256, three)?, q.full(256 * 256, f32::NAN)?);
    let gemm = Gemm::new(a.view(layout)?, a.view(layout)?);
    let first = gemm.algorithms(device, d.view_mut(layout)?)?[0].name().to_owned();
    gemm.run(q, d.view_mut(layout)?)?;
    assert!(q.read(&d).wait()?.iter().all(|&sum| sum == 9.0 * 256.0));
    Ok(first)
}

/// The device lacks features that its profile claims, so wgpu refuses every matrix kernel, as it does one that FXC
/// cannot compile.
#[test]
#[ignore = "needs a wgpu adapter"]
fn a_fast_kernel_that_does_not_compile_gives_way_to_the_next() -> Result<()> {
    let adapter = adapter();
    let plain = Profile::with(&Report::of(&adapter), wgpu::Features::empty(), adapter.limits());
    let context = pollster::block_on(connect(adapter.clone(), plain.clone()))?;
    let profile = Profile { features: MATRICES, subgroups: 32..=32, fragments: vec![cube(ElementType::F16)], ..plain };
    let info = describe(Selector::Wgpu, &adapter.get_info(), &profile);
    let device = Device::new(Box::new(Wgpu::new(context, info, profile)?));
    let first = square(&device, f16::from_f32(3.0))?;
    assert!(first.starts_with("matrix"), "{first}");
    #[cfg(feature = "suite")]
    {
        let (barred, passed) = (device.queue().self_tests.barred(), device.queue().self_tests.passed());
        assert!(barred[0].contains(&first) && barred[0].contains("wgpu refused"), "{barred:?}");
        assert!(passed.iter().any(|kernel| kernel.starts_with("gemm/")), "{passed:?}");
    }
    Ok(())
}

#[test]
#[ignore = "needs a wgpu adapter"]
fn a_device_that_does_not_open_with_bf16_is_opened_without() -> Result<()> {
    let adapter = adapter();
    let plain = Profile::with(&Report::of(&adapter), wgpu::Features::empty(), adapter.limits());
    let profile = Profile { subgroups: 32..=32, fragments: vec![cube(ElementType::Bf16)], ..plain };
    let asked = Mutex::new(Vec::new());
    let connect = |mut profile: Profile| {
        asked.lock().push(profile.has_bf16());
        // No adapter has them all, so the first attempt fails even where there is bf16.
        profile.features.set(wgpu::Features::all(), profile.has_bf16());
        connect(adapter.clone(), profile)
    };
    let device = Device::new(pollster::block_on(start(Selector::Wgpu, adapter.get_info(), profile, connect))?);
    assert_eq!(*asked.lock(), [true, false]);
    assert!(!device.info().native_types.contains(&ElementType::Bf16));
    assert!(!square(&device, bf16::from_f32(3.0))?.starts_with("matrix"));
    Ok(())
}

/// The backend as a browser has it. The test plays the browser, by polling the device between two polls of a result.
#[test]
#[ignore = "needs a wgpu adapter"]
fn where_nothing_can_block_the_driver_wakes_the_task() -> Result<()> {
    use std::pin::Pin;
    use std::sync::Arc;
    use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
    use std::task::{self, Poll};

    use futures_util::task::{ArcWake, waker_ref};

    struct Woken(AtomicBool);

    impl ArcWake for Woken {
        fn wake_by_ref(woken: &Arc<Self>) {
            woken.0.store(true, SeqCst);
        }
    }

    let (device, context) = unable_to_block()?;
    let (q, woken) = (device.queue(), Arc::new(Woken(false.into())));
    let (x, mut sum) = (q.full(1 << 20, 2.0f32)?, q.zeros::<f32>(1)?);
    // More submissions than a caller who can block is allowed in flight.
    (0..40).try_for_each(|_| q.dot(&x, &x, &mut sum).and_then(|()| q.flush()))?;
    let mut read = q.read(&sum);
    let got = loop {
        if let Poll::Ready(got) = Pin::new(&mut read).poll(&mut task::Context::from_waker(&waker_ref(&woken))) {
            break got?;
        }
        context.poll(wgpu::PollType::wait_indefinitely())?;
        assert!(woken.0.swap(false, SeqCst));
    };
    assert_eq!(got, [4.0 * (1 << 20) as f32]);
    Ok(())
}

#[test]
#[ignore = "needs an adapter; scripts/test runs it"]
fn where_nothing_can_block_a_dropped_buffer_is_destroyed_unless_the_caller_holds_it() -> Result<()> {
    use crate::interop::wgpu31::{adopt_buffer, raw_buffer};

    let (device, context) = unable_to_block()?;
    let (q, theirs) = (device.queue(), context.buffer(16, crate::backend::wgpu::USAGE, false)?);
    let (own, lent, adopted) = (q.zeros::<f32>(4)?, q.zeros::<f32>(4)?, adopt_buffer::<f32>(q, &theirs)?);
    let buffers = [crate::backend::wgpu::buffer_of(&own.memory).clone(), raw_buffer(q, &lent)?, theirs];
    drop((own, lent, adopted));
    drop(q.finish());
    let is_alive = |buffer| context.catch(|_| context.queue.write_buffer(&buffer, 0, &[0; 4])).is_ok();
    assert_eq!(buffers.map(is_alive), [false, true, true]);

    let (before, after) = (q.zeros::<f32>(4)?, q.zeros::<f32>(4)?);
    let buffers = [&before, &after].map(|it| crate::backend::wgpu::buffer_of(&it.memory).clone());
    q.flush()?;
    drop((before, device));
    assert_eq!(buffers.clone().map(is_alive), [false, true]);
    drop(after);
    assert_eq!(buffers.map(is_alive), [false, false]);
    Ok(())
}
