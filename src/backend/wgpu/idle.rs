//! Large buffers that are kept for reuse. A set-up makes and drops many, and a driver takes some milliseconds for each
//! block of memory that it hands out or takes back.

use std::collections::VecDeque;

use parking_lot::Mutex;

/// Smaller buffers come out of blocks that stay.
const SMALLEST: u64 = 1 << 20;

pub(super) const MAX_IDLE_BYTES: u64 = 512 << 20;

/// Oldest first. Whatever reuses one is enqueued after its last use, so it needs no wait.
pub(super) struct Idle {
    buffers: Mutex<VecDeque<wgpu::Buffer>>,
    limit: u64,
}

impl Idle {
    pub fn new(limit: u64) -> Self {
        Self { buffers: Mutex::default(), limit }
    }

    /// Its contents are unspecified.
    pub fn take(&self, bytes: u64) -> Option<wgpu::Buffer> {
        let mut buffers = self.buffers.lock();
        buffers.iter().rposition(|buffer| buffer.size() == bytes).and_then(|i| buffers.remove(i))
    }

    /// Gives the bytes that were let go of, which may be this buffer's.
    pub fn put(&self, buffer: &wgpu::Buffer) -> u64 {
        if !(SMALLEST..=self.limit / 2).contains(&buffer.size()) {
            return buffer.size();
        }
        self.buffers.lock().push_back(buffer.clone());
        self.trim(self.limit)
    }

    /// Lets go of the oldest until at most `bytes` are left, and gives the bytes of those.
    pub fn trim(&self, bytes: u64) -> u64 {
        let mut buffers = self.buffers.lock();
        let (all, mut freed) = (buffers.iter().map(wgpu::Buffer::size).sum::<u64>(), 0);
        while all - freed > bytes {
            freed += buffers.pop_front().map_or(all, |oldest| oldest.size());
        }
        freed
    }
}
