//! The host's side of a solve: enqueue some steps, look at the device's scalars, and decide what is next.

use std::ops::Range;

use super::cycle::{Ending, Engine, Task, Watcher, tell};
use super::exponent::top_exponent;
use super::failure::{Evidence, NEAR_ROUNDING, explain};
use super::gauge::Gauge;
use super::pace::Pace;
use super::scalars::{INTERVAL, Look};
use super::settings::{Kind, Role, Settings};
use super::space::{Method, Space};
use super::tolerance::{Baseline, Check, Norm, Sizes, Tolerance};
use crate::base::element::Field;
use crate::base::error::Result;
use crate::base::report::{Progress, Report, Stop};
use crate::operand::buffer::Buffer;
use crate::operand::view::{MatView, VecView, VecViewMut};
use crate::runtime::queue::Queue;
use crate::runtime::recording::Recording;

/// This many cycles in a row without progress end the solve.
const PATIENCE: u32 = 3;

/// What counts as progress on the lowest true residual so far, for a cycle that ran its whole length
/// and for one that ended early.
const FULL_CYCLE_GAIN: f64 = 0.999;
const EARLY_END_GAIN: f64 = 0.9;

/// A cycle aims at least this low. With scaled rows it aims this much lower than it must, since it works in a norm
/// that is near the tolerance's and not the same.
const MARGIN: f64 = 0.5;

/// A cycle that is to get this far is likely to repay recording its steps.
const WORTH_RECORDING: u64 = 2 * INTERVAL as u64;

/// When the method's own residual is this far above its lowest, x is checked for divergence. The steps between
/// such checks double, so that they cost a long solve nothing.
const SUSPICIOUS_RISE: f64 = 10.0;

/// MINRES has stalled if the steps that the device remembers left this fraction of its residual. That may pass, unless
/// the matrix is not Hermitian.
const STALLED: f64 = 0.999;

/// After the first, an iterate is set aside only if its residual is this fraction of the last one's.
const WORTH_A_COPY: f64 = 0.25;

/// The true residual bears a cycle out if it is within this factor of the method's own, and that far below the best.
const BORNE_OUT: f64 = 1.01;

/// Rounding that was this fraction of the residual when it was last measured is taken to be as it was.
const FAR_BELOW: f64 = 1e-3;

/// An x is past saving when its rounding is this many times the best residual and the best x's rounding.
const SWOLLEN: f64 = 4.0;

struct Run<'a, S: Field> {
    space: Space<'a, S>,
    gauge: Gauge<'a, S>,
    settings: Settings,
    tolerance: Tolerance,
    watchers: Vec<Watcher<'a>>,
    /// In the cycles that have ended.
    iterations: u64,
    /// The best x that has been checked, and whether a cycle has started from it.
    best_x: Buffer<S>,
    best: Check,
    has_left_best: bool,
    /// An iterate of this cycle, set aside at a look because the method's own residual was about its lowest.
    promising: Option<Buffer<S>>,
    /// The largest rounding of an x that was far larger than its residual.
    swelling: f64,
}

pub(super) async fn solve<'a, S: Field>(
    queue: &'a Queue,
    mut space: Space<'a, S>,
    mut engine: Engine<'a, S>,
    vectors: (VecView<'a, S>, VecViewMut<'a, S>),
    null_space: Option<MatView<'a, S>>,
    settings: Settings,
    watchers: Vec<Watcher<'a>>,
) -> Result<Report> {
    let Some(mut gauge) = Gauge::new(queue, &mut space, vectors, null_space, settings.norm).await? else {
        // For a zero b no residual is small in proportion, but the answer is known.
        return Ok(Report { iterations: 0, relative_residual: 0.0, stop: Stop::Converged });
    };
    let (first, mut best_x) = (gauge.check(&mut space, None).await?, space.system.vector()?);
    space.system.queue.copy(&gauge.x, &mut best_x)?;
    let tolerance = Tolerance {
        rtol: settings.rtol,
        atol: gauge.relative(settings.atol),
        norm: settings.norm,
        baseline: if settings.baseline == Baseline::FirstResidual { first.residual } else { Sizes::all(1.0) },
        epsilon: S::TYPE.epsilon(),
        least: libm::ldexp(1.0, 1 - top_exponent::<S>()),
        knows_entries: space.system.matrix.as_csr().is_some(),
    };
    let (iterations, has_left_best, promising, swelling) = Default::default();
    let best = first;
    let mut run = Run {
        space,
        gauge,
        settings,
        tolerance,
        watchers,
        iterations,
        best_x,
        best,
        has_left_best,
        promising,
        swelling,
    };
    let stop = run.iterate(&mut engine, first).await?;
    run.finish(stop)
}

