//! Calls that are collected by a sink, and run later.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::runtime::queue::Sink;
use crate::{Device, Gemm, MatLayout, Result, Selector};

fn collected_calls_own_their_memory_and_run_twice(selector: Selector) -> Result<()> {
    let device = Device::open_with(selector).wait()?;
    let (live, calls) = (device.queue(), Arc::new(Mutex::new(Vec::new())));
    let collected = Arc::clone(&calls);
    let sink: Sink = Arc::new(move |_, call| {
        collected.lock().push(call.keep());
        Ok(())
    });
    let q = live.with_sink(live.backend().capabilities().slicing(), sink);

    let (x, mut square, mut total) = (live.full(64, 2.0f32)?, live.zeros::<f32>(1)?, live.zeros::<f32>(1)?);
    let one = MatLayout::row_major(1, 1);
    q.dot(&x, &x, &mut square)?;
    Gemm::new(square.view(one)?, x.view(one)?).beta(1.0).run(&q, total.view_mut(one)?)?;
    drop((x, square, q));
    // A pool would hand the dropped memory out again.
    let _others = [live.full(64, f32::NAN)?, live.full(1, f32::NAN)?];
    // The self-tests went to the live queue, and passed there.
    assert_eq!((calls.lock().len(), live.self_tests.barred()), (2, Vec::new()));
    for wanted in [0.0, 512.0] {
        assert_eq!(live.read(&total).wait()?, [wanted]);
        calls.lock().iter().try_for_each(|call| live.backend().run(call).map(drop))?;
    }
    assert_eq!(live.read(&total).wait()?, [1024.0]);
    Ok(())
}

#[test]
fn on_the_cpu() -> Result<()> {
    collected_calls_own_their_memory_and_run_twice(Selector::Cpu)
}

#[test]
#[cfg(feature = "wgpu")]
#[ignore = "needs a wgpu adapter"]
fn on_wgpu() -> Result<()> {
    collected_calls_own_their_memory_and_run_twice(Selector::Wgpu)
}

#[test]
#[cfg(feature = "hip")]
#[ignore = "needs a HIP device, or the double"]
fn on_hip() -> Result<()> {
    collected_calls_own_their_memory_and_run_twice(Selector::Hip)
}
