//! A cycle of refinement: FGMRES on the host, where each preconditioning is a *round*, a solve on the device.
//!
//! Where plain refinement converges, this does so at least as fast, since it chooses among all combinations of the
//! corrections. It also mends the few directions that single precision gets wholly wrong in an ill-conditioned matrix.
//! In those a correction is mostly rounding, or is never found. The rounds then go over to a matrix with a slightly
//! larger diagonal, which keeps those directions small and leaves them to the host.

use futures_util::future::BoxFuture;

use super::rounded::Scaling;
use crate::base::element::sealed::Convert;
use crate::base::element::{Element, Field};
use crate::base::error::{Result, zeroed_vec};
use crate::base::report::{Progress, Report, Stop};
use crate::krylov::Krylov;
use crate::krylov::cycle::{Ending, Rounds, Task, Watcher, tell};
use crate::krylov::gmres::{Cells, Gmres};
use crate::krylov::settings::{Role, Settings};
use crate::krylov::space::{Method, Space};
use crate::krylov::system::System;
use crate::krylov::tolerance::{Baseline, Norm};
use crate::operand::buffer::Buffer;
use crate::runtime::queue::Queue;
use crate::sparse::Csr;

/// The most rounds in a cycle. Each keeps two vectors on the host.
pub(super) const ROUNDS: Cells = Cells(30);

/// The most and the least that a round is asked to gain. Rounding would waste the steps that went further.
const FINEST: f64 = 1e-4;
const COARSEST: f64 = 0.5;

/// A round is poor if it leaves more than this fraction of the residual. One may be, while the next takes out its rounding.
const POOR: f64 = 0.5;
const MOST_POOR_ROUNDS: u32 = 2;

/// The diagonal is raised by so many eps of itself, and by the next if a round still fails. A larger shift leaves more
/// directions to the host, and with a smaller one the device takes many more steps.
const SHIFTS_EPS: [f64; 3] = [64.0, 1024.0, 16384.0];

/// The tolerance of the next round, if the rounds to come are as few as can be and share the work evenly.
fn share_of(needed: f64) -> f64 {
    let rounds = (needed.ln() / FINEST.ln()).ceil().max(1.0);
    (COARSEST * needed.powf(rounds.recip())).clamp(FINEST, COARSEST)
}

/// What a correction's end means for the whole solve, unless it is a success.
fn failure(stop: Stop) -> Option<Stop> {
    match stop {
        Stop::Converged | Stop::Completed => None,
        // That is the device's rounding, and not the end of the host's digits.
        Stop::Precision => Some(Stop::Stagnation),
        _ => Some(stop),
    }
}

pub(super) struct Corrections<'a, S: Field> {
    queue: &'a Queue,
    scaling: &'a Scaling,
    rounded: &'a Csr<S::Single>,
    /// What takes its place once it has proved too ill-conditioned.
    shifted: Option<Csr<S::Single>>,
    shifts: usize,
    /// Its settings are those of the whole solve.
    inner: Krylov<'a, S::Single>,
    watchers: Vec<Watcher<'a>>,
    outer: Gmres<S>,
    /// A round's system, on the device.
    b: Buffer<S::Single>,
    x: Buffer<S::Single>,
}

impl<'a, S: Field> Corrections<'a, S> {
    pub fn new(
        queue: &'a Queue,
        (rounded, scaling): (&'a Csr<S::Single>, &'a Scaling),
        mut inner: Krylov<'a, S::Single>,
        system: &System<S>,
    ) -> Result<Self> {
        let (watchers, n) = (inner.take_watchers(), system.spare.len());
        let (outer, b, x) = (Gmres::flexible(system, ROUNDS)?, queue.zeros(n)?, queue.zeros(n)?);
        Ok(Self { queue, scaling, rounded, shifted: None, shifts: 0, inner, watchers, outer, b, x })
    }

