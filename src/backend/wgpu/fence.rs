//! Points in a wgpu queue that can be waited for.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use futures_util::task::AtomicWaker;

use super::fault::Context;
use super::readback::Readback;
use super::stamp::{TALLY_BYTES, Tally};
use crate::backend::Fence;
use crate::base::error::Result;

/// Says that the device is past a submission, which frees its memory, and not that it ran.
pub(super) struct Submission {
    context: Context,
    /// A browser gives none.
    index: Option<wgpu::SubmissionIndex>,
    done: Arc<AtomicBool>,
}

impl Submission {
    /// For the submission that was just made.
    pub fn new(context: &Context, index: Option<wgpu::SubmissionIndex>) -> Arc<Self> {
        let done = Arc::new(AtomicBool::new(false));
        let on_done = Arc::clone(&done);
        context.queue.on_submitted_work_done(move || on_done.store(true, Ordering::Release));
        Arc::new(Self { context: context.clone(), index, done })
    }

    fn block(&self) -> Result<()> {
        self.context.poll(wgpu::PollType::Wait { submission_index: self.index.clone(), timeout: None })
    }

    /// Keeps the caller from running further ahead than this. Where no thread may block, the caller's awaits must.
    pub fn hold_up(&self) -> Result<()> {
        // Another thread's poll may have taken the callback and not run it yet.
        while self.context.can_block && !self.done.load(Ordering::Acquire) {
            self.block()?;
        }
        self.context.check()
    }
}

/// A submission that ends in a buffer becoming readable.
struct Mapping {
    submission: Arc<Submission>,
    outcome: OnceLock<Result<(), wgpu::BufferAsyncError>>,
}

impl Mapping {
    fn new(submission: Arc<Submission>, buffer: &wgpu::Buffer, signal: Option<Arc<AtomicWaker>>) -> Result<Arc<Self>> {
        let mapping = Arc::new(Self { submission, outcome: OnceLock::new() });
        let on_mapped = Arc::downgrade(&mapping);
        let note = move |outcome| {
            _ = on_mapped.upgrade().map(|mapping| mapping.outcome.set(outcome));
            signal.inspect(|signal| signal.wake());
        };
        let context = &mapping.submission.context;
        context.catch(|_| buffer.map_async(wgpu::MapMode::Read, .., note)).map_err(|cause| context.lose(cause))?;
        Ok(mapping)
    }
}

impl Fence for Mapping {
    fn is_reached(&self) -> bool {
        self.submission.context.poll(wgpu::PollType::Poll).is_err() || self.outcome.get().is_some()
    }

    fn wait(&self) -> Result<()> {
        loop {
            match self.outcome.get() {
                Some(Ok(())) => return self.submission.context.check(),
                Some(Err(cause)) => return Err(self.submission.context.lose(cause)),
                None => self.submission.block()?,
            }
        }
    }
}

/// Says that a submission and all before it really ran, by the tally that the device left at the end of a buffer.
pub(super) struct Receipt {
    context: Context,
    readback: Arc<Readback>,
    expected: Tally,
    mappings: Vec<Arc<Mapping>>,
    is_right: OnceLock<bool>,
    signal: Option<Arc<AtomicWaker>>,
}

impl Receipt {
    /// `other` is one more buffer that must have become readable.
    pub fn new(
        submission: &Arc<Submission>,
        readback: Arc<Readback>,
        expected: Tally,
        other: Option<&wgpu::Buffer>,
    ) -> Result<Self> {
        let signal = (!submission.context.can_block).then(Arc::default);
        let mappings = other
            .into_iter()
            .chain([readback.buffer()])
            .map(|buffer| Mapping::new(Arc::clone(submission), buffer, signal.clone()));
        let mappings = mappings.collect::<Result<_>>()?;
        Ok(Self {
            context: submission.context.clone(),
            readback,
            expected,
            mappings,
            is_right: OnceLock::new(),
            signal,
        })
    }
}

impl Fence for Receipt {
    fn is_reached(&self) -> bool {
        self.mappings.iter().all(|mapping| mapping.is_reached())
    }

    fn wait(&self) -> Result<()> {
        self.mappings.iter().try_for_each(|mapping| mapping.wait())?;
        self.readback.arrive();
        let compare = || {
            let buffer = self.readback.buffer();
            let tally = buffer.get_mapped_range(buffer.size() - TALLY_BYTES..);
            tally.is_ok_and(|tally| *tally == *bytemuck::bytes_of(&self.expected))
        };
        match self.is_right.get_or_init(compare) {
            true => Ok(()),
            false => Err(self.context.lose("the driver dropped some enqueued work, as a watchdog does")),
        }
    }

    fn signal(&self) -> Option<&AtomicWaker> {
        self.signal.as_deref()
    }
}
