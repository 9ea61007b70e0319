//! Finding and opening devices.

use std::sync::Arc;
use std::{env, fmt};

use super::pending::Pending;
use super::queue::Queue;
use crate::backend::{self, Backend, Candidate};
use crate::base::element::Element;
use crate::base::error::{Result, error};
use crate::base::info::{BackendKind, DeviceInfo, DeviceList, Unavailable};
use crate::base::selector::Selector;

const PREFERENCE: [BackendKind; 3] = [BackendKind::Hip, BackendKind::Wgpu, BackendKind::Cpu];

/// An open device. Clones are cheap, share one queue, and may go to other threads.
#[derive(Clone)]
pub struct Device {
    queue: Arc<Queue>,
}

impl Device {
    /// Opens the best GPU, or else the CPU backend, and logs why it passed over each other device.
    /// A [`Selector`] in the environment variable `WAVELIN_DEVICE` overrides the choice.
    ///
    /// # Errors
    /// `InvalidArgument` or `NoDevice` if `WAVELIN_DEVICE` is malformed or names an absent device.
    pub fn open() -> Pending<'static, Self> {
        let Some(text) = env::var_os("WAVELIN_DEVICE").filter(|text| !text.is_empty()) else {
            return Self::open_with(Selector::Auto);
        };
        Pending::start(|| text.to_string_lossy().parse().map(Self::open_with)).within("WAVELIN_DEVICE")
    }

    /// Opens the first device that matches the selector.
    ///
    /// # Errors
    /// `NoDevice`, with the reason for each backend, if none does.
    pub fn open_with(selector: Selector) -> Pending<'static, Self> {
        Pending::new(Self::first(selector))
    }

    /// Describes every device without opening it, and says why a backend has none.
    pub fn list() -> Pending<'static, DeviceList> {
        Pending::new(async {
            let mut list = DeviceList::default();
            for backend in PREFERENCE {
                for found in backend::discover(backend).await {
                    match found {
                        Ok(candidate) => list.devices.push(candidate.info),
                        Err(reason) => list.unavailable.push(Unavailable { backend, reason }),
                    }
                }
            }
            Ok(list)
        })
    }

    async fn first(selector: Selector) -> Result<Self> {
        let mut reasons = Vec::new();
        let mut pass_over = |reason: String| {
            log::info!("passed over {reason}");
            reasons.push(reason);
        };
        for backend in PREFERENCE.into_iter().filter(|&backend| searches(selector, backend)) {
            let usable =
                |found: Result<_, String>| found.map_err(|reason| pass_over(format!("{backend}: {reason}"))).ok();
            let mut found: Vec<Candidate> = backend::discover(backend).await.into_iter().filter_map(usable).collect();
            found.sort_by_key(|candidate| candidate.is_integrated);
            for Candidate { info, open, .. } in found {
                match objection(selector, &info) {
                    Some(why) => pass_over(format!("{}: {} {why}", info.selector, info.name)),
                    None => match open.await {
                        Ok(backend) => return Ok(Self::new(backend)),
                        Err(cause) => pass_over(format!("{}: {cause}", info.selector)),
                    },
                }
            }
        }
        Err(error!(NoDevice, "no device matches `{selector}` ({})", reasons.join("; ")))
    }

    pub(crate) fn new(backend: Box<dyn Backend>) -> Self {
        Self::around(Queue::new(backend))
    }

    pub(crate) fn around(queue: Queue) -> Self {
        Self { queue: Arc::new(queue) }
    }

    /// Which device this is, and what it offers.
    pub fn info(&self) -> &DeviceInfo {
        self.queue.info()
    }

    /// Whether routines accept `T` here.
    pub fn supports<T: Element>(&self) -> bool {
        self.info().types.contains(&T::TYPE)
    }

    /// Whether the device multiplies `T` as it is, without widening it first.
    pub fn is_native<T: Element>(&self) -> bool {
        self.info().native_types.contains(&T::TYPE)
    }

    /// The device's queue.
    pub fn queue(&self) -> &Queue {
        &self.queue
    }
}

fn searches(selector: Selector, backend: BackendKind) -> bool {
    match selector {
        Selector::Auto => true,
        Selector::Gpu => backend != BackendKind::Cpu,
        Selector::Cpu => backend == BackendKind::Cpu,
        Selector::Hip | Selector::HipAt(_) => backend == BackendKind::Hip,
        Selector::Wgpu | Selector::WgpuAt(_) => backend == BackendKind::Wgpu,
    }
}

fn objection(selector: Selector, info: &DeviceInfo) -> Option<&'static str> {
    match selector {
        Selector::Auto | Selector::Gpu if !info.is_gpu && info.backend != BackendKind::Cpu => {
            Some("is a software adapter")
        }
        Selector::HipAt(_) | Selector::WgpuAt(_) if info.selector != selector => Some("has another index"),
        _ => None,
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({})", self.info())
    }
}
