//! Awaiting a result, which must never hold up the executor's thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::{self, ThreadId};

use futures_util::future::poll_immediate;
use futures_util::task::AtomicWaker;

use crate::Result;
use crate::backend::Fence;
use crate::tools::suite::checked::{Checked, ensure, same};
use crate::tools::suite::harness::{Case, Trial};

pub(super) fn cases() -> Vec<Case> {
    vec![Case::quick("queue/await", awaited), Case::quick("queue/polling-never-blocks", never_blocks)]
}

async fn awaited(trial: &mut Trial<'_>) -> Checked {
    let q = trial.q;
    let x = q.full(1 << 20, 2.0f32)?;
    let sum = q.dot_host(&x, &x).await?;
    q.finish().await?;
    same(&sum, &[4.0 * (1 << 20) as f32])
}

/// A fence that is reached when the case says so, so that no outcome depends on time.
struct Gate {
    is_open: std::sync::OnceLock<()>,
    poller: ThreadId,
    has_blocked: AtomicBool,
    signal: Option<AtomicWaker>,
}

impl Fence for Gate {
    fn is_reached(&self) -> bool {
        self.is_open.get().is_some()
    }

    fn wait(&self) -> Result<()> {
        // The poller alone opens the gate, so its own wait would never end.
        if thread::current().id() == self.poller {
            self.has_blocked.fetch_or(!self.is_reached(), SeqCst);
        } else {
            self.is_open.wait();
        }
        Ok(())
    }

    fn signal(&self) -> Option<&AtomicWaker> {
        self.signal.as_ref()
    }
}

async fn never_blocks(trial: &mut Trial<'_>) -> Checked {
    let (poller, signal) = (thread::current().id(), (!trial.q.backend().can_block()).then(AtomicWaker::new));
    let gate = Arc::new(Gate { is_open: Default::default(), poller, has_blocked: false.into(), signal });
    let mut pending = trial.q.after(gate.clone(), || Ok(7));
    let mut is_early = pending.is_ready();
    for _ in 0..2 {
        is_early = is_early || poll_immediate(&mut pending).await.is_some();
    }
    gate.is_open.get_or_init(|| ());
    ensure!(!gate.has_blocked.load(SeqCst), "polling waited for the device");
    ensure!(!is_early, "the result came before the device had reached it");
    same(&[pending.await?], &[7])
}
