//! ILU(0), IC(0) and Jacobi.

use super::oracle::{Op, System, judge_factors};
use super::patterns::{Pattern, square};
use super::sample::{Grid, Sample, Values, identical, rebuilt};
use super::{Case, Checked, FIELDS, Level, Trial, ensure, pairwise, refused, same};
use crate::ErrorKind::{self, Breakdown, InvalidArgument, ZeroPivot};
use crate::base::element::with_element;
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
        cases.push(Case::new(level, id.to_lowercase(), move |trial| {
            trial.needs(ty).and_then(
                |()| with_element!(ty, S in Field => factor::<S>(trial, pattern, scale, cholesky == 1, shift)),
            )
        }));
    }
    cases.extend(FIELDS.map(|ty| {
        Case::quick(format!("factor/{ty}/jacobi"), move |trial| {
            trial.needs(ty).and_then(|()| with_element!(ty, S in Field => jacobi::<S>(trial)))
        })
    }));
    cases
}

pub(super) fn applied<S: Field>(q: &Queue, operator: &dyn Operator<S>, x: &[S]) -> Checked<Vec<S>> {
    let mut y = q.full(x.len() as u64, S::narrow(f64::NAN))?;
    operator.apply(q, (&q.upload(x)?).into(), (&mut y).into())?;
    Ok(q.read(&y).wait()?)
}

fn factor<S: Field>(trial: &mut Trial, pattern: Pattern, scale: u64, cholesky: bool, shift: f64) -> Checked {
    let (q, rng) = (trial.q, &mut trial.rng);
    let matrix = if cholesky { pattern.definite::<S>(scale, rng) } else { pattern.matrix::<S>(scale, rng) }?;
    let b = Sample::<S>::new(Grid::packed(1, matrix.nrows(), 1), Values::Random, rng);
    let check = |operator: &dyn Operator<S>, factors: &Csr<S>| {
        let shifted =
            matrix.triplets().map(|(i, j, value)| (i, j, value.widen() * if i == j { 1.0 + shift } else { 1.0 }));
        judge_factors(&rebuilt(&matrix, shifted)?, &factors.read(q).wait()?)?;
        let lower = Triangular::new(factors, Triangle::Lower).diagonal(Diagonal::Unit).analyze(q).wait()?;
        let upper = Triangular::new(factors, Triangle::Upper).analyze(q).wait()?;
        let in_two_steps = applied(q, &upper, &applied(q, &lower, &b.data)?)?;
        identical(&in_two_steps, &applied(q, operator, &b.data)?, "compared with its two triangles, the factor")
    };
    trial.poison_scratch(matrix.nnz() * S::TYPE.size())?;
    if !cholesky {
        let ilu = Ilu0::factor_shifted(q, &matrix.upload(q)?, shift).wait()?;
        return check(&ilu, ilu.factors());
    }
    // The upper triangle must not be read: some of it is missing, and the rest is NaN.
    let kept = matrix.triplets().filter(|(row, col, _)| col <= row || (row + col) % 2 == 0);
    let spoilt = kept.map(|(row, col, value)| (row, col, if col <= row { value.widen() } else { f64::NAN.into() }));
    let ic = Ic0::factor_shifted(q, &rebuilt(&matrix, spoilt)?.upload(q)?, shift).wait()?;
    check(&ic, ic.factors())
}

fn jacobi<S: Field>(trial: &mut Trial) -> Checked {
    let (q, matrix) = (trial.q, Pattern::Grid2d.matrix::<S>(1, &mut trial.rng)?);
    let b = Sample::<S>::new(Grid::packed(1, matrix.nrows(), 1), Values::Random, &mut trial.rng);
    let x = Sample { grid: b.grid, data: applied(q, &Jacobi::new(q, &matrix.upload(q)?).wait()?, &b.data)? };
    let only = matrix.triplets().filter(|(row, col, _)| row == col).map(|(row, col, value)| (row, col, value.widen()));
    let (matrix, triangle, diagonal) = (&rebuilt(&matrix, only)?, Triangle::Lower, Diagonal::NonUnit);
    System { matrix, triangle, diagonal, op: Op::Plain, alpha: Complex64::ONE, b: &b }.judge(&x).map(drop)
}

fn unsorted_columns(trial: &mut Trial) -> Checked {
    let q = trial.q;
    let a = square::<f32>(&[0, 2, 5, 7], &[1, 0, 2, 0, 1, 2, 1], &[1.0, 4.0, 1.0, 2.0, 4.5, 4.5, 2.0])?;
    let ilu = Ilu0::factor(q, &a.upload(q)?).wait()?;
    let values: Vec<_> = ilu.factors().read(q).wait()?.triplets().map(|entry| entry.2).collect();
    same(&values, &[4.0, 1.0, 0.5, 4.0, 1.0, 0.5, 4.0])?;
    same(&applied(q, &ilu, &[6.0, 14.0, 17.5])?, &[1.0, 2.0, 3.0])
}

