//! Triangular solves with known answers: the reference case, and the faults that other libraries had.

use super::support::plans;
use crate::base::element::with_element;
use crate::tools::suite::checked::{Checked, Fault, ensure, refused, same};
use crate::tools::suite::harness::{Case, Trial};
use crate::tools::suite::inputs::sample::{Grid, Sample, Storage, Values, dominant, stencil};
use crate::tools::suite::inputs::{FIELDS, patterns};
use crate::{
    Complex32, Complex64, Csr, Diagonal, ErrorKind, Field, HostCsr, IndexBase, MatLayout, PivotFault, Triangle,
    Triangular,
};

pub(super) fn cases() -> Vec<Case> {
    let mut cases = vec![
        Case::quick("trsm/known/leading-dimensions", leading_dimensions),
        Case::quick("trsm/known/unsorted-and-duplicated", unsorted_and_duplicated),
        Case::quick("trsm/known/zero-pivots", zero_pivots),
        Case::quick("trsm/known/zero-alpha", zero_alpha),
        Case::quick("trsm/known/empty", empty),
        Case::quick("trsm/update", update),
        Case::quick("trsm/patient-chain", patient_chain),
    ];
    for ty in FIELDS {
        cases.push(Case::quick(
            format!("trsm/known/{ty}/every-nan-ends"),
            async move |trial| with_element!(ty, S in Field => every_nan_ends::<S>(trial).await),
        ));
    }
    cases.extend([
        Case::quick("trsm/known/c32/reference", reference::<Complex32>),
        Case::quick("trsm/known/c64/reference", reference::<Complex64>),
        Case::quick("trsm/known/c32/extreme-pivots", extreme_pivots::<Complex32>),
        Case::quick("trsm/known/c64/extreme-pivots", extreme_pivots::<Complex64>),
    ]);
    cases
}

fn square<S: Field>(trial: &Trial, offsets: &[u32], indices: &[u32], values: &[f64]) -> Checked<Csr<S>> {
    Ok(patterns::square(offsets, indices, values)?.upload(trial.q)?)
}

/// `A X = Bᴴ`, in all four pairs of storage orders.
async fn reference<S: Field>(trial: &mut Trial<'_>) -> Checked {
    trial.needs(S::TYPE)?;
    const B: [[(f64, f64); 3]; 2] = [[(1.0, 1.0), (2.0, -1.0), (0.0, 1.0)], [(1.0, 0.0), (-1.0, 1.0), (3.0, -2.0)]];
    const X: [(f64, f64); 6] = [(1.0, -1.0), (1.0, 0.0), (-0.5, 2.0), (-2.0, -0.5), (1.5, 0.5), (-1.5, -1.5)];
    let (q, complex) = (trial.q, |(re, im)| Complex64::new(re, im));
    let a = square::<S>(trial, &[0, 1, 3, 6], &[0, 0, 1, 0, 1, 2], &[1.0, 3.0, 2.0, 4.0, 2.0, -2.0])?;
    let orders = [Storage::RowOdd, Storage::ColAligned];
    for (_, plan) in plans(trial, &Triangular::new(&a, Triangle::Lower)).await? {
        for (of_b, of_x) in orders.into_iter().flat_map(|of_b| orders.map(|of_x| (of_b, of_x))) {
            let b = Sample::<S>::from_fn(Grid::stored(of_b, 1, 2, 3), |_, i, j| complex(B[i as usize][j as usize]));
            let before = Sample::<S>::new(Grid::stored(of_x, 1, 3, 2), Values::Poison, &mut trial.rng).guarded();
            let (on_device, mut x, layout) = (q.upload(&b.data)?, q.upload(&before.data)?, before.grid.matrices());
            plan.solve(q, S::ONE, on_device.view(b.grid.matrices())?.adjoint(), x.view_mut(layout)?)?;
            before.updated(q.read(&x).await?)?;
            same(&q.read(x.view(layout)?).await?, &X.map(complex).map(S::narrow))?;
        }
    }
    Ok(())
}

