//! The portable backend: WGSL kernels on wgpu.

mod adapter;
mod allocation;
mod bind;
mod bind_groups;
#[cfg(target_family = "wasm")]
mod browser;
mod capture;
mod commands;
#[cfg(test)]
#[cfg(all(target_os = "linux", feature = "cli"))]
mod compilation;
mod declare;
mod describe;
mod detour;
mod encode;
mod fault;
mod fence;
#[cfg(test)]
mod hlsl;
mod idle;
#[cfg(test)]
mod laptops;
#[cfg(any(test, feature = "cli"))]
pub(super) mod offline;
mod open;
mod pipeline;
mod readback;
mod sharing;
mod source;
mod spirv;
mod stamp;
mod stream;
mod tiles;
#[cfg(test)]
mod translation;
mod vulkan;

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Backend, Download, Fence, Joining, Prelude, Prepared};
use crate::base::element::ElementType;
use crate::base::error::{Result, error};
use crate::base::info::DeviceInfo;
use crate::op::{Capabilities, Launch, Memory, Op, Slicing, WeakMemory};
use crate::tuning::Class;
use adapter::Profile;
use allocation::Allocation;
use bind::{Bound, Spares};
use commands::Dispatch;
use detour::Detour;
use fault::Context;
use idle::{Idle, MAX_IDLE_BYTES};
use pipeline::Pipelines;
use stream::{Ready, Stream};

pub(crate) use adapter::wanted_features;
pub(crate) use open::adopt;
pub(super) use open::discover;

const USAGE: wgpu::BufferUsages =
    wgpu::BufferUsages::STORAGE.union(wgpu::BufferUsages::COPY_SRC).union(wgpu::BufferUsages::COPY_DST);

pub(crate) struct Wgpu {
    info: DeviceInfo,
    capabilities: Capabilities,
    limits: wgpu::Limits,
    context: Context,
    pipelines: Pipelines,
    stream: Stream,
    spares: Spares,
    has_f64_amax: bool,
    in_browser: bool,
    /// The buffers that have come from the caller or gone to them.
    shared: Mutex<Vec<WeakMemory>>,
}

fn buffer_of(memory: &Memory) -> &wgpu::Buffer {
    &memory.get::<Allocation>().buffer
}

impl Wgpu {
    fn new(context: Context, info: DeviceInfo, profile: Profile) -> Result<Self> {
        let capabilities = profile.capabilities();
        // Any other device's memory is the host's too. In a browser, what is let go of is destroyed.
        let idle_bytes =
            if profile.hardware.class == Class::Discrete && context.can_block { MAX_IDLE_BYTES } else { 0 };
        Ok(Self {
            info,
            limits: profile.limits.clone(),
            spares: Spares::new(&context)?,
            has_f64_amax: profile.features.contains(adapter::F64_AMAX),
            in_browser: profile.in_browser,
            stream: Stream::new(context.clone(), capabilities.slicing(), Idle::new(idle_bytes))?,
            capabilities,
            pipelines: Pipelines::new(profile),
            context,
            shared: Mutex::default(),
        })
    }

    fn ready(&self, ops: &[Op], slicing: Slicing) -> Result<Vec<Ready>> {
        self.context.check()?;
        let mut all = Vec::with_capacity(ops.len());
        for op in ops {
            let amax = match op {
                Op::Product(op) => op.epilogue.amax.as_ref(),
                Op::Activate(op) => op.epilogue.amax.as_ref(),
                Op::Combine(op) => op.epilogue.amax.as_ref(),
                _ => None,
            };
            if amax.is_some_and(|amax| amax.ty == ElementType::F64) && !self.has_f64_amax {
                return Err(error!(Unsupported, "an f64 amax needs 64-bit atomics, which {} lacks", self.info));
            }
            let mut launch = Launch::new(op);
            let detours =
                if self.in_browser { Detour::all(&launch, &|bytes| self.allocate(bytes))? } else { Vec::new() };
            for detour in &detours {
                all.push(self.launch(&Launch::new(&detour.fetch()), slicing)?);
                detour.take_its_place(&mut launch);
            }
            let mut ready = self.launch(&launch, slicing)?;
            ready.held.extend(detours.iter().map(|detour| detour.copy.memory.clone()));
            all.push(ready);
            for detour in &detours {
                all.push(self.launch(&Launch::new(&detour.store()), slicing)?);
            }
        }
        Ok(all)
    }

    fn launch(&self, launch: &Launch, slicing: Slicing) -> Result<Ready> {
        let bound = Bound::new(launch, &self.limits, &self.spares, &|bytes| self.allocate(bytes))?;
        let pipeline = self.pipelines.get(&self.context, &launch.kernel, &bound)?;
        let Bound { bindings, parameters, copies, spill, .. } = bound;
        let bindings = self.stream.bind_groups.get((pipeline.layout, bindings))?;
        let dispatch = Arc::new(Dispatch { pipeline: pipeline.compute, bindings, parameters });
        Ok(Ready { copies, dispatch, slices: launch.grid.slices(slicing)?, held: Vec::from_iter(spill) })
    }
}

impl Backend for Wgpu {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    fn can_block(&self) -> bool {
        self.context.can_block
    }

    fn allocate(&self, bytes: u64) -> Result<Memory> {
        let mut is_used = false;
        let memory = Memory::allocate(bytes, self.info.max_buffer_bytes, |bytes| {
            let used = self.stream.idle.take(bytes).inspect(|_| is_used = true);
            let allocation =
                used.map_or_else(|| self.stream.allocate(bytes, USAGE), |buffer| Ok(self.stream.track(buffer)))?;
            *allocation.idle.lock() = Arc::downgrade(&self.stream.idle);
            Ok(allocation)
        })?;
        if is_used {
            let zeroing = Vec::from_iter(Op::fill(&memory, memory.bytes(), Default::default()));
            self.stream.run(&self.ready(&zeroing, self.capabilities.slicing())?)?;
        }
        Ok(memory)
    }

    fn write(&self, memory: &Memory, offset: u64, bytes: &[u8]) -> Result<()> {
        self.stream.write(buffer_of(memory), offset, bytes)
    }

    fn read(&self, first: Prelude, memory: &Memory, bytes: Range<u64>) -> Result<Download> {
        self.stream.read(first, buffer_of(memory), bytes)
    }

    fn prepare<'a>(&self, ops: &'a [Op], slicing: Slicing) -> Result<Prepared<'a>> {
        self.ready(ops, slicing).map(|launches| Prepared::new(ops, launches))
    }

    fn join(&self, calls: &[&Prepared], _: Slicing, _: Joining) -> Result<Prepared<'static>> {
        self.context.check()?;
        let launches = Vec::from_iter(calls.iter().flat_map(|call| call.launches::<Vec<Ready>>()).cloned());
        Ok(Prepared::joined(calls, launches))
    }

    fn run(&self, call: &Prepared) -> Result<u64> {
        self.stream.run(call.launches::<Vec<Ready>>())
    }

    fn flush(&self) -> Result<()> {
        self.stream.flush()
    }

    fn fence(&self) -> Result<Arc<dyn Fence>> {
        self.stream.fence()
    }
}
