//! What a queue collects while it is being recorded.

use std::sync::Arc;

use parking_lot::Mutex;

use super::stall::StallWatch;
use crate::backend::Prepared;
use crate::base::error::{Error, Result, error};
use crate::op::Op;

/// Runs before each replay, and refuses it by failing.
pub(super) type Check = Arc<dyn Fn() -> Result<()> + Send + Sync>;

pub(super) struct Call {
    pub prepared: Prepared<'static>,
    pub waiting: Option<Waiting>,
}

/// What goes with a call whose workgroups wait for each other.
pub(super) struct Waiting {
    pub stalls: Arc<StallWatch>,
    /// Not prepared, since they can be hundreds and few devices ever need them.
    pub wait_free: Vec<Op>,
}

#[derive(Default)]
pub(super) struct Contents {
    pub calls: Vec<Arc<Call>>,
    pub checks: Vec<Check>,
}

/// Once it has ended or has refused a call, it holds the reason that it takes no more.
pub(super) struct Tape(Mutex<Result<Contents>>);

impl Tape {
    pub fn new() -> Self {
        Self(Mutex::new(Ok(Contents::default())))
    }

    pub fn add(&self, add: impl FnOnce(&mut Contents)) -> Result<()> {
        self.0.lock().as_mut().map(add).map_err(|reason| Error::new(reason.kind(), reason.to_string()))
    }

    /// This spoils the tape. The refusal may go into a `Pending` that is dropped, and replays would then lack the call.
    pub fn refuse(&self, call: &str) -> Error {
        let refusal = || error!(InvalidArgument, "{call} cannot be recorded, since it needs the host");
        let mut contents = self.0.lock();
        if contents.is_ok() {
            *contents = Err(refusal());
        }
        refusal()
    }

    pub fn end(&self) -> Result<Contents> {
        std::mem::replace(&mut self.0.lock(), Err(error!(InvalidArgument, "this queue's recording has ended")))
    }
}
