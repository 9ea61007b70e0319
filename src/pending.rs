//! A result on its way to the host.

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::{fmt, mem, thread};

use crate::backend::{Fence, lock};
use crate::error::{Result, error};

/// Something the device has yet to deliver. Call [`wait`](Self::wait), or `.await` it on any executor.
///
/// The work is already enqueued, and runs whether or not anyone waits.
#[must_use = "the result and any error arrive only through `.wait()` or `.await`"]
pub struct Pending<'a, T> {
    state: State<'a, T>,
    /// Whom the watching thread wakes, once there is one.
    waker: Option<Arc<Mutex<Waker>>>,
}

enum State<'a, T> {
    Ready(Result<T>),
    After(Arc<dyn Fence>, Box<dyn FnOnce() -> Result<T> + Send + 'a>),
}

impl<'a, T> Pending<'a, T> {
    pub(crate) fn ready(result: Result<T>) -> Self {
        Self { state: State::Ready(result), waker: None }
    }

    /// Runs `finish` on the waiting thread once the device has passed `fence`.
    pub(crate) fn after(fence: Arc<dyn Fence>, finish: impl FnOnce() -> Result<T> + Send + 'a) -> Self {
        Self { state: State::After(fence, Box::new(finish)), waker: None }
    }

    /// Delivers an error from enqueueing through the same channel as an error from running.
    pub(crate) fn start(enqueue: impl FnOnce() -> Result<Self>) -> Self {
        enqueue().unwrap_or_else(|error| Self::ready(Err(error)))
    }

    pub(crate) fn and_then<U>(self, next: impl FnOnce(T) -> Result<U> + Send + 'a) -> Pending<'a, U>
    where
        T: 'a,
    {
        match self.state {
            State::Ready(result) => Pending::ready(result.and_then(next)),
            State::After(fence, finish) => Pending::after(fence, || finish().and_then(next)),
        }
    }

    /// Whether [`wait`](Self::wait) would return without blocking.
    pub fn is_ready(&self) -> bool {
        match &self.state {
            State::Ready(_) => true,
            State::After(fence, _) => fence.is_reached(),
        }
    }

    /// Blocks until the result is here.
    ///
    /// # Errors
    /// Whatever the call that made this documents, or `DeviceLost`.
    pub fn wait(self) -> Result<T> {
        match self.state {
            State::Ready(result) => result,
            State::After(fence, finish) => fence.wait().and_then(|()| finish()),
        }
    }
}

// Nothing points into a `Pending`, whatever `T` is.
impl<T> Unpin for Pending<'_, T> {}

impl<T> Future for Pending<'_, T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        // The waker is stored before the fence is looked at, so a wake-up cannot fall between the two.
        if let Some(waker) = &self.waker {
            lock(waker).clone_from(context.waker());
        }
        if let State::After(fence, _) = &self.state
            && !fence.is_reached()
        {
            if self.waker.is_some() {
                return Poll::Pending;
            }
            // Drivers report completion only to a thread that asks, and the executor's must not block.
            let waker = Arc::new(Mutex::new(context.waker().clone()));
            let (fence, shared) = (Arc::clone(fence), Arc::clone(&waker));
            let watcher = thread::Builder::new().name("wavelin-wait".into()).spawn(move || {
                // A failure is seen again by the `wait` below.
                let _ = fence.wait();
                let waker = lock(&shared).clone();
                waker.wake();
            });
            if watcher.is_ok() {
                self.waker = Some(waker);
                return Poll::Pending;
            }
        }
        let spent = Self::ready(Err(error!(InvalidArgument, "a Pending was polled after it had finished")));
        Poll::Ready(mem::replace(&mut *self, spent).wait())
    }
}

impl<T> fmt::Debug for Pending<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pending").finish_non_exhaustive()
    }
}
