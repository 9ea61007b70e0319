//! A pattern on one device.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::fmt;
use std::hash::Hash;
use std::sync::{Arc, LazyLock, OnceLock, Weak};

use parking_lot::Mutex;

use super::pattern::Pattern;
use crate::base::error::{Result, require};
use crate::base::memo::Memo;
use crate::op::{Compare, Cut, Finding, Inspect, LONG_ROW, Memory, NONE, Op, Rows, VERDICT_WORDS};
use crate::operand::buffer::DeviceId;
use crate::runtime::pending::Pending;
use crate::runtime::queue::Queue;
use crate::sparse::words::Words;

/// It never changes, and its `Arc` is its identity: matrices that share one share all that is derived from it.
pub(crate) struct Structure {
    pub device: DeviceId,
    pub rows: Rows,
    pub ncols: u64,
    /// False only if it is known that no row is divided among tiles.
    pub may_have_long_rows: bool,
    host: OnceLock<Arc<Pattern>>,
    /// For each pair of a key type and a value type, a `Memo` of those.
    derived: Memo<TypeId, Arc<dyn Any + Send + Sync>>,
}

/// A device, and the rows, columns and entries of a pattern.
type Key = (DeviceId, [u64; 3]);

/// The latest structures of each size, so that an equal pattern gets the same one.
static KNOWN: LazyLock<Mutex<HashMap<Key, Vec<Weak<Structure>>>>> = LazyLock::new(Mutex::default);
const MOST_OF_A_SIZE: usize = 8;

fn known(key: &Key) -> Vec<Arc<Structure>> {
    KNOWN.lock().get(key).into_iter().flatten().filter_map(Weak::upgrade).collect()
}

impl Rows {
    /// The ops that zero a verdict unless `other`, which has the same sizes, is the same pattern.
    pub(crate) fn compare(&self, other: &Self, verdict: &Memory) -> [Op; 2] {
        [(self.offset_words(), &other.offsets), (self.column_words(), &other.columns)].map(|(left, right)| {
            Op::Compare(Compare { left: left.memory, right: right.clone(), verdict: verdict.clone(), count: left.len })
        })
    }
}

impl Structure {
    /// From arrays on the device that hold a finished [`Pattern`], and that nothing else writes again.
    pub fn new(queue: &Queue, rows: Rows, ncols: u64, may_have_long_rows: bool) -> Result<Self> {
        let cut = Cut { offsets: rows.offsets.clone(), rows: rows.count, entries: rows.entries, tiles: rows.tiles() };
        queue.submit(&[Op::Cut(cut)])?;
        Ok(Self { device: queue.id, rows, ncols, may_have_long_rows, host: OnceLock::new(), derived: Memo::default() })
    }

    fn key(&self) -> Key {
        (self.device, [self.rows.count, self.ncols, self.rows.entries])
    }

    fn register(self) -> Arc<Self> {
        let (this, mut known) = (Arc::new(self), KNOWN.lock());
        let alike = known.entry(this.key()).or_default();
        alike.truncate(MOST_OF_A_SIZE - 1);
        alike.insert(0, Arc::downgrade(&this));
        this
    }

    /// From a pattern on the host, which is kept, and so is never fetched.
    pub fn of(queue: &Queue, pattern: &Arc<Pattern>) -> Result<Arc<Self>> {
        let (count, entries) = (pattern.nrows(), pattern.nnz());
        let mut alike = known(&(queue.id, [count, pattern.ncols, entries])).into_iter();
        if let Some(same) = alike.find(|known| known.host.get() == Some(pattern)) {
            return Ok(same);
        }
        let (offsets, columns) =
            (Rows::blank_offsets(queue, count, entries)?.memory, queue.upload_raw(&pattern.columns)?);
        queue.backend().write(&offsets, 0, bytemuck::cast_slice(&pattern.offsets))?;
        let rows = Rows { count, entries, offsets, columns };
        let mut structure = Self::new(queue, rows, pattern.ncols, pattern.longest_row() > LONG_ROW)?;
        structure.host = Arc::clone(pattern).into();
        Ok(structure.register())
    }

