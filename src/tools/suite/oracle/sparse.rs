//! Judges sparse products, solves and factors.

use std::collections::HashMap;

use super::bounds::{Sums, Worst, size, times};
use crate::tools::suite::checked::{Checked, ensure};
use crate::tools::suite::inputs::sample::Sample;
use crate::{Complex64, Diagonal, ElementType, Field, HostCsr, Triangle};

/// What is done to a matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Transform {
    Plain,
    Transpose,
    Adjoint,
}

impl Transform {
    /// Each of them.
    pub const ALL: [Self; 3] = [Self::Plain, Self::Transpose, Self::Adjoint];

    /// A triangle, so transformed.
    pub fn of<'a, S: Field>(self, triangular: crate::Triangular<'a, S>) -> crate::Triangular<'a, S> {
        match self {
            Self::Plain => triangular,
            Self::Transpose => triangular.transpose(),
            Self::Adjoint => triangular.adjoint(),
        }
    }
}

/// `op(A) X = alpha B`.
#[allow(missing_docs)]
pub struct System<'a, S> {
    pub matrix: &'a HostCsr<S>,
    pub triangle: Triangle,
    pub diagonal: Diagonal,
    pub op: Transform,
    pub alpha: Complex64,
    pub b: &'a Sample<S>,
}

fn smallest_normal(ty: ElementType) -> f64 {
    if ty.epsilon() == f64::EPSILON { f64::MIN_POSITIVE } else { f32::MIN_POSITIVE.into() }
}

impl<S: Field> System<'_, S> {
    /// Whether `x` has a componentwise backward error of at most `4 eps (longest row + 2)`.
    /// Terms below the smallest normal number may have been flushed, and do not count.
    pub fn judge(&self, x: &Sample<S>) -> Checked<f64> {
        let [_, n, columns] = x.grid.sizes;
        let (unit, tiny) = (self.diagonal == Diagonal::Unit, smallest_normal(S::TYPE));
        let mut entries: Vec<_> = self
            .matrix
            .triplets()
            .filter(|&(row, col, _)| if row == col { !unit } else { (col < row) == (self.triangle == Triangle::Lower) })
            .map(|(row, col, value)| match self.op {
                Transform::Plain => (row, col, value.widen()),
                Transform::Transpose => (col, row, value.widen()),
                Transform::Adjoint => (col, row, value.widen().conj()),
            })
            .collect();
        entries.extend((0..n).filter(|_| unit).map(|row| (row, row, Complex64::ONE)));
        let mut lengths = vec![0u32; n as usize];
        entries.iter().for_each(|&(row, ..)| lengths[row as usize] += 1);
        let allowed = 4.0 * S::TYPE.epsilon() * f64::from(lengths.into_iter().max().unwrap_or(0) + 2);

        let mut worst = Worst::default();
        for column in 0..columns {
            let mut rows = vec![(Complex64::ZERO, 0.0); n as usize];
            for &(row, col, value) in &entries {
                let ((sum, bound), x) = (&mut rows[row as usize], x.get(0, col, column));
                let flushed = tiny * (1.0 + size(value) + if size(value) < tiny { size(x) } else { 0.0 });
                *sum += times(value, x);
                *bound += allowed * size(value) * size(x) + flushed;
            }
            for (row, &(sum, bound)) in (0..n).zip(&rows) {
                let wanted = times(self.alpha, self.b.get(0, row, column));
                worst.see(sum, wanted, bound + allowed * size(wanted), || {
                    format!("row {row} of A X, column {column},")
                })?;
            }
        }
        Ok(worst.0)
    }
}

/// Whether `y` is `alpha A x + beta old`, where a zero factor drops its term.
pub fn judge_product<S: Field>(
    matrix: &HostCsr<S>,
    [(alpha, x), (beta, old)]: [(Complex64, &Sample<S>); 2],
    y: &Sample<S>,
    sums: Sums,
) -> Checked<f64> {
    let ([_, n, columns], eps, mut worst) = (y.grid.sizes, S::TYPE.epsilon(), Worst::default());
    for column in 0..columns {
        let mut rows = vec![(Complex64::ZERO, 0.0, 0); n as usize];
        for (row, col, value) in matrix.triplets().filter(|_| alpha != Complex64::ZERO) {
            let ((sum, squares, count), term) = (rows[row as usize], times(value.widen(), x.get(0, col, column)));
            rows[row as usize] = (sum + term, squares + term.norm_sqr(), count + 1);
        }
        for (row, (sum, squares, count)) in (0..n).zip(rows) {
            let addend = if beta == Complex64::ZERO { beta } else { times(beta, old.get(0, row, column)) };
            let rounding = if sums == Sums::Exact { 0.0 } else { 3.0 * eps * (size(alpha * sum) + size(addend)) };
            let bound = size(alpha) * sums.bound(eps, count, sum, squares.sqrt()) + rounding;
            worst.see(y.get(0, row, column), times(alpha, sum) + addend, bound, || {
                format!("element ({row}, {column})")
            })?;
        }
    }
    Ok(worst.0)
}

