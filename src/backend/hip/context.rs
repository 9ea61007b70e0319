//! An open device and its stream, and the driver objects that live on them.

use std::ffi::c_int;
use std::ptr::{from_ref, null_mut};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use super::driver::{Devices, Driver, check};
use super::raw::{self, Address, Handle, Platform, Runtime, Status};
use super::source::Source;
use crate::backend::Fence;
use crate::base::error::{ErrorKind, Result, error};

/// More than ROCm needs, beside the code itself, to load a kernel.
const LOADING_BYTES: usize = 8 << 20;

/// A driver's handle.
#[derive(Clone, Copy)]
pub(super) struct Shared(pub Handle);

// SAFETY: both drivers take their handles from any thread, and `Context::call` selects the device each time.
unsafe impl Send for Shared {}
// SAFETY: as above; the drivers lock for themselves.
unsafe impl Sync for Shared {}

/// Whether a call has enqueued anything that its caller could see. From then on it cannot be refused.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Enqueued {
    Untouched,
    Begun,
}

pub(super) struct Context {
    driver: &'static Driver,
    device: c_int,
    /// NVIDIA's primary context, which the CUDA libraries of the same program share.
    primary: Shared,
    stream: Shared,
    owns_stream: bool,
    lost: OnceLock<String>,
}

impl Context {
    /// With a stream of its own, unless it is given one that outlives it.
    pub fn open(driver: &'static Driver, device: c_int, adopted: Option<Handle>) -> Result<Arc<Self>> {
        let mut primary = null_mut();
        if let Devices::Nvidia(nvidia) = &driver.devices {
            // SAFETY: `device` came from this driver. `drop` releases the context.
            check("opening the device", unsafe { (nvidia.retain_context)(&mut primary, device) })?;
        }
        let (primary, stream) = (Shared(primary), Shared(adopted.unwrap_or(null_mut())));
        let mut context = Self { driver, device, primary, stream, owns_stream: false, lost: OnceLock::new() };
        if adopted.is_none() {
            // SAFETY: it fills one handle.
            context.stream = context.create("creating a stream", |api, stream| unsafe {
                (api.create_stream)(stream, raw::STREAM_NON_BLOCKING)
            })?;
            context.owns_stream = true;
        }
        Ok(Arc::new(context))
    }

    pub fn stream(&self) -> Handle {
        self.stream.0
    }

    /// Runs `calls` with this device current, and leaves the thread's own choice and last error as they were.
    pub fn enter(&self, calls: impl FnOnce(&Runtime, Handle) -> Status) -> Status {
        self.driver.devices.discreetly(|| self.select(calls))
    }

    fn select(&self, calls: impl FnOnce(&Runtime, Handle) -> Status) -> Status {
        let run = || calls(&self.driver.api, self.stream.0);
        let (mut device, mut context) = (self.device, null_mut());
        // SAFETY: the device and context are this driver's, and the other arguments are filled in.
        unsafe {
            let entered = match &self.driver.devices {
                Devices::Amd(amd) => {
                    (amd.current)(&mut device);
                    (amd.select)(self.device)
                }
                Devices::Nvidia(nvidia) => (nvidia.push_context)(self.primary.0),
            };
            if entered != raw::SUCCESS {
                return entered;
            }
            let status = run();
            match &self.driver.devices {
                Devices::Amd(amd) if device != self.device => (amd.select)(device),
                Devices::Amd(_) => raw::SUCCESS,
                Devices::Nvidia(nvidia) => (nvidia.pop_context)(&mut context),
            };
            status
        }
    }

    /// As `enter`, as a `Result`. After one fault of the device, every later call reports that fault.
    pub fn call(&self, what: &str, calls: impl FnOnce(&Runtime, Handle) -> Status) -> Result<()> {
        self.go_on(Enqueued::Untouched, what, calls)
    }

    /// As `call`. Once a call has begun, exhausted memory loses the device too, since half a result must not be read.
    pub fn go_on(&self, progress: Enqueued, what: &str, calls: impl FnOnce(&Runtime, Handle) -> Status) -> Result<()> {
        self.check()?;
        self.judge(progress, check(what, self.enter(calls)))
    }

