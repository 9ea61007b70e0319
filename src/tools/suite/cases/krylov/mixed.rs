//! A preconditioner in single precision inside a solve in double, and a matrix that is assembled in place.

use super::faults::chain;
use super::support::{Solver, for_each_solver, from_zero, judge, laplacian, of_entries};
use crate::ErrorKind::InvalidArgument;
use crate::base::element::sealed::Convert;
use crate::tools::suite::checked::{Checked, ensure, identical, refused, same};
use crate::tools::suite::harness::{Case, Level, Trial};
use crate::tools::suite::oracle::Dense;
use crate::{
    Complex64, Element, Field, HostCsr, Ic0, IndexBase, Jacobi, Krylov, MixedPrecision, Operator, Triangle, Triangular,
};

pub(super) fn cases() -> Vec<Case> {
    let single = [
        Case::quick("krylov/mixed/range", range),
        Case::quick("krylov/mixed/refusals", refusals),
        Case::quick("krylov/assembled-in-place", assembled_in_place),
    ];
    let each = [
        for_each_solver(Level::Full, "mixed/f64", solves::<f64>),
        for_each_solver(Level::Full, "mixed/c64", solves::<Complex64>),
        for_each_solver(Level::Full, "mixed/penalty-rows", penalty_rows),
    ];
    [single.to_vec(), each.concat()].concat()
}

/// Vectors at both ends of f64's range, by operators at both ends of f32's, called and replayed.
async fn range(trial: &mut Trial<'_>) -> Checked {
    trial.needs(f64::TYPE)?;
    let (q, given) = (trial.q, [3.0, -1e-12, 0.0]);
    for of_a in [120, -120] {
        let a = of_entries::<f32>(3, (0..3).map(|i| (i, i, libm::ldexp(1.0, of_a).into())))?.upload(q)?;
        let mixed = MixedPrecision::new(q, Jacobi::new(q, &a).await?).await?;
        let (mut x, mut y) = (q.zeros::<f64>(3)?, q.full(3, f64::NAN)?);
        let recording = q.record(|q| mixed.apply(q, (&x).into(), (&mut y).into()))?;
        for (unit, is_replayed) in [(libm::ldexp(1.0, 890), false), (libm::ldexp(1.0, -850), true), (0.0, true)] {
            q.write(&mut x, &given.map(|x| x * unit))?;
            if is_replayed { recording.run(q) } else { mixed.apply(q, (&x).into(), (&mut y).into()) }?;
            same(&q.read(&y).await?, &given.map(|x| libm::ldexp(f64::from(x as f32) * unit, -of_a)))?;
        }
    }
    Ok(())
}

/// It takes about the steps that the same preconditioner takes in double, and the same in any units.
async fn solves<S: Field<Double = S>>(trial: &mut Trial<'_>, method: Solver) -> Checked {
    trial.needs(S::TYPE)?;
    let (q, grid, mut first) = (trial.q, laplacian(24, 0.0)?, None);
    let turn = |i: u64, j: u64| Complex64::cis(if S::TYPE.is_complex() { i as f64 - j as f64 } else { 0.0 });
    for exponent in [0, 1001, -951] {
        let unit = libm::ldexp(0.1, exponent);
        let matrix = of_entries::<S>(576, grid.triplets().map(|(i, j, a)| (i, j, f64::from(a) * turn(i, j) * unit)))?;
        let (a, b) = (matrix.upload(q)?, vec![S::narrow(unit); 576]);
        let mixed = MixedPrecision::new(q, Ic0::factor(q, &a.to_single(q).await?).await?).await?;
        let (report, x) = from_zero(q, method.of(&a).preconditioner(&mixed).rtol(1e-12), &b).await?;
        let report = report?;
        if first.is_none() {
            let plain =
                from_zero(q, method.of(&a).preconditioner(&Ic0::factor(q, &a).await?).rtol(1e-12), &b).await?.0?;
            // GMRES preconditions the sum of its steps, so each cycle gains only single precision's digits.
            let halves = if method == Solver::Gmres { 4 } else { 3 };
            ensure!(2 * report.iterations <= halves * plain.iterations, "{report:?}, and in double {plain:?}");
            judge(&matrix, &b, &x, report)?;
        }
        identical(first.get_or_insert_with(|| x.clone()), &x, "with A and b times a power of two, x")?;
    }
    Ok(())
}

