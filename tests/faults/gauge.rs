//! How much memory a real device has handed out, where no injector stands in front of its driver.

use std::env;

use cudarc::driver::CudaContext;
use libloading::Library;
use libtest_mimic::Failed;
use wavelin::interop::wgpu31::raw_device;
use wavelin::{Device, Selector};

use crate::injector::Live;

pub struct Gauge {
    pub read: Box<dyn Fn() -> Live>,
    /// The bytes by which a reading may rise with nothing leaked.
    pub slack: usize,
}

impl Gauge {
    pub fn exact(read: impl Fn() -> Live + 'static) -> Self {
        Self { read: Box::new(read), slack: 256 << 10 }
    }

    /// A driver tells only what is free on the whole card, in pages of 2 MiB, so nothing else may be using it.
    fn of_card(free_and_total: impl Fn() -> (usize, usize) + 'static) -> Self {
        let read = move || {
            let (free, total) = free_and_total();
            Live { objects: 0, bytes: total - free }
        };
        Self { read: Box::new(read), slack: 4 << 20 }
    }

    pub fn of(device: &Device) -> Result<Self, Failed> {
        match device.info().selector {
            Selector::WgpuAt(_) => {
                let raw = raw_device(device)?.0;
                raw.generate_allocator_report().ok_or("wgpu counts allocations on Vulkan and DX12 only")?;
                Ok(Self::exact(move || {
                    let report = raw.generate_allocator_report().expect("it gave one before");
                    Live { objects: report.allocations.len(), bytes: report.total_allocated_bytes as usize }
                }))
            }
            Selector::HipAt(index) if device.info().driver.contains("NVRTC") => {
                let context = CudaContext::new(index)?;
                Ok(Self::of_card(move || context.mem_get_info().expect("cuMemGetInfo")))
            }
            Selector::HipAt(_) => Self::of_rocm(),
            // The CPU backend's memory is the heap, which is counted apart.
            _ => Ok(Self::exact(Live::default)),
        }
    }

    /// It reads ROCm's first card.
    fn of_rocm() -> Result<Self, Failed> {
        type MemGetInfo = extern "C" fn(&mut usize, &mut usize) -> i32;
        let folder = env::var("ROCM_PATH").map_or(String::new(), |root| root + "/lib/");
        // SAFETY: the backend has loaded this library for good, and its header has this signature.
        let info = unsafe {
            let open = |release| Library::new(format!("{folder}libamdhip64.so.{release}"));
            *open(7).or_else(|_| open(6))?.get::<MemGetInfo>("hipMemGetInfo")?
        };
        Ok(Self::of_card(move || {
            let (mut free, mut total) = (0, 0);
            assert_eq!(info(&mut free, &mut total), 0, "hipMemGetInfo");
            (free, total)
        }))
    }
}

/// Small buffers that are kept raise the reading by more than its slack.
pub fn sees_a_leak(selector: Selector) -> Result<(), Failed> {
    let device = Device::open_with(selector).wait()?;
    let gauge = Gauge::of(&device)?;
    let before = (gauge.read)();
    let _kept = (0..256).map(|_| device.queue().zeros::<f32>(16 << 10)).collect::<Result<Vec<_>, _>>()?;
    let after = (gauge.read)();
    assert!(after.bytes > before.bytes + gauge.slack, "16 MiB took it from {before:?} to {after:?}");
    Ok(())
}
