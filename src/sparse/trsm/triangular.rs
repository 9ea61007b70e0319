//! Describing a triangular solve, and analysing it into a plan.

use std::sync::Arc;

use super::analysis::{Analysis, Form};
use super::passes::Way;
use super::plan::{Options, TriangularPlan};
use super::self_test;
use super::substitution::Diagonal;
use crate::base::element::Field;
use crate::base::error::{Result, error};
use crate::op::Waiting;
use crate::runtime::algorithm::Algorithm;
use crate::runtime::device::Device;
use crate::runtime::pending::Pending;
use crate::runtime::queue::Queue;
use crate::sparse::matrix::csr::Csr;
use crate::sparse::matrix::pattern::Triangle;

/// `op(A) X = alpha * B`, for one triangle of a square sparse A.
///
/// Analysis makes a [`TriangularPlan`], which then solves for any number of right-hand sides.
///
/// ```
/// use wavelin::{Device, HostCsr, IndexBase, Triangle, Triangular};
///
/// let device = Device::open().wait()?;
/// let q = device.queue();
/// // [2 0; 1 4]
/// let a = HostCsr::from_parts((2, 2), &[0, 1, 3], &[0, 0, 1], &[2.0f32, 1.0, 4.0], IndexBase::Zero)?;
/// let plan = Triangular::new(&a.upload(q)?, Triangle::Lower).analyze(q).wait()?;
///
/// let (b, mut x) = (q.upload(&[2.0, 13.0])?, q.zeros(2)?);
/// plan.solve(q, 1.0, &b, &mut x)?;
/// assert_eq!(q.read(&x).wait()?, [1.0, 3.0]);
/// # wavelin::Result::<()>::Ok(())
/// ```
///
/// Only a plan solves, and only a finished analysis is a plan:
///
/// ```compile_fail,E0599
/// # use wavelin::*;
/// fn early(q: &Queue, a: &Csr<f32>, x: &mut Buffer<f32>) {
///     Triangular::new(a, Triangle::Lower).solve_in_place(q, 1.0, x);
/// }
/// ```
///
/// ```compile_fail,E0599
/// # use wavelin::*;
/// fn unchecked(q: &Queue, a: &Csr<f32>, x: &mut Buffer<f32>) {
///     Triangular::new(a, Triangle::Lower).analyze(q).solve_in_place(q, 1.0, x);
/// }
/// ```
///
/// A plan solves in the type that it was analysed for:
///
/// ```compile_fail,E0277
/// # use wavelin::*;
/// fn mixed(q: &Queue, plan: &TriangularPlan<f32>, x: &mut Buffer<f64>) {
///     plan.solve_in_place(q, 1.0, x);
/// }
/// ```
#[derive(Clone, Debug)]
#[must_use = "nothing happens until `analyze`"]
pub struct Triangular<'a, S: Field> {
    matrix: &'a Csr<S>,
    form: Form,
    options: Options,
    algorithm: Option<Algorithm>,
    is_fresh: bool,
}

impl<'a, S: Field> Triangular<'a, S> {
    /// One triangle of `matrix`, with its stored diagonal. One LU matrix can serve both its solves.
    pub fn new(matrix: &'a Csr<S>, triangle: Triangle) -> Self {
        Self {
            matrix,
            form: Form { triangle, transposed: false },
            options: Options::default(),
            algorithm: None,
            is_fresh: false,
        }
    }

    /// Chooses the stored diagonal or a unit one.
    pub fn diagonal(mut self, diagonal: Diagonal) -> Self {
        self.options.diagonal = diagonal;
        self
    }

    /// Sets `op(A)` to the triangle's transpose.
    pub fn transpose(mut self) -> Self {
        (self.form.transposed, self.options.conjugated) = (true, false);
        self
    }

    /// Sets `op(A)` to the triangle's conjugate transpose, which for a real type is its transpose.
    pub fn adjoint(mut self) -> Self {
        (self.form.transposed, self.options.conjugated) = (true, true);
        self
    }

