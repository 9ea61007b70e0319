//! Judges products and dots.

use std::sync::OnceLock;

use fastrand::Rng;

use super::bounds::{Sums, Worst, rounding, size, sum_and_norm, times};
use super::epilogue::value_and_slope;
use crate::tools::suite::checked::{Checked, ensure};
use crate::tools::suite::inputs::sample::Sample;
use crate::{Activation, Complex64, Element, ElementType};

/// Products of more multiply-adds than this are judged by samples and a random vector.
const EXHAUSTIVE: u64 = 1 << 25;

/// The terms of a product beyond alpha, beta and C. Each sample has D's sizes.
#[derive(Clone, Debug, Default)]
pub struct Fusion {
    /// Of A, B, C and D.
    pub(crate) scales: [Option<Sample<Complex64>>; 4],
    pub(crate) bias: Option<Sample<Complex64>>,
    pub(crate) activation: Option<Activation>,
    /// A saved pre-activation. With one, Z is multiplied by the activation's slope there.
    pub(crate) saved: Option<Sample<Complex64>>,
    pub(crate) bounds: Option<[f64; 2]>,
}

/// The whole formula of a product, with D in the type `output`.
#[allow(missing_docs)]
pub struct Reference<'a, T, O> {
    pub a: &'a Sample<T>,
    pub b: &'a Sample<T>,
    pub alpha: Complex64,
    /// beta and C, unless beta is zero.
    pub addend: Option<(Complex64, &'a Sample<O>)>,
    pub fusion: Option<&'a Fusion>,
    pub output: ElementType,
    pub sums: Sums,
    /// The sum and the norm of every element's terms, once all were needed. They are the same for each result judged.
    pub(crate) totals: OnceLock<Vec<(Complex64, f64)>>,
}

impl<'a, T: Element, O: Element> Reference<'a, T, O> {
    /// `A B`.
    pub fn plain(a: &'a Sample<T>, b: &'a Sample<T>, sums: Sums) -> Self {
        Self { a, b, alpha: Complex64::ONE, addend: None, fusion: None, output: O::TYPE, sums, totals: OnceLock::new() }
    }

    fn is_small(&self) -> bool {
        self.a.grid.sizes.into_iter().fold(self.b.grid.sizes[2], u64::saturating_mul) <= EXHAUSTIVE
    }

    /// Whether `d` is this product. An epilogue is not linear, so with one every element is looked at.
    pub fn judge(&self, d: &Sample<O>) -> Checked<f64> {
        self.judge_by(d, self.is_small() || self.fusion.is_some())
    }

    /// As `judge`, for sizes that a user chose: a large product with an epilogue gets the samples only.
    pub fn judge_any_size(&self, d: &Sample<O>) -> Checked<f64> {
        self.judge_by(d, self.is_small())
    }

    fn judge_by(&self, d: &Sample<O>, every_element: bool) -> Checked<f64> {
        let [count, m, n] = d.grid.sizes;
        let k = self.a.grid.sizes[2];
        let mut worst = Worst::default();
        if every_element {
            self.total_all();
            (0..count * m * n).try_for_each(|i| self.element(d, [i / (m * n), i / n % m, i % n], &mut worst))?;
            return Ok(worst.0);
        }
        let mut rng = Rng::with_seed(m ^ n << 20 ^ k << 40);
        for _ in 0..(EXHAUSTIVE / 8 / k).clamp(32, 1024) {
            // Half of all indices lie on an edge.
            let place = d.grid.sizes.map(|len| [0, len - 1, rng.u64(..len), rng.u64(..len)][rng.usize(..4)]);
            self.element(d, place, &mut worst)?;
        }
        if self.fusion.is_none() {
            self.times_signs(d, &mut rng, &mut worst)?;
        }
        Ok(worst.0)
    }

    /// Whether `amax` has each entry's largest magnitude of Y.
    pub fn judge_amax(&self, amax: &[Complex64]) -> Checked {
        let ([_, m, _], n) = (self.a.grid.sizes, self.b.grid.sizes[2]);
        (0..).zip(amax).try_for_each(|(entry, &got)| {
            self.total_all();
            let [low, high] =
                (0..m * n).map(|i| self.y([entry, i / n, i % n])).fold([0.0f64; 2], |[low, high], (y, slack)| {
                    if y.is_nan() || low.is_nan() {
                        [f64::NAN; 2]
                    } else {
                        [low.max(size(y) - slack), high.max(size(y) + slack)]
                    }
                });
            Worst::default()
                .see(got, ((low + high) / 2.0).into(), (high - low) / 2.0, || format!("the amax of entry {entry}"))
        })
    }

