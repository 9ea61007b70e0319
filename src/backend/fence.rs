//! How the host learns that the device has got somewhere.

use std::sync::Arc;

use futures_util::task::AtomicWaker;

use crate::base::error::Result;

/// A point in a queue.
pub(crate) trait Fence: Send + Sync {
    /// Whether `wait` would return at once, with success or not.
    fn is_reached(&self) -> bool;

    fn wait(&self) -> Result<()>;

    /// Where no thread may block, what the driver wakes on reaching the fence. `wait` is not called before that.
    fn signal(&self) -> Option<&AtomicWaker> {
        None
    }
}

/// Bytes on their way to the host.
pub(crate) struct Download {
    pub fence: Arc<dyn Fence>,
    /// Hands them over, once the fence has been waited for.
    pub copy_to: CopyOut,
}

pub(crate) type CopyOut = Box<dyn FnOnce(&mut [u8]) -> Result<()> + Send>;
