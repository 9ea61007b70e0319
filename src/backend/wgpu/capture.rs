//! Finds the first error that some wgpu calls cause, and leaves nothing behind for the thread that asked.
//!
//! wgpu keeps an entry for each thread that has ever opened an error scope, until the device is dropped. So a device
//! whose handler is ours opens no scopes, and any other opens them on a bounded number of threads.

use std::cell::Cell;
use std::mem::{self, ManuallyDrop};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, OnceLock};
use std::thread;

use parking_lot::Mutex;
use wgpu::{Error, ErrorFilter};

/// This many threads of a process open their own scopes. Later ones borrow a relay thread.
const MAX_SCOPED_THREADS: usize = 1024;

enum Listener {
    Absent,
    Waiting,
    Heard(Error),
}

// Neither has a destructor, so a device may be used while its thread ends.
thread_local! {
    static LISTENER: ManuallyDrop<Cell<Listener>> = const { ManuallyDrop::new(Cell::new(Listener::Absent)) };
    static OPENS_SCOPES: Cell<Option<bool>> = const { Cell::new(None) };
}

/// For a device whose handler of uncaptured errors calls [`deliver`]. wgpu runs it on the thread at fault.
pub(super) fn through_handler<T>(calls: impl FnOnce() -> T) -> (T, Option<Error>) {
    LISTENER.with(|listener| listener.set(Listener::Waiting));
    let value = calls();
    match LISTENER.with(|listener| listener.replace(Listener::Absent)) {
        Listener::Heard(error) => (value, Some(error)),
        _ => (value, None),
    }
}

/// Hands an error to this thread's [`through_handler`], or back if there is none.
pub(super) fn deliver(error: Error) -> Option<Error> {
    LISTENER.with(|listener| {
        match listener.replace(Listener::Absent) {
            Listener::Absent => return Some(error),
            Listener::Waiting => listener.set(Listener::Heard(error)),
            first => listener.set(first),
        }
        None
    })
}

/// For a device whose handler or scopes may be someone else's. A browser answers only later, and then to `late`.
pub(super) fn through_scopes<T: Send>(
    device: &wgpu::Device,
    calls: impl FnOnce() -> T + Send,
    late: &Arc<OnceLock<String>>,
) -> (T, Option<Error>) {
    static ASKED: AtomicUsize = AtomicUsize::new(0);
    let scoped = || {
        let scopes = [ErrorFilter::Validation, ErrorFilter::Internal, ErrorFilter::OutOfMemory]
            .map(|filter| device.push_error_scope(filter));
        let value = calls();
        // Exhausted memory comes first: it makes the calls after it invalid.
        (value, scopes.into_iter().rev().fold(None, |first, scope| first.or(close(scope, late))))
    };
    let is_own = OPENS_SCOPES.get().unwrap_or_else(|| ASKED.fetch_add(1, Ordering::Relaxed) < MAX_SCOPED_THREADS);
    OPENS_SCOPES.set(Some(is_own));
    if is_own { scoped() } else { relay(scoped) }
}

#[cfg(not(target_family = "wasm"))]
fn close(scope: wgpu::ErrorScopeGuard, _: &Arc<OnceLock<String>>) -> Option<Error> {
    futures_util::FutureExt::now_or_never(scope.pop()).flatten()
}

#[cfg(target_family = "wasm")]
fn close(scope: wgpu::ErrorScopeGuard, late: &Arc<OnceLock<String>>) -> Option<Error> {
    let (answer, late) = (scope.pop(), Arc::clone(late));
    wasm_bindgen_futures::spawn_local(async move { drop(answer.await.map(|error| late.set(error.to_string()))) });
    None
}

type Job<'a> = Box<dyn FnOnce() + Send + 'a>;

/// Runs `work` on a lasting thread, and waits. There are as many of those as callers at the busiest moment.
///
/// Callers hold locks, so this cannot be a pool that has a waiting thread take up other work, as rayon's does.
fn relay<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    static IDLE: Mutex<Vec<Sender<Job<'static>>>> = Mutex::new(Vec::new());
    let spawn = || {
        let (jobs, inbox) = mpsc::channel::<Job>();
        let thread = thread::Builder::new().name("wavelin-relay".into());
        thread.spawn(move || inbox.into_iter().for_each(|job| job())).ok().map(|_| jobs)
    };
    let idle = IDLE.lock().pop();
    let Some(jobs) = idle.or_else(spawn) else { return work() };
    let (answer, outcome) = mpsc::sync_channel(1);
    let job: Job = Box::new(move || drop(answer.send(catch_unwind(AssertUnwindSafe(work)))));
    // SAFETY: only the lifetime changes. `recv` below returns once `work` has been run or dropped, and not before.
    drop(jobs.send(unsafe { mem::transmute::<Job<'_>, Job<'static>>(job) }));
    let outcome = outcome.recv().expect("a relay thread runs every job");
    IDLE.lock().push(jobs);
    outcome.unwrap_or_else(|panic| resume_unwind(panic))
}
