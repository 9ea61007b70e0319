//! Scaling vectors by powers of two and by each other, on the host.

use std::num::FpCategory;

use num_complex::Complex64;

use super::mapped::Mapped;
use super::number::{Wide, checked_pass, room_for, with_wide};
use super::simd::vectorised;
use super::tiles::{LINE, len};
use super::unbounded::{Unbounded, is_ordinary, is_tame, unbound};
use super::{Reference, over, threads, times, value};
use crate::op::{Join, Pointwise};

#[inline(always)]
fn jitter(key: u32) -> f64 {
    let hash = key.wrapping_mul(0x9e37_79b1);
    let hash = (hash ^ hash >> 15).wrapping_mul(0x85eb_ca77);
    let hash = (hash ^ hash >> 13).wrapping_mul(0xc2b2_ae3d);
    f32::from_bits(hash & 1 << 31 | 0x3f00_0000 | hash << 1 >> 9).into()
}

#[inline(always)]
fn smaller<W: Wide>(old: W, new: W) -> f64 {
    let [old, new] = [old, new].map(|it| f64::from_bits(it.size()));
    if old == 0.0 { new } else { old.min(new) }
}

#[inline(always)]
fn power_below(x: f64) -> f64 {
    let bits = x.to_bits();
    match x.classify() {
        FpCategory::Nan => 0.0,
        FpCategory::Subnormal => f64::from_bits(1 << bits.ilog2()),
        _ => f64::from_bits(bits & f64::INFINITY.to_bits()),
    }
}

/// One line of each vector.
struct Lines<'a, W> {
    x: &'a [W],
    above: Option<&'a [W]>,
    below: Option<&'a [W]>,
    /// That of the first element.
    jitter: Option<u32>,
}

impl<W: Wide> Lines<'_, W> {
    /// Makes the terms plainly, and says whether every step was safe.
    fn terms(&self, factor: W, terms: &mut [W]) -> bool {
        if self.above.is_none() && self.below.is_none() && self.jitter.is_none() {
            return checked_pass(terms, self.x, |_, x| (factor * x, x), |_, term| term);
        }
        terms.copy_from_slice(self.x);
        let mut is_safe = true;
        if let Some(above) = self.above {
            let lesser = |x: W, y: W| if x.size() < y.size() { x } else { y };
            is_safe &= checked_pass(terms, above, |x, above| (above * x, lesser(x, above)), |_, term| term);
        }
        if let Some(below) = self.below {
            is_safe &= checked_pass(terms, below, |x, below| (x.over(below), x), |_, term| term);
        }
        if let Some(first) = self.jitter {
            is_safe &= vectorised!(terms.iter_mut().enumerate().fold(true, |is_safe, (i, term)| {
                let before = std::mem::replace(term, *term * jitter(first.wrapping_add(i as u32)));
                is_safe & term.follows_safely(before)
            }));
        }
        is_safe & checked_pass(terms, self.x, |term, _| (factor * term, term), |_, term| term)
    }

    /// `start` plus one term, whatever its factors are.
    fn with_care(&self, i: usize, factor: Unbounded, start: Complex64) -> Complex64 {
        let [above, below] = [self.above, self.below].map(|values| values.map(|values| values[i].widen()));
        let weight = self.jitter.map(|first| jitter(first.wrapping_add(i as u32)).into());
        let (x, is_complex) = (self.x[i].widen(), W::TYPE.is_complex());
        let are_tame = [factor.bound(0), x].into_iter().chain(above).chain(below).all(is_tame);
        let plain = are_tame.then(|| {
            let term = above.map_or(x, |above| times(above, x, is_complex));
            let term = below.map_or(term, |below| over(term, below, is_complex));
            times(factor.bound(0), weight.map_or(term, |weight| times(weight, term, is_complex)), is_complex) + start
        });
        plain.filter(|&y| is_ordinary(y)).unwrap_or_else(|| {
            let term = above.map_or(unbound(x), |above| unbound(above) * unbound(x));
            let term = below.map_or(term, |below| term / unbound(below));
            (factor * weight.map_or(term, |weight| unbound(weight) * term) + unbound(start)).bound(0)
        })
    }
}

impl Reference for Pointwise {
    fn run(&self) {
        with_wide!(self.y.ty, W => scale::<W>(self));
    }
}

fn scale<W: Wide>(op: &Pointwise) {
    let (alpha, nothing) = (value(&op.alpha), -Complex64::ZERO);
    let factor = unbound(alpha).shifted(op.exponent);
    let plain_factor = Some(W::narrow(factor.bound(0))).filter(|factor| factor.is_safe());
    let y = Mapped::new(&op.y).transposed();
    let inputs = [&op.x, &op.above, &op.below].map(|input| input.as_ref().map(|it| Mapped::new(it).transposed()));
    let n = y.shape.cols.len;
    threads::share(n.div_ceil(LINE), LINE, &|numbers| {
        let [mut for_new, mut for_old, mut for_x, mut for_above, mut for_below] = [const { Vec::<W>::new() }; 5];
        for part in numbers.map(|number| number * LINE..n.min((number + 1) * LINE)) {
            let (y, new) = (y.line(0, 0, part.clone()), room_for(&mut for_new, len(&part)));
            let [x, above, below] = inputs.each_ref().map(|input| input.map(|it| it.line(0, 0, part.clone())));
            let old = if x.is_none() || op.join != Join::Replace { y.view(&mut for_old) } else { &[] };
            let lines = Lines {
                x: x.map_or(old, |x| x.view(&mut for_x)),
                above: above.map(|above| above.view(&mut for_above)),
                below: below.map(|below| below.view(&mut for_below)),
                jitter: (op.jitter != 0).then(|| op.jitter.wrapping_add(part.start as u32)),
            };
            if alpha == Complex64::ZERO {
                new.fill(W::narrow(nothing));
                join(op.join, old, new);
            } else if plain_factor.is_some_and(|factor| lines.terms(factor, new)) {
                join(op.join, old, new);
            } else if op.join == Join::Add {
                (0..new.len()).for_each(|i| new[i] = W::narrow(lines.with_care(i, factor, old[i].widen())));
            } else {
                (0..new.len()).for_each(|i| new[i] = W::narrow(lines.with_care(i, factor, nothing)));
                join(op.join, old, new);
            }
            // SAFETY: tasks have different lines, and the slices of this one are used no more.
            unsafe { y.write(new) }
        }
    });
}

fn join<W: Wide>(join: Join, old: &[W], new: &mut [W]) {
    fn each<W: Wide>(old: &[W], new: &mut [W], join: impl Fn(W, W) -> W) {
        vectorised!(new.iter_mut().zip(old).for_each(|(new, &old)| *new = join(old, *new)));
    }
    match join {
        Join::Replace => {}
        Join::Add => each(old, new, |old, new| new + old),
        Join::Larger => each(old, new, |old, new| W::narrow(f64::from_bits(old.size().max(new.size())))),
        Join::Smaller => each(old, new, |old, new| W::narrow(smaller(old, new))),
        Join::SmallerPower => each(old, new, |old, new| W::narrow(power_below(smaller(old, new)))),
    }
}

#[test]
fn a_power_is_that_of_the_exponent() {
    for x in [0.0, 5e-324, 3e-310, f64::MIN_POSITIVE, 0.75, 1.0, f64::MAX, f64::INFINITY, f64::NAN] {
        assert_eq!(power_below(x), libm::ldexp(1.0, libm::ilogb(x)), "{x}");
    }
}
