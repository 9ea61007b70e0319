//! The matrix product.

mod plan;
mod problem;
mod request;
mod self_test;
mod vendor;

use std::marker::PhantomData;

use crate::base::activation::Activation;
use crate::base::element::{Element, Field, Real};
use crate::base::error::Result;
use crate::base::layout::MatLayout;
use crate::base::summation::Summation;
use crate::operand::batch::{Batch, BatchMut};
use crate::operand::scalar::{Scalar, Scale, Spread, Term};
use crate::operand::view::{VecView, VecViewMut};
use crate::runtime::algorithm::Algorithm;
use crate::runtime::device::Device;
use crate::runtime::queue::Queue;
use request::Request;

#[cfg(feature = "cli")]
pub(crate) use plan::estimates;

/// A product with its epilogue, for one set of matrices or a batch of them:
///
/// ```text
/// Y    = activation(alpha * scale_a[i] * scale_b[j] * sum_k A[i,k] B[k,j] + beta * scale_c * C[i,j] + bias)
/// amax = max |Y|
/// D    = round(scale_d * Y)
/// ```
///
/// `S` is the type of the sums. For `f32`, each of A, B, C, D and the bias is `f32`, `f16`, `bf16` or an FP8 type,
/// and A and B may also be [in a block format](crate::Blocked). For other `S`, everything is `S`. Complex
/// types take alpha, beta and C only.
///
/// The views carry layout, transposition, conjugation and batching. A, B, C and D have the same batch
/// count; an input with batch stride 0 serves every entry.
///
/// `beta = 0` never reads C, and `alpha = 0` lets nothing of A or B through, on the host or the
/// device. With `k = 0` the rest of the formula still applies. An empty D is left alone.
///
/// ```
/// use wavelin::{Activation, Device, Gemm, MatLayout, f16};
///
/// let device = Device::open().wait()?;
/// let q = device.queue();
/// let (x, w) = (q.full(8 * 64, f16::ONE)?, q.full(2 * 64, f16::from_f32(0.5))?);
/// let (bias, mut y) = (q.upload(&[1.0f32, -100.0])?, q.zeros::<f32>(8 * 2)?);
/// Gemm::new(x.view(MatLayout::row_major(8, 64))?, w.view(MatLayout::row_major(2, 64))?.t())
///     .alpha(2.0)
///     .bias_per_col(&bias)
///     .activation(Activation::Relu)
///     .run(q, y.view_mut(MatLayout::row_major(8, 2))?)?;
/// assert_eq!(q.read(&y).wait()?, [65.0, 0.0].repeat(8));
/// # wavelin::Result::<()>::Ok(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "nothing is computed until `run`"]
pub struct Gemm<'a, S: Field> {
    request: Request,
    borrow: PhantomData<&'a S>,
}

impl<'a, S: Field> Gemm<'a, S> {
    /// The product of `a` (m by k) and `b` (k by n), with no C, and every factor 1.
    pub fn new<A: Element<Compute = S>, B: Element<Compute = S>>(
        a: impl Into<Batch<'a, A, MatLayout>>,
        b: impl Into<Batch<'a, B, MatLayout>>,
    ) -> Self {
        Self { request: Request::new(a.into().argument, b.into().argument), borrow: PhantomData }
    }

    fn with(mut self, change: impl FnOnce(&mut Request)) -> Self {
        change(&mut self.request);
        self
    }

    /// The factor of the product.
    pub fn alpha(self, alpha: impl Into<Scalar<'a, S>>) -> Self {
        self.with(|request| request.alpha = alpha.into().erase())
    }

    /// The factor of C. The default is 1 if [`c`](Self::c) is given, and otherwise 0.
    pub fn beta(self, beta: impl Into<Scalar<'a, S>>) -> Self {
        self.with(|request| request.beta = Some(beta.into().erase()))
    }

    /// A separate C, with a layout and type of its own. It is added as it is, unless [`beta`](Self::beta) is given.
    /// Without it, C is D's old contents.
    pub fn c<C: Element<Compute = S>>(self, c: impl Into<Batch<'a, C, MatLayout>>) -> Self {
        self.with(|request| request.c = Some(c.into().argument))
    }

    /// Allows an FP8 product's partial sums to keep fewer bits, where that is faster. The default is [`Summation::Full`].
    pub fn summation(self, summation: Summation) -> Self {
        self.with(|request| request.summation = summation)
    }

    /// Rules out algorithms whose [workspace](Algorithm::workspace) is larger.
    pub fn max_workspace(self, bytes: u64) -> Self {
        self.with(|request| request.max_workspace = bytes)
    }

    /// Uses this algorithm and no other. It may have been listed for another shape.
    pub fn algorithm(self, algorithm: &Algorithm) -> Self {
        self.with(|request| request.pinned = Some(algorithm.clone()))
    }

