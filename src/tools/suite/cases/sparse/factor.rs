//! ILU(0), IC(0) and Jacobi.

use super::support::{applied, stops_at};
use crate::ErrorKind::{Breakdown, InvalidArgument, ZeroPivot};
use crate::base::element::with_element;
use crate::tools::suite::checked::{Checked, identical, refused, same};
use crate::tools::suite::harness::{Case, Level, Trial, pairwise};
use crate::tools::suite::inputs::FIELDS;
use crate::tools::suite::inputs::patterns::{Pattern, square};
use crate::tools::suite::inputs::sample::{Grid, Sample, Values, rebuilt};
use crate::tools::suite::oracle::{System, Transform, judge_factors};
use crate::{Complex64, Csr, Diagonal, Field, Ic0, Ilu0, Jacobi, Operator, PivotFault, Queue, Triangle, Triangular};

pub(super) fn cases() -> Vec<Case> {
    let mut cases = vec![
        Case::quick("factor/known/unsorted-columns", unsorted_columns),
        Case::quick("factor/known/breakdowns", breakdowns),
        Case::quick("factor/update", update),
    ];
    let pairs = pairwise::rows([FIELDS.len(), Pattern::ALL.len(), 2, 2]).into_iter();
    let scaled = pairs.map(|(level, row)| (level, row, if level == Level::Quick { 1 } else { 6 }));
    // More levels, and more rounds in one row, than a launch may take.
    for (level, [ty, pattern, cholesky, shifted], scale) in
        scaled.chain([(Level::Full, [0, 1, 0, 0], 300), (Level::Full, [1, 6, 1, 0], 10)])
    {
        let (ty, pattern, shift) = (FIELDS[ty], Pattern::ALL[pattern], [0.0, 0.25][shifted]);
        let id = format!("factor/{ty}/{pattern:?}-{scale}/{}/shift-{shift}", ["ilu0", "ic0"][cholesky]);
        cases.push(
            Case::new(level, id.to_lowercase(), async move |trial| {
                trial.needs(ty)?;
                with_element!(ty, S in Field => factor::<S>(trial, pattern, scale, cholesky == 1, shift).await)
            })
            .covering(ty, &[("pattern", &pattern), ("cholesky, and shift", &(cholesky, shift))]),
        );
    }
    cases.extend(FIELDS.map(|ty| {
        Case::quick(format!("factor/{ty}/jacobi"), async move |trial| {
            trial.needs(ty)?;
            with_element!(ty, S in Field => jacobi::<S>(trial).await)
        })
    }));
    cases
}

async fn factor<S: Field>(trial: &mut Trial<'_>, pattern: Pattern, scale: u64, cholesky: bool, shift: f64) -> Checked {
    let (q, rng) = (trial.q, &mut trial.rng);
    let matrix = if cholesky { pattern.definite::<S>(scale, rng) } else { pattern.matrix::<S>(scale, rng) }?;
    let b = Sample::<S>::new(Grid::packed(1, matrix.nrows(), 1), Values::Random, rng);
    let check = async |operator: &dyn Operator<S>, factors: &Csr<S>| {
        let shifted =
            matrix.triplets().map(|(i, j, value)| (i, j, value.widen() * if i == j { 1.0 + shift } else { 1.0 }));
        judge_factors(&rebuilt(&matrix, shifted)?, &factors.read(q).await?)?;
        let lower = Triangular::new(factors, Triangle::Lower).diagonal(Diagonal::Unit).analyze(q).await?;
        let upper = Triangular::new(factors, Triangle::Upper).analyze(q).await?;
        let in_two_steps = applied(q, &upper, &applied(q, &lower, &b.data).await?).await?;
        identical(&in_two_steps, &applied(q, operator, &b.data).await?, "compared with its two triangles, the factor")
    };
    trial.poison_scratch(matrix.nnz() * S::TYPE.size())?;
    if !cholesky {
        let ilu = Ilu0::factor_shifted(q, &matrix.upload(q)?, shift).await?;
        return check(&ilu, ilu.factors()).await;
    }
    // The upper triangle must not be read: some of it is missing, and the rest is NaN.
    let kept = matrix.triplets().filter(|(row, col, _)| col <= row || (row + col) % 2 == 0);
    let spoilt = kept.map(|(row, col, value)| (row, col, if col <= row { value.widen() } else { f64::NAN.into() }));
    let ic = Ic0::factor_shifted(q, &rebuilt(&matrix, spoilt)?.upload(q)?, shift).await?;
    check(&ic, ic.factors()).await
}

async fn jacobi<S: Field>(trial: &mut Trial<'_>) -> Checked {
    let (q, matrix) = (trial.q, Pattern::Grid2d.matrix::<S>(1, &mut trial.rng)?);
    let b = Sample::<S>::new(Grid::packed(1, matrix.nrows(), 1), Values::Random, &mut trial.rng);
    let x = Sample { grid: b.grid, data: applied(q, &Jacobi::new(q, &matrix.upload(q)?).await?, &b.data).await? };
    let only = matrix.triplets().filter(|(row, col, _)| row == col).map(|(row, col, value)| (row, col, value.widen()));
    let (matrix, triangle, diagonal) = (&rebuilt(&matrix, only)?, Triangle::Lower, Diagonal::NonUnit);
    System { matrix, triangle, diagonal, op: Transform::Plain, alpha: Complex64::ONE, b: &b }.judge(&x).map(drop)
}

