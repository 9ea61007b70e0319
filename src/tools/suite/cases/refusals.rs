//! Bad input: the right kind of error, a message that names the cause, and nothing written.

use crate::ErrorKind::{self, InvalidArgument};
use crate::tools::suite::checked::{self, Checked, same};
use crate::tools::suite::harness::{Case, Trial};
use crate::{
    Batch, Device, Gemm, HostCsr, IndexBase, MatLayout, Result, Scale, Selector, Triangle, Triangular, VecLayout, f16,
};

fn refused<T>(result: Result<T>, kind: ErrorKind, cause: &str) -> Checked {
    checked::refused(result, kind, cause).map(drop)
}

pub(super) fn cases() -> Vec<Case> {
    vec![
        Case::quick("refuse/views", views),
        Case::quick("refuse/overlapping-outputs", overlapping_outputs),
        Case::quick("refuse/gemm", gemm),
        Case::quick("refuse/dot", dot),
        Case::quick("refuse/csr", csr),
        Case::quick("refuse/trsm", trsm),
        Case::quick("refuse/another-device", another_device),
        Case::quick("refuse/limits", limits),
    ]
}

async fn views(trial: &mut Trial<'_>) -> Checked {
    let mut buffer = trial.q.zeros::<f32>(4633)?;
    refused(
        buffer.view(VecLayout::dense(4633).offset(1)),
        InvalidArgument,
        "needs 4634 elements but the buffer has 4633",
    )?;
    refused(buffer.view(VecLayout::strided(3, -1)), InvalidArgument, "position -2")?;
    // These sizes would fit if their product wrapped at 31 or 32 bits.
    refused(buffer.view_mut(MatLayout::row_major(46341, 46341)), InvalidArgument, "needs 2147488281")?;
    refused(
        trial.q.zeros::<f32>(0)?.view_mut(MatLayout::row_major(65536, 65536)),
        InvalidArgument,
        "needs 4294967296",
    )?;
    refused(buffer.view(MatLayout::row_major(u64::MAX, u64::MAX).packed(u64::MAX)), InvalidArgument, "overflow")?;
    refused(buffer.view(VecLayout::blas(u64::MAX, i64::MIN).offset(u64::MAX)), InvalidArgument, "overflow")?;
    refused(buffer.view(MatLayout::strided(1 << 40, 1 << 40, 0, 0)), InvalidArgument, "overflow")?;
    refused(buffer.view(MatLayout::row_major(3, 4))?.block(1..4, ..), InvalidArgument, "rows 1..4")?;
    refused(buffer.view(MatLayout::row_major(3, 4))?.col(u64::MAX), InvalidArgument, "not within 0..4")?;
    refused(trial.q.write(&mut buffer, &[1.0]), InvalidArgument, "4633 elements but 1 values")
}

async fn overlapping_outputs(trial: &mut Trial<'_>) -> Checked {
    let mut buffer = trial.q.zeros::<f32>(64)?;
    let row_major = MatLayout::row_major(2, 3);
    for layout in [
        row_major.batched(2, 0),
        row_major.batched(2, 5),
        MatLayout::strided(3, 3, 2, 1),
        MatLayout::strided(2, 2, 0, 1),
    ] {
        buffer.view(layout)?;
        refused(buffer.view_mut(layout), InvalidArgument, "overlap")?;
    }
    let block = MatLayout::strided(2, 3, 8, 1);
    for clash in [0, 2, 6, 10] {
        refused(
            buffer.batch_mut(block, &[40, 1 + clash, 1]),
            InvalidArgument,
            &format!("offsets 1 and {} overlap", 1 + clash),
        )?;
    }
    buffer.batch_mut(block, &[3, 0, 16, 19])?;
    refused(buffer.batch(block, &[0, u64::MAX]), InvalidArgument, "entry 1 needs")?;
    refused(
        Batch::from_views([buffer.view(block)?, buffer.view(row_major)?]),
        InvalidArgument,
        "view 1 (2x3) differs",
    )?;
    // Entries may interleave, as long as they stay apart.
    buffer.view_mut(MatLayout::strided(2, 3, 6, 2).batched(2, 1))?;
    Ok(())
}

async fn gemm(trial: &mut Trial<'_>) -> Checked {
    let q = trial.q;
    let (ones, halves, mut d) = (q.full(64, 1.0f32)?, q.full(64, f16::ONE)?, q.full(64, -7.0f32)?);
    let (a, b, out) = (MatLayout::row_major(2, 3), MatLayout::row_major(3, 4), MatLayout::row_major(2, 4));
    let mut run = |gemm: Gemm<f32>, layout: MatLayout| gemm.run(q, d.view_mut(layout)?);
    let good = Gemm::new(ones.view(a)?, ones.view(b)?);
    refused(run(Gemm::new(ones.view(a)?, ones.view(b)?.t()), out), InvalidArgument, "a is 2x3 but b is 4x3")?;
    refused(run(good.clone(), b), InvalidArgument, "d is 3x4")?;
    refused(run(good.clone(), out.packed(2)), InvalidArgument, "batch counts 1, 1 and 2")?;
    refused(run(good.clone().c(ones.view(b)?), out), InvalidArgument, "c is 3x4")?;
    refused(run(good.clone().bias_per_col(&halves), out), InvalidArgument, "bias has 64 elements but needs 4")?;
    refused(run(good.clone().scale_a(Scale::per_col(&ones)), out), InvalidArgument, "scale_a is per column")?;
    refused(run(good.alpha(&ones), out), InvalidArgument, "alpha has 64 elements")?;
    same(&q.read(&d).await?, &[-7.0; 64])
}

