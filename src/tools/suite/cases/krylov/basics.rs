//! Each iterative solver with each preconditioner, and how a solve ends.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::support::{Solver, for_each_solver, from_zero, judge, laplacian, stopped};
use crate::ErrorKind::{Breakdown, External, InvalidArgument, NotConverged};
use crate::base::element::with_element;
use crate::tools::suite::checked::{Checked, ensure, identical, refused, same};
use crate::tools::suite::harness::{Case, Level, Trial, pairwise};
use crate::tools::suite::inputs::FIELDS;
use crate::tools::suite::inputs::patterns::{Pattern, square};
use crate::tools::suite::inputs::sample::{Grid, Sample, Storage, Values, rebuilt};
use crate::{Csr, Error, Field, HostCsr, Ic0, Ilu0, IndexBase, Jacobi, Krylov, Operator, Queue, Stop};
use crate::{VecView, VecViewMut};

#[derive(Clone, Copy, Debug)]
struct KrylovCase {
    method: Solver,
    /// None, Jacobi, or a factorisation.
    preconditioner: usize,
    restarts: bool,
    storage: Storage,
    /// b is this size, so that the squares of its elements overflow or vanish in f32.
    magnitude: f64,
}

pub(super) fn cases() -> Vec<Case> {
    let mut cases = vec![Case::quick("krylov/refusals", refusals), Case::quick("krylov/known/breakdown", breakdown)];
    cases.extend(
        [
            for_each_solver(Level::Quick, "known/nan-never-converges", nan_never_converges),
            for_each_solver(Level::Quick, "known/nothing-to-do", nothing_to_do),
            for_each_solver(Level::Quick, "frozen-at-convergence", frozen_at_convergence),
            for_each_solver(Level::Full, "finite-termination", finite_termination),
            for_each_solver(Level::Full, "precision-runs-out", precision_runs_out),
            for_each_solver(Level::Full, "dropped-and-awaited", dropped_and_awaited)
                .map(|case| case.standing_for("krylov: dropped")),
            for_each_solver(Level::Full, "global-sum", global_sum).map(|case| {
                let option = case.id().to_owned();
                case.standing_for(option)
            }),
        ]
        .into_iter()
        .flatten(),
    );
    for (level, [ty, method, preconditioner, restarts, storage, magnitude]) in
        pairwise::rows([FIELDS.len(), Solver::ALL.len(), 3, 2, 2, 3])
    {
        let (ty, method, storage) =
            (FIELDS[ty], Solver::ALL[method], [Storage::ColAligned, Storage::Backwards][storage]);
        let spec = KrylovCase {
            method,
            preconditioner,
            restarts: restarts == 1,
            storage,
            magnitude: [1.0, 1e25, 1e-25][magnitude],
        };
        let options = format!("{}{}", ["none", "jacobi", "factor"][preconditioner], ["", ",restarts"][restarts]);
        let id = format!("krylov/{ty}/{method:?}/{options}/{storage:?}/{:e}", spec.magnitude);
        cases.push(
            Case::new(level, id.to_lowercase(), async move |trial| {
                trial.needs(ty)?;
                with_element!(ty, S in Field => spec.run::<S>(trial).await)
            })
            .covering(
                ty,
                &[
                    ("solver", &method),
                    ("preconditioner", &preconditioner),
                    ("restarts", &restarts),
                    ("storage", &storage),
                    ("magnitude", &spec.magnitude),
                ],
            ),
        );
    }
    cases
}

