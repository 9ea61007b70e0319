//! The portable backend: WGSL kernels on wgpu.

mod adapter;
mod bind;
mod fault;
mod pipeline;
mod sharing;
mod source;
mod stream;
mod tiles;
#[cfg(test)]
mod translation;

use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::launch::Launch;
use super::{Backend, Capabilities, Download, Fence, Memory, Op, WeakMemory};
use crate::element::ElementType;
use crate::error::{Result, error};
use crate::info::DeviceInfo;
use adapter::Profile;
use bind::{Bound, Spares};
use fault::Context;
use pipeline::Pipelines;
use stream::{Dispatch, Stream};

pub(super) use adapter::discover;
pub(crate) use adapter::{adopt, wanted_features};

const USAGE: wgpu::BufferUsages =
    wgpu::BufferUsages::STORAGE.union(wgpu::BufferUsages::COPY_SRC).union(wgpu::BufferUsages::COPY_DST);

pub(crate) struct Wgsl {
    info: DeviceInfo,
    capabilities: Capabilities,
    limits: wgpu::Limits,
    context: Context,
    pipelines: Pipelines,
    stream: Stream,
    spares: Spares,
    has_f64_amax: bool,
    /// The buffers that have come from the caller or gone to them.
    shared: Mutex<Vec<WeakMemory>>,
}

impl Wgsl {
    fn new(context: Context, info: DeviceInfo, profile: Profile) -> Result<Self> {
        Ok(Self {
            info,
            capabilities: profile.capabilities(),
            limits: profile.limits.clone(),
            spares: Spares::new(context.clone())?,
            has_f64_amax: profile.features.contains(adapter::F64_AMAX),
            stream: Stream::new(context.clone(), profile.traits.units())?,
            pipelines: Pipelines::new(profile),
            context,
            shared: Mutex::default(),
        })
    }

    fn dispatches(&self, ops: &[Op]) -> Result<Vec<Dispatch>> {
        self.context.check()?;
        let dispatch = |op: &Op| {
            let amax = match op {
                Op::Product(op) => op.epilogue.amax.as_ref(),
                Op::Combine(op) => op.epilogue.amax.as_ref(),
                _ => None,
            };
            if amax.is_some_and(|amax| amax.ty == ElementType::F64) && !self.has_f64_amax {
                return Err(error!(Unsupported, "an f64 amax needs 64-bit atomics, which {} lacks", self.info));
            }
            let launch = Launch::new(op, &self.capabilities);
            let bound = Bound::new(&launch, &self.limits, &self.spares)?;
            let pipeline = self.pipelines.get(&self.context, launch.kernel, &bound)?;
            self.stream.dispatch(pipeline, bound, launch.cost)
        };
        ops.iter().map(dispatch).collect()
    }
}

impl Backend for Wgsl {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    fn allocate(&self, bytes: u64) -> Result<Memory> {
        self.stream.forget_bindings();
        Memory::allocate(bytes, self.info.max_buffer_bytes, |bytes| self.context.buffer(bytes, USAGE, false))
    }

    fn write(&self, memory: &Memory, offset: u64, bytes: &[u8]) -> Result<()> {
        self.stream.write(memory.get(), offset, bytes)
    }

    fn read(&self, memory: &Memory, bytes: Range<u64>) -> Result<Download> {
        self.stream.read(memory.get(), bytes)
    }

    fn prepare(&self, ops: &[Op]) -> Result<()> {
        self.dispatches(ops).map(drop)
    }

    fn submit(&self, ops: &[Op]) -> Result<()> {
        self.stream.run(self.dispatches(ops)?)
    }

    fn flush(&self) -> Result<()> {
        self.stream.flush()
    }

    fn fence(&self) -> Result<Arc<dyn Fence>> {
        self.stream.fence()
    }
}
