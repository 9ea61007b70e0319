//! Block sizes and near-null vectors.

use super::support::{FEW, MEDIUM, SMALL, applied, changed, coarsens, random, sampled, solves};
use crate::ErrorKind::InvalidArgument;
use crate::tools::suite::checked::{Checked, ensure, identical, refused};
use crate::tools::suite::harness::{Case, Trial};
use crate::tools::suite::inputs::problems::{Problem, rigid_body_modes};
use crate::tools::suite::inputs::sample::{Grid, Sample, Storage, rebuilt};
use crate::{Amg, Complex64, Csr, HostCsr, IndexBase, MatLayout, Queue, Result};

pub(super) fn cases() -> Vec<Case> {
    vec![
        Case::quick("amg/modes/small", async |trial| rigid_body(trial, &[19, 16]).await),
        sampled("amg/modes/in-3d", async |trial| rigid_body(trial, &[9, 8, 7]).await),
        sampled("amg/modes/layouts-and-scales", layouts_and_scales),
        sampled("amg/modes/dependent-and-zero", dependent),
        sampled("amg/modes/tiny-aggregates", tiny_aggregates),
        sampled("amg/modes/incomplete-blocks", incomplete_blocks),
        sampled("amg/modes/block-size-alone", block_size_alone),
        sampled("amg/modes/refusals", refusals),
    ]
}

/// The steps that elasticity may take in f32. Without its modes it takes several times as many.
const REACH: u64 = 20;

const PLATE: [i32; 2] = [40, 31];

async fn build(q: &Queue, a: &Csr<f32>, block_size: u64, modes: &[Vec<f64>], storage: Storage) -> Result<Amg<f32>> {
    let grid = Grid::stored(storage, 1, modes[0].len() as u64, modes.len() as u64);
    let modes = q.upload(&Sample::<f32>::from_fn(grid, |_, row, col| modes[col as usize][row as usize]).data)?;
    Amg::options().near_null_space(modes.view(grid.matrices())?).block_size(block_size).build(q, a).await
}

async fn solves_with(trial: &mut Trial<'_>, matrix: &HostCsr<f32>, block_size: u64, modes: &[Vec<f64>]) -> Checked {
    let amg = build(trial.q, &matrix.upload(trial.q)?, block_size, modes, Storage::ColAligned).await?;
    ensure!(amg.levels().len() > 1, "the matrix was solved directly");
    solves(trial, matrix, &amg, REACH).await
}

async fn rigid_body(trial: &mut Trial<'_>, sides: &[i32]) -> Checked {
    solves_with(trial, &Problem::Elasticity.matrix(sides)?, sides.len() as u64, &rigid_body_modes(sides)).await
}

/// Only the span of the vectors counts, not their units or their distance from the origin.
async fn layouts_and_scales(trial: &mut Trial<'_>) -> Checked {
    let (q, matrix, modes) = (trial.q, Problem::Elasticity.matrix(&PLATE)?, rigid_body_modes(&PLATE));
    let (a, x) = (matrix.upload(q)?, random(matrix.nrows(), &mut trial.rng));
    let wanted = applied(q, &build(q, &a, 2, &modes, Storage::ColAligned).await?, &x).await?;
    for storage in [Storage::RowOdd, Storage::Backwards] {
        let amg = build(q, &a, 2, &modes, storage).await?;
        identical(&applied(q, &amg, &x).await?, &wanted, &format!("storing the vectors as {storage:?}"))?;
    }
    let scaled = modes.iter().zip([1e-25, 1.0, 1e25]).map(|(mode, factor)| mode.iter().map(|it| it * factor).collect());
    solves_with(trial, &matrix, 2, &Vec::from_iter(scaled)).await.map_err(|fault| fault.within("scaled"))?;
    let far = modes[2].iter().zip(&modes[0]).map(|(rotation, translation)| rotation + 1e3 * translation).collect();
    solves_with(trial, &matrix, 2, &[far, modes[0].clone(), modes[1].clone()]).await.map_err(|it| it.within("far away"))
}

