//! Where ROCm's runtime behaves unlike NVIDIA's driver.

use libtest_mimic::{Failed, Trial};
use wavelin::{Device, ErrorKind, Gemm, MatLayout, Selector};

use crate::injector::{Fault, Injector};

pub fn trials(selector: Selector, injector: Injector) -> [Trial; 4] {
    [
        Trial::test("hip/rocm/a-full-card-bars-nothing", move || a_full_card_bars_no_kernel(selector, injector)),
        Trial::test("hip/rocm/last-error", move || the_last_error_stays_the_programs_own(selector, injector)),
        Trial::test("hip/rocm/graphs", move || graphs_are_launched_and_freed_with_no_wait(selector, injector)),
        Trial::test("hip/rocm/gpu-fault", move || a_gpu_fault_asks_for_a_restart(selector, injector)),
    ]
}

fn a_full_card_bars_no_kernel(selector: Selector, injector: Injector) -> Result<(), Failed> {
    let (device, one) = (Device::open_with(selector).wait()?, MatLayout::row_major(1, 1));
    let (a, mut d) = (device.queue().upload(&[3.0f32])?, device.queue().zeros::<f32>(1)?);
    let gemm = Gemm::new(a.view(one)?, a.view(one)?);
    let listed = gemm.algorithms(&device, d.view_mut(one)?)?;
    let gemm = gemm.algorithm(listed.iter().find(|it| it.name() == "stream").ok_or("no fast kernel is listed")?);
    injector.arm("hipModuleLoadData", 0, Fault::Exhausted);
    let refused = gemm.run(device.queue(), d.view_mut(one)?);
    assert!(injector.lift());
    assert_eq!(refused.unwrap_err().kind(), ErrorKind::OutOfMemory);
    gemm.run(device.queue(), d.view_mut(one)?)?;
    assert_eq!(device.queue().read(&d).wait()?, [9.0]);
    Ok(())
}

fn the_last_error_stays_the_programs_own(selector: Selector, injector: Injector) -> Result<(), Failed> {
    let device = Device::open_with(selector).wait()?;
    injector.arm("hipMalloc", 0, Fault::Exhausted);
    let refused = device.queue().zeros::<f32>(1);
    assert!(injector.lift() && refused.is_err());
    assert_eq!(injector.take_last_hip_error(), 0);
    let own = injector.select_hip_device(-1);
    device.queue().read(&device.queue().full(4, 1.0f32)?).wait()?;
    assert!(own != 0 && injector.take_last_hip_error() == own);
    Ok(())
}

fn a_gpu_fault_asks_for_a_restart(selector: Selector, injector: Injector) -> Result<(), Failed> {
    let device = Device::open_with(selector).wait()?;
    injector.arm("hipModuleLaunchKernel", 0, Fault::Broken);
    let lost = device.queue().full(4, 1.0f32).unwrap_err();
    // ROCm 7 then fails every call, on every card.
    injector.arm("hipStreamCreateWithFlags", 0, Fault::Broken);
    let reopened = Device::open_with(selector).wait().unwrap_err();
    injector.lift();
    assert_eq!([lost.kind(), reopened.kind()], [ErrorKind::DeviceLost, ErrorKind::NoDevice]);
    assert!([lost, reopened].iter().all(|error| error.to_string().contains("restart the program")));
    Ok(())
}

fn graphs_are_launched_and_freed_with_no_wait(selector: Selector, injector: Injector) -> Result<(), Failed> {
    let device = Device::open_with(selector).wait()?;
    let (q, mut x) = (device.queue(), device.queue().full(1, 1.0f32)?);
    let mut round = || -> Result<_, Failed> {
        let recording = q.record(|q| q.scale(-2.0, &mut x).and_then(|()| q.scale(0.5, &mut x)))?;
        recording.run(q)?;
        injector.arm("hipModuleLaunchKernel", 0, Fault::Broken);
        (0..8).try_for_each(|_| recording.run(q))?;
        assert!(!injector.lift());
        let mut result = q.read(&x);
        drop(recording);
        // The double runs only a command or two for each question, so a wait in the drop would show.
        assert!(!result.is_ready());
        assert_eq!(result.wait()?[0].abs(), 1.0);
        Ok(injector.live())
    };
    let live = (0..20).map(|_| round()).collect::<Result<Vec<_>, _>>()?;
    assert_eq!(live[2], live[19]);
    Ok(())
}