    /// Solves for `b` from zero. A solve that fails leaves its best x, which may be of use all the same.
    async fn correct(&mut self, task: Task, norm: Norm) -> Result<Report> {
        let (mut cancelled, watchers) = (false, &mut self.watchers);
        let mut inner = self.inner.again(&|now| now);
        let (rtol, iterations) = (share_of(task.reduction), inner.settings.iterations - task.done);
        let (baseline, role) = (Baseline::RightHandSide, Role::Correction);
        inner.settings = Settings { rtol, atol: 0.0, norm, baseline, iterations, role, ..inner.settings };
        if let Some(shifted) = &self.shifted {
            inner.matrix = shifted;
        }
        if !watchers.is_empty() {
            inner = inner.stop_when(|now| {
                let now =
                    Progress { iterations: task.done + now.iterations, estimate: task.start * now.estimate, ..now };
                cancelled |= tell(watchers, now);
                cancelled
            });
        }
        self.queue.fill(&mut self.x, S::Single::ZERO)?;
        let outcome = inner.start(self.queue, (&self.b).into(), (&mut self.x).into())?.await;
        let report = outcome.or_else(|error| error.report().ok_or(error))?;
        Ok(if cancelled { Report { stop: Stop::Cancelled, ..report } } else { report })
    }

    async fn shift(&mut self) -> Result<()> {
        let factor = 1.0 + SHIFTS_EPS[self.shifts] * S::Single::TYPE.epsilon();
        self.shifts += 1;
        let raised = |i, j, value: S::Single| if i == j { S::Single::narrow(value.widen() * factor) } else { value };
        self.shifted = Some(self.rounded.read(self.queue).await?.mapped(raised)?.upload(self.queue)?);
        Ok(())
    }

    /// As `correct`, and again with a larger shift for as long as that may mend a failure.
    async fn correct_or_shift(&mut self, task: Task, norm: Norm) -> Result<Report> {
        let mut done = task.done;
        loop {
            let report = self.correct(Task { done, ..task }, norm).await?;
            done += report.iterations;
            let may_mend = report.stop != Stop::Cancelled && failure(report.stop).is_some();
            if !may_mend || self.shifts == SHIFTS_EPS.len() || done >= self.inner.settings.iterations {
                return Ok(Report { iterations: done - task.done, ..report });
            }
            self.shift().await?;
        }
    }

    /// One step of the outer method.
    async fn round(&mut self, space: &mut Space<'_, S>, task: Task) -> Result<Report> {
        let (wanted, system) = (self.outer.open_step(space)?, &space.system);
        let mut vector = system.queue.read(system.weighted(wanted)?).await?;
        let mut rounded = zeroed_vec(self.b.len())?;
        let taken = self.scaling.right_hand_side(&vector, &mut rounded);
        self.queue.write(&mut self.b, &rounded)?;
        drop(rounded);
        let report = self
            .correct_or_shift(task, if system.scales_rows() { self.inner.settings.norm } else { Norm::Plain })
            .await?;
        let exponent = taken - system.weight_exponent() - system.exponent();
        self.scaling.solution(&self.queue.read(&self.x).await?, exponent, &mut vector);
        self.outer.step_along(space, &vector).map(|()| report)
    }

    async fn run(&mut self, space: &mut Space<'_, S>, task: Task) -> Result<Ending> {
        self.outer.begin(space)?;
        let (mut done, mut left, mut poor_rounds) = (task.done, 1.0, 0);
        loop {
            let rest = Task { start: task.start * left, reduction: task.reduction / left, done };
            let (Report { iterations, stop, .. }, mut look) =
                (self.round(space, rest).await?, space.scalars.look().await?);
            let (cause, is_poor) = (failure(stop), look.estimate() > POOR * left);
            look.running &= cause.is_none() || !is_poor;
            poor_rounds = if is_poor { poor_rounds + 1 } else { 0 };
            if poor_rounds >= MOST_POOR_ROUNDS && look.running && self.shifted.is_none() {
                self.shift().await?;
            }
            (done, left) = (done + iterations, look.estimate());
            let (cancelled, is_spent) = (stop == Stop::Cancelled, done >= self.inner.settings.iterations);
            if !look.running || look.steps == u64::from(ROUNDS.0) || cancelled || is_spent {
                self.outer.end(space)?;
                let cause = cause.or((!look.reached).then_some(Stop::Stagnation));
                return Ok(Ending {
                    iterations: done - task.done,
                    cancelled,
                    cause,
                    ..Ending::plain(look, task.start)
                });
            }
        }
    }
}

impl<S: Field> Rounds<S> for Corrections<'_, S> {
    fn cycle<'b>(&'b mut self, space: &'b mut Space<'_, S>, task: Task) -> BoxFuture<'b, Result<Ending>> {
        Box::pin(self.run(space, task))
    }
}
