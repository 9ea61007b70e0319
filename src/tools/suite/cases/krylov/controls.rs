//! The options that decide when an iterative solve stops.

use super::support::{Solver, floating, for_each_solver, from_zero, judge, laplacian, of_entries, stopped};
use crate::ErrorKind::{InvalidArgument, NotConverged};
use crate::tools::suite::checked::{Checked, ensure, identical, refused};
use crate::tools::suite::harness::{Case, Level, Trial};
use crate::tools::suite::inputs::sample::rebuilt;
use crate::tools::suite::oracle::relative_residual;
use crate::{Baseline, HostCsr, Jacobi, MatLayout, Norm, Stop};

pub(super) fn cases() -> Vec<Case> {
    let controls = [
        for_each_solver(Level::Full, "controls/absolute", absolute),
        for_each_solver(Level::Full, "controls/first-residual", first_residual),
        for_each_solver(Level::Full, "controls/norms", norms),
        for_each_solver(Level::Full, "controls/fixed-steps", fixed_steps),
        for_each_solver(Level::Full, "controls/watchers", watchers),
        for_each_solver(Level::Full, "controls/null-space", null_space),
    ];
    let mut cases = Vec::new();
    for (control, all) in controls.into_iter().enumerate() {
        // The solvers take turns at standing for a control.
        cases.extend(all.into_iter().enumerate().map(|(solver, case)| {
            let option = case.id().to_owned();
            if solver == control % Solver::ALL.len() { case.standing_for(option) } else { case }
        }));
    }
    cases
}

fn system() -> Checked<(HostCsr<f32>, Vec<f32>)> {
    Ok((laplacian(10, 0.2)?, (0..100).map(|i| 1000.0 * (i % 7) as f32).collect()))
}

fn length(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().fold(0.0, f64::hypot)
}

async fn absolute(trial: &mut Trial<'_>, method: Solver) -> Checked {
    let (q, (matrix, b)) = (trial.q, system()?);
    let (a, size) = (matrix.upload(q)?, length(b.iter().map(|&b| b.into())));
    let (report, x) = from_zero(q, method.of(&a).rtol(0.0).atol(1e-3 * size), &b).await?;
    let relative = from_zero(q, method.of(&a).rtol(1e-3), &b).await?.0?;
    ensure!(report? == relative, "an absolute tolerance stopped elsewhere than the equal relative one: {relative:?}");
    let again = method.of(&a).atol(1e-3 * size).solve(q, &q.upload(&b)?, &mut q.upload(&x)?).await?;
    ensure!(again.iterations == 0, "a guess within the absolute tolerance gave {again:?}");
    refused(from_zero(q, method.of(&a).atol(-1.0), &b).await?.0, InvalidArgument, "atol is -1").map(drop)
}

async fn first_residual(trial: &mut Trial<'_>, method: Solver) -> Checked {
    let (q, (matrix, b)) = (trial.q, system()?);
    let a = matrix.upload(q)?;
    let (first, x) = from_zero(q, method.of(&a).rtol(1e-2), &b).await?;
    let (first, mut x) = (first?.relative_residual, q.upload(&x)?);
    let report = method.of(&a).rtol(1e-2).relative_to(Baseline::FirstResidual).solve(q, &q.upload(&b)?, &mut x).await?;
    ensure!((1e-4..=1e-2).contains(&(report.relative_residual / first)), "from {first:e}, got {report:?}");
    judge(&matrix, &b, &q.read(&x).await?, report)
}

/// The first ten unknowns are held by a penalty. The plain norm sees those rows alone, and each other norm sees all.
async fn norms(trial: &mut Trial<'_>, method: Solver) -> Checked {
    let (q, (plain, mut b)) = (trial.q, system()?);
    let diagonal = |i| if i < 10 { 1e12 } else { 4.2 };
    let matrix =
        rebuilt(&plain, plain.triplets().map(|(i, j, a)| (i, j, if i == j { diagonal(i) } else { a.into() }.into())))?;
    let scaled = rebuilt(&matrix, matrix.triplets().map(|(i, j, a)| (i, j, (f64::from(a) / diagonal(i)).into())))?;
    b[..10].fill(1e15);
    let scaled_b: Vec<_> = (0..).zip(&b).map(|(i, &b)| (f64::from(b) / diagonal(i)) as f32).collect();
    let a = matrix.upload(q)?;
    let jacobi = Jacobi::new(q, &a).await?;
    for norm in [Norm::Plain, Norm::RowScaled, Norm::Preconditioned, Norm::PlainAndRowScaled] {
        let krylov = method.of(&a).rtol(1e-4).norm(norm);
        let (report, x) =
            from_zero(q, if norm == Norm::Preconditioned { krylov.preconditioner(&jacobi) } else { krylov }, &b)
                .await?;
        let (report, residual) = (report?, relative_residual(&scaled, &scaled_b, &x).0);
        let is_right = if norm == Norm::Plain { report.iterations == 1 && residual > 0.5 } else { residual <= 1.01e-4 };
        ensure!(is_right, "in the norm {norm:?}, the row-scaled residual is {residual:e} after {report:?}");
    }
    Ok(())
}

