//! Scaling vectors by powers of two and by each other, on the host.

use num_complex::Complex64;

use super::unbounded::{is_ordinary, is_tame, magnitude, unbound};
use super::{Reference, load, over, store, times, value};
use crate::op::blocks::stretches;
use crate::op::{Join, Operand, Pointwise};

/// Bounds the temporaries.
const BLOCK: u64 = 4096;

fn jitter(key: u32) -> f64 {
    let hash = key.wrapping_mul(0x9e37_79b1);
    let hash = (hash ^ hash >> 15).wrapping_mul(0x85eb_ca77);
    let hash = (hash ^ hash >> 13).wrapping_mul(0xc2b2_ae3d);
    f32::from_bits(hash & 1 << 31 | 0x3f00_0000 | hash << 1 >> 9).into()
}

fn smaller(old: Complex64, new: Complex64) -> f64 {
    if old == Complex64::ZERO { magnitude(new) } else { magnitude(old).min(magnitude(new)) }
}

impl Reference for Pointwise {
    fn run(&self) {
        let (alpha, is_complex) = (value(&self.alpha), self.y.ty.is_complex());
        let factor = unbound(alpha).shifted(self.exponent);
        let plain_factor = Some(factor.bound(0)).filter(|&factor| is_tame(factor));
        for rows in stretches(0..self.y.shape.rows.len, BLOCK) {
            let read = |operand: &Option<Operand>| operand.as_ref().map(|operand| load(&operand.rows(rows.clone())));
            let ([x, above, below], y) = ([&self.x, &self.above, &self.below].map(read), self.y.rows(rows.clone()));
            let mut values = load(&y);
            for (i, y) in values.iter_mut().enumerate() {
                let [x, above, below] = [&x, &above, &below].map(|values| values.as_ref().map(|values| values[i]));
                let weight = (self.jitter != 0).then(|| jitter(self.jitter + (rows.start as u32 + i as u32)).into());
                let (x, start) = (x.unwrap_or(*y), if self.join == Join::Add { *y } else { -Complex64::ZERO });
                let plain =
                    plain_factor.filter(|_| is_tame(x) && above.into_iter().chain(below).all(is_tame)).map(|factor| {
                        let term = above.map_or(x, |above| times(above, x, is_complex));
                        let term = below.map_or(term, |below| over(term, below, is_complex));
                        times(factor, weight.map_or(term, |weight| times(weight, term, is_complex)), is_complex) + start
                    });
                let unbounded = || {
                    let term = above.map_or(unbound(x), |above| unbound(above) * unbound(x));
                    let term = below.map_or(term, |below| term / unbound(below));
                    (factor * weight.map_or(term, |weight| unbound(weight) * term) + unbound(start)).bound(0)
                };
                let new = if alpha == Complex64::ZERO {
                    start
                } else {
                    plain.filter(|&y| is_ordinary(y)).unwrap_or_else(unbounded)
                };
                *y = match self.join {
                    Join::Replace | Join::Add => new,
                    Join::Larger => magnitude(Complex64::new(magnitude(*y), magnitude(new))).into(),
                    Join::Smaller => smaller(*y, new).into(),
                    Join::SmallerPower => libm::ldexp(1.0, libm::ilogb(smaller(*y, new))).into(),
                };
            }
            store(&y, &values);
        }
    }
}
