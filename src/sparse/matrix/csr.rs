//! A sparse matrix on the device.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::host::{Arrangement, HostCsr, Index, IndexBase};
use super::pattern::Pattern;
use super::structure::Structure;
use crate::base::element::{Field, Storable};
use crate::base::error::{Result, require};
use crate::op::Factor;
use crate::operand::argument::Argument;
use crate::operand::buffer::Buffer;
use crate::operand::view::VecView;
use crate::runtime::pending::Pending;
use crate::runtime::queue::Queue;

/// A sparse matrix in compressed rows, on one device. [`HostCsr::upload`] and [`Csr::from_device`] make one.
///
/// Matrices with equal patterns share that pattern's memory, and the analyses made of it.
#[derive(Debug)]
pub struct Csr<S: Field> {
    pub(crate) structure: Arc<Structure>,
    pub(crate) values: Buffer<S>,
    /// The matrix of ones that takes values in the caller's order to ours, unless those are the same.
    origins: Option<Arc<Pattern>>,
    /// Most matrices never get new values, so `origins` goes to the device when the first do.
    uploaded_origins: Option<Arc<Structure>>,
    /// Counts the changes of the values. Plans hold it, so that they notice one.
    changes: Arc<AtomicU64>,
}

/// A matrix's values as they were at one time.
#[derive(Clone, Debug)]
pub(crate) struct Version {
    changes: Arc<AtomicU64>,
    seen: u64,
}

impl Version {
    pub fn is_current(&self) -> bool {
        self.changes.load(Relaxed) == self.seen
    }
}

impl<S: Field> HostCsr<S> {
    /// A copy of this matrix on the queue's device.
    ///
    /// # Errors
    /// As [`Queue::upload`].
    pub fn upload(&self, queue: &Queue) -> Result<Csr<S>> {
        Csr::new(queue, &self.arrangement, queue.upload(&self.values)?)
    }
}

impl<S: Field> Csr<S> {
    pub(crate) fn new(queue: &Queue, arrangement: &Arrangement, values: Buffer<S>) -> Result<Self> {
        let (structure, origins) = (Structure::of(queue, &arrangement.pattern)?, arrangement.origins.clone());
        Ok(Self { structure, values, origins, uploaded_origins: None, changes: Arc::default() })
    }

    pub(crate) fn version(&self) -> Version {
        Version { changes: Arc::clone(&self.changes), seen: self.changes.load(Relaxed) }
    }

    pub(crate) fn note_change(&self) {
        self.changes.fetch_add(1, Relaxed);
    }

    /// From CSR arrays that are already on the device, with the meaning that they have in
    /// [`HostCsr::from_parts`]. The offsets and indices are read back to be checked; the values are
    /// copied on the device.
    ///
    /// # Errors
    /// As for [`HostCsr::from_parts`]. `InvalidArgument` also for a batch, or an array on another device.
    pub fn from_device<'a, I: Index + Storable, J: Index + Storable>(
        queue: &'a Queue,
        shape: (u64, u64),
        offsets: impl Into<VecView<'a, I>>,
        indices: impl Into<VecView<'a, J>>,
        values: impl Into<VecView<'a, S>>,
        base: IndexBase,
    ) -> Pending<'a, Self> {
        let (offsets, indices, values) = (offsets.into(), indices.into(), values.into());
        let build = move |offsets: Vec<I>, indices: Vec<J>| {
            let arrangement = Arrangement::of_rows(shape, &offsets, &indices, values.len(), base)?;
            let mut matrix = Self::new(queue, &arrangement, queue.zeros(arrangement.pattern.nnz())?)?;
            matrix.assign(queue, values.erase()).map(|()| matrix)
        };
        Pending::start(|| {
            queue.columns("offsets", offsets.erase(), offsets.len())?;
            queue.columns("indices", indices.erase(), indices.len())?;
            let (offsets, indices) = (queue.read(offsets), queue.read(indices));
            Ok(Pending::new(async move { build(offsets.await?, indices.await?) }))
        })
        .within("csr")
    }

    /// Enqueues a change of every value. They come in the order that the matrix was built from, with
    /// its duplicates; for a matrix from a file, in that of [`HostCsr::triplets`].
    ///
    /// A plan of this matrix then refuses to solve until its `update`, unless it is a
    /// [snapshot](crate::Triangular::snapshot). A preconditioner keeps the old values until its own.
    ///
    /// # Errors
    /// `InvalidArgument` for another number of values, or an argument on another device.
    pub fn set_values<'a>(&mut self, queue: &Queue, values: impl Into<VecView<'a, S>>) -> Result<()> {
        self.assign(queue, values.into().erase()).map_err(|e| e.within("set_values"))
    }

    fn assign(&mut self, queue: &Queue, values: Argument) -> Result<()> {
        queue.check_owner("the matrix", self.structure.device)?;
        queue.check_input("values", &values)?;
        if let (Some(pattern), None) = (&self.origins, &self.uploaded_origins) {
            self.uploaded_origins = Some(Structure::of(queue, pattern)?);
        }
        let origins = self.uploaded_origins.as_ref();
        let (given, wanted) = (values.operand.shape.rows.len, origins.map_or(self.nnz(), |origins| origins.ncols));
        require!(given == wanted, "{given} values were given, but the matrix was built from {wanted}");
        let (from, to) = (queue.columns("values", values, wanted)?, self.values.whole());
        let mut ops = Vec::new();
        match origins {
            Some(origins) => origins.multiply(queue, None, [Factor::ONE, Factor::ZERO], &from, &to, &mut ops)?,
            None => ops = queue.copy_ops(&from, &to),
        }
        queue.submit(&ops).map(|()| self.note_change())
    }

    /// A copy on the host, as the matrix is after all earlier calls.
    ///
    /// # Errors
    /// As [`Queue::read`].
    pub fn read(&self, queue: &Queue) -> Pending<'static, HostCsr<S>> {
        let (pattern, origins, values) = (self.structure.fetch(queue), self.origins.clone(), queue.read(&self.values));
        Pending::new(async {
            Ok(HostCsr { arrangement: Arrangement { pattern: pattern.await?, origins }, values: values.await? })
        })
    }

    /// The number of rows.
    pub fn nrows(&self) -> u64 {
        self.structure.rows.count
    }

    /// The number of columns.
    pub fn ncols(&self) -> u64 {
        self.structure.ncols
    }

    /// The number of entries.
    pub fn nnz(&self) -> u64 {
        self.values.len()
    }
}
