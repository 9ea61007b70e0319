//! The diagonal preconditioner.

use std::sync::Arc;

use super::csr::Csr;
use super::fallible::collect;
use super::host::Arrangement;
use super::pattern::Pattern;
use super::verdict::Verdict;
use crate::backend::{Change, Operand};
use crate::element::Field;
use crate::error::{ErrorKind, Result};
use crate::operator::Operator;
use crate::pending::Pending;
use crate::queue::Queue;
use crate::view::{VecView, VecViewMut};

/// `y[i] = x[i] / A[i,i]`, as an [`Operator`].
#[derive(Debug)]
pub struct Jacobi<S: Field> {
    given: Arc<Pattern>,
    sources: Operand,
    inverse: Csr<S>,
}

impl<S: Field> Jacobi<S> {
    /// Inverts the diagonal of `matrix`, on the device.
    ///
    /// # Errors
    /// `ZeroPivot` with the first row whose diagonal is missing or zero. `InvalidArgument` if the matrix
    /// is not square or is on another device. `Unsupported` if the device lacks the type.
    pub fn new(queue: &Queue, matrix: &Csr<S>) -> Pending<'static, Self> {
        Pending::start(|| {
            let mut jacobi = Self::blank(queue, matrix).map_err(|e| e.within("jacobi"))?;
            Ok(jacobi.update(queue, matrix).and_then(|()| Ok(jacobi)))
        })
    }

    fn blank(queue: &Queue, matrix: &Csr<S>) -> Result<Self> {
        matrix.structure.check_square(queue)?;
        queue.check_type("the matrix", S::TYPE)?;
        let (given, n) = (Arc::clone(&matrix.structure.pattern), matrix.nrows());
        let diagonal = Pattern { ncols: n, offsets: collect(0..n as u32 + 1)?, columns: collect(0..n as u32)? };
        let inverse = Csr::new(queue, &Arrangement::as_given(Arc::new(diagonal)), queue.zeros(n)?)?;
        Ok(Self { sources: queue.upload_words(&given.diagonal()?)?, given, inverse })
    }

    /// Takes the diagonal of `matrix`, which must have the same pattern. Calls made after this one already use it.
    ///
    /// # Errors
    /// `ZeroPivot` as for [`new`](Self::new). `InvalidArgument` for another pattern or another device.
    /// The preconditioner is then as it was.
    pub fn update(&mut self, queue: &Queue, matrix: &Csr<S>) -> Pending<'static, ()> {
        Pending::start(|| {
            queue.check_owner("the preconditioner", self.inverse.structure.device)?;
            matrix.structure.check_same(queue, &self.given)?;
            let (mut verdict, values) = (Verdict::new(queue)?, matrix.values.whole());
            verdict.check(&values, &self.sources, None);
            verdict.pick(&self.inverse.values.whole(), &values, Some(&self.sources), Change::Invert);
            Ok(verdict.submit(queue, ErrorKind::ZeroPivot))
        })
        .within("jacobi")
    }
}

impl<S: Field> Operator<S> for Jacobi<S> {
    fn shape(&self) -> (u64, u64) {
        self.inverse.shape()
    }

    fn apply(&self, queue: &Queue, x: VecView<'_, S>, y: VecViewMut<'_, S>) -> Result<()> {
        self.inverse.apply(queue, x, y)
    }
}
