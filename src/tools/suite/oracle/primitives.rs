//! The steps between a model's products, one row at a time. `ty` is the type of the output that `got` came from.

use super::bounds::{Worst, rounding};
use crate::ElementType;
use crate::tools::suite::checked::{Checked, ensure};

const EPS: f64 = f32::EPSILON as f64;

/// The least normal f32, below which a softmax or a norm may give zero.
const TINY: f64 = f32::MIN_POSITIVE as f64;

/// As `rounding`, with the subnormals of the types that have the range of f32.
fn storing(ty: ElementType, size: f64) -> f64 {
    let least = match ty {
        ElementType::F32 => TINY * EPS / 2.0,
        ElementType::Bf16 => TINY / 256.0,
        _ => 0.0,
    };
    rounding(ty, size).max(least)
}

/// Each wanted value comes with the error allowed before it is stored. One with none that is zero must stay zero.
fn judge(got: &[f64], ty: ElementType, wanted: impl ExactSizeIterator<Item = (f64, f64)>) -> Checked<f64> {
    ensure!(got.len() == wanted.len(), "got {} elements, expected {}", got.len(), wanted.len());
    let (mut worst, top) = (Worst::default(), ty.largest());
    for (col, (&got, (wanted, error))) in got.iter().zip(wanted).enumerate() {
        let (wanted, bound) = if ty.is_fp8() && wanted.abs() > top {
            (top.copysign(wanted), 0.0)
        } else if wanted.abs() > top + rounding(ty, top) / 2.0 {
            (f64::INFINITY.copysign(wanted), 0.0)
        } else if error == 0.0 && (wanted == 0.0 || ty == ty.compute()) {
            (wanted, 0.0)
        } else {
            (wanted, error + storing(ty, wanted.abs() + error))
        };
        worst.see(got.into(), wanted.into(), bound, || format!("column {col}"))?;
    }
    Ok(worst.0)
}

/// Exact in the compute type, and then rounded once to a narrower one.
pub(crate) fn judge_multiply(x: &[f64], y: &[f64], got: &[f64], ty: ElementType) -> Checked<f64> {
    let rounded = |product: f64| if ty == ElementType::F64 { product } else { (product as f32).into() };
    judge(got, ty, x.iter().zip(y).map(|(x, y)| (rounded(x * y), 0.0)))
}

/// Exact, but for rounding to a narrow type. An id out of range has no `source`.
pub(crate) fn judge_gathered(source: Option<&[f64]>, got: &[f64], ty: ElementType) -> Checked<f64> {
    judge(got, ty, source.unwrap_or(&vec![f64::NAN; got.len()]).iter().map(|&value| (value, 0.0)))
}

/// Within `(32 + 4 |x - max|) eps` of each element, or 2^-125. The slope is that of WGSL's bound on `exp`, with the
/// rounding of its argument. Masks give exactly zero.
pub(crate) fn judge_softmax(x: &[f64], got: &[f64], ty: ElementType) -> Checked<f64> {
    let peak = x.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let sum: f64 = x.iter().map(|x| (x - peak).exp()).sum();
    let wanted = |&x: &f64| {
        let share = (x - peak).exp() / sum;
        (share, if x == f64::NEG_INFINITY { 0.0 } else { (32.0 + 4.0 * (peak - x)) * EPS * share + 2.0 * TINY })
    };
    judge(got, ty, x.iter().map(wanted))
}

/// Within `16 eps` of each element, or `2^-126 (1 + |weight| sqrt(n))`.
pub(crate) fn judge_rms_norm(x: &[f64], eps: f32, weight: &[f64], got: &[f64], ty: ElementType) -> Checked<f64> {
    let n = x.len() as f64;
    let mean = x.iter().map(|x| x * x).sum::<f64>() / n;
    let root = if mean.is_finite() { (mean + f64::from(eps)).sqrt() } else { f64::NAN };
    let wanted = |(x, weight): (&f64, &f64)| {
        let value = x / root * weight;
        (value, 16.0 * EPS * value.abs() + TINY * (1.0 + weight.abs() * n.sqrt()))
    };
    judge(got, ty, x.iter().zip(weight).map(wanted))
}

