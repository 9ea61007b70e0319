//! Judges results in f64, sharing no code with any backend.
//!
//! Each judge returns the worst error that it saw, as a fraction of the error allowed.

use fastrand::Rng;

use super::sample::Sample;
use super::{Fault, Verdict};
use crate::{Diagonal, Element, ElementType, Field, HostCsr, Triangle};

const EPS: f64 = f32::EPSILON as f64;

/// Products of more multiply-adds than this are judged by samples and a random vector.
const EXHAUSTIVE: u64 = 1 << 26;

/// How sums were formed, and so how wrong they may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sums {
    /// Of small integers: not at all.
    Exact,
    /// `8 eps sqrt(k) norm`, where norm is the root of the sum of the squared terms.
    Rounded,
    /// On matrix cores, whose every instruction may truncate: `eps (k / 8) (|sum| + norm)` more.
    Truncated,
}

impl Sums {
    fn bound(self, k: u64, sum: f64, norm: f64) -> f64 {
        let rounded = 8.0 * EPS * (k as f64).sqrt() * norm;
        match self {
            Self::Exact => 0.0,
            Self::Rounded => rounded,
            Self::Truncated => rounded + EPS * k as f64 / 8.0 * (sum.abs() + norm),
        }
    }
}

/// The most that rounding `value` to `ty` can change it.
fn rounding(ty: ElementType, value: f64) -> f64 {
    match ty {
        ElementType::F32 => value.abs() * EPS / 2.0,
        ElementType::F16 => (value.abs() * 2f64.powi(-11)).max(2f64.powi(-25)),
    }
}

/// The worst ratio of error to bound so far. NaN is never within a bound.
#[derive(Default)]
struct Worst(f64);

impl Worst {
    fn see(&mut self, got: f64, wanted: f64, bound: f64, place: impl FnOnce() -> String) -> Verdict {
        let error = (got - wanted).abs();
        if got == wanted || (wanted.is_nan() && got.is_nan()) {
            Ok(())
        } else if error <= bound && bound.is_finite() {
            self.0 = self.0.max(error / bound);
            Ok(())
        } else {
            Err(Fault::Failed(format!("{} is {got:e}, expected {wanted:e} within {bound:e}", place())))
        }
    }
}

/// The sum of the terms, and the root of the sum of their squares.
fn sum_and_norm(terms: impl Iterator<Item = f64>) -> (f64, f64) {
    let (sum, squares) = terms.fold((0.0, 0.0), |(sum, squares), term| (sum + term, squares + term * term));
    (sum, f64::sqrt(squares))
}

/// `alpha A B + beta C`.
#[allow(missing_docs)]
pub struct Product<'a, T, O> {
    pub a: &'a Sample<T>,
    pub b: &'a Sample<T>,
    pub alpha: f64,
    /// beta and C, unless beta is zero.
    pub addend: Option<(f64, &'a Sample<O>)>,
    pub sums: Sums,
}

