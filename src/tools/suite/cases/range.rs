//! The ends of the range: nothing overflows or underflows on the way to a result that is within it.

use super::sparse::support::{applied, stops_at};
use crate::ErrorKind::Breakdown;
use crate::base::element::sealed::Convert;
use crate::base::element::with_element;
use crate::tools::suite::checked::{Checked, ensure, identical, same};
use crate::tools::suite::harness::{Case, Level, Trial};
use crate::tools::suite::inputs::FIELDS;
use crate::tools::suite::inputs::patterns::square;
use crate::{Activation, Complex32, Complex64, Csr, Element, ElementType, F8E4M3, F8E5M2, Field, Fp8, Gemm, HostCsr};
use crate::{Ic0, Ilu0, IndexBase, Jacobi, MatLayout, PivotFault, Queue, Real, Scale, Triangle, Triangular, f16};

pub(super) fn cases() -> Vec<Case> {
    let mut cases = vec![
        Case::quick("range/known/two-small-scales", two_small_scales),
        Case::quick("range/known/factors-not-finite", factors_not_finite),
        Case::quick("range/known/moving-keeps-bits", moving_keeps_bits),
        Case::quick("range/known/quantize/e4m3", quantize::<F8E4M3>),
        Case::new(Level::Full, "range/known/quantize/e5m2", quantize::<F8E5M2>),
        Case::quick("range/known/subnormal-product", subnormal_product),
        Case::quick("range/scales/f32", scales::<f32, f32>),
        Case::quick("range/scales/f16", scales::<f32, f16>),
        Case::new(Level::Full, "range/scales/f64", scales::<f64, f64>),
    ];
    for ty in FIELDS {
        let level = if matches!(ty, ElementType::F32 | ElementType::C64) { Level::Quick } else { Level::Full };
        cases.push(Case::new(level, format!("range/vectors/{ty}"), async move |trial| {
            trial.needs(ty)?;
            with_element!(ty, S in Field => vectors::<S>(trial).await)
        }));
        cases.push(Case::new(level, format!("range/sparse/{ty}"), async move |trial| {
            trial.needs(ty)?;
            with_element!(ty, S in Field => sparse::<S>(trial).await)
        }));
    }
    cases
}

fn two_to(exponent: i32) -> f64 {
    libm::ldexp(1.0, exponent)
}

/// The exponent of the largest number. That of a subnormal with room for some digits is 10 below its negative.
fn top<S: Field>() -> i32 {
    libm::ilogb(S::TYPE.largest())
}

fn of<S: Element>(values: &[f64]) -> Vec<S> {
    values.iter().map(|&value| S::narrow(value)).collect()
}

fn near<S: Element>(got: S, wanted: impl Into<Complex64>, tolerance: f64, what: &str) -> Checked {
    let (got, wanted) = (got.widen(), wanted.into());
    let [error, size] = [got - wanted, wanted].map(|z| z.re.abs().max(z.im.abs()));
    ensure!(got.is_finite() && error <= tolerance * size, "{what} is {got:e}, expected {wanted:e}");
    Ok(())
}

async fn two_small_scales(trial: &mut Trial<'_>) -> Checked {
    let q = trial.q;
    let ((values, scale), mut d) = (q.quantize::<F8E5M2>(&q.full(16, 1e-15f32)?)?, q.zeros::<f32>(1)?);
    let row = values.view(MatLayout::row_major(1, 16))?;
    Gemm::new(row, row.t()).scale_a(&scale).scale_b(&scale).run(q, d.view_mut(MatLayout::row_major(1, 1))?)?;
    near(q.read(&d).await?[0], 1.6e-29, 1e-5, "the product")
}

