//! Operands that several threads read and write at once, a line at a time.
//!
//! A buffer's lock would let only one thread write. It is not needed while a call runs, since the call holds the
//! device's turn. Within an op, routines have checked that an output's elements are distinct, and that an input either
//! shares none with an output or has each in the same place. So tasks that take different places never meet.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::LazyLock;

use bytemuck::Pod;
use half::{bf16, f16};
use num_complex::Complex64;

use super::exclusive;
use super::number::{convert, room_for};
use super::simd::vectorised;
use crate::base::element::sealed::Convert;
use crate::base::element::{Element, ElementType, Field, with_element};
use crate::base::shape::Shape;
use crate::op::{Factor, Operand, TABLE_WIDTH};

/// An operand and its address. Its op must hold no lock on the buffer while it makes or uses one.
#[derive(Clone, Copy)]
pub(super) struct Mapped<'a> {
    base: *mut u8,
    pub ty: ElementType,
    pub shape: Shape,
    conj: bool,
    operand: PhantomData<&'a Operand>,
}

// SAFETY: the borrowed operand keeps the buffer alive, and every write is an unsafe call that rules out a race.
unsafe impl Sync for Mapped<'_> {}

impl<'a> Mapped<'a> {
    pub fn new(operand: &'a Operand) -> Self {
        assert!(operand.byte_span().end <= operand.memory.bytes());
        let base = exclusive(&operand.memory).as_mut_ptr().cast();
        Self { base, ty: operand.ty, shape: operand.shape, conj: operand.conj, operand: PhantomData }
    }

    pub fn transposed(self) -> Self {
        Self { shape: self.shape.transposed(), ..self }
    }

    /// Whether the two may have an element in common.
    pub fn meets(&self, other: &Self) -> bool {
        let bytes = |it: &Self| [it.shape.span().start, it.shape.span().end].map(|at| at * it.ty.size());
        self.base == other.base && bytes(self)[0] < bytes(other)[1] && bytes(other)[0] < bytes(self)[1]
    }

    /// Some of a row, and not none of it.
    #[inline]
    pub fn line(&self, entry: u64, row: u64, cols: Range<u64>) -> Line<'a> {
        let [count, m, n] = self.shape.sizes();
        assert!(entry < count && row < m && cols.start < cols.end && cols.end <= n);
        Line {
            first: self.base.wrapping_add((self.shape.at(entry, row, cols.start) * self.ty.size()) as usize),
            stride: self.shape.cols.stride as isize,
            len: (cols.end - cols.start) as usize,
            ty: self.ty,
            conj: self.conj,
            operand: PhantomData,
        }
    }

    /// A line of one element.
    #[inline]
    pub fn element(&self, entry: u64, row: u64, col: u64) -> Line<'a> {
        self.line(entry, row, col..col + 1)
    }

    /// Everything from a block's first element to its last, if its rows are plain slices of `S` that run forwards.
    ///
    /// # Safety
    /// Nothing in the operand's span is written while the slice lives.
    pub unsafe fn block<S: Field>(&self, entry: u64, rows: Range<u64>, cols: Range<u64>) -> Option<&'a [S]> {
        let [top, bottom] = [rows.start, rows.end - 1].map(|row| self.line(entry, row, cols.clone()));
        (top.is_slice_of::<S>() && self.shape.rows.stride >= 0).then(|| {
            let len = (bottom.first.addr() - top.first.addr()) / size_of::<S>() + bottom.len;
            // SAFETY: `line` checked both rows, and the caller rules out writes between them.
            unsafe { std::slice::from_raw_parts(top.first.cast(), len) }
        })
    }
}

/// An entry's row of a table, or else its own number in every column.
pub(super) fn numbers(table: Option<&Mapped>, entry: u64) -> [u64; TABLE_WIDTH] {
    table.map_or([entry; TABLE_WIDTH], |table| {
        let row = table.line(entry, 0, 0..TABLE_WIDTH as u64);
        std::array::from_fn(|column| row.bits(column))
    })
}

