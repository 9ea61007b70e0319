//! A cycle of refinement: FGMRES on the host, where each preconditioning is a *round*, a solve on the device.
//!
//! Where plain refinement converges, this does so at least as fast, since it chooses among all combinations of the
//! corrections. It also mends the few directions that single precision gets wholly wrong in an ill-conditioned matrix.

use futures_util::future::BoxFuture;

use super::rounded::Scaling;
use crate::base::element::Field;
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

/// The most rounds in a cycle. Each keeps two vectors on the host.
pub(super) const ROUNDS: Cells = Cells(20);

/// The most and the least that a round is asked to gain. Rounding would waste the steps that went further.
const FINEST: f64 = 1e-4;
const COARSEST: f64 = 0.5;

/// A round that failed ends its cycle, unless it still brought the residual down to this fraction.
const USEFUL: f64 = 0.9;

/// The tolerance of the next round, if the rounds to come are as few as can be and share the work evenly.
fn share_of(needed: f64) -> f64 {
    let rounds = (needed.ln() / FINEST.ln()).ceil().max(1.0);
    (COARSEST * needed.powf(rounds.recip())).clamp(FINEST, COARSEST)
}

pub(super) struct Corrections<'a, S: Field> {
    queue: &'a Queue,
    scaling: &'a Scaling,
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
        scaling: &'a Scaling,
        mut inner: Krylov<'a, S::Single>,
        system: &System<S>,
    ) -> Result<Self> {
        let (watchers, n) = (inner.take_watchers(), system.spare.len());
        let (outer, b, x) = (Gmres::flexible(system, ROUNDS)?, queue.zeros(n)?, queue.zeros(n)?);
        Ok(Self { queue, scaling, inner, watchers, outer, b, x })
    }

    /// Solves for `b` from zero. A solve that fails leaves its best x, which may be of use all the same.
    async fn correct(&mut self, task: Task, norm: Norm) -> Result<Report> {
        let (mut cancelled, watchers) = (false, &mut self.watchers);
        let mut inner = self.inner.again(&|now| now);
        let (rtol, iterations) = (share_of(task.reduction), inner.settings.iterations - task.done);
        let (baseline, role) = (Baseline::RightHandSide, Role::Correction);
        inner.settings = Settings { rtol, atol: 0.0, norm, baseline, iterations, role, ..inner.settings };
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

    /// One step of the outer method.
    async fn round(&mut self, space: &mut Space<'_, S>, task: Task) -> Result<Report> {
        let (wanted, system) = (self.outer.open_step(space)?, &space.system);
        let mut vector = system.queue.read(system.weighted(wanted)?).await?;
        let mut rounded = zeroed_vec(self.b.len())?;
        let taken = self.scaling.right_hand_side(&vector, &mut rounded);
        self.queue.write(&mut self.b, &rounded)?;
        drop(rounded);
        let report =
            self.correct(task, if system.scales_rows() { self.inner.settings.norm } else { Norm::Plain }).await?;
        let exponent = taken - system.weight_exponent() - system.exponent();
        self.scaling.solution(&self.queue.read(&self.x).await?, exponent, &mut vector);
        self.outer.step_along(space, &vector).map(|()| report)
    }

    async fn run(&mut self, space: &mut Space<'_, S>, task: Task) -> Result<Ending> {
        self.outer.begin(space)?;
        let (mut done, mut left) = (task.done, 1.0);
        loop {
            let rest = Task { start: task.start * left, reduction: task.reduction / left, done };
            let (Report { iterations, stop, .. }, mut look) =
                (self.round(space, rest).await?, space.scalars.look().await?);
            let cause = match stop {
                Stop::Converged | Stop::Completed => None,
                // That is the device's rounding, and not the end of the host's digits.
                Stop::Precision => Some(Stop::Stagnation),
                _ => Some(stop),
            };
            look.running &= cause.is_none() || look.estimate() < USEFUL * left;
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
