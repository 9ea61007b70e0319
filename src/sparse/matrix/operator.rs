//! The one interface that matrices and preconditioners share.

use std::sync::Arc;

use super::csr::Csr;
use crate::base::element::Field;
use crate::base::error::Result;
use crate::operand::view::{VecView, VecViewMut};
use crate::runtime::queue::Queue;

/// A linear map on device vectors, for [`Krylov`](crate::Krylov) to solve with or precondition by.
///
/// A [`Csr`] multiplies. A [`TriangularPlan`](crate::TriangularPlan), an
/// [`Ilu0`](crate::Ilu0), an [`Ic0`](crate::Ic0) and a [`Jacobi`](crate::Jacobi) solve.
///
/// ```
/// use wavelin::{Csr, Operator, Queue, Result, VecView, VecViewMut};
///
/// /// A + shift I, without forming it.
/// struct Shifted<'a>(&'a Csr<f32>, f32);
///
/// impl Operator<f32> for Shifted<'_> {
///     fn shape(&self) -> (u64, u64) {
///         self.0.shape()
///     }
///
///     fn apply(&self, q: &Queue, x: VecView<f32>, mut y: VecViewMut<f32>) -> Result<()> {
///         q.spmv(1.0, self.0, x, 0.0, &mut y)?;
///         q.axpby(self.1, x, 1.0, y)
///     }
/// }
/// ```
pub trait Operator<S: Field>: Sync {
    /// The lengths of `y` and of `x`.
    fn shape(&self) -> (u64, u64);

    /// Enqueues `y = op(x)`. What `y` holds beforehand is unspecified, and may be NaN.
    ///
    /// # Errors
    /// Any, which ends the solve. [`Error::external`](crate::Error::external) wraps one of your own.
    fn apply(&self, queue: &Queue, x: VecView<'_, S>, y: VecViewMut<'_, S>) -> Result<()>;

    /// The matrix that `apply` multiplies by, if that is all that it does. A solve then knows the sizes of the rows
    /// and sums its residual in twice the precision. Otherwise it estimates those sizes from three more products.
    fn as_csr(&self) -> Option<&Csr<S>> {
        None
    }

    /// Whether `apply` does nothing but make calls on its queue, the same ones each time. A solve may then
    /// [record](Queue::record) them, and replay them in place of calling `apply`.
    fn can_be_recorded(&self) -> bool {
        false
    }
}

impl<S: Field> Operator<S> for Csr<S> {
    fn shape(&self) -> (u64, u64) {
        (self.nrows(), self.ncols())
    }

    fn apply(&self, queue: &Queue, x: VecView<'_, S>, y: VecViewMut<'_, S>) -> Result<()> {
        queue.spmv(S::ONE, self, x, S::ZERO, y)
    }

    fn as_csr(&self) -> Option<&Csr<S>> {
        Some(self)
    }

    fn can_be_recorded(&self) -> bool {
        true
    }
}

macro_rules! through_pointers {
    ($($pointer:ty $(where T: $bound:ident)?),+) => {$(
        impl<S: Field, T: Operator<S> + ?Sized $(+ $bound)?> Operator<S> for $pointer {
            fn shape(&self) -> (u64, u64) {
                T::shape(self)
            }

            fn apply(&self, queue: &Queue, x: VecView<'_, S>, y: VecViewMut<'_, S>) -> Result<()> {
                T::apply(self, queue, x, y)
            }

            fn as_csr(&self) -> Option<&Csr<S>> {
                T::as_csr(self)
            }

            fn can_be_recorded(&self) -> bool {
                T::can_be_recorded(self)
            }
        }
    )+};
}

through_pointers!(&T, Box<T>, Arc<T> where T: Send);
