//! A solve's vectors, which wait on a shelf for the next solve.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::base::element::Field;
use crate::base::error::Result;
use crate::op::{Memory, VECTOR};
use crate::operand::buffer::Buffer;
use crate::runtime::queue::{Queue, Shelf};
use crate::sparse::Operator;

/// All that one solve has taken. It leaves exactly that on the shelf, so a shelf never holds more than one solve's.
pub(super) struct Loan {
    shelf: Arc<Shelf>,
    unused: Mutex<Vec<Memory>>,
    used: Mutex<Vec<Memory>>,
}

impl Loan {
    /// A matrix's shelf goes with its pattern. Other operators share the device's.
    pub fn new<S: Field>(queue: &Queue, matrix: &dyn Operator<S>) -> Result<Self> {
        let shelf = match matrix.as_csr().filter(|matrix| matrix.structure.device == queue.id) {
            Some(matrix) => matrix.structure.kept().get_or_make((), || Ok(Arc::default()))?,
            None => Arc::clone(&queue.shared.shelf),
        };
        let unused = std::mem::take(&mut *shelf.lock()).into();
        Ok(Self { shelf, unused, used: Mutex::default() })
    }

    /// Its contents are unspecified.
    pub fn vector<S: Field>(&self, queue: &Queue, len: u64) -> Result<Buffer<S>> {
        let (bytes, mut unused) = (len.saturating_mul(S::TYPE.size()).max(1).div_ceil(VECTOR), self.unused.lock());
        let vector = match unused.iter().position(|memory| memory.bytes() / VECTOR == bytes) {
            Some(i) => Buffer::new(unused.swap_remove(i), queue.id, len),
            None => {
                // They were another kind of solve's, and their room may be needed.
                unused.retain(|memory| self.used.lock().iter().any(|it| it.bytes() == memory.bytes()));
                queue.zeros(len)?
            }
        };
        self.used.lock().push(vector.memory.clone());
        Ok(vector)
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        *self.shelf.lock() = std::mem::take(self.used.get_mut());
    }
}