impl KrylovCase {
    async fn run<S: Field>(&self, trial: &mut Trial<'_>) -> Checked {
        let (q, rng, is_hermitian) = (trial.q, &mut trial.rng, self.method.needs_hermitian());
        let matrix =
            if is_hermitian { Pattern::Grid2d.definite::<S>(1, rng) } else { Pattern::Grid2d.matrix::<S>(1, rng) }?;
        // Random phases on the diagonal would put eigenvalues all around zero.
        let turned = matrix
            .triplets()
            .map(|(i, j, value)| (i, j, if i == j { value.widen().norm().into() } else { value.widen() }));
        let matrix = rebuilt(&matrix, turned)?;
        let (a, grid) = (matrix.upload(q)?, Grid::stored(self.storage, 1, matrix.nrows(), 1));
        let preconditioner: Option<Box<dyn Operator<S>>> = match self.preconditioner {
            0 => None,
            1 => Some(Box::new(Jacobi::new(q, &a).await?)),
            _ if is_hermitian => Some(Box::new(Ic0::factor(q, &a).await?)),
            _ => Some(Box::new(Ilu0::factor(q, &a).await?)),
        };
        let [b, guess] = [(); 2].map(|()| {
            let unit = Sample::<S>::new(grid, Values::Random, rng);
            Sample::<S>::from_fn(grid, |_, i, _| unit.get(0, i, 0) * self.magnitude)
        });
        let (b, guess, layout, rtol) =
            (q.upload(&b.data)?, guess.guarded(), grid.vectors(), S::TYPE.epsilon().powf(0.7));
        let solve = async || -> Checked<_> {
            let krylov =
                preconditioner.as_deref().into_iter().fold(self.method.of(&a), Krylov::preconditioner).rtol(rtol);
            let (krylov, mut x) = (if self.restarts { krylov.restart(7) } else { krylov }, q.upload(&guess.data)?);
            let report = krylov.solve(q, b.view(layout)?, x.view_mut(layout)?).await?;
            guess.updated(q.read(&x).await?)?;
            Ok((report, q.read(x.view(layout)?).await?))
        };
        let (report, x) = solve().await?;
        // The matrix's condition number is below 10, and its factors are close to exact.
        let most = if self.preconditioner == 2 { 15 } else { 50 };
        ensure!(report.relative_residual <= rtol && (1..=most).contains(&report.iterations), "got {report:?}");
        judge(&matrix, &q.read(b.view(layout)?).await?, &x, report)?;
        let again = solve().await?;
        ensure!(again.0 == report, "a second run gave {:?}, not {report:?}", again.0);
        identical(&x, &again.1, "a second run")
    }
}

/// The steps enqueued after convergence change nothing, and one step fewer is not enough.
async fn frozen_at_convergence(trial: &mut Trial<'_>, method: Solver) -> Checked {
    let (q, matrix, b) = (trial.q, laplacian(6, 2.0)?, (0..36).map(|i| (i % 7) as f32).collect::<Vec<_>>());
    let a = matrix.upload(q)?;
    let limited = async |iterations| from_zero(q, method.of(&a).rtol(1e-3).max_iterations(iterations), &b).await;
    let (report, x) = limited(100).await?;
    let report = report?;
    ensure!((2..10).contains(&report.iterations), "got {report:?}");
    identical(&x, &limited(report.iterations).await?.1, "stopping the host at the same step")?;
    let (outcome, x) = limited(report.iterations - 1).await?;
    let short = stopped(outcome, NotConverged, Stop::IterationLimit, "the limit on iterations")?;
    ensure!(short.iterations == report.iterations - 1 && short.relative_residual > 1e-3, "got {short:?}");
    judge(&matrix, &b, &x, short)
}

/// With four distinct eigenvalues, each method is exact after four steps. A wrong recurrence is not.
async fn finite_termination(trial: &mut Trial<'_>, method: Solver) -> Checked {
    let (places, values): (Vec<u32>, Vec<f32>) = (0..40).map(|i| (i, [1.0, 2.0, 5.0, 9.0][i as usize % 4])).unzip();
    let a = HostCsr::from_triplets((40, 40), &places, &places, &values, IndexBase::Zero)?.upload(trial.q)?;
    let report = from_zero(trial.q, method.of(&a).rtol(1e-4), &[1.0; 40]).await?.0?;
    ensure!(report.iterations == 4, "got {report:?}");
    Ok(())
}

