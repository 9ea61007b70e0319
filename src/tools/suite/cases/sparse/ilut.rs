//! Threshold ILU and its matching.

use fastrand::Rng;

use super::support::applied;
use crate::ErrorKind::{Breakdown, InvalidArgument, ZeroPivot};
use crate::base::element::with_element;
use crate::tools::suite::checked::{Checked, ensure, identical, refused, same};
use crate::tools::suite::harness::{Case, Level, Trial};
use crate::tools::suite::inputs::FIELDS;
use crate::tools::suite::inputs::patterns::{Pattern, square};
use crate::tools::suite::inputs::sample::{Grid, Sample, Values, dominant, rebuilt, stencil};
use crate::tools::suite::oracle::relative_residual;
use crate::{Complex32, Complex64, Field, HostCsr, Ilut, Krylov, MatLayout, PivotFault, Queue};

pub(super) fn cases() -> Vec<Case> {
    let mut cases = vec![
        Case::quick("ilut/matching", async |trial| matching(trial, 2).await),
        Case::new(Level::Full, "ilut/matching/many", async |trial| matching(trial, 40).await),
        Case::quick("ilut/dropping", dropping),
        Case::quick("ilut/powers-of-two", powers_of_two),
        Case::quick("ilut/recorded", recorded),
        Case::quick("ilut/faults", faults),
        #[cfg(not(target_family = "wasm"))]
        Case::new(Level::Full, "ilut/threads", threads),
        Case::new(Level::Full, "ilut/fill", fill),
        Case::new(Level::Full, "ilut/strong-convection", strong_convection),
    ];
    for (i, ty) in FIELDS.into_iter().enumerate() {
        cases.push(Case::quick(format!("ilut/{ty}/complete"), async move |trial| {
            trial.needs(ty)?;
            with_element!(ty, S in Field => complete(grid::<S>(4, &mut trial.rng)?, trial).await)
        }));
        cases.extend([Pattern::ALL[i], Pattern::ALL[i + 4]].map(|pattern| {
            Case::new(Level::Full, format!("ilut/{ty}/complete/{pattern:?}").to_lowercase(), async move |trial| {
                trial.needs(ty)?;
                with_element!(ty, S in Field => complete(pattern.matrix::<S>(1, &mut trial.rng)?, trial).await)
            })
        }));
    }
    cases
}

fn grid<S: Field>(side: u64, rng: &mut Rng) -> crate::Result<HostCsr<S>> {
    dominant(side * side, stencil(&[side, side]).flat_map(|(row, col)| [(row, col), (col, row)]), true, rng)
}

/// With its rows in another order, which empties the diagonal, and its columns spread over some decades.
fn disguised<S: Field>(matrix: &HostCsr<S>, decades: f64, rng: &mut Rng) -> crate::Result<HostCsr<S>> {
    let mut rows = Vec::from_iter(0..matrix.nrows());
    rng.shuffle(&mut rows);
    let scales = Vec::from_iter(rows.iter().map(|_| 10f64.powf(decades * (rng.f64() - 0.5))));
    rebuilt(matrix, matrix.triplets().map(|(i, j, value)| (rows[i as usize], j, value.widen() * scales[j as usize])))
}

fn random<S: Field>(n: u64, rng: &mut Rng) -> Vec<S> {
    Sample::<S>::new(Grid::packed(1, n, 1), Values::Random, rng).data
}

/// With nothing dropped, the factors solve the system. Without the matching, the elimination must find the pivots.
async fn complete<S: Field>(matrix: HostCsr<S>, trial: &mut Trial<'_>) -> Checked {
    let (q, b) = (trial.q, random::<S>(matrix.nrows(), &mut trial.rng));
    let options = Ilut::options().drop_tolerance(0.0).fill_limit(f64::INFINITY);
    // Only the matching sees through the columns' scales. Pivots that are a tenth of the largest let the entries grow.
    for (options, decades, growth) in [(options.clone(), 8.0, 8.0), (options.without_matching(), 0.0, 1e3)] {
        let matrix = disguised(&matrix, decades, &mut trial.rng)?;
        let a = matrix.upload(q)?;
        let x = applied(q, &options.factor(q, &a).await?, &b).await?;
        let (residual, rounding) = relative_residual(&matrix, &b, &x);
        ensure!(residual <= growth * rounding, "{options:?} leaves a residual of {residual:e}, beside {rounding:e}");
    }
    Ok(())
}

