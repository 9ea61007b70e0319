//! What routines ask of a backend: checked problems on untyped memory, and what a device offers for them.

// Each backend reads only some fields of an op.
#![cfg_attr(not(all(feature = "hip", feature = "wgpu")), allow(dead_code))]

mod arithmetic;
pub(crate) mod blocks;
mod cost;
mod dense;
mod memory;
mod pointwise;
mod sparse;
mod trsm;

use std::fmt;
use std::ops::Range;

use crate::base::element::ElementType;
use crate::tuning::SpeedModel;

pub(crate) use arithmetic::*;
pub(crate) use cost::*;
pub(crate) use dense::*;
pub(crate) use memory::*;
pub(crate) use pointwise::*;
pub(crate) use sparse::*;
pub(crate) use trsm::*;

/// Invocations in a workgroup of every kernel but the tiled products: the most that WebGPU guarantees.
pub(crate) const GROUP: u64 = 256;

/// The most trips that routines ask of a loop in one invocation, which keeps each workgroup short. Mesa's llvmpipe
/// silently leaves every loop once they have made 65535 together, and `mocked::loops` holds each op to that.
pub(crate) const MAX_TRIPS: u64 = 16384;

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
    pub model: SpeedModel,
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
