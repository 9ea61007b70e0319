//! Systems on which a solver is tempted to say the wrong thing.

use super::support::{Hidden, Solver, floating, for_each_solver, from_zero, judge, laplacian, of_entries};
use crate::ErrorKind::NotConverged;
use crate::base::element::sealed::Convert;
use crate::tools::suite::checked::{Checked, Fault, ensure, identical, refused};
use crate::tools::suite::harness::{Case, Level, Trial};
use crate::tools::suite::oracle::relative_residual;
use crate::{Complex32, Csr, Element, Field, HostCsr, Ic0, Ilu0, Jacobi, Krylov, Operator, Queue};

pub(super) fn cases() -> Vec<Case> {
    [
        for_each_solver(Level::Quick, "known/no-solution/f64", no_solution::<f64>),
        for_each_solver(Level::Full, "known/no-solution/f32", no_solution::<f32>),
        for_each_solver(Level::Quick, "known/cancelling-residual", cancelling_residual),
        for_each_solver(Level::Quick, "known/units", units),
        for_each_solver(Level::Full, "known/powers-of-two/f32", powers_of_two::<f32>),
        for_each_solver(Level::Full, "known/powers-of-two/f64", powers_of_two::<f64>),
        for_each_solver(Level::Full, "known/powers-of-two/c32", powers_of_two::<Complex32>),
        for_each_solver(Level::Full, "known/unreachable-tolerance", unreachable_tolerance),
        for_each_solver(Level::Quick, "known/penalty-rows/small", async |trial, method| {
            penalty_rows::<f32>(trial, method, 4, 1e-5).await
        }),
        for_each_solver(Level::Full, "known/penalty-rows/f64", async |trial, method| {
            penalty_rows::<f64>(trial, method, 64, 1e-6).await
        }),
        for_each_solver(Level::Full, "known/rows-far-apart", rows_far_apart),
        for_each_solver(Level::Full, "known/warm-start", warm_start),
        for_each_solver(Level::Full, "known/stops-when-it-diverges", stops_when_it_diverges),
    ]
    .into_iter()
    .flatten()
    .collect()
}

pub(super) fn dense<S: Field>(values: [f64; 9]) -> Checked<HostCsr<S>> {
    of_entries(3, (0..9).map(|i| (i / 3, i % 3, values[i as usize].into())))
}

/// The residual is (0, 1, 0), but a plain sum of the second row loses that 1 in some orders.
async fn cancelling_residual(trial: &mut Trial<'_>, method: Solver) -> Checked {
    let q = trial.q;
    let (a, b) = (dense::<f32>([1., -1., 0., -1., 2., -1., 0., -1., 1.])?.upload(q)?, q.upload(&[1.0, 0.0, 0.0])?);
    let mut x = q.upload(&[-11_184_817.0, -11_184_818.0, -11_184_818.0])?;
    let report = method.of(&a).atol(1e3).solve(q, &b, &mut x).await?;
    ensure!(report.iterations == 0 && report.relative_residual == 1.0, "{report:?}");
    Ok(())
}

/// The x that is left is no worse than the guess, and no x can be better than the least-squares one.
async fn no_solution<S: Field>(trial: &mut Trial<'_>, method: Solver) -> Checked {
    trial.needs(S::TYPE)?;
    let (q, b) = (trial.q, [S::ONE, S::ZERO, S::ZERO]);
    let systems = [([1., 2., 3., 4., 5., 6., 7., 8., 9.], 0.408), ([1., -1., 0., -1., 2., -1., 0., -1., 1.], 0.577)];
    for (values, least) in systems {
        let matrix = dense::<S>(values)?;
        let a = matrix.upload(q)?;
        for operator in [&a as &dyn Operator<S>, &Hidden(&a)] {
            let (outcome, x) = from_zero(q, method.of(operator), &b).await?;
            let Some((report, message)) = outcome.as_ref().err().and_then(|e| Some((e.report()?, e.to_string())))
            else {
                return Err(Fault::Failed(format!("{values:?} gave {outcome:?}")));
            };
            let residual = relative_residual(&matrix, &b, &x).0;
            ensure!(
                message.contains("singular") && (least..=1.0).contains(&residual),
                "{residual:e} is left: {message}"
            );
            judge(&matrix, &b, &x, report)?;
        }
    }
    Ok(())
}

