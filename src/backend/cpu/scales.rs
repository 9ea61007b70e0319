//! The scales that an amax asks for, on the host.

use num_complex::Complex64;

use super::{Reference, load, store, value};
use crate::op::Scales;
use crate::op::blocks::stretches;

/// Bounds the temporaries.
const BLOCK: u64 = 4096;

impl Reference for Scales {
    fn run(&self) {
        let (factor, least) = (value(&self.factor).re as f32, f64::from(f32::MIN_POSITIVE));
        // The scale, its inverse and the boost.
        let of = |amax: &Complex64| match amax.re.abs() * f64::from(factor) {
            0.0 => [1.0; 3],
            wanted if !wanted.is_finite() => [f64::NAN, f64::NAN, 1.0],
            wanted if wanted < least && self.boost.is_some() => {
                let scale = libm::ldexp(1.0, libm::frexp(wanted).1.max(-149));
                [scale, 1.0 / least, least / scale]
            }
            wanted => {
                let scale = wanted.clamp(least, 1.0 / least) as f32;
                [scale.into(), (1.0 / scale).into(), 1.0]
            }
        };
        for entries in stretches(0..self.amax.shape.batch.len, BLOCK) {
            let all: Vec<_> = load(&self.amax.entries(entries.clone())).iter().map(of).collect();
            for (i, out) in [&self.scale, &self.inverse].into_iter().chain(&self.boost).enumerate() {
                store(&out.entries(entries.clone()), &all.iter().map(|three| three[i].into()).collect::<Vec<_>>());
            }
        }
    }
}
