//! Collects commands in call order and submits them in batches.

use std::collections::{HashMap, VecDeque};
use std::mem;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use wgpu::BufferUsages;

use super::bind::{Binding, Bound, Transfer};
use super::fault::Context;
use super::pipeline::Pipeline;
use crate::backend::{Download, Fence, WORD, lock};
use crate::error::Result;

/// Bytes of parameters for one dispatch: a multiple of the strictest offset alignment that a device may have.
const SLOT: usize = 768;

/// A batch is submitted when it holds this many commands, or this much cost for each compute unit:
/// some milliseconds of work, against which the gap between two submissions is small.
const BATCH_COMMANDS: usize = 256;
const BATCH_COST_PER_UNIT: u64 = 128 << 20;

/// After a wait the device is idle, so batches start at this fraction of those limits, and double.
const FIRST_FRACTION: u64 = 4;

/// A byte from the host costs about as much as this many from device memory.
const UPLOAD_COST: u64 = 64;

/// Large writes are staged in pieces, since host-visible heaps can be small.
const STAGING_PIECE: usize = 64 << 20;

/// A caller that never waits is held up here, so that its batches cannot pile up without bound.
const MAX_IN_FLIGHT: usize = 32;

const MAX_BIND_GROUPS: usize = 256;

pub(super) struct Dispatch {
    pipeline: wgpu::ComputePipeline,
    bindings: wgpu::BindGroup,
    parameters: Vec<u32>,
    grid: [u32; 2],
    copies: Vec<Transfer>,
    cost: u64,
}

enum Command {
    Dispatch(Dispatch),
    Transfer(Transfer),
}

#[derive(Default)]
struct Batch {
    commands: Vec<Command>,
    cost: u64,
    /// Batches submitted for being full, since someone last asked for a result.
    streak: u32,
    in_flight: VecDeque<Arc<Submission>>,
}

pub(super) struct Stream {
    context: Context,
    /// One slot for each command of a batch. It is rewritten before each submission, and wgpu orders
    /// that write after the submissions before it.
    parameters: wgpu::Buffer,
    batch: Mutex<Batch>,
    batch_cost: u64,
    /// Making one costs more than the rest of a call. They keep their buffers alive, so they are
    /// forgotten at every wait and allocation.
    bind_groups: Mutex<HashMap<(wgpu::BindGroupLayout, Vec<Binding>), wgpu::BindGroup>>,
}

impl Stream {
    pub fn new(context: Context, units: u64) -> Result<Self> {
        let parameters =
            context.buffer((BATCH_COMMANDS * SLOT) as u64, BufferUsages::UNIFORM | BufferUsages::COPY_DST, false)?;
        Ok(Self {
            context,
            parameters,
            batch: Mutex::default(),
            bind_groups: Mutex::default(),
            batch_cost: units * BATCH_COST_PER_UNIT,
        })
    }

    /// Makes a dispatch ready to run. Everything that can refuse it happens here.
    pub fn dispatch(&self, pipeline: Pipeline, bound: Bound, cost: u64) -> Result<Dispatch> {
        let Bound { bindings, parameters, grid, copies, .. } = bound;
        let bindings = self.bind_group((pipeline.layout, bindings))?;
        Ok(Dispatch { pipeline: pipeline.compute, bindings, parameters, grid, copies, cost })
    }

    fn bind_group(&self, key: (wgpu::BindGroupLayout, Vec<Binding>)) -> Result<wgpu::BindGroup> {
        let mut known = lock(&self.bind_groups);
        if let Some(group) = known.get(&key) {
            return Ok(group.clone());
        }
        let parameters =
            wgpu::BufferBinding { buffer: &self.parameters, offset: 0, size: wgpu::BufferSize::new(SLOT as u64) };
        let entries: Vec<_> = (0..)
            .zip([parameters].into_iter().chain(key.1.iter().map(Binding::resource)))
            .map(|(binding, buffer)| wgpu::BindGroupEntry { binding, resource: wgpu::BindingResource::Buffer(buffer) })
            .collect();
        let descriptor = wgpu::BindGroupDescriptor { label: None, layout: &key.0, entries: &entries };
        let group = self.context.catch(|device| device.create_bind_group(&descriptor))?;
        if known.len() >= MAX_BIND_GROUPS {
            known.clear();
        }
        Ok(known.entry(key).or_insert(group).clone())
    }

