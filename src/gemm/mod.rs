//! The matrix product.

mod plan;
mod problem;
mod proof;

use crate::algorithm::Algorithm;
use crate::backend::{Engine, Epilogue, FastKernel, Op};
use crate::device::Device;
use crate::element::{Element, Field};
use crate::error::{Result, error};
use crate::queue::Queue;
use crate::scalar::Scalar;
use crate::view::{Argument, MatView, MatViewMut};
use problem::Problem;

/// `D = alpha * A B + beta * D`, for one product or a batch of them.
///
/// A and B are both `f32` or both `f16`, D is either, and sums are always `f32`. The views carry
/// layout, transposition and batching. A, B and D have the same batch count; an input with batch
/// stride 0 serves every entry.
///
/// `beta = 0` never reads D, and `alpha = 0` lets nothing of A or B through, on the host or the
/// device. With `k = 0`, D is scaled by beta. An empty D is left alone.
///
/// ```
/// use wavelin::{Device, Gemm, MatLayout, f16};
///
/// let device = Device::open().wait()?;
/// let q = device.queue();
/// let x = q.full(8 * 64, f16::ONE)?;
/// let w = q.full(32 * 64, f16::from_f32(0.5))?;
/// let mut y = q.full(8 * 32, 1.0f32)?;
/// Gemm::new(x.view(MatLayout::row_major(8, 64))?, w.view(MatLayout::row_major(32, 64))?.t())
///     .alpha(2.0)
///     .beta(1.0)
///     .run(q, y.view_mut(MatLayout::row_major(8, 32))?)?;
/// assert_eq!(q.read(&y).wait()?, [65.0; 8 * 32]);
/// # wavelin::Result::<()>::Ok(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "nothing is computed until `run`"]
pub struct Gemm<'a, S: Field> {
    a: Argument,
    b: Argument,
    alpha: Scalar<'a, S>,
    beta: Scalar<'a, S>,
    pinned: Option<Algorithm>,
}

impl<'a, S: Field> Gemm<'a, S> {
    /// The product of `a` (m by k) and `b` (k by n), with alpha 1 and beta 0.
    pub fn new<A, B>(a: MatView<'a, A>, b: MatView<'a, B>) -> Self
    where
        A: Element<Compute = S>,
        B: Element<Compute = S>,
    {
        Self { a: a.erase(), b: b.erase(), alpha: S::narrow(1.0).into(), beta: S::narrow(0.0).into(), pinned: None }
    }

    /// The factor of the product.
    pub fn alpha(self, alpha: impl Into<Scalar<'a, S>>) -> Self {
        Self { alpha: alpha.into(), ..self }
    }

    /// The factor of D's old contents.
    pub fn beta(self, beta: impl Into<Scalar<'a, S>>) -> Self {
        Self { beta: beta.into(), ..self }
    }

    /// Uses this algorithm and no other. It may have been listed for another shape.
    pub fn algorithm(self, algorithm: &Algorithm) -> Self {
        Self { pinned: Some(algorithm.clone()), ..self }
    }

    /// The algorithms that can compute this product into `d`, the expected fastest first. Never empty.
    ///
    /// # Errors
    /// `InvalidArgument`, as for [`run`](Self::run).
    pub fn algorithms<'d, D: Element<Compute = S>>(
        &self,
        device: &Device,
        d: impl Into<MatViewMut<'d, D>>,
    ) -> Result<Vec<Algorithm>> {
        let queue = device.queue();
        Ok(plan::rank(queue.backend(), &self.check(queue, d.into().erase())?))
    }

    /// Checks the product and compiles its kernels, so that the first `run` is as quick as the rest.
    /// It leaves `d` alone.
    ///
    /// # Errors
    /// As for [`run`](Self::run).
    pub fn prepare<'d, D: Element<Compute = S>>(&self, device: &Device, d: impl Into<MatViewMut<'d, D>>) -> Result<()> {
        let queue = device.queue();
        self.ops(queue, d.into().erase()).and_then(|ops| queue.backend().prepare(&ops)).map_err(|e| e.within("gemm"))
    }

    /// Enqueues the product into `d` (m by n).
    ///
    /// # Errors
    /// `InvalidArgument` if sizes, batch counts or input types disagree, or an argument is on another
    /// device. `Unsupported` if a view exceeds a device limit or the pinned algorithm cannot run here.
    pub fn run<'d, D: Element<Compute = S>>(&self, queue: &Queue, d: impl Into<MatViewMut<'d, D>>) -> Result<()> {
        self.ops(queue, d.into().erase()).and_then(|ops| queue.backend().submit(&ops)).map_err(|e| e.within("gemm"))
    }

    fn check(&self, queue: &Queue, d: Argument) -> Result<Problem> {
        let epilogue = Epilogue {
            alpha: self.alpha.check(queue, "alpha")?,
            beta: self.beta.check(queue, "beta")?,
            d: queue.own("d", d)?,
        };
        Problem::new(queue.own("a", self.a.clone())?, queue.own("b", self.b.clone())?, epilogue)
    }

    fn ops(&self, queue: &Queue, d: Argument) -> Result<Vec<Op>> {
        let problem = self.check(queue, d)?;
        if let Some(ops) = problem.without_product() {
            return Ok(ops);
        }
        let backend = queue.backend();
        let candidates = match &self.pinned {
            Some(pinned) => vec![pinned.clone()],
            None => plan::rank(backend, &problem),
        };
        for algorithm in &candidates {
            let variant = plan::variants(backend, &problem)
                .find(|variant| variant.name == algorithm.variant)
                .ok_or_else(|| {
                    error!(Unsupported, "{} has no algorithm {algorithm} for {} inputs", backend.info(), problem.a.ty)
                })?;
            let split = plan::Split::new(variant, problem.k(), algorithm.parts);
            let kernel = problem.kernel(variant, split);
            if variant.engine == Engine::Baseline
                || queue.proofs.passes(FastKernel::Gemm(kernel), || proof::run(queue, variant, kernel))?
            {
                return problem.ops(queue, kernel, split);
            }
        }
        // The ranking always holds the baseline, so only a pinned algorithm gets here.
        Err(error!(Unsupported, "algorithm {} failed its known-answer test on {}", candidates[0], backend.info()))
    }
}
