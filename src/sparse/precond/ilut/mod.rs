//! Threshold ILU after a matching, for matrices whose diagonal is weak or missing.

mod host;
mod matching;
mod ordering;
mod support;
mod threshold;

use std::marker::PhantomData;

use super::factor::blank_plans;
use crate::base::element::Field;
use crate::base::error::{Result, require};
use crate::base::layout::Layout;
use crate::operand::scalar::Term;
use crate::operand::view::{VecView, VecViewMut, View, ViewMut};
use crate::runtime::pending::Pending;
use crate::runtime::queue::Queue;
use crate::sparse::matrix::csr::Csr;
use crate::sparse::matrix::operator::Operator;
use crate::sparse::matrix::structure::Structure;
use crate::sparse::trsm::plan::{TriangularPlan, solve_in_turn};
use crate::sparse::words::Words;
use host::{HostFactors, Matrix, Recipe};

/// `A ≈ L U` for any nonsingular A, without the entries of the factors that are small. As an [`Operator`] it solves
/// with both.
///
/// The rows are first matched to the columns so that the product of the diagonal is as large as it can be, and both are
/// scaled and put in an order with little fill. That and the elimination run on the host, and the solves on the device.
/// Scaling A by a power of two changes only the exponents of a solve.
///
/// ```
/// use wavelin::{Device, HostCsr, Ilut, IndexBase};
///
/// let device = Device::open().wait()?;
/// let q = device.queue();
/// // [0 2; 4 1] lacks a diagonal entry.
/// let a = HostCsr::from_parts((2, 2), &[0, 1, 3], &[1, 0, 1], &[2.0f32, 4.0, 1.0], IndexBase::Zero)?;
/// let ilut = Ilut::factor(q, &a.upload(q)?).wait()?;
/// let mut x = q.zeros(2)?;
/// ilut.solve(q, &q.upload(&[4.0, 6.0])?, &mut x)?;
/// assert_eq!(q.read(&x).wait()?, [1.0, 2.0]);
/// # wavelin::Result::<()>::Ok(())
/// ```
#[derive(Debug)]
pub struct Ilut<S: Field> {
    /// Scales b and moves it into x, where the plans solve in place. So threads share no vector.
    gather: Csr<S>,
    plans: [TriangularPlan<S>; 2],
    nnz: u64,
    drop_tolerance: f64,
}

/// How an [`Ilut`] is made.
#[derive(Clone, Debug)]
#[must_use = "nothing happens until `factor`"]
pub struct IlutOptions<S>(Recipe, PhantomData<fn() -> S>);

impl<S: Field> IlutOptions<S> {
    /// An entry of the scaled matrix is dropped if it is at most this fraction of its pivot. The default is 1e-4,
    /// and 0 gives the complete factors.
    pub fn drop_tolerance(mut self, tolerance: f64) -> Self {
        self.0.drop_tolerance = tolerance;
        self
    }

    /// The factors have at most this many times the matrix's entries, and take work in proportion. The drop tolerance
    /// is raised, tenfold each time, until they fit. The default is 20.
    pub fn fill_limit(mut self, limit: f64) -> Self {
        self.0.fill_limit = limit;
        self
    }

    /// Starts from the matrix's own diagonal. The largest entry of each row and column is still scaled to about 1.
    pub fn without_matching(mut self) -> Self {
        self.0.matches = false;
        self
    }

