//! Spends a report's time: on the suite first, and what is left on the benchmarks.

use std::collections::{HashMap, VecDeque};
use std::mem::take;
use std::time::Duration;

use web_time::Instant;

use super::benchmarks::{BENCHMARKS, TOP};
use super::findings::{Findings, Remark, Row};
use super::sizing::{self, Step};
use super::task::{Outcome, Task};
use super::worker::{Event, Link, Worker};
use crate::tools::suite::{self, Level};

/// The parts of the time after which no case is started, and after which those that still run are stopped.
const SUITE_STARTS: f64 = 0.55;
const SUITE_ENDS: f64 = 0.62;

/// A GPU's clocks take about this long to rise.
const LONGEST_TIMING: Duration = Duration::from_secs(1);

/// What a run is doing.
pub enum Progress<'a> {
    /// The suite or the timings begin, and have this many steps.
    Part(&'static str, usize),
    /// This step is over, and that has been found so far.
    Step(&'a str, &'a Findings),
}

/// How to run a report.
pub struct Schedule<'a> {
    /// The names of the cases to run, from [`cases_in_turn`].
    pub cases: Vec<String>,
    /// For everything.
    pub time: Duration,
    /// The most of that for the benchmarks. Zero leaves them out.
    pub timing: Duration,
    /// How many cases run at once.
    pub threads: usize,
    /// Hears of each step.
    pub progress: &'a dyn Fn(Progress),
}

fn remark(subject: impl Into<String>, text: impl Into<String>) -> Remark {
    Remark { subject: subject.into(), text: text.into() }
}

fn unfinished<L>(subject: String, worker: &Worker<L>) -> Remark {
    let end = if worker.was_stopped { "the run was stopped" } else { "its time ended" };
    remark(subject, format!("it was still running when {end}"))
}

fn unbegun<L>(subject: String, worker: &Worker<L>) -> Remark {
    remark(subject, if worker.was_stopped { "the run was stopped" } else { "there was no time left" })
}

/// The quick cases, from each routine in turn, so that a run which is cut short has tried them all.
pub fn cases_in_turn() -> Vec<String> {
    let (cases, mut seen) = (suite::cases(Level::Quick), HashMap::new());
    let mut ranked = Vec::new();
    for case in &cases {
        let turn = seen.entry(case.id().split('/').next()).and_modify(|turn| *turn += 1).or_insert(0);
        ranked.push((*turn, case.id().to_owned()));
    }
    ranked.sort_by_key(|case| case.0);
    ranked.into_iter().map(|case| case.1).collect()
}

