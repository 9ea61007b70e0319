//! Sharing a queue, a device and plans between threads.

use std::sync::Barrier;

use super::lifetimes::{N, differences, multiples};
use crate::tools::suite::checked::{Checked, ensure, same};
use crate::tools::suite::harness::{Case, Trial, no_kernel_is_barred, side_by_side};
use crate::{Device, Gemm, Ilu0, MatLayout, Triangle, Triangular, VecLayout};

pub(super) fn cases() -> Vec<Case> {
    vec![
        Case::quick("queue/threads-share-a-queue", threads),
        Case::quick("queue/eight-threads-share-a-device", eight_threads),
        Case::quick("recording/threads-share-one", shared_recording),
    ]
}

/// These dots take two passes through the shared scratch memory, so calls that interleave would mix.
async fn threads(trial: &mut Trial<'_>) -> Checked {
    const LEN: u64 = 1 << 16;
    let q = trial.q;
    let work = async |value: f32| -> Checked {
        let (x, mut out) = (q.full(LEN, value)?, q.zeros(25)?);
        (0..25).try_for_each(|i| q.dot(&x, &x, out.view_mut(VecLayout::dense(1).offset(i))?))?;
        same(&q.read(&out).await?, &[value * value * LEN as f32; 25])
    };
    side_by_side(4, work)
}

/// They share a matrix and a plan too, and all start at once on a device that has yet to make its kernels.
async fn eight_threads(trial: &mut Trial<'_>) -> Checked {
    let device = Device::open_with(trial.device.info().selector).await?;
    let (q, start) = (device.queue(), Barrier::new(8));
    let matrix = differences(q)?;
    let plan = Triangular::new(&matrix, Triangle::Lower).analyze(q).await?;
    let work = async |value: f32| -> Checked {
        start.wait();
        let (row, one) = (MatLayout::row_major(1, N), MatLayout::row_major(1, 1));
        for _ in 0..5 {
            let (b, mut x, mut back, mut out) = (q.full(N, value)?, q.zeros(N)?, q.zeros(N)?, q.zeros(2)?);
            Ilu0::factor(q, &matrix).await?.solve(q, &b, &mut back)?;
            plan.solve(q, 1.0, &b, &mut x)?;
            same(&q.read(&back).await?, &multiples(value))?;
            q.spmv(1.0, &matrix, &x, 0.0, &mut back)?;
            Gemm::new(back.view(row)?, b.view(row)?.t()).run(q, out.view_mut(one)?)?;
            q.amax(&x, out.slice_mut(1..)?)?;
            let got = q.read(&out).await?;
            ensure!(got == [value * value * N as f32, value * N as f32], "thread {value} got {got:?}");
        }
        Ok(())
    };
    side_by_side(8, work)?;
    no_kernel_is_barred(&device)
}

/// A replay doubles x, adds it to the total and halves it again, so two that interleave would add too much.
async fn shared_recording(trial: &mut Trial<'_>) -> Checked {
    let q = trial.q;
    let (mut x, mut total) = (q.full(N, 1.0f32)?, q.zeros::<f32>(N)?);
    let recording = q.record(|q| {
        q.scale(2.0, &mut x)?;
        q.axpby(1.0, &x, 1.0, &mut total)?;
        q.scale(0.5, &mut x)
    })?;
    side_by_side(4, async |_| Ok((0..25).try_for_each(|_| recording.run(q))?))?;
    same(&q.read(&total).await?, &[200.0; N as usize])
}
