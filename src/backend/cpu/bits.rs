//! The ops that move elements, and at most change their precision.

use half::bf16;
use num_complex::{Complex32, Complex64};

use super::mapped::Mapped;
use super::tiles::{Tiles, len};
use super::{Reference, load, threads};
use crate::base::element::{ElementType, Storable};
use crate::op::{BitCopy, Fill, Operand};

impl Reference for Fill {
    fn run(&self) {
        // No other type is as large as the pattern.
        let ty = ElementType::C64;
        let (all, pattern) = (Operand::vector(self.memory.clone(), ty, self.bytes.end / ty.size()), self.pattern);
        let (all, first) = (Mapped::new(&all).transposed(), self.bytes.start / ty.size());
        threads::share(all.shape.cols.len - first, 1, &|part| {
            if !part.is_empty() {
                let line = all.line(0, 0, first + part.start..first + part.end);
                // SAFETY: tasks have different stretches.
                unsafe { line.write_as(&vec![(); len(&part)], |()| pattern) }
            }
        });
    }
}

impl Reference for BitCopy {
    fn run(&self) {
        let turn = |operand| {
            let mapped = Mapped::new(operand);
            if self.dst.shape.is_column_major() { mapped.transposed() } else { mapped }
        };
        let ([src, dst], conj) = ([&self.src, &self.dst].map(turn), self.src.conj);
        if src.ty.size() != dst.ty.size() {
            let of_unit =
                self.power.unit.as_ref().map_or(0, |unit| (load(unit)[0].re.to_bits() >> 52 & 0x7ff) as i32 - 1023);
            return cast(src, dst, self.power.exponent + if self.widens() { of_unit } else { -of_unit });
        }
        // One type of each size will do, and only complex types are conjugated.
        match src.ty.size() {
            1 => copy::<u8>(src, dst, false),
            2 => copy::<bf16>(src, dst, false),
            4 => copy::<u32>(src, dst, false),
            8 => copy::<Complex32>(src, dst, conj),
            _ => copy::<Complex64>(src, dst, conj),
        }
    }
}

fn cast(src: Mapped, dst: Mapped, exponent: i32) {
    let (tiles, factor) = (Tiles::of_lines(dst.shape.sizes(), Some(src.shape)), libm::ldexp(1.0, exponent));
    let shifted = |part: f64| if factor.is_normal() { part * factor } else { libm::ldexp(part, exponent) };
    threads::share(tiles.count(), tiles.effort(), &|numbers| {
        let mut room = Vec::<Complex64>::new();
        for place in numbers.map(|number| tiles.get(number)) {
            for row in place.rows {
                let [from, to] = [&src, &dst].map(|operand| operand.line(place.entry, row, place.cols.clone()));
                let values = from.copy(&mut room);
                values.iter_mut().for_each(|value| *value = Complex64::new(shifted(value.re), shifted(value.im)));
                // SAFETY: tasks have different tiles, and the values are a copy.
                unsafe { to.write(values) }
            }
        }
    });
}

fn copy<T: Storable>(src: Mapped, dst: Mapped, conj: bool) {
    let (tiles, is_apart) = (Tiles::of_lines(dst.shape.sizes(), Some(src.shape)), !src.meets(&dst));
    threads::share(tiles.count(), tiles.effort(), &|numbers| {
        let mut buffer = Vec::<T>::new();
        for place in numbers.map(|number| tiles.get(number)) {
            for row in place.rows {
                let [from, to] = [&src, &dst].map(|operand| operand.line(place.entry, row, place.cols.clone()));
                let values = from.stored::<T>().filter(|_| is_apart && !conj).unwrap_or_else(|| {
                    buffer.resize(len(&place.cols), T::zeroed());
                    from.read_as(&mut buffer, |value| value);
                    buffer.iter_mut().take_while(|_| conj).for_each(|value| *value = value.conjugate());
                    &buffer
                });
                // SAFETY: tasks have different tiles, and the source is borrowed only if it lies apart.
                unsafe { to.write_as(values, |value| value) }
            }
        }
    });
}
