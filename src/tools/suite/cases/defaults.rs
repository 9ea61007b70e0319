//! Calls that must give the right answer or an error with no option set, because nothing else would show the fault.

use super::sparse::support::applied;
use crate::ErrorKind::{InvalidArgument, ZeroPivot};
use crate::tools::suite::checked::{Checked, refused, same};
use crate::tools::suite::harness::{Case, Trial};
use crate::tools::suite::inputs::patterns::square;
use crate::{Gemm, Ic0, Ilu0, MatLayout, Triangle, Triangular, VecLayout};

pub(super) fn cases() -> Vec<Case> {
    vec![
        Case::quick("defaults/second-batch-axis", second_batch_axis),
        Case::quick("defaults/given-c-is-added", given_c_is_added),
        Case::quick("defaults/two-biases", two_biases),
        Case::quick("defaults/stale-plan", stale_plan),
        Case::quick("defaults/ic0-of-an-upper-triangle", ic0_of_an_upper_triangle),
    ]
}

async fn second_batch_axis(trial: &mut Trial<'_>) -> Checked {
    let (q, one) = (trial.q, MatLayout::row_major(1, 1));
    let (x, mut d) = (q.upload(&[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0])?, q.zeros::<f32>(6)?);
    for layout in
        [one.packed(2).packed(3), one.packed(3).batched(2, 3), one.packed(6).packed(1), one.packed(1).packed(6)]
    {
        q.fill(&mut d, 0.0)?;
        Gemm::new(x.view(layout)?, x.view(layout)?).run(q, d.view_mut(layout)?)?;
        same(&q.read(&d).await?, &[1.0, 4.0, 9.0, 16.0, 25.0, 36.0])?;
    }
    same(&q.read(x.view(VecLayout::dense(1).batched(2, 0).batched(2, 0))?).await?, &[1.0; 4])?;
    same(&q.read(x.view(one.packed(2).batched(2, 3))?).await?, &[1.0, 2.0, 4.0, 5.0])
}

async fn given_c_is_added(trial: &mut Trial<'_>) -> Checked {
    let (q, one) = (trial.q, MatLayout::row_major(1, 1));
    let (a, c, mut d) = (q.upload(&[3.0f32])?, q.upload(&[-100.0f32])?, q.upload(&[f32::NAN])?);
    let (plain, c) = (Gemm::new(a.view(one)?, a.view(one)?), c.view(one)?);
    let all = [
        (plain.clone(), 9.0),
        (plain.clone().c(c), -91.0),
        (plain.clone().beta(0.0).c(c), 9.0),
        (plain.c(c).beta(2.0), -191.0),
    ];
    for (gemm, wanted) in all {
        gemm.run(q, d.view_mut(one)?)?;
        same(&q.read(&d).await?, &[wanted])?;
    }
    Ok(())
}

async fn two_biases(trial: &mut Trial<'_>) -> Checked {
    let (q, one) = (trial.q, MatLayout::row_major(1, 1));
    let (a, mut d) = (q.upload(&[3.0f32])?, q.zeros::<f32>(1)?);
    let gemm = Gemm::new(a.view(one)?, a.view(one)?).bias_per_row(&a).bias_per_col(&a);
    refused(gemm.run(q, d.view_mut(one)?), InvalidArgument, "per row and per column").map(drop)
}

async fn stale_plan(trial: &mut Trial<'_>) -> Checked {
    let q = trial.q;
    let (mut a, mut x) = (square::<f32>(&[0, 1], &[0], &[2.0])?.upload(q)?, q.upload(&[8.0])?);
    let (mut plan, mut ilu) = (Triangular::new(&a, Triangle::Lower).analyze(q).await?, Ilu0::factor(q, &a).await?);
    let of_factors = Triangular::new(ilu.factors(), Triangle::Upper).analyze(q).await?;
    a.set_values(q, &q.upload(&[4.0])?)?;
    refused(plan.solve_in_place(q, 1.0, &mut x), InvalidArgument, "`update`")?;
    // A preconditioner may lag.
    same(&[applied(q, &plan, &[8.0]).await?, applied(q, &ilu, &[8.0]).await?].concat(), &[4.0; 2])?;
    plan.update(q, &a).await?;
    plan.solve_in_place(q, 1.0, &mut x)?;
    same(&q.read(&x).await?, &[2.0])?;

    ilu.update(q, &a).await?;
    refused(of_factors.solve_in_place(q, 1.0, &mut x), InvalidArgument, "`update`")?;
    a.set_values(q, &q.upload(&[0.0])?)?;
    refused(plan.update(q, &a).await, ZeroPivot, "row 0")?;
    drop(a);
    refused(plan.solve(q, 1.0, &q.upload(&[8.0])?, &mut x), InvalidArgument, "`update`").map(drop)
}

async fn ic0_of_an_upper_triangle(trial: &mut Trial<'_>) -> Checked {
    let q = trial.q;
    let upper = |above| square::<f32>(&[0, 2, 3], &[0, 1, 1], &[4.0, above, 4.0])?.upload(q);
    refused(Ic0::factor(q, &upper(1.0)?).await, InvalidArgument, "only the lower triangle is read")?;
    // A lower triangle whose rows and columns were renumbered lies on both sides.
    let mixed = square::<f32>(&[0, 1, 4, 5], &[0, 0, 1, 2, 2], &[4.0, 1.0, 4.0, 1.0, 4.0])?.upload(q)?;
    refused(Ic0::factor(q, &mixed).await, InvalidArgument, "row 1 has an entry in column 2")?;
    same(&applied(q, &Ic0::factor(q, &upper(0.0)?).await?, &[4.0, 8.0]).await?, &[1.0, 2.0])
}