/// The first NaN, or else the first of the largest elements.
pub(crate) fn judge_argmax(x: &[f64], got: i128) -> Checked {
    let peak = x.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let wanted = x.iter().position(|x| x.is_nan()).or_else(|| x.iter().position(|&x| x == peak));
    ensure!(wanted.map(|col| col as i128) == Some(got), "the id is {got}, expected {wanted:?}");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ElementType::{E4M3, F16, F32};
    use crate::f16;

    const MASK: f64 = f64::NEG_INFINITY;

    /// `judge` takes the right f32 row, and none that is zeros, has a bad last element, or went through f16.
    #[track_caller]
    fn takes_only(right: [f64; 3], judge: impl Fn(&[f64]) -> Checked<f64>) {
        let right @ [a, b, c] = right.map(|value| f64::from(value as f32));
        judge(&right).unwrap();
        let coarse = right.map(|value| f16::from_f64(value).to_f64());
        for wrong in [[0.0; 3], [a, b, c * 1.00002], [a, b, f64::NAN], coarse] {
            assert!(judge(&wrong).is_err(), "{wrong:?}");
        }
        assert!(judge(&right[..2]).is_err());
    }

    #[test]
    fn wrong_values_are_rejected() {
        let (x, weight) = ([0.1f32, -0.7, 1.3].map(f64::from), [2.0, 3.0, -0.5]);
        let (sum, root) = (x.map(f64::exp).iter().sum::<f64>(), (2.19f64 / 3.0 + 0.25).sqrt());
        takes_only([0, 1, 2].map(|i| x[i] * weight[i]), |got| judge_multiply(&x, &weight, got, F32));
        takes_only(x, |got| judge_gathered(Some(&x), got, F32));
        takes_only(x.map(|x| x.exp() / sum), |got| judge_softmax(&x, got, F32));
        takes_only([0, 1, 2].map(|i| x[i] / root * weight[i]), |got| judge_rms_norm(&x, 0.25, &weight, got, F32));
    }

    #[test]
    fn special_values_must_show() {
        let (nan, ones) = (f64::NAN, [1.0; 2]);
        let pairs = [
            [[1.0, 0.0], [1.0, 1e-44]].map(|got| judge_softmax(&[3.0, MASK], &got, F32)),
            [[nan; 2], [0.0; 2]].map(|got| judge_softmax(&[MASK; 2], &got, F32)),
            [[nan; 2], [1.0, nan]].map(|got| judge_softmax(&[1.0, nan], &got, F32)),
            [ones, [0.0; 2]].map(|got| judge_rms_norm(&[1e38; 2], 0.0, &ones, &got, F32)),
            [[nan; 2], [0.0; 2]].map(|got| judge_rms_norm(&[0.0; 2], 0.0, &ones, &got, F32)),
            [[nan; 2], [nan, 0.0]].map(|got| judge_gathered(None, &got, F32)),
            [448.0, 416.0].map(|got| judge_multiply(&[30.0], &[30.0], &[got], E4M3)),
            [-MASK, 65504.0].map(|got| judge_multiply(&[300.0], &[300.0], &[got], F16)),
        ];
        for (i, [right, wrong]) in pairs.iter().enumerate() {
            assert!(right.is_ok() && wrong.is_err(), "{i}: {right:?}, {wrong:?}");
        }
    }

    #[test]
    fn only_the_first_of_the_largest_is_taken() {
        for (x, right) in
            [([1.0, 2.0, 2.0], 1), ([-0.0, 0.0, -1.0], 0), ([-MASK, f64::NAN, f64::NAN], 1), ([MASK; 3], 0)]
        {
            assert!((-1..4).all(|got| judge_argmax(&x, got).is_ok() == (got == right)), "{x:?}");
        }
    }
}
