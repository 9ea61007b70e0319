//! What a report asks of its worker process, one JSON line each way, and how the worker answers.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;
use std::time::Duration;
use std::{process, thread};

use serde::{Deserialize, Serialize};

use super::benchmarks::{BENCHMARKS, Figures, TOP};
use crate::Device;
use crate::tools::suite::{self, Case, Checked, Fault, Level};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Task {
    Case(String),
    Timing { benchmark: usize, rung: u32, duration: Duration },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Outcome {
    Passed,
    Timed(Figures),
    Unsupported(String),
    Failed(String),
}

/// The fast kernels that have had their self-test.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Kernels {
    pub passed: BTreeSet<String>,
    /// Each with its reason.
    pub barred: BTreeSet<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Reply {
    pub task: Task,
    pub outcome: Outcome,
    #[serde(default)]
    pub kernels: Kernels,
}

/// Listing them takes a while, which a process that only times need not spend.
static CASES: LazyLock<Vec<Case>> = LazyLock::new(|| suite::cases(Level::Quick));

thread_local! {
    /// What this thread last panicked with, which the suite does not keep.
    static PANIC: Cell<Option<String>> = const { Cell::new(None) };
}

fn attempt(task: &Task, device: &Device) -> Checked<Outcome> {
    let unknown = || Fault::Failed(format!("this build has no {task:?}"));
    match task {
        Task::Case(id) => {
            let case = CASES.iter().find(|case| case.id() == id).ok_or_else(unknown)?;
            pollster::block_on(case.run(device, 0)).map(|()| Outcome::Passed)
        }
        &Task::Timing { benchmark, rung, duration } => {
            let benchmark = BENCHMARKS.get(benchmark).filter(|_| rung <= TOP).ok_or_else(unknown)?;
            benchmark.measure(device, rung, duration).map(Outcome::Timed)
        }
    }
}

fn answer(task: Task, device: &Device) -> io::Result<()> {
    let failed = |why| Outcome::Failed(Vec::from_iter([why].into_iter().chain(PANIC.take())).join("\n"));
    let outcome = match catch_unwind(AssertUnwindSafe(|| attempt(&task, device))) {
        Ok(Ok(outcome)) => outcome,
        Ok(Err(Fault::Unsupported(why))) => Outcome::Unsupported(why),
        Ok(Err(Fault::Failed(why))) => failed(why),
        Err(_) => failed("panicked".into()),
    };
    // A lost device would fail every later task, so those go to a new process.
    if let Outcome::Failed(why) = &outcome {
        device.queue().finish().wait().map_err(|lost| io::Error::other(format!("{why}\n{lost}")))?;
    }
    let tests = &device.queue().self_tests;
    let kernels =
        Kernels { passed: tests.passed().into_iter().collect(), barred: tests.barred().into_iter().collect() };
    // A driver may have left a line of its own unfinished.
    let line = format!("\n{}\n", serde_json::to_string(&Reply { task, outcome, kernels })?);
    io::stdout().write_all(line.as_bytes())
}

/// Does the tasks that arrive on standard input, each on a thread of its own, and ends the process when they stop.
pub fn serve(device: &Device) -> ! {
    let fail = |error: io::Error| -> ! {
        writeln!(io::stderr(), "error: {error}").ok();
        process::exit(1)
    };
    let print = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        PANIC.set(Some(info.to_string()));
        print(info);
    }));
    thread::scope(|scope| {
        for line in io::stdin().lines() {
            let task = line.and_then(|line| Ok(serde_json::from_str(&line)?)).unwrap_or_else(|error| fail(error));
            scope.spawn(move || answer(task, device).unwrap_or_else(|error| fail(error)));
        }
        // Nobody is left to wait for the tasks that still run.
        process::exit(0)
    })
}