    /// Loses the device if a call that had got this far cannot be refused with this outcome.
    pub fn judge(&self, progress: Enqueued, outcome: Result<()>) -> Result<()> {
        match outcome {
            Err(fault) if fault.kind() == ErrorKind::DeviceLost || progress == Enqueued::Begun => {
                // An error of a device that is lost already finds its reason set.
                _ = self.lost.set(fault.to_string());
                self.check()
            }
            other => other,
        }
    }

    /// As `call`, for calls into another library, whose statuses are its own.
    pub fn within<T>(&self, calls: impl FnOnce(&Runtime, Handle) -> T) -> Result<T> {
        let mut result = None;
        self.call("selecting the device", |api, stream| {
            result = Some(calls(api, stream));
            raw::SUCCESS
        })?;
        Ok(result.expect("a call that succeeds has run"))
    }

    /// `OutOfMemory` unless this many bytes could be allocated just now.
    pub fn check_room(&self, what: &str, bytes: usize) -> Result<()> {
        let mut address = 0;
        // SAFETY: it fills one address, which nothing else comes to know.
        self.call(what, |api, _| unsafe {
            match (api.allocate)(&mut address, bytes) {
                raw::SUCCESS => (api.free)(address),
                status => status,
            }
        })
    }

    pub fn check(&self) -> Result<()> {
        self.lost.get().map_or(Ok(()), |reason| Err(error!(DeviceLost, "the device was lost: {reason}")))
    }

    pub fn create(&self, what: &str, make: impl FnOnce(&Runtime, &mut Handle) -> Status) -> Result<Shared> {
        let mut handle = null_mut();
        self.call(what, |api, _| make(api, &mut handle)).map(|()| Shared(handle))
    }

    /// Runs `release` once nothing enqueued can still use what it frees. There is no one to tell of a failure.
    pub fn release(&self, release: impl FnOnce(&Runtime) -> Status) {
        self.enter(|api, stream| {
            // SAFETY: the stream lives as long as `self`.
            unsafe { (api.await_stream)(stream) };
            release(api)
        });
    }

    /// # Safety
    /// `to` must have room for `bytes`, which must stay unchanged until the copy has run if they are pinned.
    pub unsafe fn copy_in(&self, to: Address, bytes: &[u8]) -> Result<()> {
        // SAFETY: the caller's promise.
        self.call("copying to the device", |api, stream| unsafe {
            (api.copy_in)(to, from_ref(bytes).cast(), bytes.len(), stream)
        })
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if self.owns_stream {
            // SAFETY: everything that uses the stream holds this context, so this is its last use.
            self.release(|api| unsafe { (api.destroy_stream)(self.stream.0) });
        }
        if let Devices::Nvidia(nvidia) = &self.driver.devices {
            // SAFETY: retained once, in `open`.
            unsafe { (nvidia.release_context)(self.device) };
        }
    }
}

/// The end of the stream at the time it was recorded.
pub(super) struct Event {
    context: Arc<Context>,
    handle: Shared,
    /// A wait for it has succeeded. One read asks four times, and the driver need hear only of the first.
    is_past: AtomicBool,
}

impl Event {
    /// One that has yet to be recorded.
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        // SAFETY: it fills one handle.
        let handle = context.create("creating an event", |api, event| unsafe {
            (api.create_event)(event, raw::EVENT_DISABLE_TIMING)
        })?;
        Ok(Self { context: Arc::clone(context), handle, is_past: false.into() })
    }

    pub fn record(self, progress: Enqueued) -> Result<Self> {
        // SAFETY: the event and the stream belong to this context.
        let record = |api: &Runtime, stream| unsafe { (api.record_event)(self.handle.0, stream) };
        self.context.go_on(progress, "recording an event", record).map(|()| self)
    }

    pub fn now(context: &Arc<Context>) -> Result<Self> {
        Self::new(context)?.record(Enqueued::Untouched)
    }
}

impl Fence for Event {
    fn is_reached(&self) -> bool {
        if self.is_past.load(Ordering::Acquire) {
            return true;
        }
        // SAFETY: the event lives as long as `self`.
        self.context.enter(|api, _| unsafe { (api.query_event)(self.handle.0) }) != raw::NOT_READY
    }

