//! What a solve records, keeps and spares.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::support::{Hidden, Solver, for_each_solver, from_zero, judge, laplacian, stopped};
use crate::tools::suite::checked::{Checked, ensure, identical};
use crate::tools::suite::harness::{Case, Level, Trial};
use crate::tools::suite::inputs::patterns::Pattern;
use crate::{Csr, ErrorKind, HostCsr, IndexBase, Jacobi, Operator, Queue, Stop, VecLayout, VecView, VecViewMut};

pub(super) fn cases() -> Vec<Case> {
    let cases = [
        for_each_solver(Level::Quick, "reuse/recorded", recorded),
        for_each_solver(Level::Quick, "reuse/stale-vectors", stale_vectors),
        for_each_solver(Level::Quick, "reuse/one-step", one_step),
        for_each_solver(Level::Quick, "reuse/first-check", first_check),
        for_each_solver(Level::Full, "reuse/long-rows", long_rows),
    ];
    cases.concat()
}

/// An operator that counts its calls.
struct Counted<'a> {
    inner: &'a dyn Operator<f32>,
    calls: AtomicU64,
    can_be_recorded: bool,
}

impl Operator<f32> for Counted<'_> {
    fn shape(&self) -> (u64, u64) {
        self.inner.shape()
    }

    fn apply(&self, queue: &Queue, x: VecView<'_, f32>, y: VecViewMut<'_, f32>) -> crate::Result<()> {
        self.calls.fetch_add(1, Relaxed);
        self.inner.apply(queue, x, y)
    }

    fn can_be_recorded(&self) -> bool {
        self.can_be_recorded
    }
}

/// Replayed steps give the bits of plain ones, and an operator is replayed only if it allows that.
async fn recorded(trial: &mut Trial<'_>, method: Solver) -> Checked {
    const STEPS: u64 = 45;
    let (q, matrix) = (trial.q, laplacian(50, 0.0)?);
    let (a, b) = (matrix.upload(q)?, Vec::from_iter((0..2500).map(|i| (i % 97) as f32)));
    let (jacobi, mut runs) = (Jacobi::new(q, &a).await?, Vec::new());
    for can_be_recorded in [false, true] {
        let counted = Counted { inner: &jacobi, calls: 0.into(), can_be_recorded };
        let (report, x) = from_zero(q, method.of(&a).preconditioner(&counted).steps(STEPS), &b).await?;
        judge(&matrix, &b, &x, report?)?;
        runs.push((x, counted.calls.into_inner()));
    }
    let [plain, replayed] = [runs[0].1, runs[1].1];
    ensure!(plain >= STEPS && (replayed < plain) != method.keeps_basis(), "{plain} calls became {replayed}");
    identical(&runs[0].0, &runs[1].0, "with recorded steps, x")
}

/// A solve gets the vectors of the last one, which here are full of NaN.
async fn stale_vectors(trial: &mut Trial<'_>, method: Solver) -> Checked {
    let (q, b) = (trial.q, Vec::from_iter((0..100).map(|i| (i % 7) as f32)));
    let (matrix, poison) = (laplacian(10, 0.5)?, q.full(460, f32::NAN)?);
    let (a, mut spoilt) = (matrix.upload(q)?, matrix.upload(q)?);
    spoilt.set_values(q, &poison)?;
    let solve = async |a: &Csr<f32>, is_hidden: bool, preconditioner: Option<&Csr<f32>>| {
        let hidden = Hidden(a);
        let krylov = method.of::<f32>(if is_hidden { &hidden } else { a }).rtol(1e-4);
        from_zero(q, preconditioner.into_iter().fold(krylov, |krylov, it| krylov.preconditioner(it)), &b).await
    };
    for is_hidden in [false, true] {
        let (first, x) = solve(&a, is_hidden, None).await?;
        for (a, preconditioner) in [(&a, Some(&spoilt)), (&spoilt, None)] {
            ensure!(solve(a, is_hidden, preconditioner).await?.0.is_err(), "NaN was solved");
        }
        let (again, same_x) = solve(&a, is_hidden, None).await?;
        ensure!(first? == again?, "a later solve gave another report");
        identical(&x, &same_x, "after a solve with NaN, x")?;
    }
    Ok(())
}

/// With an exact preconditioner one step is enough, and no more are enqueued.
async fn one_step(trial: &mut Trial<'_>, method: Solver) -> Checked {
    let (q, a) = (trial.q, Pattern::Diagonal.definite::<f32>(1, &mut trial.rng)?.upload(trial.q)?);
    let counted = Counted { inner: &Jacobi::new(q, &a).await?, calls: 0.into(), can_be_recorded: false };
    let report = from_zero(q, method.of(&a).preconditioner(&counted), &vec![1.0; a.nrows() as usize]).await?.0?;
    // BiCGStab's step has two, GMRES has one more at the end, and MINRES one at the start.
    let calls = counted.calls.into_inner();
    ensure!(
        report.iterations == 1 && calls == if matches!(method, Solver::Cg | Solver::Fgmres) { 1 } else { 2 },
        "{calls} calls for {report:?}"
    );
    Ok(())
}

/// A guess of zero needs no product, but one that is nearly zero does, and so does a matrix that is not finite.
async fn first_check(trial: &mut Trial<'_>, method: Solver) -> Checked {
    let (q, tiny) = (trial.q, libm::ldexpf(1.0, -140));
    let diagonal = |first| HostCsr::from_triplets((2, 2), &[0, 1], &[0, 1], &[first, 2.0], IndexBase::Zero)?.upload(q);
    let mut x = q.upload(&[0.0, tiny])?;
    let report = method.of(&diagonal(1.0)?).solve(q, &q.upload(&[0.0, 2.0 * tiny])?, &mut x).await?;
    ensure!((report.iterations, report.relative_residual) == (0, 0.0), "an exact guess gave {report:?}");
    let outcome = from_zero(q, method.of(&diagonal(f32::INFINITY)?).atol(9.0), &[1.0; 2]).await?.0;
    stopped(outcome, ErrorKind::NotConverged, Stop::NotFinite, "NaN").map(drop)
}

/// A product with a divided row cannot make its dot on the way. x runs backwards, with gaps.
async fn long_rows(trial: &mut Trial<'_>, method: Solver) -> Checked {
    let (q, matrix) = (trial.q, Pattern::Arrow.definite::<f32>(8, &mut trial.rng)?);
    let (a, n) = (matrix.upload(q)?, matrix.nrows());
    let (b, mut x, layout) = (vec![1.0; n as usize], q.zeros(2 * n)?, VecLayout::strided(n, -2).offset(2 * n - 2));
    let jacobi = Jacobi::new(q, &a).await?;
    let report = method.of(&a).preconditioner(&jacobi).rtol(1e-4).solve(q, &q.upload(&b)?, x.view_mut(layout)?).await?;
    judge(&matrix, &b, &q.read(x.view(layout)?).await?, report)
}
