//! A solver's norms on the host. Each share is that of a stretch of the vectors.

use std::ops::Range;

use num_complex::Complex64;

use super::spread::Spread;
use super::threads::share;
use super::typed::{Column, product, within};
use super::unbounded::{Part, Unbounded, magnitude, unbound};
use super::{Reference, cast, cast_mut, exclusive, over, shared};
use crate::base::element::{Field, with_element};
use crate::op::Measure;

impl Reference for Measure {
    fn run(&self) {
        with_element!(self.x.ty, S in Field => run::<S>(self));
    }
}

fn run<S: Field>(op: &Measure) {
    let blocks = [Some(&op.x), op.above.as_ref(), op.below.as_ref()].map(|it| it.map(|it| (it, shared(&it.memory))));
    let vectors = blocks.each_ref().map(|it| it.as_ref().map(|(it, block)| (Column::of(it, 0), cast::<S>(block))));
    let read =
        |which: usize, i| within::<S>(vectors[which].map_or(Complex64::ONE, |(column, block)| column.read(block, i)));
    // Both take the same steps, so a power of two changes no digit of a result.
    let plainly = |rows: Range<usize>| {
        let is_near = |x: Complex64| (1e-50 < magnitude(x)) & (magnitude(x) < 1e50);
        let (mut sums, mut are_near) = ([0.0; 2], true);
        for i in rows {
            let (x, above, below) = (read(0, i), read(1, i), read(2, i));
            let term = product::<S>(above, x);
            for (sum, term) in sums.iter_mut().zip([term, over(term, below, S::TYPE.is_complex())]) {
                *sum += if S::TYPE.is_complex() { term.norm_sqr() } else { term.re * term.re };
            }
            are_near &= (is_near(x) | (x == Complex64::ZERO)) & is_near(above) & is_near(below);
        }
        are_near.then(|| sums.map(|sum| Part::new(sum, 0)))
    };
    let carefully = |rows: Range<usize>| {
        let square = |x: Unbounded| x.re * x.re + x.im * x.im;
        rows.fold([Part::new(0.0, 0); 2], |[plain, divided], i| {
            let term = unbound(read(1, i)) * unbound(read(0, i));
            [plain + square(term), divided + square(term / unbound(read(2, i)))]
        })
    };
    let (len, mut shares) = (op.x.shape.rows.len, exclusive(&op.shares));
    let (stretch, shares) = (len.div_ceil(op.groups), Spread::new(cast_mut::<S>(&mut shares)));
    share(op.groups, 4 * stretch, &|groups| {
        for group in groups {
            let rows = len.min(group * stretch) as usize..len.min((group + 1) * stretch) as usize;
            let sums = plainly(rows.clone()).unwrap_or_else(|| carefully(rows));
            let fields = sums.into_iter().flat_map(|sum| [sum.mantissa, sum.exponent.into()]);
            let places = (op.first + Measure::SHARE_LEN * group) as usize..;
            // SAFETY: each group has a share of its own.
            places.zip(fields).for_each(|(i, field)| unsafe { shares.set(i, S::narrow(field)) });
        }
    });
}
