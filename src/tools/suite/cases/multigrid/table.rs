//! The model problems, each within its count of steps and the budget of memory.

use super::support::{Goal, coarsens, sampled, within_budget};
use crate::tools::suite::checked::Checked;
use crate::tools::suite::harness::{Case, Level, Trial};
use crate::tools::suite::inputs::models::Model;
use crate::tools::suite::inputs::problems::Problem;
use crate::{Csr, ElementType, Krylov, Queue};

pub(super) fn cases() -> Vec<Case> {
    let small = [
        Model::new(Problem::Poisson, &[128; 2], 20),
        Model::new(Problem::Poisson, &[24; 3], 18),
        Model::new(Problem::Anisotropic, &[96; 2], 30),
        Model::new(Problem::Anisotropic, &[24; 3], 24),
        Model::new(Problem::Jumps, &[96; 2], 24),
        Model::new(Problem::Jumps, &[32; 3], 24),
        Model::new(Problem::Elasticity, &[48; 2], 35),
        Model::new(Problem::Elasticity, &[12; 3], 38),
    ];
    let small = small.map(|model| sampled(format!("amg/table/{model}"), async move |trial| solve(trial, model).await));
    // On the last, the rounding of x alone leaves a residual near the tolerance.
    let large = Model::TABLE.into_iter().chain([Model::new(Problem::Jumps, &[512; 2], 24)]).map(|model| {
        Case::new(Level::Full, format!("amg/table/large/{model}"), async move |trial| {
            trial.needs_hardware()?;
            solve(trial, model).await
        })
    });
    small.into_iter().chain(large).collect()
}

async fn solve(trial: &mut Trial<'_>, model: Model) -> Checked {
    trial.needs(ElementType::F64)?;
    let (q, matrix) = (trial.q, model.problem.matrix(model.sides)?);
    let set_up = async |q: &Queue, a: &Csr<f64>| model.set_up(q, a, &q.upload(&model.modes())?).await;
    let (a, b) = (matrix.upload(q)?, vec![1.0; matrix.nrows() as usize]);
    let amg = set_up(q, &a).await?;
    Goal { matrix: &matrix, b: &b, reach: model.reach }.met_by(q, Krylov::cg(&a), &amg).await?;
    coarsens(&amg, &a)?;
    Ok(within_budget(trial, &matrix, set_up).await??)
}
