//! The in-order stream of work on one device, and the state that its calls share.

use std::collections::{HashMap, VecDeque};
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use super::pending::Pending;
use super::self_test::{SelfTests, StallWatch};
use crate::backend::Backend;
use crate::base::element::ElementType;
use crate::base::error::{Result, error, require};
use crate::base::info::DeviceInfo;
use crate::op::{Memory, Op, Operand};
use crate::operand::argument::Argument;
use crate::operand::buffer::DeviceId;
use crate::tuning::{GemmKey, TuningFile, Winners};

/// Indices of GEMM variants, each with a split of k.
pub(crate) type Ranking = Arc<[(usize, u64)]>;

/// Where work for a device is enqueued.
///
/// Calls take effect in the order they are made, writes and reads included. A call that returns a
/// plain `Result` only enqueues; only a [`Pending`] brings anything to the host. Each call is
/// enqueued as a whole, so threads may share a queue, and a refused call writes nothing.
///
/// The first call that needs a kernel compiles it. If it is a fast variant, that call also runs it
/// on a small known answer and waits for the device once. A call also waits when the caller has run far ahead of the device.
pub struct Queue {
    backend: Box<dyn Backend>,
    pub(crate) id: DeviceId,
    pub(crate) self_tests: SelfTests,
    pub(crate) stalls: Arc<StallWatch>,
    pub(crate) winners: Winners,
    /// For each product seen, fastest first.
    pub(crate) rankings: Mutex<HashMap<GemmKey, Ranking>>,
    scratch: [Mutex<Option<Memory>>; 2],
    /// The latest tables of pointer-array batches and values to fill with, and their contents.
    tables: Mutex<VecDeque<(Vec<u64>, Memory)>>,
}

impl Queue {
    pub(crate) fn new(backend: Box<dyn Backend>) -> Self {
        static OPENED: AtomicU64 = AtomicU64::new(0);
        let id = DeviceId(OPENED.fetch_add(1, Ordering::Relaxed));
        let (self_tests, stalls, rankings, scratch, tables) = Default::default();
        Self { winners: TuningFile::load(backend.info()), backend, id, self_tests, stalls, rankings, scratch, tables }
    }

    /// Which device this is, and what it offers.
    pub fn info(&self) -> &DeviceInfo {
        self.backend.info()
    }

    /// Starts everything enqueued so far. Work also starts by itself once enough is pending, and
    /// before every wait.
    ///
    /// # Errors
    /// `DeviceLost`.
    pub fn flush(&self) -> Result<()> {
        self.backend.flush()
    }

    /// Resolves when everything enqueued so far has run.
    ///
    /// # Errors
    /// `DeviceLost`. `OutOfMemory` if there is no room for the few bytes that report back.
    pub fn finish(&self) -> Pending<'static, ()> {
        Pending::start(|| Ok(Pending::after(self.backend.fence()?, || Ok(()))))
    }

    /// Enqueues all of `ops` with nothing between them, or none of them.
    pub(crate) fn submit(&self, ops: &[Op]) -> Result<()> {
        self.backend.submit(ops)
    }

    pub(crate) fn backend(&self) -> &dyn Backend {
        &*self.backend
    }

    /// The backend itself, for a call that only works on one kind.
    #[cfg(any(feature = "hip", feature = "wgpu"))]
    pub(crate) fn backend_as<B: Backend>(&self, call: &str, kind: &str) -> Result<&B> {
        let backend: &dyn std::any::Any = self.backend();
        backend
            .downcast_ref()
            .ok_or_else(|| error!(InvalidArgument, "{call}: {} is not a {kind} device", self.backend.info()))
    }

    pub(crate) fn check_owner(&self, name: &str, device: DeviceId) -> Result<()> {
        require!(device == self.id, "{name} belongs to another device than this queue's, {}", self.backend.info());
        Ok(())
    }

    /// The operand behind an argument, if it lives on this device.
    pub(crate) fn own(&self, name: &str, argument: Argument) -> Result<Operand> {
        self.check_owner(name, argument.device)?;
        Ok(argument.operand)
    }

    /// Refuses an argument of a routine that is on another device, or of a type that this one lacks.
    pub(crate) fn check_input(&self, name: &str, argument: &Argument) -> Result<()> {
        self.check_owner(name, argument.device)?;
        self.check_type(name, argument.operand.ty)
    }

    pub(crate) fn check_type(&self, name: &str, ty: ElementType) -> Result<()> {
        let info = self.backend.info();
        if !info.types.contains(&ty) {
            return Err(error!(Unsupported, "{name} is {ty}, which needs 64-bit shader floats; {info} lacks them"));
        }
        Ok(())
    }

    /// A vector, or a matrix of vectors side by side, that a sparse matrix can act on or produce.
    pub(crate) fn columns(&self, name: &str, argument: Argument, rows: u64) -> Result<Operand> {
        let operand = self.own(name, argument)?;
        let [count, found, _] = operand.shape.sizes();
        require!(count == 1, "{name} is a batch of {count}; give several vectors as the columns of one matrix");
        require!(found == rows, "{name} has {found} rows but the matrix needs {rows}");
        Ok(operand)
    }

    /// An output vector with an element for each of `count` entries, as a batch of single elements.
    pub(crate) fn results(&self, name: &str, argument: &Argument, count: u64) -> Result<Operand> {
        self.check_input(name, argument)?;
        let [vectors, len, _] = argument.operand.shape.sizes();
        require!(
            (vectors, len) == (1, count),
            "{name} must be one vector of {count}, an element for each entry, but is {vectors} of {len}"
        );
        Ok(argument.operand.reshaped(argument.operand.shape.rows_as_entries()))
    }

    /// At least `bytes` of memory with unspecified contents, for use within one submission. Calls
    /// run in order and whole, so they can all share one allocation.
    pub(crate) fn scratch(&self, bytes: u64) -> Result<Memory> {
        self.scratch_from(0, bytes)
    }

    /// As `scratch`, for a call that needs two.
    pub(crate) fn second_scratch(&self, bytes: u64) -> Result<Memory> {
        self.scratch_from(1, bytes)
    }

    /// Memory that holds these words and is never written again, so a repeated call allocates nothing.
    pub(crate) fn table(&self, words: Vec<u64>) -> Result<Memory> {
        const KEPT: usize = 16;
        let mut tables = self.tables.lock();
        let known = tables.iter().position(|table| table.0 == words).and_then(|i| tables.remove(i));
        let memory = known.map_or_else(|| self.upload_raw(&words), |table| Ok(table.1))?;
        tables.push_front((words, memory.clone()));
        tables.truncate(KEPT);
        Ok(memory)
    }

    fn scratch_from(&self, which: usize, bytes: u64) -> Result<Memory> {
        let mut scratch = self.scratch[which].lock();
        match &*scratch {
            Some(memory) if memory.bytes() >= bytes => Ok(memory.clone()),
            _ => Ok(scratch.insert(self.backend.allocate(bytes)?).clone()),
        }
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Queue({})", self.backend.info())
    }
}
