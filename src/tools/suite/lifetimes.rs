//! Dropping things while their work is in flight, and sharing them between threads.

use std::pin::pin;
use std::sync::Barrier;
use std::task::{Context, Waker};
use std::thread;

use super::{Case, Checked, Fault, Trial, ensure, same};
use crate::{Csr, Device, Gemm, HostCsr, Ilu0, IndexBase, Krylov, MatLayout, Queue, Result, Triangle, Triangular};

pub(super) fn cases() -> Vec<Case> {
    vec![
        Case::quick("drop/buffers-and-plans-in-flight", buffers_and_plans),
        Case::quick("drop/pendings-in-flight", pendings),
        Case::quick("drop/the-device-in-flight", the_device),
        Case::quick("queue/eight-threads-share-a-device", eight_threads),
    ]
}

const N: u64 = 40;

/// Ones on the diagonal and minus ones below it, so a solve takes running sums.
fn differences(q: &Queue) -> Result<Csr<f32>> {
    let entries = (0..N).map(|i| (i, i, 1.0)).chain((1..N).map(|i| (i, i - 1, -1.0)));
    let (rows, cols, values): (Vec<_>, Vec<_>, Vec<_>) = entries.collect();
    HostCsr::from_triplets((N, N), &rows, &cols, &values, IndexBase::Zero)?.upload(q)
}

fn multiples(of: f32) -> Vec<f32> {
    (1..=N).map(|i| i as f32 * of).collect()
}

/// What is made after each drop has the same sizes and other values, so memory that is reused too early shows.
fn buffers_and_plans(trial: &mut Trial) -> Checked {
    let (q, mut results) = (trial.q, Vec::new());
    for round in 1..=3 {
        let plan = Triangular::new(&differences(q)?, Triangle::Lower).fresh().analyze(q).wait()?;
        let (b, mut x) = (q.full(N, round as f32)?, q.zeros(N)?);
        plan.solve(q, 1.0, &b, &mut x)?;
        drop((plan, b));
        // More than any pool keeps, so some memory goes back to the driver.
        drop((0..300).map(|i| q.upload(&vec![f32::NAN; N as usize + i / 2 * 4])).collect::<Result<Vec<_>>>()?);
        results.push(q.read(&x));
    }
    (1..).zip(results).try_for_each(|(round, x)| same(&x.wait()?, &multiples(round as f32)))
}

fn pendings(trial: &mut Trial) -> Checked {
    let (q, matrix) = (trial.q, differences(trial.q)?);
    let (b, mut x) = (q.full(N, 1.0f32)?, q.zeros(N)?);
    drop((q.read(&b), q.finish(), q.dot_host(&b, &b), Ilu0::factor(q, &matrix)));
    drop(Triangular::new(&matrix, Triangle::Lower).analyze(q));
    drop(Krylov::bicgstab(&matrix).solve(q, &b, &mut x));
    // Polling leaves a thread waiting for the device.
    let _ = pin!(q.read(&b)).poll(&mut Context::from_waker(Waker::noop()));
    q.write(&mut x, &multiples(2.0))?;
    same(&q.read(&x).wait()?, &multiples(2.0))
}

fn the_device(trial: &mut Trial) -> Checked {
    let device = Device::open_with(trial.device.info().selector).wait()?;
    let q = device.queue();
    let plan = Triangular::new(&differences(q)?, Triangle::Lower).analyze(q).wait()?;
    let mut x = q.full(N, 3.0f32)?;
    plan.solve_in_place(q, 1.0, &mut x)?;
    let (result, end) = (q.read(&x), q.finish());
    plan.solve_in_place(q, 1.0, &mut x)?;
    drop(device);
    drop((plan, x));
    end.wait()?;
    same(&result.wait()?, &multiples(3.0))
}

/// They share a matrix and a plan too, and all start at once on a device that has yet to make its kernels.
fn eight_threads(trial: &mut Trial) -> Checked {
    let device = Device::open_with(trial.device.info().selector).wait()?;
    let (q, start) = (device.queue(), Barrier::new(8));
    let matrix = differences(q)?;
    let plan = Triangular::new(&matrix, Triangle::Lower).analyze(q).wait()?;
    let work = |value: f32| -> Checked {
        start.wait();
        let (row, one) = (MatLayout::row_major(1, N), MatLayout::row_major(1, 1));
        for _ in 0..5 {
            let (b, mut x, mut back, mut out) = (q.full(N, value)?, q.zeros(N)?, q.zeros(N)?, q.zeros(2)?);
            Ilu0::factor(q, &matrix).wait()?.solve(q, &b, &mut back)?;
            plan.solve(q, 1.0, &b, &mut x)?;
            same(&q.read(&back).wait()?, &multiples(value))?;
            q.spmv(1.0, &matrix, &x, 0.0, &mut back)?;
            Gemm::new(back.view(row)?, b.view(row)?.t()).run(q, out.view_mut(one)?)?;
            q.amax(&x, out.slice_mut(1..)?)?;
            let got = pollster::block_on(q.read(&out))?;
            ensure!(got == [value * value * N as f32, value * N as f32], "thread {value} got {got:?}");
        }
        Ok(())
    };
    thread::scope(|scope| {
        let workers: Vec<_> = (1..=8).map(|i| scope.spawn(move || work(i as f32))).collect();
        workers.into_iter().try_for_each(|it| it.join().unwrap_or(Err(Fault::Failed("a thread panicked".into()))))
    })
}
