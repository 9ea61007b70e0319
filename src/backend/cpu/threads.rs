//! The backend's threads, and how an op shares its work among them.
//!
//! A rayon thread that waits takes up other tasks meanwhile. If one of those called wavelin, it would wait for a lock that
//! its own thread holds. So the backend has a pool of its own, which never runs a user's task, and a caller waits for it
//! by plain blocking.

use std::cell::Cell;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, mpsc};

use parking_lot::Mutex;
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::base::error::{Result, error};

/// The least work that is worth a task, in elements of a plain pass over a vector.
pub(super) const GRAIN: u64 = 1 << 14;

/// More tasks than threads let the others make up for one that starts late.
const TASKS_EACH: u64 = 16;

thread_local! {
    static IS_IN_POOL: Cell<bool> = const { Cell::new(false) };
}

static POOL: LazyLock<Option<ThreadPool>> = LazyLock::new(|| {
    if cfg!(target_family = "wasm") {
        return None;
    }
    // Given no count, rayon takes `RAYON_NUM_THREADS`, or else that of the cores.
    let start = |count| {
        let named = ThreadPoolBuilder::new().thread_name(|number| format!("wavelin-cpu-{number}"));
        named.num_threads(count).start_handler(|_| IS_IN_POOL.set(true)).build()
    };
    let all =
        start(0).inspect_err(|why| log::warn!("the CPU backend runs on one thread, since others cannot start: {why}"));
    all.or_else(|_| start(1)).ok()
});

/// Runs `work` where it may use rayon, and returns when it has ended.
///
/// # Errors
/// If no thread can start, and the caller is one of several in a rayon pool. `work` has then not run.
pub(super) fn in_pool(work: impl FnOnce() + Send + 'static) -> Result<()> {
    let Some(pool) = &*POOL else {
        return work_alone().map(|()| work());
    };
    // `install` would have a caller that is itself a rayon thread take up other tasks.
    let (sender, receiver) = mpsc::sync_channel(1);
    pool.spawn(move || drop(sender.send(catch_unwind(AssertUnwindSafe(work)))));
    receiver.recv().expect("the pool is never dropped").unwrap_or_else(|panic| resume_unwind(panic));
    Ok(())
}

/// Makes this thread a pool of one, as rayon itself does where there are no threads. Such a pool never waits.
fn work_alone() -> Result<()> {
    let is_in_a_pool = rayon::current_thread_index().is_some();
    if is_in_a_pool && rayon::current_num_threads() == 1 {
        return Ok(());
    }
    let alone = ThreadPoolBuilder::new().num_threads(1).use_current_thread().build();
    alone.map(std::mem::forget).map_err(|_| {
        error!(OutOfMemory, "the CPU backend needs a thread of its own to serve a rayon task, but none can start")
    })
}

/// The threads that the running op may use. A small call stays on its caller's.
fn count() -> u64 {
    if IS_IN_POOL.get() { rayon::current_num_threads() as u64 } else { 1 }
}

/// Gives `work` stretches of `0..items`, each item costing about `effort` in the units of [`GRAIN`].
///
/// The stretches depend on the count of threads, so no item's result may depend on its neighbours in one.
pub(super) fn share(items: u64, effort: u64, work: &(dyn Fn(Range<u64>) + Sync)) {
    let most = if count() == 1 { 1 } else { count() * TASKS_EACH };
    let tasks = (items.saturating_mul(effort) / GRAIN).min(items).min(most);
    if tasks <= 1 {
        return work(0..items);
    }
    let edge = |task: u64| (u128::from(items) * u128::from(task) / u128::from(tasks)) as u64;
    spread(tasks, &|task| work(edge(task)..edge(task + 1)));
}

/// The results of `0..tasks`, in order.
pub(super) fn gather<R: Send>(tasks: u64, work: &(dyn Fn(u64) -> R + Sync)) -> Vec<R> {
    if tasks <= 1 || count() == 1 {
        return (0..tasks).map(work).collect();
    }
    let results = Vec::from_iter((0..tasks).map(|_| Mutex::new(None)));
    spread(tasks, &|task| *results[task as usize].lock() = Some(work(task)));
    results.into_iter().map(|result| result.into_inner().expect("every task has run")).collect()
}

/// Runs each task once. A thread starts on the same stretch of them in every op, whose data its caches may still hold,
/// and then helps the others.
fn spread(tasks: u64, work: &(dyn Fn(u64) + Sync)) {
    let homes = count().min(tasks) as usize;
    let first = |home: usize| tasks * home as u64 / homes as u64;
    let next = Vec::from_iter((0..homes).map(|home| AtomicU64::new(first(home))));
    (0..homes).into_par_iter().with_max_len(1).for_each(|_| {
        let own = rayon::current_thread_index().unwrap_or(0);
        for home in (own..own + homes).map(|home| home % homes) {
            let taken = std::iter::repeat_with(|| next[home].fetch_add(1, Relaxed));
            taken.take_while(|&task| task < first(home + 1)).for_each(work);
        }
    });
}