/// Whether `L U`, both held in `factors`, equals `matrix` wherever that has an entry, which defines
/// ILU(0). Each sum may be off by `4 eps (terms + 2)` of the size of its terms.
pub fn judge_factors<S: Field>(matrix: &HostCsr<S>, factors: &HostCsr<S>) -> Checked<f64> {
    let places = |of: &HostCsr<S>| of.triplets().map(|(row, col, _)| (row, col)).collect::<Vec<_>>();
    ensure!(places(matrix) == places(factors), "the factors have another pattern");
    let entry: HashMap<_, _> = factors.triplets().map(|(row, col, value)| ((row, col), value.widen())).collect();
    let (mut left, mut above) = (vec![Vec::new(); matrix.nrows() as usize], vec![Vec::new(); matrix.nrows() as usize]);
    for (row, col, _) in factors.triplets() {
        if col < row { left[row as usize].push(col) } else { above[col as usize].push(row) }
    }
    let mut worst = Worst::default();
    for (row, col, wanted) in matrix.triplets() {
        let inner = [&left[row as usize], &above[col as usize]].into_iter().min_by_key(|list| list.len());
        let product = |&k: &u64| Some(entry.get(&(row, k))? * entry.get(&(k, col))?).filter(|_| k < row && k <= col);
        let own = (row <= col).then(|| entry[&(row, col)]);
        let terms: Vec<_> = inner.into_iter().flatten().filter_map(product).chain(own).collect();
        let bound = 4.0 * S::TYPE.epsilon() * (terms.len() + 2) as f64 * terms.iter().copied().map(size).sum::<f64>();
        worst.see(terms.iter().sum(), wanted.widen(), bound, || format!("element ({row}, {col}) of L U"))?;
    }
    Ok(worst.0)
}

/// `|b - A x| / |b|`, and how far rounding in `S` could move that figure.
pub fn relative_residual<S: Field>(matrix: &HostCsr<S>, b: &[S], x: &[S]) -> (f64, f64) {
    let mut rows: Vec<_> = b.iter().map(|b| (b.widen(), size(b.widen()))).collect();
    for (row, col, value) in matrix.triplets() {
        let ((rest, sizes), term) = (&mut rows[row as usize], times(value.widen(), x[col as usize].widen()));
        (*rest, *sizes) = (*rest - term, *sizes + size(term));
    }
    let norm = |sizes: &mut dyn Iterator<Item = f64>| sizes.fold(0.0, f64::hypot);
    let of_b = norm(&mut b.iter().map(|b| size(b.widen())));
    (
        norm(&mut rows.iter().map(|row| size(row.0))) / of_b,
        2.0 * S::TYPE.epsilon() * norm(&mut rows.iter().map(|row| row.1)) / of_b,
    )
}

