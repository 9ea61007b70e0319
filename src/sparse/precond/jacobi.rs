//! The diagonal preconditioner.

use crate::base::element::Field;
use crate::base::error::{ErrorKind, Result};
use crate::op::{Change, Operand, Pointwise, Rows};
use crate::operand::buffer::Buffer;
use crate::operand::view::{VecView, VecViewMut};
use crate::runtime::pending::Pending;
use crate::runtime::queue::Queue;
use crate::sparse::matrix::csr::Csr;
use crate::sparse::matrix::operator::Operator;
use crate::sparse::matrix::pattern::Triangle;
use crate::sparse::triangle::Table;
use crate::sparse::trsm::verdict::Verdict;

/// `y[i] = x[i] / A[i,i]`, as an [`Operator`].
#[derive(Debug)]
pub struct Jacobi<S: Field> {
    given: Rows,
    sources: Operand,
    /// Not its reciprocal, which could leave the range.
    diagonal: Buffer<S>,
}

impl<S: Field> Jacobi<S> {
    /// Copies the diagonal of `matrix`, on the device.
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
        queue.check_live("new")?;
        matrix.structure.check_square(queue)?;
        queue.check_type("the matrix", S::TYPE)?;
        let given = matrix.structure.rows.clone();
        let sources = Table::new(queue, &given, Triangle::Lower)?.diagonal.operand();
        Ok(Self { sources, diagonal: queue.zeros(given.count)?, given })
    }

    /// Takes the diagonal of `matrix`, which must have the same pattern. Calls made after this one already use it.
    ///
    /// # Errors
    /// `ZeroPivot` as for [`new`](Self::new). `InvalidArgument` for another pattern or another device.
    /// The preconditioner is then as it was.
    pub fn update(&mut self, queue: &Queue, matrix: &Csr<S>) -> Pending<'static, ()> {
        Pending::start(|| {
            queue.check_owner("the preconditioner", self.diagonal.device)?;
            let (mut verdict, values) = (Verdict::new(queue, &matrix.structure, &self.given)?, matrix.values.whole());
            verdict.check(&values, &self.sources, None);
            verdict.pick(&self.diagonal.whole(), &values, Some(&self.sources), Change::Keep);
            Ok(verdict.submit(queue, ErrorKind::ZeroPivot))
        })
        .within("jacobi")
    }
}

impl<S: Field> Operator<S> for Jacobi<S> {
    fn shape(&self) -> (u64, u64) {
        (self.diagonal.len(), self.diagonal.len())
    }

    fn apply(&self, queue: &Queue, x: VecView<'_, S>, y: VecViewMut<'_, S>) -> Result<()> {
        let (n, below) = (self.diagonal.len(), Some(self.diagonal.whole()));
        let enqueue = || {
            queue.check_owner("the preconditioner", self.diagonal.device)?;
            let (x, y) = (queue.columns("x", x.erase(), n)?, queue.columns("y", y.erase(), n)?);
            queue.pointwise(Pointwise { below, ..Pointwise::from(x, y) })
        };
        enqueue().map_err(|e| e.within("jacobi"))
    }

    fn can_be_recorded(&self) -> bool {
        true
    }
}