/// The squares of these pivots overflow or vanish.
async fn extreme_pivots<S: Field>(trial: &mut Trial<'_>) -> Checked {
    trial.needs(S::TYPE)?;
    let (q, large) = (trial.q, 2f64.powi(if S::TYPE.size() == 8 { 100 } else { 900 }));
    let pivots = [(large, large), (0.0, -large), (1.0 / large, 1.0 / large)].map(|(re, im)| Complex64::new(re, im));
    let a = HostCsr::from_triplets((3, 3), &[0, 1, 2], &[0, 1, 2], &pivots.map(S::narrow), IndexBase::Zero)?;
    let mut x = q.upload(&pivots.map(|pivot| S::narrow(pivot * Complex64::new(2.0, -1.0))))?;
    Triangular::new(&a.upload(q)?, Triangle::Upper).analyze(q).await?.solve_in_place(q, S::ONE, &mut x)?;
    same(&q.read(&x).await?, &[S::narrow(Complex64::new(2.0, -1.0)); 3])
}

async fn zero_alpha(trial: &mut Trial<'_>) -> Checked {
    let q = trial.q;
    for (_, plan) in plans(trial, &Triangular::new(&small_lower(trial)?, Triangle::Lower)).await? {
        let mut x = q.full(3, f32::NAN)?;
        plan.solve_in_place(q, &q.zeros(1)?, &mut x)?;
        same(&q.read(&x).await?, &[0.0; 3])?;
    }
    Ok(())
}

/// A snapshot follows new values in the order of the calls, and keeps its old ones if the new are refused.
async fn update(trial: &mut Trial<'_>) -> Checked {
    let (q, mut a) = (trial.q, small_lower::<f32>(trial)?);
    let mut plan = Triangular::new(&a, Triangle::Lower).snapshot().analyze(q).await?;
    let solves_to = async |plan: &crate::TriangularPlan<f32>, wanted: [f32; 3]| {
        let mut x = q.upload(&[2.0, 13.0, 40.0])?;
        plan.solve_in_place(q, 1.0, &mut x)?;
        same(&q.read(&x).await?, &wanted)
    };
    a.set_values(q, &q.upload(&[4.0, 2.0, 8.0, 6.0, -2.0, 16.0])?)?;
    solves_to(&plan, [1.0, 3.0, 5.0]).await?;
    let updated = plan.update(q, &a);
    solves_to(&plan, [0.5, 1.5, 2.5]).await?;
    updated.await?;

    a.set_values(q, &q.upload(&[1.0, 1.0, 1.0, 1.0, 1.0, 0.0])?)?;
    refused(plan.update(q, &a).await, ErrorKind::ZeroPivot, "row 2 (counted from 0) is zero")?;
    let other = square(trial, &[0, 2, 4, 6], &[0, 1, 0, 1, 1, 2], &[1.0; 6])?;
    refused(plan.update(q, &other).await, ErrorKind::InvalidArgument, "another pattern")?;
    solves_to(&plan, [0.5, 1.5, 2.5]).await?;
    drop(a);
    plan.update(q, &small_lower(trial)?).await?;
    solves_to(&plan, [1.0, 3.0, 5.0]).await
}

/// `[2 0 0; 1 4 0; 3 -1 8]`, whose pivots divide exactly.
fn small_lower<S: Field>(trial: &Trial) -> Checked<Csr<S>> {
    square(trial, &[0, 1, 3, 6], &[0, 0, 1, 0, 1, 2], &[2.0, 1.0, 4.0, 3.0, -1.0, 8.0])
}

async fn leading_dimensions(trial: &mut Trial<'_>) -> Checked {
    let q = trial.q;
    let b = q.upload(&[2.0f32, 13.0, 40.0, 0.0, 0.0, 0.0, 4.0, 18.0, 50.0])?;
    for (_, plan) in plans(trial, &Triangular::new(&small_lower(trial)?, Triangle::Lower)).await? {
        // The same B, given column-major and as the transpose of a row-major matrix.
        for b in [b.view(MatLayout::strided(3, 2, 1, 6))?, b.view(MatLayout::strided(2, 3, 6, 1))?.t()] {
            let mut x = q.full(9, -7.0)?;
            plan.solve(q, 1.0, b, x.view_mut(MatLayout::col_major(3, 2))?)?;
            same(&q.read(&x).await?, &[1.0, 3.0, 5.0, 2.0, 4.0, 6.0, -7.0, -7.0, -7.0])?;
        }
    }
    Ok(())
}

async fn unsorted_and_duplicated(trial: &mut Trial<'_>) -> Checked {
    let q = trial.q;
    let (offsets, indices) = ([1i64, 2, 5, 8], [1i32, 2, 1, 2, 3, 1, 2]);
    let matrix =
        HostCsr::from_parts((3, 3), &offsets, &indices, &[2.0f32, 3.0, 1.0, 1.0, 8.0, 3.0, -1.0], IndexBase::One)?;
    let mut x = q.upload(&[2.0, 13.0, 40.0])?;
    Triangular::new(&matrix.upload(q)?, Triangle::Lower).analyze(q).await?.solve_in_place(q, 1.0, &mut x)?;
    same(&q.read(&x).await?, &[1.0, 3.0, 5.0])
}

