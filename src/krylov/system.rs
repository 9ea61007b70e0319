//! The system as a method sees it: scaled so that its vectors are near unit length, whatever the user's units are.
//!
//! A method solves `B d = r`, where `B = 2^after T⁻¹ A 2^before`. T is the identity until the rows must be scaled.
//! Powers of two change no digit, so they are left out where they are too small to threaten the range.

use super::exponent::{exponent_of, top_exponent};
use super::null_space::NullSpace;
use super::program::Cell;
use super::scalars::{Scalars, operand};
use super::shelf::Loan;
use crate::base::element::Field;
use crate::base::error::Result;
use crate::op::{Operand, Pointwise};
use crate::operand::buffer::Buffer;
use crate::operand::view::VecView;
use crate::runtime::queue::Queue;
use crate::sparse::{Csr, Operator};

/// The powers of two around an operator.
#[derive(Clone, Copy, Default)]
struct Around {
    before: i32,
    after: i32,
}

/// What the rows are scaled by.
pub(super) struct RowScaling {
    /// T, and the exponent of its largest element.
    pub divisors: Operand,
    pub top: i32,
    /// The rows' sizes, whose reciprocals stand in for a missing preconditioner.
    pub sizes: Operand,
}

pub(super) struct System<'a, S: Field> {
    pub queue: Queue,
    loan: Loan,
    pub matrix: &'a dyn Operator<S>,
    pub preconditioner: Option<&'a dyn Operator<S>>,
    pub null_space: NullSpace<S>,
    /// For any step's intermediate results.
    pub spare: Buffer<S>,
    rows: Option<RowScaling>,
    of_matrix: Around,
    of_preconditioner: Around,
}

impl<'a, S: Field> System<'a, S> {
    pub fn new(
        queue: &Queue,
        matrix: &'a dyn Operator<S>,
        preconditioner: Option<&'a dyn Operator<S>>,
    ) -> Result<Self> {
        let (null_space, rows, of_matrix, of_preconditioner) = Default::default();
        let loan = Loan::new(queue, matrix)?;
        let spare = loan.vector(queue, matrix.shape().0)?;
        Ok(Self {
            queue: queue.detached(),
            loan,
            matrix,
            preconditioner,
            null_space,
            spare,
            rows,
            of_matrix,
            of_preconditioner,
        })
    }

    /// Its contents are unspecified.
    pub fn vector(&self) -> Result<Buffer<S>> {
        self.vector_of(self.spare.len())
    }

    pub fn vector_of(&self, len: u64) -> Result<Buffer<S>> {
        self.loan.vector(&self.queue, len)
    }

    pub fn can_be_recorded(&self) -> bool {
        self.matrix.can_be_recorded() && self.preconditioner.is_none_or(Operator::can_be_recorded)
    }

    pub fn scales_rows(&self) -> bool {
        self.rows.is_some()
    }

    pub fn is_preconditioned(&self) -> bool {
        self.preconditioner.is_some() || self.scales_rows()
    }

    /// A correction to x is the method's own times two to this, if the residual was not scaled.
    pub fn exponent(&self) -> i32 {
        self.of_matrix.before + self.of_matrix.after
    }

    /// What a vector of unit length is scaled down by before A takes it, so that neither it nor the product leaves
    /// the range. `size` is the exponent of A's entries.
    pub fn lead(size: i32) -> i32 {
        if size.abs() > top_exponent::<S>() / 2 { size / 2 } else { 0 }
    }

    /// Sets how the rows are scaled, before [`calibrate`](Self::calibrate).
    pub fn scale(&mut self, size: i32, rows: Option<RowScaling>) {
        // A preconditioner's input has T in it. That is scaled down no further than it must be, for the sake of small rows.
        let lead = Self::lead(size);
        let before = rows.as_ref().map_or(lead, |rows| lead.max(rows.top.min(top_exponent::<S>() / 2)) - rows.top);
        self.of_matrix = Around { before: -lead, after: 0 };
        self.of_preconditioner = Around { before, after: 0 };
        self.rows = rows;
    }

    /// Measures what each operator does to the length of r, which is near 1, and undoes that. `z` and `image` are spoilt.
    pub async fn calibrate(
        &mut self,
        scalars: &mut Scalars<'_, S>,
        r: &Buffer<S>,
        [z, image]: [&mut Buffer<S>; 2],
    ) -> Result<()> {
        let top = top_exponent::<S>();
        let whole = z.whole();
        let z = self.precondition(scalars, r.into(), z)?;
        if self.is_preconditioned() {
            scalars.measure(z)?;
            let gain = exponent_of::<S>(scalars.norms::<1>().await?[0]);
            if self.scales_rows() || self.of_matrix.before != 0 || gain.abs() > top / 3 {
                self.of_preconditioner.after = -gain;
                self.queue.pointwise(Pointwise { exponent: -gain, ..Pointwise::on(whole) })?;
            }
        }
        self.multiply(z, image)?;
        scalars.measure((&*image).into())?;
        let gain = exponent_of::<S>(scalars.norms::<1>().await?[0]);
        if self.scales_rows() || gain.abs() > top / 8 {
            self.of_matrix.after = -gain;
        }
        Ok(())
    }

