//! A result on its way to the host.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::{fmt, mem, thread};

use parking_lot::Mutex;

use crate::backend::Fence;
use crate::base::error::{Result, error};

/// Something the device has yet to deliver. Call [`wait`](Self::wait), or `.await` it on any executor.
///
/// The work is already enqueued, and runs whether or not anyone waits. The exception is an iterative
/// solve, which enqueues its next steps as this is waited on, awaited or asked [`is_ready`](Self::is_ready).
#[must_use = "the result and any error arrive only through `.wait()` or `.await`"]
pub struct Pending<'a, T> {
    state: State<'a, T>,
    /// Whom the thread that watches the present fence wakes, once there is one.
    waker: Option<Arc<Mutex<Waker>>>,
}

enum State<'a, T> {
    Ready(Result<T>),
    After(Arc<dyn Fence>, Box<dyn FnOnce(Result<()>) -> Pending<'a, T> + Send + 'a>),
}

impl<'a, T: 'a> Pending<'a, T> {
    pub(crate) fn ready(result: Result<T>) -> Self {
        Self { state: State::Ready(result), waker: None }
    }

    /// Runs `finish` on the waiting thread once the device has passed `fence`.
    pub(crate) fn after(fence: Arc<dyn Fence>, finish: impl FnOnce() -> Result<T> + Send + 'a) -> Self {
        let next = |waited: Result<()>| Self::ready(waited.and_then(|()| finish()));
        Self { state: State::After(fence, Box::new(next)), waker: None }
    }

    /// Delivers an error from enqueueing through the same channel as an error from running.
    pub(crate) fn start(enqueue: impl FnOnce() -> Result<Self>) -> Self {
        enqueue().unwrap_or_else(|error| Self::ready(Err(error)))
    }

    /// Goes on to another wait. A loop made of these uses no more stack than one.
    pub(crate) fn then<'b, U: 'b>(self, next: impl FnOnce(Result<T>) -> Pending<'b, U> + Send + 'b) -> Pending<'b, U>
    where
        'a: 'b,
    {
        match self.state {
            State::Ready(result) => next(result),
            State::After(fence, step) => {
                Pending { state: State::After(fence, Box::new(|waited| step(waited).then(next))), waker: None }
            }
        }
    }

    pub(crate) fn and_then<'b, U: 'b>(self, next: impl FnOnce(T) -> Result<U> + Send + 'b) -> Pending<'b, U>
    where
        'a: 'b,
    {
        self.then(|result| Pending::ready(result.and_then(next)))
    }

    /// Puts `place: ` before the message of any error.
    pub(crate) fn within(self, place: &'static str) -> Self {
        self.then(move |result| Self::ready(result.map_err(|error| error.within(place))))
    }
}

/// What an `async` routine waits for the device through, so that [`Pending::drive`] knows the fence.
#[derive(Clone, Default)]
pub(crate) struct Waits(Arc<Mutex<Wait>>);

#[derive(Default)]
struct Wait {
    asked: Option<Arc<dyn Fence>>,
    answer: Option<Result<()>>,
}

impl Waits {
    pub async fn on<T>(&self, mut pending: Pending<'static, T>) -> Result<T> {
        loop {
            match pending.state {
                State::Ready(result) => return result,
                State::After(fence, step) => {
                    self.0.lock().asked = Some(fence);
                    pending = step(poll_fn(|_| self.0.lock().answer.take().map_or(Poll::Pending, Poll::Ready)).await);
                }
            }
        }
    }
}

impl<'a, T: 'a> Pending<'a, T> {
    /// Runs `routine` up to its first wait now, and on from each wait as this is waited on. It awaits only `waits`.
    pub(crate) fn drive(waits: Waits, mut routine: Pin<Box<dyn Future<Output = Result<T>> + Send + 'a>>) -> Self {
        if let Poll::Ready(result) = routine.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            return Self::ready(result);
        }
        let fence = waits.0.lock().asked.take().expect("the routine stopped in `Waits::on`");
        let resume = |waited| {
            waits.0.lock().answer = Some(waited);
            Self::drive(waits, routine)
        };
        Self { state: State::After(fence, Box::new(resume)), waker: None }
    }
}

impl<T> Pending<'_, T> {
    /// Whether [`wait`](Self::wait) would return without blocking. It never blocks itself.
    pub fn is_ready(&mut self) -> bool {
        if matches!(&self.state, State::After(fence, _) if fence.is_reached()) {
            self.step();
        }
        matches!(self.state, State::Ready(_))
    }

    /// Blocks until the result is here.
    ///
    /// # Errors
    /// Whatever the call that made this documents, or `DeviceLost`.
    pub fn wait(mut self) -> Result<T> {
        loop {
            match self.state {
                State::Ready(result) => return result,
                State::After(fence, step) => self = step(fence.wait()),
            }
        }
    }

    fn take(&mut self) -> Self {
        let spent = State::Ready(Err(error!(InvalidArgument, "a Pending was polled after it had finished")));
        mem::replace(self, Self { state: spent, waker: None })
    }

    /// Waits for the present fence, if there is one, and runs what follows it.
    fn step(&mut self) {
        *self = match self.take().state {
            State::After(fence, step) => step(fence.wait()),
            state => Self { state, waker: None },
        };
    }
}

// Nothing points into a `Pending`, whatever `T` is.
impl<T> Unpin for Pending<'_, T> {}

impl<T> Future for Pending<'_, T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        // The waker is stored before the fence is looked at, so a wake-up cannot fall between the two.
        if let Some(waker) = &self.waker {
            waker.lock().clone_from(context.waker());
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
                // A failure is seen again by the `step` below.
                let _ = fence.wait();
                let waker = shared.lock().clone();
                waker.wake();
            });
            if watcher.is_ok() {
                self.waker = Some(waker);
                return Poll::Pending;
            }
        }
        self.step();
        if let State::After(..) = self.state {
            // Other tasks get a turn between two steps, so that a timeout can end a long solve.
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        Poll::Ready(self.take().wait())
    }
}

impl<T> fmt::Debug for Pending<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pending").finish_non_exhaustive()
    }
}