    pub fn forget_bindings(&self) {
        lock(&self.bind_groups).clear();
    }

    pub fn run(&self, dispatches: Vec<Dispatch>) -> Result<()> {
        let mut batch = lock(&self.batch);
        for mut dispatch in dispatches {
            mem::take(&mut dispatch.copies)
                .into_iter()
                .try_for_each(|copy| self.push(&mut batch, 0, Command::Transfer(copy)))?;
            self.push(&mut batch, dispatch.cost, Command::Dispatch(dispatch))?;
        }
        Ok(())
    }

    /// `Queue::write_buffer` would overtake the commands still waiting in the batch, so writes are copies in it.
    pub fn write(&self, dst: &wgpu::Buffer, offset: u64, bytes: &[u8]) -> Result<()> {
        let stage = |(piece, offset): (&[u8], u64)| {
            let size = (piece.len() as u64).next_multiple_of(WORD);
            let src = self.context.buffer(size, BufferUsages::MAP_WRITE | BufferUsages::COPY_SRC, true)?;
            let mut mapped = src.get_mapped_range_mut(..).map_err(|cause| self.context.lose(cause))?;
            mapped.slice(..piece.len()).copy_from_slice(piece);
            drop(mapped);
            src.unmap();
            Ok(Transfer { src, bytes: 0..size, dst: dst.clone(), offset })
        };
        // All staged first, so that running out of memory half way writes nothing.
        let pieces = bytes.chunks(STAGING_PIECE).zip((offset..).step_by(STAGING_PIECE));
        let transfers = pieces.map(stage).collect::<Result<Vec<_>>>()?;
        let mut batch = lock(&self.batch);
        transfers
            .into_iter()
            .try_for_each(|piece| self.push(&mut batch, piece.bytes.end * UPLOAD_COST, Command::Transfer(piece)))
    }

    pub fn read(&self, src: &wgpu::Buffer, bytes: Range<u64>) -> Result<Download> {
        self.forget_bindings();
        let words = bytes.start / WORD * WORD..bytes.end.max(bytes.start + 1).next_multiple_of(WORD);
        let skip = (bytes.start - words.start) as usize;
        let staging =
            self.context.buffer(words.end - words.start, BufferUsages::MAP_READ | BufferUsages::COPY_DST, false)?;
        let mut batch = lock(&self.batch);
        batch.commands.push(Command::Transfer(Transfer {
            src: src.clone(),
            bytes: words,
            dst: staging.clone(),
            offset: 0,
        }));
        let submission = self.submit(&mut batch)?;
        drop(batch);
        let mapping = Arc::new(Mapping { submission, outcome: OnceLock::new() });
        let on_mapped = Arc::downgrade(&mapping);
        staging.map_async(wgpu::MapMode::Read, .., move |outcome| {
            if let Some(mapping) = on_mapped.upgrade() {
                mapping.outcome.get_or_init(|| outcome);
            }
        });
        let context = self.context.clone();
        let copy_to = Box::new(move |out: &mut [u8]| {
            let mapped = staging.get_mapped_range(..).map_err(|cause| context.lose(cause))?;
            out.copy_from_slice(&mapped[skip..][..out.len()]);
            Ok(())
        });
        Ok(Download { fence: mapping, copy_to })
    }

    pub fn flush(&self) -> Result<()> {
        let mut batch = lock(&self.batch);
        if batch.commands.is_empty() { self.context.check() } else { self.submit(&mut batch).map(drop) }
    }

    pub fn fence(&self) -> Result<Arc<dyn Fence>> {
        self.forget_bindings();
        Ok(self.submit(&mut lock(&self.batch))?)
    }

    fn push(&self, batch: &mut Batch, cost: u64, command: Command) -> Result<()> {
        batch.commands.push(command);
        batch.cost = batch.cost.saturating_add(cost);
        let (fraction, streak) = (FIRST_FRACTION >> batch.streak, batch.streak);
        if batch.commands.len() as u64 * fraction >= BATCH_COMMANDS as u64 || batch.cost >= self.batch_cost / fraction {
            self.submit(batch)?;
            batch.streak = FIRST_FRACTION.ilog2().min(streak + 1);
        }
        Ok(())
    }

