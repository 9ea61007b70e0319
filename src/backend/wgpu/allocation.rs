//! A buffer, and what must happen when its last owner lets go of it.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::bind_groups::BindGroups;
use super::idle::Idle;

/// A buffer behind a `Memory`. wgpu frees it only when the work that uses it is seen to have run.
pub(super) struct Allocation {
    pub buffer: wgpu::Buffer,
    /// Counts the bytes that wait for that.
    pub retired: Arc<AtomicU64>,
    pub bind_groups: Weak<BindGroups>,
    /// Where it goes for reuse, unless the caller may hold it too.
    pub idle: Mutex<Weak<Idle>>,
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let freed = self.idle.get_mut().upgrade().map_or(self.buffer.size(), |idle| idle.put(&self.buffer));
        self.retired.fetch_add(freed, Ordering::Relaxed);
        if self.buffer.usage().contains(wgpu::BufferUsages::STORAGE)
            && let Some(bind_groups) = self.bind_groups.upgrade()
        {
            bind_groups.forget(&self.buffer);
        }
    }
}
