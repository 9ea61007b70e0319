//! Judges a quantized matrix: each scale and code must be the one that the manual's rules give, and the whole must decode to
//! something near its input. Roundings are searches among a type's values.

use crate::ElementType::{self, E4M3, F16, F32, U8};
use crate::tools::suite::checked::{Checked, ensure};
use crate::tools::suite::inputs::quantized::{Blocks, Codes, Quantized};
use crate::tools::suite::inputs::sample::Wide;
use crate::{BlockFormat, f16};

/// The largest magnitude that an f32 scale is made for.
const MAX_AMAX: f64 = f32::MAX as f64 - 15.0 * (1u128 << 104) as f64;

/// The non-negative values of a type, which rise with their codes up to the `last`.
struct Ladder<F> {
    value: F,
    last: u32,
}

impl<F: Fn(u32) -> f64> Ladder<F> {
    /// The first code whose value is at least `x`, or else the last.
    fn above(&self, x: f64) -> u32 {
        let (mut low, mut high) = (0, self.last);
        while low < high {
            let middle = low.midpoint(high);
            (low, high) = if (self.value)(middle) < x { (middle + 1, high) } else { (low, middle) };
        }
        low
    }

    /// Ties go to the even code.
    fn nearest(&self, x: f64) -> u32 {
        let high = self.above(x);
        let tie = (self.value)(high.saturating_sub(1)).midpoint((self.value)(high));
        if x < tie || (x == tie && high % 2 == 1) { high - 1 } else { high }
    }
}

/// The positive scale of this type for `wanted`. If it is `generous`, a subnormal is rounded up.
fn stored(ty: ElementType, wanted: f64, generous: bool) -> f64 {
    let (value, normal, last): (fn(u32) -> f64, _, _) = match ty {
        E4M3 => (|code| Codes::E4M3.value(code as u8), 8, 0x7e),
        F16 => (|code| f16::from_bits(code as u16).to_f64(), 0x400, 0x7bff),
        _ => (|code| f32::from_bits(code).into(), 0x80_0000, f32::MAX.to_bits()),
    };
    let ladder = Ladder { value, last };
    value(if generous && wanted < value(normal) { ladder.above(wanted) } else { ladder.nearest(wanted) }.max(1))
}

/// The power of two at or below a magnitude.
fn binade(x: f64) -> f64 {
    f64::from_bits(x.to_bits() & 0x7ff << 52)
}

/// As an f32 would be rounded, if its exponent had no limits.
fn to_24_bits(x: f64) -> f64 {
    if x == 0.0 { x } else { f64::from((x / binade(x)) as f32) * binade(x) }
}

/// What one block should be stored as.
struct Block {
    scale: f64,
    zero: u8,
    codes: Vec<u8>,
}

fn largest_code(codes: Codes) -> u8 {
    match codes {
        Codes::E4M3 => 0x7e,
        Codes::E5M2 => 0x7b,
        Codes::E2M1 => 7,
        Codes::Signed8 => 127,
        Codes::Unsigned4 => 15,
    }
}

/// The nearest code to `ratio` whose magnitude's code is at most `last`.
fn signed_code(codes: Codes, ratio: f64, last: u8) -> u8 {
    let size = Ladder { value: |code| codes.value(code as u8), last: last.into() }.nearest(ratio.abs()) as u8;
    match codes {
        _ if ratio.is_sign_positive() => size,
        Codes::Signed8 => size.wrapping_neg(),
        _ => size + (1 << (codes.bits() - 1)),
    }
}

fn scale_type(format: BlockFormat) -> ElementType {
    let Blocks { codes, scale_type, .. } = Blocks::of(format);
    scale_type.unwrap_or(if codes == Codes::Unsigned4 || format == BlockFormat::Q8_0 { F16 } else { F32 })
}

fn amax_of(values: &[f64]) -> f64 {
    values.iter().filter(|x| x.is_finite()).fold(0.0, |amax, x| x.abs().max(amax))
}

