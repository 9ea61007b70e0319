//! Polling a future with no executor.
//!
//! One `async` routine serves callers that await and callers that block. The waker tells a fence deep inside it which
//! kind is asking, so a caller that blocks does so in the driver, on its own thread.

use std::future::poll_fn;
use std::mem;
use std::pin::{Pin, pin};
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll, Wake, Waker};

use crate::base::error::{Result, error};

/// What a poll does at a fence.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Patience {
    /// Stops there even if it is reached, so that how far a call gets does not depend on timing.
    Stop,
    /// Passes it if it is reached.
    Peek,
    /// Waits for it.
    Block,
}

struct Unheard;

// Each waker needs an address of its own, which `Waker::noop` lacks.
#[allow(unknown_lints, clippy::manual_noop_waker)]
impl Wake for Unheard {
    fn wake(self: Arc<Self>) {}
}

static WAKERS: LazyLock<[Waker; 3]> = LazyLock::new(|| std::array::from_fn(|_| Arc::new(Unheard).into()));

impl Patience {
    /// `None` if an executor is polling, which wants to be woken.
    pub fn of(context: &Context) -> Option<Self> {
        let is_polling = |&patience: &Self| WAKERS[patience as usize].data() == context.waker().data();
        [Self::Block, Self::Stop, Self::Peek].into_iter().find(is_polling)
    }

    pub fn poll<F: Future>(self, future: Pin<&mut F>) -> Poll<F::Output> {
        future.poll(&mut Context::from_waker(&WAKERS[self as usize]))
    }
}

/// Runs `future` to its end on this thread. It may await fences, and wgpu's futures, which outside a browser are ready at once.
pub(crate) fn block_on<T>(future: impl Future<Output = Result<T>>) -> Result<T> {
    match Patience::Block.poll(pin!(future)) {
        Poll::Ready(result) => result,
        Poll::Pending => Err(error!(Unsupported, "the result is not ready, and no thread may block here; await it")),
    }
}

/// Gives other tasks a turn, unless the caller blocks.
pub(crate) async fn pause() {
    let mut has_paused = false;
    poll_fn(|context| {
        if mem::replace(&mut has_paused, true) || Patience::of(context) == Some(Patience::Block) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await
}
