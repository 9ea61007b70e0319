//! The boundary between routines, which decide, and backends, which execute.

// Each backend reads only some fields of an op or a launch.
#![cfg_attr(not(all(feature = "hip", feature = "wgpu")), allow(dead_code))]

mod arithmetic;
pub(crate) mod blocks;
#[cfg(any(feature = "hip", feature = "wgpu"))]
mod cache;
mod cost;
mod cpu;
mod dense;
#[cfg(all(test, any(feature = "hip", feature = "wgpu")))]
mod forms;
#[cfg(feature = "hip")]
pub(crate) mod hip;
#[cfg(any(feature = "hip", feature = "wgpu"))]
pub(crate) mod launch;
mod memo;
mod memory;
mod pointwise;
mod sparse;
#[cfg(any(feature = "hip", feature = "wgpu"))]
pub(crate) mod tiling;
mod trsm;
#[cfg(feature = "wgpu")]
pub(crate) mod wgsl;

use std::any::Any;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::element::ElementType;
use crate::error::Result;
use crate::info::{BackendKind, DeviceInfo};
use crate::tuning::Traits;

pub(crate) use arithmetic::*;
pub(crate) use cost::*;
pub(crate) use dense::*;
pub(crate) use memo::Memo;
pub(crate) use memory::*;
pub(crate) use pointwise::*;
pub(crate) use sparse::*;
pub(crate) use trsm::*;

/// Invocations in a workgroup of every kernel but the tiled products: the most that WebGPU guarantees.
pub(crate) const GROUP: u64 = 256;

/// The most trips that routines ask of a loop in one invocation, which keeps each workgroup short. Mesa's llvmpipe
/// silently leaves every loop once they have made 65535 together, and `mocked::loops` holds each op to that.
pub(crate) const MAX_TRIPS: u64 = 16384;

/// One device. Everything that arrives here has been checked, and takes effect in the order it arrives.
pub(crate) trait Backend: Any + Send + Sync {
    fn info(&self) -> &DeviceInfo;

    fn capabilities(&self) -> &Capabilities;

    /// Zeroed memory, rounded up to a whole, non-zero number of [`VECTOR`]s.
    fn allocate(&self, bytes: u64) -> Result<Memory>;

    /// Enqueues a write at a multiple of [`WORD`]. It may zero the rest of its last word.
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

/// A point in a queue.
pub(crate) trait Fence: Send + Sync {
    /// Whether `wait` would return at once, with success or not.
    fn is_reached(&self) -> bool;

