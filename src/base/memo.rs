//! Values that are slow to make, such as compiled kernels, kept for reuse.

use std::hash::Hash;
use std::sync::Arc;

use lru::LruCache;
use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use super::error::Result;

/// Threads that want the same value wait for one of them to make it, and hold up no other.
pub(crate) struct Memo<K, V>(Mutex<LruCache<K, Arc<OnceCell<V>>>>);

impl<K: Eq + Hash, V> Default for Memo<K, V> {
    /// It forgets nothing.
    fn default() -> Self {
        Self(Mutex::new(LruCache::unbounded()))
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    /// Past `most` values, it forgets the one that has gone unused the longest.
    #[cfg(any(test, feature = "hip", feature = "wgpu"))]
    pub fn bounded(most: std::num::NonZeroUsize) -> Self {
        Self(Mutex::new(LruCache::sparse(most)))
    }

    /// A failure is not remembered.
    pub fn get_or_make(&self, key: K, make: impl FnOnce() -> Result<V>) -> Result<V> {
        let mut slots = self.0.lock();
        let (slot, evicted) = slots.get_or_push(key, Arc::default);
        let slot = Arc::clone(slot);
        // In this order, since dropping a kernel may wait for the device.
        drop(slots);
        drop(evicted);
        slot.get_or_try_init(make).cloned()
    }

    pub fn get(&self, key: &K) -> Option<V> {
        self.0.lock().get(key)?.get().cloned()
    }

    pub fn replace(&self, key: K, value: V) {
        self.0.lock().put(key, Arc::new(value.into()));
    }
}

#[test]
fn threads_make_a_value_once() {
    let (memo, made) = (Memo::default(), Mutex::new(0));
    assert!(memo.get_or_make("key", || Err(crate::base::error::error!(OutOfMemory, "not this time"))).is_err());
    let make = || {
        std::thread::yield_now();
        *made.lock() += 1;
        Ok(7)
    };
    std::thread::scope(|scope| {
        (0..8).for_each(|_| _ = scope.spawn(|| assert_eq!(memo.get_or_make("key", make).unwrap(), 7)))
    });
    assert_eq!(*made.lock(), 1);
}

#[test]
fn values_in_use_outlast_a_stream_of_others() {
    let (memo, value, mut made) = (Memo::bounded(4.try_into().unwrap()), Arc::new(()), Vec::new());
    for key in (3..100).flat_map(|once| [0, 1, 2, once]) {
        let make = || {
            made.push(key);
            Ok(Arc::clone(&value))
        };
        memo.get_or_make(key, make).unwrap();
        assert!(Arc::strong_count(&value) <= 1 + 4);
    }
    assert_eq!(made, Vec::from_iter(0..100));
}