fn mx(format: BlockFormat, values: &[f64]) -> Block {
    let (codes, amax) = (Blocks::of(format).codes, amax_of(values));
    let top = codes.value(largest_code(codes));
    let mut scale = (binade(amax) / binade(top)).max(0.5f64.powi(127));
    if format.rounding_up().is_ok_and(|up| up == format) && amax > top * scale {
        scale *= 2.0;
    }
    let last = (0..=largest_code(codes)).rfind(|&code| codes.value(code) * scale <= f32::MAX.into()).unwrap_or(0);
    Block { scale, zero: 0, codes: values.iter().map(|x| signed_code(codes, x / scale, last)).collect() }
}

fn symmetric(codes: Codes, ty: ElementType, values: &[f64], whole: f64) -> Block {
    let (amax, last) = (amax_of(values).min(MAX_AMAX), largest_code(codes));
    let wanted = to_24_bits(amax / to_24_bits(codes.value(last) * whole));
    let scale = if amax == 0.0 { 1.0 } else { stored(ty, wanted, ty == F32) };
    let code = |x: &f64| signed_code(codes, to_24_bits(x / to_24_bits(scale * whole)), last);
    Block { scale, zero: 0, codes: values.iter().map(code).collect() }
}

fn int4(values: &[f64]) -> Block {
    let reach = 15.0 * 65504.0;
    let (low, high) = values.iter().fold((0.0f64, 0.0f64), |(low, high), &x| (low.min(x), high.max(x)));
    let (low, high) = (low.max(-reach), high.min(reach));
    let wanted = to_24_bits(to_24_bits(high - low) / 15.0);
    let scale = if wanted == 0.0 { 1.0 } else { stored(F16, wanted, true) };
    let zero = to_24_bits(-low / if wanted >= 65520.0 { wanted } else { scale }).round_ties_even().min(15.0);
    let code = |x: &f64| (to_24_bits(x / scale).round_ties_even() + zero).clamp(0.0, 15.0) as u8;
    Block { scale, zero: zero as u8, codes: values.iter().map(code).collect() }
}

fn gguf(codes: Codes, values: &[f64]) -> Block {
    let amax = amax_of(values);
    let first = values.iter().find(|x| x.abs() == amax && amax > 0.0).copied().unwrap_or(0.0);
    let wanted = to_24_bits(if codes == Codes::Signed8 { amax / 127.0 } else { first / -8.0 });
    let scale = if amax == 0.0 { wanted } else { stored(F16, wanted.abs(), false).copysign(wanted) };
    let fits = wanted.abs() > 0.5f64.powi(25) && wanted.abs() < 65520.0;
    let inverse = if amax == 0.0 { 0.0 } else { to_24_bits(1.0 / if fits { wanted } else { scale }) };
    let code = |x: &f64| match (codes, to_24_bits(x * inverse)) {
        (Codes::Signed8, ratio) => (ratio.round().clamp(-127.0, 127.0) as i8).cast_unsigned(),
        (_, ratio) => to_24_bits(ratio + 8.5).clamp(0.0, 15.0) as u8,
    };
    Block { scale, zero: 0, codes: values.iter().map(code).collect() }
}

fn block(format: BlockFormat, values: &[f64], whole: f64) -> Block {
    match (Blocks::of(format).codes, scale_type(format)) {
        _ if values.iter().any(|x| !x.is_finite()) => Block { scale: f64::NAN, zero: 0, codes: vec![0; values.len()] },
        (_, U8) => mx(format, values),
        (codes, _) if [BlockFormat::Q4_0, BlockFormat::Q8_0].contains(&format) => gguf(codes, values),
        (Codes::Unsigned4, _) => int4(values),
        (codes, ty) => symmetric(codes, ty, values, whole),
    }
}

