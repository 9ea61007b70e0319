//! The host's side of a solve: enqueue some steps, look at the device's scalars, and decide what is next.

use super::space::{Look, Method, Space};
use crate::element::{ElementType, Field};
use crate::error::{Error, Result};
use crate::pending::Pending;
use crate::report::{Progress, Report, Stop};

/// Steps between two looks. It is fixed, so that what is enqueued never depends on timing.
const INTERVAL: u64 = 10;

/// This many cycles in a row without progress end the solve.
const PATIENCE: u32 = 3;

/// What counts as progress on the best true residual so far, for a cycle that ran its whole length
/// and for one that ended early.
const FULL_CYCLE_GAIN: f64 = 0.999;
const EARLY_END_GAIN: f64 = 0.9;

pub(super) type Monitor<'a> = Box<dyn FnMut(Progress) + Send + 'a>;

pub(super) struct Limits {
    pub rtol: f64,
    pub iterations: u64,
    pub cycle: u64,
}

pub(super) struct Run<'a, S: Field> {
    space: Space<'a, S>,
    method: Box<dyn Method<S>>,
    limits: Limits,
    monitor: Option<Monitor<'a>>,
    /// In the cycles that have ended.
    iterations: u64,
    best: f64,
    fruitless: u32,
}

impl<'a, S: Field> Run<'a, S> {
    pub fn start(
        space: Space<'a, S>,
        method: Box<dyn Method<S>>,
        limits: Limits,
        monitor: Option<Monitor<'a>>,
    ) -> Result<Pending<'a, Report>> {
        Box::new(Self { space, method, limits, monitor, iterations: 0, best: f64::INFINITY, fruitless: 0 })
            .restart(None)
    }

    fn after_look(
        self: Box<Self>,
        next: impl FnOnce(Box<Self>, Look) -> Result<Pending<'a, Report>> + Send + 'a,
    ) -> Result<Pending<'a, Report>> {
        let look = self.space.scalars.look();
        Ok(look.then(|look| Pending::start(|| next(self, look?))))
    }

    /// `last` is how the cycle before ended.
    fn restart(mut self: Box<Self>, last: Option<Look>) -> Result<Pending<'a, Report>> {
        self.space.restart()?;
        self.after_look(move |mut run, look| match run.stop(look, last) {
            Some(stop) => Ok(Pending::ready(run.outcome(look.relative, stop))),
            None => run.method.begin(&mut run.space).and_then(|()| run.proceed(0)),
        })
    }

    /// `done` steps of this cycle have been enqueued.
    fn proceed(mut self: Box<Self>, done: u64) -> Result<Pending<'a, Report>> {
        let most = self.limits.cycle.min(self.limits.iterations - self.iterations);
        let end = most.min(done + INTERVAL);
        (done..end).try_for_each(|_| self.method.step(&mut self.space))?;
        self.after_look(move |mut run, look| {
            let progress = Progress { iterations: run.iterations + look.steps, estimate: look.estimate };
            run.monitor.iter_mut().for_each(|monitor| monitor(progress));
            if look.running && end < most {
                return run.proceed(end);
            }
            run.iterations = progress.iterations;
            run.method.end(&mut run.space)?;
            run.restart(Some(look))
        })
    }

    fn stop(&mut self, now: Look, last: Option<Look>) -> Option<Stop> {
        if !now.running {
            return Some(if now.converged { Stop::Converged } else { Stop::NotFinite });
        }
        let gain = if last.is_some_and(|last| last.running) { FULL_CYCLE_GAIN } else { EARLY_END_GAIN };
        self.fruitless = if now.relative < gain * self.best { 0 } else { self.fruitless + 1 };
        self.best = self.best.min(now.relative);
        match last {
            Some(last) if self.fruitless >= PATIENCE || last.steps == 0 => Some(match last {
                _ if last.reached || last.estimate < now.relative / 2.0 => Stop::Precision,
                Look { running: true, .. } => Stop::Stagnation,
                _ => Stop::Breakdown,
            }),
            _ => (self.iterations >= self.limits.iterations).then_some(Stop::IterationLimit),
        }
    }

    fn outcome(&self, relative_residual: f64, stop: Stop) -> Result<Report> {
        let report = Report { iterations: self.iterations, relative_residual, stop };
        let ty = S::TYPE;
        let cause = match stop {
            Stop::Converged => return Ok(report),
            Stop::IterationLimit => "that is the limit on iterations".into(),
            Stop::Precision => format!("rounding in {ty} keeps it from falling further"),
            Stop::Stagnation => "restarts no longer reduce it".into(),
            Stop::Breakdown => "the method met a zero divisor, so it may not suit this matrix".into(),
            Stop::NotFinite => format!("the matrix, b or x holds NaN or infinity, or {ty} overflowed"),
        };
        let wider = if ty.is_complex() { "c64, whose parts are f64" } else { "f64" };
        let advice = if ty.real() == ElementType::F32 { format!("; try {wider}") } else { String::new() };
        let (iterations, rtol) = (self.iterations, self.limits.rtol);
        let message = format!(
            "the relative residual is {relative_residual:.1e} after {iterations} iterations, not {rtol:e}: {cause}{advice}"
        );
        Err(Error::unsolved(report, message))
    }
}