fn full(q: &Queue, values: [f64; 4]) -> Checked<Csr<f32>> {
    Ok(square(&[0, 2, 4], &[0, 1, 0, 1], &values)?.upload(q)?)
}

pub(super) fn stops_at<T>(result: crate::Result<T>, kind: ErrorKind, row: u64, fault: PivotFault) -> Checked {
    let error = refused(result, kind, &format!("row {row} (counted from 0) is {fault}"))?;
    ensure!(error.pivot().is_some_and(|pivot| (pivot.row, pivot.fault) == (row, fault)), "{error:?} has another pivot");
    Ok(())
}

fn breakdowns(trial: &mut Trial) -> Checked {
    use PivotFault::*;
    let q = trial.q;
    let (ones, indefinite, swap) = (full(q, [1.0; 4])?, full(q, [1.0, 2.0, 2.0, 1.0])?, full(q, [0.0, 1.0, 1.0, 0.0])?);
    stops_at(Ilu0::factor(q, &ones).wait(), Breakdown, 1, Zero)?;
    stops_at(Ic0::factor(q, &indefinite).wait(), Breakdown, 1, Negative)?;
    stops_at(Ilu0::factor(q, &swap).wait(), Breakdown, 0, Zero)?;
    stops_at(Ilu0::factor(q, &full(q, [1.0, 1.0, 1.0, f64::NAN])?).wait(), Breakdown, 1, NotFinite)?;
    stops_at(Jacobi::new(q, &swap).wait(), ZeroPivot, 0, Zero)?;
    let holed = square::<f32>(&[0, 1, 2], &[0, 0], &[1.0; 2])?.upload(q)?;
    stops_at(Ilu0::factor(q, &holed).wait(), ZeroPivot, 1, Missing)?;
    stops_at(Ic0::factor(q, &holed).wait(), ZeroPivot, 1, Missing)?;
    stops_at(Jacobi::new(q, &holed).wait(), ZeroPivot, 1, Missing)?;
    refused(Ilu0::factor_shifted(q, &ones, f64::NAN).wait(), InvalidArgument, "the shift is NaN")?;

    same(&applied(q, &Ilu0::factor_shifted(q, &ones, 1.0).wait()?, &[2.0, 1.0])?, &[1.0, 0.0])?;
    same(&applied(q, &Ic0::factor_shifted(q, &indefinite, 3.0).wait()?, &[4.0, 2.0])?, &[1.0, 0.0])?;
    same(&applied(q, &Ilu0::factor_shifted(q, &swap, 2.0).wait()?, &[2.0, 1.0])?, &[1.0, 0.0])?;
    let nothing = square::<f32>(&[0], &[], &[])?.upload(q)?;
    same(&applied(q, &Ic0::factor(q, &nothing).wait()?, &[])?, &[])
}

/// Each follows new values, and keeps its old ones if the new are refused.
fn update(trial: &mut Trial) -> Checked {
    let q = trial.q;
    let (old, new, singular) =
        (full(q, [4.0, 2.0, 2.0, 5.0])?, full(q, [8.0, 4.0, 4.0, 4.0])?, full(q, [1.0, 0.0, 0.0, 0.0])?);
    let other = square::<f32>(&[0, 1, 2], &[0, 1], &[1.0; 2])?.upload(q)?;
    let (mut ilu, mut ic, mut jacobi) =
        (Ilu0::factor(q, &old).wait()?, Ic0::factor(q, &old).wait()?, Jacobi::new(q, &old).wait()?);
    let mut all =
        |matrix| [ilu.update(q, matrix), ic.update(q, matrix), jacobi.update(q, matrix)].map(|pending| pending.wait());
    all(&new).into_iter().try_for_each(|result| result)?;
    for (result, kind) in all(&singular).into_iter().zip([Breakdown, Breakdown, ZeroPivot]) {
        stops_at(result, kind, 1, PivotFault::Zero)?;
    }
    for result in all(&other) {
        refused(result, InvalidArgument, "another pattern")?;
    }
    same(&applied(q, &ilu, &[16.0, 12.0])?, &[1.0, 2.0])?;
    same(&applied(q, &ic, &[16.0, 12.0])?, &[1.0, 2.0])?;
    same(&applied(q, &jacobi, &[16.0, 12.0])?, &[2.0, 3.0])?;
    judge_factors(&new.read(q).wait()?, &ilu.factors().read(q).wait()?).map(drop)
}
