//! A buffer, and what must happen when its last owner lets go of it.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::bind_groups::BindGroups;
use super::idle::Idle;

/// A buffer that is destroyed when this is dropped. A browser would leave it to its collector of garbage, which does not
/// know how much of the device's memory it holds.
pub(super) struct Doomed(wgpu::Buffer);

impl Drop for Doomed {
    fn drop(&mut self) {
        self.0.destroy();
    }
}

/// Keeps buffers until the commands that name them are submitted.
pub(super) type Spent = Mutex<Vec<Doomed>>;

/// A buffer behind a `Memory`. wgpu frees it only when the work that uses it is seen to have run.
pub(super) struct Allocation {
    pub buffer: wgpu::Buffer,
    /// Counts the bytes that wait for that.
    pub retired: Arc<AtomicU64>,
    pub bind_groups: Weak<BindGroups>,
    /// Where it goes for reuse.
    pub idle: Mutex<Weak<Idle>>,
    /// Where it waits to be destroyed, if it must be. Once that is gone, no command can name it.
    pub spent: Mutex<Option<Weak<Spent>>>,
}

impl Allocation {
    /// Notes that the caller may hold the buffer too, so that it is neither reused nor destroyed.
    pub fn share(&self) {
        (*self.idle.lock(), *self.spent.lock()) = Default::default();
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let freed = self.idle.get_mut().upgrade().map_or(self.buffer.size(), |idle| idle.put(&self.buffer));
        self.retired.fetch_add(freed, Ordering::Relaxed);
        if let Some(spent) = self.spent.get_mut() {
            let doomed = Doomed(self.buffer.clone());
            spent.upgrade().inspect(|spent| spent.lock().push(doomed));
        }
        if self.buffer.usage().contains(wgpu::BufferUsages::STORAGE)
            && let Some(bind_groups) = self.bind_groups.upgrade()
        {
            bind_groups.forget(&self.buffer);
        }
    }
}
