//! Encoding block formats on the host. Steps are rounded as f32's are, but in f64, whose range none of them leaves.

use super::{Reference, cast_mut, exclusive, load, store};
use crate::base::element::ElementType::{self, E4M3, F16, F32};
use crate::base::format::{Code, Scaling};
use crate::op::blocks::blocks;
use crate::op::{Encoded, Levels, MAX_AMAX, Operand, Quantize};

/// The distance between the floats around `x` that have this mantissa and least normal exponent.
fn spacing(x: f64, mantissa: i32, least: i32) -> f64 {
    libm::ldexp(1.0, libm::ilogb(x).max(least) - mantissa)
}

/// To the 24 bits of an f32.
fn single(x: f64) -> f64 {
    let unit = spacing(x, 23, -900);
    (x / unit).round_ties_even() * unit
}

/// To the nearest even value of a type that has no largest one. If it is `generous`, a subnormal is rounded up.
fn rounded(wanted: f64, ty: ElementType, generous: bool) -> f64 {
    let unit = spacing(wanted, precision(ty).0, precision(ty).1);
    let is_subnormal = libm::ilogb(wanted) < precision(ty).1;
    unit * if generous && is_subnormal { (wanted / unit).ceil() } else { (wanted / unit).round_ties_even() }
}

/// The mantissa's bits and the least normal exponent.
fn precision(ty: ElementType) -> (i32, i32) {
    match ty {
        E4M3 => (3, -6),
        F16 => (10, -14),
        _ => (23, -126),
    }
}

fn capped(amax: f64) -> f64 {
    amax.min(f32::from_bits(MAX_AMAX).into())
}

fn tensor_scale(amax: f64) -> f64 {
    if amax == 0.0 { 1.0 } else { rounded(single(capped(amax) / (6.0 * 448.0)), F32, true) }
}

/// What a block stores, and how its values become codes.
struct Choice {
    /// For MX, the byte.
    scale: f64,
    zero: f64,
    divisor: f64,
    /// The largest magnitude that a code may stand for.
    ceiling: f64,
}

impl Encoded {
    /// For finite values. `whole` is the tensor scale, or 1.
    fn choose(&self, values: &[f64], whole: f64) -> Choice {
        let (Levels { mantissa, top, .. }, scaling, ty) = (self.levels(), self.format.scaling, self.scales.ty);
        let peak = values.iter().fold(0.0f64, |peak, &x| if x.abs() > peak.abs() { x } else { peak });
        let (amax, top) = (peak.abs(), f64::from(top));
        if self.format.has_exponents() {
            let mut exponent = libm::ilogb(amax).saturating_sub(libm::ilogb(top)).max(-127);
            exponent += i32::from(scaling == Scaling::PowerOfTwoRoundedUp && amax > libm::ldexp(top, exponent));
            let finite = libm::ldexp(1.0 - libm::ldexp(0.5, -mantissa), 128 - exponent);
            let divisor = libm::ldexp(1.0, exponent);
            return Choice { scale: (exponent + 127).into(), zero: 0.0, divisor, ceiling: top.min(finite) };
        }
        let reach = |sign: f64| values.iter().fold(0.0, |end, x| (sign * x).max(end)).min(top * ty.largest());
        let span = if scaling == Scaling::Range { single(reach(1.0) + reach(-1.0)) } else { capped(amax) };
        let wanted = single(span / single(top * whole));
        let nearest = rounded(wanted, ty, matches!(scaling, Scaling::Largest | Scaling::Range));
        let scale = nearest.clamp(spacing(0.0, precision(ty).0, precision(ty).1), ty.largest());
        let mut choice = Choice { scale, zero: 0.0, divisor: single(scale * whole), ceiling: top };
        if amax == 0.0 {
            choice.scale = if scaling == Scaling::Gguf { 0.0 } else { 1.0 };
        }
        if scaling == Scaling::Range {
            choice.zero = single(reach(-1.0) / if nearest > scale { wanted } else { scale }).min(top).round_ties_even();
        }
        if scaling == Scaling::Gguf {
            let sign = if self.format.code == Code::Uint4 && peak >= 0.0 { -1.0 } else { 1.0 };
            choice.scale *= sign;
            choice.divisor = sign * if nearest == scale { wanted } else { scale };
        }
        choice
    }

