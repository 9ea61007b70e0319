//! What the cases of sparse solves and factors share.

use crate::tools::suite::checked::{Checked, ensure, refused};
use crate::tools::suite::harness::Trial;
use crate::{ErrorKind, Field, Operator, PivotFault, Queue, Triangular, TriangularPlan};

pub(crate) async fn applied<S: Field>(q: &Queue, operator: &dyn Operator<S>, x: &[S]) -> Checked<Vec<S>> {
    let mut y = q.full(x.len() as u64, S::narrow(f64::NAN))?;
    operator.apply(q, (&q.upload(x)?).into(), (&mut y).into())?;
    Ok(q.read(&y).await?)
}

pub(crate) fn stops_at<T>(result: crate::Result<T>, kind: ErrorKind, row: u64, fault: PivotFault) -> Checked {
    let error = refused(result, kind, &format!("row {row} (counted from 0) is {fault}"))?;
    ensure!(error.pivot().is_some_and(|pivot| (pivot.row, pivot.fault) == (row, fault)), "{error:?} has another pivot");
    Ok(())
}

/// A plan for every algorithm, and for one that waits also plans that give up at once and soon.
pub(crate) async fn plans<S: Field>(
    trial: &Trial<'_>,
    triangular: &Triangular<'_, S>,
) -> Checked<Vec<(String, TriangularPlan<S>)>> {
    let mut plans = vec![("default".to_owned(), triangular.analyze(trial.q).await?)];
    for algorithm in triangular.algorithms(trial.device) {
        let plan = async || triangular.clone().algorithm(&algorithm).analyze(trial.q).await;
        plans.push((algorithm.name(), plan().await?));
        for polls in [0, 5].into_iter().filter(|_| algorithm.name() != "levels") {
            plans.push((format!("{algorithm} for {polls} polls"), plan().await?.with_wait_budget(polls)));
        }
    }
    Ok(plans)
}
