//! Tests of what routines ask of a backend, on a CPU backend that counts and can be made to misbehave.

mod gate;
mod loops;
mod memory;
mod recording;
mod self_test;
mod sink;
mod waiting;
mod watchdog;

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::backend::{self, Backend, Download, Fence, Prelude, Prepared};
use crate::op::{Capabilities, Engine, GemmVariant, Memory, Op, Slicing, Waiting};
use crate::tools::suite::meter::Ledger;
use crate::{BackendKind, Device, DeviceInfo, Result};
use gate::Gate;

#[derive(Clone, Copy, PartialEq)]
enum Quirk {
    None,
    FastKernelsDoNothing,
    SolvesStall,
    NothingLargeRuns,
    /// An op with long loops is a panic, and nothing large runs.
    LoopsAreShort,
}

struct Faulty {
    cpu: Box<dyn Backend>,
    capabilities: Capabilities,
    fault: Quirk,
    counts: Arc<Mutex<Counts>>,
    /// What a fast kernel does in place of what it is asked.
    flaw: fn(&mut Op),
    /// Holds fences back.
    gate: Option<Arc<Gate>>,
}

#[derive(Debug, Default)]
struct Counts {
    fast_launches: u64,
    allocated: u64,
    memory: Ledger,
    /// Bytes to and from the host.
    moved: u64,
    skipped: Vec<Op>,
    most_trips: u64,
}

fn cpu() -> Box<dyn Backend> {
    pollster::block_on(async { backend::discover(BackendKind::Cpu).await.remove(0).unwrap().open.await }).unwrap()
}

/// A device with one fast kernel of each kind.
fn open(fault: Quirk) -> (Device, impl Fn() -> Counts) {
    open_as(with_fast_kernels(), fault)
}

fn with_fast_kernels() -> Capabilities {
    let cpu = cpu();
    let mut capabilities =
        Capabilities { wide_dot: true, waiting: Waiting::Preferred, units: 8, ..cpu.capabilities().clone() };
    Arc::make_mut(&mut capabilities.gemm[0]).rate.occupancy = 4.0;
    capabilities.gemm.push(Arc::new(GemmVariant {
        name: "fast",
        engine: Engine::Registers,
        tile: [1, 1, 8],
        rate: crate::tuning::Rate { speed: 100.0, ..capabilities.gemm[0].rate },
        ..(*capabilities.gemm[0]).clone()
    }));
    capabilities
}

fn open_as(capabilities: Capabilities, fault: Quirk) -> (Device, impl Fn() -> Counts) {
    Faulty { capabilities, ..Faulty::new(fault) }.open()
}

impl Faulty {
    fn new(fault: Quirk) -> Self {
        Self { cpu: cpu(), capabilities: with_fast_kernels(), fault, counts: Arc::default(), flaw: |_| (), gate: None }
    }

    /// The device, and its counts since the last look.
    fn open(self) -> (Device, impl Fn() -> Counts) {
        let counts = Arc::clone(&self.counts);
        (Device::new(Box::new(self)), move || std::mem::take(&mut *counts.lock()))
    }

    fn held(&self, fence: Arc<dyn Fence>) -> Arc<dyn Fence> {
        self.gate.as_ref().map_or(fence, Gate::fence)
    }
}

impl Backend for Faulty {
    fn info(&self) -> &DeviceInfo {
        self.cpu.info()
    }
    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }
    fn can_block(&self) -> bool {
        self.gate.as_ref().is_none_or(|gate| gate.can_block)
    }
    fn allocate(&self, bytes: u64) -> Result<Memory> {
        let (memory, mut counts) = (self.cpu.allocate(bytes)?, self.counts.lock());
        counts.allocated += bytes;
        counts.memory.note(&memory, bytes);
        Ok(memory)
    }
    fn write(&self, memory: &Memory, offset: u64, bytes: &[u8]) -> Result<()> {
        self.counts.lock().moved += bytes.len() as u64;
        self.cpu.write(memory, offset, bytes)
    }
    fn read(&self, first: Prelude, memory: &Memory, bytes: Range<u64>) -> Result<Download> {
        self.counts.lock().moved += bytes.end - bytes.start;
        self.cpu.read(first, memory, bytes).map(|download| Download { fence: self.held(download.fence), ..download })
    }
    fn prepare<'a>(&self, ops: &'a [Op], slicing: Slicing) -> Result<Prepared<'a>> {
        self.cpu.prepare(ops, slicing)
    }
    fn flush(&self) -> Result<()> {
        self.cpu.flush()
    }
    fn fence(&self) -> Result<Arc<dyn Fence>> {
        self.cpu.fence().map(|fence| self.held(fence))
    }

    fn run(&self, call: &Prepared) -> Result<u64> {
        for op in call.ops() {
            if self.fault == Quirk::NothingLargeRuns && watchdog::is_large(op) {
                self.counts.lock().skipped.push(op.clone());
                continue;
            }
            if self.fault == Quirk::LoopsAreShort {
                let ((trips, runs), mut counts) = (loops::check(op), self.counts.lock());
                counts.most_trips = counts.most_trips.max(trips);
                if !runs {
                    continue;
                }
            }
            let is_fast = match op {
                Op::Product(product) => product.kernel.variant.name == "fast",
                Op::Dot(dot) => dot.kernel.wide,
                Op::Solve(solve) if let Some(waiters) = solve.pass.waiters() => {
                    self.cpu.write(&waiters.stalled, 0, &[u8::from(self.fault == Quirk::SolvesStall)])?;
                    true
                }
                _ => false,
            };
            self.counts.lock().fast_launches += u64::from(is_fast);
            if !(is_fast && self.fault == Quirk::FastKernelsDoNothing) {
                let mut op = op.clone();
                if is_fast {
                    (self.flaw)(&mut op);
                }
                self.cpu.run(&Prepared::plain(&[op]))?;
            }
        }
        Ok(0)
    }
}