/// Powers of two whose partial products leave the range, in every place and order, through every algorithm.
async fn scales<S: Real, T: Element<Compute = S>>(trial: &mut Trial<'_>) -> Checked {
    trial.needs(S::TYPE)?;
    let (q, far, [m, k]) = (trial.q, top::<S>() - 7, [5, 16]);
    // Those of alpha, A, B, beta, C and D. Each term comes to 2^result.
    let exponents = [
        ([far, far, -far, far, 0, -far], 0),
        ([far, -far, -far, 0, -far, far], 0),
        ([0, far, far, far, far, -far], far),
        ([-far, -far, 0, -far, -far, far], -far),
        ([-far - 17, far, 17, far, -far, 0], 0),
        ([0, 0, 0, 0, 0, -far - 17], -far - 17),
    ];
    for n in [8, 7] {
        let (a, b, layout) =
            (q.full(m * k, T::narrow(0.5))?, q.full(k * n, T::narrow(0.25))?, MatLayout::row_major(m, n));
        let product = Gemm::new(a.view(MatLayout::row_major(m, k))?, b.view(MatLayout::row_major(n, k))?.t());
        let algorithms = product.algorithms(trial.device, q.zeros::<S>(m * n)?.view_mut(layout)?)?;
        // Stores one by one are the same in every kernel.
        for algorithm in trial.choose(T::TYPE, &algorithms).iter().take(if n == 8 { usize::MAX } else { 1 }) {
            for ((powers, result), varies) in exponents.into_iter().flat_map(|row| [(row, false), (row, true)]) {
                let [alpha, of_a, of_b, beta, of_c, of_d] = powers.map(|power| S::narrow(two_to(power)));
                let (rows, cols, mut d) = (q.full(m, of_a)?, q.full(n, of_b)?, q.full(m * n, S::ONE)?);
                let gemm = product.clone().algorithm(algorithm).alpha(alpha).beta(beta).scale_c(of_c).scale_d(of_d);
                let gemm = match varies {
                    true => {
                        gemm.scale_a(Scale::per_row(&rows)).scale_b(Scale::per_col(&cols)).activation(Activation::Relu)
                    }
                    false => gemm.scale_a(of_a).scale_b(of_b),
                };
                gemm.run(q, d.view_mut(layout)?)?;
                same(&q.read(&d).await?, &vec![S::narrow(3.0 * two_to(result)); (m * n) as usize])
                    .map_err(|fault| fault.within(format_args!("{algorithm} with exponents {powers:?}")))?;
            }
        }
    }
    Ok(())
}

async fn vectors<S: Field>(trial: &mut Trial<'_>) -> Checked {
    let (q, top) = (trial.q, top::<S>());
    let (tiny, huge) = (two_to(-top - 10), two_to(top - 1));
    // Four elements are stored together, and three one by one.
    for n in [4, 3] {
        let mut y = q.full(n, S::narrow(2.0 * tiny))?;
        let holds =
            async |y: &crate::Buffer<S>, wanted: f64| same(&q.read(y).await?, &vec![S::narrow(wanted); n as usize]);
        q.axpby(S::narrow(3.0), &q.full(n, S::narrow(tiny))?, S::ONE, &mut y)?;
        holds(&y, 5.0 * tiny).await?;
        q.scale(S::narrow(huge), &mut y)?;
        holds(&y, 5.0 * tiny * huge).await?;
        q.axpby(S::narrow(tiny), &q.full(n, S::narrow(huge))?, S::ONE, &mut y)?;
        holds(&y, 6.0 * tiny * huge).await?;
        q.fill(&mut y, S::narrow(huge))?;
        q.axpby(S::narrow(16.0), &q.full(n, S::narrow(huge))?, S::narrow(-15.0), &mut y)?;
        holds(&y, huge).await?;
    }
    let least = two_to(1 - top) * S::TYPE.epsilon();
    for (n, value) in [(10_000, 1e-38), (10_000, two_to(-top - 1)), (9, 3.0 * least), (4, huge / 2.0)] {
        let (mut norm, value) = (q.zeros::<S::Real>(1)?, S::narrow(value));
        q.nrm2(&q.full(n, value)?, &mut norm)?;
        near(q.read(&norm).await?[0], value.widen() * (n as f64).sqrt(), 8.0 * S::TYPE.epsilon(), "the norm")?;
    }
    Ok(())
}

