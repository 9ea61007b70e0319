//! Matrices in a block format on the host, with a decoding of their own.

use fastrand::Rng;

use super::sample::{Grid, Sample, Values};
use crate::base::element::sealed::Convert;
use crate::base::element::with_element;
use crate::{BlockFormat, Blocked, DynBuffer, Element, ElementType, Queue, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Codes {
    E4M3,
    E5M2,
    E2M1,
    Signed8,
    Unsigned4,
}

impl Codes {
    pub fn bits(self) -> u64 {
        if matches!(self, Self::E2M1 | Self::Unsigned4) { 4 } else { 8 }
    }

    pub fn value(self, code: u8) -> f64 {
        let float = |exponent_bits: u8, mantissa_bits: u8| {
            let (exponent, mantissa) =
                (code >> mantissa_bits & ((1 << exponent_bits) - 1), code & ((1 << mantissa_bits) - 1));
            let fraction = f64::from(mantissa) / f64::from(1 << mantissa_bits) + f64::from(exponent.min(1));
            let sign = if code >> (exponent_bits + mantissa_bits) & 1 == 1 { -1.0 } else { 1.0 };
            sign * fraction * 2f64.powi(i32::from(exponent.max(1)) + 1 - (1 << (exponent_bits - 1)))
        };
        match (self, code & 0x7f) {
            (Self::E4M3, 0x7f) | (Self::E5M2, 0x7d..) => f64::NAN,
            (Self::E5M2, 0x7c) => float(5, 2) * f64::INFINITY,
            (Self::E4M3, _) => float(4, 3),
            (Self::E5M2, _) => float(5, 2),
            (Self::E2M1, _) => float(2, 1),
            (Self::Signed8, _) => code.cast_signed().into(),
            (Self::Unsigned4, _) => code.into(),
        }
    }
}

/// What the manual says of a format.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Blocks {
    pub codes: Codes,
    /// The rows and columns that share a scale.
    pub height: u64,
    pub width: u64,
    /// Of the scales, where the format allows only one. `u8` is for exponents.
    pub scale_type: Option<ElementType>,
}

impl Blocks {
    pub fn of(format: BlockFormat) -> Self {
        let name = format.to_string();
        let grouped = name.rsplit_once("-g").and_then(|(name, width)| Some((name, width.parse().ok()?)));
        let (codes, height, width, scale_type) = match grouped.map_or(name.trim_end_matches("-up"), |it| it.0) {
            "mxfp8" => (Codes::E4M3, 1, 32, Some(ElementType::U8)),
            "mxfp8-e5m2" => (Codes::E5M2, 1, 32, Some(ElementType::U8)),
            "mxfp4" => (Codes::E2M1, 1, 32, Some(ElementType::U8)),
            "nvfp4" => (Codes::E2M1, 1, 16, Some(ElementType::E4M3)),
            "e4m3-blocks" => (Codes::E4M3, 128, 128, None),
            "e4m3-groups" => (Codes::E4M3, 1, 128, None),
            "int8" => (Codes::Signed8, 1, u64::MAX, None),
            "int4" => (Codes::Unsigned4, 1, 128, None),
            "q4_0" => (Codes::Unsigned4, 1, 32, None),
            "q8_0" => (Codes::Signed8, 1, 32, None),
            other => unreachable!("the suite does not know {other}"),
        };
        Self { codes, height, width: grouped.map_or(width, |it| it.1), scale_type }
    }
}

/// Every part goes entry by entry and row by row.
#[derive(Clone, Debug)]
pub(crate) struct Quantized {
    pub format: BlockFormat,
    /// The entries, rows and columns.
    pub sizes: [u64; 3],
    /// One for each element, also where two share a byte on the device.
    pub codes: Vec<u8>,
    pub scale_type: ElementType,
    /// What each stands for, also where it is stored as an exponent.
    pub scales: Vec<f64>,
    pub zero_points: Option<Vec<u8>>,
    /// One for each entry.
    pub tensor_scales: Option<Vec<f32>>,
}