/// The places in each block, in the order of the scales.
fn places(format: BlockFormat, [count, rows, cols]: [u64; 3]) -> impl Iterator<Item = Vec<[u64; 3]>> {
    let Blocks { height, width, .. } = Blocks::of(format);
    let starts =
        |len: u64, step: u64| (0..len.div_ceil(step)).map(move |i| i * step..len.min((i * step).saturating_add(step)));
    let strips = (0..count).flat_map(move |entry| starts(rows, height).map(move |rows| (entry, rows)));
    strips.flat_map(move |(entry, rows)| {
        starts(cols, width)
            .map(move |cols| rows.clone().flat_map(|i| cols.clone().map(move |j| [entry, i, j])).collect())
    })
}

fn values_at(x: &Wide, places: &[[u64; 3]]) -> Vec<f64> {
    places.iter().map(|&[entry, row, col]| x.get(entry, row, col).re).collect()
}

/// A non-empty `x` by the manual's rules.
fn quantized(x: &Wide, format: BlockFormat) -> Quantized {
    let sizes @ [count, rows, cols] = x.grid.sizes;
    let tensor_scales = (format == BlockFormat::NVFP4).then(|| {
        let mut amaxes = vec![0.0f64; count as usize];
        x.grid.for_each(|e, i, j| amaxes[e as usize] = amax_of(&[amaxes[e as usize], x.get(e, i, j).re]));
        let scale =
            |amax: f64| if amax == 0.0 { 1.0 } else { stored(F32, to_24_bits(amax.min(MAX_AMAX) / 2688.0), true) };
        Vec::from_iter(amaxes.into_iter().map(|amax| scale(amax) as f32))
    });
    let (mut codes, mut scales, mut zeros) = (vec![0; (count * rows * cols) as usize], Vec::new(), Vec::new());
    for places in places(format, sizes) {
        let whole = tensor_scales.as_ref().map_or(1.0, |all| all[places[0][0] as usize]);
        let block = block(format, &values_at(x, &places), whole.into());
        for ([entry, row, col], code) in places.into_iter().zip(block.codes) {
            codes[((entry * rows + row) * cols + col) as usize] = code;
        }
        scales.push(block.scale);
        zeros.push(block.zero);
    }
    let zero_points = (Blocks::of(format).codes == Codes::Unsigned4 && format != BlockFormat::Q4_0).then_some(zeros);
    Quantized { format, sizes, codes, scale_type: scale_type(format), scales, zero_points, tensor_scales }
}

/// What holds whatever the rules are: a finite block decodes to finite values, which are near it where its scale can reach.
fn judge_decoded(x: &Wide, got: &Quantized) -> Checked {
    let (decoded, codes) = (got.decoded(), Blocks::of(got.format).codes);
    // As a fraction of amax. MX's codes may saturate from just below the next power of two.
    let error = match codes {
        Codes::E2M1 => 0.25,
        Codes::E4M3 | Codes::E5M2 | Codes::Unsigned4 => 0.126,
        Codes::Signed8 => 0.005,
    };
    for places in places(got.format, got.sizes) {
        let (given, back) = (values_at(x, &places), values_at(&decoded, &places));
        let (amax, is_finite) = (amax_of(&given), given.iter().all(|x| x.is_finite()));
        let whole = got.tensor_scales.as_ref().map_or(0.0, |all| all[places[0][0] as usize].into());
        // The largest magnitude that is reached, and what the least scale's steps add to the error.
        let (reach, grain) = match got.scale_type {
            U8 => (f64::INFINITY, 0.5f64.powi(129)),
            E4M3 => (f64::INFINITY, whole * 0.5f64.powi(7)),
            F16 => (7.0 * 65504.0, 0.5f64.powi(18)),
            _ => (f64::INFINITY, 0.5f64.powi(149)),
        };
        for ((x, y), place) in given.into_iter().zip(back).zip(places) {
            let is_near = amax > reach || (x - y).abs() <= error * amax + if amax == 0.0 { 0.0 } else { grain };
            let is_right = if is_finite { is_near && (y as f32).is_finite() } else { y.is_nan() };
            ensure!(is_right, "element {place:?} is {x:e} and decodes to {y:e}, where the block's amax is {amax:e}");
        }
    }
    Ok(())
}

