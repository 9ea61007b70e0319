//! Dropping things while their work is in flight.

use std::pin::pin;
use std::task::{Context, Waker};

use crate::tools::suite::checked::{Checked, same};
use crate::tools::suite::harness::{Case, Trial, no_kernel_is_barred};
use crate::{Csr, Device, HostCsr, Ilu0, IndexBase, Krylov, Queue, Result, Triangle, Triangular};

pub(super) fn cases() -> Vec<Case> {
    vec![
        Case::quick("drop/buffers-and-plans-in-flight", buffers_and_plans),
        Case::quick("drop/pendings-in-flight", pendings),
        Case::quick("drop/the-device-in-flight", the_device),
    ]
}

pub(super) const N: u64 = 40;

/// Ones on the diagonal and minus ones below it, so a solve takes running sums.
pub(super) fn differences(q: &Queue) -> Result<Csr<f32>> {
    let entries = (0..N).map(|i| (i, i, 1.0)).chain((1..N).map(|i| (i, i - 1, -1.0)));
    let (rows, cols, values): (Vec<_>, Vec<_>, Vec<_>) = entries.collect();
    HostCsr::from_triplets((N, N), &rows, &cols, &values, IndexBase::Zero)?.upload(q)
}

pub(super) fn multiples(of: f32) -> Vec<f32> {
    (1..=N).map(|i| i as f32 * of).collect()
}

/// What is made after each drop has the same sizes and other values, so memory that is reused too early shows.
async fn buffers_and_plans(trial: &mut Trial<'_>) -> Checked {
    let (q, mut results) = (trial.q, Vec::new());
    for round in 1..=3 {
        let plan = Triangular::new(&differences(q)?, Triangle::Lower).fresh().analyze(q).await?;
        let (b, mut x) = (q.full(N, round as f32)?, q.zeros(N)?);
        plan.solve(q, 1.0, &b, &mut x)?;
        drop((plan, b));
        // More than any pool keeps, so some memory goes back to the driver.
        drop((0..300).map(|i| q.upload(&vec![f32::NAN; N as usize + i / 2 * 4])).collect::<Result<Vec<_>>>()?);
        results.push(q.read(&x));
    }
    for (round, x) in (1..).zip(results) {
        same(&x.await?, &multiples(round as f32))?;
    }
    Ok(())
}

async fn pendings(trial: &mut Trial<'_>) -> Checked {
    let (q, matrix) = (trial.q, differences(trial.q)?);
    let (b, mut x) = (q.full(N, 1.0f32)?, q.zeros(N)?);
    drop((q.read(&b), q.finish(), q.dot_host(&b, &b), Ilu0::factor(q, &matrix)));
    drop(Triangular::new(&matrix, Triangle::Lower).analyze(q));
    drop(Krylov::bicgstab(&matrix).solve(q, &b, &mut x));
    // Polling leaves a waker behind.
    let _ = pin!(q.read(&b)).poll(&mut Context::from_waker(Waker::noop()));
    q.write(&mut x, &multiples(2.0))?;
    same(&q.read(&x).await?, &multiples(2.0))
}

async fn the_device(trial: &mut Trial<'_>) -> Checked {
    let device = Device::open_with(trial.device.info().selector).await?;
    let q = device.queue();
    let plan = Triangular::new(&differences(q)?, Triangle::Lower).analyze(q).await?;
    let mut x = q.full(N, 3.0f32)?;
    plan.solve_in_place(q, 1.0, &mut x)?;
    let (result, end) = (q.read(&x), q.finish());
    plan.solve_in_place(q, 1.0, &mut x)?;
    no_kernel_is_barred(&device)?;
    drop(device);
    drop((plan, x));
    end.await?;
    same(&result.await?, &multiples(3.0))
}
