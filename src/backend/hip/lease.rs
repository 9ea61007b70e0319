//! How long the caller's own memory may be used.
//!
//! The caller may free it once its `Buffer` is gone. A recording can outlive that, so it must ask before each replay.

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use crate::base::error::{Result, require};

/// Whether the `Buffer` is still there.
pub(super) struct Lease(Mutex<bool>);

/// What that `Buffer` holds. Dropping it ends the lease.
pub(crate) struct Tenant(pub(super) Arc<Lease>);

impl Tenant {
    pub(super) fn new() -> Self {
        Self(Arc::new(Lease(Mutex::new(true))))
    }
}

impl Drop for Tenant {
    fn drop(&mut self) {
        *self.0.0.lock() = false;
    }
}

impl Lease {
    /// Keeps the lease from ending while work is enqueued, so that a wait which follows its end covers that work.
    pub fn hold(&self) -> Result<MutexGuard<'_, bool>> {
        let is_current = self.0.lock();
        require!(*is_current, "it uses an adopted pointer whose Buffer has been dropped");
        Ok(is_current)
    }
}