impl Quantized {
    /// With `Values::Integers`, every element is a small integer times a power of two near 1. Scales are of `scale_type` where
    /// the format leaves a choice, and there are zero points and tensor scales if it is `whole` and the format can have them.
    pub fn new(
        format: BlockFormat,
        sizes @ [count, rows, cols]: [u64; 3],
        scale_type: ElementType,
        whole: bool,
        values: Values,
        rng: &mut Rng,
    ) -> Self {
        let (blocks, is_exact) = (Blocks::of(format), values == Values::Integers);
        let len =
            count * rows.div_ceil(blocks.height) * cols.div_ceil(blocks.width).max(u64::from(blocks.width == u64::MAX));
        let scale_type = blocks.scale_type.unwrap_or(scale_type);
        let mut factor = |ty: ElementType| match ty {
            _ if is_exact => 2f64.powi(rng.i32(-1..=1)),
            ElementType::U8 => 2f64.powi(rng.i32(-7..=-4)),
            _ => ty.round((0.02 + 0.1 * rng.f64()).into()).re,
        };
        let scales = Vec::from_iter((0..len).map(|_| factor(scale_type)));
        let tensor_scales = (whole && format == BlockFormat::NVFP4)
            .then(|| Vec::from_iter((0..count).map(|_| factor(ElementType::F32) as f32)));
        let zero_points = match blocks.codes {
            Codes::Unsigned4 if whole => Some(Vec::from_iter((0..len).map(|_| rng.u8(..=16)))),
            Codes::Signed8 if whole => Some(Vec::from_iter((0..len).map(|_| rng.i8(-9..9).cast_unsigned()))),
            _ => None,
        };
        let is_allowed = |&code: &u8| {
            let value = blocks.codes.value(code);
            if is_exact { value.fract() == 0.0 && value.abs() < 16.0 } else { value.abs() < 129.0 }
        };
        let allowed = Vec::from_iter((0..=u8::MAX >> (8 - blocks.codes.bits())).filter(is_allowed));
        let codes = Vec::from_iter((0..count * rows * cols).map(|_| allowed[rng.usize(..allowed.len())]));
        Self { format, sizes, codes, scale_type, scales, zero_points, tensor_scales }
    }

    /// Its elements, packed.
    pub fn decoded<T: Element>(&self) -> Sample<T> {
        let (Blocks { codes, height, width, .. }, [count, rows, cols]) = (Blocks::of(self.format), self.sizes);
        Sample::from_fn(Grid::packed(count, rows, cols), |entry, row, col| {
            let block = ((entry * rows.div_ceil(height) + row / height) * cols.div_ceil(width) + col / width) as usize;
            let usual = if codes == Codes::Unsigned4 { 8.0 } else { 0.0 };
            let zero = self.zero_points.as_ref().map_or(usual, |all| codes.value(all[block]));
            let whole = self.tensor_scales.as_ref().map_or(1.0, |all| all[entry as usize]);
            (codes.value(self.codes[((entry * rows + row) * cols + col) as usize]) - zero)
                * self.scales[block]
                * f64::from(whole)
        })
    }

    pub fn upload(&self, q: &Queue) -> Result<Blocked> {
        let each = 8 / Blocks::of(self.format).codes.bits() as usize;
        let rows = self.codes.chunks(self.sizes[2].max(1) as usize);
        // The unused half of a row's last byte must not count.
        let pack = |codes: &[u8]| codes[0] | if each == 2 { codes.get(1).unwrap_or(&7) << 4 } else { 0 };
        let codes = q.upload(&Vec::from_iter(rows.flat_map(|row| row.chunks(each).map(pack))))?;
        let exponent = |scale: &f64| if scale.is_nan() { 255 } else { (scale.log2() + 127.0) as u8 };
        let scales: DynBuffer = match self.scale_type {
            ElementType::U8 => q.upload(&Vec::from_iter(self.scales.iter().map(exponent)))?.into(),
            ty => {
                with_element!(ty, T in f32 => q.upload(&Vec::from_iter(self.scales.iter().map(|&it| T::narrow(it))))?.into())
            }
        };
        let mut blocked = Blocked::from_parts(self.format, &self.sizes, codes, scales)?;
        if let Some(zero_points) = &self.zero_points {
            blocked = blocked.with_zero_points(q.upload(zero_points)?)?;
        }
        self.tensor_scales.iter().try_fold(blocked, |blocked, scales| blocked.with_tensor_scale(q.upload(scales)?))
    }
}