impl<T: Element, O: Element> Product<'_, T, O> {
    /// Whether `d` is this product.
    pub fn judge(&self, d: &Sample<O>) -> Verdict<f64> {
        let [count, m, n] = d.grid.sizes;
        let k = self.a.grid.sizes[2];
        let mut worst = Worst::default();
        if count * m * n * k <= EXHAUSTIVE {
            (0..count * m * n).try_for_each(|i| self.element(d, [i / (m * n), i / n % m, i % n], &mut worst))?;
            return Ok(worst.0);
        }
        let mut rng = Rng::with_seed(m ^ n << 20 ^ k << 40);
        for _ in 0..(EXHAUSTIVE / 16 / k).clamp(32, 1024) {
            // Half of all indices lie on an edge.
            let place = d.grid.sizes.map(|len| [0, len - 1, rng.u64(..len), rng.u64(..len)][rng.usize(..4)]);
            self.element(d, place, &mut worst)?;
        }
        self.times_signs(d, &mut rng, &mut worst)?;
        Ok(worst.0)
    }

    fn addend(&self, entry: u64, row: u64, col: u64) -> f64 {
        self.addend.map_or(0.0, |(beta, c)| beta * c.get(entry, row, col))
    }

    fn element(&self, d: &Sample<O>, [entry, row, col]: [u64; 3], worst: &mut Worst) -> Verdict {
        let k = if self.alpha == 0.0 { 0 } else { self.a.grid.sizes[2] };
        let (sum, norm) = sum_and_norm((0..k).map(|l| self.a.get(entry, row, l) * self.b.get(entry, l, col)));
        let (product, addend) = (self.alpha * sum, self.addend(entry, row, col));
        let (wanted, bound) = if self.sums == Sums::Exact {
            (O::narrow(product + addend).widen(), 0.0)
        } else {
            let before = self.alpha.abs() * self.sums.bound(k, sum, norm) + EPS * (product.abs() + addend.abs());
            (product + addend, before + rounding(O::TYPE, (product + addend).abs() + before))
        };
        worst.see(d.get(entry, row, col), wanted, bound, || format!("entry {entry}, element ({row}, {col})"))
    }

    /// Compares `D r` with `alpha A (B r) + beta C r` for random signs r, which takes in every element.
    /// The signs make a row's errors add up as a random walk, whatever their own signs are.
    fn times_signs(&self, d: &Sample<O>, rng: &mut Rng, worst: &mut Worst) -> Verdict {
        /// A walk strays this many times its norm with a probability below 1e-13.
        const STRAY: f64 = 8.0;
        let ([count, m, n], k) = (d.grid.sizes, self.a.grid.sizes[2]);
        let signs: Vec<f64> = (0..n).map(|_| if rng.bool() { 1.0 } else { -1.0 }).collect();
        let add = |slot: &mut [f64; 2], value: f64, square: f64| *slot = [slot[0] + value, slot[1] + square];

        let mut b_rows = vec![[0.0; 2]; (count * k) as usize];
        self.b.grid.for_each(|entry, l, col| {
            let b = self.b.get(entry, l, col);
            add(&mut b_rows[(entry * k + l) as usize], b * signs[col as usize], b * b);
        });
        let mut products = vec![[0.0; 2]; (count * m) as usize];
        self.a.grid.for_each(|entry, row, l| {
            let (a, [signed, squares]) = (self.alpha * self.a.get(entry, row, l), b_rows[(entry * k + l) as usize]);
            add(&mut products[(entry * m + row) as usize], a * signed, a * a * squares);
        });
        let mut results = vec![[0.0; 2]; (count * m) as usize];
        d.grid.for_each(|entry, row, col| {
            let (got, addend) = (d.get(entry, row, col), self.addend(entry, row, col));
            let slack = rounding(O::TYPE, got) + EPS * (got.abs() + 2.0 * addend.abs());
            add(&mut results[(entry * m + row) as usize], (got - addend) * signs[col as usize], slack * slack);
        });
        (0u64..).zip(results.iter().zip(&products)).try_for_each(|(i, (&[got, slack], &[wanted, squares]))| {
            let bound = self.sums.bound(k, wanted, squares.sqrt()) + STRAY * slack.sqrt();
            worst.see(got, wanted, bound, || format!("entry {}, row {} times random signs", i / m, i % m))
        })
    }
}

/// Whether `results` are the dot products of the first columns of `x` and `y`.
pub fn judge_dots<T: Element>(x: &Sample<T>, y: &Sample<T>, results: &[T::Compute], sums: Sums) -> Verdict<f64> {
    let [count, n, _] = x.grid.sizes;
    super::ensure!(results.len() as u64 == count, "got {} results, expected {count}", results.len());
    let mut worst = Worst::default();
    for (entry, got) in (0..count).zip(results) {
        let (sum, norm) = sum_and_norm((0..n).map(|i| x.get(entry, i, 0) * y.get(entry, i, 0)));
        worst.see(crate::element::sealed::Convert::widen(*got), sum, sums.bound(n, sum, norm), || {
            format!("result {entry}")
        })?;
    }
    Ok(worst.0)
}

/// `op(A) X = alpha B`.
#[allow(missing_docs)]
pub struct System<'a, S> {
    pub matrix: &'a HostCsr<S>,
    pub triangle: Triangle,
    pub diagonal: Diagonal,
    pub transposed: bool,
    pub alpha: f64,
    pub b: &'a Sample<S>,
}

