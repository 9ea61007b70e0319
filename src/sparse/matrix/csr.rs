//! A sparse matrix on the device.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::entries::Entries;
use super::host::{Arrangement, HostCsr, Index, IndexBase, check_lengths};
use super::pattern::Pattern;
use super::structure::Structure;
use crate::base::element::{Field, Storable};
use crate::base::error::{Result, require};
use crate::op::blocks::{block_size, stretches};
use crate::op::{Factor, Op, Operand, Rebase, Rows};
use crate::operand::argument::Argument;
use crate::operand::buffer::Buffer;
use crate::operand::view::{VecView, VecViewMut};
use crate::runtime::pending::Pending;
use crate::runtime::queue::Queue;
use crate::sparse::words::Words;

/// A sparse matrix in compressed rows, on one device. [`HostCsr::upload`] and [`Csr::from_device`] make one.
///
/// Matrices with equal patterns share that pattern's memory, and the analyses made of it.
#[derive(Debug)]
pub struct Csr<S: Field> {
    pub(crate) structure: Arc<Structure>,
    pub(crate) values: Buffer<S>,
    /// The structure's offsets and columns, for views to borrow.
    pattern: [Buffer<u32>; 2],
    /// The matrix of ones that takes values in the caller's order to ours, unless those are the same.
    origins: Option<Arc<Pattern>>,
    /// Most matrices never get new values, so `origins` goes to the device when the first do.
    uploaded_origins: Option<Arc<Structure>>,
    /// Counts the changes of the values. Plans hold it, so that they notice one.
    changes: Arc<AtomicU64>,
}

/// A [`Csr`]'s own arrays, with no copy. They count from 0, each row is sorted by column, and duplicates are merged: the
/// order is that of [`HostCsr::triplets`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct CsrParts<'a, S: Field> {
    /// Where each row's entries start, and then where the last row's end.
    pub offsets: VecView<'a, u32>,
    /// Each entry's column.
    pub indices: VecView<'a, u32>,
    /// Each entry's value.
    pub values: VecView<'a, S>,
}

/// As [`CsrParts`], with values that may be written.
#[derive(Debug)]
#[non_exhaustive]
pub struct CsrPartsMut<'a, S: Field> {
    /// Where each row's entries start, and then where the last row's end.
    pub offsets: VecView<'a, u32>,
    /// Each entry's column.
    pub indices: VecView<'a, u32>,
    /// Each entry's value.
    pub values: VecViewMut<'a, S>,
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

/// Enqueues a [`Rebase`] of any length.
fn rebase(queue: &Queue, given: &Operand, base: IndexBase, limit: u64, [out, findings]: [&Words; 2]) -> Result<()> {
    let [most] = block_size([out.len], queue.info().max_view_bytes, |_| [[given.byte_strides()[1]]]);
    let ops = stretches(0..out.len, most).map(|some| {
        let (out, findings, base) = (out.memory.clone(), findings.memory.clone(), (base == IndexBase::One).into());
        Op::Rebase(Rebase {
            first: some.start,
            count: some.end - some.start,
            given: given.rows(some),
            out,
            findings,
            base,
            limit,
        })
    });
    queue.submit(&Vec::from_iter(ops))
}

impl<S: Field> Csr<S> {
    pub(crate) fn new(queue: &Queue, arrangement: &Arrangement, values: Buffer<S>) -> Result<Self> {
        let structure = Structure::of(queue, &arrangement.pattern)?;
        Ok(Self { origins: arrangement.origins.clone(), ..Self::with(structure, values) })
    }

    /// Its values are in the pattern's own order.
    pub(crate) fn with(structure: Arc<Structure>, values: Buffer<S>) -> Self {
        let words = [structure.rows.offset_words(), structure.rows.column_words()];
        let pattern = words.map(|words| Buffer::new(words.memory, structure.device, words.len));
        Self { structure, values, pattern, origins: None, uploaded_origins: None, changes: Arc::default() }
    }

