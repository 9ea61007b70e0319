//! The backend that needs no GPU. It runs each op on the calling thread as it is submitted.

mod arithmetic;
mod dense;
mod pointwise;
mod residual;
mod sparse;
mod trsm;
mod unbounded;

use std::ops::{Deref, DerefMut, Range};
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use bytemuck::Pod;
use num_complex::Complex64;

use super::{
    Backend, Candidate, Capabilities, Download, Engine, Factor, Fence, GemmVariant, Memory, Op, Operand, Slicing,
    VECTOR, Waiting, lock,
};
use crate::element::sealed::Convert;
use crate::element::{ElementType, Storable, with_element};
use crate::error::{Result, zeroed_vec};
use crate::info::{BackendKind, DeviceInfo};
use crate::selector::Selector;
use crate::tuning::{Class, Hardware, Rate, Traits, Vendor};
use unbounded::{is_ordinary, unbound};

pub(super) fn candidate() -> Candidate {
    let variant = |&input| GemmVariant {
        name: "matrixmultiply",
        engine: Engine::Baseline,
        input,
        tile: [1, 1, 256],
        rate: Rate { speed: 1.0, occupancy: 0.0, overhead: 0.0 },
    };
    let (name, architecture) = (format!("CPU backend on {}", std::env::consts::ARCH), String::new());
    let hardware =
        Hardware { backend: BackendKind::Cpu, vendor: Vendor::Other, class: Class::Software, architecture, name };
    let capabilities = Capabilities {
        gemm: ElementType::ALL.iter().map(variant).collect(),
        wide_dot: false,
        waiting: Waiting::Absent,
        wide_atomics: false,
        units: 1,
        max_cost: u64::MAX,
        short_loops: false,
        short_rows: false,
        traits: Traits::of(&hardware),
    };
    let info = DeviceInfo {
        selector: Selector::Cpu,
        backend: BackendKind::Cpu,
        name: hardware.name,
        driver: "built in".into(),
        is_gpu: false,
        types: ElementType::ALL.to_vec(),
        native_types: capabilities.native_types(|_| false),
        keeps_subnormals: true,
        fast_paths: capabilities.fast_paths(),
        tuning: "there is one kernel".into(),
        max_buffer_bytes: isize::MAX as u64,
        max_view_bytes: isize::MAX as u64,
    };
    let cpu = Cpu { info: info.clone(), capabilities, turn: Mutex::default() };
    Candidate { info, is_integrated: false, open: Box::new(|| Ok(Box::new(cpu))) }
}

struct Cpu {
    info: DeviceInfo,
    capabilities: Capabilities,
    /// Held for a whole call, so that calls from several threads do not interleave.
    turn: Mutex<()>,
}

/// Stored as u64 so that it is aligned for every element type.
type Block = RwLock<Vec<u64>>;

fn shared(memory: &Memory) -> impl Deref<Target = Vec<u64>> {
    memory.get::<Block>().read().unwrap_or_else(PoisonError::into_inner)
}

fn exclusive(memory: &Memory) -> impl DerefMut<Target = Vec<u64>> {
    memory.get::<Block>().write().unwrap_or_else(PoisonError::into_inner)
}

fn cast<T: Pod>(block: &[u64]) -> &[T] {
    bytemuck::cast_slice(block)
}

fn cast_mut<T: Pod>(block: &mut [u64]) -> &mut [T] {
    bytemuck::cast_slice_mut(block)
}

/// Row by row, and conjugated if the operand says so. Callers take a block of bounded size at a time.
fn load(operand: &Operand) -> Vec<Complex64> {
    let (block, mut values) = (shared(&operand.memory), Vec::with_capacity(operand.shape.elements() as usize));
    with_element!(operand.ty, T => operand.shape.positions().for_each(|at| values.push(cast::<T>(&block)[at as usize].widen())));
    values.iter_mut().filter(|_| operand.conj).for_each(|value| *value = value.conj());
    values
}

fn store(operand: &Operand, values: &[Complex64]) {
    let (mut block, mut values) = (exclusive(&operand.memory), values.iter());
    with_element!(operand.ty, T => {
        operand.shape.positions().zip(&mut values).for_each(|(at, &value)| cast_mut(&mut block)[at as usize] = T::narrow(value))
    });
}

fn value(factor: &Factor) -> Complex64 {
    match factor {
        Factor::Host(value) => *value,
        Factor::Device(operand) => load(&operand.reshaped(operand.shape.part([0..1, 0..1, 0..1])))[0],
    }
}

/// A real product has no imaginary part to make a NaN of.
fn times(x: Complex64, y: Complex64, is_complex: bool) -> Complex64 {
    if is_complex { x * y } else { (x.re * y.re).into() }
}

