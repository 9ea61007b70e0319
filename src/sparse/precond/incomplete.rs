//! ILU(0) and IC(0), as users see them.

use std::marker::PhantomData;

use super::arrange::RowOrder;
use super::factor::{Factors, Recipe};
use crate::base::element::Field;
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::operand::buffer::Buffer;
use crate::operand::scalar::Term;
use crate::operand::view::{VecView, VecViewMut, View, ViewMut};
use crate::runtime::pending::Pending;
use crate::runtime::queue::Queue;
use crate::sparse::matrix::csr::Csr;
use crate::sparse::matrix::operator::Operator;
use crate::sparse::trsm::plan::solve_in_turn;

/// How an [`Ilu0`] or an [`Ic0`] is made.
///
/// ```
/// use wavelin::{Device, HostCsr, Ic0, IndexBase, RowOrder};
///
/// let device = Device::open().wait()?;
/// let q = device.queue();
/// // The lower triangle of [2 -1 0; -1 2 -1; 0 -1 2]
/// let a = HostCsr::from_parts((3, 3), &[0, 1, 3, 5], &[0, 0, 1, 1, 2], &[2.0f32, -1.0, 2.0, -1.0, 2.0], IndexBase::Zero)?;
/// let ic = Ic0::options().order(RowOrder::Multicolour).factor(q, &a.upload(q)?).wait()?;
/// assert_eq!(q.read(ic.order().unwrap()).wait()?, [0, 2, 1]);
/// # wavelin::Result::<()>::Ok(())
/// ```
#[derive(Debug)]
#[must_use = "nothing happens until `factor`"]
pub struct FactorOptions<F>(Recipe, PhantomData<fn() -> F>);

impl<F> Clone for FactorOptions<F> {
    fn clone(&self) -> Self {
        Self(self.0, PhantomData)
    }
}

impl<F> FactorOptions<F> {
    /// Factors `A + shift * diag(A)`, as [`Ilu0::factor_shifted`] does. The default is 0.
    pub fn shift(mut self, shift: f64) -> Self {
        self.0.shift = shift;
        self
    }

    /// The order of the rows. Whichever it is, b, x and the row that an error names are in the matrix's own.
    pub fn order(mut self, order: RowOrder) -> Self {
        self.0.order = order;
        self
    }
}

/// `A ≈ L U` with the pattern of A, computed on the device without pivoting. As an [`Operator`] it solves with both.
///
/// ```
/// use wavelin::{Device, HostCsr, Ilu0, IndexBase};
///
/// let device = Device::open().wait()?;
/// let q = device.queue();
/// // [4 1; 2 4.5] has no fill, so its factors are exact.
/// let a = HostCsr::from_parts((2, 2), &[0, 2, 4], &[0, 1, 0, 1], &[4.0f32, 1.0, 2.0, 4.5], IndexBase::Zero)?;
/// let ilu = Ilu0::factor(q, &a.upload(q)?).wait()?;
/// let mut x = q.zeros(2)?;
/// ilu.solve(q, &q.upload(&[6.0, 11.0])?, &mut x)?;
/// assert_eq!(q.read(&x).wait()?, [1.0, 2.0]);
/// # wavelin::Result::<()>::Ok(())
/// ```
#[derive(Debug)]
pub struct Ilu0<S: Field>(Factors<S>);

/// `A ≈ L D Lᴴ` with the pattern of a Hermitian positive definite A, computed on the device. Only
/// the lower triangle of A is read, so an entry that is stored above the diagonal alone is an `InvalidArgument`.
/// As an [`Operator`] it solves with the factors.
#[derive(Debug)]
pub struct Ic0<S: Field>(Factors<S>);

