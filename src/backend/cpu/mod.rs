//! The backend that needs no GPU. It runs each op on the calling thread as it is submitted.

mod dense;
mod sparse;

use std::ops::{Deref, DerefMut, Range};
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use bytemuck::Pod;

use super::{
    Backend, Candidate, Capabilities, Download, Engine, Factor, Fence, GemmVariant, Memory, Op, Operand, VECTOR,
    Waiting, lock,
};
use crate::element::{ElementType, with_element};
use crate::error::{Result, zeroed_vec};
use crate::info::{BackendKind, DeviceInfo};
use crate::selector::Selector;

pub(super) fn candidate() -> Candidate {
    let variant = |&input| GemmVariant {
        name: "matrixmultiply",
        engine: Engine::Baseline,
        input,
        tile: [1, 1, 256],
        occupancy: 1,
        speed: 1.0,
    };
    let capabilities = Capabilities {
        gemm: ElementType::ALL.iter().map(variant).collect(),
        wide_dot: false,
        waiting: Waiting::Absent,
        units: 1,
        short_loops: false,
    };
    let info = DeviceInfo {
        selector: Selector::Cpu,
        backend: BackendKind::Cpu,
        name: format!("CPU backend on {}", std::env::consts::ARCH),
        driver: "built in".into(),
        is_gpu: false,
        types: ElementType::ALL.to_vec(),
        native_types: capabilities.native_types(|_| false),
        fast_paths: capabilities.fast_paths(),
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

fn value(factor: &Factor) -> f32 {
    match factor {
        Factor::Host(value) => value.re as f32,
        Factor::Device(operand) => cast(&shared(&operand.memory))[operand.shape.start as usize],
    }
}

fn copy<T: Pod>(src: &Operand, dst: &Operand) {
    let (from, mut to) = (shared(&src.memory), exclusive(&dst.memory));
    let (from, to) = (cast::<T>(&from), cast_mut::<T>(&mut to));
    for (i, j) in src.shape.positions().zip(dst.shape.positions()) {
        to[j as usize] = from[i as usize];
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

    fn read(&self, memory: &Memory, bytes: Range<u64>) -> Result<Download> {
        let _turn = lock(&self.turn);
        let mut snapshot = zeroed_vec::<u8>(bytes.end - bytes.start)?;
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

    fn submit(&self, ops: &[Op]) -> Result<()> {
        let _turn = lock(&self.turn);
        for op in ops {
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
                Op::Gather(op) => sparse::gather(op),
                Op::Solve(op) => sparse::solve(op),
            }
        }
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
