//! The boundary between routines, which decide, and backends, which execute.

// Each backend reads only some fields of a launch.
#![cfg_attr(not(all(feature = "hip", feature = "wgpu")), allow(dead_code))]

mod cpu;
mod fence;
#[cfg(any(feature = "hip", feature = "wgpu"))]
pub(crate) mod gpu;
#[cfg(feature = "hip")]
pub(crate) mod hip;
#[cfg(feature = "cli")]
pub(crate) mod offline;
#[cfg(feature = "wgpu")]
pub(crate) mod wgpu;

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use crate::base::error::Result;
use crate::base::info::{BackendKind, DeviceInfo};
use crate::op::{Capabilities, Memory, Op, Slicing};

pub(crate) use fence::{Download, Fence};

/// One device. Everything that arrives here has been checked, and takes effect in the order it arrives.
pub(crate) trait Backend: Any + Send + Sync {
    fn info(&self) -> &DeviceInfo;

    fn capabilities(&self) -> &Capabilities;

    /// Zeroed memory, rounded up to a whole, non-zero number of [`VECTOR`](crate::op::VECTOR)s.
    fn allocate(&self, bytes: u64) -> Result<Memory>;

    /// Enqueues a write at a multiple of [`WORD`](crate::op::WORD). It may zero the rest of its last word.
    fn write(&self, memory: &Memory, offset: u64, bytes: &[u8]) -> Result<()>;

    /// Enqueues `first` and then a read, or neither, and starts the queue.
    fn read(&self, first: &[Op], memory: &Memory, bytes: Range<u64>) -> Result<Download>;

    /// Compiles what `ops` need and checks them against the device's limits, without running them.
    fn prepare(&self, ops: &[Op]) -> Result<()>;

    /// Enqueues all of `ops` with nothing between them, or none of them. A failure half way loses the device.
    fn submit(&self, ops: &[Op]) -> Result<()> {
        self.submit_sliced(ops, self.capabilities().slicing())
    }

    fn submit_sliced(&self, ops: &[Op], slicing: Slicing) -> Result<()>;

    fn flush(&self) -> Result<()>;

    /// Starts the queue and marks its present end.
    fn fence(&self) -> Result<Arc<dyn Fence>>;
}

/// A device that has been found but not opened.
pub(crate) struct Candidate {
    pub info: DeviceInfo,
    /// Such a GPU is taken only if its backend has no other.
    pub is_integrated: bool,
    pub open: Box<dyn FnOnce() -> Result<Box<dyn Backend>>>,
}

/// A backend's devices in the order of their indices, with a reason in place of each that cannot be
/// used. Never empty.
pub(crate) fn discover(backend: BackendKind) -> Vec<Result<Candidate, String>> {
    match backend {
        #[cfg(feature = "hip")]
        BackendKind::Hip => hip::discover(),
        #[cfg(feature = "wgpu")]
        BackendKind::Wgpu => wgpu::discover(),
        BackendKind::Cpu => vec![Ok(cpu::candidate())],
        #[cfg(not(all(feature = "hip", feature = "wgpu")))]
        _ => vec![Err(format!("built without the `{backend}` feature"))],
    }
}
