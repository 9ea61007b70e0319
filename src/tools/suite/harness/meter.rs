//! Counts the device memory that routines hold, on any backend.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::backend::{Backend, Download, Fence, Joining, Prelude, Prepared};
use crate::op::{Capabilities, Memory, Op, Slicing, WeakMemory};
use crate::{Device, DeviceInfo, Field, HostCsr, Queue, Result};

/// Allocations count while anything holds them. What a backend keeps for reuse after that does not.
#[derive(Debug, Default)]
pub(crate) struct Ledger {
    allocations: Vec<(WeakMemory, u64)>,
    /// The most bytes that were held at once.
    pub most_held: u64,
}

impl Ledger {
    pub fn note(&mut self, memory: &Memory, bytes: u64) {
        self.allocations.retain(|(memory, _)| memory.strong_count() > 0);
        self.allocations.push((memory.downgrade(), bytes));
        self.most_held = self.most_held.max(self.held());
    }

    pub fn held(&self) -> u64 {
        self.allocations.iter().filter(|(memory, _)| memory.strong_count() > 0).map(|(_, bytes)| bytes).sum()
    }
}

/// What `set_up` makes of a matrix, and the most memory that it held beside that matrix, in units of its three arrays.
/// It gets a queue of its own, so scratch memory counts too, and other threads' work does not.
pub(crate) async fn peak_memory<S: Field, T>(
    device: &Device,
    matrix: &HostCsr<S>,
    set_up: impl AsyncFnOnce(&Queue, &crate::Csr<S>) -> T,
) -> Result<(T, f64)> {
    let ledger = Arc::<Mutex<Ledger>>::default();
    let device = Device::new(Box::new(Metered { device: device.clone(), ledger: Arc::clone(&ledger) }));
    let a = matrix.upload(device.queue())?;
    *ledger.lock() = Ledger::default();
    let made = set_up(device.queue(), &a).await;
    let (most_held, arrays) = (ledger.lock().most_held, (S::TYPE.size() + 4) * a.nnz() + 4 * (a.nrows() + 1));
    Ok((made, most_held as f64 / arrays as f64))
}

struct Metered {
    device: Device,
    ledger: Arc<Mutex<Ledger>>,
}

impl Metered {
    fn inner(&self) -> &dyn Backend {
        self.device.queue().backend()
    }
}

impl Backend for Metered {
    fn allocate(&self, bytes: u64) -> Result<Memory> {
        self.inner().allocate(bytes).inspect(|memory| self.ledger.lock().note(memory, memory.bytes()))
    }
    fn info(&self) -> &DeviceInfo {
        self.inner().info()
    }
    fn capabilities(&self) -> &Capabilities {
        self.inner().capabilities()
    }
    fn can_block(&self) -> bool {
        self.inner().can_block()
    }
    fn write(&self, memory: &Memory, offset: u64, bytes: &[u8]) -> Result<()> {
        self.inner().write(memory, offset, bytes)
    }
    fn read(&self, first: Prelude, memory: &Memory, bytes: Range<u64>) -> Result<Download> {
        self.inner().read(first, memory, bytes)
    }
    fn prepare<'a>(&self, ops: &'a [Op], slicing: Slicing) -> Result<Prepared<'a>> {
        self.inner().prepare(ops, slicing)
    }
    fn has_graphs(&self) -> bool {
        self.inner().has_graphs()
    }
    fn join(&self, calls: &[&Prepared], slicing: Slicing, joining: Joining) -> Result<Prepared<'static>> {
        self.inner().join(calls, slicing, joining)
    }
    fn run(&self, call: &Prepared) -> Result<u64> {
        self.inner().run(call)
    }
    fn flush(&self) -> Result<()> {
        self.inner().flush()
    }
    fn fence(&self) -> Result<Arc<dyn Fence>> {
        self.inner().fence()
    }
}

#[test]
fn the_peak_counts_what_is_held_at_once() -> Result<()> {
    let matrix = HostCsr::from_triplets((3, 3), &[0, 1], &[0, 1], &[1.0f32; 2], crate::IndexBase::Zero)?;
    let set_up = async |q: &Queue, _: &crate::Csr<f32>| -> Result<()> {
        let _kept = q.zeros::<f32>(80)?;
        [160, 40, 160].into_iter().try_for_each(|len| q.zeros::<f32>(len).map(drop))
    };
    let (made, peak) =
        pollster::block_on(peak_memory(&Device::open_with(crate::Selector::Cpu).wait()?, &matrix, set_up))?;
    assert_eq!(peak, 30.0);
    made
}
