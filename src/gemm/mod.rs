//! The matrix product.

mod groups;
mod later;
mod plan;
mod problem;
mod request;
mod self_test;
mod vendor;

use std::marker::PhantomData;

use crate::base::activation::{Activation, SwiGlu};
use crate::base::element::{Element, Field, Real};
use crate::base::error::Result;
use crate::base::layout::MatLayout;
use crate::base::summation::Summation;
use crate::operand::batch::{Batch, BatchMut};
use crate::operand::scalar::{Scalar, Scale, Spread, Term};
use crate::operand::view::{MatView, MatViewMut, VecView, VecViewMut};
use crate::runtime::algorithm::Algorithm;
use crate::runtime::device::Device;
use crate::runtime::queue::Queue;
use later::Later;
use request::Request;

pub use groups::Groups;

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
    later: Later,
    borrow: PhantomData<&'a S>,
}

impl<'a, S: Field> Gemm<'a, S> {
    /// The product of `a` (m by k) and `b` (k by n), with no C, and every factor 1.
    pub fn new<A: Element<Compute = S>, B: Element<Compute = S>>(
        a: impl Into<Batch<'a, A, MatLayout>>,
        b: impl Into<Batch<'a, B, MatLayout>>,
    ) -> Self {
        Self {
            request: Request::new(a.into().argument, b.into().argument),
            later: Later::default(),
            borrow: PhantomData,
        }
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

    /// Divides the rows, the columns or k into groups whose sizes are on the device, and multiplies them all in one launch.
    ///
    /// Each group counts as an entry of a batch, so it may have its own scalars, scales and bias, and has its own amax.
    ///
    /// ```
    /// use wavelin::{Device, Gemm, Groups, MatLayout};
    ///
    /// let device = Device::open().wait()?;
    /// let q = device.queue();
    /// // Three tokens go to the first of three experts, none to the second, and one to the third.
    /// let (x, experts) = (q.upload(&[1.0f32, 2.0, 3.0, 4.0])?, q.upload(&[10.0f32, 20.0, 30.0])?);
    /// let (ends, mut y, column) = (q.upload(&[3, 3, 4])?, q.zeros::<f32>(4)?, MatLayout::row_major(4, 1));
    /// Gemm::new(x.view(column)?, experts.view(MatLayout::row_major(1, 1).packed(3))?)
    ///     .grouped(Groups::by_row_ends(&ends))
    ///     .run(q, y.view_mut(column)?)?;
    /// assert_eq!(q.read(&y).wait()?, [10.0, 20.0, 30.0, 120.0]);
    /// # wavelin::Result::<()>::Ok(())
    /// ```
    pub fn grouped(self, groups: Groups<'a>) -> Self {
        self.with(|request| request.groups = Some(groups.division))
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
        self.later.algorithms(&self.request, device.queue(), &d.into().0.argument).map_err(|e| e.within("gemm"))
    }

    /// The first of [`algorithms`](Self::algorithms), for which no library is loaded that `run` would not load.
    #[cfg(feature = "suite")]
    pub(crate) fn choice<D: Element<Compute = S>>(&self, device: &Device, d: MatViewMut<D>) -> Result<Algorithm> {
        self.request.choice(device.queue(), &d.erase()).map_err(|e| e.within("gemm"))
    }

    #[cfg(feature = "cli")]
    pub(crate) fn candidates<D: Element<Compute = S>>(
        &self,
        device: &Device,
        d: MatViewMut<D>,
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
        self.later
            .ops(&self.request, queue, &d.into().0.argument)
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
        let d = d.into().0.argument;
        request::submit(queue, || self.later.ops(&self.request, queue, &d)).map_err(|e| e.within("gemm"))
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

/// The terms that take a pass of their own. With any but the sums of A and B, the product leaves Z, the argument of the
/// activation, in the [workspace](Algorithm::workspace) as `S`, so Z must be within that type's range.
impl<'a, S: Real> Gemm<'a, S> {
    fn then(mut self, change: impl FnOnce(&mut Later)) -> Self {
        change(&mut self.later);
        self
    }

    /// `Y = max(low, min(Y, high))`, after any activation. NaN passes through.
    pub fn clamp(self, low: S, high: S) -> Self {
        self.then(|later| later.bounds = Some([low, high].map(|end| end.widen().re)))
    }

    /// Takes the place of an activation. Y and D are then half as wide as the product, and C and the bias are as wide.
    pub fn swiglu(self, kind: SwiGlu) -> Self {
        self.then(|later| later.swiglu = Some(kind))
    }

    /// Also writes `round(Z)`, for the backward pass.
    pub fn save_preactivation<T: Element<Compute = S>>(self, out: MatViewMut<'a, T>) -> Self {
        self.save_scaled_preactivation(S::ONE, out)
    }

    /// Also writes `round(scale * Z)`, as an FP8 copy needs.
    pub fn save_scaled_preactivation<T: Element<Compute = S>>(
        self,
        scale: impl Into<Scale<'a, S>>,
        out: MatViewMut<'a, T>,
    ) -> Self {
        self.then(|later| later.saved = Some((out.erase(), scale.into().erase())))
    }

    /// `Y = Z * activation'(saved)`, in place of an activation, where `saved` is the forward pass's pre-activation. ReLU's
    /// slope at zero is 0.
    pub fn activation_gradient<T: Element<Compute = S>>(self, activation: Activation, saved: MatView<'a, T>) -> Self {
        self.then(|later| later.gradient = Some((activation, saved.erase())))
    }

    /// Writes the sum of each row of Y, before `scale_d` and rounding: the gradient of a [`bias_per_row`](Self::bias_per_row).
    /// `out` has a vector for each entry.
    pub fn bias_gradient_per_row<T: Element<Compute = S>>(self, out: impl Into<VecViewMut<'a, T>>) -> Self {
        self.then(|later| later.sums[0] = Some(out.into().erase()))
    }

    /// The same for each column, which is the gradient of a [`bias_per_col`](Self::bias_per_col).
    pub fn bias_gradient_per_col<T: Element<Compute = S>>(self, out: impl Into<VecViewMut<'a, T>>) -> Self {
        self.then(|later| later.sums[1] = Some(out.into().erase()))
    }

    /// Writes `out[i] = sum_k A[i,k]`, with no scale. In the product for a weight's gradient, that is the bias's gradient.
    pub fn row_sums_of_a<T: Element<Compute = S>>(self, out: impl Into<VecViewMut<'a, T>>) -> Self {
        self.then(|later| later.sums[2] = Some(out.into().erase()))
    }

    /// Writes `out[j] = sum_k B[k,j]`, with no scale.
    pub fn col_sums_of_b<T: Element<Compute = S>>(self, out: impl Into<VecViewMut<'a, T>>) -> Self {
        self.then(|later| later.sums[3] = Some(out.into().erase()))
    }
}