impl<S: Field> System<'_, S> {
    /// Whether `x` has a componentwise backward error of at most `4 eps (longest row + 2)`.
    /// Terms below the smallest normal number may have been flushed, and do not count.
    pub fn judge(&self, x: &Sample<S>) -> Verdict<f64> {
        let [_, n, columns] = x.grid.sizes;
        let unit = self.diagonal == Diagonal::Unit;
        let mut entries: Vec<_> = self
            .matrix
            .triplets()
            .filter(|&(row, col, _)| if row == col { !unit } else { (col < row) == (self.triangle == Triangle::Lower) })
            .map(
                |(row, col, value)| if self.transposed { (col, row, value.widen()) } else { (row, col, value.widen()) },
            )
            .collect();
        entries.extend((0..n).filter(|_| unit).map(|row| (row, row, 1.0)));
        let mut lengths = vec![0u32; n as usize];
        entries.iter().for_each(|&(row, ..)| lengths[row as usize] += 1);
        let allowed = 4.0 * EPS * f64::from(lengths.into_iter().max().unwrap_or(0) + 2);

        let mut worst = Worst::default();
        for column in 0..columns {
            let mut rows = vec![[0.0; 3]; n as usize];
            for &(row, col, value) in &entries {
                let ([sum, size, flushed], x) = (rows[row as usize], x.get(0, col, column));
                let lost = f64::from(f32::MIN_POSITIVE)
                    * (1.0 + value.abs() + if value.abs() < f32::MIN_POSITIVE.into() { x.abs() } else { 0.0 });
                rows[row as usize] = [sum + value * x, size + (value * x).abs(), flushed + lost];
            }
            for (row, &[sum, size, flushed]) in (0..n).zip(&rows) {
                let wanted = self.alpha * self.b.get(0, row, column);
                worst.see(sum, wanted, allowed * (size + wanted.abs()) + flushed, || {
                    format!("row {row} of A X, column {column},")
                })?;
            }
        }
        Ok(worst.0)
    }
}

#[cfg(test)]
mod tests {
    use super::super::sample::{Grid, Storage, Values, dominant, stencil};
    use super::*;
    use crate::f16;

    fn multiply(a: &Sample<f32>, b: &Sample<f32>, round: fn(f64) -> f64) -> Sample<f32> {
        let ([_, m, k], n) = (a.grid.sizes, b.grid.sizes[2]);
        let [a, b] = [a, b].map(|input| input.data.iter().map(|&v| round(v.into())).collect::<Vec<_>>());
        Sample::from_fn(Grid::packed(1, m, n), |_, i, j| {
            (0..k).map(|l| a[(i * k + l) as usize] * b[(l * n + j) as usize]).sum()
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
                let product = Product { a: &a, b: &b, alpha: 1.0, addend: None, sums };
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
    fn a_dot_is_refused_as_zero_or_from_rounded_inputs() {
        let rng = &mut Rng::with_seed(4);
        let [x, y] = [(); 2].map(|()| Sample::<f32>::new(Grid::packed(1, 200, 1), Values::Random, rng));
        let dot =
            |round: fn(f64) -> f64| (0..200).map(|i| round(x.get(0, i, 0)) * round(y.get(0, i, 0))).sum::<f64>() as f32;
        assert!(judge_dots(&x, &y, &[dot(|v| v)], Sums::Rounded).is_ok());
        assert!(judge_dots(&x, &y, &[dot(to_half)], Sums::Rounded).is_err());
        assert!(judge_dots(&x, &y, &[0.0], Sums::Rounded).is_err());
    }

    #[test]
    fn a_solution_is_refused_as_zeros_with_one_bad_element_or_rounded() {
        let rng = &mut Rng::with_seed(5);
        let matrix = dominant::<f32>(64, stencil(&[8, 8]), false, rng).unwrap();
        let x = Sample::<f32>::new(Grid::packed(1, 64, 1), Values::Random, rng);
        let row_sum = |i| matrix.triplets().filter(|t| t.0 == i).map(|(_, j, a)| f64::from(a) * x.get(0, j, 0)).sum();
        let b = Sample::from_fn(x.grid, |_, i, _| row_sum(i));
        let system = System {
            matrix: &matrix,
            triangle: Triangle::Lower,
            diagonal: Diagonal::NonUnit,
            transposed: false,
            alpha: 1.0,
            b: &b,
        };
        let judge = |change: &dyn Fn(u64, f64) -> f64| {
            system.judge(&Sample::from_fn(x.grid, |_, i, _| change(i, x.get(0, i, 0))))
        };
        assert!(judge(&|_, v| v).is_ok());
        assert!(judge(&|_, _| 0.0).is_err());
        assert!(judge(&|_, v| to_half(v)).is_err());
        for bad in [1e-4, f64::INFINITY, f64::NAN] {
            assert!(judge(&|i, v| if i == 63 { v + bad } else { v }).is_err());
        }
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