/// A complex quotient goes by the ratio of y's parts, since their squares could overflow.
fn over(x: Complex64, y: Complex64, is_complex: bool) -> Complex64 {
    if !is_complex {
        return (x.re / y.re).into();
    }
    let [top, bottom] = [x, y].map(|z| if y.im.abs() > y.re.abs() { Complex64::new(z.im, -z.re) } else { z });
    let ratio = bottom.im / bottom.re;
    let plain = Complex64::new(top.re + top.im * ratio, top.im - top.re * ratio) / (bottom.re + bottom.im * ratio);
    if is_ordinary(x) && is_ordinary(y) { plain } else { (unbound(x) / unbound(y)).bound(0) }
}

fn copy<T: Storable>(src: &Operand, dst: &Operand) {
    let (mut to, pairs) = (exclusive(&dst.memory), src.shape.positions().zip(dst.shape.positions()));
    // Two parts of one buffer share its lock.
    let from = (src.memory.identity() != dst.memory.identity()).then(|| shared(&src.memory));
    let (from, to) = (from.as_ref().map(|from| cast::<T>(from)), cast_mut::<T>(&mut to));
    for (i, j) in pairs {
        let value = from.unwrap_or(to)[i as usize];
        to[j as usize] = if src.conj { value.conjugate() } else { value };
    }
}

fn run(op: &Op) {
    match op {
        Op::Fill { memory, bytes, pattern } => {
            cast_mut(&mut exclusive(memory))[(bytes.start / VECTOR) as usize..(bytes.end / VECTOR) as usize]
                .fill(*pattern);
        }
        Op::Copy { src, dst } => with_element!(src.ty, T => copy::<T>(src, dst)),
        Op::Product(op) => dense::product(op),
        Op::Combine(op) => dense::combine(op),
        Op::Dot(op) => dense::dot(op),
        Op::Scales(op) => dense::scales(op),
        Op::Arithmetic(op) => with_element!(op.cells.ty, S in Field => arithmetic::run::<S>(op)),
        Op::Spmm(op) => with_element!(op.y.ty, S in Field => sparse::spmm::<S>(op)),
        Op::Pointwise(op) => pointwise::run(op),
        Op::Residual(op) => with_element!(op.y.ty, S in Field => residual::run::<S>(op)),
        Op::Pick(op) => with_element!(op.dst.ty, S in Field => sparse::pick::<S>(op)),
        Op::Pivots(op) => with_element!(op.values.ty, S in Field => sparse::pivots::<S>(op)),
        Op::Eliminate(op) => with_element!(op.values.ty, S in Field => sparse::eliminate::<S>(op)),
        Op::Link(op) => trsm::link(op),
        Op::Solve(op) => with_element!(op.x.ty, S in Field => trsm::solve::<S>(op)),
    }
}

struct Reached;

impl Fence for Reached {
    fn is_reached(&self) -> bool {
        true
    }

    fn wait(&self) -> Result<()> {
        Ok(())
    }
}

impl Backend for Cpu {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    fn allocate(&self, bytes: u64) -> Result<Memory> {
        Memory::allocate(bytes, self.info.max_buffer_bytes, |bytes| zeroed_vec(bytes / 8).map(Block::new))
    }

    fn write(&self, memory: &Memory, offset: u64, bytes: &[u8]) -> Result<()> {
        let _turn = lock(&self.turn);
        cast_mut(&mut exclusive(memory))[offset as usize..][..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }

    fn read(&self, first: &[Op], memory: &Memory, bytes: Range<u64>) -> Result<Download> {
        let mut snapshot = zeroed_vec::<u8>(bytes.end - bytes.start)?;
        let _turn = lock(&self.turn);
        first.iter().for_each(run);
        snapshot.copy_from_slice(&cast(&shared(memory))[bytes.start as usize..bytes.end as usize]);
        let copy_to = Box::new(move |out: &mut [u8]| {
            out.copy_from_slice(&snapshot);
            Ok(())
        });
        Ok(Download { fence: Arc::new(Reached), copy_to })
    }

    fn prepare(&self, _: &[Op]) -> Result<()> {
        Ok(())
    }

    fn submit_sliced(&self, ops: &[Op], _: Slicing) -> Result<()> {
        let _turn = lock(&self.turn);
        ops.iter().for_each(run);
        Ok(())
    }

    fn flush(&self) -> Result<()> {
        Ok(())
    }

    fn fence(&self) -> Result<Arc<dyn Fence>> {
        let _turn = lock(&self.turn);
        Ok(Arc::new(Reached))
    }
}