/// Twenty rows with 4 on the diagonal and -1 beside it, times `of_a`, and the b that makes x `1 + i % 3`, times `of_b`.
pub(super) fn chain<S: Field>(of_a: f64, of_b: f64) -> Checked<(HostCsr<S>, Vec<S>)> {
    let entries = || (0..20u64).flat_map(|i| (i.saturating_sub(1)..20.min(i + 2)).map(move |j| (i, j)));
    let entries = || entries().map(|(i, j)| (i, j, if i == j { 4.0 } else { -1.0 }));
    let row = |row| entries().filter(|entry| entry.0 == row).map(|(_, j, a)| a * (1 + j % 3) as f64).sum::<f64>();
    let b = (0..20).map(|i| S::narrow(row(i) * of_b)).collect();
    Ok((of_entries(20, entries().map(|(i, j, a)| (i, j, (a * of_a).into())))?, b))
}

async fn units(trial: &mut Trial<'_>, method: Solver) -> Checked {
    let (q, mut steps) = (trial.q, None);
    for (of_a, of_b) in [(1.0, 1.0), (1.0, 1e-35), (1e19, 1e19), (1e-25, 1e-25), (1e-38, 1e-38), (1e37, 1e37)] {
        let (matrix, b) = chain::<f32>(of_a, of_b)?;
        let (report, x) = from_zero(q, method.of(&matrix.upload(q)?).rtol(1e-5), &b).await?;
        let (report, wanted) = (report?, |i: usize| (1 + i % 3) as f64 * of_b / of_a);
        let is_right = x.iter().enumerate().all(|(i, x)| (f64::from(*x) / wanted(i) - 1.0).abs() < 1e-3);
        ensure!(is_right, "with A times {of_a:e} and b times {of_b:e}, x is {x:?}");
        ensure!(report.iterations == *steps.get_or_insert(report.iterations), "{report:?}, not {steps:?} steps");
    }
    Ok(())
}

pub(super) async fn preconditioners<S: Field>(
    q: &Queue,
    a: &Csr<S>,
    method: Solver,
) -> Checked<[Option<Box<dyn Operator<S>>>; 3]> {
    let factor: Box<dyn Operator<S>> = match method.needs_hermitian() {
        true => Box::new(Ic0::factor(q, a).await?),
        false => Box::new(Ilu0::factor(q, a).await?),
    };
    Ok([None, Some(Box::new(Jacobi::new(q, a).await?)), Some(factor)])
}

async fn powers_of_two<S: Field>(trial: &mut Trial<'_>, method: Solver) -> Checked {
    trial.needs(S::TYPE)?;
    let (q, far) = (trial.q, libm::ilogb(S::TYPE.largest()) - 5);
    let solutions = async |of_a: i32, of_b: i32| -> Checked<Vec<S>> {
        let (matrix, b) = chain::<S>(libm::ldexp(1.0, of_a), libm::ldexp(1.0, of_b))?;
        let (a, mut all) = (matrix.upload(q)?, Vec::new());
        let (hidden, preconditioners) = (Hidden(&a), preconditioners(q, &a, method).await?);
        let preconditioned = preconditioners.iter().flatten().map(|it| method.of(&a).preconditioner(it));
        for krylov in [method.of(&a), method.of(&hidden)].into_iter().chain(preconditioned) {
            let (report, x) = from_zero(q, krylov.rtol(1e-5), &b).await?;
            all.push(S::narrow(report?.iterations as f64));
            all.extend(x.into_iter().map(|x| S::narrow(x.widen() * libm::ldexp(1.0, of_a - of_b))));
        }
        Ok(all)
    };
    let plain = solutions(0, 0).await?;
    let near = far - 10;
    for (of_a, of_b) in
        [(0, far), (0, -near), (far, far), (-near, -near), (near, 0), (-near, 0), (far / 3, -far / 3), (-25, 3)]
    {
        let what = format!("with A times 2^{of_a} and b times 2^{of_b}");
        identical(&plain, &solutions(of_a, of_b).await.map_err(|fault| fault.within(&what))?, &what)?;
    }
    Ok(())
}

/// The matrix is singular, and b is in its range only as far as f32 holds it.
async fn unreachable_tolerance(trial: &mut Trial<'_>, method: Solver) -> Checked {
    let (q, matrix) = (trial.q, of_entries::<f32>(144, floating(12, 1.0))?);
    let a = matrix.upload(q)?;
    for round in 0..6 {
        let draw = |i: i32| if round == 0 { f64::from(i).sin() } else { trial.rng.f64() };
        let drawn: Vec<f64> = (0..144).map(draw).collect();
        let b: Vec<f32> = drawn.iter().map(|x| (x - drawn.iter().sum::<f64>() / 144.0) as f32).collect();
        let (outcome, x) = from_zero(q, method.of(&a).rtol(1e-8), &b).await?;
        let (error, residual) =
            (refused(outcome, NotConverged, "rounding in f32")?, relative_residual(&matrix, &b, &x).0);
        ensure!(
            residual < 2e-6 && error.report().is_some_and(|it| it.iterations < 1000),
            "{residual:e} is left: {error}"
        );
    }
    Ok(())
}