    /// From arrays on the device whose numbers are in range, unless `findings` says otherwise. There is none if they
    /// are not a finished pattern.
    pub async fn checked(queue: &Queue, rows: Rows, ncols: u64, findings: Words) -> Result<Option<Arc<Self>>> {
        let (offsets, columns) = (rows.offsets.clone(), rows.columns.clone());
        let inspect =
            Inspect { offsets, columns, findings: findings.memory.clone(), rows: rows.count, entries: rows.entries };
        queue.submit(&[Op::Inspect(inspect)])?;
        let compare = |other: Arc<Self>| {
            let verdict = Words::nones(queue, VERDICT_WORDS as u64)?;
            queue.submit(&rows.compare(&other.rows, &verdict.memory)).map(|()| (other, verdict.read_one(queue, 0)))
        };
        let alike = known(&(queue.id, [rows.count, ncols, rows.entries])).into_iter().map(compare);
        let alike = alike.collect::<Result<Vec<_>>>()?;
        let findings = findings.read(queue).await?;
        if findings[Finding::Untidy as usize] != NONE {
            return Ok(None);
        }
        for (other, verdict) in alike {
            if verdict.await? == NONE {
                return Ok(Some(other));
            }
        }
        Ok(Some(Self::new(queue, rows, ncols, findings[Finding::LongRow as usize] != NONE)?.register()))
    }

    /// The host's copy. It is ready at once, unless the host has never had it.
    pub fn fetch(self: &Arc<Self>, queue: &Queue) -> Pending<'static, Arc<Pattern>> {
        Pending::start(|| {
            if let Some(pattern) = self.host.get() {
                return Ok(Pending::ready(Ok(Arc::clone(pattern))));
            }
            queue.check_owner("the matrix", self.device)?;
            let (offsets, columns) = (self.rows.offset_words().read(queue), self.rows.column_words().read(queue));
            let this = Arc::clone(self);
            Ok(Pending::new(async move {
                let pattern = Pattern { ncols: this.ncols, offsets: offsets.await?, columns: columns.await? };
                Ok(Arc::clone(this.host.get_or_init(|| Arc::new(pattern))))
            }))
        })
    }

    /// The values of one type that go with this pattern, which are kept for as long as a matrix has it.
    /// None may hold the structure, which would then never be freed.
    pub fn kept<K, V>(&self) -> Arc<Memo<K, Arc<V>>>
    where
        K: Eq + Hash + Send + Sync + 'static,
        V: Send + Sync + 'static,
    {
        let kept = self.derived.get_or_make(TypeId::of::<(K, V)>(), || Ok(Arc::new(Memo::<K, Arc<V>>::default())));
        kept.ok().and_then(|kept| kept.downcast().ok()).expect("it is filed under its own types")
    }

    /// One of those, which `make` works out the first time.
    pub async fn derived<K, V>(&self, key: K, make: impl Future<Output = Result<V>>) -> Result<Arc<V>>
    where
        K: Eq + Hash + Send + Sync + 'static,
        V: Send + Sync + 'static,
    {
        let kept = self.kept::<K, V>();
        match kept.get(&key) {
            Some(value) => Ok(value),
            None => make.await.and_then(|value| kept.get_or_make(key, || Ok(Arc::new(value)))),
        }
    }

    /// Refuses a matrix that is not square, or is on another device.
    pub fn check_square(&self, queue: &Queue) -> Result<()> {
        require!(self.rows.count == self.ncols, "the matrix is {self:?} but must be square");
        queue.check_owner("the matrix", self.device)
    }
}

impl Drop for Structure {
    fn drop(&mut self) {
        let (key, mut known) = (self.key(), KNOWN.lock());
        let Some(alike) = known.get_mut(&key) else { return };
        alike.retain(|other| other.strong_count() > 0);
        if alike.is_empty() {
            known.remove(&key);
        }
    }
}

impl fmt::Debug for Structure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}", self.rows.count, self.ncols)
    }
}

#[test]
fn equal_patterns_share_what_is_derived_until_their_last_matrix_goes() -> Result<()> {
    use crate::{Csr, Device, HostCsr, IndexBase::Zero, Selector};
    let device = Device::open_with(Selector::Cpu).wait()?;
    let (q, offsets, values) = (device.queue(), [0, 1, 2], [4.0, 5.0]);
    let uploaded = |columns: [u32; 2]| HostCsr::from_parts((2, 2), &offsets, &columns, &values, Zero)?.upload(q);
    let built = |columns: [u32; 2]| {
        Csr::from_device(q, (2, 2), &q.upload(&offsets)?, &q.upload(&columns)?, &q.upload(&values)?, Zero).wait()
    };
    let all = [uploaded([0, 1])?, uploaded([1, 0])?, uploaded([0, 1])?, built([0, 1])?, built([0, 0])?, built([0, 0])?];
    let marks = (0u8..).zip(&all).map(|(i, it)| it.structure.kept().get_or_make((), || Ok(Arc::new(i))));
    let marks = marks.collect::<Result<Vec<_>>>()?;
    assert!(marks.iter().map(|mark| **mark).eq([0, 1, 0, 0, 4, 4]));
    let kept = Arc::downgrade(&marks[0]);
    drop((all, marks));
    assert_eq!(kept.upgrade(), None);
    Ok(())
}
