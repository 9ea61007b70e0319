//! New values on the old aggregates.

use super::support::{FEW, MEDIUM, SMALL, applied, changed, hierarchy, random, sampled, solves};
use crate::ErrorKind::{Breakdown, InvalidArgument, ZeroPivot};
use crate::tools::suite::checked::{Checked, ensure, identical, refused, same};
use crate::tools::suite::harness::{Case, Trial};
use crate::tools::suite::inputs::models::Model;
use crate::tools::suite::inputs::problems::Problem;
use crate::tools::suite::inputs::sample::rebuilt;
use crate::{Csr, ElementType, HostCsr, Operator, Queue};

pub(super) fn cases() -> Vec<Case> {
    vec![
        Case::quick("amg/update/doubled", doubled),
        sampled("amg/update/new-coefficients", new_coefficients),
        sampled("amg/update/with-modes", with_modes),
        sampled("amg/update/failures-change-nothing", failures),
        sampled("amg/update/recorded", recorded),
    ]
}

fn take_values(q: &Queue, a: &mut Csr<f32>, of: &HostCsr<f32>) -> Checked {
    Ok(a.set_values(q, &q.upload(&Vec::from_iter(of.triplets().map(|entry| entry.2)))?)?)
}

/// The hierarchy keeps its values until it is updated, and every level then has the new ones.
async fn doubled(trial: &mut Trial<'_>) -> Checked {
    let (q, matrix) = (trial.q, Problem::Poisson.matrix::<f32>(&SMALL)?);
    let ((mut a, mut amg), x) = (hierarchy(q, &matrix).await?, random(matrix.nrows(), &mut trial.rng));
    let before = applied(q, &amg, &x).await?;
    take_values(q, &mut a, &changed(&matrix, |_, _, value| 2.0 * value)?)?;
    identical(&applied(q, &amg, &x).await?, &before, "before an update, the cycle")?;
    amg.update(q, &a).await?;
    same(&applied(q, &amg, &x).await?, &Vec::from_iter(before.iter().map(|y| y / 2.0)))
}

/// The new coefficient varies smoothly by a factor of a thousand, which the old values cannot precondition.
async fn new_coefficients(trial: &mut Trial<'_>) -> Checked {
    let (q, matrix) = (trial.q, Problem::Poisson.matrix::<f32>(&MEDIUM)?);
    let ((a, mut amg), x) = (hierarchy(q, &matrix).await?, random(matrix.nrows(), &mut trial.rng));
    let (levels, before) = (amg.levels(), applied(q, &amg, &x).await?);
    let root = |row: u64| 1e3f64.powf(row as f64 / matrix.nrows() as f64 / 2.0);
    let graded = changed(&matrix, |row, col, value| value * (root(row) * root(col)))?;
    ensure!(solves(trial, &graded, &amg, FEW).await.is_err(), "the new matrix needs no update");
    amg.update(q, &graded.upload(q)?).await?;
    solves(trial, &graded, &amg, FEW).await?;
    same(&amg.levels(), &levels)?;
    amg.update(q, &a).await?;
    identical(&applied(q, &amg, &x).await?, &before, "with its first values again, the cycle")
}

/// The caller's near-null vectors are gone by then.
async fn with_modes(trial: &mut Trial<'_>) -> Checked {
    trial.needs(ElementType::F64)?;
    let (q, model) = (trial.q, Model::new(Problem::Elasticity, &[30; 2], 35));
    let (matrix, mut modes) = (model.problem.matrix(model.sides)?, q.upload(&model.modes())?);
    let shifted = changed(&matrix, |row, col, value| if row == col { 1.01 * value } else { value })?;
    let mut amg = model.set_up(q, &shifted.upload(q)?, &modes).await?;
    q.fill(&mut modes, f64::NAN)?;
    amg.update(q, &matrix.upload(q)?).await?;
    solves(trial, &matrix, &amg, model.reach).await
}

async fn failures(trial: &mut Trial<'_>) -> Checked {
    let (q, matrix) = (trial.q, Problem::Poisson.matrix::<f32>(&SMALL)?);
    let ((a, mut amg), x) = (hierarchy(q, &matrix).await?, random(matrix.nrows(), &mut trial.rng));
    let before = applied(q, &amg, &x).await?;
    let with = |place, bad: f64| changed(&matrix, |i, j, value| if (i, j) == place { bad.into() } else { 3.0 * value });
    let moved =
        |(row, col, value): (u64, u64, f32)| (row, if (row, col) == (0, 1) { 2 } else { col }, f64::from(value).into());
    let attempts = [
        (with((40, 40), 0.0)?, ZeroPivot, "40"),
        (with((40, 41), f64::NAN)?, Breakdown, "NaN"),
        (rebuilt(&matrix, matrix.triplets().map(moved))?, InvalidArgument, "pattern"),
        (Problem::Poisson.matrix(&[5, 5])?, InvalidArgument, "pattern"),
    ];
    for (bad, kind, cause) in attempts {
        refused(amg.update(q, &bad.upload(q)?).await, kind, cause)?;
        identical(&applied(q, &amg, &x).await?, &before, &format!("after an error about `{cause}`, the cycle"))?;
    }
    amg.update(q, &a).await?;
    identical(&applied(q, &amg, &x).await?, &before, "after failed updates and a good one, the cycle")
}

/// As with the other preconditioners, a recorded cycle follows an update.
async fn recorded(trial: &mut Trial<'_>) -> Checked {
    let (q, matrix) = (trial.q, Problem::Poisson.matrix::<f32>(&SMALL)?);
    let ((mut a, mut amg), values) = (hierarchy(q, &matrix).await?, random(matrix.nrows(), &mut trial.rng));
    let (x, mut y) = (q.upload(&values)?, q.zeros(a.nrows())?);
    let recording = q.record(|q| amg.apply(q, (&x).into(), (&mut y).into()))?;
    for shift in [0.5, 0.01, 2.0] {
        take_values(q, &mut a, &changed(&matrix, |row, col, value| value + shift * f64::from(row == col))?)?;
        amg.update(q, &a).await?;
        recording.run(q)?;
        identical(&q.read(&y).await?, &applied(q, &amg, &values).await?, "after an update, a replay")?;
    }
    Ok(())
}
