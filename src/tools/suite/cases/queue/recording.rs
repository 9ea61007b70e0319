//! Recording calls, and replaying them.
//!
//! A backend may replay in another way from the second time on, so every case replays at least three times.

use super::lifetimes::{N, differences, multiples};
use crate::tools::suite::checked::{Checked, ensure, identical, refused, same};
use crate::tools::suite::harness::{Case, Trial};
use crate::tools::suite::inputs::patterns::Pattern;
use crate::{Buffer, Device, ErrorKind, F8E4M3, Gemm, MatLayout, Queue, Recording, Result};
use crate::{Selector, Triangle, Triangular};

pub(super) fn cases() -> Vec<Case> {
    vec![
        Case::quick("recording/same-bits", same_bits),
        Case::quick("recording/device-scalars", device_scalars),
        Case::quick("recording/dropped-buffers", dropped_buffers),
        Case::quick("recording/scratch-grows", scratch_grows),
        Case::quick("recording/buffers-made-inside", buffers_made_inside),
        Case::quick("recording/refusals", refusals),
        Case::quick("recording/nested", nested),
        Case::quick("recording/empty", empty),
    ]
}

fn thrice(q: &Queue, recording: &Recording) -> Result<()> {
    (0..3).try_for_each(|_| recording.run(q))
}

/// Each call takes the result of the one before, and the last feeds the first.
async fn same_bits(trial: &mut Trial<'_>) -> Checked {
    let (q, a) = (trial.q, Pattern::Grid2d.matrix::<f32>(1, &mut trial.rng)?.upload(trial.q)?);
    let (n, plan) = (a.nrows(), Triangular::new(&a, Triangle::Lower).analyze(q).await?);
    let (tall, square) = (MatLayout::row_major(n / 17, 17), MatLayout::row_major(17, 17));
    let mut random = |len| Vec::from_iter((0..len).map(|_| (trial.rng.f32() - 0.5) / 4.0));
    let (start, weights) = (random(n), q.upload(&random(17 * 17))?);
    let (mut y, mut z, mut dot) = (q.zeros::<f32>(n)?, q.zeros::<f32>(n)?, q.zeros::<f32>(1)?);
    let mut step = |q: &Queue, x: &mut Buffer<f32>| {
        Gemm::new(x.view(tall)?, weights.view(square)?).run(q, y.view_mut(tall)?)?;
        q.spmv(1.0, &a, &y, 0.0, &mut z)?;
        plan.solve_in_place(q, 1.0, &mut z)?;
        q.dot(&z, &y, &mut dot)?;
        q.axpby(&dot, &z, 0.5, x)
    };
    let (mut plain, mut replayed) = (q.upload(&start)?, q.upload(&start)?);
    let recording = q.record(|q| step(q, &mut replayed))?;
    identical(&q.read(&replayed).await?, &start, "recording alone")?;
    for _ in 0..4 {
        step(q, &mut plain)?;
        recording.run(q)?;
        let wanted = q.read(&plain).await?;
        ensure!(wanted.iter().all(|value| value.is_finite()) && wanted != start, "the plain calls gave {wanted:?}");
        identical(&q.read(&replayed).await?, &wanted, "a replay")?;
    }
    Ok(())
}

async fn device_scalars(trial: &mut Trial<'_>) -> Checked {
    let q = trial.q;
    let (mut alpha, ones, mut x) = (q.full(1, f32::NAN)?, q.full(N, 1.0f32)?, q.zeros::<f32>(N)?);
    let recording = q.record(|q| q.scale(10.0, &mut x).and_then(|()| q.axpby(&alpha, &ones, 1.0, &mut x)))?;
    for digit in [3.0, 0.0, 1.0, 4.0] {
        q.write(&mut alpha, &[digit])?;
        recording.run(q)?;
    }
    same(&q.read(&x).await?, &[3014.0; N as usize])
}

/// What is made after the drop has the same sizes, so memory that is reused shows.
async fn dropped_buffers(trial: &mut Trial<'_>) -> Checked {
    let (q, matrix) = (trial.q, differences(trial.q)?);
    let plan = Triangular::new(&matrix, Triangle::Lower).fresh().analyze(q).await?;
    let (b, mut x, mut total) = (q.full(N, 1.0f32)?, q.zeros::<f32>(N)?, q.zeros::<f32>(N)?);
    let recording = q.record(|q| plan.solve(q, 1.0, &b, &mut x).and_then(|()| q.axpby(1.0, &x, 1.0, &mut total)))?;
    drop((matrix, plan, b, x));
    let others = (0..8).map(|_| q.full(N, -7.0f32)).collect::<Result<Vec<_>>>()?;
    thrice(q, &recording)?;
    // Its replays have yet to run.
    drop(recording);
    same(&q.read(&total).await?, &multiples(3.0))?;
    for other in &others {
        same(&q.read(other).await?, &[-7.0; N as usize])?;
    }
    Ok(())
}

