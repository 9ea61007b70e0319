//! Other cases again, with every launch cut as one that is too long for a submission is.

use std::ops::Range;
use std::sync::Arc;

use crate::backend::{Backend, Download, Fence};
use crate::op::{Capabilities, Memory, Op, Slicing};
use crate::tools::suite::harness::{Case, Level};
use crate::{Device, DeviceInfo, Result};

/// Parts of their names. The first that has each is at the quick level.
const CHOSEN: [&str; 8] = [
    "/132x68x76/",
    "gemm/f16,f16,f16/36x",
    "dot/f32/",
    "spmm/f32/",
    "trsm/f64/",
    "factor/c64/g",
    "f16/transfers",
    "arbitrary/",
];

const THREE_AT_A_TIME: Slicing = Slicing { units: 3, max_cost: 0 };

pub(super) fn cases(all: impl Iterator<Item = Case>) -> impl Iterator<Item = Case> {
    let mut seen = [false; CHOSEN.len()];
    all.filter(|case| case.level() == Level::Quick).filter_map(move |case| {
        let kind = CHOSEN.iter().position(|part| case.id().contains(part))?;
        let level = if std::mem::replace(&mut seen[kind], true) { Level::Full } else { Level::Quick };
        Some(Case::new(level, format!("sliced/{}", case.id()), async move |trial| {
            let device = Device::new(Box::new(Impatient(trial.device.clone())));
            case.run_within(trial, &device).await
        }))
    })
}

struct Impatient(Device);

impl Impatient {
    fn inner(&self) -> &dyn Backend {
        self.0.queue().backend()
    }
}

impl Backend for Impatient {
    fn info(&self) -> &DeviceInfo {
        self.inner().info()
    }
    fn capabilities(&self) -> &Capabilities {
        self.inner().capabilities()
    }
    fn allocate(&self, bytes: u64) -> Result<Memory> {
        self.inner().allocate(bytes)
    }
    fn write(&self, memory: &Memory, offset: u64, bytes: &[u8]) -> Result<()> {
        self.inner().write(memory, offset, bytes)
    }
    fn read(&self, first: &[Op], memory: &Memory, bytes: Range<u64>) -> Result<Download> {
        self.submit(first).and_then(|()| self.inner().read(&[], memory, bytes))
    }
    fn prepare(&self, ops: &[Op]) -> Result<()> {
        self.inner().prepare(ops)
    }
    fn submit_sliced(&self, ops: &[Op], _: Slicing) -> Result<()> {
        self.inner().submit_sliced(ops, THREE_AT_A_TIME)
    }
    fn flush(&self) -> Result<()> {
        self.inner().flush()
    }
    fn fence(&self) -> Result<Arc<dyn Fence>> {
        self.inner().fence()
    }
}