/// Such vectors add nothing, and do no harm.
async fn dependent(trial: &mut Trial<'_>) -> Checked {
    let (matrix, modes) = (Problem::Elasticity.matrix(&PLATE)?, rigid_body_modes(&PLATE));
    let sum = Vec::from_iter(modes[0].iter().zip(&modes[2]).map(|(x, y)| 0.3 * x + 0.7 * y));
    let padded = [&[vec![0.0; sum.len()], modes[1].clone()], &modes[..], &[sum]].concat();
    solves_with(trial, &matrix, 2, &padded).await?;

    // Each of these vanishes on half of the aggregates.
    let matrix = Problem::Poisson.matrix(&MEDIUM)?;
    let half = |which| Vec::from_iter((0..matrix.nrows()).map(|row| f64::from(2 * row / matrix.nrows() == which)));
    solves_with(trial, &matrix, 1, &[half(0), half(1)]).await
}

/// Beside a grid lie pairs of points, each with fewer unknowns than there are vectors.
async fn tiny_aggregates(trial: &mut Trial<'_>) -> Checked {
    let grid = Problem::Poisson.matrix::<f32>(&MEDIUM)?;
    let n = grid.nrows() + 200;
    let pairs = (0..200).flat_map(|i| [(i, i, 1.01), (i, i ^ 1, -1.0)]);
    let (rows, cols, values): (Vec<_>, Vec<_>, Vec<_>) =
        grid.triplets().map(|(row, col, value)| (row + 200, col + 200, value)).chain(pairs).collect();
    let matrix = HostCsr::from_triplets((n, n), &rows, &cols, &values, IndexBase::Zero)?;
    let side = MEDIUM[0] as u64;
    let linear = [|_, _| 1, |row, side| row % side, |row, side| row / side]
        .map(|mode: fn(u64, u64) -> u64| Vec::from_iter((0..n).map(|row| mode(row + 3 * side - 200, side) as f64)));
    solves_with(trial, &matrix, 1, &linear).await
}

/// The zeros in the blocks are not stored, and some points have one unknown held by a row of the identity.
async fn incomplete_blocks(trial: &mut Trial<'_>) -> Checked {
    let (matrix, is_held) =
        (Problem::Elasticity.matrix::<f32>(&PLATE)?, |row| row < 2 * PLATE[0] as u64 && row % 2 == 1);
    let held = changed(&matrix, |i, j, value| if is_held(i) || is_held(j) { f64::from(i == j).into() } else { value })?;
    let entries = held.triplets().filter(|entry| entry.2 != 0.0).map(|(i, j, value)| (i, j, f64::from(value).into()));
    solves_with(trial, &rebuilt(&matrix, entries)?, 2, &rigid_body_modes(&PLATE)).await
}

/// Two coupled fields, each of which needs a constant of its own.
async fn block_size_alone(trial: &mut Trial<'_>) -> Checked {
    let (q, grid) = (trial.q, Problem::Poisson.matrix::<f32>(&MEDIUM)?);
    let block = |(row, col, value): (u64, u64, f32)| {
        [(0, 0, 1.0), (0, 1, 0.75), (1, 0, 0.75), (1, 1, 2.0)]
            .map(|(i, j, factor)| (2 * row + i, 2 * col + j, Complex64::from(factor * f64::from(value))))
    };
    let matrix = rebuilt(&Problem::Elasticity.matrix::<f32>(&MEDIUM)?, grid.triplets().flat_map(block))?;
    let a = matrix.upload(q)?;
    let amg = Amg::options().block_size(2).build(q, &a).await?;
    coarsens(&amg, &a)?;
    solves(trial, &matrix, &amg, FEW / 2).await
}

async fn refusals(trial: &mut Trial<'_>) -> Checked {
    let (q, a) = (trial.q, Problem::Poisson.matrix::<f32>(&SMALL)?.upload(trial.q)?);
    let (n, ones) = (a.nrows(), q.full(33 * a.nrows(), 1.0f32)?);
    for size in [0, 2, n + 1, u64::MAX] {
        refused(Amg::options().block_size(size).build(q, &a).await, InvalidArgument, "block")?;
    }
    for layout in [MatLayout::col_major(n - 1, 1), MatLayout::col_major(n, 33), MatLayout::col_major(n, 1).packed(2)] {
        refused(Amg::options().near_null_space(ones.view(layout)?).build(q, &a).await, InvalidArgument, "null")?;
    }
    for bad in [f64::NAN, f64::INFINITY] {
        let mode = Vec::from_iter((0..n).map(|row| if row == 300 { bad } else { 1.0 }));
        refused(build(q, &a, 1, &[mode], Storage::ColAligned).await, InvalidArgument, "not finite")?;
    }
    Ok(())
}