    fn wait(&self) -> Result<()> {
        if self.is_past.load(Ordering::Acquire) {
            return self.context.check();
        }
        // SAFETY: the event lives as long as `self`.
        self.context
            .go_on(Enqueued::Begun, "waiting for the device", |api, _| unsafe { (api.await_event)(self.handle.0) })
            .map(|()| self.is_past.store(true, Ordering::Release))
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: this is the handle's last use, and both drivers let an event go before it is reached.
        self.context.enter(|api, _| unsafe { (api.destroy_event)(self.handle.0) });
    }
}

/// A loaded kernel.
pub(super) struct Function {
    context: Arc<Context>,
    module: Shared,
    pub handle: Shared,
    pub threads: u32,
    pub shared_bytes: u32,
    pub overlaps: bool,
    /// ROCm's module points into this.
    _code: Vec<u8>,
}

impl Function {
    /// `code` is what the compiler made of `source` for this device.
    pub fn load(context: &Arc<Context>, source: &Source, code: Vec<u8>) -> Result<Self> {
        const WHAT: &str = "loading a kernel";
        // Code that the driver refuses leaves the device as it was.
        let accepted = |status| match status {
            raw::SUCCESS | raw::OUT_OF_MEMORY => check(WHAT, status),
            _ => Err(error!(Unsupported, "the driver refused a compiled kernel with error {status}")),
        };
        context.check()?;
        let mut module = null_mut();
        // SAFETY: `code` is a whole code object: fresh from the compiler, or matching its checksum.
        let mut load = || context.enter(|api, _| unsafe { (api.load_module)(&mut module, code.as_ptr().cast()) });
        let mut status = load();
        // ROCm also says this when it runs out of memory, which must not count against the kernel.
        if status == raw::HIP_NO_BINARY_FOR_GPU && context.driver.platform() == Platform::Amd {
            context.check_room(WHAT, code.len() + LOADING_BYTES)?;
            status = load();
        }
        accepted(status)?;
        let (threads, shared_bytes) = (source.threads as u32, source.shared_bytes as u32);
        let mut function = Self {
            context: Arc::clone(context),
            module: Shared(module),
            handle: Shared(null_mut()),
            threads,
            shared_bytes,
            overlaps: source.overlaps,
            _code: code,
        };
        // SAFETY: the module was just loaded, and the function is used only once it has been found.
        accepted(context.enter(|api, _| unsafe {
            match ((api.find_function)(&mut function.handle.0, module, c"run".as_ptr()), &context.driver.devices) {
                (raw::SUCCESS, Devices::Nvidia(nvidia)) => (nvidia.set_function_attribute)(
                    function.handle.0,
                    raw::CU_FUNC_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                    shared_bytes as c_int,
                ),
                (status, _) => status,
            }
        }))?;
        Ok(function)
    }

    /// # Safety
    /// `parameters` must be the kernel's `Params`, with addresses and sizes that keep it inside live memory.
    pub unsafe fn launch(&self, progress: Enqueued, [across, down]: [u32; 2], parameters: &[u64]) -> Result<()> {
        let mut arguments: [Handle; 1] = [parameters.as_ptr().cast_mut().cast()];
        let (kernel, arguments, &Self { threads, shared_bytes, .. }) = (self.handle.0, arguments.as_mut_ptr(), self);
        self.context.go_on(progress, "launching a kernel", |api, stream| match &self.context.driver.devices {
            Devices::Nvidia(nvidia) if self.overlaps => {
                let (grid, block, attributes) = ([across, down, 1], [threads, 1, 1], &raw::CU_LAUNCH_OVERLAPPING);
                let config = raw::LaunchConfig { grid, block, shared_bytes, stream, attributes, attribute_count: 1 };
                // SAFETY: as below. Such a kernel touches no memory until the launch ahead of it has ended.
                unsafe { (nvidia.launch_as)(&config, kernel, arguments, null_mut()) }
            }
            // SAFETY: the caller's promise. The driver copies the parameters before it returns.
            _ => unsafe {
                (api.launch)(kernel, across, down, 1, threads, 1, 1, shared_bytes, stream, arguments, null_mut())
            },
        })
    }
}

impl Drop for Function {
    fn drop(&mut self) {
        // SAFETY: this is the module's last use, and `release` waits for the launches that are enqueued.
        self.context.release(|api| unsafe { (api.unload_module)(self.module.0) });
    }
}