    /// As [`Ilut::factor`], with these options.
    ///
    /// # Errors
    /// The same. `InvalidArgument` for a drop tolerance below 0 or a fill limit below 1.
    pub fn factor(&self, queue: &Queue, matrix: &Csr<S>) -> Pending<'static, Ilut<S>> {
        let recipe @ Recipe { drop_tolerance, fill_limit, .. } = self.0;
        Pending::start(|| {
            queue.check_live("factor")?;
            matrix.structure.check_square(queue)?;
            queue.check_type("the matrix", S::TYPE)?;
            require!(drop_tolerance >= 0.0, "the drop tolerance is {drop_tolerance} but must be zero or more");
            require!(fill_limit >= 1.0, "the fill limit is {fill_limit} but must be 1 or more");
            let (pattern, values, queue) =
                (matrix.structure.fetch(queue), queue.read(&matrix.values), queue.detached());
            Ok(Pending::new(async move {
                let factors = HostFactors::new(&*pattern.await?, &values.await?, recipe)?;
                Ilut::upload(&queue, factors).await
            }))
        })
        .within("ilut")
    }
}

impl<S: Field> Ilut<S> {
    /// Factors `matrix` as it is at the time of this call. The thread that waits on the result, or awaits it, does the
    /// host's part. The factors' pattern follows from the values, so there is no `update`: factor again.
    ///
    /// # Errors
    /// `ZeroPivot` if the matrix is structurally singular, which means that no order of its rows fills the diagonal.
    /// `Breakdown` with a row that has no pivot left, or an entry that is not finite. `InvalidArgument` if the matrix
    /// is not square or is on another device. `Unsupported` if the device lacks the type, past one of its limits, or if
    /// the matching takes too many steps, which alone has a pivot, with the fault
    /// [`Unmatched`](crate::PivotFault::Unmatched). `OutOfMemory`.
    pub fn factor(queue: &Queue, matrix: &Csr<S>) -> Pending<'static, Self> {
        Self::options().factor(queue, matrix)
    }

    /// The defaults, to be changed before [`IlutOptions::factor`].
    pub fn options() -> IlutOptions<S> {
        IlutOptions(Recipe { drop_tolerance: 1e-4, fill_limit: 20.0, matches: true }, PhantomData)
    }

    async fn upload(queue: &Queue, factors: HostFactors<S>) -> Result<Self> {
        let HostFactors { gather, both, order, drop_tolerance } = factors;
        let upload = |(pattern, values): Matrix<S>| -> Result<_> {
            Ok(Csr::with(Structure::of(queue, &pattern)?, queue.upload(&values)?))
        };
        let (both, order) = (upload(both)?, Words::new(&queue.upload_raw(&order)?, order.len() as u64));
        let mut plans = blank_plans(queue, &both.structure, Some(&order)).await?;
        for plan in &mut plans {
            plan.update(queue, &both).await?;
        }
        Ok(Self { gather: upload(gather)?, plans, nnz: both.nnz(), drop_tolerance })
    }

    /// The entries of both factors, without the ones on L's diagonal.
    pub fn nnz(&self) -> u64 {
        self.nnz
    }

    /// The drop tolerance that was used, which is above the one asked for if the fill limit called for that.
    pub fn drop_tolerance(&self) -> f64 {
        self.drop_tolerance
    }

    /// Enqueues the solve with the factors, for a vector or for each column of a matrix.
    ///
    /// # Errors
    /// As for [`TriangularPlan::solve`].
    pub fn solve<'a, B: Layout, X: Layout>(
        &self,
        queue: &Queue,
        b: impl Into<View<'a, S, B>>,
        x: impl Into<ViewMut<'a, S, X>>,
    ) -> Result<()> {
        let mut x = x.into();
        queue
            .spmm(S::ONE, &self.gather, b.into(), S::ZERO, &mut x)
            .and_then(|()| solve_in_turn(queue, &self.plans.each_ref(), Term::Host(1.0.into()), None, x.erase()))
            .map_err(|e| e.within("ilut"))
    }
}

impl<S: Field> Operator<S> for Ilut<S> {
    fn shape(&self) -> (u64, u64) {
        self.gather.shape()
    }

    fn apply(&self, queue: &Queue, x: VecView<'_, S>, y: VecViewMut<'_, S>) -> Result<()> {
        self.solve(queue, x, y)
    }

    fn can_be_recorded(&self) -> bool {
        true
    }
}