async fn nan_never_converges(trial: &mut Trial<'_>, method: Solver) -> Checked {
    let q = trial.q;
    let diagonal = |last: f64| square::<f32>(&[0, 1, 2], &[0, 1], &[1.0, last])?.upload(q);
    for (a, b) in [(diagonal(2.0)?, f32::NAN), (diagonal(2.0)?, f32::INFINITY), (diagonal(f64::NAN)?, 1.0)] {
        let outcome = from_zero(q, method.of(&a).rtol(f64::INFINITY), &[1.0, b]).await?.0;
        stopped(outcome, NotConverged, Stop::NotFinite, "NaN")?;
    }
    Ok(())
}

/// A zero b, a guess that is right, and no rows.
async fn nothing_to_do(trial: &mut Trial<'_>, method: Solver) -> Checked {
    let q = trial.q;
    let (a, empty) = (square::<f32>(&[0, 1, 2], &[0, 1], &[2.0, 4.0])?.upload(q)?, square(&[0], &[], &[])?.upload(q)?);
    let inputs: [(_, &[f32], &[f32], &[f32]); 3] = [
        (&a, &[0.0; 2], &[f32::NAN, 1.0], &[0.0; 2]),
        (&a, &[2.0, 8.0], &[1.0, 2.0], &[1.0, 2.0]),
        (&empty, &[], &[], &[]),
    ];
    for (a, b, guess, wanted) in inputs {
        let mut x = q.upload(guess)?;
        let report = method.of(a).solve(q, &q.upload(b)?, &mut x).await?;
        ensure!((report.iterations, report.relative_residual) == (0, 0.0), "got {report:?}");
        same(&q.read(&x).await?, wanted)?;
    }
    Ok(())
}

/// The recurrence reaches any tolerance, but the true residual cannot.
async fn precision_runs_out(trial: &mut Trial<'_>, method: Solver) -> Checked {
    let (matrix, b) = (laplacian(12, 0.1)?, [1.0; 144]);
    let (outcome, x) = from_zero(trial.q, method.of(&matrix.upload(trial.q)?).rtol(1e-12), &b).await?;
    let report = stopped(outcome, NotConverged, Stop::Precision, "try f64")?;
    ensure!(report.relative_residual < 1e-5 && report.iterations < 1000, "got {report:?}");
    judge(&matrix, &b, &x, report)
}

/// On an exchange, the first direction is orthogonal to its own image. GMRES and MINRES need both steps.
async fn breakdown(trial: &mut Trial<'_>) -> Checked {
    let (q, b) = (trial.q, [1.0, 0.0]);
    let a = square::<f32>(&[0, 1, 2], &[1, 0], &[1.0; 2])?.upload(q)?;
    for krylov in [Krylov::cg(&a), Krylov::bicgstab(&a)] {
        let (outcome, x) = from_zero(q, krylov, &b).await?;
        stopped(outcome, Breakdown, Stop::Breakdown, "zero divisor")?;
        same(&x, &[0.0; 2])?;
    }
    stopped(from_zero(q, Krylov::gmres(&a).restart(1), &b).await?.0, NotConverged, Stop::Stagnation, "restarts")?;
    for krylov in [Krylov::gmres(&a), Krylov::minres(&a)] {
        same(&from_zero(q, krylov, &b).await?.1, &[0.0, 1.0])?;
    }
    Ok(())
}

/// The caller's own operator, which counts its products and fails after `allowed`.
struct Counted<'a> {
    matrix: &'a Csr<f32>,
    products: AtomicU64,
    allowed: u64,
}

impl Operator<f32> for Counted<'_> {
    fn shape(&self) -> (u64, u64) {
        self.matrix.shape()
    }

    fn apply(&self, queue: &Queue, x: VecView<'_, f32>, y: VecViewMut<'_, f32>) -> crate::Result<()> {
        if self.products.fetch_add(1, Relaxed) >= self.allowed {
            return Err(Error::external("out of patience"));
        }
        self.matrix.apply(queue, x, y)
    }
}