pub(super) enum MappedFactor<'a> {
    Host(Complex64),
    Device(Mapped<'a>),
}

impl<'a> MappedFactor<'a> {
    pub fn new(factor: &'a Factor) -> Self {
        match factor {
            Factor::Host(value) => Self::Host(*value),
            Factor::Device(operand) => Self::Device(Mapped::new(operand)),
        }
    }

    #[inline]
    pub fn at(&self, entry: u64, row: u64, col: u64) -> Complex64 {
        match self {
            Self::Host(value) => *value,
            Self::Device(values) => values.element(entry, row, col).get(0),
        }
    }

    /// Some of a row, if the factor varies along it.
    #[inline]
    pub fn varying(&self, entry: u64, row: u64, cols: Range<u64>) -> Option<Line<'a>> {
        match self {
            Self::Device(values) if values.shape.cols.stride != 0 => Some(values.line(entry, row, cols)),
            _ => None,
        }
    }
}

/// Evenly spaced elements. [`Mapped::line`] checked that they lie inside the operand, and so inside its buffer.
#[derive(Clone, Copy)]
pub(super) struct Line<'a> {
    first: *mut u8,
    stride: isize,
    len: usize,
    ty: ElementType,
    conj: bool,
    operand: PhantomData<&'a Operand>,
}

impl<'a> Line<'a> {
    fn is_contiguous(&self) -> bool {
        self.stride == 1 || self.len == 1
    }

    fn is_slice_of<S: Field>(&self) -> bool {
        self.ty == S::TYPE && self.is_contiguous() && !self.conj
    }

    /// The first element, as a type of its size.
    #[inline(always)]
    fn start<T: Pod>(&self) -> *mut T {
        assert!(size_of::<T>() as u64 == self.ty.size());
        self.first.cast()
    }

    /// An element as it is stored.
    #[inline]
    pub fn bits<T: Pod>(&self, i: usize) -> T {
        assert!(i < self.len);
        // SAFETY: the index was just checked, and `start` checks the size.
        unsafe { self.start::<T>().offset(i as isize * self.stride).read() }
    }

    #[inline]
    pub fn get(&self, i: usize) -> Complex64 {
        let value = with_element!(self.ty, T => self.bits::<T>(i).widen());
        if self.conj { value.conj() } else { value }
    }