/// The rows of the matrix that the factors stand for, by Gauss-Jordan elimination on their solves.
async fn product(q: &Queue, ilut: &Ilut<Complex32>, n: usize) -> Checked<Vec<Vec<Complex64>>> {
    let unit = Vec::from_iter((0..n * n).map(|i| Complex32::from(f32::from(i / n == i % n))));
    let (layout, mut x) = (MatLayout::row_major(n as u64, n as u64), q.full(unit.len() as u64, f32::NAN.into())?);
    ilut.solve(q, q.upload(&unit)?.view(layout)?, x.view_mut(layout)?)?;
    let widened = |(left, right): (&[Complex32], &[Complex32])| {
        Vec::from_iter(left.iter().chain(right).map(|it| Complex64::new(it.re.into(), it.im.into())))
    };
    let mut rows = Vec::from_iter(q.read(&x).await?.chunks(n).zip(unit.chunks(n)).map(widened));
    for k in 0..n {
        rows[k..].sort_by(|x, y| y[k].norm().total_cmp(&x[k].norm()));
        let pivot = Vec::from_iter(rows[k].iter().map(|value| value / rows[k][k]));
        for row in &mut rows {
            *row = row.iter().zip(&pivot).map(|(value, above)| value - row[k] * above).collect();
        }
        rows[k] = pivot;
    }
    Ok(rows.into_iter().map(|row| row[n..].to_vec()).collect())
}

/// The largest product of one entry from each row and column, by trying every choice.
fn largest_product(matrix: &HostCsr<Complex32>, row: u64, taken: u32) -> f64 {
    let open = matrix.triplets().filter(|&(i, j, _)| i == row && taken >> j & 1 == 0);
    let products = open.map(|(_, j, value)| f64::from(value.norm()) * largest_product(matrix, row + 1, taken | 1 << j));
    products.fold(f64::from(row == matrix.nrows()), f64::max)
}

/// With everything else dropped, the factors are the matched entries.
async fn matching(trial: &mut Trial<'_>, count: u32) -> Checked {
    const N: u64 = 9;
    let (q, rng) = (trial.q, &mut trial.rng);
    for _ in 0..count {
        let like = grid::<Complex32>(3, rng)?;
        let places = (0..N * N).map(|i| (i / N, i % N)).filter(|(i, j)| (i + 1) % N == *j || rng.u8(..5) < 2);
        let entries = Vec::from_iter(places)
            .into_iter()
            .map(|(i, j)| (i, j, Complex64::from_polar(100f64.powf(rng.f64()), 6.0 * rng.f64())));
        let matrix = rebuilt(&like, entries)?;
        let ilut = Ilut::options().drop_tolerance(f64::INFINITY).factor(q, &matrix.upload(q)?).await?;
        same(&[ilut.nnz()], &[N])?;
        let kept = product(q, &ilut, N as usize).await?;
        let found: f64 = kept.iter().map(|row| row.iter().sum::<Complex64>().norm()).product();
        let wanted = largest_product(&matrix, 0, 0);
        ensure!((found / wanted - 1.0).abs() < 1e-3, "the matched entries' product is {found:e}, not {wanted:e}");
    }
    Ok(())
}