    fn code(&self, x: f64, &Choice { zero, divisor, ceiling, .. }: &Choice) -> u8 {
        let is_gguf = self.format.scaling == Scaling::Gguf;
        let ratio = single(if is_gguf { x * single(1.0 / divisor) } else { x / divisor }).clamp(-ceiling, ceiling);
        match self.format.code {
            Code::Uint4 if is_gguf => (single(ratio + 8.5) as u8).min(15),
            Code::Uint4 => ((ratio.round_ties_even() + zero) as u8).min(15),
            Code::Int8 => (if is_gguf { ratio.round() } else { ratio.round_ties_even() } as i8).cast_unsigned(),
            code => {
                let Levels { mantissa, least, .. } = self.levels();
                let steps = (ratio.abs() / spacing(ratio, mantissa, least)).round_ties_even() as u8;
                let binades = (libm::ilogb(ratio).max(least) - least) as u8;
                (steps + (binades << mantissa)) | u8::from(ratio.is_sign_negative()) << (code.bits() - 1)
            }
        }
    }

    /// Writes one block, which is `width` values wide and has this corner.
    fn write(&self, values: &[f64], whole: f64, width: usize, [entry, row, col]: [u64; 3]) {
        let choice = values.iter().all(|x| x.is_finite()).then(|| self.choose(values, whole));
        let place = [entry, row / self.format.height, self.format.width.map_or(0, |width| col / width)];
        let (scale, zero) = choice.as_ref().map_or((f64::NAN, 0.0), |it| (it.scale, it.zero));
        if self.format.has_exponents() {
            store_byte(&self.scales, place, if scale.is_nan() { 0xff } else { scale as u8 });
        } else {
            store(&element(&self.scales, place), &[scale.into()]);
        }
        match &self.extra {
            Some(zero_points) if self.format.scaling == Scaling::Range => store_byte(zero_points, place, zero as u8),
            Some(tensor_scales) => store(&tensor_scales.entries(entry..entry + 1), &[whole.into()]),
            None => {}
        }
        let (mut block, bits) = (exclusive(&self.codes.memory), self.format.code.bits());
        for (row, line) in (row..).zip(values.chunks(width)) {
            let bytes = &mut cast_mut::<u8>(&mut block)[self.codes.shape.at(entry, row, col * bits / 8) as usize..];
            for (byte, values) in bytes.iter_mut().zip(line.chunks(8 / bits as usize)) {
                let code = |&x| choice.as_ref().map_or(0, |choice| self.code(x, choice));
                *byte = values.iter().rev().fold(0, |byte, x| byte << 4 | code(x));
            }
        }
    }
}

fn element(part: &Operand, place: [u64; 3]) -> Operand {
    part.part(place.map(|at| at..at + 1))
}

fn store_byte(part: &Operand, [entry, row, col]: [u64; 3], byte: u8) {
    cast_mut(&mut exclusive(&part.memory))[part.shape.at(entry, row, col) as usize] = byte;
}

impl Reference for Quantize {
    fn run(&self) {
        let (Self { x, largest, encoded }, [height, width]) = (self, self.block());
        for block in blocks(x.shape.sizes(), [1, height, width]) {
            let (corner, part) = (block.each_ref().map(|range| range.start), x.part(block));
            let values = Vec::from_iter(load(&part).into_iter().map(|value| value.re));
            let largest = largest.as_ref().map(|all| element(all, [corner[0], 0, 0]));
            let amax = largest.as_ref().map(|it| load(it)[0].re);
            if let Some(encoded) = encoded {
                encoded.write(&values, amax.map_or(1.0, tensor_scale), part.shape.cols.len as usize, corner);
            } else if let Some((largest, amax)) = largest.zip(amax) {
                let amax = values.iter().filter(|x| x.is_finite()).fold(amax, |amax, x| amax.max(x.abs()));
                store(&largest, &[amax.into()]);
            }
        }
    }
}
