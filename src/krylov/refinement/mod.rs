//! Solves to double precision's accuracy on a device that has only single.
//!
//! The host's part is an ordinary solve on the CPU backend, so it judges x by the same rules as any other.

mod rounded;
mod rounds;

use super::cycle::Engine;
use super::null_space::MAX_NULL_VECTORS;
use super::settings::{Role, Settings};
use super::space::Space;
use super::system::System;
use super::tolerance::Norm;
use super::{Krylov, run};
use crate::base::element::Field;
use crate::base::error::{Error, Result, require, zeroed_vec};
use crate::base::layout::MatLayout;
use crate::base::report::Report;
use crate::base::selector::Selector;
use crate::operand::buffer::Buffer;
use crate::operand::view::MatView;
use crate::runtime::device::Device;
use crate::runtime::pending::Pending;
use crate::runtime::queue::Queue;
use crate::sparse::{Csr, HostCsr};
use rounded::Scaling;
use rounds::{Corrections, ROUNDS};

/// Solves `A x = b` to the accuracy of `f64` or [`Complex64`](crate::Complex64) on a device that lacks them, by iterative
/// refinement.
///
/// The host keeps A and x in full precision, and computes the true residual. The device solves for a correction to x in
/// single precision, by any [`Krylov`] method and preconditioner. The two take turns until x meets the tolerance.
///
/// ```
/// use wavelin::{Device, HostCsr, Ic0, IndexBase, Krylov, Refinement};
///
/// let device = Device::open().wait()?;
/// let q = device.queue();
/// let a = HostCsr::from_parts((2, 2), &[0, 2, 4], &[0, 1, 0, 1], &[0.4f64, -0.1, -0.1, 0.4], IndexBase::Zero)?;
/// let refinement = Refinement::new(q, &a).wait()?;
/// let ic = Ic0::factor(q, refinement.matrix()).wait()?;
///
/// let mut x = [0.0; 2];
/// let krylov = Krylov::cg(refinement.matrix()).preconditioner(&ic).rtol(1e-14);
/// refinement.solve(q, krylov, &[0.1, 0.1], &mut x).wait()?;
/// assert!(x.iter().all(|x| (x - 1.0 / 3.0).abs() < 1e-14));
/// # wavelin::Result::<()>::Ok(())
/// ```
#[derive(Debug)]
pub struct Refinement<S: Field> {
    host: Device,
    exact: Csr<S>,
    rounded: Csr<S::Single>,
    scaling: Scaling,
    /// Column-major, for each of the two matrices.
    null_space: Option<(Buffer<S>, Buffer<S::Single>)>,
}

fn as_columns<S: Field>(vectors: &Buffer<S>, rows: u64) -> Result<MatView<'_, S>> {
    vectors.view(MatLayout::col_major(rows, vectors.len() / rows))
}

impl<S: Field> Refinement<S> {
    /// Keeps a copy of the matrix on the host, and puts a [rounded one](Self::matrix) on the queue's device.
    ///
    /// # Errors
    /// `InvalidArgument` if the matrix is not square. Otherwise as [`Queue::upload`].
    pub fn new<'a>(queue: &'a Queue, matrix: &'a HostCsr<S>) -> Pending<'a, Self> {
        Pending::new(async move {
            queue.check_live("new")?;
            let (n, ncols) = (matrix.nrows(), matrix.ncols());
            require!(n == ncols, "the matrix is {n}x{ncols} but must be square");
            let (host, scaling) = (Device::open_with(Selector::Cpu).await?, Scaling::of(matrix)?);
            let (rounded, exact) = (scaling.matrix(matrix)?.upload(queue)?, matrix.upload(host.queue())?);
            Ok(Self { host, exact, rounded, scaling, null_space: None })
        })
        .within("refinement")
    }

    /// The matrix in single precision, for the method and its preconditioner. It is A times a power of two that brings it
    /// into range. If the rows or columns differ in size by more than 2¹⁶⁰, the outlying ones get powers of their own,
    /// and it is then not Hermitian even if A is.
    pub fn matrix(&self) -> &Csr<S::Single> {
        &self.rounded
    }

