//! Iterative refinement. No case needs a device that has f64.

use super::faults::{chain, dense, preconditioners};
use super::random::{Temper, system};
use super::support::{Solver, floating, for_each_solver, judge, laplacian, of_entries, stopped};
use crate::ErrorKind::{InvalidArgument, NotConverged};
use crate::base::element::sealed::Convert;
use crate::tools::suite::checked::{Checked, ensure, identical, refused, same};
use crate::tools::suite::harness::{Case, Level, Trial};
use crate::tools::suite::inputs::sample::stencil;
use crate::tools::suite::oracle::{Dense, relative_residual};
use crate::{
    Baseline, Complex64, Field, HostCsr, Ic0, Ilu0, Jacobi, Krylov, Norm, Operator, Queue, Refinement, Report, Stop,
};

pub(super) fn cases() -> Vec<Case> {
    let full = Level::Full;
    let single = [
        Case::quick("krylov/refined/small", small),
        Case::quick("krylov/refined/refusals", refusals),
        Case::new(full, "krylov/refined/poisson", poisson),
        Case::new(full, "krylov/refined/ill-conditioned", ill_conditioned),
        Case::new(full, "krylov/refined/controls", controls),
        Case::new(full, "krylov/refined/far-apart", far_apart),
        Case::new(full, "krylov/refined/random/f64", random::<f64>),
        Case::new(full, "krylov/refined/random/c64", random::<Complex64>),
    ];
    let each = [
        for_each_solver(full, "refined/powers-of-two", powers_of_two),
        for_each_solver(full, "refined/penalty-rows", penalty_rows),
        for_each_solver(full, "refined/islands", islands),
        for_each_solver(full, "refined/failures", failures),
        for_each_solver(full, "refined/null-space", null_space),
    ];
    [single.to_vec(), each.concat()].concat()
}

async fn from_zero<S: Field>(
    q: &Queue,
    refinement: &Refinement<S>,
    krylov: Krylov<'_, S::Single>,
    b: &[S],
) -> (crate::Result<Report>, Vec<S>) {
    let mut x = vec![S::ZERO; b.len()];
    (refinement.solve(q, krylov, b, &mut x).await, x)
}

/// The five-point Laplacian times a tenth, so that f32 holds none of its entries.
fn grid(side: u64, shift: f32) -> Checked<HostCsr<f64>> {
    of_entries(side * side, laplacian(side, shift)?.triplets().map(|(i, j, a)| (i, j, 0.1 * a.widen())))
}

/// The oracle must find the tolerance met, and the report true.
fn accept<S: Field>(
    matrix: &HostCsr<S>,
    b: &[S],
    (report, x): &(crate::Result<Report>, Vec<S>),
    rtol: f64,
) -> Checked<Report> {
    let (residual, slack) = relative_residual(matrix, b, x);
    ensure!(report.is_ok() && residual <= rtol + slack, "{residual:e} is left by {report:?}");
    let report = *report.as_ref().expect("it was just checked");
    judge(matrix, b, x, report).map(|()| report)
}

async fn small(trial: &mut Trial<'_>) -> Checked {
    let (q, (matrix, b)) = (trial.q, chain::<f64>(1e-200, 1e-60)?);
    let refinement = Refinement::new(q, &matrix).await?;
    let ic = Ic0::factor(q, refinement.matrix()).await?;
    let (report, x) =
        from_zero(q, &refinement, Krylov::cg(refinement.matrix()).preconditioner(&ic).rtol(1e-13), &b).await;
    let is_right = x.iter().enumerate().all(|(i, x)| (x * 1e-140 / (1 + i % 3) as f64 - 1.0).abs() < 1e-12);
    ensure!(report?.iterations <= 4 && is_right, "x is {x:?}");
    Ok(())
}

