//! Products with the transpose of a sparse matrix.

use std::sync::Arc;

use super::csr::Csr;
use super::entries::Entries;
use super::operator::Operator;
use super::rearrange::Rearranged;
use super::structure::Structure;
use crate::base::element::Field;
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::op::{Memory, Operand};
use crate::operand::scalar::Scalar;
use crate::operand::view::{VecView, VecViewMut, View, ViewMut};
use crate::runtime::queue::Queue;

/// A [`Csr`] seen as its transpose or its conjugate transpose. As an [`Operator`] it multiplies.
///
/// It reads the matrix's own values. The first product sorts the pattern by columns, on the device. That takes two
/// 32-bit words for each entry, which are kept for as long as a matrix has the pattern.
///
/// ```
/// use wavelin::{Device, HostCsr, IndexBase};
///
/// let device = Device::open().wait()?;
/// let q = device.queue();
/// // [2 0 1; 0 3 0]
/// let a = HostCsr::from_parts((2, 3), &[0, 2, 3], &[0, 2, 1], &[2.0f32, 1.0, 3.0], IndexBase::Zero)?.upload(q)?;
/// let mut y = q.zeros(3)?;
/// a.t().multiply(q, 1.0, &q.upload(&[1.0, 2.0])?, 0.0, &mut y)?;
/// assert_eq!(q.read(&y).wait()?, [2.0, 6.0, 1.0]);
/// # wavelin::Result::<()>::Ok(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Transposed<'a, S: Field> {
    matrix: &'a Csr<S>,
    conj: bool,
}

/// The transposed pattern, and the entry that each of its own is.
struct Turned(Structure, Memory);

impl<S: Field> Csr<S> {
    /// Its transpose.
    pub fn t(&self) -> Transposed<'_, S> {
        Transposed { matrix: self, conj: false }
    }

    /// Its conjugate transpose, which for a real type is its transpose.
    pub fn adjoint(&self) -> Transposed<'_, S> {
        Transposed { matrix: self, conj: S::TYPE.is_complex() }
    }
}

impl<S: Field> Transposed<'_, S> {
    /// `y = alpha * op(A) x + beta * y`, for a vector or for each column of a matrix. A zero factor lets nothing of its
    /// term through.
    ///
    /// # Errors
    /// As for [`Queue::spmv`].
    pub fn multiply<'a, X: Layout, Y: Layout>(
        &self,
        queue: &Queue,
        alpha: impl Into<Scalar<'a, S>>,
        x: impl Into<View<'a, S, X>>,
        beta: impl Into<Scalar<'a, S>>,
        y: impl Into<ViewMut<'a, S, Y>>,
    ) -> Result<()> {
        let enqueue = || {
            let Turned(structure, sources) = &*self.turned(queue)?;
            let values = Operand { conj: self.conj, ..self.matrix.values.whole() };
            let entries = Entries { structure, values: Some(values), sources: Some(sources.clone()) };
            entries.multiply(queue, [alpha.into().erase(), beta.into().erase()], x.into().erase(), y.into().erase())
        };
        enqueue().map_err(|e| e.within("transposed product"))
    }

    fn turned(&self, queue: &Queue) -> Result<Arc<Turned>> {
        let given = &self.matrix.structure;
        queue.check_owner("the matrix", given.device)?;
        given.kept().get_or_make((), || {
            // It is kept, so it must not wait for a recording to be run.
            let queue = queue.live();
            let Rearranged { rows, sources } = given.rows.transposed(&queue, given.ncols)?;
            Ok(Arc::new(Turned(Structure::new(&queue, rows, given.rows.count, true)?, sources.memory)))
        })
    }
}

impl<S: Field> Operator<S> for Transposed<'_, S> {
    fn shape(&self) -> (u64, u64) {
        (self.matrix.ncols(), self.matrix.nrows())
    }

    fn apply(&self, queue: &Queue, x: VecView<'_, S>, y: VecViewMut<'_, S>) -> Result<()> {
        self.multiply(queue, S::ONE, x, S::ZERO, y)
    }

    fn can_be_recorded(&self) -> bool {
        true
    }
}