fn one_by_one<S: Field>(q: &Queue, value: Complex64) -> Checked<Csr<S>> {
    Ok(HostCsr::from_parts((1, 1), &[0, 1], &[0], &[S::narrow(value)], IndexBase::Zero)?.upload(q)?)
}

async fn sparse<S: Field>(trial: &mut Trial<'_>) -> Checked {
    let (q, top, eps) = (trial.q, top::<S>(), S::TYPE.epsilon());
    let (tiny, huge, real) = (two_to(-top - 10), 1.5 * two_to(top), Complex64::from);
    // The pivot, alpha, b and x.
    let mut quotients = vec![
        [tiny, 1.0, tiny * 1e9, 1e9].map(real),
        [huge, 1.0, huge, 1.0].map(real),
        [huge, 256.0, huge, 256.0].map(real),
        [tiny, tiny, 0.25, 0.25].map(real),
        [4.0, 1.0, 8.0 * tiny, 2.0 * tiny].map(real),
    ];
    if S::TYPE.is_complex() {
        let turned = |size| [Complex64::new(size, -size), real(1.0), Complex64::new(size, size), Complex64::I];
        quotients.extend([turned(huge), turned(tiny)]);
    }
    for [pivot, alpha, b, wanted] in quotients {
        let a = one_by_one::<S>(q, pivot)?;
        let triangle = Triangular::new(&a, Triangle::Lower);
        for algorithm in triangle.algorithms(trial.device) {
            let mut x = q.upload(&[S::narrow(b)])?;
            triangle.clone().algorithm(&algorithm).analyze(q).await?.solve_in_place(q, S::narrow(alpha), &mut x)?;
            near(q.read(&x).await?[0], wanted, 4.0 * eps, &format!("by {algorithm}, {alpha:e} {b:e} / {pivot:e}"))?;
        }
    }

    let diagonal = [3.0 * tiny, huge, 4.0];
    let jacobi = Jacobi::new(q, &square::<S>(&[0, 1, 2, 3], &[0, 1, 2], &diagonal)?.upload(q)?).await?;
    applied(q, &jacobi, &of(&diagonal))
        .await?
        .into_iter()
        .try_for_each(|y| near(y, 1.0, 4.0 * eps, "a diagonal over itself"))?;

    // [4 2; 2 5] in subnormals has no fill, so its factors solve it.
    let a = square::<S>(&[0, 2, 4], &[0, 1, 0, 1], &[4.0, 2.0, 2.0, 5.0].map(|entry| entry * tiny))?.upload(q)?;
    let (x, b) = (of::<S>(&[1.0, 2.0]), of::<S>(&[8.0 * tiny, 12.0 * tiny]));
    same(&applied(q, &a, &x).await?, &b)?;
    same(&applied(q, &Ilu0::factor(q, &a).await?, &b).await?, &x)?;
    same(&applied(q, &Ic0::factor(q, &a).await?, &b).await?, &x)?;
    let mut y = q.full(2, S::narrow(huge))?;
    q.spmv(
        S::narrow(16.0),
        &one_by_one(q, real(1.0))?,
        &q.full(1, S::narrow(huge))?,
        S::narrow(-15.0),
        y.slice_mut(..1)?,
    )?;
    same(&q.read(&y).await?, &of(&[huge; 2]))
}