    fn submit(&self, batch: &mut Batch) -> Result<Arc<Submission>> {
        let commands = mem::take(&mut batch.commands);
        (batch.cost, batch.streak) = (0, 0);
        // Earlier calls have already reported success, so a batch that fails takes the device with it.
        let index = self
            .context
            .catch(|device| self.context.queue.submit([self.encode(device, &commands)]))
            .map_err(|cause| self.context.lose(cause))?
            .ok_or_else(|| self.context.lose("a submission was refused"))?;
        let done = Arc::new(AtomicBool::new(false));
        let on_done = Arc::clone(&done);
        self.context.queue.on_submitted_work_done(move || on_done.store(true, Ordering::Release));
        let submission = Arc::new(Submission { context: self.context.clone(), index, done });
        batch.in_flight.push_back(Arc::clone(&submission));
        if batch.in_flight.len() > MAX_IN_FLIGHT {
            batch.in_flight.pop_front().map_or(Ok(()), |oldest| oldest.wait())?;
        }
        Ok(submission)
    }

    fn encode(&self, device: &wgpu::Device, commands: &[Command]) -> wgpu::CommandBuffer {
        let mut encoder = device.create_command_encoder(&wgpu::CommandEncoderDescriptor::default());
        let mut parameters = Vec::<u8>::new();
        let mut pass = None;
        for command in commands {
            match command {
                Command::Dispatch(dispatch) => {
                    let pass =
                        pass.get_or_insert_with(|| encoder.begin_compute_pass(&Default::default()).forget_lifetime());
                    let slot = parameters.len();
                    parameters.extend(bytemuck::cast_slice(&dispatch.parameters));
                    parameters.resize(slot + SLOT, 0);
                    pass.set_pipeline(&dispatch.pipeline);
                    pass.set_bind_group(0, &dispatch.bindings, &[slot as u32]);
                    pass.dispatch_workgroups(dispatch.grid[0], dispatch.grid[1], 1);
                }
                Command::Transfer(Transfer { src, bytes, dst, offset }) => {
                    pass = None;
                    encoder.copy_buffer_to_buffer(src, bytes.start, dst, *offset, bytes.end - bytes.start);
                }
            }
        }
        drop(pass);
        if !parameters.is_empty() {
            self.context.queue.write_buffer(&self.parameters, 0, &parameters);
        }
        encoder.finish()
    }
}

struct Submission {
    context: Context,
    index: wgpu::SubmissionIndex,
    done: Arc<AtomicBool>,
}

impl Submission {
    fn poll(&self, how: wgpu::PollType) -> Result<()> {
        self.context.check()?;
        self.context.device.poll(how).map_err(|cause| self.context.lose(cause))?;
        self.context.check()
    }

    fn block(&self) -> Result<()> {
        self.poll(wgpu::PollType::Wait { submission_index: Some(self.index.clone()), timeout: None })
    }
}

impl Fence for Submission {
    fn is_reached(&self) -> bool {
        self.poll(wgpu::PollType::Poll).is_err() || self.done.load(Ordering::Acquire)
    }

    fn wait(&self) -> Result<()> {
        // Another thread's poll may have taken the callback and not run it yet.
        while !self.done.load(Ordering::Acquire) {
            self.block()?;
        }
        self.context.check()
    }
}

/// A submission that ends in a buffer becoming readable.
struct Mapping {
    submission: Arc<Submission>,
    outcome: OnceLock<Result<(), wgpu::BufferAsyncError>>,
}

impl Fence for Mapping {
    fn is_reached(&self) -> bool {
        self.submission.poll(wgpu::PollType::Poll).is_err() || self.outcome.get().is_some()
    }

    fn wait(&self) -> Result<()> {
        loop {
            match self.outcome.get() {
                Some(Ok(())) => return self.submission.context.check(),
                Some(Err(cause)) => return Err(self.submission.context.lose(cause)),
                None => self.submission.block()?,
            }
        }
    }
}
