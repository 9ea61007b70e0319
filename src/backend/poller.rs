//! Fences as futures.
//!
//! A native driver reports completion only to a thread that asks, and an executor's must not block. So the first await
//! that finds a device busy starts one thread, which serves that device for as long as it or any of its futures lives.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Waker};
use std::thread;

use parking_lot::Mutex;

use super::fence::Fence;
use super::patience::Patience;
use crate::base::error::Result;

/// Wakes the tasks that await one device's fences.
#[derive(Clone, Default)]
pub(crate) struct Poller(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    made: u64,
    /// In the queue's order, awaited or not. The thread always blocks on the first, since a wait for a later one
    /// could not be broken off when someone awaits an earlier one.
    fences: BTreeMap<u64, Arc<dyn Fence>>,
    wakers: BTreeMap<u64, Waker>,
    /// Tells the thread that there is a waker. Dropping it ends the thread.
    bell: Option<SyncSender<()>>,
}

/// Resolves when the device has passed a fence.
pub(crate) struct Arrival {
    poller: Poller,
    number: u64,
    fence: Arc<dyn Fence>,
}

impl Poller {
    /// For the fence that was just made.
    pub fn arrival(&self, fence: Arc<dyn Fence>) -> Arrival {
        let mut state = self.0.lock();
        let number = state.made;
        state.made += 1;
        state.fences.insert(number, Arc::clone(&fence));
        Arrival { poller: self.clone(), number, fence }
    }

    /// Has `waker` woken at this fence, unless the thread is past it already.
    fn wake_at(&self, number: u64, waker: &Waker) -> Poll<()> {
        let mut state = self.0.lock();
        if !state.fences.contains_key(&number) {
            return Poll::Ready(());
        }
        let replaced = state.wakers.insert(number, waker.clone());
        if state.bell.is_none() {
            let ((bell, rings), shared) = (mpsc::sync_channel(1), Arc::downgrade(&self.0));
            let thread = thread::Builder::new().name("wavelin-poller".into());
            state.bell = thread.spawn(move || serve(&shared, rings)).ok().map(|_| bell);
        }
        // A full channel has a ring in it already.
        let is_served = state.bell.as_ref().map(|bell| bell.try_send(())).is_some();
        // In this order, since dropping a waker may drop a task, and its `Arrival` with it.
        drop(state);
        drop(replaced);
        if !is_served {
            // With no thread to be had, the task must ask again.
            waker.wake_by_ref();
        }
        Poll::Pending
    }
}

impl State {
    /// The caller drops these after it has let go of the lock.
    fn remove(&mut self, number: u64) -> (Option<Arc<dyn Fence>>, Option<Waker>) {
        (self.fences.remove(&number), self.wakers.remove(&number))
    }
}

fn serve(shared: &Weak<Mutex<State>>, rings: Receiver<()>) {
    let next = || {
        let shared = shared.upgrade()?;
        let state = shared.lock();
        let (&number, fence) = state.fences.first_key_value().filter(|_| !state.wakers.is_empty())?;
        Some((number, Arc::clone(fence)))
    };
    for () in rings {
        while let Some((number, fence)) = next() {
            // The task's own wait sees a failure again.
            let _ = fence.wait();
            let (kept, waker) = shared.upgrade().map_or((None, None), |shared| shared.lock().remove(number));
            // A fence holds its device, which must not be left to close on this thread while the process ends.
            drop((fence, kept));
            waker.into_iter().for_each(Waker::wake);
        }
    }
}

impl Future for Arrival {
    type Output = Result<()>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        let reached = || if self.fence.is_reached() { Poll::Ready(()) } else { Poll::Pending };
        let passed = match (Patience::of(context), self.fence.signal()) {
            (Some(Patience::Stop), _) => Poll::Pending,
            (Some(Patience::Block), None) => Poll::Ready(()),
            (Some(_), _) => reached(),
            (None, Some(signal)) => {
                // First, so that a wake-up cannot fall between the two.
                signal.register(context.waker());
                reached()
            }
            (None, None) if self.fence.is_reached() => Poll::Ready(()),
            (None, None) => self.poller.wake_at(self.number, context.waker()),
        };
        passed.map(|()| self.fence.wait())
    }
}

impl Drop for Arrival {
    fn drop(&mut self) {
        let removed = self.poller.0.lock().remove(self.number);
        drop(removed);
    }
}
