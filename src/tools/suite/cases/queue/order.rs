//! Order and transfers: what a queue promises whatever runs on it.

use crate::base::element::with_element;
use crate::tools::suite::checked::{Checked, same};
use crate::tools::suite::harness::{Case, Trial};
use crate::tools::suite::inputs::sample::{Grid, Sample, Storage, Values};
use crate::{Element, ElementType, Gemm, HostCsr, IndexBase, MatLayout, Triangle, Triangular, VecLayout};

pub(super) fn cases() -> Vec<Case> {
    let mut cases = vec![
        Case::quick("queue/a-write-never-changes-an-earlier-call", writes_stay_behind),
        Case::quick("queue/a-read-sees-no-later-write", reads_stay_ahead),
        Case::quick("queue/a-long-chain-of-dependent-calls", long_chain),
        Case::quick("queue/views-of-views", views_of_views),
    ];
    for &ty in ElementType::ALL {
        cases.push(Case::quick(
            format!("queue/{ty}/transfers"),
            async move |trial| with_element!(ty, T => transfers::<T>(trial).await),
        ));
    }
    cases
}

/// Every routine reads `x` and the device scalar, both are overwritten, and nothing waits until the end.
async fn writes_stay_behind(trial: &mut Trial<'_>) -> Checked {
    let q = trial.q;
    let identity = HostCsr::from_parts((2, 2), &[0, 1, 2], &[0, 1], &[1.0f32; 2], IndexBase::Zero)?;
    let plan = Triangular::new(&identity.upload(q)?, Triangle::Lower).analyze(q).await?;
    let (mut x, mut alpha, mut results) = (q.zeros::<f32>(2)?, q.zeros::<f32>(1)?, q.zeros::<f32>(4 * 20)?);
    let mut wanted = Vec::new();
    for round in 0..20 {
        let v = round as f32;
        q.write(&mut x, &[v, 1.0])?;
        q.write(&mut alpha, &[v + 2.0])?;
        let row = x.view(MatLayout::row_major(1, 2))?;
        Gemm::new(row, row.t())
            .alpha(&alpha)
            .run(q, results.view_mut(MatLayout::row_major(1, 1).offset(4 * round))?)?;
        q.dot(&x, &x, results.view_mut(VecLayout::dense(1).offset(4 * round + 1))?)?;
        plan.solve(q, &alpha, &x, results.view_mut(VecLayout::dense(2).offset(4 * round + 2))?)?;
        wanted.extend([(v + 2.0) * (v * v + 1.0), v * v + 1.0, (v + 2.0) * v, v + 2.0]);
    }
    q.write(&mut x, &[f32::NAN; 2])?;
    drop((x, alpha, plan));
    same(&q.read(&results).await?, &wanted)
}

async fn reads_stay_ahead(trial: &mut Trial<'_>) -> Checked {
    let q = trial.q;
    let mut x = q.upload(&[1.0f32, 2.0])?;
    let early = q.read(&x);
    q.write(&mut x, &[3.0, 4.0])?;
    let late = q.read(&x);
    drop(x);
    same(&late.await?, &[3.0, 4.0])?;
    same(&early.await?, &[1.0, 2.0])
}

/// Long enough to cross several submissions.
async fn long_chain(trial: &mut Trial<'_>) -> Checked {
    let q = trial.q;
    let (one, mut total) = (q.full(1, 1.0f32)?, q.zeros::<f32>(1)?);
    let layout = MatLayout::row_major(1, 1);
    for step in 1..=700 {
        Gemm::new(one.view(layout)?, one.view(layout)?).alpha(step as f32).beta(1.0).run(q, total.view_mut(layout)?)?;
    }
    q.flush()?;
    q.finish().await?;
    same(&q.read(&total).await?, &[700.0 * 701.0 / 2.0])
}

async fn views_of_views(trial: &mut Trial<'_>) -> Checked {
    let q = trial.q;
    let mut buffer = q.upload(&(0..24).map(|i| i as f32).collect::<Vec<_>>())?;
    let layout = MatLayout::row_major(3, 4).packed(2);
    let matrices = buffer.view(layout)?;
    same(&q.read(matrices.block(1.., 2..=3)?.t()).await?, &[6.0, 10.0, 7.0, 11.0, 18.0, 22.0, 19.0, 23.0])?;
    same(&q.read(matrices.row(2)?.rev()).await?, &[11.0, 10.0, 9.0, 8.0, 23.0, 22.0, 21.0, 20.0])?;
    same(&q.read(matrices.block(3.., ..)?).await?, &[])?;
    q.write(buffer.view_mut(layout)?.t().block(..2, ..)?.col(1)?.rev(), &[-1.0, -2.0, -3.0, -4.0])?;
    same(&q.read(buffer.view(layout)?.col(0)?).await?, &[0.0, -2.0, 8.0, 12.0, -4.0, 20.0])
}

async fn transfers<T: Element>(trial: &mut Trial<'_>) -> Checked {
    let q = trial.q;
    for len in [0, 1, 7, 1025] {
        same(&q.read(&q.zeros::<T>(len)?).await?, &vec![T::narrow(0.0); len as usize])?;
        same(&q.read(&q.full(len, T::narrow(1.5))?).await?, &vec![T::narrow(1.5); len as usize])?;
    }
    // The contiguous grids start and end both on and inside a word.
    let contiguous = [(6, 0), (5, 0), (5, 1), (6, 1)].map(|(len, skew)| Grid::guarded([1, 1, len], [0, 0, 1], skew));
    for grid in Storage::ALL.map(|storage| Grid::stored(storage, 2, 3, 5)).into_iter().chain(contiguous) {
        let [count, rows, cols] = grid.sizes;
        let values = Sample::<T>::new(Grid::packed(count, rows, cols), Values::Random, &mut trial.rng);
        let before = Sample::<T>::new(grid, Values::Poison, &mut trial.rng).guarded();
        let mut buffer = q.upload(&before.data)?;
        q.write(buffer.view_mut(grid.matrices())?, &values.data)?;
        let after = before.updated(q.read(&buffer).await?)?;
        same(&Sample::from_fn(values.grid, |entry, row, col| after.get(entry, row, col)).data, &values.data)?;
        same(&q.read(buffer.view(grid.matrices())?).await?, &values.data)?;
    }
    Ok(())
}