    /// As `judge_amax`. A large product's is held against `d`, which must have one scale and have passed.
    pub fn judge_amax_of(&self, amax: &[Complex64], d: &Sample<O>) -> Checked {
        if self.is_small() {
            return self.judge_amax(amax);
        }
        let mut largest = vec![0.0f64; amax.len()];
        d.grid.for_each(|entry, row, col| {
            largest[entry as usize] = largest[entry as usize].max(size(d.get(entry, row, col)))
        });
        amax.iter().zip(largest).try_for_each(|(&got, wanted)| {
            let scaled = (got.re * self.scale(3, [0; 3])).clamp(0.0, self.output.largest());
            Worst::default()
                .see(scaled.into(), wanted.into(), 2.0 * rounding(self.output, wanted), || "the scaled amax".into())
        })
    }

    #[inline]
    fn addend(&self, entry: u64, row: u64, col: u64) -> Complex64 {
        self.addend.map_or(Complex64::ZERO, |(beta, c)| times(beta, c.get(entry, row, col)))
    }

    fn scale(&self, which: usize, [entry, row, col]: [u64; 3]) -> f64 {
        self.fusion.and_then(|fusion| fusion.scales[which].as_ref()).map_or(1.0, |scale| scale.get(entry, row, col).re)
    }

    /// The terms that an element has.
    fn depth(&self) -> u64 {
        if self.alpha == Complex64::ZERO { 0 } else { self.a.grid.sizes[2] }
    }

    fn total(&self, [entry, row, col]: [u64; 3]) -> (Complex64, f64) {
        let (m, n) = (self.a.grid.sizes[1], self.b.grid.sizes[2]);
        match self.totals.get() {
            Some(all) => all[((entry * m + row) * n + col) as usize],
            None => {
                sum_and_norm((0..self.depth()).map(|l| times(self.a.get(entry, row, l), self.b.get(entry, l, col))))
            }
        }
    }

    fn total_all(&self) {
        let ([count, m, _], n) = (self.a.grid.sizes, self.b.grid.sizes[2]);
        self.totals.get_or_init(|| (0..count * m * n).map(|i| self.total([i / (m * n), i / n % m, i % n])).collect());
    }

    /// An element of Y, and how far off it may be.
    pub(crate) fn y(&self, place: [u64; 3]) -> (Complex64, f64) {
        let (y, slack) = self.activated(place);
        (self.fusion.and_then(|fusion| fusion.bounds).map_or(y, |[low, high]| y.re.clamp(low, high).into()), slack)
    }

    fn activated(&self, place @ [entry, row, col]: [u64; 3]) -> (Complex64, f64) {
        let (k, eps, (sum, norm)) = (self.depth(), self.output.epsilon(), self.total(place));
        let drift = self.sums.drift(k, (0..k).map(|l| [self.a.get(entry, row, l).re, self.b.get(entry, l, col).re]));
        let factor = self.alpha * self.scale(0, place) * self.scale(1, place);
        let bias = self
            .fusion
            .and_then(|fusion| fusion.bias.as_ref())
            .map_or(Complex64::ZERO, |bias| bias.get(entry, row, col));
        let terms = [times(factor, sum), self.addend(entry, row, col) * self.scale(2, place), bias];
        // Up to three roundings in a factor and two in the sum, or those of a complex product.
        let roundings = if matches!(self.sums, Sums::Exact | Sums::Drifting(_)) && drift == 0.0 {
            0.0
        } else if self.fusion.is_some() || self.output.is_complex() {
            3.0
        } else {
            1.0
        };
        let y: Complex64 = terms.iter().sum();
        let slack = size(factor) * (self.sums.bound(eps, k, sum, norm) + drift)
            + roundings * eps * terms.map(size).iter().sum::<f64>();
        let x = y.re;
        let saved = self.fusion.and_then(|fusion| fusion.saved.as_ref()).map(|saved| saved.get(entry, row, col).re);
        let smooth = match (self.fusion.and_then(|fusion| fusion.activation), saved) {
            (None, _) => return (y, slack),
            (Some(activation), Some(saved)) => x * value_and_slope(activation, saved)[1],
            // No drift brings this one up to zero.
            (Some(Activation::Relu), _) if drift > 0.0 && x < -slack => return (Complex64::ZERO, 0.0),
            (Some(Activation::Relu), _) => return (if x < 0.0 { Complex64::ZERO } else { y }, slack),
            (Some(activation), _) => value_and_slope(activation, x)[0],
        };
        // None is steeper than 1.13. An exponential and a division are each a few units off.
        (smooth.into(), 1.13 * slack + 8.0 * eps * x.abs())
    }

