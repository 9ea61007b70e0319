//! New values for the entries of a pattern, and the sizes of a vector's.

use num_complex::Complex64;

use super::rows::{each_row, entries, find, numbers, short_row};
use crate::backend::cpu::typed::{Column, product};
use crate::backend::cpu::words::{or_index, words};
use crate::backend::cpu::{Reference, cast, over, shared, value};
use crate::base::element::{ElementType, Field, with_element};
use crate::op::{Damp, Extremes, NONE, Operand, Rescale, Weigh};

/// The elements of a vector by their index.
fn elements<S: Field>(vector: &Operand) -> impl Fn(usize) -> Complex64 + Sync {
    let (column, block) = (Column::of(vector, 0), shared(&vector.memory));
    move |i| column.read(cast::<S>(&block), i)
}

fn magnitude(x: Complex64) -> f64 {
    f64::from_bits(x.re.abs().to_bits().max(x.im.abs().to_bits()))
}

impl Reference for Extremes {
    fn run(&self) {
        words!(self => ; found);
        let is_double = self.ty.real() == ElementType::F64;
        let top = |x: f64| if is_double { (x.to_bits() >> 32) as u32 } else { (x as f32).abs().to_bits() };
        let found = &mut found[self.first as usize..];
        with_element!(self.ty, S in Field => {
            for word in (0..self.count as usize).map(elements::<S>(&self.x)).map(magnitude).map(top) {
                (found[0], found[1]) = (found[0].min(word), found[1].min(!word));
            }
        });
    }
}

impl Reference for Rescale {
    fn run(&self) {
        with_element!(self.ty, S in Field => rescale::<S>(self));
    }
}

fn rescale<S: Field>(op: &Rescale) {
    words!(op => offsets, columns);
    numbers!(op => values; out);
    let [above, below] = [&op.above, &op.below].map(|vector| vector.as_ref().map(elements::<S>));
    let (source, shift) = (or_index(&op.sources), value(&op.shift));
    each_row(&offsets[..=op.rows as usize], out, |row, out| {
        let divisor = below.as_ref().map(|below| below(row)).filter(|&divisor| divisor != Complex64::ZERO);
        for (entry, out) in entries(offsets, row).zip(out) {
            let (given, column) = (values[source(entry) as usize].widen(), columns[entry] as usize);
            let given = if op.sources.is_some() { given.conj() } else { given };
            let top = above.as_ref().map_or(given, |above| product::<S>(given, above(column)));
            let scaled = divisor.map_or(top, |divisor| over(top, divisor, S::TYPE.is_complex()));
            *out = S::narrow(if column == row { scaled + shift } else { scaled });
        }
    });
}

impl Reference for Weigh {
    fn run(&self) {
        with_element!(self.ty, S in Field => weigh::<S>(self));
    }
}

fn weigh<S: Field>(op: &Weigh) {
    words!(op => offsets, columns; weights);
    numbers!(op => values);
    let diagonal = op.diagonal.as_ref().map(elements::<S>);
    let weight = |value: Complex64, [above, below]: [f64; 2]| {
        if below == 0.0 { 0.0 } else { product::<S>(value.conj(), value * above / below).re.min(1e30) as f32 }
    };
    each_row(&offsets[..=op.rows as usize], weights, |row, weights| {
        for (entry, out) in entries(offsets, row).zip(weights) {
            let (value, column) = (values[entry].widen(), columns[entry] as usize);
            let balanced = diagonal.as_ref().map(|diagonal| {
                let [own, other] = [row, column].map(diagonal);
                let mirrored = find(offsets, columns, column, row as u32).map_or(S::ZERO, |it| values[it]).widen();
                let [forth, back] = [[own, other], [other, own]].map(|pair| pair.map(magnitude));
                if op.of_skew {
                    return weight(
                        value - over(product::<S>(mirrored, other).conj(), own, S::TYPE.is_complex()),
                        forth,
                    );
                }
                weight(value, forth).max(weight(mirrored, back))
            });
            *out = balanced.unwrap_or_else(|| weight(value, [1.0; 2])).to_bits();
        }
    });
}

impl Reference for Damp {
    fn run(&self) {
        with_element!(self.ty, S in Field => damp::<S>(self));
    }
}

fn damp<S: Field>(op: &Damp) {
    words!(op => offsets, columns, kept);
    numbers!(op => values, guide; out);
    let factor = -value(&op.damping);
    let term = |entry: usize| product::<S>(factor, values[entry].widen());
    each_row(&offsets[..=op.rows as usize], out, |row, out| {
        let (all, own) = (short_row(offsets, row, op.longest), guide[row].widen());
        let weak = all.clone().filter(|&entry| kept[entry] == NONE);
        let dropped: Complex64 = weak.map(|it| product::<S>(term(it), guide[columns[it] as usize].widen())).sum();
        let made_up = if own == Complex64::ZERO { own } else { over(dropped, own, S::TYPE.is_complex()) };
        for (entry, out) in all.zip(out) {
            *out = S::narrow(if columns[entry] == row as u32 { 1.0 + term(entry) + made_up } else { term(entry) });
        }
    });
}