/// The product differs from the matrix by the entries that were dropped, and each was small beside a pivot.
async fn dropping(trial: &mut Trial<'_>) -> Checked {
    let (q, matrix) = (trial.q, grid::<Complex32>(5, &mut trial.rng)?);
    let (a, mut sizes) = (matrix.upload(q)?, Vec::new());
    let largest = matrix.triplets().map(|entry| f64::from(entry.2.norm())).fold(0.0, f64::max);
    for tolerance in [1e-4, 1e-2] {
        let ilut = Ilut::options().drop_tolerance(tolerance).factor(q, &a).await?;
        let mut rest = product(q, &ilut, 25).await?;
        for (i, j, value) in matrix.triplets() {
            rest[i as usize][j as usize] -= Complex64::new(value.re.into(), value.im.into());
        }
        // The scaling rounds to powers of two, and a complex size is the sum of its parts.
        let worst = rest.iter().flatten().map(|it| it.norm() / (tolerance * largest)).fold(0.0, f64::max);
        ensure!((0.02..4.0).contains(&worst), "the largest entry dropped is {worst} times what {tolerance} allows");
        sizes.push(ilut.nnz());
    }
    ensure!(sizes[0] > sizes[1], "the factors have {sizes:?} entries");
    Ok(())
}

async fn powers_of_two(trial: &mut Trial<'_>) -> Checked {
    let (q, rng) = (trial.q, &mut trial.rng);
    let like = grid::<f32>(4, rng)?;
    let mut number = || (1.0 + rng.f32()) * if rng.bool() { 1.0 } else { -1.0 };
    let (entries, b) = (Vec::from_iter(like.triplets().map(|(i, j, _)| (i, j, number()))), [(); 16].map(|()| number()));
    let mut results = Vec::new();
    // The last leaves more to the rows' scales than f32 can hold.
    for (of_a, of_b) in [(0, 0), (-126, -126), (37, 0), (127, 120)] {
        let matrix =
            rebuilt(&like, entries.iter().map(|&(i, j, value)| (i, j, libm::ldexp(value.into(), of_a).into())))?;
        let ilut = Ilut::options().drop_tolerance(0.01).factor(q, &matrix.upload(q)?).await?;
        let x = applied(q, &ilut, &b.map(|value| libm::ldexpf(value, of_b))).await?;
        results.push(Vec::from_iter(x.into_iter().map(|value| libm::ldexpf(value, of_a - of_b))));
    }
    results[1..].iter().try_for_each(|result| identical(&results[0], result, "the solve with a scaled matrix"))
}

async fn recorded(trial: &mut Trial<'_>) -> Checked {
    let (q, rng) = (trial.q, &mut trial.rng);
    let mut a = disguised(&grid::<f32>(4, rng)?, 8.0, rng)?.upload(q)?;
    let (early, late) = (Ilut::factor(q, &a).await?, Ilut::factor(q, &a));
    a.set_values(q, &q.zeros::<f32>(a.nnz())?)?;
    let (late, values, mut b, mut x) = (late.await?, random::<f32>(16, rng), q.zeros(16)?, q.zeros(16)?);
    let recording = q.record(|q| late.solve(q, &b, &mut x))?;
    drop(late);
    q.write(&mut b, &values)?;
    recording.run(q)?;
    identical(&applied(q, &early, &values).await?, &q.read(&x).await?, "the replayed solve")
}

#[cfg(not(target_family = "wasm"))]
async fn threads(trial: &mut Trial<'_>) -> Checked {
    let (q, rng) = (trial.q, &mut trial.rng);
    let ilut = &Ilut::factor(q, &disguised(&grid::<f32>(12, rng)?, 8.0, rng)?.upload(q)?).await?;
    let work = async |b: &[f32], alone: &[f32]| -> Checked {
        for _ in 0..20 {
            identical(alone, &applied(q, ilut, b).await?, "beside other threads, the solve")?;
        }
        Ok(())
    };
    let mut jobs = Vec::new();
    for b in [(); 4].map(|()| random::<f32>(144, rng)) {
        jobs.push((applied(q, ilut, &b).await?, b));
    }
    crate::tools::suite::harness::side_by_side(4, async |number| {
        let (alone, b) = &jobs[number as usize - 1];
        work(b, alone).await
    })
}

