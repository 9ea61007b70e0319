//! Seeded property tests: whatever layouts or CSR arrays a call is given, it is right or refused.

mod layouts;

use crate::tools::suite::checked::{Checked, ensure, refused, same};
use crate::tools::suite::harness::{Case, Level, Trial};
use crate::tools::suite::inputs::sample::Grid;
use crate::{
    Csr, Diagonal, Element, ErrorKind, F8E4M3, Gemm, Granularity, HostCsr, Ilu0, IndexBase, MatLayout, Scale, Triangle,
    Triangular, VecLayout, f16,
};
use layouts::{Taken, extreme, side};

pub(super) fn cases() -> Vec<Case> {
    vec![
        repeated(Level::Quick, "views", 1000, views),
        repeated(Level::Quick, "vast-and-empty", 20, vast_and_empty),
        repeated(Level::Quick, "gemm/f32", 20, async |trial| product::<f32>(trial, false).await),
        repeated(Level::Quick, "vectors/f32", 20, vectors::<f32>),
        repeated(Level::Quick, "csr", 120, sparse),
        repeated(Level::Full, "vectors/e4m3", 40, vectors::<F8E4M3>),
        repeated(Level::Full, "quantize", 40, quantize),
        repeated(Level::Full, "gemm/f32/any-algorithm", 40, async |trial| product::<f32>(trial, true).await),
        repeated(Level::Full, "gemm/f16/any-algorithm", 30, async |trial| product::<f16>(trial, true).await),
        repeated(Level::Full, "gemm/e4m3/any-algorithm", 20, async |trial| product::<F8E4M3>(trial, true).await),
    ]
}

fn repeated(
    level: Level,
    name: &str,
    rounds: u32,
    property: impl AsyncFn(&mut Trial) -> Checked + Send + Sync + 'static,
) -> Case {
    Case::new(level, format!("arbitrary/{name}"), async move |trial| {
        for round in 0..rounds {
            property(trial).await.map_err(|fault| fault.within(format_args!("round {round}")))?;
        }
        Ok(())
    })
}

async fn views(trial: &mut Trial<'_>) -> Checked {
    let rng = &mut trial.rng;
    let sizes = [(); 3].map(|()| if rng.u8(..5) == 0 { extreme(rng) } else { rng.u64(..5) });
    let grid = layouts::draw(sizes, rng);
    let grid = Grid { len: grid.len.min(4096), ..grid };
    layouts::offer(&mut trial.q.zeros::<F8E4M3>(grid.len)?, &grid).map(drop)
}

/// Sizes that no buffer could hold, in views that are empty or repeat one element. Nothing may hang or abort.
async fn vast_and_empty(trial: &mut Trial<'_>) -> Checked {
    let (q, rng) = (trial.q, &mut trial.rng);
    let (one, mut out, mut bytes) = (q.full(1, 1.0f32)?, q.full(1, 5.0f32)?, q.zeros::<F8E4M3>(1)?);
    let mut sizes = [(); 3].map(|()| extreme(rng));
    sizes[rng.usize(..3)] = 0;
    let [count, m, n] = sizes;
    let layout = |rows, cols| MatLayout::strided(rows, cols, 0, 0).batched(count, 0);
    let (empty, x) = (layout(m, n), one.view(layout(m, n))?);
    Gemm::new(one.view(layout(m, 0))?, one.view(layout(0, n))?).run(q, out.view_mut(empty)?)?;
    q.axpby(1.0, x, 1.0, out.view_mut(empty)?)?;
    q.copy(x, out.view_mut(empty)?)?;
    q.fill(out.view_mut(empty)?, 1.0)?;
    ensure!(q.read(x).await?.is_empty(), "an empty view was read as something");

    let endless = one.view(MatLayout::strided(1, (1 << 62) + rng.u64(..3), 0, 0))?;
    let vast = [
        Gemm::new(endless, endless.t()).run(q, out.view_mut(MatLayout::row_major(1, 1))?),
        q.nrm2(endless.row(0)?, &mut out),
        q.read(endless).await.map(drop),
        q.dot_host(endless.col(0)?, one.view(VecLayout::dense(1).batched(1 << 62, 0))?).await.map(drop),
        q.quantize_into(x, Granularity::PerRow, bytes.view_mut(empty)?, &mut out),
    ];
    ensure!(vast.iter().all(Result::is_err), "work without end was taken: {vast:?}");
    same(&q.read(&out).await?, &[5.0])
}