/// In f32 alone, this fails even at a tolerance of 1e-5.
async fn poisson(trial: &mut Trial<'_>) -> Checked {
    let (q, matrix, b) = (trial.q, grid(64, 0.0)?, [1.0; 4096]);
    let (refinement, mut seen) = (Refinement::new(q, &matrix).await?, Vec::new());
    let krylov = || Krylov::cg(refinement.matrix()).rtol(1e-12);
    let solved = from_zero(q, &refinement, krylov().monitor(|now| seen.push(now)), &b).await;
    let report = accept(&matrix, &b, &solved, 1e-12)?;
    ensure!(seen.iter().map(|now| now.iterations).eq(1..=report.iterations), "{report:?} showed other steps");
    let last = seen[seen.len() - 1].estimate;
    ensure!(report.iterations < 400 && (1e-14..1e-12).contains(&last), "{report:?} last showed {last:e}");
    identical(&solved.1, &from_zero(q, &refinement, krylov(), &b).await.1, "a second run")
}

/// Each condition number is past the reciprocal of f32's eps.
async fn ill_conditioned(trial: &mut Trial<'_>) -> Checked {
    // In the second, the shift is all that keeps the matrix from being singular, and f32 loses it.
    let line = (0..20_000).flat_map(|i| [(i, i, 0.2), (i, i + 1, -0.1), (i + 1, i, -0.1)]);
    let line = line.filter(|&(i, j, _)| i.max(j) < 20_000).map(|(i, j, a)| (i, j, a.into()));
    let shifted = floating(12, 0.1).into_iter().chain((0..144).map(|i| (i, i, 1e-9.into())));
    for (matrix, shift) in [(of_entries::<f64>(20_000, line)?, 0.0), (of_entries(144, shifted)?, 0.01)] {
        let (q, b) = (trial.q, Vec::from_iter((0..matrix.nrows()).map(|_| trial.rng.f64())));
        let refinement = Refinement::new(q, &matrix).await?;
        let ic = Ic0::factor_shifted(q, refinement.matrix(), shift).await?;
        let krylov = Krylov::cg(refinement.matrix()).preconditioner(&ic).rtol(1e-7);
        let report = accept(&matrix, &b, &from_zero(q, &refinement, krylov, &b).await, 1e-7)?;
        ensure!(report.iterations < 1000, "got {report:?}");
    }
    Ok(())
}

/// Nine islands conduct a hundred million times better than what surrounds them. f32 cannot tell their temperatures.
async fn islands(trial: &mut Trial<'_>, method: Solver) -> Checked {
    let (q, is_island) = (trial.q, |i: u64| (i % 14 / 2) % 2 == 1 && (i / 14 / 2) % 2 == 1);
    let mut entries = Vec::from_iter((0..14).map(|i| (i, i, 1.0.into())));
    for (i, j) in stencil(&[14; 2]) {
        let a = (0.5 + trial.rng.f64()) * if is_island(i) && is_island(j) { 1e8 } else { 1.0 };
        entries.extend([(i, i, a), (j, j, a), (i, j, -a), (j, i, -a)].map(|(i, j, a)| (i, j, a.into())));
    }
    let (matrix, b) = (of_entries::<f64>(196, entries)?, [1.0; 196]);
    let refinement = Refinement::new(q, &matrix).await?;
    let ic = Ic0::factor_shifted(q, refinement.matrix(), 1e-3).await?;
    let krylov = method.of(refinement.matrix()).preconditioner(&ic).rtol(1e-5);
    let report = accept(&matrix, &b, &from_zero(q, &refinement, krylov, &b).await, 1e-5)?;
    // BiCGStab fails in f32 until the shift is larger, and the steps that it loses on the way are erratic.
    ensure!(report.iterations < 2000 || method == Solver::BiCgStab, "got {report:?}");
    Ok(())
}