macro_rules! factorisation {
    ($name:ident, $is_hermitian:literal, $label:literal, $bad:literal, $upper:literal) => {
        impl<S: Field> FactorOptions<$name<S>> {
            #[doc = concat!("As [`", stringify!($name), "::factor`], with these options.")]
            ///
            /// # Errors
            /// The same. `InvalidArgument` for a negative or non-finite shift.
            pub fn factor(&self, queue: &Queue, matrix: &Csr<S>) -> Pending<'static, $name<S>> {
                let factors = Pending::start(|| Factors::start(queue, matrix, self.0));
                factors.and_then(|factors| Ok($name(factors))).within($label)
            }
        }

        impl<S: Field> $name<S> {
            /// Analyses the pattern, unless that has been done, and factors `matrix` as it is at the time of this call.
            /// That advances as the result is waited on or awaited.
            ///
            /// # Errors
            #[doc = concat!("`Breakdown` with the first row whose pivot is ", $bad, ", or whose factors are not finite.")]
            /// `ZeroPivot` if the pattern lacks a diagonal entry. `InvalidArgument` if the matrix is not square or
            /// is on another device. `Unsupported` if the device lacks the type, or past one of its limits.
            pub fn factor(queue: &Queue, matrix: &Csr<S>) -> Pending<'static, Self> {
                Self::factor_shifted(queue, matrix, 0.0)
            }

            /// Factors `A + shift * diag(A)`, where a zero in `diag(A)` counts as 1. A large enough shift
            /// avoids any breakdown on finite values (for IC(0), given a positive diagonal), and a small one preconditions better.
            ///
            /// # Errors
            /// As for [`factor`](Self::factor). `InvalidArgument` for a negative or non-finite shift.
            pub fn factor_shifted(queue: &Queue, matrix: &Csr<S>, shift: f64) -> Pending<'static, Self> {
                Self::options().shift(shift).factor(queue, matrix)
            }

            /// The defaults, to be changed before [`FactorOptions::factor`].
            pub fn options() -> FactorOptions<Self> {
                FactorOptions(Recipe { is_hermitian: $is_hermitian, shift: 0.0, order: RowOrder::Given }, PhantomData)
            }

            /// Factors new values of the same pattern, with the same options. No matrix data passes through
            /// the host, and calls made after this one already use the new factors.
            ///
            /// # Errors
            /// `Breakdown` as for [`factor`](Self::factor). `InvalidArgument` for another pattern or another
            /// device. The factors are then as they were.
            pub fn update(&mut self, queue: &Queue, matrix: &Csr<S>) -> Pending<'static, ()> {
                Pending::start(|| self.0.update(queue, matrix)).within($label)
            }

            #[doc = concat!("L below the diagonal, without its ones, and ", $upper, " on and above it.")]
            pub fn factors(&self) -> &Csr<S> {
                &self.0.both
            }

            /// The row of the matrix that each row and column of [`factors`](Self::factors) stands for, unless the
            /// order is [`RowOrder::Given`].
            pub fn order(&self) -> Option<&Buffer<u32>> {
                self.0.order.as_ref()
            }

            /// Enqueues the solve with the factors, for a vector or for each column of a matrix.
            ///
            /// # Errors
            /// As for [`TriangularPlan::solve`](crate::TriangularPlan::solve).
            pub fn solve<'a, B: Layout, X: Layout>(
                &self,
                queue: &Queue,
                b: impl Into<View<'a, S, B>>,
                x: impl Into<ViewMut<'a, S, X>>,
            ) -> Result<()> {
                let (plans, one) = ([&self.0.lower, &self.0.upper], Term::Host(1.0.into()));
                solve_in_turn(queue, &plans, one, Some(b.into().erase()), x.into().erase())
                    .map_err(|e| e.within($label))
            }
        }

        impl<S: Field> Operator<S> for $name<S> {
            fn shape(&self) -> (u64, u64) {
                self.0.both.shape()
            }

            fn apply(&self, queue: &Queue, x: VecView<'_, S>, y: VecViewMut<'_, S>) -> Result<()> {
                self.solve(queue, x, y)
            }

            fn can_be_recorded(&self) -> bool {
                true
            }
        }
    };
}

factorisation!(Ilu0, false, "ilu0", "zero", "U");
factorisation!(Ic0, true, "ic0", "zero or negative", "D Lᴴ");

#[test]
fn plans_and_factors_of_one_pattern_share_an_analysis_unless_a_fresh_one_is_asked_for() -> Result<()> {
    use std::sync::Arc;

    use crate::{Device, HostCsr, IndexBase, Selector, Triangle, Triangular};
    let device = Device::open_with(Selector::Cpu).wait()?;
    let q = device.queue();
    let full = |scale: f32| {
        let values = [2.0, 1.0, 1.0, 2.0].map(|value| value * scale);
        HostCsr::from_parts((2, 2), &[0, 2, 4], &[0, 1, 0, 1], &values, IndexBase::Zero)?.upload(q)
    };
    let (a, b) = (full(1.0)?, full(3.0)?);
    let (ilu, ic) = (Ilu0::factor(q, &a).wait()?, Ic0::factor(q, &b).wait()?);
    let shares = |triangular: Triangular<f32>| {
        triangular
            .analyze(q)
            .wait()
            .map(|plan| Arc::ptr_eq(&plan.substitution.analysis, &ilu.0.lower.substitution.analysis))
    };
    let lower = Triangular::new(&b, Triangle::Lower);
    assert!(
        shares(lower.clone())? && Arc::ptr_eq(&ic.0.upper.substitution.analysis, &ilu.0.upper.substitution.analysis)
    );
    assert!(!shares(lower.clone().fresh())? && !shares(lower.transpose())?);
    Ok(())
}
