//! Random products and dots.

use std::marker::PhantomData;
use std::time::Duration;

use fastrand::Rng;

use super::{GemmShape, Measured, Measurement, copies, flops_each, meanwhile, time, timing};
use crate::backend::patience::block_on;
use crate::base::element::sealed::Convert;
use crate::base::error::{check_room, error, require};
use crate::tools::suite::Checked;
use crate::tools::suite::oracle::{Reference, Sums, judge_dots};
use crate::tools::suite::sample::{Grid, Sample, Values};
use crate::{Buffer, Device, Element, ElementType, Gemm, Result};

/// Refuses operands that cannot fit before gigabytes of input are drawn for them.
pub(super) fn check_sizes(device: &Device, operands: &[(&str, [u64; 3], ElementType)]) -> Result<()> {
    let (limit, mut all) = (device.info().max_buffer_bytes, 0u64);
    for (name, sizes, ty) in operands {
        require!(!sizes.contains(&0), "{name} is empty, so there is nothing to measure");
        let bytes = sizes.iter().fold(u128::from(ty.size()), |bytes, &size| bytes.saturating_mul(size.into()));
        if bytes > limit.into() {
            return Err(error!(
                Unsupported,
                "{name} needs {bytes} bytes, but this device's limit is {limit} bytes a buffer"
            ));
        }
        all = all.saturating_add(bytes as u64);
    }
    // Results come back, and the device's own copy may be on the host too.
    check_room(all.saturating_mul(2))
}

type Operands<T, O> = (Buffer<T>, Buffer<T>, Buffer<O>);

/// The inputs of one product, whose output is `O`.
#[allow(missing_docs)]
pub struct GemmInput<T, O = T> {
    pub shape: GemmShape,
    pub a: Sample<T>,
    pub b: Sample<T>,
    pub d: Grid,
    output: PhantomData<O>,
}

impl<T: Element, O: Element<Compute = T::Compute>> GemmInput<T, O> {
    /// Draws the inputs, unless they are too large for `device`.
    pub fn new(shape: GemmShape, device: &Device) -> Result<Self> {
        let GemmShape { m, n, k, batch, .. } = shape;
        check_sizes(
            device,
            &[("a", [batch, m, k], T::TYPE), ("b", [batch, k, n], T::TYPE), ("d", [batch, m, n], O::TYPE)],
        )?;
        let draw = |grid, seed| Sample::new(grid, Values::Random, &mut Rng::with_seed(seed));
        let (a, b) =
            meanwhile(|| draw(shape.grid(m, k, shape.trans_a), 1), || draw(shape.grid(k, n, shape.trans_b), 4));
        Ok(Self { shape, a, b, d: shape.grid(m, n, false), output: PhantomData })
    }

    /// Bytes of A, B and D.
    pub fn bytes(&self) -> f64 {
        ((self.a.grid.len + self.b.grid.len) * T::TYPE.size() + self.d.len * O::TYPE.size()) as f64
    }

    /// Judges anyone's result.
    pub fn judge(&self, data: Vec<O>, on_matrix_cores: bool) -> Checked<f64> {
        self.judge_as(data, Sums::of(T::TYPE, on_matrix_cores))
    }

    /// Judges the result of FP8 instructions, which keep fewer bits than f32 in their sums.
    pub fn judge_roughly(&self, data: Vec<O>) -> Checked<f64> {
        self.judge_as(data, Sums::Short)
    }

    fn judge_as(&self, data: Vec<O>, sums: Sums) -> Checked<f64> {
        Reference::plain(&self.a, &self.b, sums).judge(&Sample { grid: self.d, data })
    }

    /// Checks and times the product on `device`.
    pub fn measure(&self, device: &Device, duration: Duration) -> Measured {
        self.measure_with(device, duration, |gemm, _| gemm)
    }

