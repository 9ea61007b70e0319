//! The activations and their slopes on the host.

use std::f64::consts::{FRAC_1_SQRT_2, PI};

use crate::base::activation::Activation;
use crate::op::{Activate, Step};

fn sigmoid(x: f64) -> f64 {
    if x < -700.0 { 0.0 } else { 1.0 / (1.0 + (-x).exp()) }
}

/// Every activation is x times a gate. This gives the gate, and the activation's slope.
#[inline(always)]
fn gate_and_slope(activation: Activation, x: f64) -> (f64, f64) {
    let x = x.clamp(-1e4, 1e4);
    let of_sigmoid = |linear: f64, cubic: f64| {
        let (argument, growth) = (linear * x * (1.0 + cubic * x * x), linear * (1.0 + 3.0 * cubic * x * x));
        (sigmoid(argument), sigmoid(argument) * (1.0 + x * sigmoid(-argument) * growth))
    };
    match activation {
        Activation::Relu => (f64::from(x > 0.0), f64::from(x > 0.0)),
        Activation::Gelu => of_sigmoid((8.0 / PI).sqrt(), 0.044715),
        Activation::Silu => of_sigmoid(1.0, 0.0),
        Activation::GeluErf => {
            let below = libm::erfc(-x * FRAC_1_SQRT_2) / 2.0;
            (below, below + x * (-x * x / 2.0).exp() / (2.0 * PI).sqrt())
        }
    }
}

/// A shut gate stops an infinite x too.
#[inline]
fn through(x: f64, gate: f64) -> f64 {
    if gate == 0.0 && !x.is_nan() { 0.0 } else { x * gate }
}

#[inline(always)]
pub(super) fn activate(activation: Activation, x: f64) -> f64 {
    through(x, gate_and_slope(activation, x).0)
}

/// What goes into the op's epilogue.
pub(super) fn step(op: &Activate, z: f64, other: f64) -> f64 {
    let forward = || op.activation.map_or(z, |activation| activate(activation, z));
    let y = match op.step {
        _ if z.is_nan() || other.is_nan() => f64::NAN,
        Step::Forward => forward(),
        Step::Gated => forward() * other,
        Step::Gradient => z * op.activation.map_or(1.0, |activation| gate_and_slope(activation, other).1),
        Step::GptOss => through(z.min(7.0), sigmoid(1.702 * z.min(7.0))) * (other.clamp(-7.0, 7.0) + 1.0),
    };
    op.bounds.as_ref().map_or(y, |[low, high]| y.clamp(super::value(low).re, super::value(high).re))
}
