//! The in-order stream of work on one device, and the state that its calls share.

use std::fmt;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use lru::LruCache;
use parking_lot::Mutex;

use super::algorithm::Passes;
use super::pending::Pending;
use super::self_test::SelfTests;
use super::stall::StallWatch;
use super::tape::{Call, Tape};
use crate::backend::{Backend, Fence, Joining, Poller, Prepared};
use crate::base::element::ElementType;
use crate::base::error::{Result, error, require};
use crate::base::info::DeviceInfo;
use crate::op::{FastKernel, GemmProblem, Memory, Op, Operand, Slicing};
use crate::operand::argument::Argument;
use crate::operand::buffer::DeviceId;
use crate::tuning::{TuningFile, Winners};

/// A program with more shapes of product than this pays for ranking some of them again.
const MAX_RANKINGS: NonZeroUsize = NonZeroUsize::new(4096).unwrap();

const MAX_TABLES: NonZeroUsize = NonZeroUsize::new(16).unwrap();

/// Where a queue's calls go once they are prepared, unless they are recorded. That of a device's own queue runs them.
pub(crate) type Sink = Arc<dyn Fn(&dyn Backend, &Prepared) -> Result<()> + Send + Sync>;

/// The vectors that an iterative solve has left for the next.
pub(crate) type Shelf = Mutex<Vec<Memory>>;

/// The ways to compute one product, fastest first.
pub(crate) struct Ranking {
    /// Those with the vendor's library that tuning found faster than all of ours.
    pub vendors: Vec<Passes>,
    /// Indices of GEMM variants, each with a split of k.
    pub ours: Vec<(usize, u64)>,
}

/// Where work for a device is enqueued.
///
/// Calls take effect in the order they are made, writes and reads included. A call that returns a
/// plain `Result` only enqueues; only a [`Pending`] brings anything to the host. Each call is
/// enqueued as a whole, so threads may share a queue, and a refused call writes nothing.
///
/// The first call that needs a kernel compiles it. If it is a fast variant, that call also runs it
/// on a small known answer and waits for the device once. A call also waits when the caller has run far ahead of the device.
///
/// On wasm32 no call waits. The known answer is enqueued ahead of the call, and if it comes out wrong, the next
/// [`Pending`] fails with `Unsupported` and the kernel is not used again.
pub struct Queue {
    pub(crate) id: DeviceId,
    pub(crate) shared: Arc<DeviceState>,
    /// Apart from the rest, since a [`Pending`] may hold them and must not hold the device open.
    pub(crate) self_tests: Arc<SelfTests>,
    sink: Sink,
    /// Present while it is being recorded. A queue without one is *live*.
    tape: Option<Arc<Tape>>,
    slicing: Slicing,
    /// The results of a self-test do not depend on the self-tests before it.
    is_for_self_test: bool,
}

/// What all the queues of one device have in common.
pub(crate) struct DeviceState {
    backend: Box<dyn Backend>,
    poller: Poller,
    pub stalls: Arc<StallWatch>,
    pub winners: Winners,
    /// For the latest products.
    pub rankings: Mutex<LruCache<GemmProblem, Arc<Ranking>>>,
    pub shelf: Arc<Shelf>,
    scratch: [Mutex<Option<Memory>>; 4],
    /// The latest tables of pointer-array batches and values to fill with, by their contents.
    tables: Mutex<LruCache<Vec<u64>, Memory>>,
    /// Those of batches with two axes, by their sizes and strides.
    derived_tables: Mutex<LruCache<Vec<i64>, Memory>>,
}

fn running() -> Sink {
    Arc::new(|backend, call| backend.run(call).map(drop))
}

