//! Random products of two float types, or of block formats.

use std::marker::PhantomData;
use std::time::Duration;

use fastrand::Rng;

use super::dense::check_sizes;
use super::{GemmShape, Measured, Measurement, copies, meanwhile, time};
use crate::base::error::require;
use crate::base::format::Scaling;
use crate::base::input::InputType;
use crate::tools::suite::Checked;
use crate::tools::suite::held::{ComputeType, HeldInput};
use crate::tools::suite::oracle::{Reference, Sums};
use crate::tools::suite::quantized::Quantized;
use crate::tools::suite::sample::{Grid, Sample, Values};
use crate::{Buffer, Device, Element, ElementType, Gemm, Result, Summation};

/// One input, with its values in f32.
struct Drawn {
    ty: InputType,
    values: Sample<f32>,
    quantized: Option<Quantized>,
}

/// The inputs of one product, whose output is `O`.
#[allow(missing_docs)]
pub struct UnlikeInput<O = f32> {
    pub shape: GemmShape,
    inputs: [Drawn; 2],
    pub d: Grid,
    output: PhantomData<O>,
}

impl<O: Element<Compute = f32>> UnlikeInput<O> {
    /// A block format lies along k, whatever the shape says of that input.
    pub fn new([a, b]: [InputType; 2], shape: GemmShape, device: &Device) -> Result<Self> {
        let (GemmShape { m, n, k, batch, .. }, wide, rng) = (shape, ElementType::F32, &mut Rng::with_seed(1));
        check_sizes(device, &[("a", [batch, m, k], wide), ("b", [batch, k, n], wide), ("d", [batch, m, n], wide)])?;
        // Each is drawn with k along its rows.
        let mut draw = |ty, grid: Grid| match ty {
            InputType::Blocks(format) => {
                format.scale_shape(1, k)?;
                let has_all_parts = format != crate::BlockFormat::INT8;
                // As quantizing stores them.
                let scales = if format.scaling == Scaling::Largest { wide } else { ElementType::F16 };
                let quantized = Quantized::new(format, grid.sizes, scales, has_all_parts, Values::Random, rng);
                Ok(Drawn { ty, values: quantized.decoded(), quantized: Some(quantized) })
            }
            InputType::Dense(float) => {
                require!(float.compute() == wide, "{float} is multiplied only by itself");
                let mut values = Sample::<f32>::new(grid, Values::Random, rng);
                values.data.iter_mut().for_each(|value| *value = float.round(f64::from(*value).into()).re as f32);
                Ok(Drawn { ty, values, quantized: None })
            }
        };
        let (a, mut b) = (draw(a, shape.grid(m, k, shape.trans_a))?, draw(b, shape.grid(k, n, shape.trans_b).t())?);
        b.values.grid = b.values.grid.t();
        Ok(Self { shape, inputs: [a, b], d: shape.grid(m, n, false), output: PhantomData })
    }

    /// Bytes of D, and of the inputs without their scales.
    pub fn bytes(&self) -> f64 {
        let inputs = self.inputs.iter().map(|it| it.values.grid.len as f64 * it.ty.bytes());
        inputs.sum::<f64>() + (self.d.len * O::TYPE.size()) as f64
    }

    /// A's and B's codes and scales, row by row with k along the rows, if both are in a block format.
    pub fn codes_and_scales(&self) -> Option<[(&[u8], &[f64]); 2]> {
        let [a, b] = self.inputs.each_ref().map(|it| it.quantized.as_ref().map(|it| (&it.codes[..], &it.scales[..])));
        Some([a?, b?])
    }

    /// Enough copies of A, B and a poisoned D to keep them out of the cache.
    pub(super) fn upload(&self, device: &Device) -> Result<Vec<(HeldInput, HeldInput, Buffer<O>)>> {
        let (q, [a, b]) = (device.queue(), &self.inputs);
        let hold = |it: &Drawn| HeldInput::new(q, it.ty.storage(), &it.values, false, it.quantized.as_ref());
        copies(device, self.bytes(), || Ok((hold(a)?, hold(b)?, q.full(self.d.len, O::narrow(f64::NAN))?)))
    }

    pub(super) fn gemm<'a>(a: &'a HeldInput, b: &'a HeldInput) -> Result<Gemm<'a, f32>> {
        f32::product(a, b, None)
    }

    /// Judges anyone's result.
    pub fn judge(&self, data: Vec<O>, on_matrix_cores: bool) -> Checked<f64> {
        self.judge_as(data, Sums::of(self.inputs[0].ty.with(self.inputs[1].ty), on_matrix_cores))
    }

    /// Judges a result whose sums were formed in this way.
    pub fn judge_as(&self, data: Vec<O>, sums: Sums) -> Checked<f64> {
        let [a, b] = &self.inputs;
        Reference::plain(&a.values, &b.values, sums).judge(&Sample { grid: self.d, data })
    }

    /// Checks and times the product on `device`.
    pub fn measure(&self, device: &Device, duration: Duration, summation: Summation) -> Measured {
        let (q, layout, mut sets) = (device.queue(), self.d.matrices(), self.upload(device)?);
        let (count, (a, b, d)) = (sets.len(), &mut sets[0]);
        let gemm = Self::gemm(a, b)?.summation(summation);
        let algorithm = gemm.choice(device, d.view_mut(layout)?)?;
        gemm.run(q, d.view_mut(layout)?)?;
        let result = q.read(&*d).wait()?;
        let call = |i: usize| {
            let (a, b, d) = &mut sets[i % count];
            Self::gemm(a, b)?.summation(summation).run(q, d.view_mut(layout)?)
        };
        let judge = || self.judge_as(result, Sums::by(self.inputs[0].ty.with(self.inputs[1].ty), &algorithm));
        let (verdict, seconds) = meanwhile(judge, || time(duration, call, || q.finish().wait()));
        let (seconds, flops, bytes) = (seconds?, 2.0 * self.d.len as f64 * self.shape.k as f64, self.bytes());
        Ok(verdict.map(|error| Measurement { seconds, flops, bytes, error, algorithm: Some(algorithm.name()) }))
    }
}
