//! `axpby`, `nrm2` and `amax`.

use crate::base::element::sealed::Convert;
use crate::base::element::with_element;
use crate::tools::suite::checked::{Checked, ensure, same};
use crate::tools::suite::harness::{Case, Level, Trial};
use crate::tools::suite::inputs::sample::{Grid, Sample, Storage, Values};
use crate::{Complex64, Element, ElementType, Field, Real};

pub(super) fn cases() -> Vec<Case> {
    let mut cases = vec![Case::quick("amax/f64", amax::<f64, f64>)];
    for &ty in ElementType::ALL {
        let level = if matches!(ty, ElementType::F32 | ElementType::C64 | ElementType::Bf16) {
            Level::Quick
        } else {
            Level::Full
        };
        cases.push(
            Case::new(level, format!("axpby/{ty}"), async move |trial| with_element!(ty, T => axpby::<T>(trial).await))
                .covering(ty, &[]),
        );
        cases.push(
            Case::new(level, format!("nrm2/{ty}"), async move |trial| with_element!(ty, T => nrm2::<T>(trial).await))
                .covering(ty, &[]),
        );
        if ty.compute() == ElementType::F32 {
            cases.push(
                Case::new(
                    level,
                    format!("amax/{ty}"),
                    async move |trial| with_element!(ty, T in f32 => amax::<f32, T>(trial).await),
                )
                .covering(ty, &[]),
            );
        }
    }
    cases
}

async fn axpby<T: Element>(trial: &mut Trial<'_>) -> Checked {
    trial.needs(T::TYPE)?;
    let q = trial.q;
    let factors = [(2.0, -1.0), (0.0, 1.0), (-1.0, 0.0), (1.0, 1.0), (1.0, 2.0)];
    for (i, (alpha, beta)) in factors.into_iter().enumerate() {
        let mut sample = |storage, factor: f64| {
            Sample::<T>::new(
                Grid::stored(storage, 2, 5, 12),
                if factor == 0.0 { Values::Poison } else { Values::Integers },
                &mut trial.rng,
            )
        };
        let (x, y) = (sample(Storage::ALL[(i + 1) % 5], alpha), sample(Storage::ALL[i], beta).guarded());
        let (x_buffer, mut y_buffer, on_device) =
            (q.upload(&x.data)?, q.upload(&y.data)?, q.upload(&[T::Compute::narrow(beta)])?);
        q.axpby(
            T::Compute::narrow(alpha),
            x_buffer.view(x.grid.matrices())?.conj(),
            &on_device,
            y_buffer.view_mut(y.grid.matrices())?,
        )?;
        let (got, packed) = (y.updated(q.read(&y_buffer).await?)?, Grid::packed(2, 5, 12));
        let term = |factor: f64, value: Complex64| if factor == 0.0 { Complex64::ZERO } else { factor * value };
        let wanted =
            Sample::<T>::from_fn(packed, |e, i, j| term(alpha, x.get(e, i, j).conj()) + term(beta, y.get(e, i, j)));
        same(&Sample::from_fn(packed, |e, i, j| got.get(e, i, j)).data, &wanted.data)?;
    }
    Ok(())
}

/// Empty, strided, aligned with a ragged end, and long enough for two passes.
fn vectors() -> [Grid; 4] {
    [(0, 1), (50, -3), (1027, 1), (140_001, 1)]
        .map(|(n, stride)| Grid::guarded([3, n, 1], [(3 * n as i64 + 16) / 16 * 16, stride, 1], 0))
}

/// The three entries are as large, as small and as ordinary as the type allows.
async fn nrm2<T: Element>(trial: &mut Trial<'_>) -> Checked {
    trial.needs(T::TYPE)?;
    let (q, is_double) = (trial.q, T::TYPE.real() == ElementType::F64);
    let range = if is_double {
        2f64.powi(1000)
    } else if T::TYPE.largest() > 1e38 {
        2f64.powi(110)
    } else {
        1.0
    };
    let (units, eps) = ([range, 1.0 / range, 1.0], T::TYPE.epsilon());
    for grid in vectors() {
        let plain = Sample::<T>::new(grid, Values::Random, &mut trial.rng);
        let x = Sample::<T>::from_fn(grid, |entry, i, _| plain.get(entry, i, 0) * units[entry as usize]);
        let mut out = q.full(3, <T::Compute as Field>::Real::narrow(f64::NAN))?;
        q.nrm2(q.upload(&x.data)?.view(grid.vectors())?, &mut out)?;
        for (entry, got) in (0..).zip(q.read(&out).await?) {
            let n = grid.sizes[1];
            let (got, wanted) = (
                got.widen().re / units[entry as usize],
                (0..n).map(|i| plain.get(entry, i, 0).norm_sqr()).sum::<f64>().sqrt(),
            );
            // The oracle's own plain sum sets the limit in f64.
            let bound = (8.0 * eps).max(f64::EPSILON * (n as f64).sqrt());
            ensure!((got - wanted).abs() <= bound * wanted, "entry {entry} of length {n} is {got}, expected {wanted}");
        }
    }
    Ok(())
}

/// The last element of the three entries is the largest, NaN, and as drawn.
async fn amax<S: Real, T: Element<Compute = S>>(trial: &mut Trial<'_>) -> Checked {
    trial.needs(T::TYPE)?;
    let q = trial.q;
    for grid in vectors() {
        let (mut x, n) = (Sample::<T>::new(grid, Values::Random, &mut trial.rng), grid.sizes[1]);
        for (entry, value) in [(0, -3.0), (1, f64::NAN)].into_iter().filter(|_| n > 0) {
            x.data[grid.at(entry, n - 1, 0)] = T::narrow(value);
        }
        let mut out = q.full(3, S::narrow(-7.0))?;
        q.amax(q.upload(&x.data)?.view(grid.vectors())?, &mut out)?;
        let got: Vec<_> = q.read(&out).await?.into_iter().map(|value| value.widen().re).collect();
        let drawn = (0..n).map(|i| x.get(2, i, 0).re.abs()).fold(0.0, f64::max);
        ensure!(
            if n == 0 { got == [0.0; 3] } else { got[0] == 3.0 && got[1].is_nan() && got[2] == drawn },
            "length {n} gave {got:?}"
        );
    }
    Ok(())
}
