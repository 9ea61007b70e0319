//! The one interface that matrices and preconditioners share.

use std::fmt;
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

/// An [`Operator`] whose `apply` is this closure. `shape` has the lengths of `y` and of `x`.
///
/// ```
/// use wavelin::{Device, Krylov, operator_fn};
///
/// let device = Device::open().wait()?;
/// let q = device.queue();
/// // [3 -1 0; -1 3 -1; 0 -1 3], which is never formed.
/// let a = operator_fn((3, 3), |q, x, mut y| {
///     q.axpby(3.0f32, x, 0.0, &mut y)?;
///     q.axpby(-1.0, x.slice(1..)?, 1.0, y.reborrow().slice(..2)?)?;
///     q.axpby(-1.0, x.slice(..2)?, 1.0, y.slice(1..)?)
/// });
/// let mut x = q.zeros(3)?;
/// Krylov::cg(&a).rtol(1e-5).solve(q, &q.upload(&[2.0, 1.0, 2.0])?, &mut x).wait()?;
/// assert!(q.read(&x).wait()?.iter().all(|x: &f32| (x - 1.0).abs() < 1e-4));
/// # wavelin::Result::<()>::Ok(())
/// ```
pub fn operator_fn<S: Field, F>(shape: (u64, u64), apply: F) -> OperatorFn<F>
where
    F: Fn(&Queue, VecView<'_, S>, VecViewMut<'_, S>) -> Result<()> + Sync,
{
    OperatorFn { shape, apply, can_be_recorded: false }
}

/// The operator that [`operator_fn`] makes. Its closure gets only single vectors of the right lengths.
#[derive(Clone, Copy)]
pub struct OperatorFn<F> {
    shape: (u64, u64),
    apply: F,
    can_be_recorded: bool,
}

impl<F> OperatorFn<F> {
    /// Says that the closure [can be recorded](Operator::can_be_recorded), which makes a long solve faster.
    #[must_use]
    pub fn recordable(self) -> Self {
        Self { can_be_recorded: true, ..self }
    }
}

impl<S: Field, F> Operator<S> for OperatorFn<F>
where
    F: Fn(&Queue, VecView<'_, S>, VecViewMut<'_, S>) -> Result<()> + Sync,
{
    fn shape(&self) -> (u64, u64) {
        self.shape
    }

    fn apply(&self, queue: &Queue, x: VecView<'_, S>, y: VecViewMut<'_, S>) -> Result<()> {
        queue.columns("operator: x", x.erase(), self.shape.1)?;
        queue.columns("operator: y", y.as_view().erase(), self.shape.0)?;
        (self.apply)(queue, x, y)
    }

    fn can_be_recorded(&self) -> bool {
        self.can_be_recorded
    }
}

impl<F> fmt::Debug for OperatorFn<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "OperatorFn({}x{})", self.shape.0, self.shape.1)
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
