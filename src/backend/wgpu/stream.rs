//! Collects commands in call order, submits them in batches, and keeps a caller from running too far ahead.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::{Mutex, MutexGuard};
use wgpu::BufferUsages;

use super::allocation::{Allocation, Spent};
use super::bind_groups::BindGroups;
use super::commands::{Command, CommandList, Dispatch, Grid, MAX_SLOTS, SLOT, Transfer};
use super::encode::encode;
use super::fault::Context;
use super::fence::{Receipt, Submission};
use super::idle::Idle;
use super::readback::{Readback, Readbacks};
use super::stamp::{Stamps, TALLY_BYTES};
use crate::backend::gpu::slice::Slices;
use crate::backend::{Download, Fence, Prelude};
use crate::base::error::{ErrorKind, Result};
use crate::op::blocks::stretches;
use crate::op::{Cost, Memory, Slicing, WORD};

/// What copying a byte costs: to or from the host, and within the device.
const BUS_COST: u64 = 64;
const COPY_COST: u64 = 2;

/// Copies go in pieces, since host-visible heaps can be small and a submission must be short.
const PIECE: u64 = 64 << 20;

/// A caller that never waits is held up at this many batches, and at about twice this many bytes that it has let go of.
const MAX_IN_FLIGHT: usize = 32;
const MAX_RETIRED: u64 = 128 << 20;

const READABLE: BufferUsages = BufferUsages::MAP_READ.union(BufferUsages::COPY_DST);

/// A launch with nothing left that could refuse it.
#[derive(Clone)]
pub(super) struct Ready {
    /// To run just before it.
    pub copies: Vec<Transfer>,
    pub dispatch: Arc<Dispatch>,
    pub slices: Slices,
    /// What it binds beside its op's own memory.
    pub held: Vec<Memory>,
}

struct State {
    batch: CommandList,
    stamps: Stamps,
    in_flight: VecDeque<Arc<Submission>>,
    /// When this has run, the memory that was retired before it is free.
    freeing: Option<Arc<Submission>>,
}

pub(super) struct Stream {
    context: Context,
    /// One slot for each dispatch of a batch. It is rewritten before each submission, and wgpu orders
    /// that write after the submissions before it.
    parameters: wgpu::Buffer,
    pub bind_groups: Arc<BindGroups>,
    readbacks: Arc<Readbacks>,
    pub idle: Arc<Idle>,
    state: Mutex<State>,
    units: u64,
    max_buffer_bytes: u64,
    retired: Arc<AtomicU64>,
    /// Only in a browser.
    spent: Option<Arc<Spent>>,
}

impl Stream {
    pub fn new(context: Context, Slicing { units, max_cost }: Slicing, idle: Idle) -> Result<Self> {
        let parameters =
            context.buffer((MAX_SLOTS * SLOT) as u64, BufferUsages::UNIFORM | BufferUsages::COPY_DST, false)?;
        let (stamps, max_buffer_bytes) = (Stamps::new(&context, &parameters)?, context.device.limits().max_buffer_size);
        let state =
            Mutex::new(State { batch: CommandList::new(max_cost), stamps, in_flight: VecDeque::new(), freeing: None });
        let bind_groups = Arc::new(BindGroups::new(context.clone(), parameters.clone()));
        let (readbacks, retired) = (Readbacks::new(context.clone()), Arc::default());
        Ok(Self {
            spent: (!context.can_block).then(Arc::default),
            context,
            parameters,
            bind_groups,
            readbacks,
            idle: Arc::new(idle),
            state,
            units,
            max_buffer_bytes,
            retired,
        })
    }

    pub fn track(&self, buffer: wgpu::Buffer) -> Allocation {
        Allocation {
            buffer,
            retired: Arc::clone(&self.retired),
            bind_groups: Arc::downgrade(&self.bind_groups),
            idle: Mutex::default(),
            spent: self.spent.as_ref().map(Arc::downgrade).into(),
        }
    }