async fn controls(trial: &mut Trial<'_>) -> Checked {
    let (q, matrix, b) = (trial.q, grid(10, 0.2)?, [300.0; 100]);
    let refinement = Refinement::new(q, &matrix).await?;
    let krylov = || Krylov::cg(refinement.matrix());
    let solved = from_zero(q, &refinement, krylov().rtol(0.0).atol(3e-6), &b).await;
    let (first, mut x) = (accept(&matrix, &b, &solved, 1e-9)?.relative_residual, solved.1);
    let settled = refinement.solve(q, krylov().atol(3e-6), &b, &mut x).await?;
    let moved = refinement.solve(q, krylov(), &b, &mut x).await?;
    ensure!(
        settled.iterations == 0 && moved.iterations > 0 && moved.relative_residual < first,
        "{settled:?}, {moved:?}"
    );
    let further = refinement.solve(q, krylov().rtol(1e-3).relative_to(Baseline::FirstResidual), &b, &mut x).await?;
    ensure!(further.relative_residual <= 1e-3 * moved.relative_residual, "{further:?} after {moved:?}");
    let report = refinement.solve(q, krylov(), &[0.0; 100], &mut x).await?;
    ensure!(report.iterations == 0 && x == [0.0; 100], "a zero b gave {report:?}");

    let (outcome, x) = from_zero(q, &refinement, krylov().rtol(1e-13).max_iterations(22), &b).await;
    let report = stopped(outcome, NotConverged, Stop::IterationLimit, "after 22 iterations")?;
    ensure!(report.relative_residual < 1e-4, "got {report:?}");
    judge(&matrix, &b, &x, report)?;
    let (outcome, x) = from_zero(q, &refinement, krylov().rtol(1e-13).stop_when(|now| now.iterations == 12), &b).await;
    let report = stopped(outcome, NotConverged, Stop::Cancelled, "the caller stopped it")?;
    ensure!((12..22).contains(&report.iterations), "got {report:?}");
    judge(&matrix, &b, &x, report)
}

async fn powers_of_two(trial: &mut Trial<'_>, method: Solver) -> Checked {
    let (q, mut plain) = (trial.q, None);
    for (of_a, of_b) in [(0, 0), (0, 1015), (0, -960), (1015, 1015), (-1000, -1000), (961, 0), (-1001, 0), (-151, 200)]
    {
        let (matrix, b) = chain::<f64>(libm::ldexp(0.7, of_a), libm::ldexp(0.3, of_b))?;
        let refinement = Refinement::new(q, &matrix).await?;
        let (report, x) = from_zero(q, &refinement, method.of(refinement.matrix()).rtol(1e-12), &b).await;
        let mut x = Vec::from_iter(x.into_iter().map(|x| libm::ldexp(x, of_a - of_b)));
        ensure!((x[1] - 6.0 / 7.0).abs() < 1e-11, "x is {x:?} after {report:?}");
        x.push(report?.iterations as f64);
        identical(plain.get_or_insert_with(|| x.clone()), &x, &format!("with A times 2^{of_a} and b times 2^{of_b}"))?;
    }
    Ok(())
}

/// One side of a square is held by a penalty: at a third with no other load, or at zero under a load.
async fn penalty_rows(trial: &mut Trial<'_>, method: Solver) -> Checked {
    let (q, plain) = (trial.q, grid(6, 0.0)?);
    for (penalty, held, load) in [(1e30, 1.0 / 3.0, 0.0), (1e30, 0.0, 1.0), (1e45, 1.0 / 3.0, 1.0)] {
        let penalised = plain.triplets().map(|(i, j, a)| (i, j, if i == j && i < 6 { penalty } else { a }.into()));
        let matrix = of_entries::<f64>(36, penalised)?;
        let b = Vec::from_iter((0..36).map(|i| if i < 6 { penalty * held } else { load }));
        let refinement = Refinement::new(q, &matrix).await?;
        for preconditioner in &preconditioners(q, refinement.matrix(), method).await?[1..] {
            let krylov =
                preconditioner.as_deref().into_iter().fold(method.of(refinement.matrix()), Krylov::preconditioner);
            let (report, x) = from_zero(q, &refinement, krylov.rtol(1e-11), &b).await;
            let residuals = Dense::new(&matrix, &b).residuals(&x);
            ensure!(
                report.is_ok() && residuals.iter().all(|&it| it < 1.01e-11),
                "with {penalty:e} holding {held}, {residuals:?} are left by {report:?}"
            );
        }
    }
    Ok(())
}