    /// Analyses anew, and for this plan alone. Otherwise an analysis is kept with the pattern, for as
    /// long as a matrix has it, and serves every plan and factor with this triangle and transposition.
    pub fn fresh(self) -> Self {
        Self { is_fresh: true, ..self }
    }

    /// Makes a plan that goes on solving with the values that it copied, whatever becomes of the matrix. Any other
    /// plan refuses to solve between a change of the matrix's values and its own `update`.
    pub fn snapshot(mut self) -> Self {
        self.options.is_snapshot = true;
        self
    }

    /// Uses this algorithm and no other. Otherwise each solve takes the one that should be faster. All give the same bits.
    pub fn algorithm(mut self, algorithm: &Algorithm) -> Self {
        self.algorithm = Some(algorithm.clone());
        self
    }

    /// The algorithms that `device` offers for this type. Never empty. They report no workspace,
    /// which depends on the number of right-hand sides and is the same for all.
    pub fn algorithms(&self, device: &Device) -> Vec<Algorithm> {
        Self::offered(device.queue()).map(Way::algorithm).collect()
    }

    /// Orders the rows, checks the diagonal, and copies the triangle's values into the plan, all on the device. The values
    /// are those of the time of this call. A first analysis advances as the result is waited on or awaited.
    ///
    /// # Errors
    /// `ZeroPivot` with the first row whose diagonal is missing or zero. `InvalidArgument` if the matrix
    /// is not square or is on another device. `Unsupported` if the device lacks the type, past one of
    /// its limits, or if the pinned algorithm cannot run here.
    pub fn analyze(&self, queue: &Queue) -> Pending<'static, TriangularPlan<S>> {
        Pending::start(|| self.start(queue)).within("triangular solve")
    }

    fn offered(queue: &Queue) -> impl Iterator<Item = Way> + use<S> {
        let can_wait = queue.backend().capabilities().waiting_for(S::TYPE) != Waiting::Absent;
        Way::ALL.into_iter().filter(move |&way| can_wait || way == Way::Levels)
    }

    fn pinned(queue: &Queue, algorithm: &Algorithm) -> Result<Way> {
        match Self::offered(queue).find(|way| way.algorithm() == *algorithm) {
            Some(way) if way == Way::Levels || self_test::passes::<S>(queue)? => Ok(way),
            _ => Err(error!(Unsupported, "algorithm {algorithm} cannot run on {}", queue.info())),
        }
    }

    fn start(&self, queue: &Queue) -> Result<Pending<'static, TriangularPlan<S>>> {
        let (structure, version, form, is_fresh) =
            (&self.matrix.structure, self.matrix.version(), self.form, self.is_fresh);
        queue.check_live("analyze")?;
        structure.check_square(queue)?;
        queue.check_type("the matrix", S::TYPE)?;
        let pinned = self.algorithm.as_ref().map(|algorithm| Self::pinned(queue, algorithm)).transpose()?;
        let options = Options { pinned, ..self.options.clone() };
        let fill = move |queue: &Queue, matrix: &Csr<S>, analysis| {
            let mut plan = TriangularPlan::blank(queue, matrix.structure.rows.clone(), analysis, options)?;
            Ok(plan.take(queue, matrix, version).and_then(|()| Ok(plan)))
        };
        if let Some(analysis) = structure.kept::<Form, Analysis>().get(&form).filter(|_| !is_fresh) {
            return fill(queue, self.matrix, analysis);
        }
        let (matrix, queue) = (self.matrix.frozen(queue)?, queue.detached());
        Ok(Pending::new(async move {
            let analysis = match is_fresh {
                true => Arc::new(Analysis::new(&queue, &matrix.structure, form).await?),
                false => Analysis::shared(&queue, &matrix.structure, form).await?,
            };
            fill(&queue, &matrix, analysis)?.await
        }))
    }
}
