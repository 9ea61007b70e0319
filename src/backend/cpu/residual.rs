//! A sparse system's residual in twice the precision, and the sizes of its rows, on the host.

use num_complex::Complex64;

use super::spmm::rows_of;
use super::spread::Spread;
use super::threads::share;
use super::typed::Column;
use super::unbounded::{Part, Unbounded, is_ordinary, magnitude, unbound};
use super::{Reference, cast, cast_mut, exclusive, shared};
use crate::base::element::{Field, with_element};
use crate::op::{Operand, Residual, TILE_STRIDE};

/// A sum of two pairs, each a value and what rounding took from it.
#[inline(always)]
fn plus([left, left_low]: [f64; 2], [right, right_low]: [f64; 2]) -> [f64; 2] {
    let high = left + right;
    let taken = high - left;
    [high, (left - (high - taken)) + (right - taken) + (left_low + right_low)]
}

/// A product as such a pair. It goes by halves of the digits, since not every processor can fuse a multiply-add.
#[inline(always)]
fn times(a: f64, b: f64) -> [f64; 2] {
    let halves = |x: f64| {
        let spread = x * f64::from((1 << 27) + 1);
        let leading = spread - (spread - x);
        [leading, x - leading]
    };
    let ([a_high, a_low], [b_high, b_low], high) = (halves(a), halves(b), a * b);
    [high, a_high * b_high - high + a_high * b_low + a_low * b_high + a_low * b_low]
}

/// A real `b - sum a x` in the steps that [`Twofold`] takes, if no number is so far from 1 that those need their exponents apart.
fn plain_difference(b: f64, terms: impl Iterator<Item = (f64, f64)>) -> Option<f64> {
    let is_near = |x: f64| (x == 0.0) | ((1e-60 < x.abs()) & (x.abs() < 1e60));
    let take = |(sum, are_near), (a, x): (f64, f64)| (plus(sum, times(-a, x)), are_near & is_near(a) & is_near(x));
    let ([high, low], are_near) = terms.fold(([0.0; 2], is_near(b)), take);
    let [high, low] = plus(plus([high, 0.0], [low, 0.0]), [b, 0.0]);
    are_near.then_some(high + low)
}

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
        let [high, low] = plus([left, left_low], [right, right_low]);
        Self { high, low, exponent }
    }

    fn minus_product(self, a: Part, b: Part) -> Self {
        let [high, low] = times(-a.mantissa, b.mantissa);
        self.plus(Self { high, low, exponent: a.exponent + b.exponent })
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
        if !self.fold.joins {
            with_element!(self.y.ty, S in Field => run::<S>(self));
        }
    }
}

fn run<S: Field>(op: &Residual) {
    let blocks = [&op.fold.rows.offsets, &op.fold.rows.columns, &op.values.memory].map(shared);
    let [offsets, columns] = [0, 1].map(|i| cast::<u32>(&blocks[i]));
    let values = &cast::<S>(&blocks[2])[op.values.shape.start as usize..];
    // x and b may be parts of one buffer. Nothing writes while the backend's turn is held, so both can lock it.
    let vectors = op.system.as_ref().map(|it| [&it.x, &it.b, &it.below].map(|it: &Operand| (it, shared(&it.memory))));
    let vectors = vectors.as_ref().map(|all| all.each_ref().map(|(it, block)| (Column::of(it, 0), cast::<S>(block))));
    let exponent = op.system.as_ref().map_or(0, |system| system.exponent);
    let scale = libm::ldexp(1.0, exponent);

    let result = |row: usize| {
        let entries = offsets[row] as usize..offsets[row + 1] as usize;
        let entries = values[entries.clone()].iter().zip(&columns[entries]).map(|(a, &i)| (a.widen(), i as usize));
        let Some(vectors) = vectors else {
            return entries.fold(0.0, |size, (a, _)| magnitude(Complex64::new(size, magnitude(a)))).into();
        };
        let read = |which: usize, i| vectors[which].0.read(vectors[which].1, i);
        let (terms, b, below) = (entries.map(|(a, column)| (a, read(0, column))), read(1, row), read(2, row));
        if !S::TYPE.is_complex()
            && scale.is_normal()
            && let Some(rest) = plain_difference(b.re, terms.clone().map(|(a, x)| (a.re, x.re)))
            && (is_ordinary((rest / below.re).into()) || rest / below.re == rest)
        {
            return Complex64::from(rest / below.re * scale);
        }
        let ([mut re, mut im], b) = ([Twofold::of(Part::new(0.0, 0)); 2], unbound(b));
        for (a, x) in terms.map(|(a, x)| (unbound(a), unbound(x))) {
            re = re.minus_product(a.re, x.re);
            if S::TYPE.is_complex() {
                (re, im) = (re.minus_product(-a.im, x.im), im.minus_product(a.re, x.im).minus_product(a.im, x.re));
            }
        }
        (Unbounded { re: re.finish(b.re), im: im.finish(b.im) } / unbound(below)).bound(exponent)
    };
    let (to, mut y) = (Column::of(&op.y, 0), exclusive(&op.y.memory));
    let y = Spread::new(cast_mut::<S>(&mut y));
    share(op.fold.rows.tiles(), TILE_STRIDE, &|tiles| {
        for row in tiles.flat_map(|tile| rows_of(&op.fold.rows, offsets, tile)) {
            // SAFETY: a view's elements are distinct, and each row ends in one tile.
            unsafe { y.set(to.at(row), S::narrow(result(row))) };
        }
    });
}