async fn product<T: Element<Compute = f32>>(trial: &mut Trial<'_>, with_any_algorithm: bool) -> Checked {
    let ([m, n, k], count) = ([(); 3].map(|()| side(&mut trial.rng)), [0, 1, 1, 1, 2, 3][trial.rng.usize(..6)]);
    let (a, b) = (Taken::<T>::input(trial, [count, m, k])?, Taken::<T>::input(trial, [count, k, n])?);
    let (c, mut d) = (Taken::<T>::input(trial, [count, m, n])?, Taken::<f32>::output(trial, [count, m, n])?);
    let (scale, bias) = (Taken::<f32>::input(trial, [count, m, 1])?, Taken::<T>::input(trial, [count, n, 1])?);
    let (mut gemm, is_fused) = (Gemm::new(a.matrices()?, b.matrices()?).beta(-1.0), trial.rng.bool());
    if trial.rng.bool() && count > 0 {
        let entries = (0..count).map(|entry| a.matrices()?.entry(entry)).collect::<crate::Result<Vec<_>>>()?;
        gemm = Gemm::new(crate::Batch::from_views(entries)?, b.matrices()?).beta(-1.0);
    }
    if is_fused {
        gemm = gemm.c(c.matrices()?).scale_a(Scale::per_row(scale.vectors()?)).bias_per_col(bias.vectors()?);
    }
    let algorithms = trial.choose(T::TYPE, &gemm.algorithms(trial.device, d.matrices_mut()?)?);
    let algorithm = &algorithms[if with_any_algorithm { trial.rng.usize(..algorithms.len()) } else { 0 }];
    gemm.algorithm(algorithm).run(trial.q, d.matrices_mut()?)?;
    let sums = trial.integer_sums(T::TYPE, algorithm);
    d.holds_within(trial, &format!("{algorithm} on {:?} and {:?}", a.host.grid, b.host.grid), |old, e, i, j| {
        let sum: f64 = (0..k).map(|l| a.at(e, i, l) * b.at(e, l, j)).sum();
        let (factor, added) = match is_fused {
            true => (scale.at(e, i, 0), [-c.at(e, i, j), bias.at(e, j, 0)]),
            false => (1.0, [-old.at(e, i, j), 0.0]),
        };
        let drift = factor.abs() * sums.drift(k, (0..k).map(|l| [a.at(e, i, l), b.at(e, l, j)]));
        let terms = [factor * sum, added[0], added[1]];
        // Adding to a sum that has drifted rounds.
        let rounding = if drift == 0.0 { 0.0 } else { T::TYPE.epsilon() * terms.map(f64::abs).iter().sum::<f64>() };
        (terms.iter().sum(), drift + rounding)
    })
    .await
}

async fn vectors<T: Element<Compute = f32>>(trial: &mut Trial<'_>) -> Checked {
    let (q, sizes) = (trial.q, [trial.rng.u64(..4), side(&mut trial.rng), side(&mut trial.rng)]);
    let (x, mut y) = (Taken::<T>::input(trial, sizes)?, Taken::<T>::output(trial, sizes)?);
    q.axpby(2.0, x.matrices()?, -1.0, y.matrices_mut()?)?;
    y.holds(trial, "axpby", |old, e, i, j| 2.0 * x.at(e, i, j) - old.at(e, i, j)).await?;
    q.scale(-2.0, y.matrices_mut()?)?;
    y.holds(trial, "scale", |old, e, i, j| -2.0 * old.at(e, i, j)).await?;
    q.copy(x.matrices()?, y.matrices_mut()?)?;
    y.holds(trial, "copy", |_, e, i, j| x.at(e, i, j)).await?;
    let half = sizes[1] / 2;
    let (top, rest) = y.matrices_mut()?.split_at_row(half)?;
    q.copy(&top, rest.block(..half, ..)?)?;
    q.fill(top, T::from_compute(3.0))?;
    let moved = |i| if i < 2 * half { i - half } else { i };
    y.holds(trial, "copy and fill in one buffer", |_, e, i, j| if i < half { 3.0 } else { x.at(e, moved(i), j) })
        .await?;

    let (count, n) = (sizes[0], sizes[1] * sizes[2]);
    let (x, y) = (Taken::<T>::input(trial, [count, n, 1])?, Taken::<T>::input(trial, [count, n, 1])?);
    let mut out = Taken::<f32>::output(trial, [1, count, 1])?;
    q.dot(x.vectors()?, y.vectors()?, out.vectors_mut()?)?;
    out.holds(trial, "dot", |_, _, e, _| (0..n).map(|i| x.at(e, i, 0) * y.at(e, i, 0)).sum()).await
}

