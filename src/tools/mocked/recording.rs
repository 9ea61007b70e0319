//! What routines ask of a recording beyond its calls.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::base::error::require;
use crate::op::{Op, VECTOR};
use crate::runtime::stall::StallWatch;
use crate::{Device, ErrorKind, Result, Selector};

/// The two ways give other results here, so that the change shows.
#[test]
fn replays_stop_waiting_once_the_device_has_stalled() -> Result<()> {
    let device = Device::open_with(Selector::Cpu).wait()?;
    let (q, stalls) = (device.queue(), Arc::<StallWatch>::default());
    let (flag, x, mut count) = (stalls.flag(q.backend())?, q.zeros::<u8>(1)?, q.full(1, 1.0f32)?);
    let fill = |byte| Vec::from_iter(Op::fill(&x.memory, 1, [byte; VECTOR as usize]));
    let inner = q.record(|q| q.submit_waiting(&fill(1), &stalls, || Ok(fill(2))))?;
    let outer = q.record(|q| inner.run(q).and_then(|()| q.scale(2.0, &mut count)))?;
    let replay = || outer.run(q).and_then(|()| Ok(q.read(&x).wait()?[0]));
    assert_eq!(replay()?, 1);
    q.backend().write(&flag, 0, &[1, 0, 0, 0])?;
    // The second replay sends for the flag, and the third has it.
    assert_eq!([replay()?, replay()?, replay()?], [1, 2, 2]);
    assert_eq!(q.read(&count).wait()?, [16.0]);
    Ok(())
}

#[test]
fn a_failed_check_refuses_the_whole_replay() -> Result<()> {
    let device = Device::open_with(Selector::Cpu).wait()?;
    let (q, is_stale) = (device.queue(), Arc::new(AtomicBool::new(false)));
    q.before_replays(|| unreachable!("a live queue keeps no check"));
    let (mut x, seen) = (q.full(1, 1.0f32)?, Arc::clone(&is_stale));
    let check = move || {
        require!(!seen.load(Relaxed), "it is stale");
        Ok(())
    };
    let inner = q.record(|q| q.scale(2.0, &mut x).map(|()| q.before_replays(|| Box::new(check))))?;
    let outer = q.record(|q| q.scale(3.0, &mut x).and_then(|()| inner.run(q)))?;
    outer.run(q)?;
    is_stale.store(true, Relaxed);
    assert_eq!(outer.run(q).unwrap_err().to_string(), "replay: it is stale");
    assert_eq!(q.read(&x).wait()?, [6.0]);
    Ok(())
}

#[test]
fn a_detached_queue_records_until_the_recording_ends() -> Result<()> {
    let device = Device::open_with(Selector::Cpu).wait()?;
    let (q, mut kept) = (device.queue(), None);
    let mut x = q.full(1, 1.0f32)?;
    let recording = q.record(|q| kept.insert(q.detached()).scale(2.0, &mut x))?;
    assert_eq!(kept.unwrap().scale(3.0, &mut x).unwrap_err().kind(), ErrorKind::InvalidArgument);
    (0..2).try_for_each(|_| recording.run(&q.detached()))?;
    assert_eq!(q.read(&x).wait()?, [4.0]);
    Ok(())
}
