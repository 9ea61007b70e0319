//! Decoding block formats on the host.

use std::ops::Range;

use super::mapped::{Mapped, fp8_values};
use super::number::{Number, convert, room_for};
use super::simd::vectorised;
use crate::base::element::ElementType;
use crate::base::format::{Code, MAX_COLS};
use crate::op::Coded;

/// No code times such a scale, nor a product of two of those, leaves the normal range of f32.
const MODERATE: Range<f64> = 1e-12..1e12;

/// A matrix in a block format that several tasks read at once.
pub(super) struct Decoder<'a> {
    coded: &'a Coded,
    codes: Mapped<'a>,
    scales: Mapped<'a>,
    zero_points: Option<Mapped<'a>>,
    tensor_scale: Option<Mapped<'a>>,
    groups: Option<Mapped<'a>>,
}

impl<'a> Decoder<'a> {
    pub fn new(coded: &'a Coded) -> Self {
        let [zero_points, tensor_scale, groups] =
            [&coded.zero_points, &coded.tensor_scale, &coded.groups].map(|part| part.as_ref().map(Mapped::new));
        let [codes, scales] = [&coded.codes, &coded.scales].map(Mapped::new);
        Self { coded, codes, scales, zero_points, tensor_scale, groups }
    }

    pub fn tensor_scale(&self, entry: u64) -> f64 {
        self.tensor_scale.map_or(1.0, |scales| scales.element(entry, 0, 0).get(0).re)
    }

    /// Some of a row, without the tensor scale. Returns whether its scales are moderate, as an `S` of f32 needs.
    pub fn read<S: Number>(&self, entry: u64, row: u64, cols: Range<u64>, out: &mut [S], room: &mut Vec<f64>) -> bool {
        let Coded { format, first_row, cols: all, .. } = self.coded;
        let (cols, of_blocks) = (all.start + cols.start..all.start + cols.end, (first_row + row) / format.height);
        self.read_codes(entry, row, cols.clone(), out);
        let mut blocks = |blocks: Range<u64>, first_len: u64, width: u64, out: &mut [S]| {
            let count = (blocks.end - blocks.start) as usize;
            let (scales, zeros) = room_for(room, 2 * count).split_at_mut(count);
            self.read_blocks(entry, of_blocks, blocks, scales, zeros);
            vectorised!({
                let (mut rest, mut len) = (out, first_len as usize);
                for (&scale, &zero) in scales.iter().zip(&*zeros) {
                    let (scale, zero, block) = (S::narrow(scale), S::narrow(zero), len.min(rest.len()));
                    let (runs, tail) = rest[..block].as_chunks_mut::<16>();
                    runs.iter_mut().for_each(|run| *run = run.map(|code| (code - zero) * scale));
                    tail.iter_mut().for_each(|code| *code = (*code - zero) * scale);
                    (rest, len) = (&mut rest[block..], width as usize);
                }
                scales.iter().fold(true, |all, scale| all & ((*scale == 0.0) | MODERATE.contains(&scale.abs())))
            })
        };
        let Some(groups) = &self.groups else {
            let width = format.width.unwrap_or(MAX_COLS);
            return blocks(cols.start / width..cols.end.div_ceil(width), width - cols.start % width, width, out);
        };
        let groups = groups.line(0, 0, cols);
        out.chunks_mut(1).enumerate().fold(true, |are_moderate, (i, code)| {
            let group = groups.bits::<i32>(i) as u64;
            are_moderate & blocks(group..group + 1, 1, 1, code)
        })
    }

    /// The scales and zero points of some of a row of blocks.
    fn read_blocks(&self, entry: u64, row: u64, blocks: Range<u64>, scales: &mut [f64], zeros: &mut [f64]) {
        let (format, stored) = (self.coded.format, self.scales.line(entry, row, blocks.clone()));
        if format.has_exponents() {
            let power = |byte: u8| f64::from_bits((u64::from(byte) + 1023 - 127) << 52);
            stored.read_as(scales, |byte| if byte == 255 { f64::NAN } else { power(byte) });
        } else {
            stored.read(scales);
        }
        match &self.zero_points {
            Some(zero_points) => zero_points.line(entry, row, blocks).read(zeros),
            None => zeros.fill(if format.code == Code::Uint4 { 8.0 } else { 0.0 }),
        }
    }

    fn read_codes<S: Number>(&self, entry: u64, row: u64, cols: Range<u64>, out: &mut [S]) {
        let code = self.coded.format.code;
        let bytes = self.codes.line(entry, row, cols.start * code.bits() / 8..(cols.end * code.bits()).div_ceil(8));
        let look_up = |values: &'static [f32; 256]| move |byte: u8| convert(values[usize::from(byte)]);
        let nibbles = || (bytes.stored().expect("a row of codes is contiguous"), cols.start % 2 == 1);
        match code {
            Code::E4M3 => bytes.read_as(out, look_up(fp8_values(ElementType::E4M3))),
            Code::E5M2 => bytes.read_as(out, look_up(fp8_values(ElementType::E5M2))),
            Code::Int8 => bytes.read_as(out, |code: i8| convert(f32::from(code))),
            Code::Uint4 => unpack(nibbles(), out, |code| code as i32 as f32),
            Code::E2M1 => unpack(nibbles(), out, e2m1),
        }
    }
}

/// Fills `out` with the values of 4-bit codes, low half first. The first byte's low half may be skipped.
fn unpack<S: Number>((mut bytes, skips): (&[u8], bool), mut out: &mut [S], value: impl Fn(u32) -> f32) {
    let halves = |byte: u8| [convert(value(u32::from(byte) & 15)), convert(value(u32::from(byte) >> 4))];
    if skips {
        out[0] = halves(bytes[0])[1];
        (bytes, out) = (&bytes[1..], &mut out[1..]);
    }
    let (pairs, last) = out.as_chunks_mut();
    vectorised!(pairs.iter_mut().zip(bytes).for_each(|(pair, &byte)| *pair = halves(byte)));
    if let [last] = last {
        *last = halves(bytes[pairs.len()])[0];
    }
}

/// By arithmetic, since a table would not be vectorised.
#[inline(always)]
fn e2m1(code: u32) -> f32 {
    let (sign, magnitude, half) = ((code & 8) << 28, code & 7, 0.5f32.to_bits());
    f32::from_bits(sign | if magnitude < 2 { magnitude * half } else { half + (magnitude << 22) })
}

#[test]
fn e2m1_codes_have_their_values() {
    let magnitudes = [0.0f32, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0];
    let wanted = magnitudes.into_iter().chain(magnitudes.map(|magnitude| -magnitude));
    assert!((0..16).map(e2m1).map(f32::to_bits).eq(wanted.map(f32::to_bits)));
}
