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
mod offline;
pub(crate) mod patience;
mod poller;
mod prepared;
mod vendor;
#[cfg(feature = "wgpu")]
pub(crate) mod wgpu;

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use futures_util::future::BoxFuture;

use crate::base::error::Result;
use crate::base::info::{BackendKind, DeviceInfo};
use crate::op::{Capabilities, Memory, Op, Slicing};

pub(crate) use fence::{Download, Fence};
#[cfg(feature = "cli")]
pub(crate) use offline::Offline;
pub(crate) use poller::Poller;
pub(crate) use prepared::{Joining, Prepared};
#[cfg(feature = "hip")]
use vendor::Lines;
pub(crate) use vendor::{Matmul, VendorLibrary};

/// Work that must be enqueued only if a read can follow it.
pub(crate) type Prelude<'a> = Option<&'a dyn Fn() -> Result<()>>;

/// One device. Everything that arrives here has been checked, and takes effect in the order it arrives.
pub(crate) trait Backend: Any + Send + Sync {
    fn info(&self) -> &DeviceInfo;

    fn capabilities(&self) -> &Capabilities;

    /// Whether a call may wait for the device. In a browser none may, and fences have a [`Fence::signal`].
    fn can_block(&self) -> bool {
        true
    }

    /// The vendor's library of products, if there is one. The first call loads it, which is slow.
    fn vendor(&self) -> Option<&dyn VendorLibrary> {
        None
    }

    /// Zeroed memory, rounded up to a whole, non-zero number of [`VECTOR`](crate::op::VECTOR)s.
    fn allocate(&self, bytes: u64) -> Result<Memory>;

    /// Enqueues a write at a multiple of [`WORD`](crate::op::WORD). It may zero the rest of its last word.
    fn write(&self, memory: &Memory, offset: u64, bytes: &[u8]) -> Result<()>;

    /// Enqueues a read and starts the queue. It calls `first` just before, once nothing can refuse the read.
    fn read(&self, first: Prelude, memory: &Memory, bytes: Range<u64>) -> Result<Download>;

    /// Compiles what `ops` need, checks them against the device's limits, and cuts their launches. It writes nothing.
    fn prepare<'a>(&self, ops: &'a [Op], slicing: Slicing) -> Result<Prepared<'a>>;

    /// Whether [`Joining::Graph`] differs from a list here.
    fn has_graphs(&self) -> bool {
        false
    }

    /// One call that does what `calls` do in turn, and owns their memory. Each is from `prepare`, with this `slicing`.
    fn join(&self, calls: &[&Prepared], slicing: Slicing, _: Joining) -> Result<Prepared<'static>> {
        self.prepare(&Prepared::all_ops(calls), slicing).map(|whole| whole.keep())
    }

    /// Enqueues all of a call with nothing between its parts, or none of it, and counts the grids that it launched.
    /// A failure half way loses the device.
    fn run(&self, call: &Prepared) -> Result<u64>;

    fn flush(&self) -> Result<()>;

    /// Starts the queue and marks its present end.
    fn fence(&self) -> Result<Arc<dyn Fence>>;
}

/// A device that has been found but not opened.
pub(crate) struct Candidate {
    pub info: DeviceInfo,
    /// Such a GPU is taken only if its backend has no other.
    pub is_integrated: bool,
    /// It does nothing until it is awaited.
    pub open: BoxFuture<'static, Result<Box<dyn Backend>>>,
}

/// A backend's devices in the order of their indices, with a reason in place of each that cannot be
/// used. Never empty.
pub(crate) async fn discover(backend: BackendKind) -> Vec<Result<Candidate, String>> {
    match backend {
        #[cfg(feature = "hip")]
        BackendKind::Hip => hip::discover(),
        #[cfg(feature = "wgpu")]
        BackendKind::Wgpu => wgpu::discover().await,
        BackendKind::Cpu => vec![Ok(cpu::candidate())],
        #[cfg(not(all(feature = "hip", feature = "wgpu")))]
        _ => vec![Err(format!("built without the `{backend}` feature"))],
    }
}

/// The kernels for `wgsl`, or for a HIP target.
#[cfg(feature = "cli")]
pub(crate) fn offline(target: &str) -> Result<Offline> {
    #[cfg(feature = "wgpu")]
    if target == "wgsl" {
        let (capabilities, source) = wgpu::offline::kernels();
        return Ok(Offline { capabilities, source: Box::new(source) });
    }
    #[cfg(feature = "hip")]
    if let Some((capabilities, source)) = hip::offline::kernels(target) {
        return Ok(Offline { capabilities, source: Box::new(source) });
    }
    let known = cfg!(feature = "wgpu").then(|| "wgsl".to_owned()).into_iter();
    #[cfg(feature = "hip")]
    let known = known.chain(hip::offline::targets());
    let known = Vec::from_iter(known).join(", ");
    let known = if known.is_empty() { "no GPU backend" } else { &known };
    Err(crate::base::error::error!(InvalidArgument, "`{target}` is not a target; this build has {known}"))
}