async fn dot(trial: &mut Trial<'_>) -> Checked {
    let q = trial.q;
    let (x, y, mut out) = (q.full(4, 1.0f32)?, q.full(5, 1.0f32)?, q.full(2, -7.0)?);
    refused(q.dot_host(&x, &y).await, InvalidArgument, "x has 4 elements but y has 5")?;
    refused(q.dot(&x, &x, &mut out), InvalidArgument, "out must be one vector of 1")?;
    refused(
        q.dot(x.view(VecLayout::dense(2).packed(2))?, y.view(VecLayout::dense(2))?, &mut out),
        InvalidArgument,
        "batch counts 2 and 1",
    )?;
    same(&q.read(&out).await?, &[-7.0; 2])
}

async fn csr(_: &mut Trial<'_>) -> Checked {
    let build =
        |offsets: &[i64], indices: &[i32]| HostCsr::from_parts((2, 2), offsets, indices, &[1.0f32; 2], IndexBase::Zero);
    refused(build(&[0, 2], &[0, 1]), InvalidArgument, "2 rows need 3 offsets")?;
    refused(build(&[1, 1, 2], &[0, 1]), InvalidArgument, "offsets[0] is 1")?;
    refused(build(&[0, 2, 1], &[0, 1]), InvalidArgument, "offsets[2] is 1, less than")?;
    refused(build(&[0, 1, 1], &[0, 1]), InvalidArgument, "2 entries end at 2")?;
    refused(build(&[0, 1, 1 << 32], &[0, 1]), InvalidArgument, "offsets[2] is 4294967296")?;
    refused(build(&[0, 1, 2], &[0, 2]), InvalidArgument, "indices[1] is 2")?;
    refused(build(&[0, 1, 2], &[-1, 1]), InvalidArgument, "indices[0] is -1")?;
    refused(build(&[0, 1, 2], &[0]), InvalidArgument, "1 indices but 2 values")?;
    refused(HostCsr::from_triplets((2, 2), &[0], &[1], &[1.0f32], IndexBase::One), InvalidArgument, "rows[0] is 0")?;
    refused(
        HostCsr::from_triplets((u64::MAX, 1), &[0], &[0], &[1.0f32], IndexBase::Zero),
        ErrorKind::Unsupported,
        "limit",
    )
}

fn diagonal(shape: (u64, u64)) -> Result<HostCsr<f32>> {
    HostCsr::from_triplets(shape, &[0, 1], &[0, 1], &[1.0; 2], IndexBase::Zero)
}

async fn trsm(trial: &mut Trial<'_>) -> Checked {
    let q = trial.q;
    refused(
        Triangular::new(&diagonal((2, 3))?.upload(q)?, Triangle::Lower).analyze(q).await,
        InvalidArgument,
        "2x3 but must be square",
    )?;
    let plan = Triangular::new(&diagonal((2, 2))?.upload(q)?, Triangle::Lower).analyze(q).await?;
    let (b, mut x) = (q.full(2, 1.0)?, q.full(4, -7.0)?);
    refused(plan.solve(q, 1.0, &b, &mut x), InvalidArgument, "x has 4 rows but the matrix needs 2")?;
    refused(plan.solve(q, 1.0, &b, x.view_mut(MatLayout::row_major(2, 2))?), InvalidArgument, "b is 2x1 but x is 2x2")?;
    refused(plan.solve_in_place(q, 1.0, x.view_mut(VecLayout::dense(2).packed(2))?), InvalidArgument, "batch of 2")?;
    same(&q.read(&x).await?, &[-7.0; 4])
}

async fn another_device(trial: &mut Trial<'_>) -> Checked {
    let other = Device::open_with(Selector::Cpu).await?;
    let (q, foreign, matrix) = (trial.q, other.queue().full(2, 1.0f32)?, diagonal((2, 2))?.upload(other.queue())?);
    let (mut own, layout) = (q.full(2, 1.0f32)?, MatLayout::row_major(1, 1));
    let plan = Triangular::new(&matrix, Triangle::Lower).analyze(other.queue()).await?;
    refused(q.read(&foreign).await, InvalidArgument, "src belongs to another device")?;
    refused(q.dot_host(&own, &foreign).await, InvalidArgument, "y belongs to another device")?;
    refused(
        Gemm::new(foreign.view(layout)?, foreign.view(layout)?).run(q, own.view_mut(layout)?),
        InvalidArgument,
        "a belongs to another",
    )?;
    refused(
        Triangular::new(&matrix, Triangle::Lower).analyze(q).await,
        InvalidArgument,
        "matrix belongs to another device",
    )?;
    refused(plan.solve_in_place(q, 1.0, &mut own), InvalidArgument, "plan belongs to another device")
}

async fn limits(trial: &mut Trial<'_>) -> Checked {
    let (q, info) = (trial.q, trial.device.info());
    refused(q.zeros::<f32>(u64::MAX), InvalidArgument, "overflows")?;
    refused(q.zeros::<f32>(info.max_buffer_bytes / 4 + 1), ErrorKind::Unsupported, &info.max_buffer_bytes.to_string())?;
    Ok(())
}
