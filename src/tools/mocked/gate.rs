//! Fences that are reached only when a test says so.

use std::sync::Arc;
use std::thread::{self, ThreadId};

use futures_util::task::AtomicWaker;
use parking_lot::{Condvar, Mutex};

use crate::Result;
use crate::backend::Fence;

#[derive(Default)]
pub(super) struct Gate {
    pub can_block: bool,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// One for each fence.
    signals: Vec<Arc<AtomicWaker>>,
    reached: usize,
    /// The thread of each wait that has had to block.
    blocked: Vec<ThreadId>,
}

struct Held {
    gate: Arc<Gate>,
    number: usize,
    signal: Arc<AtomicWaker>,
}

impl Gate {
    pub fn new(can_block: bool) -> Arc<Self> {
        Arc::new(Self { can_block, ..Self::default() })
    }

    pub fn fence(self: &Arc<Self>) -> Arc<dyn Fence> {
        let (mut state, signal) = (self.state.lock(), Arc::default());
        state.signals.push(Arc::clone(&signal));
        Arc::new(Held { gate: Arc::clone(self), number: state.signals.len() - 1, signal })
    }

    /// Lets the device pass up to `count` more of the fences that have been made.
    pub fn pass(&self, count: usize) {
        let mut state = self.state.lock();
        state.reached = state.reached.saturating_add(count).min(state.signals.len());
        state.signals[..state.reached].iter().for_each(|signal| signal.wake());
        self.changed.notify_all();
    }

    /// The threads of the waits that have blocked, once there are `count`.
    pub fn blocked(&self, count: usize) -> Vec<ThreadId> {
        let mut state = self.state.lock();
        self.changed.wait_while(&mut state, |state| state.blocked.len() < count);
        state.blocked.clone()
    }
}

impl Fence for Held {
    fn is_reached(&self) -> bool {
        self.number < self.gate.state.lock().reached
    }

    fn wait(&self) -> Result<()> {
        let mut state = self.gate.state.lock();
        if self.number >= state.reached {
            assert!(self.gate.can_block, "a call blocked");
            state.blocked.push(thread::current().id());
            self.gate.changed.notify_all();
            self.gate.changed.wait_while(&mut state, |state| self.number >= state.reached);
        }
        Ok(())
    }

    fn signal(&self) -> Option<&AtomicWaker> {
        (!self.gate.can_block).then_some(&self.signal)
    }
}
