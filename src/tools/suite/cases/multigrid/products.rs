//! The set-up's sparse products, against the CPU backend's. A solver would converge in spite of a few wrong entries.

use super::support::{applied, changed, random, sampled};
use crate::tools::suite::checked::{Checked, ensure, same};
use crate::tools::suite::harness::{Case, Trial};
use crate::tools::suite::inputs::problems::Problem;
use crate::tools::suite::inputs::sample::rebuilt;
use crate::{Amg, Device, ElementType, HostCsr, Selector};

pub(super) fn cases() -> Vec<Case> {
    vec![sampled("amg/products/meshes", meshes), sampled("amg/products/dense-column", dense_column)]
}

/// Both devices find the same levels, and their cycles differ by rounding alone.
async fn agrees(trial: &mut Trial<'_>, matrix: &HostCsr<f64>, block_size: u64) -> Checked {
    // No two couplings are equal, so rounding breaks no tie.
    let noise = random::<f64>(matrix.nrows(), &mut trial.rng);
    let matrix = changed(matrix, |i, j, value| value * (1.0 + noise[i as usize] * noise[j as usize] / 64.0))?;
    let (host, x) = (Device::open_with(Selector::Cpu).await?, random(matrix.nrows(), &mut trial.rng));
    let cycle = async |q| -> Checked<_> {
        let amg = Amg::options().block_size(block_size).build(q, &matrix.upload(q)?).await?;
        Ok((amg.levels(), applied(q, &amg, &x).await?))
    };
    let ((levels, found), (wanted_levels, wanted)) = (cycle(trial.q).await?, cycle(host.queue()).await?);
    ensure!(levels.len() > 2, "the levels are only {levels:?}");
    same(&levels, &wanted_levels)?;
    let largest = wanted.iter().fold(0.0, |largest, y| y.abs().max(largest));
    let apart = found.iter().zip(&wanted).fold(0.0, |apart, (y, wanted)| (y - wanted).abs().max(apart));
    ensure!(apart <= 1e-9 * largest, "the cycles differ by {:e} of their largest element", apart / largest);
    Ok(())
}

async fn meshes(trial: &mut Trial<'_>) -> Checked {
    trial.needs(ElementType::F64)?;
    agrees(trial, &Problem::Jumps.matrix(&[19, 16, 17])?, 1).await?;
    agrees(trial, &Problem::Elasticity.matrix(&[37, 30])?, 2).await
}

/// Every row depends on the first unknown. One row of the restrictor then takes several passes, and one of the coarse
/// matrix needs a whole workgroup.
async fn dense_column(trial: &mut Trial<'_>) -> Checked {
    trial.needs(ElementType::F64)?;
    let chain = Problem::Poisson.matrix::<f64>(&[4500])?;
    let pull = (1..4500).flat_map(|row| [(row, 0, -0.5), (row, row, 0.5)]);
    agrees(trial, &rebuilt(&chain, chain.triplets().chain(pull).map(|(i, j, value)| (i, j, value.into())))?, 1).await
}