impl Queue {
    /// The live queue of a device that has just been opened.
    pub(crate) fn new(backend: Box<dyn Backend>) -> Self {
        static OPENED: AtomicU64 = AtomicU64::new(0);
        let id = DeviceId(OPENED.fetch_add(1, Ordering::Relaxed));
        let (self_tests, slicing) = (Arc::new(SelfTests::new(backend.can_block())), backend.capabilities().slicing());
        let (winners, (poller, stalls, shelf, scratch)) = (TuningFile::load(backend.info()), Default::default());
        let (rankings, tables) = (LruCache::sparse(MAX_RANKINGS).into(), LruCache::sparse(MAX_TABLES).into());
        let derived_tables = LruCache::sparse(MAX_TABLES).into();
        let shared = Arc::new(DeviceState {
            backend,
            poller,
            stalls,
            winners,
            rankings,
            shelf,
            scratch,
            tables,
            derived_tables,
        });
        Self { id, shared, self_tests, sink: running(), tape: None, slicing, is_for_self_test: false }
    }

    /// Another live queue of this device, which takes the same buffers. Its writes and reads go straight to the device.
    pub(crate) fn with_sink(&self, slicing: Slicing, sink: Sink) -> Self {
        let (shared, self_tests) = (Arc::clone(&self.shared), Arc::clone(&self.self_tests));
        Self { shared, self_tests, sink, tape: None, slicing, ..*self }
    }

    pub(super) fn with_tape(&self, tape: Option<Arc<Tape>>) -> Self {
        Self { tape, ..self.with_sink(self.slicing, Arc::clone(&self.sink)) }
    }

    pub(super) fn tape(&self) -> Option<&Tape> {
        self.tape.as_deref()
    }

    pub(crate) fn is_recorded(&self) -> bool {
        self.tape.is_some()
    }

    /// This queue, owned. It keeps the device open.
    pub(crate) fn detached(&self) -> Self {
        self.with_tape(self.tape.clone())
    }

    /// As `detached`, but its calls run even while this one is being recorded. Whatever is cached is made on such a queue.
    pub(crate) fn live(&self) -> Self {
        self.with_tape(None)
    }

    /// Refuses `call`, and with it the whole recording, if this queue is being recorded.
    pub(crate) fn check_live(&self, call: &str) -> Result<()> {
        self.tape().map_or(Ok(()), |tape| Err(tape.refuse(call)))
    }

    /// Which device this is, and what it offers.
    pub fn info(&self) -> &DeviceInfo {
        self.backend().info()
    }

    /// Starts everything enqueued so far. Work also starts by itself once enough is pending, and
    /// before every wait.
    ///
    /// # Errors
    /// `DeviceLost`.
    pub fn flush(&self) -> Result<()> {
        self.check_live("flush")?;
        self.backend().flush()
    }

