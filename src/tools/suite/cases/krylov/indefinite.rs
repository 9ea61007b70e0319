//! MINRES on matrices with eigenvalues of both signs.

use super::support::{from_zero, judge, laplacian, of_entries};
use crate::base::element::with_element;
use crate::tools::suite::checked::{Checked, ensure};
use crate::tools::suite::harness::{Case, Level, Trial};
use crate::tools::suite::inputs::FIELDS;
use crate::tools::suite::oracle::relative_residual;
use crate::{Complex64, Field, HostCsr, Jacobi, Krylov};

pub(super) fn cases() -> Vec<Case> {
    let saddles = FIELDS.map(|ty| {
        Case::new(Level::Full, format!("krylov/indefinite/saddle/{ty}"), async move |trial| {
            trial.needs(ty)?;
            with_element!(ty, S in Field => saddle::<S>(trial).await)
        })
    });
    let others = [
        Case::quick("krylov/indefinite/four-eigenvalues", four_eigenvalues),
        Case::new(Level::Full, "krylov/indefinite/unsuited-preconditioner", unsuited_preconditioner),
    ];
    [&saddles[..], &others].concat()
}

/// They lie evenly about zero, so every other step gains nothing, and CG would divide by zero.
async fn four_eigenvalues(trial: &mut Trial<'_>) -> Checked {
    let matrix = of_entries::<f32>(8, (0..8).map(|i| (i, i, [1.0, -1.0, 3.0, -3.0][i as usize % 4].into())))?;
    let (report, x) = from_zero(trial.q, Krylov::minres(&matrix.upload(trial.q)?).rtol(1e-5), &[3.0; 8]).await?;
    let is_right = matrix.triplets().zip(&x).all(|((_, _, a), x)| (a * x - 3.0).abs() < 1e-4);
    ensure!(report?.iterations == 4 && is_right, "x is {x:?}");
    Ok(())
}

/// A grid of 64 unknowns, with 16 constraints that have no diagonal entry. Each unknown has its own phase.
fn constrained<S: Field>() -> Checked<HostCsr<S>> {
    let grid = laplacian(8, 0.5)?;
    let terms = (0..16).flat_map(|i| [(64 + i, 4 * i, 1.0), (64 + i, 4 * i + 1, -2.0)]);
    let entries = grid.triplets().chain(terms.flat_map(|(i, j, a)| [(i, j, a), (j, i, a)]));
    let turn = |i: u64, j: u64| Complex64::cis(if S::TYPE.is_complex() { i as f64 - j as f64 } else { 0.0 });
    of_entries(80, entries.map(|(i, j, a)| (i, j, f64::from(a) * turn(i, j))))
}

/// Without a preconditioner, each step's residual is the least possible, which is what GMRES finds.
async fn saddle<S: Field>(trial: &mut Trial<'_>) -> Checked {
    let (q, matrix, rtol) = (trial.q, constrained::<S>()?, S::TYPE.epsilon().powf(0.7));
    let (a, b) = (matrix.upload(q)?, Vec::from_iter((0..80).map(|_| S::narrow(trial.rng.f64() - 0.5))));
    let mut seen = [Vec::new(), Vec::new()];
    for (krylov, seen) in [Krylov::minres(&a), Krylov::gmres(&a)].into_iter().zip(&mut seen) {
        from_zero(q, krylov.steps(12).monitor(|now| seen.push(now.estimate)), &b).await?.0?;
    }
    let agree = seen[0].iter().zip(&seen[1]).filter(|(ours, least)| (*ours / *least - 1.0).abs() < 1e-3);
    ensure!(agree.count() == 12, "the residuals of MINRES and GMRES are {seen:?}");

    let blocks = of_entries::<S>(80, (0..80).map(|i| (i, i, if i < 64 { 4.5 } else { 1.1 }.into())))?.upload(q)?;
    let (jacobi, mut steps) = (Jacobi::new(q, &blocks).await?, Vec::new());
    for krylov in [Krylov::minres(&a), Krylov::minres(&a).preconditioner(&jacobi)] {
        let (report, x) = from_zero(q, krylov.rtol(rtol), &b).await?;
        let report = report?;
        judge(&matrix, &b, &x, report)?;
        ensure!(report.relative_residual <= rtol && report.iterations < 120, "got {report:?}");
        steps.push(report.iterations);
    }
    ensure!(steps[1] < steps[0], "the steps without and with the preconditioner are {steps:?}");
    Ok(())
}

/// An indefinite preconditioner gives no inner product. The solve says so soon, and leaves nothing worse than the guess.
async fn unsuited_preconditioner(trial: &mut Trial<'_>) -> Checked {
    let (q, matrix, b) = (trial.q, constrained::<f32>()?, Vec::from_iter((0..80).map(|i| (1 + i % 3) as f32)));
    let signs = of_entries::<f32>(80, (0..80).map(|i| (i, i, if i % 2 == 0 { 1.0 } else { -1.0 }.into())))?;
    let (outcome, x) = from_zero(q, Krylov::minres(&matrix.upload(q)?).preconditioner(&signs.upload(q)?), &b).await?;
    let is_named = |error: &crate::Error| {
        error.to_string().contains("as MINRES needs") && error.report().is_some_and(|it| it.iterations < 200)
    };
    let residual = relative_residual(&matrix, &b, &x).0;
    ensure!(outcome.as_ref().is_err_and(is_named) && residual <= 1.0, "{residual:e} is left by {outcome:?}");
    Ok(())
}