    /// The algorithms that can compute this product into `d`, the expected fastest first. Never empty.
    ///
    /// Where hipBLASLt or cuBLASLt is installed, the first call loads it, to ask whether it takes the product. Its
    /// algorithms come last unless tuning chose them.
    ///
    /// # Errors
    /// As for [`run`](Self::run).
    pub fn algorithms<'d, D: Element<Compute = S>>(
        &self,
        device: &Device,
        d: impl Into<BatchMut<'d, D, MatLayout>>,
    ) -> Result<Vec<Algorithm>> {
        self.request.algorithms(device.queue(), &d.into().0.argument).map_err(|e| e.within("gemm"))
    }

    /// The first of [`algorithms`](Self::algorithms), for which no library is loaded that `run` would not load.
    #[cfg(feature = "cli")]
    pub(crate) fn choice<D: Element<Compute = S>>(
        &self,
        device: &Device,
        d: crate::operand::view::MatViewMut<D>,
    ) -> Result<Algorithm> {
        self.request.choice(device.queue(), &d.erase()).map_err(|e| e.within("gemm"))
    }

    #[cfg(feature = "cli")]
    pub(crate) fn candidates<D: Element<Compute = S>>(
        &self,
        device: &Device,
        d: crate::operand::view::MatViewMut<D>,
    ) -> Result<(crate::tuning::GemmKey, Vec<Algorithm>)> {
        self.request.candidates(device.queue(), &d.erase()).map_err(|e| e.within("gemm"))
    }

    /// Checks the product and compiles its kernels, so that the first `run` is as quick as the rest.
    /// It leaves `d` alone. On wasm32, await [`Queue::finish`] next, to bar a faulty kernel before any `run` uses it.
    ///
    /// # Errors
    /// As for [`run`](Self::run).
    pub fn prepare<'d, D: Element<Compute = S>>(
        &self,
        device: &Device,
        d: impl Into<BatchMut<'d, D, MatLayout>>,
    ) -> Result<()> {
        let queue = device.queue();
        self.request
            .ops(queue, &d.into().0.argument)
            .and_then(|ops| queue.prepare(&ops).map(drop))
            .map_err(|e| e.within("gemm"))
    }

    /// Enqueues the product into `d` (m by n).
    ///
    /// # Errors
    /// `InvalidArgument` if sizes or batch counts disagree, an input's blocks do not lie along k, or an argument is on another
    /// device. `Unsupported` if the device lacks the type, or the pinned algorithm cannot run here.
    pub fn run<'d, D: Element<Compute = S>>(
        &self,
        queue: &Queue,
        d: impl Into<BatchMut<'d, D, MatLayout>>,
    ) -> Result<()> {
        self.request.run(queue, &d.into().0.argument).map_err(|e| e.within("gemm"))
    }
}

impl<'a, S: Real> Gemm<'a, S> {
    /// A's scale: a scalar, or [`Scale::per_row`].
    pub fn scale_a(self, scale: impl Into<Scale<'a, S>>) -> Self {
        self.with(|request| request.scales[0] = scale.into().erase())
    }

    /// B's scale: a scalar, or [`Scale::per_col`].
    pub fn scale_b(self, scale: impl Into<Scale<'a, S>>) -> Self {
        self.with(|request| request.scales[1] = scale.into().erase())
    }

    /// C's scale: a scalar, or a vector either way.
    pub fn scale_c(self, scale: impl Into<Scale<'a, S>>) -> Self {
        self.with(|request| request.scales[2] = scale.into().erase())
    }

    /// What Y is multiplied by before it is rounded: a scalar, or a vector either way.
    pub fn scale_d(self, scale: impl Into<Scale<'a, S>>) -> Self {
        self.with(|request| request.scales[3] = scale.into().erase())
    }

    /// Adds element `i` to row `i`. A batch of vectors gives each entry its own.
    pub fn bias_per_row<T: Element<Compute = S>>(self, bias: impl Into<VecView<'a, T>>) -> Self {
        self.with(|request| request.bias[0] = Some(Term::Device(bias.into().erase(), Spread::PerRow)))
    }

    /// Adds element `j` to column `j`. A batch of vectors gives each entry its own. A product cannot have both biases.
    pub fn bias_per_col<T: Element<Compute = S>>(self, bias: impl Into<VecView<'a, T>>) -> Self {
        self.with(|request| request.bias[1] = Some(Term::Device(bias.into().erase(), Spread::PerCol)))
    }

    /// Applies this after the bias.
    pub fn activation(self, activation: Activation) -> Self {
        self.with(|request| request.activation = Some(activation))
    }

    /// Writes each entry's largest `|Y|`, before `scale_d` and rounding. It is NaN if any Y is.
    pub fn amax(self, out: impl Into<VecViewMut<'a, S>>) -> Self {
        self.with(|request| request.amax = Some(out.into().erase()))
    }
}