    /// A new buffer, after freeing what has piled up. If memory is short, it waits until all of that is free.
    pub fn allocate(&self, bytes: u64, usage: BufferUsages) -> Result<Allocation> {
        if self.retired.load(Ordering::Relaxed) >= MAX_RETIRED {
            self.retired.store(0, Ordering::Relaxed);
            let now = self.start()?;
            let earlier = self.state.lock().freeing.replace(now);
            earlier.map_or(Ok(()), |earlier| earlier.hold_up())?;
        }
        let create = || self.context.buffer(bytes, usage, usage.contains(BufferUsages::MAP_WRITE));
        let buffer = match create() {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => {
                self.idle.trim(0);
                self.start()?.hold_up().and_then(|()| create())
            }
            other => other,
        };
        buffer.map(|buffer| self.track(buffer))
    }

    fn readback(&self, bytes: u64) -> Result<Arc<Readback>> {
        self.readbacks.take(bytes, |bytes| self.allocate(bytes, READABLE))
    }

    /// Counts the grids.
    pub fn run(&self, launches: &[Ready]) -> Result<u64> {
        self.context.check()?;
        let (state, mut grids) = (&mut *self.state.lock(), 0);
        for Ready { copies, dispatch, slices, .. } in launches {
            copies.iter().try_for_each(|copy| self.copy(state, copy, COPY_COST))?;
            for slice in slices.iter() {
                let grid = Grid { dispatch: Arc::clone(dispatch), first: slice.first, grid: slice.grid };
                self.push(state, Command::Dispatch(grid), slice.cost)?;
                grids += 1;
            }
        }
        Ok(grids)
    }

    /// `Queue::write_buffer` would overtake the commands still waiting in the batch, so writes are copies in it.
    pub fn write(&self, dst: &wgpu::Buffer, offset: u64, bytes: &[u8]) -> Result<()> {
        let stage = |piece: &[u8]| {
            let size = (piece.len() as u64).next_multiple_of(WORD);
            let staging = self.allocate(size, BufferUsages::MAP_WRITE | BufferUsages::COPY_SRC)?;
            let mut mapped = staging.buffer.get_mapped_range_mut(..).map_err(|cause| self.context.lose(cause))?;
            mapped.slice(..piece.len()).copy_from_slice(piece);
            drop(mapped);
            self.context.catch(|_| staging.buffer.unmap()).map(|()| staging)
        };
        // All staged first, so that running out of memory half way writes nothing.
        let pieces = bytes.chunks(PIECE as usize).map(stage).collect::<Result<Vec<_>>>()?;
        let mut state = self.state.lock();
        for (piece, offset) in pieces.iter().zip((offset..).step_by(PIECE as usize)) {
            let (src, dst) = (piece.buffer.clone(), dst.clone());
            self.copy(&mut state, &Transfer { bytes: 0..src.size(), src, dst, offset }, BUS_COST)?;
        }
        self.context.check()
    }

    pub fn read(&self, first: Prelude, src: &wgpu::Buffer, bytes: Range<u64>) -> Result<Download> {
        let words = bytes.start / WORD * WORD..bytes.end.max(bytes.start + 1).next_multiple_of(WORD);
        let skip = (bytes.start - words.start) as usize;
        // The receipt goes after the bytes, unless they fill the largest buffer.
        let len = words.end - words.start;
        let with_receipt = len.next_multiple_of(TALLY_BYTES) + TALLY_BYTES;
        let (staging, apart) = match with_receipt <= self.max_buffer_bytes {
            true => (self.readback(with_receipt)?, None),
            false => (self.readback(len)?, Some(self.readback(TALLY_BYTES)?)),
        };
        first.map_or(Ok(()), |first| first())?;
        let mut state = self.state.lock();
        let transfer = Transfer { src: src.clone(), bytes: words, dst: staging.buffer().clone(), offset: 0 };
        self.copy(&mut state, &transfer, BUS_COST)?;
        let fence = match apart {
            None => self.submit_for(state, Arc::clone(&staging), None)?,
            Some(receipt) => self.submit_for(state, receipt, Some(staging.buffer()))?,
        };
        let context = self.context.clone();
        let copy_to = Box::new(move |out: &mut [u8]| {
            let mapped = staging.buffer().get_mapped_range(..).map_err(|cause| context.lose(cause))?;
            out.copy_from_slice(&mapped[skip..][..out.len()]);
            Ok(())
        });
        Ok(Download { fence, copy_to })
    }