    /// Resolves when everything enqueued so far has run.
    ///
    /// # Errors
    /// `DeviceLost`. `OutOfMemory` if there is no room for the few bytes that report back.
    pub fn finish(&self) -> Pending<'static, ()> {
        Pending::start(|| {
            self.check_live("finish")?;
            Ok(self.after(self.backend().fence()?, || Ok(())))
        })
    }

    /// Runs `finish` on the waiting thread once the device has passed `fence`, which was just made.
    pub(crate) fn after<T>(
        &self,
        fence: Arc<dyn Fence>,
        finish: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Pending<'static, T> {
        let arrival = self.shared.poller.arrival(fence);
        let self_tests = if self.is_for_self_test { None } else { self.self_tests.ahead() };
        Pending::new(async {
            arrival.await?;
            if let Some(self_tests) = self_tests {
                self_tests.await?;
            }
            finish()
        })
    }

    /// Enqueues all of `ops` with nothing between them, or none of them.
    pub(crate) fn submit(&self, ops: &[Op]) -> Result<()> {
        self.send(&self.prepare(ops)?)
    }

    /// As [`Backend::prepare`].
    pub(crate) fn prepare<'a>(&self, ops: &'a [Op]) -> Result<Prepared<'a>> {
        self.backend().prepare(ops, self.slicing)
    }

    /// As [`Backend::join`].
    pub(super) fn join(&self, calls: &[&Prepared], joining: Joining) -> Result<Prepared<'static>> {
        self.backend().join(calls, self.slicing, joining)
    }

    /// The one place that every call passes.
    pub(super) fn send(&self, call: &Prepared) -> Result<()> {
        let Some(tape) = self.tape() else { return (self.sink)(self.backend(), call) };
        let call = Arc::new(Call { prepared: call.keep(), waiting: None });
        tape.add(|contents| contents.calls.push(call))
    }

    /// Whether a fast kernel may be used. The first time, `self_test` enqueues its known answer on a live queue.
    pub(crate) fn may_use(
        &self,
        kernel: FastKernel,
        self_test: impl FnOnce(&Self) -> Result<Pending<'static, bool>>,
    ) -> Result<bool> {
        self.self_tests.passes(kernel, || {
            self_test(&Self {
                is_for_self_test: true,
                ..self.with_sink(self.backend().capabilities().slicing(), running())
            })
        })
    }

    pub(crate) fn backend(&self) -> &dyn Backend {
        &*self.shared.backend
    }

    /// The backend itself, for a call that only works on one kind.
    #[cfg(any(feature = "hip", feature = "wgpu"))]
    pub(crate) fn backend_as<B: Backend>(&self, call: &str, kind: &str) -> Result<&B> {
        let backend: &dyn std::any::Any = self.backend();
        backend
            .downcast_ref()
            .ok_or_else(|| error!(InvalidArgument, "{call}: {} is not a {kind} device", self.backend().info()))
    }

    pub(crate) fn check_owner(&self, name: &str, device: DeviceId) -> Result<()> {
        require!(device == self.id, "{name} belongs to another device than this queue's, {}", self.backend().info());
        Ok(())
    }

    /// The operand behind an argument, if it lives on this device.
    pub(crate) fn own(&self, name: &str, argument: Argument) -> Result<Operand> {
        self.check_owner(name, argument.device)?;
        argument.check_one_axis(name)?;
        Ok(argument.operand)
    }

    /// As `check_batch`, for a routine that takes one batch axis only.
    pub(crate) fn check_input(&self, name: &str, argument: &Argument) -> Result<()> {
        argument.check_one_axis(name)?;
        self.check_batch(name, argument)
    }

    /// Refuses an argument of a routine that is on another device, in a block format, or of a type that this device lacks.
    pub(crate) fn check_batch(&self, name: &str, argument: &Argument) -> Result<()> {
        self.check_owner(name, argument.device)?;
        require!(argument.coding.is_none(), "{name} is in a block format, which it cannot be; dequantize it first");
        self.check_type(name, argument.operand.ty)
    }

    pub(crate) fn check_type(&self, name: &str, ty: ElementType) -> Result<()> {
        let info = self.backend().info();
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

    /// One of two more, which keep their contents through ops that use the others.
    pub(crate) fn lasting_scratch(&self, which: usize, bytes: u64) -> Result<Memory> {
        self.scratch_from(2 + which, bytes)
    }

    /// Memory that holds these words and is never written again, so a repeated call allocates nothing.
    pub(crate) fn table(&self, words: Vec<u64>) -> Result<Memory> {
        self.shared.tables.lock().try_get_or_insert_with_key(words, |words| self.upload_raw(words)).cloned()
    }

    /// As `table`, for words that follow from a short `key`, so that a repeated call does not make them either.
    pub(crate) fn table_for(&self, key: Vec<i64>, words: impl FnOnce() -> Vec<u64>) -> Result<Memory> {
        self.shared.derived_tables.lock().try_get_or_insert(key, || self.upload_raw(&words())).cloned()
    }

    fn scratch_from(&self, which: usize, bytes: u64) -> Result<Memory> {
        let mut scratch = self.shared.scratch[which].lock();
        match &*scratch {
            Some(memory) if memory.bytes() >= bytes => Ok(memory.clone()),
            _ => Ok(scratch.insert(self.backend().allocate(bytes)?).clone()),
        }
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Queue({})", self.backend().info())
    }
}
