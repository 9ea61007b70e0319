//! Products with so many tiles that a workgroup takes several, on a device whose kernels do that.

use crate::op::TILE_STRIDE;
use crate::tools::suite::checked::{Checked, ensure, same};
use crate::tools::suite::harness::{Case, Trial};
use crate::{HostCsr, IndexBase, Krylov, MatLayout, Queue};

pub(super) fn cases() -> Vec<Case> {
    vec![
        Case::quick("spmm/runs/even", async |trial| product(trial, 128).await),
        Case::quick("spmm/runs/uneven", async |trial| product(trial, 4000).await),
        Case::quick("spmm/runs/dot", dot),
    ]
}

/// Rows and entries enough for the longest runs.
fn steps(q: &Queue) -> usize {
    let capabilities = q.backend().capabilities();
    let tiles = if capabilities.longest_run > 1 { 17 * capabilities.units * capabilities.longest_run } else { 12 };
    (tiles * TILE_STRIDE) as usize
}

/// Stretches of short rows, of empty ones, of `longest` ones and of subnormal terms lie side by side. Every sum is exact.
async fn product(trial: &mut Trial<'_>, longest: u32) -> Checked {
    const COLUMNS: u32 = 5000;
    let (q, rng, stretches) = (trial.q, &mut trial.rng, [(300, 7), (3000, 0), (40, 81), (2, longest), (900, 1)]);
    let x = Vec::from_iter((0..2 * COLUMNS).map(|_| rng.i32(-3..4)));
    let (mut offsets, mut columns, mut values, mut wanted) =
        (vec![0], Vec::new(), Vec::new(), [Vec::new(), Vec::new()]);
    while offsets.len() + columns.len() < steps(q) {
        let (rows, len) = stretches[rng.usize(..stretches.len())];
        let exponent = if rng.u8(..8) == 0 { -140 } else { 0 };
        for _ in 0..rows {
            let (first, mut sums) = (rng.u32(..COLUMNS - len), [0; 2]);
            for column in first..first + len {
                let value = rng.i32(-3..4);
                sums = [0, 1].map(|i| sums[i] + value * x[i * COLUMNS as usize + column as usize]);
                columns.push(column);
                values.push(libm::ldexpf(value as f32, exponent));
            }
            offsets.push(columns.len() as u32);
            wanted.iter_mut().zip(sums).for_each(|(wanted, sum)| wanted.push(libm::ldexpf(sum as f32, exponent)));
        }
    }
    let (n, x) = (offsets.len() as u64 - 1, q.upload(&Vec::from_iter(x.iter().map(|&it| it as f32)))?);
    let a = HostCsr::from_parts((n, COLUMNS.into()), &offsets, &columns, &values, IndexBase::Zero)?.upload(q)?;
    let (mut y, [of_x, of_y]) = (q.full(2 * n, f32::NAN)?, [COLUMNS.into(), n].map(|len| MatLayout::col_major(len, 2)));
    q.spmm(1.0, &a, x.view(of_x)?, 0.0, y.view_mut(of_y)?)?;
    same(&q.read(&y).await?, &wanted.concat())
}

/// From zero, CG's first step on a diagonal matrix and b all ones is the reciprocal of the diagonal's mean.
async fn dot(trial: &mut Trial<'_>) -> Checked {
    let (q, n) = (trial.q, steps(trial.q) as u32 / 2);
    let (offsets, values) = (Vec::from_iter(0..=n), Vec::from_iter((0..n).map(|_| 1.0 + trial.rng.f32())));
    let a = HostCsr::from_parts((n.into(), n.into()), &offsets, &offsets[..n as usize], &values, IndexBase::Zero)?;
    let mut x = q.zeros(n.into())?;
    Krylov::cg(&a.upload(q)?).steps(1).solve(q, &q.full(n.into(), 1.0)?, &mut x).await?;
    let mean = values.iter().map(|&it| f64::from(it)).sum::<f64>() / f64::from(n);
    let wrong = q.read(&x).await?.into_iter().find(|&x| !(0.0..1e-5).contains(&(f64::from(x) * mean - 1.0).abs()));
    ensure!(wrong.is_none(), "x holds {wrong:?}, not {}", mean.recip());
    Ok(())
}