async fn penalty_rows(trial: &mut Trial<'_>, method: Solver) -> Checked {
    trial.needs(f64::TYPE)?;
    let (q, plain) = (trial.q, laplacian(6, 0.0)?);
    let matrix = of_entries::<f64>(
        36,
        plain.triplets().map(|(i, j, a)| (i, j, if i == j && i < 6 { 1e30.into() } else { a.widen() })),
    )?;
    let a = matrix.upload(q)?;
    let mixed = MixedPrecision::new(q, Ic0::factor(q, &a.to_single(q).await?).await?).await?;
    for held in [1e30 / 3.0, 0.0] {
        let b = Vec::from_iter((0..36).map(|i| if i < 6 { held } else { 1.0 }));
        let (report, x) = from_zero(q, method.of(&a).preconditioner(&mixed).rtol(1e-11), &b).await?;
        let residuals = Dense::new(&matrix, &b).residuals(&x);
        ensure!(report.is_ok() && residuals.iter().all(|&it| it < 1.01e-11), "{residuals:?} are left by {report:?}");
    }
    Ok(())
}

async fn refusals(trial: &mut Trial<'_>) -> Checked {
    let (q, single) = (trial.q, chain::<f32>(1.0, 1.0)?.0.upload(trial.q)?);
    refused(single.to_single(q).await, InvalidArgument, "the matrix is f32 already")?;
    if !trial.device.supports::<f64>() {
        return refused(MixedPrecision::new(q, &single).await, crate::ErrorKind::Unsupported, "64-bit").map(drop);
    }
    let apart = of_entries::<f64>(2, [(0, 0, 1.0.into()), (1, 1, 1e60.into())])?.upload(q)?;
    refused(apart.to_single(q).await, InvalidArgument, "from 2^0 to 2^199")?;
    refused(MixedPrecision::new(q, &apart).await, InvalidArgument, "the operator is f64 already")?;
    let mixed = MixedPrecision::new(q, &single).await?;
    refused(mixed.apply(q, (&q.zeros(3)?).into(), (&mut q.zeros(20)?).into()), InvalidArgument, "x has 3 rows")
        .map(drop)
}

/// The arrays are sorted and merged. New values reach the next solve, and a plan notices them, also from a replay.
async fn assembled_in_place(trial: &mut Trial<'_>) -> Checked {
    let (q, given) = (trial.q, [4.0f32, 1.0, 1.0, 1.0, 1.0]);
    let mut a =
        HostCsr::from_triplets((2, 2), &[2, 2, 1, 1, 1], &[2, 1, 1, 2, 1], &given, IndexBase::One)?.upload(q)?;
    let crate::CsrParts { offsets, indices, values } = a.parts();
    same(&[q.read(offsets).await?, q.read(indices).await?].concat(), &[0, 2, 4, 0, 1, 0, 1])?;
    same(&q.read(values).await?, &[2.0, 1.0, 1.0, 4.0])?;
    let (mut plan, mut x) = (Triangular::new(&a, Triangle::Lower).analyze(q).await?, q.full(2, 1.0)?);
    q.write(a.parts_mut(q)?.values, &[3.0, -1.0, -1.0, 5.0])?;
    refused(plan.solve_in_place(q, 1.0, &mut x), InvalidArgument, "update")?;
    let doubling = q.record(|q| q.scale(2.0, a.parts_mut(q)?.values))?;
    plan.update(q, &a).await?;
    plan.solve_in_place(q, 1.0, &mut x)?;
    doubling.run(q)?;
    refused(plan.solve_in_place(q, 1.0, &mut x), InvalidArgument, "update")?;
    let (report, x) = from_zero(q, Krylov::cg(&a).rtol(1e-5), &[2.0, 18.0]).await?;
    ensure!((x[0] - 1.0).abs() + (x[1] - 2.0).abs() < 1e-4, "x is {x:?} after {report:?}");
    Ok(())
}
