//! Random products of two float types, or of block formats.

use fastrand::Rng;

use super::dense::check_sizes;
use super::{GemmShape, copies};
use crate::base::error::require;
use crate::base::input::InputType;
use crate::tools::suite::Checked;
use crate::tools::suite::held::{ComputeType, HeldInput};
use crate::tools::suite::oracle::{Reference, Sums};
use crate::tools::suite::quantized::Quantized;
use crate::tools::suite::sample::{Grid, Sample, Values};
use crate::{Buffer, Device, ElementType, Gemm, Result};

/// One input, with its values in f32.
struct Drawn {
    ty: InputType,
    values: Sample<f32>,
    quantized: Option<Quantized>,
}

/// The inputs of one product, whose output is f32.
pub(super) struct UnlikeInput {
    inputs: [Drawn; 2],
    pub d: Grid,
}

impl UnlikeInput {
    /// A block format lies along k, whatever the shape says of that input.
    pub fn new([a, b]: [InputType; 2], shape: GemmShape, device: &Device) -> Result<Self> {
        let (GemmShape { m, n, k, batch, .. }, wide, rng) = (shape, ElementType::F32, &mut Rng::with_seed(1));
        check_sizes(device, &[("a", [batch, m, k], wide), ("b", [batch, k, n], wide), ("d", [batch, m, n], wide)])?;
        // Each is drawn with k along its rows.
        let mut draw = |ty, grid: Grid| match ty {
            InputType::Blocks(format) => {
                format.scale_shape(1, k)?;
                let has_all_parts = format != crate::BlockFormat::INT8;
                let quantized =
                    Quantized::new(format, grid.sizes, ElementType::F16, has_all_parts, Values::Random, rng);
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
        Ok(Self { inputs: [a, b], d: shape.grid(m, n, false) })
    }

    /// Enough copies of A, B and a poisoned D to keep them out of the cache.
    pub fn upload(&self, device: &Device) -> Result<Vec<(HeldInput, HeldInput, Buffer<f32>)>> {
        let (q, [a, b]) = (device.queue(), &self.inputs);
        let hold = |it: &Drawn| HeldInput::new(q, it.ty.with(it.ty), &it.values, false, it.quantized.as_ref());
        let bytes =
            [a, b].map(|it| it.values.grid.len as f64 * it.ty.bytes()).iter().sum::<f64>() + 4.0 * self.d.len as f64;
        copies(device, bytes, || Ok((hold(a)?, hold(b)?, q.full(self.d.len, f32::NAN)?)))
    }

    pub fn gemm<'a>(a: &'a HeldInput, b: &'a HeldInput) -> Result<Gemm<'a, f32>> {
        f32::product(a, b, None)
    }

    pub fn judge(&self, data: Vec<f32>, on_matrix_cores: bool) -> Checked<f64> {
        let [a, b] = &self.inputs;
        let sums = Sums::of(a.ty.with(b.ty), on_matrix_cores);
        Reference::plain(&a.values, &b.values, sums).judge(&Sample { grid: self.d, data })
    }
}
