//! How results are waited for, on a device that gets only as far as the test lets it.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::task::{Context, Poll, Wake, Waker};
use std::thread;

use super::gate::Gate;
use super::{Faulty, Quirk};
use crate::tools::timing;
use crate::{Buffer, Device, ErrorKind, Gemm, Krylov, MatLayout, Pending, Queue, Result, Triangle, Triangular};

struct Bell(Sender<()>);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        let _ = self.0.send(());
    }
}

/// Polls once, as an executor does, and gives what rings when the task is woken.
fn poll<T>(pending: &mut Pending<T>) -> (Poll<Result<T>>, Receiver<()>) {
    let (bell, rings) = mpsc::channel();
    (Pin::new(pending).poll(&mut Context::from_waker(&Waker::from(Arc::new(Bell(bell))))), rings)
}

fn open(fault: Quirk, can_block: bool) -> (Device, Arc<Gate>) {
    let gate = Gate::new(can_block);
    (Faulty { gate: Some(Arc::clone(&gate)), ..Faulty::new(fault) }.open().0, gate)
}

#[test]
fn a_wait_blocks_on_the_callers_own_thread() {
    let (device, gate) = open(Quirk::None, true);
    let mut pending = device.queue().finish();
    assert!(!pending.is_ready());
    let waiter = thread::spawn(|| pending.wait());
    assert_eq!(gate.blocked(1), [waiter.thread().id()]);
    gate.pass(1);
    waiter.join().unwrap().unwrap();
}

#[test]
fn one_thread_wakes_every_task_in_the_devices_order() {
    let (device, gate) = open(Quirk::None, true);
    let mut pendings = [(); 3].map(|()| device.queue().finish());
    drop(device);
    // The last is awaited first, and the thread is already blocked when the others are.
    let mut await_one = |i: usize| {
        let (outcome, rings) = poll(&mut pendings[i]);
        assert!(outcome.is_pending());
        gate.blocked(1);
        rings
    };
    let rings = [2, 1, 0].map(&mut await_one);
    for (i, (pending, rings)) in pendings.iter_mut().zip(rings.iter().rev()).enumerate() {
        let threads = gate.blocked(i + 1);
        assert!(threads.iter().all(|&it| it == threads[0] && it != thread::current().id()));
        assert!(rings.try_recv().is_err());
        gate.pass(1);
        rings.recv().unwrap();
        assert!(matches!(poll(pending).0, Poll::Ready(Ok(()))));
    }
}

#[test]
fn a_solve_lets_other_tasks_run_though_the_device_is_never_behind() -> Result<()> {
    let (device, _) = super::open(Quirk::None);
    let q = device.queue();
    let (a, b, mut x) = (timing::laplacian::<f32>(&[30, 30])?.upload(q)?, q.full(900, 1.0)?, q.zeros(900)?);
    let (mut solve, mut turns) = (Krylov::gmres(&a).steps(50).solve(q, &b, &mut x), 0);
    while let (Poll::Pending, rings) = poll(&mut solve) {
        rings.try_recv().expect("the task is due again");
        turns += 1;
    }
    // The host looks after every ten steps.
    assert!(turns >= 5, "{turns}");
    Ok(())
}

/// Enqueues a product and a dot, which each leave an 8.
fn eights(device: &Device) -> Result<Buffer<f32>> {
    let q = device.queue();
    let (ones, mut out) = (q.full(8, 1.0f32)?, q.zeros::<f32>(2)?);
    let row = ones.view(MatLayout::row_major(1, 8))?;
    Gemm::new(row, row.t()).run(q, out.view_mut(MatLayout::row_major(1, 1))?)?;
    q.dot(&ones, &ones, out.slice_mut(1..)?)?;
    Ok(out)
}

/// Plays the browser: the device advances only between two polls, and must then wake the task.
fn awaited<T>(mut pending: Pending<T>, gate: &Gate) -> Result<T> {
    loop {
        match poll(&mut pending) {
            (Poll::Ready(result), _) => return result,
            (Poll::Pending, rings) => {
                gate.pass(usize::MAX);
                rings.try_recv().expect("the fence wakes its waiter");
            }
        }
    }
}

fn verdicts(q: &Queue) -> [usize; 2] {
    [q.self_tests.passed().len(), q.self_tests.barred().len()]
}

#[test]
fn where_nothing_can_block_self_tests_go_ahead_of_their_calls() -> Result<()> {
    let (device, gate) = open(Quirk::None, false);
    let (q, out) = (device.queue(), eights(&device)?);
    assert_eq!(q.read(&out).wait().unwrap_err().kind(), ErrorKind::Unsupported);
    assert_eq!(verdicts(q), [0, 0]);
    assert_eq!(awaited(q.read(&out), &gate)?, [8.0; 2]);
    assert_eq!(verdicts(q), [2, 0]);

    let a = timing::laplacian::<f32>(&[4, 4])?.upload(q)?;
    let lower = Triangular::new(&a, Triangle::Lower);
    let waiting = lower.algorithms(&device).remove(1);
    let plan = awaited(lower.algorithm(&waiting).analyze(q), &gate)?;
    assert_eq!(verdicts(q), [3, 0]);
    let (b, mut x) = (q.full(16, 1.0)?, q.zeros(16)?);
    awaited(Krylov::gmres(&a).preconditioner(&plan).rtol(1e-4).solve(q, &b, &mut x), &gate)?;

    let finished = q.finish();
    gate.pass(usize::MAX);
    finished.wait()
}

#[test]
fn where_nothing_can_block_a_wrong_kernel_fails_the_next_result_and_is_barred() -> Result<()> {
    let (device, gate) = open(Quirk::FastKernelsDoNothing, false);
    let (q, out) = (device.queue(), eights(&device)?);
    // The failure is neither lost with a result that is dropped, nor used up by the first of two.
    drop(q.read(&out));
    for result in [q.read(&out), q.read(&out)] {
        let error = awaited(result, &gate).unwrap_err();
        assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains("gemm/fast"), "{error}");
    }
    assert_eq!(verdicts(q), [0, 2]);
    assert_eq!(awaited(q.read(&eights(&device)?), &gate)?, [8.0; 2]);
    Ok(())
}

#[test]
fn where_nothing_can_block_a_recording_of_a_wrong_kernel_is_refused_once_that_is_known() -> Result<()> {
    let (device, gate) = open(Quirk::FastKernelsDoNothing, false);
    let q = device.queue();
    let (ones, mut out) = (q.full(8, 1.0f32)?, q.zeros(1)?);
    let early = q.record(|q| q.dot(&ones, &ones, &mut out))?;
    early.run(q)?;
    assert!(awaited(q.finish(), &gate).is_err());
    assert_eq!(early.run(q).unwrap_err().kind(), ErrorKind::Unsupported);
    q.record(|q| q.dot(&ones, &ones, &mut out))?.run(q)?;
    assert_eq!(awaited(q.read(&out), &gate)?, [8.0]);
    Ok(())
}
