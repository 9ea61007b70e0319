//! Copies through pinned host memory, without which a driver would make the caller wait for the queue.

use std::collections::VecDeque;
use std::slice;
use std::sync::Arc;

use parking_lot::Mutex;

use super::context::{Context, Enqueued, Event, Shared};
use super::raw::{Address, Runtime, SUCCESS};
use crate::backend::{Download, Fence};
use crate::base::error::Result;

/// Pinning is slow, so blocks up to this size are kept. A larger write goes unstaged, and waits.
const MAX_KEPT: usize = 64 << 20;
const SMALLEST: usize = 4096;

/// A caller that never waits is held up at this many blocks, or bytes of them.
const MAX_BLOCKS: usize = 256;
const MAX_BYTES: usize = 256 << 20;

struct Pinned {
    context: Arc<Context>,
    start: Shared,
    bytes: usize,
}

impl Drop for Pinned {
    fn drop(&mut self) {
        // SAFETY: this is the block's last use, and `release` waits for any copy.
        self.context.release(|api| unsafe { (api.free_pinned)(self.start.0) });
    }
}

pub(super) struct Staging {
    context: Arc<Context>,
    /// Blocks with the end of their last copy, oldest first.
    used: Mutex<VecDeque<(Pinned, Arc<Event>)>>,
}

/// A block that goes back to the list, whether or not its download is ever looked at.
struct Loan {
    staging: Arc<Staging>,
    block: Option<(Pinned, Arc<Event>)>,
}

impl Drop for Loan {
    fn drop(&mut self) {
        let kept = self.block.take().filter(|block| block.0.bytes <= MAX_KEPT);
        self.staging.used.lock().extend(kept);
    }
}

impl Staging {
    pub fn new(context: Arc<Context>) -> Arc<Self> {
        Arc::new(Self { context, used: Mutex::default() })
    }

    /// A block of at least `len` bytes that no copy is using.
    fn block(&self, len: usize) -> Result<Pinned> {
        let bytes = if len <= MAX_KEPT { len.max(SMALLEST).next_power_of_two() } else { len };
        let mut used = self.used.lock();
        // The oldest of its size is the only one worth asking about.
        let oldest = used.iter().position(|block| block.0.bytes == bytes);
        let is_full = |used: &VecDeque<(Pinned, _)>| {
            used.len() >= MAX_BLOCKS || used.iter().map(|block| block.0.bytes).sum::<usize>() >= MAX_BYTES
        };
        if let Some((block, event)) =
            oldest.filter(|&i| is_full(&used) || used[i].1.is_reached()).and_then(|i| used.remove(i))
        {
            drop(used);
            return event.wait().map(|()| block);
        }
        while is_full(&used) {
            used.pop_front();
        }
        drop(used);
        // SAFETY: it fills one pointer.
        let start = self
            .context
            .create("pinning host memory", |api, start| unsafe { (api.allocate_pinned)(start, bytes, 0) })?;
        Ok(Pinned { context: Arc::clone(&self.context), start, bytes })
    }

    fn lend(self: &Arc<Self>, block: Pinned, event: Event) -> (Loan, Arc<Event>) {
        let event = Arc::new(event);
        (Loan { staging: Arc::clone(self), block: Some((block, Arc::clone(&event))) }, event)
    }

    /// # Safety
    /// `to` must have room for `bytes`.
    pub unsafe fn write(self: &Arc<Self>, to: Address, bytes: &[u8]) -> Result<()> {
        // Made first, so that running out of memory writes nothing.
        let event = Event::new(&self.context)?;
        if bytes.len() > MAX_KEPT {
            // SAFETY: the caller's promise, and the wait outlasts the copy.
            unsafe { self.context.copy_in(to, bytes) }?;
            let waited = event.record(Enqueued::Begun).and_then(|event| event.wait());
            return waited.inspect_err(|_| self.context.release(|_| SUCCESS));
        }
        let block = self.block(bytes.len())?;
        // SAFETY: the block is large enough and ours alone. It is not reused or freed before the copy has run.
        unsafe {
            block.start.0.cast::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            self.context.copy_in(to, slice::from_raw_parts(block.start.0.cast(), bytes.len()))?;
        }
        event.record(Enqueued::Begun).map(|event| drop(self.lend(block, event)))
    }

    /// Runs `first` once the read has all that it needs.
    ///
    /// # Safety
    /// `from` must have `len` bytes.
    pub unsafe fn read(
        self: &Arc<Self>,
        first: impl FnOnce() -> Result<Enqueued>,
        from: Address,
        len: usize,
    ) -> Result<Download> {
        let (block, event) = (self.block(len)?, Event::new(&self.context)?);
        let (start, progress) = (block.start, first()?);
        if len > 0 {
            // SAFETY: the caller's promise, and the block is large enough and ours alone.
            let copy = |api: &Runtime, stream| unsafe { (api.copy_out)(start.0, from, len, stream) };
            self.context.go_on(progress, "copying from the device", copy)?;
        }
        let (loan, event) = self.lend(block, event.record(progress)?);
        let fence = Arc::clone(&event);
        let copy_to = Box::new(move |out: &mut [u8]| {
            let (_loan, start) = (loan, start);
            event.wait()?;
            // SAFETY: the copy has run, and the loan keeps the block.
            out.copy_from_slice(unsafe { slice::from_raw_parts(start.0.cast(), len) });
            Ok(())
        });
        Ok(Download { fence, copy_to })
    }
}