    /// As [`Krylov::null_space`], with one vector after another in full precision.
    ///
    /// # Errors
    /// `InvalidArgument` if that is not a whole number of vectors, or is more than 64, or the queue is another device's.
    /// Otherwise as [`Queue::upload`].
    pub fn null_space(mut self, queue: &Queue, vectors: &[S]) -> Result<Self> {
        let (n, len) = (self.exact.nrows(), vectors.len() as u64);
        queue.check_owner("null_space: the refinement", self.rounded.structure.device)?;
        require!(
            len.is_multiple_of(n) && len <= n * MAX_NULL_VECTORS,
            "null_space: {len} elements are not up to {MAX_NULL_VECTORS} vectors of {n}"
        );
        self.null_space = None;
        if len > 0 {
            let mut rounded = zeroed_vec(len)?;
            let pairs = vectors.chunks(n as usize).zip(rounded.chunks_mut(n as usize));
            pairs.for_each(|(vector, rounded)| self.scaling.null_vector(vector, rounded));
            self.null_space = Some((self.host.queue().upload(vectors)?, queue.upload(&rounded)?));
        }
        Ok(self)
    }

    /// Solves from the x that it is given, by the rules of [`Krylov::solve`]. `krylov` is a method on
    /// [`matrix`](Self::matrix). Its tolerances, its limit on iterations and its monitors apply to the whole solve, whose
    /// iterations are those on the device.
    ///
    /// x is written when the solve ends, with the best one that was checked if it fails. Dropping the result stops the
    /// solve, and leaves x as it was.
    ///
    /// # Errors
    /// As for [`Krylov::solve`]. `InvalidArgument` also if `krylov` has fixed steps, a global sum, a null space of its own or
    /// the preconditioned norm.
    pub fn solve<'a>(
        &'a self,
        queue: &'a Queue,
        krylov: Krylov<'a, S::Single>,
        b: &'a [S],
        x: &'a mut [S],
    ) -> Pending<'a, Report> {
        let name = krylov.settings.kind.name();
        Pending::new(self.refine(queue, krylov, b, x)).within(name).within("refinement")
    }

    fn check(&self, queue: &Queue, krylov: &Krylov<S::Single>, [b, x]: [usize; 2]) -> Result<Settings> {
        queue.check_owner("the refinement", self.rounded.structure.device)?;
        let (settings, n) = (krylov.check(queue, &[])?, self.exact.nrows());
        for (name, rows) in [("the method's matrix", krylov.matrix.shape().0), ("b", b as u64), ("x", x as u64)] {
            require!(rows == n, "{name} has {rows} rows but the matrix needs {n}");
        }
        require!(!settings.is_fixed, "it works to a tolerance, and takes no fixed number of steps");
        require!(krylov.global_sum.is_none(), "it needs the whole matrix in one process, and takes no global sum");
        require!(
            krylov.null_space.is_none(),
            "the null space is needed in full precision; give it to Refinement::null_space"
        );
        require!(settings.norm != Norm::Preconditioned, "the preconditioned norm cannot be measured in full precision");
        Ok(Settings { role: Role::Refinement, ..settings })
    }

    async fn refine<'a>(
        &'a self,
        queue: &'a Queue,
        mut krylov: Krylov<'a, S::Single>,
        b: &[S],
        x: &mut [S],
    ) -> Result<Report> {
        let (settings, host, n) =
            (self.check(queue, &krylov, [b.len(), x.len()])?, self.host.queue(), self.exact.nrows());
        let mut null_space = None;
        if let Some((exact, rounded)) = &self.null_space {
            (null_space, krylov.null_space) = (Some(as_columns(exact, n)?), Some(as_columns(rounded, n)?));
        }
        krylov.settings.norm = settings.norm;
        let (b, mut iterate, system) = (host.upload(b)?, host.upload(x)?, System::new(host, &self.exact, None)?);
        let engine =
            Engine::Rounds(Box::new(Corrections::new(queue, (&self.rounded, &self.scaling), krylov, &system)?));
        let space = Space::new(system, ROUNDS.count(), None, iterate.whole(), &[])?;
        let vectors = ((&b).into(), (&mut iterate).into());
        let outcome = run::solve(host, space, engine, vectors, null_space, settings, Vec::new()).await;
        if outcome.as_ref().map_or_else(Error::report, |report| Some(*report)).is_some() {
            x.copy_from_slice(&host.read(&iterate).await?);
        }
        outcome
    }
}
