//! A preconditioner in single precision, inside a solve in double.

use std::fmt;

use parking_lot::Mutex;

use super::exponent::{WINDOW, exponent_of, extremes};
use crate::base::element::sealed::Convert;
use crate::base::element::{Element, Field};
use crate::base::error::{Result, require};
use crate::base::exponent::exponent;
use crate::op::{Pointwise, Power};
use crate::operand::buffer::Buffer;
use crate::operand::view::{VecView, VecViewMut};
use crate::runtime::pending::Pending;
use crate::runtime::queue::Queue;
use crate::sparse::spans::{Span, Spans};
use crate::sparse::{Csr, Operator};

/// Any key will do for the vector by which an operator's gain is found.
const PROBE: u32 = 0x4567_89ab;

/// Inputs and outputs lie this many binades above the middle of the range, since their small elements need more room
/// than their large ones.
const LIFT: i32 = 24;

impl<S: Field> Csr<S> {
    /// This matrix in single precision, times a power of two that brings it into range, to make a
    /// [preconditioner](MixedPrecision) from. The two share their pattern.
    ///
    /// # Errors
    /// `InvalidArgument` if it is in single precision already, if its rows differ in size by more than 2¹⁶⁰, or if it is on
    /// another device.
    pub fn to_single<'a>(&'a self, queue: &'a Queue) -> Pending<'a, Csr<S::Single>> {
        Pending::new(async move {
            queue.check_live("to_single")?;
            queue.check_type("the matrix", S::TYPE)?;
            require!(S::TYPE != S::Single::TYPE, "the matrix is {} already", S::TYPE);
            let (least, most) = self.row_exponents(queue).await?;
            require!(
                most - least <= 2 * WINDOW,
                "its rows' sizes run from 2^{least} to 2^{most}, and single precision can hold a ratio of only 2^{}",
                2 * WINDOW
            );
            let values = queue.zeros(self.nnz())?;
            let power = Power { exponent: -(least + most).div_euclid(2), unit: None };
            queue.submit(&queue.move_ops(&self.values.whole(), &values.whole(), &power))?;
            Ok(Csr::with(self.structure.clone(), values))
        })
        .within("to_single")
    }

    /// The exponents of the least and the largest size of a row, among the rows that are finite and not zero.
    async fn row_exponents(&self, queue: &Queue) -> Result<(i32, i32)> {
        let sizes = queue.zeros::<S>(self.nrows())?;
        if sizes.is_empty() {
            return Ok((0, 0));
        }
        self.residual(queue, None, sizes.whole())?;
        let Span { least, greatest } = Spans::of(queue, sizes.whole()).await?;
        if least > 0.0 && greatest.is_finite() {
            return Ok((exponent(least), exponent(greatest)));
        }
        // The device's two numbers came from a row that does not count.
        Ok(extremes(queue.read(&sizes).await?.into_iter().map(exponent)))
    }
}

/// The operator's vectors, and the largest part of the vector that they stand for.
struct Work<T: Field> {
    x: Buffer<T>,
    y: Buffer<T>,
    size: Buffer<<T::Double as Field>::Real>,
}

impl<T: Field> Work<T> {
    fn new(queue: &Queue, (rows, cols): (u64, u64)) -> Result<Self> {
        Ok(Self { x: queue.zeros(cols)?, y: queue.zeros(rows)?, size: queue.zeros(1)? })
    }
}

/// An operator on `f32` or [`Complex32`](crate::Complex32), as one on `f64` or [`Complex64`](crate::Complex64).
///
/// A preconditioner need not be accurate, and in single precision it moves fewer bytes. The solve still reaches double
/// precision's accuracy. Each vector is scaled by a power of two on the way in and out, so it may have any size.
/// Prefer FGMRES to GMRES, which must restart each time that it has gained single precision's digits.
///
/// ```
/// use wavelin::{Device, HostCsr, Ic0, IndexBase, Krylov, MixedPrecision};
///
/// let device = Device::open().wait()?;
/// # if !device.supports::<f64>() { return Ok(()); }
/// let q = device.queue();
/// let a = HostCsr::from_parts((2, 2), &[0, 2, 4], &[0, 1, 0, 1], &[0.4f64, -0.1, -0.1, 0.4], IndexBase::Zero)?.upload(q)?;
/// let ic = Ic0::factor(q, &a.to_single(q).wait()?).wait()?;
/// let ic = MixedPrecision::new(q, ic).wait()?;
///
/// let mut x = q.zeros(2)?;
/// Krylov::cg(&a).preconditioner(&ic).rtol(1e-14).solve(q, &q.upload(&[0.1, 0.1])?, &mut x).wait()?;
/// assert!(q.read(&x).wait()?.iter().all(|x| (x - 1.0 / 3.0).abs() < 1e-14));
/// # wavelin::Result::<()>::Ok(())
/// ```
pub struct MixedPrecision<T: Field, P> {
    inner: P,
    /// The exponent of the largest element that it is given.
    level: i32,
    /// One thread enqueues all of its calls before another starts.
    live: Mutex<Work<T>>,
    /// A replay may come between another thread's calls, though not between another replay's.
    recorded: Mutex<Option<Work<T>>>,
}