/// A long dot takes two passes through scratch memory. The device is new, so a wide solve then needs more than it has.
async fn scratch_grows(trial: &mut Trial<'_>) -> Checked {
    const LEN: u64 = 1 << 16;
    let device = Device::open_with(trial.device.info().selector).await?;
    let q = device.queue();
    let (mut x, mut out) = (q.full(LEN, 1.0f32)?, q.zeros(1)?);
    let recording = q.record(|q| q.dot(&x, &x, &mut out))?;
    let plan = Triangular::new(&differences(q)?, Triangle::Lower).analyze(q).await?;
    for value in [2.0, 3.0, 4.0] {
        plan.solve_in_place(q, 1.0, x.view_mut(MatLayout::row_major(N, 16 * value as u64))?)?;
        q.fill(&mut x, value)?;
        recording.run(q)?;
        same(&q.read(&out).await?, &[value * value * LEN as f32])?;
    }
    Ok(())
}

/// Each is overwritten after it is used, so one that a replay does not restore shows.
async fn buffers_made_inside(trial: &mut Trial<'_>) -> Checked {
    let q = trial.q;
    let (mut total, mut quantized) = (q.zeros::<f32>(3)?, None);
    let recording = q.record(|q| {
        for mut made in [q.zeros(3)?, q.full(3, 10.0f32)?, q.upload(&[1.0, 2.0, 4.0])?] {
            q.axpby(1.0, &made, 1.0, &mut total)?;
            q.fill(&mut made, f32::NAN)?;
        }
        q.quantize::<F8E4M3>(&total).map(|parts| quantized = Some(parts))
    })?;
    thrice(q, &recording)?;
    same(&q.read(&total).await?, &[33.0, 36.0, 42.0])?;
    let (replayed, plain) = (quantized.expect("the closure has run"), q.quantize::<F8E4M3>(&total)?);
    identical(&q.read(&replayed.0).await?, &q.read(&plain.0).await?, "a replayed quantize")?;
    same(&q.read(&replayed.1).await?, &q.read(&plain.1).await?)
}

async fn refusals(trial: &mut Trial<'_>) -> Checked {
    type Call = fn(&Queue, &mut Buffer<f32>) -> Result<()>;
    let calls: [(&str, Call); 6] = [
        ("write", |q, x| q.write(x, &[5.0])),
        ("flush", |q, _| q.flush()),
        ("read", |q, x| q.read(&*x).wait().map(drop)),
        ("finish", |q, _| q.finish().wait()),
        ("dot_host", |q, x| q.dot_host(&*x, &*x).wait().map(drop)),
        ("read", |q, x| {
            drop(q.read(&*x));
            Ok(())
        }),
    ];
    let (q, mut x) = (trial.q, trial.q.full(1, 2.0f32)?);
    for (name, call) in calls {
        let outcome = q.record(|q| q.scale(3.0, &mut x).and_then(|()| call(q, &mut x)));
        refused(outcome, ErrorKind::InvalidArgument, &format!("{name} cannot be recorded"))?;
    }
    let other = Device::open_with(Selector::Cpu).await?;
    let recording = q.record(|q| q.scale(3.0, &mut x))?;
    refused(recording.run(other.queue()), ErrorKind::InvalidArgument, "another device")?;
    same(&q.read(&x).await?, &[2.0])
}

async fn nested(trial: &mut Trial<'_>) -> Checked {
    let q = trial.q;
    let (one, mut x) = (q.full(1, 1.0f32)?, q.zeros::<f32>(1)?);
    let add = q.record(|q| q.axpby(1.0, &one, 1.0, &mut x))?;
    let outer = q.record(|q| {
        add.run(q)?;
        q.record(|q| q.scale(10.0, &mut x))?.run(q)?;
        add.run(q)
    })?;
    drop(add);
    thrice(q, &outer)?;
    same(&q.read(&x).await?, &[1221.0])
}

async fn empty(trial: &mut Trial<'_>) -> Checked {
    let (q, mut x) = (trial.q, trial.q.full(1, 2.0f32)?);
    thrice(q, &q.record(|_| Ok(()))?)?;
    thrice(q, &q.record(|q| q.scale(3.0, x.slice_mut(..0)?))?)?;
    same(&q.read(&x).await?, &[2.0])
}
