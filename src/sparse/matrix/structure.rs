//! A pattern on one device.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::fmt;
use std::hash::Hash;
use std::sync::{Arc, LazyLock, OnceLock, Weak};

use parking_lot::Mutex;

use super::pattern::Pattern;
use super::teams::Teams;
use crate::base::error::{Result, require};
use crate::base::memo::Memo;
use crate::op::{Memory, Rows, WORD};
use crate::operand::buffer::DeviceId;
use crate::runtime::pending::Pending;
use crate::runtime::queue::Queue;

/// It never changes, and its `Arc` is its identity: matrices that share one share all that is derived from it.
///
/// Products need only the device's arrays. A set-up that works on the host asks for [`Self::pattern`].
pub(crate) struct Structure {
    pub device: DeviceId,
    pub rows: Rows,
    pub ncols: u64,
    pub teams: Teams,
    host: OnceLock<Arc<Pattern>>,
    /// For each pair of a key type and a value type, a `Memo` of those.
    derived: Memo<TypeId, Arc<dyn Any + Send + Sync>>,
    /// Its place in [`UPLOADED`].
    key: Option<Key>,
}

type Key = (DeviceId, [u64; 4]);

/// The structures that came from the host, so that an equal pattern gets the same one.
static UPLOADED: LazyLock<Mutex<HashMap<Key, Weak<Structure>>>> = LazyLock::new(Mutex::default);

impl Structure {
    /// From arrays on the device that hold a finished [`Pattern`], and that nothing writes again.
    pub fn new(queue: &Queue, rows: Rows, ncols: u64, teams: Teams) -> Self {
        Self { device: queue.id, rows, ncols, teams, host: OnceLock::new(), derived: Memo::default(), key: None }
    }

    /// From a pattern on the host, which is kept, and so is never fetched.
    pub fn of(queue: &Queue, pattern: &Arc<Pattern>) -> Result<Arc<Self>> {
        let key = (queue.id, pattern.fingerprint());
        let known = UPLOADED.lock().get(&key).and_then(Weak::upgrade);
        if let Some(known) = known.filter(|known| known.host.get() == Some(pattern)) {
            return Ok(known);
        }
        let (offsets, columns) = (queue.upload_raw(&pattern.offsets)?, queue.upload_raw(&pattern.columns)?);
        let rows = Rows { count: pattern.nrows(), entries: pattern.nnz(), offsets, columns };
        let mut structure = Self::new(queue, rows, pattern.ncols, Teams::new(queue, pattern)?);
        (structure.host, structure.key) = (Arc::clone(pattern).into(), Some(key));
        let structure = Arc::new(structure);
        UPLOADED.lock().insert(key, Arc::downgrade(&structure));
        Ok(structure)
    }

    /// The host's copy. It is ready at once, unless the host has never had it.
    pub fn fetch(self: &Arc<Self>, queue: &Queue) -> Pending<'static, Arc<Pattern>> {
        Pending::start(|| {
            if let Some(pattern) = self.host.get() {
                return Ok(Pending::ready(Ok(Arc::clone(pattern))));
            }
            queue.check_owner("the matrix", self.device)?;
            let read = |memory: &Memory, len: u64| queue.read_raw::<u32>(&[], memory, 0..len * WORD);
            let offsets = read(&self.rows.offsets, self.rows.count + 1);
            let columns = read(&self.rows.columns, self.rows.entries);
            let this = Arc::clone(self);
            Ok(Pending::new(async move {
                let pattern = Pattern { ncols: this.ncols, offsets: offsets.await?, columns: columns.await? };
                Ok(Arc::clone(this.host.get_or_init(|| Arc::new(pattern))))
            }))
        })
    }

    /// The host's copy, for a set-up. It blocks if that has to be fetched, so where no thread may block,
    /// [`Self::fetch`] must have been awaited first.
    pub fn pattern(self: &Arc<Self>, queue: &Queue) -> Result<Arc<Pattern>> {
        self.host.get().map_or_else(|| self.fetch(queue).wait(), |pattern| Ok(Arc::clone(pattern)))
    }

    /// What `make` works out from the pattern alone, kept for as long as a matrix has this pattern.
    /// The value must not hold the structure, which would then never be freed.
    pub fn derived<K, V>(&self, key: K, make: impl FnOnce() -> Result<V>) -> Result<Arc<V>>
    where
        K: Eq + Hash + Send + Sync + 'static,
        V: Send + Sync + 'static,
    {
        let kept = self.derived.get_or_make(TypeId::of::<(K, V)>(), || Ok(Arc::new(Memo::<K, Arc<V>>::default())))?;
        let kept: &Memo<K, Arc<V>> = kept.downcast_ref().expect("it is filed under its own types");
        kept.get_or_make(key, || make().map(Arc::new))
    }

    /// Refuses a matrix that is not square, or is on another device.
    pub fn check_square(&self, queue: &Queue) -> Result<()> {
        require!(self.rows.count == self.ncols, "the matrix is {self:?} but must be square");
        queue.check_owner("the matrix", self.device)
    }

    /// Refuses a matrix that cannot take the place of one with the pattern `old`. One with the same structure
    /// is known by its address. Any other is compared, since an equal pattern may have been freed and uploaded again.
    pub fn check_same(self: &Arc<Self>, queue: &Queue, old: &Arc<Pattern>) -> Result<()> {
        queue.check_owner("the matrix", self.device)?;
        let describe =
            |pattern: &Pattern| format!("{}x{} with {} entries", pattern.nrows(), pattern.ncols, pattern.nnz());
        let new = self.pattern(queue)?;
        require!(
            new == *old,
            "the matrix ({}) has another pattern than the one that was analysed ({})",
            describe(&new),
            describe(old)
        );
        Ok(())
    }
}

