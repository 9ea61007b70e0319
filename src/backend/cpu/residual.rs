//! A sparse system's residual in twice the precision, and the sizes of its rows, on the host.

use num_complex::Complex64;

use super::sparse::{element, words};
use super::unbounded::{Part, Unbounded, magnitude, unbound};
use super::{Reference, cast, cast_mut, exclusive, shared};
use crate::base::element::{Field, with_element};
use crate::op::{Operand, Residual};

/// `(high + low) * 2^exponent`, where `low` gathers what rounding took from `high`.
#[derive(Clone, Copy)]
struct Twofold {
    high: f64,
    low: f64,
    exponent: i32,
}

impl Twofold {
    fn of(x: Part) -> Self {
        Self { high: x.mantissa, low: 0.0, exponent: x.exponent }
    }

    fn plus(self, other: Self) -> Self {
        let exponent = self.exponent.max(other.exponent);
        let [[left, left_low], [right, right_low]] =
            [self, other].map(|x| [x.high, x.low].map(|part| libm::ldexp(part, x.exponent - exponent)));
        let high = left + right;
        let taken = high - left;
        Self { high, low: (left - (high - taken)) + (right - taken) + (left_low + right_low), exponent }
    }

    fn minus_product(self, a: Part, b: Part) -> Self {
        let high = -a.mantissa * b.mantissa;
        self.plus(Self { high, low: (-a.mantissa).mul_add(b.mantissa, -high), exponent: a.exponent + b.exponent })
    }

    /// `last` is added once the rest has cancelled, so that it cannot be swallowed.
    fn finish(self, last: Part) -> Part {
        let [high, low] = [self.high, self.low].map(|part| Self::of(Part::new(part, self.exponent)));
        let all = high.plus(low).plus(Self::of(last));
        Part::new(all.high + all.low, all.exponent)
    }
}

impl Reference for Residual {
    fn run(&self) {
        with_element!(self.y.ty, S in Field => run::<S>(self));
    }
}

fn run<S: Field>(op: &Residual) {
    let blocks = [&op.rows.offsets, &op.rows.columns, &op.values.memory].map(shared);
    let ([offsets, columns], values) = ([0, 1].map(|i| cast::<u32>(&blocks[i])), cast::<S>(&blocks[2]));
    // x and b may be parts of one buffer. Nothing writes while the backend's turn is held, so both can lock it.
    let vectors = op.system.as_ref().map(|it| [&it.x, &it.b, &it.below].map(|it: &Operand| (it, shared(&it.memory))));
    let (listed, mut y) = (words(op.list.as_ref()), exclusive(&op.y.memory));
    for row in (0..op.list.as_ref().map_or(op.rows.count, |list| list.shape.rows.len)).map(listed) {
        let entries = offsets[row as usize]..offsets[row as usize + 1];
        if entries.len() as u64 > op.longest {
            continue;
        }
        let entries = entries.map(|entry| (element(values, &op.values, entry, 0), columns[entry as usize]));
        let result = match op.system.as_ref().zip(vectors.as_ref()) {
            None => entries.fold(0.0, |size, (a, _)| magnitude(Complex64::new(size, magnitude(a)))).into(),
            Some((system, vectors)) => {
                let read = |which: usize, i| unbound(element::<S>(cast(&vectors[which].1), vectors[which].0, i, 0));
                let [mut re, mut im] = [Twofold::of(Part::new(0.0, 0)); 2];
                for (a, x) in entries.map(|(a, column)| (unbound(a), read(0, column))) {
                    re = re.minus_product(a.re, x.re);
                    if S::TYPE.is_complex() {
                        (re, im) =
                            (re.minus_product(-a.im, x.im), im.minus_product(a.re, x.im).minus_product(a.im, x.re));
                    }
                }
                let b = read(1, row);
                (Unbounded { re: re.finish(b.re), im: im.finish(b.im) } / read(2, row)).bound(system.exponent)
            }
        };
        cast_mut::<S>(&mut y)[op.y.shape.at(0, row.into(), 0) as usize] = S::narrow(result);
    }
}