async fn factors_not_finite(trial: &mut Trial<'_>) -> Checked {
    let q = trial.q;
    let lower = |values: [f64; 3]| square::<f32>(&[0, 1, 3], &[0, 0, 1], &values)?.upload(q);
    let overflowing = lower([1e-30, 1e10, 1.0])?;
    stops_at(Ilu0::factor(q, &overflowing).await, Breakdown, 1, PivotFault::NotFinite)?;
    for (row, entry) in [(1, 2), (0, 1)] {
        let mut values = [4.0, 1.0, 1.0, 4.0, 1.0, 4.0];
        values[entry] = f64::NAN;
        let a = square::<f32>(&[0, 2, 4, 6], &[0, 2, 0, 1, 1, 2], &values)?.upload(q)?;
        stops_at(Ilu0::factor(q, &a).await, Breakdown, row, PivotFault::NotFinite)?;
    }
    let mut ilu = Ilu0::factor(q, &lower([2.0, 2.0, 1.0])?).await?;
    stops_at(ilu.update(q, &overflowing).await, Breakdown, 1, PivotFault::NotFinite)?;
    same(&applied(q, &ilu, &[2.0, 5.0]).await?, &[1.0, 3.0])
}

async fn moving_keeps_bits(trial: &mut Trial<'_>) -> Checked {
    let q = trial.q;
    let values = [(f32::INFINITY, 2.0), (1e-39, -0.0), (-0.0, -1e-45)].map(|(re, im)| Complex32::new(re, im));
    let (given, mut conjugated) = (q.upload(&values)?, q.zeros(3)?);
    q.copy(crate::VecView::from(&given).conj(), &mut conjugated)?;
    identical(&values.map(|value| value.conj()), &q.read(&conjugated).await?, "a conjugated copy")?;
    // The second order has to be sorted.
    for columns in [[0, 1, 2], [2, 0, 1]] {
        let mut set =
            HostCsr::from_parts((1, 3), &[0, 3], &columns, &[Complex32::ONE; 3], IndexBase::Zero)?.upload(q)?;
        set.set_values(q, &given)?;
        let (offsets, indices) = (q.upload(&[0, 3])?, q.upload(&columns)?);
        for matrix in [set, Csr::from_device(q, (1, 3), &offsets, &indices, &given, IndexBase::Zero).await?] {
            let held: Vec<_> = matrix.read(q).await?.triplets().map(|entry| entry.2).collect();
            identical(&values, &columns.map(|column: i32| held[column as usize]), "moved into a matrix")?;
        }
    }
    let mut twice = HostCsr::from_triplets((1, 1), &[0, 0], &[0, 0], &[1.0f32; 2], IndexBase::Zero)?.upload(q)?;
    twice.set_values(q, &q.upload(&[1e-39, 2e-39])?)?;
    same(&Vec::from_iter(twice.read(q).await?.triplets()), &[(0, 0, 1e-39 + 2e-39)])
}

async fn quantize<F: Fp8>(trial: &mut Trial<'_>) -> Checked {
    let q = trial.q;
    for given in [[1e-39f32, 5e-40], [1e-42, -5e-43], [3e38, 1e37]] {
        let ((values, scale), mut restored) = (q.quantize::<F>(&q.upload(&given)?)?, q.zeros::<f32>(2)?);
        q.convert(&scale, &values, &mut restored)?;
        // Half the distance between neighbours of the coarser type.
        q.read(&restored)
            .await?
            .into_iter()
            .zip(given)
            .try_for_each(|(got, x)| near(got, x.widen(), 0.125, "restored"))?;
    }
    Ok(())
}

/// A device that says that it keeps subnormals does. Any other may only flush them.
async fn subnormal_product(trial: &mut Trial<'_>) -> Checked {
    let (q, one) = (trial.q, MatLayout::row_major(1, 1));
    let (a, b, mut d) = (q.upload(&[1e-39f32])?, q.upload(&[1e38f32])?, q.full(1, f32::NAN)?);
    Gemm::new(a.view(one)?, b.view(one)?).run(q, d.view_mut(one)?)?;
    let got = q.read(&d).await?[0];
    if got == 0.0 && !q.info().keeps_subnormals { Ok(()) } else { near(got, 0.1, 1e-5, "1e-39 * 1e38") }
}
