//! Long sums whose terms all have one sign, so that their rounding errors do not cancel.

use crate::base::element::sealed::Convert;
use crate::tools::suite::checked::{Checked, ensure};
use crate::tools::suite::harness::{Case, Level, Trial};
use crate::{Element, Field, Gemm, MatLayout, VecLayout, bf16, f16};

pub(super) fn cases() -> Vec<Case> {
    vec![
        Case::quick("sums/dot/f32", async |trial| dot::<f32>(trial, 1 << 19, 1).await),
        Case::new(Level::Full, "sums/dot/f32-long", async |trial| dot::<f32>(trial, 20_000_000, 1).await),
        Case::new(Level::Full, "sums/dot/f32-batched", async |trial| dot::<f32>(trial, 1 << 18, 64).await),
        Case::new(Level::Full, "sums/dot/bf16", async |trial| dot::<bf16>(trial, 20_000_000, 1).await),
        Case::new(Level::Full, "sums/dot/f64", async |trial| dot::<f64>(trial, 4_000_000, 1).await),
        Case::new(Level::Full, "sums/gemm/f32", product::<f32>),
        Case::new(Level::Full, "sums/gemm/f16", product::<f16>),
    ]
}

/// For equal terms, the bound `8 eps sqrt(k) norm` is 8 eps of the sum.
async fn dot<T: Element>(trial: &mut Trial<'_>, n: u64, count: u64) -> Checked {
    trial.needs(T::TYPE)?;
    let (q, term) = (trial.q, T::narrow(0.1));
    let (x, ones) = (q.full(n, term)?, q.full(n, T::narrow(1.0))?);
    // Vectors that are read 16 bytes at a time, and vectors that are not.
    for layout in [VecLayout::dense(n), VecLayout::strided(n, 0)].map(|layout| layout.batched(count, 0)) {
        let mut norms = q.zeros::<<T::Compute as Field>::Real>(count)?;
        q.nrm2(x.view(layout)?, &mut norms)?;
        let (sum, norm) = (q.dot_host(x.view(layout)?, ones.view(layout)?).await?[0], q.read(&norms).await?[0]);
        for (got, factor) in [(sum.widen().re, n as f64), (norm.widen().re, (n as f64).sqrt())] {
            let wanted = term.widen().re * factor;
            ensure!((got - wanted).abs() <= 8.0 * T::TYPE.epsilon() * wanted, "got {got}, expected {wanted}");
        }
    }
    Ok(())
}

/// The worst case of a product is `eps k` times the sum of the terms' magnitudes, and half that where sums are rounded.
async fn product<T: Element<Compute = f32>>(trial: &mut Trial<'_>) -> Checked {
    let (q, term, [m, k]) = (trial.q, T::narrow(0.1), [32, 4096]);
    let (a, b, mut d) = (q.full(m * k, term)?, q.full(m * k, T::narrow(1.0))?, q.zeros::<f32>(m * m)?);
    let (inputs, output) = (MatLayout::row_major(m, k), MatLayout::row_major(m, m));
    let (gemm, wanted) = (Gemm::new(a.view(inputs)?, b.view(inputs)?.t()), term.widen().re * k as f64);
    for algorithm in gemm.algorithms(trial.device, d.view_mut(output)?)? {
        q.fill(&mut d, f32::NAN)?;
        gemm.clone().algorithm(&algorithm).run(q, d.view_mut(output)?)?;
        let truncates = algorithm.uses_matrix_cores() && T::TYPE.is_narrow();
        let bound = T::TYPE.epsilon() * k as f64 * wanted / if truncates { 1.0 } else { 2.0 };
        for got in q.read(&d).await? {
            ensure!(
                (f64::from(got) - wanted).abs() <= bound,
                "{algorithm} gave {got}, expected {wanted} within {bound}"
            );
        }
    }
    Ok(())
}