/// `|b - A x| / |b|`, with each row summed in twice f64's precision, for an x so large that plain sums could not tell.
pub fn precise_residual<S: Field>(matrix: &HostCsr<S>, b: &[S], x: &[S]) -> f64 {
    let subtract = |[sum, lost]: &mut [f64; 2], a: f64, x: f64| {
        let (product, before) = (a * x, *sum);
        *sum -= product;
        let taken = before - *sum;
        *lost += (before - (*sum + taken)) + (taken - product) - a.mul_add(x, -product);
    };
    let mut rows = Vec::from_iter(b.iter().map(|b| [[b.widen().re, 0.0], [b.widen().im, 0.0]]));
    for (row, col, a) in matrix.triplets() {
        let ([re, im], a, x) = (&mut rows[row as usize], a.widen(), x[col as usize].widen());
        subtract(re, a.re, x.re);
        subtract(re, -a.im, x.im);
        subtract(im, a.re, x.im);
        subtract(im, a.im, x.re);
    }
    let of_b = b.iter().map(|b| b.widen().norm()).fold(0.0, f64::hypot);
    rows.iter().flatten().map(|[sum, lost]| sum + lost).fold(0.0, f64::hypot) / of_b
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::tools::suite::inputs::sample::{Grid, Values, dominant, rebuilt, stencil};
    use crate::{Complex32, IndexBase, f16};

    /// A lower triangle, an x, and their product.
    fn example<S: Field>() -> (HostCsr<S>, Sample<S>, Sample<S>) {
        let rng = &mut Rng::with_seed(5);
        let matrix = dominant::<S>(64, stencil(&[8, 8]), false, rng).unwrap();
        let x = Sample::<S>::new(Grid::packed(1, 64, 1), Values::Random, rng);
        let row =
            |i| matrix.triplets().filter(|t| t.0 == i).map(|(_, j, a)| a.widen() * x.get(0, j, 0)).sum::<Complex64>();
        let b = Sample::from_fn(x.grid, |_, i, _| row(i));
        (matrix, x, b)
    }

    /// The right answer passes. Zeros, rounded values and one bad last element do not.
    fn only_the_right_one<S: Field>(right: &Sample<S>, judge: impl Fn(&Sample<S>) -> Checked<f64>) {
        let passes = |change: &dyn Fn(u64, Complex64) -> Complex64| {
            judge(&Sample::from_fn(right.grid, |_, i, _| change(i, right.get(0, i, 0)))).is_ok()
        };
        assert!(passes(&|_, v| v) && !passes(&|_, _| Complex64::ZERO));
        assert!(!passes(&|_, v| Complex64::new(f16::from_f64(v.re).to_f64(), v.im)));
        assert_eq!(passes(&|_, v| v.conj()), !S::TYPE.is_complex());
        for bad in [1e-4, f64::INFINITY, f64::NAN] {
            assert!(!passes(&|i, v| if i == 63 { v + bad } else { v }));
        }
    }

    fn solutions_and_products<S: Field>() {
        let (matrix, x, b) = example::<S>();
        let (triangle, diagonal, one) = (Triangle::Lower, Diagonal::NonUnit, Complex64::ONE);
        only_the_right_one(&x, |x| {
            System { matrix: &matrix, triangle, diagonal, op: Transform::Plain, alpha: one, b: &b }.judge(x)
        });
        only_the_right_one(&b, |y| judge_product(&matrix, [(one, &x), (0.0.into(), &x)], y, Sums::Rounded));
        let (right, slack) = relative_residual(&matrix, &b.data, &x.data);
        assert!(right <= slack && relative_residual(&matrix, &b.data, &[S::ZERO; 64]).0 == 1.0);
    }

    #[test]
    fn a_wrong_solution_or_product_is_refused() {
        solutions_and_products::<f32>();
        solutions_and_products::<Complex32>();
    }

    #[test]
    fn factors_are_refused_with_any_one_entry_off() {
        let full =
            |values: &[f32]| HostCsr::from_parts((2, 2), &[0, 2, 4], &[0, 1, 0, 1], values, IndexBase::Zero).unwrap();
        let (matrix, factors) = (full(&[4.0, 1.0, 2.0, 4.5]), full(&[4.0, 1.0, 0.5, 4.0]));
        assert!(judge_factors(&matrix, &factors).is_ok());
        for wrong in 0..4 {
            let entries = (0..)
                .zip(factors.triplets())
                .map(|(i, (row, col, v))| (row, col, f64::from(v) + if i == wrong { 1e-4 } else { 0.0 }));
            let changed = rebuilt(&factors, entries.map(|(row, col, v)| (row, col, v.into()))).unwrap();
            assert!(judge_factors(&matrix, &changed).is_err());
        }
    }

    #[test]
    fn a_precise_residual_keeps_what_plain_sums_lose() {
        let (large, step) = (2f64.powi(30), 2f64.powi(-30));
        let matrix = HostCsr::from_triplets((1, 2), &[0, 0], &[0, 1], &[large + 1.0, -1.0], IndexBase::Zero).unwrap();
        assert_eq!(precise_residual(&matrix, &[step], &[large - 1.0, large * large]), large + 1.0);
    }
}