impl Schedule<'_> {
    /// Runs the suite and the benchmarks. Whatever goes wrong is among the findings.
    pub async fn run(&self, link: impl Link) -> Findings {
        let (start, mut worker, mut found) = (Instant::now(), Worker::new(link), Findings::default());
        self.check(start, &mut worker, &mut found).await;
        if !self.timing.is_zero() {
            (self.progress)(Progress::Part("Timing", BENCHMARKS.len()));
            let end = (start + self.time).min(Instant::now() + self.timing);
            for (index, benchmark) in BENCHMARKS.iter().enumerate() {
                self.climb(index, end, &mut worker, &mut found).await;
                (self.progress)(Progress::Step(benchmark.name, &found));
            }
        }
        Findings {
            kernels: take(&mut worker.kernels),
            messages: take(&mut worker.messages),
            elapsed: start.elapsed(),
            ..found
        }
    }

    async fn check(&self, start: Instant, worker: &mut Worker<impl Link>, found: &mut Findings) {
        (self.progress)(Progress::Part("Checking", self.cases.len()));
        let [last_start, end] = [SUITE_STARTS, SUITE_ENDS].map(|part| start + self.time.mul_f64(part));
        let (mut waiting, mut running) = (VecDeque::from(self.cases.clone()), Vec::new());
        // The cases that ran together when a worker died are run again one by one, to find which of them kills it.
        let mut suspects = 0usize;
        loop {
            while running.len() < if suspects > 0 { 1 } else { self.threads }
                && Instant::now() < last_start
                && let Some(id) = waiting.pop_front()
            {
                worker.send(&Task::Case(id.clone()));
                running.push(id);
            }
            if running.is_empty() {
                break;
            }
            let (id, outcome) = match worker.next(end).await {
                Event::Done(Task::Case(id), outcome) => (id, outcome),
                Event::Done(..) => continue,
                Event::Died(why) if running.len() == 1 => (running.remove(0), Outcome::Failed(why)),
                Event::Died(why) => {
                    found.failures.push(remark(format!("one of {}", running.join(", ")), why));
                    suspects = running.len();
                    running.drain(..).for_each(|id| waiting.push_front(id));
                    continue;
                }
                Event::Late => break,
            };
            suspects = suspects.saturating_sub(1);
            running.retain(|other| *other != id);
            match outcome {
                Outcome::Passed | Outcome::Timed(_) => found.counts.passed += 1,
                Outcome::Unsupported(why) => {
                    found.counts.unsupported += 1;
                    found.unsupported.push(remark(&id, why));
                }
                Outcome::Failed(why) => {
                    found.counts.failed += 1;
                    found.failures.push(remark(&id, why));
                }
            }
            (self.progress)(Progress::Step(&id, found));
        }
        found.counts.left_out = running.len() + waiting.len();
        found.left_out.extend(running.into_iter().map(|id| unfinished(id, worker)));
        found.left_out.extend(waiting.into_iter().map(|id| unbegun(id, worker)));
    }

    /// Times one benchmark at the largest size that its share of the time allows.
    async fn climb(&self, index: usize, end: Instant, worker: &mut Worker<impl Link>, found: &mut Findings) {
        let benchmark = &BENCHMARKS[index];
        // One share is kept back, for estimates that were too short.
        let share = || end.saturating_duration_since(Instant::now()) / (BENCHMARKS.len() - index + 1) as u32;
        let duration = LONGEST_TIMING.min(share() / 6);
        let (mut step, mut own_end, mut best, mut was_refused) = (Step::Probe(0), None, None, false);
        loop {
            let (rung, duration_now) = match step {
                Step::Probe(rung) => (rung, Duration::ZERO),
                Step::Final(rung) => (rung, duration),
            };
            let title = benchmark.title(rung);
            if worker.was_stopped || Instant::now() >= end {
                found.left_out.push(unbegun(benchmark.title(TOP), worker));
                break;
            }
            worker.send(&Task::Timing { benchmark: index, rung, duration: duration_now });
            // Room for a slow compiler, but a hang must leave time for the others.
            match worker.next(end.min(Instant::now() + (3 * share()).max(self.time / 8))).await {
                Event::Done(_, Outcome::Timed(figures)) => {
                    let Row { figures, .. } = best.insert(Row { benchmark, rung, figures });
                    if step == Step::Final(rung) {
                        if rung < TOP && !was_refused {
                            found.left_out.push(remark(benchmark.title(TOP), "it would have taken too long"));
                        }
                        break;
                    }
                    // The first probe is mostly compiling, so the share starts after it. Sizes go up in large steps,
                    // and so leave much of their time unused.
                    let own_end = *own_end.get_or_insert_with(|| Instant::now() + share() * 4 / 3);
                    let left = own_end.saturating_duration_since(Instant::now());
                    step = sizing::next(benchmark, rung, figures, left.as_secs_f64(), duration.as_secs_f64());
                    continue;
                }
                Event::Done(_, Outcome::Unsupported(why)) => {
                    found.unsupported.push(remark(title, why));
                    // A size that has run is worth its full timing.
                    if let Some(row) = best.as_ref().filter(|row| row.rung < rung) {
                        (step, was_refused) = (Step::Final(row.rung), true);
                        continue;
                    }
                }
                Event::Done(_, Outcome::Failed(why)) | Event::Died(why) => found.failures.push(remark(title, why)),
                Event::Done(_, Outcome::Passed) => found.failures.push(remark(title, "the worker gave no time")),
                Event::Late => found.left_out.push(unfinished(title, worker)),
            }
            break;
        }
        if let Some(Row { rung, figures, .. }) = &best
            && let Some(Err(why)) = &figures.vendor
        {
            found.failures.push(remark(format!("{} by the vendor's library", benchmark.title(*rung)), why));
        }
        found.rows.extend(best);
    }
}