    fn element(&self, d: &Sample<O>, place @ [entry, row, col]: [u64; 3], worst: &mut Worst) -> Checked {
        let ((y, slack), scale) = (self.y(place), self.scale(3, place));
        let (got, is_exact) = (d.get(entry, row, col), slack == 0.0 || !slack.is_finite());
        let slack = scale.abs() * slack + if scale == 1.0 { 0.0 } else { self.output.epsilon() * size(y * scale) };
        let (wanted, bound) = if is_exact {
            (self.output.round(y * scale), 0.0)
        } else if let Sums::Drifting(_) = self.sums {
            // Rounding both ends of the range allows a narrow output its neighbour at a tie, and nowhere else.
            let [low, high] = [-slack, slack].map(|off| self.output.round(y * scale + off).re);
            (got.re.max(low).min(high).into(), 0.0)
        } else {
            let top = if self.output.is_fp8() { self.output.largest() } else { f64::INFINITY };
            let wanted = Complex64::new((y.re * scale).clamp(-top, top), y.im * scale);
            (wanted, slack + rounding(self.output, size(wanted) + slack))
        };
        worst.see(got, wanted, bound, || format!("entry {entry}, element ({row}, {col})"))
    }

    /// Compares `D r` with `alpha A (B r) + beta C r` for random signs r, which takes in every element.
    /// The signs make a row's errors add up as a random walk, whatever their own signs are.
    fn times_signs(&self, d: &Sample<O>, rng: &mut Rng, worst: &mut Worst) -> Checked {
        /// A walk strays this many times its norm with a probability below 1e-13.
        const STRAY: f64 = 8.0;
        let ([count, m, n], k, eps) = (d.grid.sizes, self.a.grid.sizes[2], self.output.epsilon());
        let signs: Vec<f64> = (0..n).map(|_| if rng.bool() { 1.0 } else { -1.0 }).collect();
        let add = |slot: &mut (Complex64, f64), value, square| *slot = (slot.0 + value, slot.1 + square);
        // No element drifts further than a sum of negative terms of the largest factors may.
        let largest = |input: &Sample<T>| input.data.iter().fold(0.0, |top, value| size(value.widen()).max(top));
        let drift = size(self.alpha) * self.sums.drift(k, std::iter::once_with(|| [-largest(self.a), largest(self.b)]));
        let zeros = |len| vec![(Complex64::ZERO, 0.0); (count * len) as usize];

        let (mut b_rows, mut products, mut results) = (zeros(k), zeros(m), zeros(m));
        let mut of_inputs = || {
            self.b.grid.for_each(|entry, l, col| {
                let b = self.b.get(entry, l, col);
                add(&mut b_rows[(entry * k + l) as usize], b * signs[col as usize], b.norm_sqr());
            });
            self.a.grid.for_each(|entry, row, l| {
                let (a, (signed, squares)) = (self.alpha * self.a.get(entry, row, l), b_rows[(entry * k + l) as usize]);
                add(&mut products[(entry * m + row) as usize], a * signed, a.norm_sqr() * squares);
            });
        };
        let mut of_result = || {
            d.grid.for_each(|entry, row, col| {
                let (got, addend) = (d.get(entry, row, col), self.addend(entry, row, col));
                let slack = rounding(self.output, size(got)) + eps * (size(got) + 2.0 * size(addend)) + drift;
                add(&mut results[(entry * m + row) as usize], (got - addend) * signs[col as usize], slack * slack);
            })
        };
        if cfg!(target_family = "wasm") {
            of_result();
            of_inputs();
        } else {
            std::thread::scope(|scope| {
                scope.spawn(of_result);
                of_inputs();
            });
        }
        (0u64..).zip(results.iter().zip(&products)).try_for_each(|(i, (&(got, slack), &(wanted, squares)))| {
            // In f64, the oracle's own sums over n round as much as the device's do.
            let own = Sums::Rounded.bound(f64::EPSILON, n, wanted, squares.sqrt());
            let bound = self.sums.bound(eps, k, wanted, squares.sqrt()) + STRAY * slack.sqrt() + own;
            worst.see(got, wanted, bound, || format!("entry {}, row {} times random signs", i / m, i % m))
        })
    }
}