/// One side of a square is held at 1 by a penalty, and the others at 0. The centre comes to about a quarter.
async fn penalty_rows<S: Field>(trial: &mut Trial<'_>, method: Solver, side: u64, rtol: f64) -> Checked {
    trial.needs(S::TYPE)?;
    let (q, n, plain) = (trial.q, side * side, laplacian(side, 0.0)?);
    let penalised = |(i, j, a): (u64, u64, f32)| (i, j, if i == j && i < side { 1e30.into() } else { a.widen() });
    let a = of_entries::<S>(n, plain.triplets().map(penalised))?.upload(q)?;
    let b: Vec<_> = (0..n).map(|i| S::narrow(if i < side { 1e30 } else { 0.0 })).collect();
    let (centre, wanted) = ((n + side) as usize / 2, if side == 64 { 0.255 } else { 0.3099 });
    let (hidden, preconditioners) = (Hidden(&a), preconditioners(q, &a, method).await?);
    let solvers =
        preconditioners.iter().map(|it| it.as_deref().into_iter().fold(method.of(&a), Krylov::preconditioner));
    for (i, krylov) in solvers.chain([method.of(&hidden)]).enumerate() {
        let (report, x) = from_zero(q, krylov.rtol(rtol), &b).await?;
        let (report, got) = (report?, x[centre].widen().re);
        ensure!((got - wanted).abs() < 1e-3, "solver {i} left {got} at the centre, not {wanted}: {report:?}");
    }
    Ok(())
}

/// Beside the first row's, the other rows' residual is too small for f32 to hold.
async fn rows_far_apart(trial: &mut Trial<'_>, method: Solver) -> Checked {
    let (q, huge, tiny) = (trial.q, 2f64.powi(100), 2f64.powi(-70));
    let a = dense::<f32>([huge, 0., 0., 0., 2. * tiny, tiny, 0., tiny, 3. * tiny])?.upload(q)?;
    let (report, x) = from_zero(q, method.of(&a).rtol(1e-5), &[huge, 7. * tiny, 11. * tiny].map(f32::narrow)).await?;
    ensure!(x.iter().zip([1.0, 2.0, 3.0]).all(|(x, wanted)| (x - wanted).abs() < 1e-3), "{x:?} is left: {report:?}");
    Ok(report.map(drop)?)
}

/// A warm spot spreads so slowly that each step's old temperature already meets the tolerance.
async fn warm_start(trial: &mut Trial<'_>, method: Solver) -> Checked {
    trial.needs(f64::TYPE)?;
    let (q, ones) = (trial.q, (0..4096).map(|i| (i, i, 1.0.into())));
    let a = of_entries::<f64>(4096, floating(64, 0.01).into_iter().chain(ones))?.upload(q)?;
    let start = |i: i32| 300.0 + (-f64::from((i / 64 - 32).pow(2) + (i % 64 - 32).pow(2)) / 50.0).exp();
    let (mut now, mut before) = (q.upload(&(0..4096).map(start).collect::<Vec<_>>())?, q.zeros(4096)?);
    for _ in 0..250 {
        q.copy(&now, &mut before)?;
        let report = method.of(&a).solve(q, &before, &mut now).await?;
        ensure!(report.iterations == 1, "got {report:?}");
    }
    let peak = q.read(&now).await?[32 * 64 + 32];
    ensure!((peak - 300.8346).abs() < 2e-4, "the peak is {peak}");
    Ok(())
}

/// No heat can leave, and b adds some.
async fn stops_when_it_diverges(trial: &mut Trial<'_>, method: Solver) -> Checked {
    trial.needs(f64::TYPE)?;
    let (q, matrix) = (trial.q, of_entries::<f64>(256, floating(16, 1.0))?);
    let b: Vec<f64> = (0..256).map(|_| trial.rng.f64()).collect();
    let (outcome, x) = from_zero(q, method.of(&matrix.upload(q)?), &b).await?;
    let (error, residual) = (refused(outcome, NotConverged, "singular")?, relative_residual(&matrix, &b, &x).0);
    ensure!(residual <= 1.0 && error.report().is_some_and(|it| it.iterations < 1000), "{residual:e} is left: {error}");
    Ok(())
}
