//! The CPU as a device.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

use super::effort::is_small;
use super::{Block, cast, cast_mut, exclusive, run, shared, threads};
use crate::backend::{Backend, Candidate, Download, Fence, Prelude, Prepared};
use crate::base::element::ElementType;
use crate::base::error::{Result, zeroed_vec};
use crate::base::info::{BackendKind, DeviceInfo};
use crate::base::selector::Selector;
use crate::op::{Capabilities, Engine, GemmVariant, Memory, Op, Slicing, Waiting};
use crate::tuning::{Class, Hardware, Rate, SpeedModel, Vendor};

pub(in crate::backend) fn candidate() -> Candidate {
    let variant = |&input| GemmVariant {
        // Tuning files of earlier releases know it by this name.
        name: "matrixmultiply",
        engine: Engine::Baseline,
        input,
        tile: [1, 1, 256],
        rate: Rate { speed: 1.0, occupancy: 0.0, overhead: 0.0 },
        summation: Default::default(),
        fallback: None,
        program: None,
    };
    let (name, architecture) = (format!("CPU backend on {}", std::env::consts::ARCH), String::new());
    let hardware =
        Hardware { backend: BackendKind::Cpu, vendor: Vendor::Other, class: Class::Software, architecture, name };
    let capabilities = Capabilities {
        gemm: ElementType::ALL.iter().map(variant).map(Arc::new).collect(),
        wide_dot: false,
        waiting: Waiting::Absent,
        wide_atomics: false,
        longest_run: 1,
        units: 1,
        max_cost: u64::MAX,
        short_loops: false,
        short_rows: false,
        matrix_sums_drift: false,
        model: SpeedModel::of(&hardware),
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
    Candidate { info, is_integrated: false, open: Box::pin(async { Ok(Box::new(cpu) as _) }) }
}

struct Cpu {
    info: DeviceInfo,
    capabilities: Capabilities,
    /// Held for a whole call, so that calls from several threads do not interleave.
    turn: Mutex<()>,
}

/// Asks Linux for large pages, with which a large buffer is mapped and streamed faster.
fn in_large_pages(block: Vec<u64>) -> Vec<u64> {
    #[cfg(target_os = "linux")]
    {
        const PAGE: usize = 2 << 20;
        let (start, bytes) = (block.as_ptr().cast::<u8>().cast_mut(), size_of_val(&block[..]));
        let skipped = start.addr().next_multiple_of(PAGE) - start.addr();
        let (first, len) = (start.wrapping_add(skipped).cast(), bytes.saturating_sub(skipped) / PAGE * PAGE);
        if len > 0 {
            // SAFETY: the pages lie within the block, and this advice keeps their contents. A refusal costs only speed.
            let _ = unsafe { rustix::mm::madvise(first, len, rustix::mm::Advice::LinuxHugepage) };
        }
    }
    block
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
        Memory::allocate(bytes, self.info.max_buffer_bytes, |bytes| {
            zeroed_vec(bytes / 8).map(in_large_pages).map(Block::new)
        })
    }

    fn write(&self, memory: &Memory, offset: u64, bytes: &[u8]) -> Result<()> {
        let _turn = self.turn.lock();
        cast_mut(&mut exclusive(memory))[offset as usize..][..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }

    fn read(&self, first: Prelude, memory: &Memory, bytes: Range<u64>) -> Result<Download> {
        let mut snapshot = zeroed_vec::<u8>(bytes.end - bytes.start)?;
        first.map_or(Ok(()), |first| first())?;
        let _turn = self.turn.lock();
        snapshot.copy_from_slice(&cast(&shared(memory))[bytes.start as usize..bytes.end as usize]);
        let copy_to = Box::new(move |out: &mut [u8]| {
            out.copy_from_slice(&snapshot);
            Ok(())
        });
        Ok(Download { fence: Arc::new(Reached), copy_to })
    }

    fn prepare<'a>(&self, ops: &'a [Op], _: Slicing) -> Result<Prepared<'a>> {
        Ok(Prepared::plain(ops))
    }

    /// Its loops have no grids.
    fn run(&self, call: &Prepared) -> Result<u64> {
        let _turn = self.turn.lock();
        if call.ops().iter().all(is_small) {
            call.ops().iter().for_each(run);
        } else {
            let ops = call.ops().to_vec();
            threads::in_pool(move || ops.iter().for_each(run))?;
        }
        Ok(0)
    }

    fn flush(&self) -> Result<()> {
        Ok(())
    }

    fn fence(&self) -> Result<Arc<dyn Fence>> {
        let _turn = self.turn.lock();
        Ok(Arc::new(Reached))
    }
}