impl<T: Field, P: Operator<T>> MixedPrecision<T, P> {
    /// Applies `inner` once, to find the size of vector that keeps both its input and its output in range.
    ///
    /// # Errors
    /// `InvalidArgument` if it is in double precision already. `Unsupported` if the device lacks that. Any error of `inner`.
    pub fn new<'a>(queue: &'a Queue, inner: P) -> Pending<'a, Self>
    where
        P: Send + 'a,
    {
        Pending::new(async move {
            queue.check_live("new")?;
            queue.check_type("the wider type", T::Double::TYPE)?;
            require!(T::TYPE != T::Double::TYPE, "the operator is {} already", T::TYPE);
            let (mut work, size) = (Work::new(queue, inner.shape())?, queue.zeros::<T::Real>(1)?);
            queue.fill(&mut work.x, T::ONE)?;
            queue.pointwise(Pointwise { jitter: PROBE, ..Pointwise::on(work.x.whole()) })?;
            inner.apply(queue, (&work.x).into(), (&mut work.y).into())?;
            queue.largest_part((&work.y).into(), (&size).into())?;
            let gain = exponent_of::<T>(queue.read(&size).await?[0].widen().re);
            Ok(Self { inner, level: LIFT - gain / 2, live: work.into(), recorded: None.into() })
        })
        .within("mixed precision")
    }

    /// The operator itself, such as to `update` it.
    pub fn inner_mut(&mut self) -> &mut P {
        &mut self.inner
    }

    fn enqueue(
        &self,
        queue: &Queue,
        work: &mut Work<T>,
        x: VecView<T::Double>,
        y: VecViewMut<T::Double>,
    ) -> Result<()> {
        queue.check_owner("the operator", work.x.device)?;
        let (given, y) = (queue.columns("x", x.erase(), work.x.len())?, queue.columns("y", y.erase(), work.y.len())?);
        queue.largest_part(x, (&work.size).into())?;
        let [inwards, outwards] =
            [self.level, -self.level].map(|exponent| Power { exponent, unit: Some(work.size.whole()) });
        queue.submit(&queue.move_ops(&given, &work.x.whole(), &inwards))?;
        self.inner.apply(queue, (&work.x).into(), (&mut work.y).into())?;
        queue.submit(&queue.move_ops(&work.y.whole(), &y, &outwards))
    }
}

impl<T: Field, P: Operator<T>> Operator<T::Double> for MixedPrecision<T, P> {
    fn shape(&self) -> (u64, u64) {
        self.inner.shape()
    }

    fn apply(&self, queue: &Queue, x: VecView<'_, T::Double>, y: VecViewMut<'_, T::Double>) -> Result<()> {
        let enqueue = || {
            if !queue.is_recorded() {
                return self.enqueue(queue, &mut self.live.lock(), x, y);
            }
            queue.check_owner("the operator", self.live.lock().x.device)?;
            let mut kept = self.recorded.lock();
            let work = kept.take().map_or_else(|| Work::new(&queue.live(), self.shape()), Ok)?;
            self.enqueue(queue, kept.insert(work), x, y)
        };
        enqueue().map_err(|e| e.within("mixed precision"))
    }

    fn can_be_recorded(&self) -> bool {
        self.inner.can_be_recorded()
    }
}

impl<T: Field, P: fmt::Debug> fmt::Debug for MixedPrecision<T, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("MixedPrecision").field(&self.inner).finish()
    }
}

#[test]
fn rows_that_are_zero_or_not_finite_have_no_say_in_the_scale() -> Result<()> {
    use crate::{Device, HostCsr, IndexBase, Selector};
    let device = Device::open_with(Selector::Cpu).wait()?;
    let q = device.queue();
    for third in [1024.0, 0.0, f64::INFINITY, f64::NAN] {
        let values = [256.0, 4096.0, third];
        let a = HostCsr::from_parts((3, 3), &[0, 1, 2, 3], &[0, 1, 2], &values, IndexBase::Zero)?.upload(q)?;
        assert_eq!(q.read(&a.to_single(q).wait()?.values).wait()?[..2], [0.25, 4.0], "{third}");
    }
    Ok(())
}
