//! Work that a watchdog kills while the driver goes on reporting success.

use libtest_mimic::Failed;
use wavelin::{Device, ErrorKind, Result, Selector};

use crate::injector::{Fault, Injector};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Wait {
    Read,
    Finish,
    /// With no call since the read of another buffer, whose memory on the host it is likely to get.
    SecondRead,
}

/// Whether anything was killed.
fn once(injector: Injector, victim: &str, number: i64, wait: Wait) -> Result<bool> {
    let device = Device::open_with(Selector::Wgpu).wait()?;
    let q = device.queue();
    let (mut x, mut sum) = (q.upload(&[1.0f32; 4])?, q.zeros::<f32>(4)?);
    q.axpby(2.0, &x, 0.0, &mut sum)?;
    assert_eq!(q.read(&x).wait()?, [1.0; 4]);
    injector.arm(victim, number as _, Fault::Killed);
    let mut wanted = 2.0;
    if wait != Wait::SecondRead {
        // Submissions of copies alone, of kernels alone, and of both in turn. The last is left to the wait.
        let mut value = 1.0;
        for call in "w|w|a|awaw|a".chars() {
            match call {
                'w' => q.write(&mut x, &[2.0 * value; 4]).map(|()| value *= 2.0),
                'a' => q.axpby(1.0, &x, 1.0, &mut sum).map(|()| wanted += value),
                _ => q.flush(),
            }?;
        }
    }
    let outcome = match wait {
        Wait::Finish => q.finish().wait(),
        _ => q.read(&sum).wait().map(|found| assert_eq!(found, [wanted; 4], "{wait:?} with number {number} killed")),
    };
    if !injector.lift() {
        return outcome.map(|()| false);
    }
    let later = [outcome, q.read(&x).wait().map(drop), q.scale(2.0, &mut x), q.finish().wait()];
    let kinds = later.map(|result| result.map_err(|error| error.kind()));
    assert_eq!(kinds, [Err(ErrorKind::DeviceLost); 4], "{wait:?} with number {number} killed");
    Ok(true)
}

/// Kills the first of what vulkan.cpp calls `victim`, then only the second, and so on.
pub fn each(injector: Injector, victim: &str) -> Result<(), Failed> {
    for wait in [Wait::Read, Wait::Finish, Wait::SecondRead] {
        let mut number = 0;
        while once(injector, victim, number, wait)? {
            number += 1;
        }
        assert!(number > 0, "nothing was killed");
    }
    Ok(())
}

/// The same where the adapter claims to be a GPU, on which Vulkan loses no part of a submission but its end.
pub fn each_on_a_gpu(injector: Injector, victim: &str) -> Result<(), Failed> {
    injector.set_disguised(true);
    let outcome = std::panic::catch_unwind(|| {
        assert!(Device::open_with(Selector::Wgpu).wait()?.info().is_gpu);
        each(injector, victim)
    });
    injector.set_disguised(false);
    outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// The bytes of such a read leave no room for the device's receipt.
pub fn a_read_of_the_largest_buffer(injector: Injector) -> Result<(), Failed> {
    const LEN: u64 = 1 << 18;
    let limits = wavelin::interop::wgpu31::wgpu::Limits { max_buffer_size: 4 * LEN, ..Default::default() };
    let (device, _) = crate::adopted::theirs(limits)?()?;
    let (q, x) = (device.queue(), device.queue().full(LEN, 3.0f32)?);
    assert!(q.read(&x).wait()? == vec![3.0; LEN as usize]);
    injector.arm("submission", 0, Fault::Killed);
    let outcome = q.read(&x).wait().map(drop).map_err(|error| error.kind());
    assert!(injector.lift() && outcome == Err(ErrorKind::DeviceLost));
    Ok(())
}