/// Rows, and then columns, that no one power of two brings into f32's range.
async fn far_apart(trial: &mut Trial<'_>) -> Checked {
    let (q, (plain, b)) = (trial.q, chain::<f64>(1.0, 1.0)?);
    let unit = |i: u64| [1.0f64, 1e-90, 1.0, 1e70, 1.0][i as usize % 5];
    let small = |i: u64| unit(i).min(1.0);
    let alike = |_| 1.0;
    let scalings: [[&dyn Fn(u64) -> f64; 2]; 2] = [[&unit, &alike], [&alike, &small]];
    for [row, column] in scalings {
        let matrix = of_entries::<f64>(20, plain.triplets().map(|(i, j, a)| (i, j, (a * row(i) * column(j)).into())))?;
        let (refinement, b) =
            (Refinement::new(q, &matrix).await?, Vec::from_iter((0..).zip(&b).map(|(i, b)| b * row(i))));
        let jacobi = Jacobi::new(q, refinement.matrix()).await?;
        let krylov = Krylov::gmres(refinement.matrix()).preconditioner(&jacobi).rtol(1e-12);
        let (report, x) = from_zero(q, &refinement, krylov, &b).await;
        let is_right = (0..).zip(&x).all(|(i, x)| (x * column(i) / (1 + i % 3) as f64 - 1.0).abs() < 1e-10);
        ensure!(report.is_ok() && is_right, "x is {x:?} after {report:?}");
    }
    Ok(())
}

/// Each names its cause soon, and leaves an x that is no worse than the guess.
async fn failures(trial: &mut Trial<'_>, method: Solver) -> Checked {
    let (q, sources) = (trial.q, Vec::from_iter((0..64).map(|_| trial.rng.f64())));
    for (matrix, b, rtol, cause, most) in [
        (dense([1., -1., 0., -1., 2., -1., 0., -1., 1.])?, vec![1.0, 0.0, 0.0], 1e-8, "singular", 1.0),
        (of_entries(64, floating(8, 0.1))?, sources.clone(), 1e-8, "singular", 1.0),
        (grid(8, 0.0)?, sources, 1e-18, "rounding in f64", 1e-14),
    ] {
        let refinement = Refinement::new(q, &matrix).await?;
        let (outcome, x) = from_zero(q, &refinement, method.of(refinement.matrix()).rtol(rtol), &b).await;
        let report =
            outcome.as_ref().err().filter(|error| error.to_string().contains(cause)).and_then(|it| it.report());
        let is_right = report.is_some_and(|it| it.iterations < 3000 && it.relative_residual <= most);
        ensure!(is_right, "{} rows gave {outcome:?}", b.len());
        report.map_or(Ok(()), |report| judge(&matrix, &b, &x, report))?;
    }
    for (last, b) in [(f64::NAN, 1.0), (2.0, f64::INFINITY)] {
        let refinement = Refinement::new(q, &of_entries(2, [(0, 0, 1.0.into()), (1, 1, last.into())])?).await?;
        let (outcome, x) = from_zero(q, &refinement, method.of(refinement.matrix()), &[1.0, b]).await;
        stopped(outcome, NotConverged, Stop::NotFinite, "NaN")?;
        same(&x, &[0.0; 2])?;
    }
    Ok(())
}

/// f32 cannot hold the null vector, and b has a part along it.
async fn null_space(trial: &mut Trial<'_>, method: Solver) -> Checked {
    let (q, weight) = (trial.q, |i: u64| 1.0 + 0.1 * (i % 3) as f64);
    let matrix =
        of_entries::<f64>(36, floating(6, 1.0).into_iter().map(|(i, j, a)| (i, j, a * (weight(i) * weight(j)))))?;
    let (null, b): (Vec<_>, Vec<_>) = (0..36).map(|i| (1e-100 / weight(i), trial.rng.f64())).unzip();
    let dot = |x: &[f64]| x.iter().zip(&null).map(|(x, null)| x * null).sum::<f64>();
    let reachable = Vec::from_iter(b.iter().zip(&null).map(|(part, along)| part - along * (dot(&b) / dot(&null))));
    let refinement = Refinement::new(q, &matrix).await?.null_space(q, &null)?;
    let (report, x) = from_zero(q, &refinement, method.of(refinement.matrix()).rtol(1e-12), &b).await;
    let (residual, along) = (relative_residual(&matrix, &reachable, &x).0, dot(&x) * 1e100);
    ensure!(
        report.is_ok() && residual < 1.1e-12 && along.abs() < 1e-12,
        "{residual:e} and {along:e} are left by {report:?}"
    );
    Ok(())
}

