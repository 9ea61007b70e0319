//! Tests of what routines ask of a backend, on a CPU backend that counts and can be made to misbehave.

mod loops;
mod memory;
mod self_test;
mod watchdog;

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::backend::{self, Backend, Download, Fence};
use crate::op::{Capabilities, Engine, GemmVariant, Memory, Op, Pass, Slicing, Waiting};
use crate::{BackendKind, Device, DeviceInfo, Result};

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
}

#[derive(Debug, Default)]
struct Counts {
    fast_launches: u64,
    allocated: u64,
    /// Bytes to and from the host.
    moved: u64,
    skipped: Vec<Op>,
    most_trips: u64,
}

fn cpu() -> Box<dyn Backend> {
    (backend::discover(BackendKind::Cpu).remove(0).unwrap().open)().unwrap()
}

/// A device with one fast kernel of each kind.
fn open(fault: Quirk) -> (Device, impl Fn() -> Counts) {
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
    open_as(capabilities, fault)
}

/// The device, and its counts since the last look.
fn open_as(capabilities: Capabilities, fault: Quirk) -> (Device, impl Fn() -> Counts) {
    let counts = Arc::<Mutex<Counts>>::default();
    let faulty = Faulty { cpu: cpu(), capabilities, fault, counts: Arc::clone(&counts) };
    (Device::new(Box::new(faulty)), move || std::mem::take(&mut *counts.lock()))
}

impl Backend for Faulty {
    fn info(&self) -> &DeviceInfo {
        self.cpu.info()
    }
    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }
    fn allocate(&self, bytes: u64) -> Result<Memory> {
        self.counts.lock().allocated += bytes;
        self.cpu.allocate(bytes)
    }
    fn write(&self, memory: &Memory, offset: u64, bytes: &[u8]) -> Result<()> {
        self.counts.lock().moved += bytes.len() as u64;
        self.cpu.write(memory, offset, bytes)
    }
    fn read(&self, first: &[Op], memory: &Memory, bytes: Range<u64>) -> Result<Download> {
        self.submit(first)?;
        self.counts.lock().moved += bytes.end - bytes.start;
        self.cpu.read(&[], memory, bytes)
    }
    fn prepare(&self, ops: &[Op]) -> Result<()> {
        self.cpu.prepare(ops)
    }
    fn flush(&self) -> Result<()> {
        self.cpu.flush()
    }
    fn fence(&self) -> Result<Arc<dyn Fence>> {
        self.cpu.fence()
    }

    fn submit_sliced(&self, ops: &[Op], _: Slicing) -> Result<()> {
        for op in ops {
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
                Op::Solve(crate::op::Solve { pass: Pass::Waiting { stalled, .. }, .. }) => {
                    self.cpu.write(stalled, 0, &[u8::from(self.fault == Quirk::SolvesStall)])?;
                    true
                }
                _ => false,
            };
            self.counts.lock().fast_launches += u64::from(is_fast);
            if !(is_fast && self.fault == Quirk::FastKernelsDoNothing) {
                self.cpu.submit(std::slice::from_ref(op))?;
            }
        }
        Ok(())
    }
}