    fn wait(&self) -> Result<()>;
}

/// Bytes on their way to the host.
pub(crate) struct Download {
    pub fence: Arc<dyn Fence>,
    /// Hands them over, once the fence has been waited for.
    pub copy_to: CopyOut,
}

pub(crate) type CopyOut = Box<dyn FnOnce(&mut [u8]) -> Result<()> + Send>;

/// One launch of one kernel. Each sees the results of those before it.
#[derive(Clone, Debug)]
pub(crate) enum Op {
    /// Repeats `pattern` over whole [`VECTOR`]s, from a multiple of [`FILL_CHUNK`].
    Fill {
        memory: Memory,
        bytes: Range<u64>,
        pattern: [u8; VECTOR as usize],
    },
    /// Copies bits between operands of one type and size. A conjugated source has one bit flipped.
    Copy {
        src: Operand,
        dst: Operand,
    },
    Product(Box<Product>),
    Combine(Box<Combine>),
    Dot(Dot),
    Scales(Scales),
    Arithmetic(Arithmetic),
    Pointwise(Box<Pointwise>),
    Spmm(Spmm),
    Residual(Box<Residual>),
    Pick(Pick),
    Pivots(Pivots),
    Link(Link),
    Solve(Solve),
    Eliminate(Eliminate),
}

/// The most that one [`Op::Fill`] covers: the smallest binding that WebGPU allows.
const FILL_CHUNK: u64 = 128 << 20;

impl Op {
    /// Ops that repeat `pattern` over at least the first `bytes` of `memory`.
    pub fn fill(memory: &Memory, bytes: u64, pattern: [u8; VECTOR as usize]) -> impl Iterator<Item = Self> {
        let end = bytes.next_multiple_of(VECTOR);
        (0..end).step_by(FILL_CHUNK as usize).map(move |start| Self::Fill {
            memory: memory.clone(),
            bytes: start..end.min(start + FILL_CHUNK),
            pattern,
        })
    }
}

/// What a device offers, from which routines choose kernels and launch sizes.
#[derive(Clone, Debug)]
pub(crate) struct Capabilities {
    /// The GEMM kernels that fit this device. Each type that it supports has a [`Engine::Baseline`].
    pub gemm: Vec<GemmVariant>,
    /// Whether [`DotKernel::wide`] is a kernel of its own.
    pub wide_dot: bool,
    pub waiting: Waiting,
    /// Whether an f64 can be polled for as one value.
    pub wide_atomics: bool,
    /// About how many compute units there are to keep busy.
    pub units: u64,
    /// The most [`Cost`] that one submission may put on a unit.
    pub max_cost: u64,
    /// Whether even a polling loop must stay within [`MAX_TRIPS`].
    pub short_loops: bool,
    /// Whether a sparse row that takes more than [`MAX_TRIPS`] is refused. No launch can be cut within a row.
    pub short_rows: bool,
    pub traits: Traits,
}

impl Capabilities {
    pub fn variant(&self, name: &str, input: ElementType) -> Option<&GemmVariant> {
        self.gemm.iter().find(|variant| variant.input == input && variant.name == name)
    }

    pub fn waiting_for(&self, ty: ElementType) -> Waiting {
        if ty.real() == ElementType::F64 && !self.wide_atomics { Waiting::Absent } else { self.waiting }
    }

    pub fn types(&self) -> Vec<ElementType> {
        ElementType::ALL.iter().copied().filter(|&ty| self.gemm.iter().any(|variant| variant.input == ty)).collect()
    }

    /// The compute types, and the narrow ones among `undecoded` that run on matrix cores.
    pub fn native_types(&self, undecoded: impl Fn(ElementType) -> bool) -> Vec<ElementType> {
        let on_matrix_cores =
            |ty| self.gemm.iter().any(|variant| variant.engine == Engine::MatrixCores && variant.input == ty);
        self.types().into_iter().filter(|&ty| ty == ty.compute() || (undecoded(ty) && on_matrix_cores(ty))).collect()
    }

    pub fn fast_paths(&self) -> Vec<String> {
        let gemm = self.gemm.iter().filter(|variant| variant.engine != Engine::Baseline);
        let mut paths: Vec<_> = gemm.map(|variant| format!("gemm/{}", variant.name)).collect();
        paths.dedup();
        paths.extend(self.wide_dot.then(|| "dot/wide".to_owned()));
        paths.extend((self.waiting == Waiting::Preferred).then(|| "trsm/waiting".to_owned()));
        paths
    }
}

/// A compiled kernel that must prove itself before use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum FastKernel {
    Gemm(GemmKernel),
    Dot(DotKernel),
    WaitingSolve(ElementType),
}

impl fmt::Display for FastKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Gemm(kernel) => write!(f, "gemm/{} for {}", kernel.variant, kernel.a.ty),
            Self::Dot(kernel) => write!(f, "dot/wide for {}", kernel.input),
            Self::WaitingSolve(ty) => write!(f, "trsm/waiting for {ty}"),
        }
    }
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
        BackendKind::Wgpu => wgsl::discover(),
        BackendKind::Cpu => vec![Ok(cpu::candidate())],
        #[cfg(not(all(feature = "hip", feature = "wgpu")))]
        _ => vec![Err(format!("built without the `{backend}` feature"))],
    }
}

/// Locks without passing on another thread's panic. No lock here guards a half-made update.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