impl<S: Field> Run<'_, S> {
    /// The norm that the cycles work in.
    fn size(&self, sizes: Sizes) -> f64 {
        if self.space.system.scales_rows() { self.tolerance.size(sizes) } else { sizes.plain }
    }

    /// Runs cycles until one ends the solve. A success leaves its x as the best.
    async fn iterate(&mut self, engine: &mut Engine<'_, S>, mut now: Check) -> Result<Stop> {
        if !now.is_finite() {
            return Ok(Stop::NotFinite);
        }
        // A guess that is good enough still gets a step. Otherwise slow change would never move a simulation.
        let is_settled = !self.settings.is_fixed && self.tolerance.absolute_factor(now.residual) >= 1.0;
        if now.is_exact() || is_settled {
            return Ok(if self.tolerance.is_met(&now) { Stop::Converged } else { Stop::Singular });
        }
        let (mut lowest, mut fruitless, mut is_first) = (f64::INFINITY, 0, true);
        while self.iterations < self.settings.iterations {
            let scales_rows = self.must_scale_rows(&now);
            if is_first || scales_rows != self.space.system.scales_rows() {
                self.gauge.scale(&mut self.space, &now, scales_rows).await?;
                (lowest, fruitless, is_first) = (self.size(now.residual), 0, false);
            } else {
                self.gauge.hand_over(&mut self.space, &now)?;
            }
            let ending = self.cycle(engine, &now).await?;
            now = self.conclude(&ending).await?;
            if self.has_corrected(&ending, &now) {
                return Ok(Stop::Completed);
            }
            if self.tolerance.is_met(&now) && (now.is_exact() || !self.settings.is_fixed) {
                return Ok(Stop::Converged);
            }
            if ending.cancelled {
                return Ok(Stop::Cancelled);
            }
            if ending.diverged && self.settings.role == Role::Correction {
                return Ok(Stop::Diverged);
            }
            let is_swollen =
                self.size(now.noise) > SWOLLEN * self.size(self.best.residual).max(self.size(self.best.noise));
            if !now.is_finite() || (is_swollen && !self.settings.is_fixed) || (ending.diverged && self.has_left_best) {
                if self.has_left_best || self.settings.is_fixed {
                    return Ok(if now.is_finite() || ending.diverged { Stop::Diverged } else { Stop::NotFinite });
                }
                self.space.system.queue.copy(&self.best_x, &mut self.gauge.x)?;
                now = self.gauge.check(&mut self.space, None).await?;
            }
            let (gain, size) =
                (if ending.look.running { FULL_CYCLE_GAIN } else { EARLY_END_GAIN }, self.size(now.residual));
            fruitless = if size < gain * lowest || self.settings.is_fixed { 0 } else { fruitless + 1 };
            lowest = lowest.min(size);
            if fruitless >= PATIENCE || ending.look.steps == 0 {
                let has_drifted = ending.look.reached || ending.look.estimate() * ending.start < size / 2.0;
                return Ok(ending.cause.unwrap_or(match ending.look.running {
                    _ if has_drifted => Stop::Precision,
                    _ if ending.diverged => Stop::Diverged,
                    true => Stop::Stagnation,
                    false if self.settings.kind.keeps_basis() => Stop::Singular,
                    false => Stop::Breakdown,
                }));
            }
        }
        Ok(if self.settings.is_fixed { Stop::Completed } else { Stop::IterationLimit })
    }

    /// Whether this is a correction that has gone as far as it was asked to, or as a restart could tell.
    fn has_corrected(&self, ending: &Ending, now: &Check) -> bool {
        let is_rounding = self.size(now.residual) <= NEAR_ROUNDING * self.size(now.noise);
        let is_done = ending.look.reached || (ending.look.running && !ending.diverged && is_rounding);
        self.settings.role == Role::Correction && now.is_finite() && is_done
    }

    /// Scaled rows cost passes over the vectors, so by default they wait until the plain norm has done what it can.
    fn must_scale_rows(&self, now: &Check) -> bool {
        let is_hidden = self.tolerance.plain_factor(now.residual) >= 1.0 && self.tolerance.factor(now.residual) < 1.0;
        match self.settings.norm {
            _ if self.settings.is_fixed => false,
            Norm::PlainAndRowScaled if self.settings.role == Role::Correction => true,
            Norm::PlainAndRowScaled => self.space.system.scales_rows() || is_hidden,
            Norm::Plain => false,
            Norm::RowScaled | Norm::Preconditioned => true,
        }
    }

    fn reduction(&self, now: &Check) -> f64 {
        let (tolerance, epsilon) = (&self.tolerance, S::TYPE.epsilon());
        let needed = match self.space.system.scales_rows() {
            _ if self.settings.is_fixed => 0.0,
            _ if tolerance.is_met(now) => return tolerance.factor(now.residual).min(epsilon.recip()),
            true => MARGIN * tolerance.factor(now.residual),
            false => tolerance.plain_factor(now.residual),
        };
        // The recurrence means nothing below the rounding of its start.
        needed.clamp(epsilon, MARGIN)
    }

    async fn cycle(&mut self, engine: &mut Engine<'_, S>, from: &Check) -> Result<Ending> {
        let task = Task { start: self.size(from.residual), reduction: self.reduction(from), done: self.iterations };
        self.has_left_best = true;
        self.space.begin(task.reduction)?;
        let ending = match engine {
            Engine::Steps(method) => self.step_through(&mut **method, task).await?,
            Engine::Rounds(rounds) => rounds.cycle(&mut self.space, task).await?,
        };
        self.iterations += ending.iterations;
        Ok(ending)
    }

    async fn step_through(
        &mut self,
        method: &mut dyn Method<S>,
        Task { start, reduction, .. }: Task,
    ) -> Result<Ending> {
        method.begin(&mut self.space)?;
        let most = self.settings.cycle.min(self.settings.iterations - self.iterations);
        let (mut done, mut next_check, mut lowest_at_check, mut promise) = (0, 2 * u64::from(INTERVAL), 1.0, None);
        let pace = Pace::new(
            &self.space.system,
            !self.watchers.is_empty() || self.space.scalars.is_shared(),
            self.settings.is_fixed,
        );
        let (mut end, mut recording) = (most.min(pace.next_look(None, reduction)), None);
        loop {
            self.take_steps(method, done..end, &mut recording)?;
            let look = self.space.scalars.look().await?;
            let mut ending = Ending { promise, ..Ending::plain(look, start) };
            for step in done + 1..=look.steps {
                let progress =
                    Progress { iterations: self.iterations + step, estimate: look.after(step) * start, column: 0 };
                ending.cancelled |= tell(&mut self.watchers, progress);
            }
            (done, end) = (end, most.min(pace.next_look(Some(&look), reduction)));
            let mut goes_on = look.running && done < most && !ending.cancelled;
            // GMRES has no iterate until its cycle ends, and its residual never rises.
            if goes_on && !self.settings.kind.keeps_basis() && !self.settings.is_fixed {
                let lowest = promise.unwrap_or(1.0);
                if look.estimate() < promise.map_or(1.0, |promise| WORTH_A_COPY * promise) {
                    let mut kept = self.promising.take().map_or_else(|| self.space.system.vector(), Ok)?;
                    self.space.system.queue.copy(&self.gauge.x, &mut kept)?;
                    (self.promising, promise) = (Some(kept), Some(look.estimate()));
                } else if done >= next_check && self.is_suspicious(&look, lowest) {
                    let has_gained = std::mem::replace(&mut lowest_at_check, lowest) > lowest;
                    // A correction is of use until its rounding is as large as its right-hand side.
                    let most_noise = match self.settings.role {
                        Role::Correction if has_gained => f64::INFINITY,
                        Role::Correction => start,
                        _ => lowest * start,
                    };
                    ending.diverged = self.has_diverged(&look, most_noise).await?;
                    (goes_on, next_check) = (!ending.diverged, 2 * done);
                }
            }
            if !goes_on {
                method.end(&mut self.space)?;
                ending.diverged |= look.steps > 1 && !look.estimate().is_finite();
                return Ok(ending);
            }
        }
    }

    /// The residual of MINRES does not rise as x swells, and neither need that of a correction.
    fn is_suspicious(&self, look: &Look, lowest: f64) -> bool {
        let Settings { kind, role, .. } = self.settings;
        kind == Kind::Minres || role == Role::Correction || look.estimate() > SUSPICIOUS_RISE * lowest
    }

    async fn has_diverged(&mut self, look: &Look, most_noise: f64) -> Result<bool> {
        // The recurrence and the true residual part by the rounding of the largest x on the way.
        let noise = self.gauge.check(&mut self.space, None).await?.noise;
        let is_sound = self.size(noise) < most_noise;
        let has_stalled = look.estimate() > STALLED * look.after(look.steps + 1 - u64::from(INTERVAL));
        if is_sound && has_stalled && self.settings.kind == Kind::Minres {
            return Ok(!self.gauge.looks_hermitian(&mut self.space).await?);
        }
        Ok(!is_sound)
    }

    /// Enqueues some of a cycle's steps.
    fn take_steps(
        &mut self,
        method: &mut dyn Method<S>,
        mut numbers: Range<u64>,
        recording: &mut Option<Recording>,
    ) -> Result<()> {
        let (space, interval) = (&mut self.space, u64::from(INTERVAL));
        let repeats = method.repeats() && space.system.can_be_recorded() && !space.scalars.is_shared();
        while !numbers.is_empty() {
            let is_whole = numbers.start.is_multiple_of(interval) && numbers.start + interval <= numbers.end;
            if !(repeats && is_whole && numbers.end > WORTH_RECORDING) {
                method.step(space, numbers.start)?;
                numbers.start += 1;
                continue;
            }
            let recording = match recording {
                Some(recording) => recording,
                None => recording
                    .insert(space.record(|space| (0..interval).try_for_each(|number| method.step(space, number)))?),
            };
            space.scalars.settle()?;
            recording.run(&space.system.queue)?;
            numbers.start += interval;
        }
        Ok(())
    }

    /// Checks where a cycle ended, and falls back on its most promising iterate if the cycle went astray after that.
    async fn conclude(&mut self, ending: &Ending) -> Result<Check> {
        let is_cut_short = ending.diverged || ending.cancelled || self.iterations >= self.settings.iterations;
        // While one restart after another gains what it promised, x's rounding need not be measured each time.
        let expected = BORNE_OUT * ending.look.estimate() * ending.start;
        let is_routine = ending.look.running && !is_cut_short && !self.space.system.scales_rows();
        let noise = self.best.noise.plain;
        if is_routine && expected < self.best.residual.plain && noise > 0.0 && noise < FAR_BELOW * expected {
            let check = self.gauge.check(&mut self.space, Some(self.best.noise)).await?;
            if check.residual.plain <= expected && self.tolerance.plain_factor(check.residual) < 1.0 {
                return self.keep_if_best(check);
            }
        }
        let last = self.check().await?;
        if self.has_corrected(ending, &last) {
            return Ok(last);
        }
        let went_astray = !ending.look.reached && (is_cut_short || !ending.look.running) || !last.is_finite();
        let promised = ending.promise.map_or(f64::INFINITY, |promise| promise * ending.start);
        let is_ahead = !last.is_finite() || promised < self.size(last.residual);
        let is_wanted = (went_astray || self.size(last.noise) > promised) && is_ahead && !self.tolerance.is_met(&last);
        let Some(kept) = self.promising.as_ref().filter(|_| is_wanted && ending.promise.is_some()) else {
            return Ok(last);
        };
        self.space.system.queue.copy(kept, &mut self.gauge.x)?;
        self.check().await
    }

    async fn check(&mut self) -> Result<Check> {
        let check = self.gauge.check(&mut self.space, None).await?;
        self.keep_if_best(check)
    }

    /// Keeps x if this check of it is the best so far.
    fn keep_if_best(&mut self, check: Check) -> Result<Check> {
        let epsilon = S::TYPE.epsilon();
        if check.is_finite() && check.noise.plain / epsilon > check.residual.plain.max(1.0) / epsilon.cbrt() {
            self.swelling = self.swelling.max(self.size(check.noise));
        }
        // A residual below its x's rounding is luck.
        let doubt = |check: &Check| self.size(check.residual) + self.size(check.noise);
        let is_success = self.settings.is_fixed || self.tolerance.is_met(&check);
        if check.is_finite()
            && (is_success || (doubt(&check) < doubt(&self.best) && !self.tolerance.is_met(&self.best)))
        {
            self.space.system.queue.copy(&self.gauge.x, &mut self.best_x)?;
            (self.best, self.has_left_best) = (check, false);
        }
        Ok(check)
    }

    fn finish(mut self, stop: Stop) -> Result<Report> {
        if !matches!(stop, Stop::Converged | Stop::Completed) {
            self.space.system.queue.copy(&self.best_x, &mut self.gauge.x)?;
        }
        let report = |stop| Report { iterations: self.iterations, relative_residual: self.best.residual.plain, stop };
        match stop {
            Stop::Converged | Stop::Completed => Ok(report(stop)),
            _ if self.tolerance.is_met(&self.best) => Ok(report(Stop::Converged)),
            _ => {
                let [residual, noise] = [self.best.residual, self.best.noise].map(|sizes| self.size(sizes));
                let evidence = Evidence { residual, noise, swelling: self.swelling, x_exponent: self.gauge.of_x };
                Err(explain::<S>(report(stop), &evidence, &self.settings))
            }
        }
    }
}