async fn dropped_and_awaited(trial: &mut Trial<'_>, method: Solver) -> Checked {
    let (q, matrix, ones) = (trial.q, laplacian(24, 0.0)?, [1.0; 576]);
    let (a, b, mut x) = (matrix.upload(q)?, q.upload(&ones)?, q.zeros(576)?);
    let (counted, seen) = (Counted { matrix: &a, products: 0.into(), allowed: u64::MAX }, AtomicU64::new(0));
    let krylov = method.of(&counted).restart(10).rtol(1e-9).monitor(|now| seen.store(now.iterations, Relaxed));
    let mut pending = krylov.solve(q, &b, &mut x);
    while seen.load(Relaxed) < 10 {
        q.finish().await?;
        ensure!(!pending.is_ready(), "the solve ended after {} products", counted.products.load(Relaxed));
    }
    drop(pending);
    let stepped = from_zero(q, method.of(&counted).steps(10), &ones).await?.1;
    identical(&stepped, &q.read(&x).await?, "a solve dropped after ten steps")?;

    let report = method.of(&a).rtol(1e-3).solve(q, &b, &mut x).await?;
    judge(&matrix, &ones, &q.read(&x).await?, report)?;
    let failing = Counted { matrix: &a, products: 0.into(), allowed: 14 };
    refused(from_zero(q, method.of(&failing), &ones).await?.0, External, "out of patience").map(drop)
}

/// One of many processes with the same block, so that every total is a multiple of its own part. No ratio shows that
/// multiple, but an absolute tolerance does: each norm is its root times the block's.
async fn global_sum(trial: &mut Trial<'_>, method: Solver) -> Checked {
    const ROOT: f32 = 1024.0;
    let (q, matrix, b) = (trial.q, laplacian(8, 0.5)?, (0..64).map(|i| (i % 5) as f32).collect::<Vec<_>>());
    let (a, mut sums) = (matrix.upload(q)?, 0);
    let hook = |q: &Queue, part: VecViewMut<f32>| {
        sums += 1;
        q.scale(ROOT * ROOT, part)
    };
    let atol = 1e-4 * b.iter().fold(0.0, |norm: f64, &b| norm.hypot(b.into()));
    let (shared, x) = from_zero(q, method.of(&a).rtol(0.0).atol(f64::from(ROOT) * atol).global_sum(hook), &b).await?;
    let (shared, alone) = (shared?, from_zero(q, method.of(&a).rtol(0.0).atol(atol), &b).await?.0?);
    ensure!(
        shared.iterations == alone.iterations && shared.relative_residual <= 1.01e-4 && sums > shared.iterations,
        "{shared:?} after {sums} sums, not {alone:?}"
    );
    judge(&matrix, &b, &x, shared)
}

async fn refusals(trial: &mut Trial<'_>) -> Checked {
    let q = trial.q;
    let (a, small) = (laplacian(2, 0.0)?.upload(q)?, laplacian(1, 0.0)?.upload(q)?);
    let wide = HostCsr::from_triplets((4, 5), &[0], &[0], &[1.0], IndexBase::Zero)?.upload(q)?;
    let (b, mut x) = (q.full(4, 1.0)?, q.full(4, -7.0)?);
    for (krylov, cause) in [
        (Krylov::cg(&wide), "cg: the matrix is 4x5 but must be square"),
        (Krylov::cg(&small), "b has 4 rows but the matrix needs 1"),
        (Krylov::bicgstab(&a).preconditioner(&small), "the preconditioner is 1x1"),
        (Krylov::cg(&a).rtol(f64::NAN), "rtol is NaN"),
        (Krylov::gmres(&a).restart(0), "restart is 0"),
        (Krylov::gmres(&a).restart(1001), "from 1 to 1000"),
    ] {
        refused(krylov.solve(q, &b, &mut x).await, InvalidArgument, cause)?;
    }
    same(&q.read(&x).await?, &[-7.0; 4])
}