async fn unsorted_columns(trial: &mut Trial<'_>) -> Checked {
    let q = trial.q;
    let a = square::<f32>(&[0, 2, 5, 7], &[1, 0, 2, 0, 1, 2, 1], &[1.0, 4.0, 1.0, 2.0, 4.5, 4.5, 2.0])?;
    let ilu = Ilu0::factor(q, &a.upload(q)?).await?;
    let values: Vec<_> = ilu.factors().read(q).await?.triplets().map(|entry| entry.2).collect();
    same(&values, &[4.0, 1.0, 0.5, 4.0, 1.0, 0.5, 4.0])?;
    same(&applied(q, &ilu, &[6.0, 14.0, 17.5]).await?, &[1.0, 2.0, 3.0])
}

fn full(q: &Queue, values: [f64; 4]) -> Checked<Csr<f32>> {
    Ok(square(&[0, 2, 4], &[0, 1, 0, 1], &values)?.upload(q)?)
}

async fn breakdowns(trial: &mut Trial<'_>) -> Checked {
    use PivotFault::*;
    let q = trial.q;
    let (ones, indefinite, swap) = (full(q, [1.0; 4])?, full(q, [1.0, 2.0, 2.0, 1.0])?, full(q, [0.0, 1.0, 1.0, 0.0])?);
    stops_at(Ilu0::factor(q, &ones).await, Breakdown, 1, Zero)?;
    stops_at(Ic0::factor(q, &indefinite).await, Breakdown, 1, Negative)?;
    stops_at(Ilu0::factor(q, &swap).await, Breakdown, 0, Zero)?;
    stops_at(Ilu0::factor(q, &full(q, [1.0, 1.0, 1.0, f64::NAN])?).await, Breakdown, 1, NotFinite)?;
    stops_at(Jacobi::new(q, &swap).await, ZeroPivot, 0, Zero)?;
    let holed = square::<f32>(&[0, 1, 2], &[0, 0], &[1.0; 2])?.upload(q)?;
    stops_at(Ilu0::factor(q, &holed).await, ZeroPivot, 1, Missing)?;
    stops_at(Ic0::factor(q, &holed).await, ZeroPivot, 1, Missing)?;
    stops_at(Jacobi::new(q, &holed).await, ZeroPivot, 1, Missing)?;
    refused(Ilu0::factor_shifted(q, &ones, f64::NAN).await, InvalidArgument, "the shift is NaN")?;

    same(&applied(q, &Ilu0::factor_shifted(q, &ones, 1.0).await?, &[2.0, 1.0]).await?, &[1.0, 0.0])?;
    same(&applied(q, &Ic0::factor_shifted(q, &indefinite, 3.0).await?, &[4.0, 2.0]).await?, &[1.0, 0.0])?;
    same(&applied(q, &Ilu0::factor_shifted(q, &swap, 2.0).await?, &[2.0, 1.0]).await?, &[1.0, 0.0])?;
    let nothing = square::<f32>(&[0], &[], &[])?.upload(q)?;
    same(&applied(q, &Ic0::factor(q, &nothing).await?, &[]).await?, &[])
}

/// Each follows new values, and keeps its old ones if the new are refused.
async fn update(trial: &mut Trial<'_>) -> Checked {
    let q = trial.q;
    let (old, new, singular) =
        (full(q, [4.0, 2.0, 2.0, 5.0])?, full(q, [8.0, 4.0, 4.0, 4.0])?, full(q, [1.0, 0.0, 0.0, 0.0])?);
    let other = square::<f32>(&[0, 1, 2], &[0, 1], &[1.0; 2])?.upload(q)?;
    let (mut ilu, mut ic, mut jacobi) =
        (Ilu0::factor(q, &old).await?, Ic0::factor(q, &old).await?, Jacobi::new(q, &old).await?);
    let mut all = async |matrix: &Csr<f32>| {
        let (first, second, third) = (ilu.update(q, matrix), ic.update(q, matrix), jacobi.update(q, matrix));
        [first.await, second.await, third.await]
    };
    all(&new).await.into_iter().try_for_each(|result| result)?;
    for (result, kind) in all(&singular).await.into_iter().zip([Breakdown, Breakdown, ZeroPivot]) {
        stops_at(result, kind, 1, PivotFault::Zero)?;
    }
    for result in all(&other).await {
        refused(result, InvalidArgument, "another pattern")?;
    }
    same(&applied(q, &ilu, &[16.0, 12.0]).await?, &[1.0, 2.0])?;
    same(&applied(q, &ic, &[16.0, 12.0]).await?, &[1.0, 2.0])?;
    same(&applied(q, &jacobi, &[16.0, 12.0]).await?, &[2.0, 3.0])?;
    judge_factors(&new.read(q).await?, &ilu.factors().read(q).await?).map(drop)
}
