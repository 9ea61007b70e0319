//! Operators from closures and from inner solves, and several right-hand sides.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::support::{Hidden, Solver, floating, for_each_solver, from_zero, judge, laplacian, of_entries, stopped};
use crate::ErrorKind::{InvalidArgument, NotConverged};
use crate::tools::suite::checked::{Checked, ensure, identical, refused, same};
use crate::tools::suite::harness::{Case, Level, Trial};
use crate::{Complex32, Field, Jacobi, Krylov, MatLayout, Operator, Queue, Stop, VecViewMut, operator_fn};

pub(super) fn cases() -> Vec<Case> {
    let single = [
        Case::quick("krylov/operators/closure", closure),
        Case::quick("krylov/operators/varying", varying),
        Case::quick("krylov/operators/columns", columns),
        Case::quick("krylov/operators/inner/refusals", inner_refusals),
        Case::new(Level::Full, "krylov/operators/inner/shared", inner_shared),
    ];
    let each = [
        for_each_solver(Level::Full, "operators/inner/f32", inner::<f32>),
        for_each_solver(Level::Full, "operators/inner/c32", inner::<Complex32>),
    ];
    [single.to_vec(), each.concat()].concat()
}

fn ramp<S: Field>(n: u64) -> Vec<S> {
    (0..n).map(|i| S::narrow((1 + i % 7) as f64)).collect()
}

async fn closure(trial: &mut Trial<'_>) -> Checked {
    let (q, a, b) = (trial.q, laplacian(3, 1.0)?.upload(trial.q)?, ramp::<f32>(9));
    let product = operator_fn((9, 9), |q, x, y| q.spmv(1.0, &a, x, 0.0, y));
    ensure!(!product.can_be_recorded() && product.recordable().can_be_recorded(), "it must be recorded only if told");
    let (report, x) = from_zero(q, Krylov::cg(&product).rtol(1e-4), &b).await?;
    report?;
    identical(&from_zero(q, Krylov::cg(&Hidden(&a)).rtol(1e-4), &b).await?.1, &x, "with a closure, x")?;
    let outcome = product.apply(q, (&q.zeros(8)?).into(), (&mut q.zeros(9)?).into());
    refused(outcome, InvalidArgument, "operator: x has 8 rows").map(drop)
}

/// A preconditioner that is another multiple of the identity at each call changes nothing of what FGMRES can reach.
/// Calls past the last step give NaN.
async fn varying(trial: &mut Trial<'_>) -> Checked {
    let (q, matrix, b) = (trial.q, laplacian(5, 1.0)?, ramp::<f32>(25));
    let (a, calls) = (matrix.upload(q)?, AtomicU64::new(0));
    let steps = from_zero(q, Krylov::gmres(&a).rtol(1e-3), &b).await?.0?.iterations;
    let changing = operator_fn((25, 25), |q, x, y| {
        let call = calls.fetch_add(1, Relaxed);
        q.axpby(if call < steps { [1.0, -3.0, 0.2][call as usize % 3] } else { f32::NAN }, x, 0.0, y)
    });
    let (report, x) = from_zero(q, Krylov::fgmres(&a).preconditioner(&changing).rtol(1e-3), &b).await?;
    let report = report?;
    ensure!(report.iterations == steps && steps > 3, "{report:?}, not {steps} steps");
    judge(&matrix, &b, &x, report)
}

/// It gives what a solve of as many steps does, in any units, and spares FGMRES most of its steps.
async fn inner<S: Field>(trial: &mut Trial<'_>, method: Solver) -> Checked {
    let (q, grid, b) = (trial.q, laplacian(12, 0.1)?, ramp::<S>(144));
    let mut first = None;
    for exponent in [0, 101, -101] {
        let unit = libm::ldexp(1.0, exponent);
        let matrix = of_entries::<S>(144, grid.triplets().map(|(i, j, a)| (i, j, (f64::from(a) * unit).into())))?;
        let a = matrix.upload(q)?;
        let jacobi = Jacobi::new(q, &a).await?;
        let steps = || method.of(&a).preconditioner(&jacobi).steps(5);
        let (inner, mut y) = (steps().into_operator(q).await?, q.full(144, S::narrow(f64::NAN))?);
        inner.apply(q, (&q.zeros(144)?).into(), (&mut y).into())?;
        same(&q.read(&y).await?, &[S::ZERO; 144])?;
        inner.apply(q, (&q.upload(&b)?).into(), (&mut y).into())?;
        for (got, wanted) in q.read(&y).await?.into_iter().zip(from_zero(q, steps(), &b).await?.1) {
            ensure!((got.widen() / wanted.widen() - 1.0).norm() < 1e-3, "got {got:?}, not {wanted:?}");
        }
        let (report, x) = from_zero(q, Krylov::fgmres(&a).preconditioner(&inner).rtol(1e-5), &b).await?;
        let (report, plain) = (report?, from_zero(q, Krylov::fgmres(&a).rtol(1e-5), &b).await?.0?);
        ensure!(3 * report.iterations < plain.iterations, "{report:?}, and with no preconditioner {plain:?}");
        judge(&matrix, &b, &x, report)?;
        let x = Vec::from_iter(x.into_iter().map(|x| S::narrow(x.widen() * unit)));
        identical(first.get_or_insert_with(|| x.clone()), &x, "with A times a power of two, x")?;
    }
    Ok(())
}