/// The largest magnitude is 1 or 2, so every scaled value is exact.
async fn quantize(trial: &mut Trial<'_>) -> Checked {
    let (sizes, per_row) = ([trial.rng.u64(..4), side(&mut trial.rng), side(&mut trial.rng)], trial.rng.bool());
    let (granularity, each) = if per_row { (Granularity::PerRow, sizes[1]) } else { (Granularity::PerTensor, 1) };
    let (x, mut y) = (Taken::<f32>::input(trial, sizes)?, Taken::<F8E4M3>::output(trial, sizes)?);
    let mut scales = trial.q.zeros(sizes[0] * each)?;
    trial.q.quantize_into(x.matrices()?, granularity, y.matrices_mut()?, &mut scales)?;
    let mut largest = vec![1.0f64; scales.len() as usize];
    let shared = |entry, row| (if per_row { entry * each + row } else { entry }) as usize;
    x.host.grid.for_each(|e, i, j| largest[shared(e, i)] = largest[shared(e, i)].max(x.at(e, i, j).abs()));
    y.holds(trial, "quantize", |_, e, i, j| x.at(e, i, j) * 448.0 / largest[shared(e, i)]).await
}

/// Valid arrays with unsorted and repeated columns, of which a number or a length may then be changed.
fn csr_arrays(rng: &mut fastrand::Rng, [m, n]: [u64; 2], first: i64) -> [Vec<i64>; 2] {
    let (mut offsets, mut indices) = (vec![first], Vec::new());
    for _ in 0..m {
        indices.extend((0..rng.u64(..=n.min(5))).map(|_| first + rng.i64(0..n as i64)));
        offsets.push(first + indices.len() as i64);
    }
    let mut arrays = [offsets, indices];
    let array = &mut arrays[rng.usize(..2)];
    match (rng.u8(..8), rng.choice(0..array.len())) {
        (0, Some(i)) => array[i] = extreme(rng) as i64,
        (1, Some(i)) => array[i] += rng.i64(-3..=3),
        (2, Some(i)) => array[i] = [first - 1, first + n as i64][rng.usize(..2)],
        (3, _) => array.resize((array.len() + rng.usize(..3)).saturating_sub(1), first),
        _ => {}
    }
    arrays
}

async fn sparse(trial: &mut Trial<'_>) -> Checked {
    let (q, rng) = (trial.q, &mut trial.rng);
    let (m, first, columns) = (rng.u64(..9), rng.i64(0..2), rng.u64(..4));
    let (n, base) = (if rng.bool() { m } else { rng.u64(..9) }, [IndexBase::Zero, IndexBase::One][first as usize]);
    let [offsets, indices] = csr_arrays(rng, [m, n], first);
    let values: Vec<_> = indices.iter().map(|_| rng.i8(-1..=1).into()).collect();
    let built = match rng.bool() {
        true => HostCsr::<f32>::from_parts((m, n), &offsets, &indices, &values, base).and_then(|host| host.upload(q)),
        false => {
            Csr::from_device(q, (m, n), &q.upload(&offsets)?, &q.upload(&indices)?, &q.upload(&values)?, base).await
        }
    };
    let is_valid = offsets.len() as u64 == m + 1
        && offsets.is_sorted()
        && [offsets[0], offsets[m as usize]] == [first, first + indices.len() as i64]
        && indices.iter().all(|index| (first..first + n as i64).contains(index));
    if !is_valid {
        return refused(built, ErrorKind::InvalidArgument, "csr").map(drop);
    }
    let (matrix, mut dense) = (built?, [[0.0; 9]; 9]);
    for (row, ends) in offsets.windows(2).enumerate() {
        for entry in (ends[0] - first) as usize..(ends[1] - first) as usize {
            dense[row][(indices[entry] - first) as usize] += f64::from(values[entry]);
        }
    }
    let (x, mut y) = (Taken::input(trial, [1, n, columns])?, Taken::output(trial, [1, m, columns])?);
    q.spmm(1.0, &matrix, x.matrices()?, 0.0, y.matrices_mut()?)?;
    y.holds(trial, "spmm", |_, _, i, j| (0..n).map(|l| dense[i as usize][l as usize] * x.at(0, l, j)).sum()).await?;
    if m != n {
        return Ok(());
    }
    let factored = Ilu0::factor(q, &matrix).await;
    ensure!(factored.as_ref().err().is_none_or(|error| error.pivot().is_some()), "{factored:?}");
    let plan = Triangular::new(&matrix, Triangle::Lower).diagonal(Diagonal::Unit).analyze(q).await?;
    plan.solve(q, 1.0, x.matrices()?, y.matrices_mut()?)?;
    y.holds(trial, "solve", |_, _, i, j| {
        let mut solved = Vec::new();
        for row in 0..=i {
            solved.push(x.at(0, row, j) - solved.iter().zip(dense[row as usize]).map(|(x, a)| a * x).sum::<f64>());
        }
        solved[i as usize]
    })
    .await
}
