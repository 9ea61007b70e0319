//! What a report asks of its worker, one JSON line each way, and how the worker answers.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::panic::AssertUnwindSafe;
use std::sync::LazyLock;
use std::time::Duration;

use futures_util::FutureExt;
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

/// Listing them takes a while, which a worker that only times need not spend.
static CASES: LazyLock<Vec<Case>> = LazyLock::new(|| suite::cases(Level::Quick));

thread_local! {
    /// What this thread last panicked with, which the suite does not keep.
    pub(super) static PANIC: Cell<Option<String>> = const { Cell::new(None) };
}

async fn attempt(task: &Task, device: &Device) -> Checked<Outcome> {
    let unknown = || Fault::Failed(format!("this build has no {task:?}"));
    match task {
        Task::Case(id) => {
            let case = CASES.iter().find(|case| case.id() == id).ok_or_else(unknown)?;
            case.run(device, 0).await.map(|()| Outcome::Passed)
        }
        &Task::Timing { benchmark, rung, duration } => {
            let benchmark = BENCHMARKS.get(benchmark).filter(|_| rung <= TOP).ok_or_else(unknown)?;
            benchmark.measure(device, rung, duration).await.map(Outcome::Timed)
        }
    }
}

/// Does the task in `line`, and gives the line to reply with.
///
/// # Errors
/// Why the worker must end. A lost device would fail every later task, so those go to a new worker.
pub async fn answer(line: &str, device: &Device) -> Result<String, String> {
    let task = serde_json::from_str(line).map_err(|cause| cause.to_string())?;
    let failed = |why| Outcome::Failed(Vec::from_iter([why].into_iter().chain(PANIC.take())).join("\n"));
    let outcome = match AssertUnwindSafe(attempt(&task, device)).catch_unwind().await {
        Ok(Ok(outcome)) => outcome,
        Ok(Err(Fault::Unsupported(why))) => Outcome::Unsupported(why),
        Ok(Err(Fault::Failed(why))) => failed(why),
        Err(_) => failed("panicked".into()),
    };
    if let Outcome::Failed(why) = &outcome
        && let Err(lost) = device.queue().finish().await
    {
        return Err(if why.contains("the device was lost") { why.clone() } else { format!("{why}\n{lost}") });
    }
    let tests = &device.queue().self_tests;
    let kernels =
        Kernels { passed: tests.passed().into_iter().collect(), barred: tests.barred().into_iter().collect() };
    serde_json::to_string(&Reply { task, outcome, kernels }).map_err(|cause| cause.to_string())
}
