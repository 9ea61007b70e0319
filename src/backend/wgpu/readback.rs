//! Buffers that bring bytes to the host. Small ones are reused, since solvers read a few scalars again and again.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::allocation::Allocation;
use super::fault::Context;
use crate::base::error::Result;

/// The size of each buffer that is reused, and how many may be idle.
const SMALL: u64 = 4096;
const MAX_IDLE: usize = 8;

pub(super) struct Readbacks {
    context: Context,
    idle: Mutex<Vec<Allocation>>,
}

pub(super) struct Readback {
    /// Absent only while it is dropped.
    allocation: Option<Allocation>,
    home: Weak<Readbacks>,
    has_arrived: AtomicBool,
}

impl Readbacks {
    pub fn new(context: Context) -> Arc<Self> {
        Arc::new(Self { context, idle: Mutex::default() })
    }

    /// An unmapped buffer of at least `bytes`, with unspecified contents.
    pub fn take(
        self: &Arc<Self>,
        bytes: u64,
        allocate: impl FnOnce(u64) -> Result<Allocation>,
    ) -> Result<Arc<Readback>> {
        let reused = if bytes <= SMALL { self.idle.lock().pop() } else { None };
        let allocation = Some(reused.map_or_else(|| allocate(bytes.max(SMALL)), Ok)?);
        Ok(Arc::new(Readback { allocation, home: Arc::downgrade(self), has_arrived: false.into() }))
    }
}

impl Readback {
    pub fn buffer(&self) -> &wgpu::Buffer {
        &self.allocation.as_ref().expect("it has not been dropped").buffer
    }

    /// Notes that it has been mapped, so the device is done with it. No other is reused.
    pub fn arrive(&self) {
        self.has_arrived.store(true, Ordering::Relaxed);
    }
}

impl Drop for Readback {
    fn drop(&mut self) {
        let reusable = self.allocation.take().filter(|it| *self.has_arrived.get_mut() && it.buffer.size() == SMALL);
        let (Some(allocation), Some(home)) = (reusable, self.home.upgrade()) else { return };
        if home.context.check().and_then(|()| home.context.catch(|_| allocation.buffer.unmap())).is_ok() {
            let mut idle = home.idle.lock();
            if idle.len() < MAX_IDLE {
                idle.push(allocation);
            }
        }
    }
}