    /// As `measure`, where `extend` may add terms that change nothing, given a 1 on the device.
    pub fn measure_with(
        &self,
        device: &Device,
        duration: Duration,
        extend: impl for<'a> Fn(Gemm<'a, T::Compute>, &'a Buffer<T::Compute>) -> Gemm<'a, T::Compute>,
    ) -> Measured {
        let q = device.queue();
        let one = q.full(1, T::Compute::narrow(1.0))?;
        let mut sets = self.upload(device)?;
        let (a, b, d) = &mut sets[0];
        let gemm = extend(self.gemm(a, b)?, &one);
        let algorithm = gemm.choice(device, d.view_mut(self.d.matrices())?)?;
        gemm.run(q, d.view_mut(self.d.matrices())?)?;
        let (result, count) = (q.read(&*d).wait()?, sets.len());
        let call = |i: usize| {
            let (a, b, d) = &mut sets[i % count];
            extend(self.gemm(a, b)?, &one).run(q, d.view_mut(self.d.matrices())?)
        };
        let judge = || self.judge_as(result, Sums::by(T::TYPE, &algorithm));
        let (verdict, seconds) = meanwhile(judge, || time(duration, call, || q.finish().wait()));
        let (seconds, flops) = (seconds?, flops_each(T::TYPE) * self.d.len as f64 * self.shape.k as f64);
        Ok(verdict.map(|error| Measurement {
            seconds,
            flops,
            bytes: self.bytes(),
            error,
            algorithm: Some(algorithm.name()),
        }))
    }

    /// Enough copies of A, B and a poisoned D to keep them out of the cache.
    pub fn upload(&self, device: &Device) -> Result<Vec<Operands<T, O>>> {
        let q = device.queue();
        copies(device, self.bytes(), || {
            Ok((q.upload(&self.a.data)?, q.upload(&self.b.data)?, q.full(self.d.len, O::narrow(f64::NAN))?))
        })
    }

    /// The plain product of a copy of the inputs.
    pub fn gemm<'a>(&self, a: &'a Buffer<T>, b: &'a Buffer<T>) -> Result<Gemm<'a, T::Compute>> {
        Ok(Gemm::new(a.view(self.a.grid.matrices())?, b.view(self.b.grid.matrices())?))
    }
}

/// A packed batch of pairs of vectors.
#[allow(missing_docs)]
pub struct DotInput<T> {
    pub x: Sample<T>,
    pub y: Sample<T>,
}

impl<T: Element> DotInput<T> {
    /// Draws `batch` pairs of length `n`, unless they are too large for `device`.
    pub fn new(n: u64, batch: u64, device: &Device) -> Result<Self> {
        check_sizes(device, &["x", "y"].map(|name| (name, [batch, n, 1], T::TYPE)))?;
        let rng = &mut Rng::with_seed(2);
        let [x, y] = [(); 2].map(|()| Sample::new(Grid::packed(batch, n, 1), Values::Random, rng));
        Ok(Self { x, y })
    }

    /// Bytes of x and y.
    pub fn bytes(&self) -> f64 {
        (2 * self.x.grid.len * T::TYPE.size()) as f64
    }

    /// Judges anyone's results.
    pub fn judge(&self, results: &[T::Compute]) -> Checked<f64> {
        judge_dots(&self.x, false, &self.y, results, Sums::Rounded)
    }

    /// Checks and times the dots on `device`, with the results left there.
    pub fn measure(&self, device: &Device, duration: Duration) -> Measured {
        block_on(self.measuring(device, duration))
    }

    pub(crate) async fn measuring(&self, device: &Device, duration: Duration) -> Measured {
        let (q, layout) = (device.queue(), self.x.grid.vectors());
        let sets = copies(device, self.bytes(), || Ok((q.upload(&self.x.data)?, q.upload(&self.y.data)?)))?;
        let mut out = q.full(self.x.grid.sizes[0], T::Compute::narrow(f64::NAN))?;
        let call = |i: usize, out: &mut Buffer<T::Compute>| {
            q.dot(sets[i % sets.len()].0.view(layout)?, sets[i % sets.len()].1.view(layout)?, out)
        };
        call(0, &mut out)?;
        let error = match self.judge(&q.read(&out).await?) {
            Ok(error) => error,
            Err(fault) => return Ok(Err(fault)),
        };
        let seconds = timing(duration, async |i| call(i, &mut out), async || q.finish().await).await?;
        Ok(Ok(Measurement {
            seconds,
            flops: flops_each(T::TYPE) * self.x.grid.len as f64,
            bytes: self.bytes(),
            error,
            algorithm: None,
        }))
    }
}