async fn zero_pivots(trial: &mut Trial<'_>) -> Checked {
    let stored = square::<f32>(trial, &[0, 1, 3, 6], &[0, 0, 1, 0, 1, 2], &[2.0, 1.0, -0.0, 3.0, -1.0, 5.0])?;
    let absent = square(trial, &[0, 1, 2, 5], &[0, 0, 0, 1, 2], &[2.0, 1.0, 3.0, -1.0, 5.0])?;
    let zero_then_absent = square(trial, &[0, 1, 2, 3], &[0, 1, 0], &[2.0, 0.0, 3.0])?;
    let absent_then_zero = square(trial, &[0, 1, 1, 2], &[0, 2], &[2.0, 0.0])?;
    use PivotFault::{Missing, Zero};
    for (matrix, fault) in [(stored, Zero), (absent, Missing), (zero_then_absent, Zero), (absent_then_zero, Missing)] {
        for triangle in [Triangle::Lower, Triangle::Upper] {
            let triangular = Triangular::new(&matrix, triangle);
            let Err(error) = triangular.analyze(trial.q).await else {
                return Err(Fault::Failed(format!("a {fault} pivot was accepted")));
            };
            let pivot = error.pivot().map(|pivot| (pivot.row, pivot.fault));
            ensure!(
                error.kind() == ErrorKind::ZeroPivot && pivot == Some((1, fault)),
                "expected row 1 {fault}, got: {error}"
            );
            triangular.diagonal(Diagonal::Unit).analyze(trial.q).await?;
        }
    }
    Ok(())
}

/// The NaN that marks an unfinished value is also a legal right-hand side.
async fn every_nan_ends<S: Field>(trial: &mut Trial<'_>) -> Checked {
    trial.needs(S::TYPE)?;
    let q = trial.q;
    for (name, plan) in plans(trial, &Triangular::new(&small_lower(trial)?, Triangle::Lower)).await? {
        for nan in [bytemuck::pod_read_unaligned(&[u8::MAX; 16][..size_of::<S>()]), S::narrow(f64::NAN)] {
            let mut x = q.upload(&[S::narrow(2.0), nan, S::ONE])?;
            plan.solve_in_place(q, S::ONE, &mut x)?;
            let x = q.read(&x).await?;
            ensure!(x[0] == S::ONE && x[1].widen().is_nan() && x[2].widen().is_nan(), "{name}: got {x:?}");
        }
        // Half of this f64 has every bit set, which must not be taken for the mark.
        let almost_one = S::narrow(1.0 - f64::EPSILON / 2.0);
        let mut x = q.upload(&[almost_one, S::ZERO, S::ZERO])?;
        plan.solve_in_place(q, S::narrow(2.0), &mut x)?;
        same(&q.read(&x).await?[..1], &[almost_one])?;
    }
    Ok(())
}

/// Each lane waits for its neighbour. A single workgroup depends on no other, so it has no excuse to give up.
async fn patient_chain(trial: &mut Trial<'_>) -> Checked {
    let q = trial.q;
    let matrix = dominant::<f32>(250, stencil(&[250]), false, &mut trial.rng)?.upload(q)?;
    let triangular = Triangular::new(&matrix, Triangle::Lower);
    for algorithm in triangular.algorithms(trial.device) {
        let plan = triangular.clone().algorithm(&algorithm).analyze(q).await?.with_wait_budget(10_000);
        plan.solve_in_place(q, 1.0, &mut q.full(250, 1.0)?)?;
        ensure!(!plan.has_given_up(q).await?, "{algorithm} gave up");
    }
    Ok(())
}

async fn empty(trial: &mut Trial<'_>) -> Checked {
    let q = trial.q;
    let mut x = q.full(4, -7.0f32)?;
    for (matrix, layout) in [
        (square(trial, &[0], &[], &[])?, MatLayout::col_major(0, 2)),
        (small_lower(trial)?, MatLayout::col_major(3, 0)),
    ] {
        for (_, plan) in plans(trial, &Triangular::new(&matrix, Triangle::Lower)).await? {
            plan.solve_in_place(q, 1.0, x.view_mut(layout)?)?;
        }
    }
    same(&q.read(&x).await?, &[-7.0; 4])
}
