//! A sparse matrix on the device.

use std::sync::Arc;

use super::host::{HostCsr, Pattern};
use crate::buffer::Buffer;
use crate::element::Field;
use crate::error::Result;
use crate::queue::Queue;

/// A sparse matrix in compressed rows, with its values on one device. [`HostCsr::upload`] makes one.
#[derive(Debug)]
pub struct Csr<S: Field> {
    pub(super) pattern: Arc<Pattern>,
    pub(super) values: Buffer<S>,
}

impl<S: Field> HostCsr<S> {
    /// A copy of this matrix on the queue's device.
    ///
    /// # Errors
    /// As [`Queue::upload`].
    pub fn upload(&self, queue: &Queue) -> Result<Csr<S>> {
        Ok(Csr { pattern: Arc::clone(&self.pattern), values: queue.upload(&self.values)? })
    }
}

impl<S: Field> Csr<S> {
    /// The number of rows.
    pub fn nrows(&self) -> u64 {
        self.pattern.nrows()
    }

    /// The number of columns.
    pub fn ncols(&self) -> u64 {
        self.pattern.ncols
    }

    /// The number of entries.
    pub fn nnz(&self) -> u64 {
        self.values.len()
    }
}