async fn faults(trial: &mut Trial<'_>) -> Checked {
    let q = trial.q;
    let matrix = |values: [f64; 6]| square::<f32>(&[0, 2, 4, 6], &[0, 1, 0, 1, 1, 2], &values)?.upload(q);
    for (values, kind, fault, rows, cause) in [
        ([1.0, 2.0, 3.0, 4.0, 0.0, 0.0], ZeroPivot, PivotFault::Missing, 2..3, "has no nonzero entry"),
        ([1.0, 0.0, 3.0, 0.0, 1.0, 1.0], ZeroPivot, PivotFault::Missing, 0..2, "2 rows whose nonzero entries"),
        ([1.0, 2.0, 3.0, 6.0, 1.0, 1.0], Breakdown, PivotFault::Zero, 0..2, "has no pivot left"),
        ([1.0, 2.0, f64::NAN, 4.0, 1.0, 1.0], Breakdown, PivotFault::NotFinite, 1..2, "infinite or NaN"),
    ] {
        let error = refused(Ilut::factor(q, &matrix(values)?).await, kind, cause)?;
        ensure!(error.pivot().is_some_and(|it| it.fault == fault && rows.contains(&it.row)), "{error:?}");
    }
    let a = matrix([1.0, 2.0, 3.0, 4.0, 1.0, 1.0])?;
    refused(Ilut::options().drop_tolerance(f64::NAN).factor(q, &a).await, InvalidArgument, "tolerance is NaN")?;
    refused(Ilut::options().fill_limit(0.5).factor(q, &a).await, InvalidArgument, "limit is 0.5")?;
    same(&applied(q, &Ilut::factor(q, &square::<f32>(&[0], &[], &[])?.upload(q)?).await?, &[]).await?, &[])
}

/// The order avoids fill where that can be done, and the limit holds where it cannot.
async fn fill(trial: &mut Trial<'_>) -> Checked {
    let (q, rng, options) = (trial.q, &mut trial.rng, Ilut::<f32>::options().drop_tolerance(0.0));
    let tree = (1..3000).map(|i| (i, if i % 2 == 0 { 0 } else { (i / 3) | 1 })).flat_map(|(i, j)| [(i, j), (j, i)]);
    let tree = dominant(3000, tree, true, rng)?;
    same(&[options.factor(q, &tree.upload(q)?).await?.nnz()], &[tree.nnz()])?;
    // In its own order, a grid's factors fill a band of 80 a row.
    let a = grid(40, rng)?.upload(q)?;
    let (whole, cut) = (options.factor(q, &a).await?, options.fill_limit(1.5).factor(q, &a).await?);
    ensure!(whole.drop_tolerance() == 0.0 && whole.nnz() < 30 * a.nrows(), "{whole:?}");
    ensure!(cut.drop_tolerance() > 0.0 && (a.nnz() / 2..=3 * a.nnz() / 2).contains(&cut.nnz()), "{cut:?}");
    Ok(())
}

/// Each entry left of the diagonal outweighs it, so the matching's own scales would grow by half from row to row.
async fn strong_convection(trial: &mut Trial<'_>) -> Checked {
    const N: u64 = 400;
    let (q, like) = (trial.q, grid::<f32>(20, &mut trial.rng)?);
    let beside = (1..N).flat_map(|i| [(i, i - 1, -1.5), (i - 1, i, 0.625)]);
    let entries = beside.chain((0..N).map(|i| (i, i, 1.0))).map(|(i, j, value): (_, _, f64)| (i, j, value.into()));
    let (matrix, b, mut x) = (rebuilt(&like, entries)?, random::<f32>(N, &mut trial.rng), q.zeros(N)?);
    let a = matrix.upload(q)?;
    let ilut = Ilut::factor(q, &a).await?;
    Krylov::gmres(&a).preconditioner(&ilut).rtol(1e-5).max_iterations(5).solve(q, &q.upload(&b)?, &mut x).await?;
    let (residual, _) = relative_residual(&matrix, &b, &q.read(&x).await?);
    ensure!(residual <= 1e-5, "the residual is {residual:e}");
    Ok(())
}