/// Whether `results` are the dot products of the first columns of `x`, conjugated if asked, and `y`.
pub fn judge_dots<T: Element, S: Element>(
    x: &Sample<T>,
    conj: bool,
    y: &Sample<T>,
    results: &[S],
    sums: Sums,
) -> Checked<f64> {
    let [count, n, _] = x.grid.sizes;
    ensure!(results.len() as u64 == count, "got {} results, expected {count}", results.len());
    let mut worst = Worst::default();
    for (entry, got) in (0..count).zip(results) {
        let left = |i| if conj { x.get(entry, i, 0).conj() } else { x.get(entry, i, 0) };
        let (sum, norm) = sum_and_norm((0..n).map(|i| times(left(i), y.get(entry, i, 0))));
        worst.see(got.widen(), sum, sums.bound(S::TYPE.epsilon(), n, sum, norm), || format!("result {entry}"))?;
    }
    Ok(worst.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::f16;
    use crate::tools::suite::inputs::sample::{Grid, Storage, Values};

    fn multiply(a: &Sample<f32>, b: &Sample<f32>, round: fn(f64) -> f64) -> Sample<f32> {
        let ([_, m, k], n) = (a.grid.sizes, b.grid.sizes[2]);
        let [a, b] = [a, b].map(|input| input.data.iter().map(|&v| round(v.into())).collect::<Vec<_>>());
        Sample::from_fn(Grid::packed(1, m, n), |_, i, j| {
            (0..k).map(|l| a[(i * k + l) as usize] * b[(l * n + j) as usize]).sum::<f64>()
        })
    }

    fn to_half(value: f64) -> f64 {
        f16::from_f64(value).to_f64()
    }

    #[test]
    fn a_product_is_refused_as_zeros_with_one_bad_element_or_from_rounded_inputs() {
        // The second size is judged by samples.
        for (m, n, k) in [(17, 9, 300), (500, 500, 300)] {
            let rng = &mut Rng::with_seed(3);
            let a = Sample::new(Grid::packed(1, m, k), Values::Random, rng);
            let b = Sample::new(Grid::packed(1, k, n), Values::Random, rng);
            let (right, rounded) = (multiply(&a, &b, |v| v), multiply(&a, &b, to_half));
            for sums in [Sums::Rounded, Sums::Truncated] {
                let product = Reference::plain(&a, &b, sums);
                assert!(product.judge(&right).unwrap() < 0.1);
                assert!(product.judge(&Sample::from_fn(right.grid, |_, _, _| 0.0)).is_err());
                assert!(product.judge(&rounded).is_err());
                for (at, change) in [(m * n - 1, 0.01), (m * n / 2 + 3, 0.05), (n + 1, f32::NAN)] {
                    let mut wrong = right.clone();
                    wrong.data[at as usize] += change;
                    assert!(product.judge(&wrong).is_err(), "{sums:?} at {at}");
                }
            }
        }
    }

    #[test]
    fn a_fused_product_is_refused_without_its_activation_scale_or_amax() {
        let one = |value: f64| Sample::<Complex64>::from_fn(Grid::packed(1, 1, 1), |_, _, _| value);
        let fusion = Fusion {
            scales: [Some(one(2.0)), None, None, Some(one(4.0))],
            bias: Some(one(-2.0)),
            activation: Some(Activation::Silu),
            ..Fusion::default()
        };
        let (a, b) = (one(0.5), one(3.0));
        let product =
            Reference { fusion: Some(&fusion), output: ElementType::F32, ..Reference::plain(&a, &b, Sums::Rounded) };
        let y = 0.731_058_578_6;
        assert!(product.judge(&one(4.0 * y)).is_ok() && product.judge_amax(&[y.into()]).is_ok());
        assert!([4.0, y, 4.0 * y + 1e-4].iter().all(|&wrong| product.judge(&one(wrong)).is_err()));
        assert!([1.0, 4.0 * y, 0.0].iter().all(|&wrong| product.judge_amax(&[wrong.into()]).is_err()));
    }

    #[test]
    fn drift_is_allowed_but_one_term_is_not_even_in_a_very_deep_or_a_sampled_product() {
        for (m, n, k) in [(2, 2, 300_007), (340, 340, 300)] {
            let rng = &mut Rng::with_seed(5);
            let a = Sample::new(Grid::packed(1, m, k), Values::Integers, rng);
            let b = Sample::new(Grid::packed(1, k, n), Values::Integers, rng);
            let mut drifted = multiply(&a, &b, |v| v);
            drifted.data.iter_mut().for_each(|sum| *sum -= k as f32 * f32::EPSILON);
            let product = Reference::plain(&a, &b, Sums::Drifting(ElementType::F16));
            assert!(product.judge(&drifted).is_ok() && Reference::plain(&a, &b, Sums::Exact).judge(&drifted).is_err());
            for term in [1.0, -1.0] {
                let mut wrong = drifted.clone();
                wrong.data[n as usize + 1] += term;
                assert!(product.judge(&wrong).is_err(), "{term} in {k}");
            }
        }
    }

    #[test]
    fn drift_moves_a_narrow_output_only_at_a_tie_and_a_relu_only_at_zero() {
        let line = |grid, values: [f64; 2]| Sample::<Complex64>::from_fn(grid, |_, i, j| values[(i + j) as usize]);
        let (ones, relu) = (line(Grid::packed(1, 2, 1), [1.0; 2]), Some(Activation::Relu));
        let allowed = |terms, output, activation, candidates: &[f64]| {
            let (a, fusion) = (line(Grid::packed(1, 1, 2), terms), Fusion { activation, ..Fusion::default() });
            let sums = Sums::Drifting(ElementType::F16);
            let product = Reference { fusion: Some(&fusion), output, ..Reference::plain(&a, &ones, sums) };
            let is_allowed = |&got: &f64| product.judge(&line(Grid::packed(1, 1, 1), [got; 2])).is_ok();
            Vec::from_iter(candidates.iter().copied().filter(is_allowed))
        };
        let near = [14.0, 15.0, 16.0, 18.0, 20.0, f64::NAN];
        assert_eq!(allowed([18.0, -1.0], ElementType::E4M3, None, &near), [16.0, 18.0]);
        assert_eq!(allowed([17.0, -1.0], ElementType::E4M3, None, &near), [16.0]);
        // With no negative term, the instruction is exact.
        assert_eq!(allowed([16.0, 1.0], ElementType::E4M3, None, &near), [16.0]);
        assert_eq!(allowed([1.0, -1.0], ElementType::F32, relu, &[0.0, 1e-7, 1e-5]), [0.0, 1e-7]);
        assert_eq!(allowed([1.0, -2.0], ElementType::F32, relu, &[0.0, 1e-7, 1e-5]), [0.0]);
    }

    #[test]
    fn a_dot_is_refused_as_zero_or_from_rounded_inputs() {
        let rng = &mut Rng::with_seed(4);
        let [x, y] = [(); 2].map(|()| Sample::<f32>::new(Grid::packed(1, 200, 1), Values::Random, rng));
        let dot = |round: fn(f64) -> f64| {
            (0..200).map(|i| round(x.get(0, i, 0).re) * round(y.get(0, i, 0).re)).sum::<f64>() as f32
        };
        assert!(judge_dots(&x, false, &y, &[dot(|v| v)], Sums::Rounded).is_ok());
        assert!(judge_dots(&x, false, &y, &[dot(to_half)], Sums::Rounded).is_err());
        assert!(judge_dots(&x, false, &y, &[0.0f32], Sums::Rounded).is_err());
    }

    #[test]
    fn a_write_to_padding_or_a_guard_is_seen() {
        let sample =
            Sample::<f16>::new(Grid::stored(Storage::RowOdd, 1, 2, 2), Values::Integers, &mut Rng::with_seed(6));
        let written = |at: usize| {
            let mut data = sample.data.clone();
            data[at] = f16::MAX;
            sample.updated(data)
        };
        assert!(written(sample.grid.at(0, 1, 1)).is_ok());
        assert!(written(sample.grid.at(0, 0, 1) + 1).is_err());
        assert!(written(sample.grid.at(0, 0, 0) - 1).is_err());
    }
}
