//! What a browser lacks: waiting, files, threads and 64-bit shader floats.

use crate::ErrorKind::Unsupported;
use crate::tools::suite::checked::{Checked, refused, same};
use crate::tools::suite::harness::{Case, Trial};
use crate::{Device, Gemm, HostCsr, HostMatrix, MatLayout, Selector};

pub(super) fn cases() -> Vec<Case> {
    vec![Case::quick("browser/refusals", refusals), Case::quick("browser/cpu", cpu)]
}

async fn refusals(trial: &mut Trial<'_>) -> Checked {
    let (q, x) = (trial.q, trial.q.upload(&[1.5f64, 2.5])?);
    refused(q.read(&x).wait(), Unsupported, "await it")?;
    refused(q.dot_host(&x, &x).await, Unsupported, "64-bit shader floats")?;
    same(&q.read(&x).await?, &[1.5, 2.5])?;

    let (matrix, mut text) = (HostMatrix::from_col_major((2, 1), vec![3.0f32, 4.0])?, Vec::new());
    refused(HostCsr::<f32>::open_mtx("a.mtx"), Unsupported, "has no files")?;
    refused(matrix.save_mtx("a.mtx"), Unsupported, "has no files")?;
    matrix.write_mtx(&mut text)?;
    same(HostMatrix::<f32>::read_mtx(&text[..])?.values(), matrix.values())
}

/// The product is large enough to be shared among threads, if there were any.
async fn cpu(_: &mut Trial<'_>) -> Checked {
    const N: u64 = 192;
    let device = Device::open_with(Selector::Cpu).await?;
    let (q, square) = (device.queue(), MatLayout::row_major(N, N));
    let (a, mut d) = (q.full(N * N, 2.0f64)?, q.zeros::<f64>(N * N)?);
    Gemm::new(a.view(square)?, a.view(square)?).run(q, d.view_mut(square)?)?;
    same(&q.read(&d).await?, &vec![4.0 * N as f64; (N * N) as usize])
}