    pub fn flush(&self) -> Result<()> {
        let mut state = self.state.lock();
        if state.batch.is_empty() { self.context.check() } else { self.submit_rest(&mut state, None).map(drop) }
    }

    pub fn fence(&self) -> Result<Arc<dyn Fence>> {
        let receipt = self.readback(TALLY_BYTES)?;
        self.submit_for(self.state.lock(), receipt, None)
    }

    /// As `fence`, for a wait that only frees memory. It needs none itself.
    fn start(&self) -> Result<Arc<Submission>> {
        self.submit_rest(&mut self.state.lock(), None)
    }

    /// `usual` is the cost of each byte. A GPU small enough to fear the watchdog has no bus to cross.
    fn copy(&self, state: &mut State, whole: &Transfer, usual: u64) -> Result<()> {
        stretches(whole.bytes.clone(), PIECE).try_for_each(|bytes| {
            let cost = Cost { usual, worst: COPY_COST }.times((bytes.end - bytes.start).div_ceil(self.units));
            let offset = whole.offset + bytes.start - whole.bytes.start;
            self.push(state, Command::Transfer(Transfer { bytes, offset, ..whole.clone() }), cost)
        })
    }

    fn push(&self, state: &mut State, command: Command, cost: Cost) -> Result<()> {
        state.batch.push(command, cost).try_for_each(|commands| self.submit(state, &commands, None).map(drop))
    }

    /// Submits the rest for a caller to wait on, as [`Receipt::new`] describes.
    fn submit_for(
        &self,
        mut state: MutexGuard<State>,
        receipt: Arc<Readback>,
        other: Option<&wgpu::Buffer>,
    ) -> Result<Arc<dyn Fence>> {
        let (submission, expected) = (self.submit_rest(&mut state, Some(receipt.buffer()))?, state.stamps.expected);
        drop(state);
        Ok(Arc::new(Receipt::new(&submission, receipt, expected, other)?))
    }

    fn submit_rest(&self, state: &mut State, receipt: Option<&wgpu::Buffer>) -> Result<Arc<Submission>> {
        let commands = state.batch.take();
        let submission = self.submit(state, &commands, receipt);
        self.spent.iter().for_each(|spent| spent.lock().clear());
        submission
    }

    fn submit(
        &self,
        state: &mut State,
        commands: &[Command],
        receipt: Option<&wgpu::Buffer>,
    ) -> Result<Arc<Submission>> {
        let Context { queue, .. } = &self.context;
        let submit = |device: &wgpu::Device| {
            let (commands, parameters) = encode(device, commands, &mut state.stamps, receipt);
            queue.write_buffer(&self.parameters, 0, &parameters);
            queue.submit([commands])
        };
        self.context.check()?;
        // Earlier calls have already reported success, so a batch that fails takes the device with it.
        let index = self.context.catch(submit).map_err(|cause| self.context.lose(cause))?;
        if index.is_none() && self.context.can_block {
            return Err(self.context.lose("a submission was refused"));
        }
        let submission = Submission::new(&self.context, index);
        state.in_flight.push_back(Arc::clone(&submission));
        if state.in_flight.len() > MAX_IN_FLIGHT {
            state.in_flight.pop_front().map_or(Ok(()), |oldest| oldest.hold_up())?;
        }
        Ok(submission)
    }
}

impl Drop for Stream {
    /// The caller's own wgpu code may still hold what these commands write. There is no one to tell of a failure.
    fn drop(&mut self) {
        let _ = self.flush();
    }
}
