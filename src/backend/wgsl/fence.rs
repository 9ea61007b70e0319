//! Points in a wgpu queue that can be waited for.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use super::fault::Context;
use crate::backend::Fence;
use crate::error::Result;

pub(super) struct Submission {
    context: Context,
    index: wgpu::SubmissionIndex,
    done: Arc<AtomicBool>,
}

impl Submission {
    /// For the submission that was just made.
    pub fn new(context: &Context, index: wgpu::SubmissionIndex) -> Arc<Self> {
        let done = Arc::new(AtomicBool::new(false));
        let on_done = Arc::clone(&done);
        context.queue.on_submitted_work_done(move || on_done.store(true, Ordering::Release));
        Arc::new(Self { context: context.clone(), index, done })
    }

    fn block(&self) -> Result<()> {
        self.context.poll(wgpu::PollType::Wait { submission_index: Some(self.index.clone()), timeout: None })
    }
}

impl Fence for Submission {
    fn is_reached(&self) -> bool {
        self.context.poll(wgpu::PollType::Poll).is_err() || self.done.load(Ordering::Acquire)
    }

    fn wait(&self) -> Result<()> {
        // Another thread's poll may have taken the callback and not run it yet.
        while !self.done.load(Ordering::Acquire) {
            self.block()?;
        }
        self.context.check()
    }
}

/// A submission that ends in a buffer becoming readable.
pub(super) struct Mapping {
    submission: Arc<Submission>,
    outcome: OnceLock<Result<(), wgpu::BufferAsyncError>>,
}

impl Mapping {
    pub fn new(submission: Arc<Submission>, buffer: &wgpu::Buffer) -> Result<Arc<Self>> {
        let mapping = Arc::new(Self { submission, outcome: OnceLock::new() });
        let on_mapped = Arc::downgrade(&mapping);
        let note = move |outcome| _ = on_mapped.upgrade().map(|mapping| mapping.outcome.set(outcome));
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