/// Passes if `got` is a non-empty `x` in its format.
pub(crate) fn judge_quantized(x: &Wide, got: &Quantized) -> Checked {
    let (wanted, [_, rows, cols]) = (quantized(x, got.format), x.grid.sizes);
    let outline = |it: &Quantized| (it.sizes, it.scale_type, it.codes.len(), it.scales.len(), it.tensor_scales.clone());
    let (found, due) = (outline(got), outline(&wanted));
    ensure!(found == due, "the sizes, the scales' type and the tensor scales are {found:?}, expected {due:?}");
    for (at, (got, wanted)) in got.scales.iter().zip(&wanted.scales).enumerate() {
        let is_right = got.to_bits() == wanted.to_bits() || (got.is_nan() && wanted.is_nan());
        ensure!(is_right, "scale {at} is {got:e}, expected {wanted:e}");
    }
    let zeros = |it: &Quantized, at: usize| it.zero_points.as_ref().and_then(|all| all.get(at).copied());
    for (at, got, wanted) in (0..wanted.scales.len()).map(|at| (at, zeros(got, at), zeros(&wanted, at))) {
        ensure!(got == wanted, "zero point {at} is {got:?}, expected {wanted:?}");
    }
    for (at, (got, wanted)) in (0..).zip(got.codes.iter().zip(&wanted.codes)) {
        let (entry, row, col) = (at / (rows * cols), at / cols % rows, at % cols);
        let given = x.get(entry, row, col).re;
        ensure!(
            got == wanted,
            "entry {entry}, element ({row}, {col}) is {given:e}: code {got:#x}, expected {wanted:#x}"
        );
    }
    judge_decoded(x, got)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tools::suite::inputs::sample::{Grid, Values};

    fn sample(size: f64) -> Wide {
        Wide::of(F32, Grid::packed(2, 3, 160), Values::Random, &mut fastrand::Rng::with_seed(1))
            .map(|x| F32.round(x * size))
    }

    #[test]
    fn a_wrong_code_scale_zero_point_or_tensor_scale_is_rejected() {
        let faults: [fn(&mut Quantized) -> Option<()>; 6] = [
            |it| it.codes.last_mut().map(|code| *code ^= 1),
            |it| it.codes.get_mut(..).map(|codes| codes.fill(0)),
            |it| it.scales.last_mut().map(|scale| *scale = (*scale as f32).next_up().into()),
            |it| it.scales.first_mut().map(|scale| *scale = f64::NAN),
            |it| it.zero_points.as_mut().map(|all| all[1] ^= 1),
            |it| it.tensor_scales.as_mut().map(|all| all[1] = all[1].recip()),
        ];
        for (x, (name, format)) in BlockFormat::NAMED.map(|named| (sample(1.0), named)) {
            let right = quantized(&x, format);
            judge_quantized(&x, &right).unwrap();
            for (i, fault) in faults.iter().enumerate() {
                let mut wrong = right.clone();
                assert!(fault(&mut wrong).is_none() || judge_quantized(&x, &wrong).is_err(), "{name}, fault {i}");
            }
        }
    }

    #[test]
    fn the_other_mx_rule_is_rejected() {
        let (x, up) = (sample(1.0), BlockFormat::MXFP4.rounding_up().unwrap());
        assert!(judge_quantized(&x, &Quantized { format: up, ..quantized(&x, BlockFormat::MXFP4) }).is_err());
    }

    #[test]
    fn a_scale_that_overflowed_or_underflowed_is_rejected_without_the_rules() {
        for (size, format, scale) in [(3e38, BlockFormat::Q8_0, f64::INFINITY), (1e-43, BlockFormat::INT8, 0.0)] {
            let (x, right) = (sample(size), quantized(&sample(size), format));
            judge_decoded(&x, &right).unwrap();
            assert!(judge_decoded(&x, &Quantized { scales: vec![scale; right.scales.len()], ..right }).is_err());
        }
    }
}
