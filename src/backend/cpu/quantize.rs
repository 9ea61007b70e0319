//! Encoding block formats on the host. Steps are rounded as f32's are, but in f64, whose range none of them leaves.

use parking_lot::Mutex;

use super::effort::SCALAR;
use super::mapped::Mapped;
use super::number::room_for;
use super::tiles::{Place, Tiles, len};
use super::{Reference, threads};
use crate::base::element::ElementType::{self, E4M3, F16, F32};
use crate::base::format::{Code, Scaling};
use crate::op::{Encoded, Levels, MAX_AMAX, Quantize};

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
}

/// The parts of an [`Encoded`], which several tasks write at once.
struct Output<'a> {
    encoded: &'a Encoded,
    codes: Mapped<'a>,
    scales: Mapped<'a>,
    extra: Option<Mapped<'a>>,
}

impl Output<'_> {
    /// Writes one block.
    ///
    /// # Safety
    /// No other task has that block.
    unsafe fn write(&self, values: &[f64], whole: f64, Place { entry, rows, cols }: Place) {
        let (Self { encoded, .. }, format) = (self, self.encoded.format);
        let choice = values.iter().all(|x| x.is_finite()).then(|| encoded.choose(values, whole));
        let (scale, zero) = choice.as_ref().map_or((f64::NAN, 0.0), |it| (it.scale, it.zero));
        let (row, col) = (rows.start / format.height, format.width.map_or(0, |width| cols.start / width));
        let code = |&x: &f64| choice.as_ref().map_or(0, |choice| encoded.code(x, choice));
        let (bits, scales) = (format.code.bits(), self.scales.element(entry, row, col));
        // SAFETY: a block has its own scale and zero point, and whole bytes of codes. Only an entry's first block writes
        // its tensor scale.
        unsafe {
            if format.has_exponents() {
                scales.write_as(&[scale], |scale| if scale.is_nan() { 0xff } else { scale as u8 });
            } else {
                scales.write(&[scale]);
            }
            match &self.extra {
                Some(zero_points) if format.scaling == Scaling::Range => {
                    zero_points.element(entry, row, col).write_as(&[zero], |zero| zero as u8);
                }
                Some(tensor_scales) if (row, col) == (0, 0) => tensor_scales.element(entry, 0, 0).write(&[whole]),
                _ => {}
            }
            for (row, line) in rows.zip(values.chunks(len(&cols))) {
                let bytes = self.codes.line(entry, row, cols.start * bits / 8..(cols.end * bits).div_ceil(8));
                let sharing = Vec::from_iter(line.chunks(8 / bits as usize));
                bytes.write_as(&sharing, |values| values.iter().rev().fold(0u8, |byte, x| byte << 4 | code(x)));
            }
        }
    }
}

impl Reference for Quantize {
    fn run(&self) {
        let (x, largest) = (Mapped::new(&self.x), self.largest.as_ref().map(Mapped::new));
        let output = self.encoded.as_ref().map(|encoded| {
            let [codes, scales] = [&encoded.codes, &encoded.scales].map(Mapped::new);
            Output { encoded, codes, scales, extra: encoded.extra.as_ref().map(Mapped::new) }
        });
        let tiles = match output {
            Some(_) => Tiles::new(x.shape.sizes(), self.block()),
            None => Tiles::of_lines(x.shape.sizes(), None),
        };
        let raising = Mutex::new(());
        threads::share(tiles.count(), tiles.effort() * SCALAR, &|numbers| {
            let mut buffer = Vec::<f64>::new();
            for place in numbers.map(|number| tiles.get(number)) {
                let values = room_for(&mut buffer, len(&place.rows) * len(&place.cols));
                for (row, line) in place.rows.clone().zip(values.chunks_mut(len(&place.cols))) {
                    x.line(place.entry, row, place.cols.clone()).read(line);
                }
                let largest = largest.map(|all| all.element(place.entry, 0, 0));
                if let Some(output) = &output {
                    // SAFETY: tasks have different tiles, and each is one block.
                    unsafe { output.write(values, largest.map_or(1.0, |amax| tensor_scale(amax.get(0).re)), place) }
                } else if let Some(largest) = largest {
                    let amax = values.iter().filter(|x| x.is_finite()).fold(0.0, |amax, x| x.abs().max(amax));
                    let _alone = raising.lock();
                    // SAFETY: in this pass it is only used under the lock.
                    unsafe { largest.write(&[largest.get(0).re.max(amax)]) }
                }
            }
        });
    }
}