async fn fixed_steps(trial: &mut Trial<'_>, method: Solver) -> Checked {
    let (q, (matrix, b)) = (trial.q, system()?);
    let a = matrix.upload(q)?;
    let (report, x) = from_zero(q, method.of(&a).rtol(1e-2), &b).await?;
    let steps = report?.iterations;
    for count in [0, 1, steps, 200] {
        let (report, stepped) = from_zero(q, method.of(&a).rtol(1e-2).steps(count), &b).await?;
        let report = report?;
        ensure!((report.iterations, report.stop) == (count, Stop::Completed), "{count} steps gave {report:?}");
        judge(&matrix, &b, &stepped, report)?;
        // BiCGStab may meet a tolerance half way through a step.
        if count == steps && method != Solver::BiCgStab {
            identical(&x, &stepped, "as many steps as the tolerance took")?;
        }
    }
    Ok(())
}

async fn watchers(trial: &mut Trial<'_>, method: Solver) -> Checked {
    let (q, (matrix, b), mut seen) = (trial.q, system()?, Vec::new());
    let a = matrix.upload(q)?;
    let report = from_zero(q, method.of(&a).rtol(1e-5).monitor(|now| seen.push(now)), &b).await?.0?;
    ensure!(seen.iter().map(|now| now.iterations).eq(1..=report.iterations), "{report:?} showed {seen:?}");
    for step in [1, 4, 11] {
        let residual = from_zero(q, method.of(&a).steps(step), &b).await?.0?.relative_residual;
        let shown = seen[step as usize - 1].estimate;
        ensure!((shown - residual).abs() <= 1e-3 * residual + 1e-6, "step {step} showed {shown:e}, not {residual:e}");
    }
    let (outcome, x) = from_zero(q, method.of(&a).rtol(1e-7).stop_when(|now| now.iterations == 3), &b).await?;
    let report = stopped(outcome, NotConverged, Stop::Cancelled, "the caller stopped it")?;
    ensure!((3..13).contains(&report.iterations) && report.relative_residual < 0.5, "got {report:?}");
    judge(&matrix, &b, &x, report)
}

/// Two plates that do not touch, each free to take any mean temperature.
async fn null_space(trial: &mut Trial<'_>, method: Solver) -> Checked {
    let (q, plate) = (trial.q, floating(6, 1.0));
    let both = || plate.iter().flat_map(|&(i, j, a)| [(i, j, a), (36 + i, 36 + j, a)]);
    let mean = |values: &[f32], i: usize| values[i / 36 * 36..][..36].iter().sum::<f32>() / 36.0;
    // Independent, but neither orthogonal nor of unit length.
    let vectors = q.upload(&[[1e-20f32; 36], [1e-20; 36], [0.0; 36], [7.0; 36]].concat())?;
    let (vectors, b) = (vectors.view(MatLayout::col_major(72, 2))?, Vec::from_iter((0..72).map(|_| trial.rng.f32())));
    let centred: Vec<_> = (0..72).map(|i| b[i] - mean(&b, i)).collect();
    let mut systems = vec![(of_entries::<f32>(72, both())?, b.clone(), centred.clone())];
    if !method.needs_hermitian() {
        // With its rows scaled, the matrix's range is no longer orthogonal to its null space. b must stay whole.
        let weight = |i: u64| 1.0 + (i % 3) as f64;
        let in_range: Vec<_> = (0..).zip(&centred).map(|(i, b)| b * weight(i) as f32).collect();
        systems.push((of_entries(72, both().map(|(i, j, a)| (i, j, a * weight(i))))?, in_range.clone(), in_range));
    }
    for (matrix, b, reachable) in systems {
        let (a, mut x) = (matrix.upload(q)?, q.full(72, 5.0)?);
        let jacobi = Jacobi::new(q, &a).await?;
        method.of(&a).preconditioner(&jacobi).null_space(vectors).rtol(1e-5).solve(q, &q.upload(&b)?, &mut x).await?;
        let x = q.read(&x).await?;
        let (residual, means) = (relative_residual(&matrix, &reachable, &x).0, [0, 36].map(|i| mean(&x, i).abs()));
        ensure!(
            residual <= 1.1e-5 && means[0].max(means[1]) < 1e-5,
            "the residual is {residual:e}, and the means {means:?}"
        );
    }
    let (a, ones, ramp) = (of_entries::<f32>(72, both())?.upload(q)?, q.full(144, 1.0)?, q.upload(&b)?);
    let twice = method.of(&a).null_space(ones.view(MatLayout::col_major(72, 2))?);
    refused(from_zero(q, twice, &b).await?.0, InvalidArgument, "vector 1 of the null space")?;
    refused(from_zero(q, method.of(&a).null_space(&ramp), &b).await?.0, InvalidArgument, "does not take vector 0")
        .map(drop)
}
