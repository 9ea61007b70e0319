//! Device memory that is reused, since both allocating and freeing it stall the device.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use super::context::Context;
use super::lease::Lease;
use super::raw::Address;
use crate::base::error::{ErrorKind, Result};

/// Idle blocks are kept up to this count, and up to this fraction of the device's memory.
const MAX_IDLE: usize = 256;
const IDLE_FRACTION: u64 = 16;

/// Whatever reuses a block is enqueued on the same stream as its last use, so it needs no wait.
pub(super) struct Pool {
    context: Arc<Context>,
    /// Addresses and sizes, oldest first.
    idle: Mutex<VecDeque<(Address, u64)>>,
    idle_limit: u64,
}

pub(super) struct Block {
    /// Absent if the memory is someone else's.
    pool: Option<Arc<Pool>>,
    /// Present if it is.
    pub lease: Option<Arc<Lease>>,
    pub address: Address,
    bytes: u64,
}

impl Pool {
    pub fn new(context: Arc<Context>, device_bytes: u64) -> Arc<Self> {
        Arc::new(Self { context, idle: Mutex::default(), idle_limit: device_bytes / IDLE_FRACTION })
    }

    pub fn zeroed(self: &Arc<Self>, bytes: u64) -> Result<Block> {
        let reused = {
            let mut idle = self.idle.lock();
            idle.iter().rposition(|block| block.1 == bytes).and_then(|index| idle.remove(index))
        };
        let address = reused.map_or_else(|| self.making_room(|| self.allocate(bytes)), |block| Ok(block.0))?;
        let block = Block { pool: Some(Arc::clone(self)), lease: None, address, bytes };
        // SAFETY: the block has that size.
        self.context.call("clearing memory", |api, stream| unsafe {
            (api.set_bytes)(block.address, 0, bytes as usize, stream)
        })?;
        Ok(block)
    }

    /// If `attempt` runs out of memory, frees the idle blocks and makes it once more.
    pub fn making_room<T>(&self, attempt: impl Fn() -> Result<T>) -> Result<T> {
        match attempt() {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => {
                self.trim(0, 0);
                attempt()
            }
            other => other,
        }
    }

    fn allocate(&self, bytes: u64) -> Result<Address> {
        let mut address = 0;
        // SAFETY: it fills one address.
        self.context.call(&format!("allocating {bytes} bytes"), |api, _| unsafe {
            (api.allocate)(&mut address, bytes as usize)
        })?;
        Ok(address)
    }

    /// Frees the oldest idle blocks until at most `count` of at most `bytes` in all are left.
    fn trim(&self, count: usize, bytes: u64) {
        let mut idle = self.idle.lock();
        let mut total = 0;
        let fits = |block: &&(Address, u64)| {
            total += block.1;
            total <= bytes
        };
        let surplus = idle.len() - idle.iter().rev().take(count).take_while(fits).count();
        let freed: Vec<_> = idle.drain(..surplus).collect();
        drop(idle);
        for (address, _) in freed {
            // SAFETY: no `Block` has this address, and `release` waits for its last use.
            self.context.release(|api| unsafe { (api.free)(address) });
        }
    }
}

impl Block {
    pub fn foreign(address: Address, bytes: u64, lease: Arc<Lease>) -> Self {
        Self { pool: None, lease: Some(lease), address, bytes }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let Some(pool) = &self.pool else { return };
        let mut idle = pool.idle.lock();
        idle.push_back((self.address, self.bytes));
        let is_full = idle.len() > MAX_IDLE || idle.iter().map(|block| block.1).sum::<u64>() > pool.idle_limit;
        drop(idle);
        // By half, so that the stall is rare.
        if is_full {
            pool.trim(MAX_IDLE / 2, pool.idle_limit / 2);
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.trim(0, 0);
    }
}