impl Drop for Structure {
    fn drop(&mut self) {
        let Some(key) = &self.key else { return };
        let mut uploaded = UPLOADED.lock();
        // Another pattern with this fingerprint may have taken the place.
        if uploaded.get(key).is_some_and(|entry| entry.strong_count() == 0) {
            uploaded.remove(key);
        }
    }
}

impl fmt::Debug for Structure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}", self.rows.count, self.ncols)
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;
    use crate::{Csr, Device, HostCsr, Ic0, Ilu0, IndexBase, Jacobi, Operator, Selector, Triangle, Triangular};

    /// [4 2; 2 5]
    fn host() -> Result<HostCsr<f64>> {
        HostCsr::from_parts((2, 2), &[0, 2, 4], &[0, 1, 0, 1], &[4.0, 2.0, 2.0, 5.0], IndexBase::Zero)
    }

    fn unknown_to_the_host(q: &Queue) -> Result<Csr<f64>> {
        let mut matrix = host()?.upload(q)?;
        let Structure { rows, ncols, teams, .. } = &*matrix.structure;
        matrix.structure = Arc::new(Structure::new(q, rows.clone(), *ncols, teams.clone()));
        Ok(matrix)
    }

    fn applied(q: &Queue, operator: &dyn Operator<f64>) -> Result<Vec<f64>> {
        let (x, mut y) = (q.upload(&[8.0, 12.0])?, q.zeros(2)?);
        operator.apply(q, (&x).into(), (&mut y).into())?;
        q.read(&y).wait()
    }

    #[test]
    fn a_pattern_is_fetched_by_a_set_up_and_not_by_a_product() -> Result<()> {
        type SetUp = fn(&Queue, &Csr<f64>) -> Result<Vec<f64>>;
        let set_ups: [(SetUp, [f64; 2]); 4] = [
            (|q, a| applied(q, &Triangular::new(a, Triangle::Lower).analyze(q).wait()?), [2.0, 1.6]),
            (|q, a| applied(q, &Jacobi::new(q, a).wait()?), [2.0, 2.4]),
            (|q, a| applied(q, &Ilu0::factor(q, a).wait()?), [1.0, 2.0]),
            (|q, a| applied(q, &Ic0::factor(q, a).wait()?), [1.0, 2.0]),
        ];
        let device = Device::open_with(Selector::Cpu).wait()?;
        let q = device.queue();
        for (set_up, wanted) in set_ups {
            let a = unknown_to_the_host(q)?;
            assert_eq!((applied(q, &a)?, a.structure.host.get()), (vec![56.0, 76.0], None));
            assert_relative_eq!(set_up(q, &a)?[..], wanted[..]);
            assert_eq!(a.structure.host.get(), Some(&host()?.arrangement.pattern));
        }
        assert_eq!(unknown_to_the_host(q)?.read(q).wait()?, host()?);
        Jacobi::new(q, &host()?.upload(q)?).wait()?.update(q, &unknown_to_the_host(q)?).wait()
    }

    #[test]
    fn an_uploaded_pattern_is_kept_and_what_is_derived_goes_with_its_last_matrix() -> Result<()> {
        let (device, first) = (Device::open_with(Selector::Cpu).wait()?, host()?);
        let q = device.queue();
        let (a, b) = (first.upload(q)?, host()?.upload(q)?);
        assert!(Arc::ptr_eq(&b.structure.pattern(q)?, &first.arrangement.pattern));
        let kept = Arc::downgrade(&a.structure.derived((), || Ok(1u8))?);
        assert_eq!((*b.structure.derived((), || Ok(2u8))?, *b.structure.derived((), || Ok(3u16))?), (1, 3));
        drop((a, b));
        assert_eq!(kept.upgrade(), None);
        Ok(())
    }
}
