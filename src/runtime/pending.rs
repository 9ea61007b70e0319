//! A result on its way to the host.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_util::future::{BoxFuture, MaybeDone};

use crate::backend::patience::{self, Patience};
use crate::base::error::{Result, error};

/// Something the device has yet to deliver. Call [`wait`](Self::wait), or `.await` it on any executor.
///
/// The work is already enqueued, and runs whether or not anyone waits. The exceptions are iterative solves and
/// sparse set-ups, which enqueue their next steps as this is waited on, awaited or asked [`is_ready`](Self::is_ready).
#[must_use = "the result and any error arrive only through `.wait()` or `.await`"]
pub struct Pending<'a, T>(MaybeDone<BoxFuture<'a, Result<T>>>);

impl<'a, T> Pending<'a, T> {
    /// Runs `routine` up to its first wait for the device now, and on from there as this is waited on.
    pub(crate) fn new(routine: impl Future<Output = Result<T>> + Send + 'a) -> Self {
        let mut pending = Self(MaybeDone::Future(Box::pin(routine)));
        pending.advance(Patience::Stop);
        pending
    }

    pub(crate) fn ready(result: Result<T>) -> Self {
        Self(MaybeDone::Done(result))
    }

    /// Delivers an error from enqueueing through the same channel as an error from running.
    pub(crate) fn start(enqueue: impl FnOnce() -> Result<Self>) -> Self {
        enqueue().unwrap_or_else(|error| Self::ready(Err(error)))
    }

    /// Whether the routine has ended.
    fn advance(&mut self, patience: Patience) -> bool {
        matches!(self.0, MaybeDone::Gone) || patience.poll(Pin::new(&mut self.0)).is_ready()
    }

    /// Whether [`wait`](Self::wait) would return without blocking. It never blocks itself.
    pub fn is_ready(&mut self) -> bool {
        self.advance(Patience::Peek)
    }

    /// Blocks until the result is here.
    ///
    /// # Errors
    /// Whatever the call that made this documents, or `DeviceLost`. On wasm32, where no thread may block,
    /// `Unsupported` if the result is not ready.
    pub fn wait(self) -> Result<T> {
        patience::block_on(self)
    }
}

impl<'a, T: Send + 'a> Pending<'a, T> {
    /// Works on the result, on the thread that waits for it.
    pub(crate) fn and_then<U>(self, next: impl FnOnce(T) -> Result<U> + Send + 'a) -> Pending<'a, U> {
        Pending::new(async { next(self.await?) })
    }

    /// Puts `place: ` before the message of any error.
    pub(crate) fn within(self, place: &'static str) -> Self {
        Self::new(async move { self.await.map_err(|error| error.within(place)) })
    }
}

impl<T> Future for Pending<'_, T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        if let MaybeDone::Future(_) = self.0 {
            ready!(Pin::new(&mut self.0).poll(context));
        }
        let spent = || Err(error!(InvalidArgument, "a Pending was polled after it had finished"));
        Poll::Ready(Pin::new(&mut self.0).take_output().unwrap_or_else(spent))
    }
}

impl<T> fmt::Debug for Pending<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pending").finish_non_exhaustive()
    }
}