/// A singular system, as one of four processes with the same block.
async fn inner_shared(trial: &mut Trial<'_>) -> Checked {
    let (q, matrix) = (trial.q, of_entries::<f32>(64, floating(8, 1.0))?);
    let (a, ones, b) = (matrix.upload(q)?, q.full(64, 1.0)?, Vec::from_iter((0..64).map(|i| i as f32 - 31.5)));
    let (jacobi, sums) = (Jacobi::new(q, &a).await?, AtomicU64::new(0));
    let hook = |q: &Queue, part: VecViewMut<f32>| q.scale(4.0, part);
    let counted = |q: &Queue, part: VecViewMut<f32>| hook(q, part).map(|()| _ = sums.fetch_add(1, Relaxed));
    let inner = Krylov::cg(&a).preconditioner(&jacobi).null_space(&ones).global_sum(counted).steps(4);
    let inner = inner.into_operator(q).await?;
    let before = sums.load(Relaxed);
    let outer = Krylov::fgmres(&a).preconditioner(&inner).null_space(&ones).global_sum(hook).rtol(1e-5);
    let (report, x) = from_zero(q, outer, &b).await?;
    let (report, sums) = (report?, sums.load(Relaxed) - before);
    ensure!(report.iterations < 10 && sums >= 8 * report.iterations, "{report:?} after {sums} inner sums");
    judge(&matrix, &b, &x, report)
}

async fn inner_refusals(trial: &mut Trial<'_>) -> Checked {
    let (q, a) = (trial.q, laplacian(2, 0.0)?.upload(trial.q)?);
    let spoilt = laplacian(2, f32::NAN)?.upload(q)?;
    for (krylov, cause) in [
        (Krylov::cg(&a), "steps is 0"),
        (Krylov::gmres(&a).steps(5).restart(2), "cannot restart"),
        (Krylov::cg(&a).steps(5).monitor(drop), "cannot watch"),
        (Krylov::cg(&spoilt).steps(5), "NaN"),
    ] {
        refused(krylov.into_operator(q).await, InvalidArgument, cause)?;
    }
    let (inner, x, mut y) = (Krylov::cg(&a).steps(1).into_operator(q).await?, q.zeros(4)?, q.zeros(4)?);
    refused(inner.apply(q, x.slice(1..)?, (&mut y).into()), InvalidArgument, "x has 3 rows")?;
    refused(q.record(|q| inner.apply(q, (&x).into(), (&mut y).into())), InvalidArgument, "cannot be recorded").map(drop)
}

/// The columns of a row-major B differ greatly in size. Each gets the x of a solve of its own, whatever befalls the others.
async fn columns(trial: &mut Trial<'_>) -> Checked {
    let (q, a, layout) = (trial.q, laplacian(2, 1.0)?.upload(trial.q)?, MatLayout::row_major(4, 3));
    let columns = [[1e20, 0.0, 3e20, 0.0], [0.0; 4], [1e-20, 2e-20, 5e-20, 0.0f32]];
    let (mut b, mut x, mut seen) = (q.zeros(12)?, q.full(12, 0.0)?, Vec::new());
    q.write(b.view_mut(layout)?.t(), columns.as_flattened())?;
    let krylov = Krylov::cg(&a).rtol(1e-4).monitor(|now| seen.push((now.column, now.iterations)));
    let reports = krylov.solve_columns(q, b.view(layout)?, x.view_mut(layout)?).await?;
    let steps = (0..).zip(&reports).flat_map(|(column, report)| (1..=report.iterations).map(move |i| (column, i)));
    ensure!(reports.len() == 3 && steps.eq(seen.iter().copied()), "{reports:?} showed {seen:?}");
    let all = q.read(x.view(layout)?.t()).await?;
    for ((b, x), report) in columns.iter().zip(all.chunks(4)).zip(reports) {
        let (alone, wanted) = from_zero(q, Krylov::cg(&a).rtol(1e-4), b).await?;
        ensure!(alone? == report, "another report than that of a solve of its own: {report:?}");
        identical(&wanted, x, "as a column, x")?;
    }

    q.fill(b.slice_mut(1..2)?, f32::NAN)?;
    q.fill(&mut x, 0.0)?;
    let outcome = Krylov::cg(&a).rtol(1e-4).solve_columns(q, b.view(layout)?, x.view_mut(layout)?).await;
    stopped(outcome.map(|all| all[0]), NotConverged, Stop::NotFinite, "column 1 (counted from 0) is the first of 1")?;
    identical(&all, &q.read(x.view(layout)?.t()).await?, "beside a column that failed, X")?;
    let cancelled = Krylov::cg(&a).max_iterations(1).stop_when(|_| true);
    q.fill(&mut x, 0.0)?;
    let outcome = cancelled.solve_columns(q, b.view(layout)?, x.view_mut(layout)?).await;
    stopped(outcome.map(|all| all[0]), NotConverged, Stop::Cancelled, "the first of 3")?;
    same(&q.read(x.view(layout)?.col(2)?).await?, &[0.0; 4])?;
    let outcome = Krylov::cg(&a).solve_columns(q, b.view(layout)?.block(.., 1..)?, x.view_mut(layout)?).await;
    refused(outcome, InvalidArgument, "b has 2 columns but x has 3").map(drop)
}