    /// The elements as they are stored, if they are neighbours.
    #[inline]
    pub fn stored<T: Pod>(&self) -> Option<&'a [T]> {
        // SAFETY: `start` checks the size, and whoever writes a line makes sure that no slice of it lives.
        self.is_contiguous().then(|| unsafe { std::slice::from_raw_parts(self.start(), self.len) })
    }

    /// The values where they lie if they can be used there, and else converted in `room`.
    #[inline]
    pub fn view<'r, S: Field>(&self, room: &'r mut Vec<S>) -> &'r [S]
    where
        'a: 'r,
    {
        self.is_slice_of::<S>().then(|| self.stored()).flatten().unwrap_or_else(|| self.copy(room))
    }

    pub fn copy<'r, S: Field>(&self, room: &'r mut Vec<S>) -> &'r mut [S] {
        let values = room_for(room, self.len);
        self.read(values);
        values
    }

    /// Converts the values. An integer stands for itself.
    pub fn read<S: Field>(&self, out: &mut [S]) {
        match self.ty {
            ElementType::F16 => self.read_as(out, |bits| convert(widen_f16(bits))),
            ElementType::Bf16 => self.read_as(out, |bits: u16| convert(f32::from_bits(u32::from(bits) << 16))),
            ElementType::U8 => self.read_as(out, |value: u8| S::narrow(f64::from(value))),
            ElementType::I8 => self.read_as(out, |value: i8| S::narrow(f64::from(value))),
            ty if ty.is_fp8() => {
                let values = fp8_values(ty);
                self.read_as(out, |byte: u8| convert(values[usize::from(byte)]));
            }
            ty => with_element!(ty, T in Field => self.read_as(out, convert::<T, S>)),
        }
        if self.conj {
            out.iter_mut().for_each(|value| *value = value.conjugate());
        }
    }

    pub fn read_as<T: Pod, S: Copy>(&self, out: &mut [S], change: impl Fn(T) -> S) {
        assert!(out.len() == self.len);
        match self.stored() {
            Some(stored) => vectorised!(out.iter_mut().zip(stored).for_each(|(out, &value)| *out = change(value))),
            None if self.stride == 0 => out.fill(change(self.bits(0))),
            None => out.iter_mut().enumerate().for_each(|(i, out)| *out = change(self.bits(i))),
        }
    }

    /// Rounds the values to the line's compute type, and then to its own.
    ///
    /// # Safety
    /// No other task uses these elements meanwhile, and no slice of them lives.
    pub unsafe fn write<S: Field>(&self, values: &[S]) {
        // SAFETY: the caller's promise.
        unsafe {
            match self.ty {
                ElementType::F16 => self.write_as(values, |value| f16::from_f32(convert(value))),
                ElementType::Bf16 => self.write_as(values, |value| bf16::from_f32(convert(value))),
                ty if ty.is_narrow() => {
                    let narrow: fn(f32) -> u8 =
                        with_element!(ty, T in f32 => |value| bytemuck::bytes_of(&T::from_compute(value))[0]);
                    self.write_as(values, |value| narrow(convert(value)));
                }
                ty => with_element!(ty, T in Field => self.write_as(values, convert::<S, T>)),
            }
        }
    }

    /// # Safety
    /// As for [`Self::write`].
    pub unsafe fn write_as<S: Copy, T: Pod>(&self, values: &[S], change: impl Fn(S) -> T) {
        assert!(values.len() == self.len);
        let start = self.start::<T>();
        if self.is_contiguous() {
            // SAFETY: `start` checks the size, and the caller rules out any other use.
            let out = unsafe { std::slice::from_raw_parts_mut(start, self.len) };
            return vectorised!(out.iter_mut().zip(values).for_each(|(out, &value)| *out = change(value)));
        }
        for (i, &value) in values.iter().enumerate() {
            // SAFETY: the same, and there is one value for each element.
            unsafe { start.offset(i as isize * self.stride).write(change(value)) }
        }
    }
}

/// `f16::to_f32` asks what the processor has for each element, which keeps a loop from being vectorised.
#[inline(always)]
fn widen_f16(bits: u16) -> f32 {
    let (sign, magnitude) = (u32::from(bits & 0x8000) << 16, u32::from(bits & 0x7fff));
    let subnormal = (magnitude as i32 as f32 * f16::MIN_POSITIVE_SUBNORMAL.to_f32_const()).to_bits();
    let rebias = if magnitude >= 0x7c00 { 255 - 31 } else { 127 - 15 };
    f32::from_bits(sign | if magnitude < 0x400 { subnormal } else { (magnitude << 13) + (rebias << 23) })
}

/// The value of each byte in an 8-bit float type.
pub(super) fn fp8_values(ty: ElementType) -> &'static [f32; 256] {
    static TABLES: LazyLock<Vec<(ElementType, [f32; 256])>> = LazyLock::new(|| {
        let value = |ty, byte| with_element!(ty, T in f32 => bytemuck::pod_read_unaligned::<T>(&[byte]).to_compute());
        let types = ElementType::ALL.iter().filter(|ty| ty.is_fp8());
        types.map(|&ty| (ty, std::array::from_fn(|byte| value(ty, byte as u8)))).collect()
    });
    &TABLES.iter().find(|table| table.0 == ty).expect("the type is an 8-bit float").1
}

#[test]
fn every_f16_widens_to_its_own_value() {
    for bits in 0..=u16::MAX {
        let (found, wanted) = (widen_f16(bits), f16::from_bits(bits).to_f32());
        assert!(found.to_bits() == wanted.to_bits() || (found.is_nan() && wanted.is_nan()), "{bits:#x}");
    }
}