    /// x times `2^exponent` and `above`, which is in `room` unless that is x.
    fn scaled<'v>(
        queue: &Queue,
        x: VecView<'v, S>,
        (exponent, above): (i32, Option<Operand>),
        room: &'v Buffer<S>,
    ) -> Result<VecView<'v, S>> {
        if exponent == 0 && above.is_none() {
            return Ok(x);
        }
        queue.pointwise(Pointwise { exponent, above, ..Pointwise::from(operand(x), room.whole()) })?;
        Ok(room.into())
    }

    fn divisors(&self) -> Option<Operand> {
        self.rows.as_ref().map(|rows| rows.divisors.clone())
    }

    /// The matrix and a factor, if B does no more than that to a vector that has been scaled for it.
    fn plain_matrix(&self) -> Option<(&Csr<S>, f64)> {
        let after = self.of_matrix.after;
        self.matrix
            .as_csr()
            .filter(|_| !self.scales_rows() && after.abs() < top_exponent::<S>())
            .zip(Some(libm::ldexp(1.0, after)))
    }

    /// `y = B x`, and `withᴴy` into a cell.
    pub fn multiply_and_dot(
        &self,
        scalars: &mut Scalars<S>,
        x: VecView<S>,
        y: &mut Buffer<S>,
        (cell, with): (Cell, VecView<S>),
    ) -> Result<()> {
        let Some((matrix, alpha)) = self.plain_matrix().filter(|(matrix, _)| scalars.has_room_for(matrix)) else {
            self.multiply(x, y)?;
            return scalars.dot(cell, with, (&*y).into());
        };
        let x = Self::scaled(&self.queue, x, (self.of_matrix.before, None), &self.spare)?;
        scalars.multiply_and_dot(matrix, alpha, [operand(x), y.whole()], (cell, operand(with)))
    }

    /// `y = B x`, and x's [weighted](Self::weighted) dot with that into a cell.
    pub fn multiply_and_weigh(
        &self,
        scalars: &mut Scalars<S>,
        x: VecView<S>,
        y: &mut Buffer<S>,
        cell: Cell,
    ) -> Result<()> {
        if !self.scales_rows() {
            return self.multiply_and_dot(scalars, x, y, (cell, x));
        }
        self.multiply(x, y)?;
        scalars.dot(cell, x, self.weighted((&*y).into())?)
    }

    /// `y = B x`
    pub fn multiply(&self, x: VecView<S>, y: &mut Buffer<S>) -> Result<()> {
        let (q, Around { before, after }) = (&self.queue, self.of_matrix);
        let x = Self::scaled(q, x, (before, None), &self.spare)?;
        if let Some((matrix, alpha)) = self.plain_matrix() {
            return q.spmv(S::narrow(alpha), matrix, x, S::ZERO, y);
        }
        self.matrix.apply(q, x, y.into())?;
        if after == 0 && !self.scales_rows() {
            return Ok(());
        }
        q.pointwise(Pointwise { exponent: after, below: self.divisors(), ..Pointwise::on(y.whole()) })
    }

    /// The preconditioned x, which is in `room` if there is a preconditioner.
    pub fn precondition<'v>(
        &self,
        scalars: &mut Scalars<S>,
        x: VecView<'v, S>,
        room: &'v mut Buffer<S>,
    ) -> Result<VecView<'v, S>> {
        let (q, Around { before, after }) = (&self.queue, self.of_preconditioner);
        match (self.preconditioner, &self.rows) {
            (None, None) => return Ok(x),
            (None, Some(rows)) => {
                let (above, below) = (self.divisors(), Some(rows.sizes.clone()));
                q.pointwise(Pointwise { exponent: after, above, below, ..Pointwise::from(operand(x), room.whole()) })?;
            }
            (Some(preconditioner), _) => {
                preconditioner.apply(q, Self::scaled(q, x, (before, self.divisors()), &self.spare)?, room.into())?;
                if after != 0 {
                    q.pointwise(Pointwise { exponent: after, ..Pointwise::on(room.whole()) })?;
                }
            }
        }
        self.null_space.project(q, scalars, (&*room).into())?;
        Ok((&*room).into())
    }

    /// A multiple of `T x`, valid until the next call. B is Hermitian only in the inner product that T weights.
    pub fn weighted<'v>(&'v self, x: VecView<'v, S>) -> Result<VecView<'v, S>> {
        Self::scaled(&self.queue, x, (self.weight_exponent(), self.divisors()), &self.spare)
    }

    /// That of the multiple. The small weights get half of the range.
    pub fn weight_exponent(&self) -> i32 {
        self.rows.as_ref().map_or(0, |rows| top_exponent::<S>() / 2 - rows.top)
    }
}
