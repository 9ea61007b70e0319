//! Values that are slow to make, such as compiled kernels, made once each.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex};

use super::lock;
use crate::error::Result;

/// Threads that want the same value wait for one of them to make it, and hold up no other.
pub(crate) struct Memo<K, V>(Mutex<HashMap<K, Arc<Mutex<Option<V>>>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    /// A failure is not remembered.
    pub fn get_or_make(&self, key: K, make: impl FnOnce() -> Result<V>) -> Result<V> {
        let slot = Arc::clone(lock(&self.0).entry(key).or_default());
        let mut slot = lock(&slot);
        match &*slot {
            Some(value) => Ok(value.clone()),
            None => Ok(slot.insert(make()?).clone()),
        }
    }
}

#[test]
fn threads_make_a_value_once() {
    let (memo, made) = (Memo::default(), Mutex::new(0));
    assert!(memo.get_or_make("key", || Err(crate::error::error!(OutOfMemory, "not this time"))).is_err());
    let make = || {
        std::thread::yield_now();
        *lock(&made) += 1;
        Ok(7)
    };
    std::thread::scope(|scope| {
        (0..8).for_each(|_| _ = scope.spawn(|| assert_eq!(memo.get_or_make("key", make).unwrap(), 7)))
    });
    assert_eq!(*lock(&made), 1);
}
