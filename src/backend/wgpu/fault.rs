//! Turns wgpu's errors, which arrive through scopes and callbacks, into results at the call.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use super::capture;
use crate::base::error::{Error, Result, error};

const CAN_BLOCK: bool = !cfg!(target_family = "wasm");

/// A wgpu device, its queue, and the reason it stopped working, if it has.
#[derive(Clone)]
pub(super) struct Context {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    /// A browser runs wgpu's callbacks itself, and only once the caller has returned to it.
    pub can_block: bool,
    lost: Arc<OnceLock<String>>,
    tenure: Arc<Tenure>,
}

/// Ends with the last copy of a `Context`.
struct Tenure {
    device: wgpu::Device,
    /// Whether the caller holds the device too, and so may have a handler or error scopes on it.
    is_shared: AtomicBool,
}

impl Drop for Tenure {
    /// A browser would keep the device, and all that is on it, until it next collects garbage.
    fn drop(&mut self) {
        if !CAN_BLOCK && !*self.is_shared.get_mut() {
            self.device.destroy();
        }
    }
}

impl Context {
    fn with(device: wgpu::Device, queue: wgpu::Queue, is_shared: bool) -> Self {
        let tenure = Arc::new(Tenure { device: device.clone(), is_shared: is_shared.into() });
        Self { device, queue, can_block: CAN_BLOCK, lost: Arc::default(), tenure }
    }

    /// For a device whose handlers are someone else's. Its loss shows as a failed submission or wait.
    pub fn adopted(device: wgpu::Device, queue: wgpu::Queue) -> Self {
        Self::with(device, queue, true)
    }

    pub fn new(device: wgpu::Device, queue: wgpu::Queue) -> Self {
        let context = Self::with(device, queue, false);
        let (device, on_loss, on_error) = (&context.device, Arc::clone(&context.lost), Arc::clone(&context.lost));
        device.set_device_lost_callback(move |_, message| drop(on_loss.set(message)));
        // wgpu would panic. An error that no call caught may have dropped work, so nothing later can be trusted.
        device.on_uncaptured_error(Arc::new(move |cause| {
            if let Some(uncaught) = capture::deliver(cause) {
                _ = on_error.set(uncaught.to_string());
            }
        }));
        context
    }

    /// Due before the device is handed to the caller.
    pub fn share(&self) {
        self.tenure.is_shared.store(true, Ordering::Release);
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

    /// Runs `calls` and returns the first error that they caused. A browser reports errors too late for that. There
    /// the submission that uses the faulty object is dropped, so the next receipt is wrong, and the device is lost.
    pub fn catch<T: Send>(&self, calls: impl FnOnce(&wgpu::Device) -> T + Send) -> Result<T> {
        let calls = || calls(&self.device);
        let (value, fault) = match self.tenure.is_shared.load(Ordering::Acquire) {
            true => capture::through_scopes(&self.device, calls, &self.lost),
            false => capture::through_handler(calls),
        };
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