    /// The matrix as it is now, for a set-up that goes on while the caller may change it.
    pub(crate) fn frozen(&self, queue: &Queue) -> Result<Self> {
        let values = queue.zeros(self.nnz())?;
        queue.copy_bits(&self.values.whole(), &values.whole())?;
        Ok(Self::with(Arc::clone(&self.structure), values))
    }

    pub(crate) fn version(&self) -> Version {
        Version { changes: Arc::clone(&self.changes), seen: self.changes.load(Relaxed) }
    }

    pub(crate) fn note_change(&self) {
        self.changes.fetch_add(1, Relaxed);
    }

    /// From CSR arrays that are already on the device, with the meaning that they have in
    /// [`HostCsr::from_parts`]. They are checked and copied there. The offsets and indices come to the host only if
    /// one is at fault, or if a row is out of order or repeats a column.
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
        Pending::new(async move {
            queue.check_live("from_device")?;
            let given = [
                queue.columns("offsets", offsets.erase(), offsets.len())?,
                queue.columns("indices", indices.erase(), indices.len())?,
            ];
            let ((count, ncols), entries, findings) = (shape, values.len(), Words::nones(queue, 2)?);
            check_lengths("rows", shape, [offsets.len(), indices.len(), entries])?;
            let (starts, columns) = (Rows::blank_offsets(queue, count, entries)?, Words::zeros(queue, entries)?);
            rebase(queue, &given[0], base, entries + 1, [&starts, &findings])?;
            rebase(queue, &given[1], base, ncols, [&columns, &findings])?;
            let rows = Rows { count, entries, offsets: starts.memory, columns: columns.memory };
            let mut matrix = match Structure::checked(queue, rows, ncols, findings).await? {
                Some(structure) => Self::with(structure, queue.zeros(entries)?),
                None => {
                    let (offsets, indices) = (queue.read(offsets), queue.read(indices));
                    let arrangement = Arrangement::of_rows(shape, &offsets.await?, &indices.await?, entries, base)?;
                    Self::new(queue, &arrangement, queue.zeros(arrangement.pattern.nnz())?)?
                }
            };
            matrix.assign(queue, values.erase()).map(|()| matrix)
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
            self.uploaded_origins = Some(Structure::of(&queue.live(), pattern)?);
        }
        let origins = self.uploaded_origins.as_ref();
        let (given, wanted) = (values.operand.shape.rows.len, origins.map_or(self.nnz(), |origins| origins.ncols));
        require!(given == wanted, "{given} values were given, but the matrix was built from {wanted}");
        let (from, to) = (queue.columns("values", values, wanted)?, self.values.whole());
        let ops = match origins {
            Some(structure) => Entries { structure, values: None, sources: None }.product(
                queue,
                [Factor::ONE, Factor::ZERO],
                &from,
                &to,
            )?,
            None => queue.copy_ops(&from, &to),
        };
        queue.submit(&ops).map(|()| self.note_change_on(queue))
    }

    /// For a change that this queue makes, and so also each replay if it is being recorded.
    fn note_change_on(&self, queue: &Queue) {
        self.note_change();
        queue.before_replays(|| {
            let changes = Arc::clone(&self.changes);
            Box::new(move || {
                changes.fetch_add(1, Relaxed);
                Ok(())
            })
        });
    }

    /// Its offsets, column indices and values, with no copy.
    pub fn parts(&self) -> CsrParts<'_, S> {
        let [offsets, indices] = self.pattern.each_ref().map(VecView::from);
        CsrParts { offsets, indices, values: (&self.values).into() }
    }

    /// As [`parts`](Self::parts), to assemble new values in place. To plans and preconditioners, that is a change like
    /// [`set_values`](Self::set_values). So call this anew for each assembly, with the queue that the assembly goes to.
    ///
    /// # Errors
    /// `InvalidArgument` if the matrix is on another device.
    pub fn parts_mut(&mut self, queue: &Queue) -> Result<CsrPartsMut<'_, S>> {
        queue.check_owner("parts_mut: the matrix", self.structure.device)?;
        self.note_change_on(queue);
        let [offsets, indices] = self.pattern.each_ref().map(VecView::from);
        Ok(CsrPartsMut { offsets, indices, values: (&mut self.values).into() })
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