/// Every success must be right, and every system that is plain or has a penalty a success.
async fn random<S: Field>(trial: &mut Trial<'_>) -> Checked {
    use Temper::*;
    let (q, rtol, mut scaled_successes) = (trial.q, 1e-11, 0);
    for temper in [Plain, OtherUnits, BadlyScaled, Inconsistent, Penalty] {
        for (method, factors) in Solver::ALL.into_iter().flat_map(|method| [(method, false), (method, true)]) {
            let (matrix, b) = system::<S>(temper, method.needs_hermitian(), &mut trial.rng)?;
            let refinement = Refinement::new(q, &matrix).await?;
            let preconditioner: Box<dyn Operator<S::Single>> = match factors {
                true => Box::new(Ilu0::factor_shifted(q, refinement.matrix(), 0.01).await?),
                false => Box::new(Jacobi::new(q, refinement.matrix()).await?),
            };
            let krylov = method.of(refinement.matrix()).preconditioner(&preconditioner).rtol(rtol).max_iterations(400);
            let (outcome, x) = from_zero(q, &refinement, krylov, &b).await;
            let [plain, row_scaled] = Dense::new(&matrix, &b).residuals(&x);
            let is_right = match &outcome {
                Ok(_) => temper != Inconsistent && plain.max(row_scaled) <= 1.01 * rtol,
                Err(error) => {
                    matches!(temper, BadlyScaled | Inconsistent) && error.report().is_some() && plain <= 1.001
                }
            };
            ensure!(is_right, "{temper:?}: {plain:e} and {row_scaled:e} are left by {outcome:?}");
            scaled_successes += usize::from(temper == BadlyScaled && outcome.is_ok());
        }
    }
    ensure!(scaled_successes >= 5, "only {scaled_successes} of the 10 badly scaled systems were solved");
    Ok(())
}

async fn refusals(trial: &mut Trial<'_>) -> Checked {
    let (q, wide) = (trial.q, HostCsr::from_triplets((1, 2), &[0], &[0], &[1.0f64], crate::IndexBase::Zero)?);
    refused(Refinement::new(q, &wide).await, InvalidArgument, "refinement: the matrix is 1x2")?;
    let (refinement, other) = (Refinement::new(q, &grid(2, 0.0)?).await?, laplacian(1, 0.0)?.upload(q)?);
    let (a, ones, mut x) = (refinement.matrix(), q.full(4, 1.0)?, [-7.0; 4]);
    for (krylov, rows, cause) in [
        (Krylov::cg(a), 3, "refinement: cg: b has 3 rows"),
        (Krylov::cg(&other), 4, "the method's matrix has 1 rows"),
        (Krylov::cg(a).rtol(-1.0), 4, "rtol is -1"),
        (Krylov::cg(a).steps(3), 4, "no fixed number of steps"),
        (Krylov::cg(a).global_sum(|_, _| Ok(())), 4, "no global sum"),
        (Krylov::cg(a).null_space(&ones), 4, "Refinement::null_space"),
        (Krylov::cg(a).preconditioner(a).norm(Norm::Preconditioned), 4, "preconditioned norm"),
    ] {
        refused(refinement.solve(q, krylov, &[1.0; 4][..rows], &mut x).await, InvalidArgument, cause)?;
    }
    same(&x, &[-7.0; 4])?;
    refused(refinement.null_space(q, &[1.0; 5]), InvalidArgument, "5 elements").map(drop)
}
