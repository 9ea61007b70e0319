//! Judges what is made of Z, the argument of a product's activation.

use std::f64::consts::{PI, SQRT_2};

use super::bounds::{Sums, Worst, rounding, sum_and_norm};
use crate::tools::suite::checked::Checked;
use crate::tools::suite::inputs::sample::Wide;
use crate::{Activation, ElementType, SwiGlu};

/// The step between Z and Y.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Nonlinear {
    None,
    Forward(Activation),
    Gradient(Activation),
    Gated(SwiGlu),
}

fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

pub(super) fn value_and_slope(activation: Activation, x: f64) -> [f64; 2] {
    match activation {
        Activation::Relu => [x.max(0.0), f64::from(x > 0.0)],
        Activation::Silu => [x * sigmoid(x), sigmoid(x) * (1.0 + x * sigmoid(-x))],
        Activation::Gelu => {
            let (c, a) = ((2.0 / PI).sqrt(), 0.044715);
            let u = c * (x + a * x.powi(3));
            // The hyperbolic cosine stands for 1 - tanh², which would cancel.
            let (t, rest) = (u.tanh(), u.cosh().powi(-2));
            [0.5 * x * (1.0 + t), 0.5 * (1.0 + t) + 0.5 * c * x * rest * (1.0 + 3.0 * a * x * x)]
        }
        Activation::GeluErf => {
            let below = 0.5 * (1.0 + libm::erf(x / SQRT_2));
            [x * below, below + x * (-0.5 * x * x).exp() / (2.0 * PI).sqrt()]
        }
    }
}

/// Y, from a Z and a saved pre-activation that are finite.
pub(crate) struct Activated<'a> {
    pub z: &'a Wide,
    pub saved: &'a Wide,
    pub step: Nonlinear,
    pub bounds: Option<[f64; 2]>,
    /// The type that Z has.
    pub compute: ElementType,
}

impl Activated<'_> {
    /// An element of Y, and how far off it may be. A gate or a slope is near 1, and is held to 8 units of its last place.
    fn y(&self, entry: u64, row: u64, col: u64) -> (f64, f64) {
        let z = |col| self.z.get(entry, row, col).re;
        let (y, size) = match self.step {
            Nonlinear::None => (z(col), 0.0),
            Nonlinear::Forward(activation) => (value_and_slope(activation, z(col))[0], z(col)),
            Nonlinear::Gradient(activation) => {
                (z(col) * value_and_slope(activation, self.saved.get(entry, row, col).re)[1], z(col))
            }
            Nonlinear::Gated(SwiGlu::Halves) => {
                let (gate, up) = (z(col), z(col + self.z.grid.sizes[2] / 2));
                (gate * sigmoid(gate) * up, gate * up)
            }
            Nonlinear::Gated(SwiGlu::GptOss) => {
                let (gate, up) = (z(2 * col).min(7.0), z(2 * col + 1).clamp(-7.0, 7.0) + 1.0);
                (gate * sigmoid(1.702 * gate) * up, gate * up)
            }
        };
        (self.bounds.map_or(y, |[low, high]| y.clamp(low, high)), 8.0 * self.compute.epsilon() * size.abs())
    }

    /// Whether `d` is `scale` times Y as an `output`, for a power of two that keeps it in range.
    pub fn judge(&self, d: &Wide, scale: f64, output: ElementType) -> Checked {
        let [count, m, n] = d.grid.sizes;
        (0..count * m * n).map(|i| (i / (m * n), i / n % m, i % n)).try_for_each(|(entry, row, col)| {
            let (y, slack) = self.y(entry, row, col);
            let bound = scale * slack + rounding(output, scale * (y.abs() + slack));
            Worst::default().see(d.get(entry, row, col), (scale * y).into(), bound, || {
                format!("entry {entry}, element ({row}, {col})")
            })
        })
    }

    /// Whether `got` is the largest magnitude of an entry's Y, which has these rows and columns.
    pub fn judge_amax(&self, got: f64, entry: u64, [m, n]: [u64; 2]) -> Checked {
        let all = (0..m * n).map(|i| self.y(entry, i / n, i % n));
        let (largest, slack) =
            all.fold((0.0, 0.0), |(largest, most), (y, slack)| (y.abs().max(largest), slack.max(most)));
        let bound = slack + rounding(self.compute, largest);
        Worst::default().see(got.into(), largest.into(), bound, || format!("the amax of entry {entry}"))
    }

    /// Whether `got` is the sum of these elements of an entry's Y.
    pub fn judge_sum(&self, got: f64, entry: u64, places: impl Iterator<Item = [u64; 2]>) -> Checked {
        judge_sum(got, self.compute, places.map(|[row, col]| self.y(entry, row, col)))
    }
}

/// Whether `got` is the sum of these terms as a `ty`. Each comes with how far off it may be.
pub(crate) fn judge_sum(got: f64, ty: ElementType, terms: impl Iterator<Item = (f64, f64)>) -> Checked {
    let terms = Vec::from_iter(terms);
    let (sum, norm) = sum_and_norm(terms.iter().map(|term| term.0.into()));
    let slack =
        terms.iter().map(|term| term.1).sum::<f64>() + Sums::Rounded.bound(ty.epsilon(), terms.len() as u64, sum, norm);
    Worst::default()
        .see(got.into(), sum, slack + rounding(ty, sum.re.abs() + slack), || "a sum of rows or columns".into())
}

#[test]
fn the_other_form_of_gelu_a_missing_clamp_and_a_sum_of_rounded_terms_are_refused() {
    use crate::tools::suite::inputs::sample::Grid;
    let line =
        |value: &dyn Fn(f64) -> f64| Wide::from_fn(Grid::packed(1, 1, 40), |_, _, col| value(col as f64 / 7.0 - 3.0));
    let z = line(&|x| x);
    let judge = |step, bounds| Activated { z: &z, saved: &z, step, bounds, compute: ElementType::F32 };
    let [erf, tanh] = [Activation::GeluErf, Activation::Gelu].map(|it| line(&|x| value_and_slope(it, x)[0]));
    let forward = judge(Nonlinear::Forward(Activation::GeluErf), None);
    assert!(forward.judge(&erf, 1.0, ElementType::F32).is_ok() && forward.judge(&tanh, 1.0, ElementType::F32).is_err());
    assert!(judge(forward.step, Some([0.0, 1.0])).judge(&erf, 1.0, ElementType::F32).is_err());
    let sum_as = |ty: ElementType| erf.data.iter().map(|&y| ty.round(y).re).sum();
    let verdicts =
        [ElementType::F32, ElementType::Bf16].map(|ty| forward.judge_sum(sum_as(ty), 0, (0..40).map(|col| [0, col])));
    assert!(verdicts[0].is_ok() && verdicts[1].is_err());
    assert!(forward.judge_amax(erf.data[39].re, 0, [1, 40]).is_ok() && forward.judge_amax(3.0, 0, [1, 40]).is_err());
    for activation in [Activation::Relu, Activation::Gelu, Activation::Silu, Activation::GeluErf] {
        let by_difference =
            line(&|x| x * (value_and_slope(activation, x + 1e-6)[0] - value_and_slope(activation, x - 1e-6)[0]) / 2e-6);
        assert!(judge(Nonlinear::Gradient(activation), None).judge(&by_difference, 1.0, ElementType::F32).is_ok());
    }
}
