//! Turns wgpu's errors, which arrive through scopes and callbacks, into results at the call.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};

use wgpu::ErrorFilter;

use crate::error::{Error, Result, error};

/// A wgpu device, its queue, and the reason it stopped working, if it has.
#[derive(Clone)]
pub(super) struct Context {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    lost: Arc<OnceLock<String>>,
}

impl Context {
    /// For a device whose handlers are someone else's. Its loss shows as a failed submission or wait.
    pub fn adopted(device: wgpu::Device, queue: wgpu::Queue) -> Self {
        Self { device, queue, lost: Arc::default() }
    }

    pub fn new(device: wgpu::Device, queue: wgpu::Queue) -> Self {
        let lost = Arc::new(OnceLock::new());
        let (on_loss, on_error) = (Arc::clone(&lost), Arc::clone(&lost));
        device.set_device_lost_callback(move |_, message| drop(on_loss.set(message)));
        // wgpu would panic. An error that no scope saw may have dropped work, so nothing later can be trusted.
        device.on_uncaptured_error(Arc::new(move |cause| drop(on_error.set(cause.to_string()))));
        Self { device, queue, lost }
    }

    pub fn check(&self) -> Result<()> {
        self.lost.get().map_or(Ok(()), |reason| Err(error!(DeviceLost, "the device was lost: {reason}")))
    }

    /// Gives the device up, because enqueued work may not have run.
    pub fn lose(&self, reason: impl ToString) -> Error {
        error!(DeviceLost, "the device was lost: {}", self.lost.get_or_init(|| reason.to_string()))
    }

    pub fn poll(&self, how: wgpu::PollType) -> Result<()> {
        self.check()?;
        // wgpu panics if it is this call that finds the device lost, with no lock held.
        let polled = catch_unwind(AssertUnwindSafe(|| self.device.poll(how)));
        polled
            .map_err(|_| self.lose("the driver failed while it was waited for"))?
            .map_err(|cause| self.lose(cause))?;
        self.check()
    }

    /// Runs `calls` and returns the first error that they caused.
    pub fn catch<T>(&self, calls: impl FnOnce(&wgpu::Device) -> T) -> Result<T> {
        let scopes = [ErrorFilter::Validation, ErrorFilter::Internal, ErrorFilter::OutOfMemory]
            .map(|filter| self.device.push_error_scope(filter));
        let value = calls(&self.device);
        // Exhausted memory comes first: it makes the calls after it invalid.
        let fault = scopes.into_iter().rev().fold(None, |first, scope| first.or(pollster::block_on(scope.pop())));
        self.check()?;
        match fault {
            None => Ok(value),
            Some(wgpu::Error::OutOfMemory { .. }) => Err(error!(OutOfMemory, "the device is out of memory")),
            Some(cause) => Err(error!(Unsupported, "wgpu refused the call: {cause}")),
        }
    }

    pub fn buffer(&self, size: u64, usage: wgpu::BufferUsages, mapped_at_creation: bool) -> Result<wgpu::Buffer> {
        let descriptor = wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation };
        self.catch(|device| device.create_buffer(&descriptor))
            .map_err(|e| e.within(format_args!("allocating {size} bytes")))
    }
}
