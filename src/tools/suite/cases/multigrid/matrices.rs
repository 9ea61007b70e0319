//! Matrices that are unlike the model problems, and those that must be refused.

use super::support::{
    FEW, Goal, MAX_COMPLEXITY, MEDIUM, SMALL, applied, changed, hierarchy, random, sampled, solves, within_budget,
};
use crate::ErrorKind::{Breakdown, InvalidArgument, ZeroPivot};
use crate::base::element::with_element;
use crate::tools::suite::checked::{Checked, ensure, refused};
use crate::tools::suite::harness::{Case, Level, Trial};
use crate::tools::suite::inputs::patterns::Pattern;
use crate::tools::suite::inputs::problems::Problem;
use crate::tools::suite::inputs::sample::{rebuilt, stencil};
use crate::{Amg, ElementType, Field, HostCsr, IndexBase, Krylov, PivotFault, Result};

pub(super) fn cases() -> Vec<Case> {
    let mut cases = vec![
        Case::quick("amg/matrices/tiny", tiny),
        sampled("amg/matrices/diagonal", diagonal),
        sampled("amg/matrices/disconnected", disconnected),
        sampled("amg/matrices/chain", chain),
        sampled("amg/matrices/wide-stencils", wide_stencils),
        sampled("amg/matrices/negative", negative),
        sampled("amg/matrices/identity-rows", identity_rows),
        sampled("amg/matrices/convection", convection),
        sampled("amg/matrices/one-sided-pattern", one_sided),
        sampled("amg/matrices/hub", hub),
        sampled("amg/matrices/expander/2", async |trial| expander(trial, 2).await),
        Case::new(Level::Full, "amg/matrices/expander/5", async |trial| expander(trial, 5).await),
        Case::new(Level::Full, "amg/matrices/expander/20", async |trial| expander(trial, 20).await),
        sampled("amg/matrices/every-pattern", every_pattern),
        sampled("amg/matrices/refusals", refusals),
    ];
    for ty in [ElementType::F32, ElementType::F64] {
        cases.push(sampled(format!("amg/matrices/penalty-rows/{ty}"), async move |trial| {
            trial.needs(ty)?;
            with_element!(ty, S in Field => penalty_rows::<S>(trial).await)
        }));
        cases.push(sampled(format!("amg/matrices/singular/{ty}"), async move |trial| {
            trial.needs(ty)?;
            with_element!(ty, S in Field => singular::<S>(trial).await)
        }));
    }
    cases
}

/// Entries at one place are summed.
fn assembled<S: Field>(n: u64, entries: impl IntoIterator<Item = (u64, u64, f64)>) -> Checked<HostCsr<S>> {
    let (rows, cols, values): (Vec<_>, Vec<_>, Vec<_>) =
        entries.into_iter().map(|(row, col, value)| (row, col, S::narrow(value))).collect();
    Ok(HostCsr::from_triplets((n, n), &rows, &cols, &values, IndexBase::Zero)?)
}

/// A graph's Laplacian, plus `shift` on the diagonal.
fn graph<S: Field>(n: u64, edges: impl IntoIterator<Item = (u64, u64)>, shift: f64) -> Checked<HostCsr<S>> {
    let edge = |(i, j)| [(i, i, 1.0), (j, j, 1.0), (i, j, -1.0), (j, i, -1.0)];
    assembled(n, edges.into_iter().filter(|(i, j)| i != j).flat_map(edge).chain((0..n).map(|i| (i, i, shift))))
}

/// The matrix may be left with one level.
async fn is_solved(trial: &mut Trial<'_>, matrix: &HostCsr<f32>, reach: u64) -> Checked {
    let amg = Amg::new(trial.q, &matrix.upload(trial.q)?).await?;
    ensure!(amg.complexity() <= MAX_COMPLEXITY, "the complexity is {}", amg.complexity());
    solves(trial, matrix, &amg, reach).await
}

/// These are solved directly.
async fn tiny(trial: &mut Trial<'_>) -> Checked {
    let (q, empty) = (trial.q, assembled::<f32>(0, [])?.upload(trial.q)?);
    let mut amg = Amg::new(q, &empty).await?;
    amg.update(q, &empty).await?;
    ensure!(applied(q, &amg, &[]).await?.is_empty() && amg.complexity().is_finite(), "with no rows, it is {amg:?}");
    for sides in [[1, 1], [2, 1], [5, 3]] {
        is_solved(trial, &Problem::Poisson.matrix(&sides)?, 1).await?;
    }
    Ok(())
}

/// There is nothing to coarsen, and no need to, however many rows there are.
async fn diagonal(trial: &mut Trial<'_>) -> Checked {
    const N: u64 = 20_000;
    is_solved(trial, &assembled(N, (0..N).map(|i| (i, i, 1.0 + (i % 1000) as f64)))?, 2).await?;
    is_solved(trial, &graph(N, stencil(&[200, 100]), 1000.0)?, 5).await
}

/// Two grids with their rows interleaved, more small pieces than a direct solve could take, and single points.
async fn disconnected(trial: &mut Trial<'_>) -> Checked {
    let grids = stencil(&[40, 40]).flat_map(|(i, j)| [(2 * i, 2 * j), (2 * i + 1, 2 * j + 1)]);
    let pieces =
        (0..5000).flat_map(|piece| stencil(&[3]).map(move |(i, j)| (3200 + 4 * piece + i, 3200 + 4 * piece + j)));
    is_solved(trial, &graph(23_200, grids.chain(pieces), 1.0 / 64.0)?, FEW / 2).await
}

/// It coarsens slowly, through many levels.
async fn chain(trial: &mut Trial<'_>) -> Checked {
    trial.needs(ElementType::F64)?;
    let matrix = Problem::Poisson.matrix::<f64>(&[20_000])?;
    let (_, amg) = hierarchy(trial.q, &matrix).await?;
    solves(trial, &matrix, &amg, 30).await
}

/// A point has 26 neighbours, so each entry is small beside the diagonal. The second is that of trilinear elements.
async fn wide_stencils(trial: &mut Trial<'_>) -> Checked {
    const SIDE: u64 = 18;
    let axes = |point: u64| [1, SIDE, SIDE * SIDE].map(|stride| point / stride % SIDE);
    let near = |at: u64| at.saturating_sub(1)..(at + 2).min(SIDE);
    // By the number of axes along which two points differ.
    for values in [[26.0, -1.0, -1.0, -1.0], [32.0, 0.0, -2.0, -1.0]] {
        let mut entries = Vec::new();
        for (row, [x, y, z]) in (0..SIDE.pow(3)).map(|row| (row, axes(row))) {
            for (j, k) in near(y).flat_map(|j| near(z).map(move |k| (j, k))) {
                let value = |i| values[[i != x, j != y, k != z].into_iter().filter(|&differs| differs).count()];
                entries.extend(near(x).map(|i| (row, (k * SIDE + j) * SIDE + i, value(i))));
            }
        }
        let matrix = assembled::<f32>(SIDE.pow(3), entries)?;
        let (_, amg) = hierarchy(trial.q, &matrix).await?;
        solves(trial, &matrix, &amg, FEW / 3).await?;
    }
    Ok(())
}

/// Many codes assemble the Laplacian with this sign.
async fn negative(trial: &mut Trial<'_>) -> Checked {
    let (q, matrix) = (trial.q, changed(&Problem::Poisson.matrix::<f32>(&MEDIUM)?, |_, _, value| -value)?);
    let ((a, amg), b) = (hierarchy(q, &matrix).await?, random(matrix.nrows(), &mut trial.rng));
    Goal { matrix: &matrix, b: &b, reach: FEW / 2 }.met_by(q, Krylov::gmres(&a), &amg).await.map(drop)
}

/// Boundary values are held by rows of the identity, whose zeros stay stored. Their columns are cleared, or else kept.
async fn identity_rows(trial: &mut Trial<'_>) -> Checked {
    let (q, grid) = (trial.q, Problem::Poisson.matrix::<f32>(&MEDIUM)?);
    let (is_held, b) = (|row| row % MEDIUM[0] as u64 == 0 || row < 500, random(grid.nrows(), &mut trial.rng));
    for is_symmetric in [true, false] {
        let is_cleared = |row, col| is_held(row) || is_symmetric && is_held(col);
        let matrix = changed(&grid, |i, j, value| if is_cleared(i, j) { f64::from(i == j).into() } else { value })?;
        let (a, amg) = hierarchy(q, &matrix).await?;
        let krylov = if is_symmetric { Krylov::cg(&a) } else { Krylov::gmres(&a) };
        Goal { matrix: &matrix, b: &b, reach: FEW / 2 }.met_by(q, krylov, &amg).await?;
    }
    Ok(())
}

/// One side is held at 1 by a penalty. The other rows are nothing in the plain residual, so x itself is judged.
async fn penalty_rows<S: Field>(trial: &mut Trial<'_>) -> Checked {
    let (q, grid) = (trial.q, Problem::Poisson.matrix::<S>(&[64, 64])?);
    let matrix = changed(&grid, |row, col, value| if row == col && row < 64 { 1e30.into() } else { value })?;
    let b = Vec::from_iter((0..4096).map(|row| S::narrow(if row < 64 { 1e30 } else { 0.0 })));
    let (a, amg) = hierarchy(q, &matrix).await?;
    let middle = Goal { matrix: &matrix, b: &b, reach: FEW }.met_by(q, Krylov::cg(&a), &amg).await?[2080].widen().re;
    ensure!((middle - 0.255).abs() < 1e-3, "the middle of the grid is at {middle}, not 0.255");
    Ok(())
}

/// With no boundary values, every level is singular, the one that is solved directly too.
async fn singular<S: Field>(trial: &mut Trial<'_>) -> Checked {
    for sides in [[4, 3], SMALL, MEDIUM].map(|sides| sides.map(|side| side as u64)) {
        let (q, n) = (trial.q, sides[0] * sides[1]);
        let (matrix, ones) = (graph::<S>(n, stencil(&sides), 0.0)?, q.full(n, S::narrow(1.0))?);
        // Its sum is exactly zero.
        let b =
            Vec::from_iter((0..n).map(|row| S::narrow((row * row % 37) as f64 - ((n - 1 - row).pow(2) % 37) as f64)));
        let a = matrix.upload(q)?;
        let amg = Amg::new(q, &a).await?;
        Goal { matrix: &matrix, b: &b, reach: FEW }.met_by(q, Krylov::cg(&a).null_space(&ones), &amg).await?;
    }
    Ok(())
}

/// Upwind differences for a flow that circles the centre, at up to ten times the strength of diffusion.
async fn convection(trial: &mut Trial<'_>) -> Checked {
    const SIDE: u64 = 72;
    let (q, b) = (trial.q, random(SIDE * SIDE, &mut trial.rng));
    for (peclet, reach) in [(0.5, 20), (10.0, 60)] {
        let centred = |at: u64| 2.0 * (at as f64 + 0.5) / SIDE as f64 - 1.0;
        let matrix = changed(&Problem::Poisson.matrix::<f32>(&[SIDE as i32; 2])?, |row, col, value| {
            let (x, y) = (centred(row % SIDE), centred(row / SIDE));
            let (u, v) = (peclet * y * (1.0 - x * x), -peclet * x * (1.0 - y * y));
            value
                + match col as i64 - row as i64 {
                    0 => u.abs() + v.abs(),
                    step @ (-1 | 1) => (u * step as f64).min(0.0),
                    step => (v * step.signum() as f64).min(0.0),
                }
        })?;
        let (a, amg) = hierarchy(q, &matrix).await?;
        let goal = Goal { matrix: &matrix, b: &b, reach };
        goal.met_by(q, Krylov::gmres(&a).restart(60), &amg).await.map_err(|fault| fault.within(peclet))?;
    }
    Ok(())
}

/// Some entries have no mirror image, so a point may not be a neighbour of its neighbours.
async fn one_sided(trial: &mut Trial<'_>) -> Checked {
    let (q, side) = (trial.q, 70);
    let n = side * side;
    let upwind = (2..n).filter(|row| row % side > 1).flat_map(|row| [(row, row, 1.0), (row, row - 2, -1.0)]);
    let grid = Problem::Poisson.matrix::<f64>(&[side as i32; 2])?;
    let matrix = assembled::<f32>(n, grid.triplets().chain(upwind))?;
    let ((a, amg), b) = (hierarchy(q, &matrix).await?, random(n, &mut trial.rng));
    Goal { matrix: &matrix, b: &b, reach: 30 }.met_by(q, Krylov::gmres(&a), &amg).await.map(drop)
}

/// An irregular mesh in a random order, with one point that is joined to a third of the others.
async fn hub(trial: &mut Trial<'_>) -> Checked {
    trial.needs(ElementType::F64)?;
    let (n, side, rng) = (12_000, 120, &mut trial.rng);
    let mut edges = Vec::from_iter(stencil(&[side, n / side]).filter(|_| rng.f64() < 0.8));
    edges.extend((side + 1..n).filter(|_| rng.bool()).map(|i| (i, i - side - 1)));
    edges.extend((0..n / 3).map(|i| (i, n / 2)));
    let mut names = Vec::from_iter(0..n);
    rng.shuffle(&mut names);
    let matrix = graph::<f64>(n, edges.into_iter().map(|(i, j)| (names[i as usize], names[j as usize])), 1e-4)?;
    let (_, amg) = hierarchy(trial.q, &matrix).await?;
    solves(trial, &matrix, &amg, 40).await
}

/// A matrix that does not coarsen may be refused as such, but may not give a bloated or useless hierarchy.
async fn solved_or_refused(trial: &mut Trial<'_>, matrix: &HostCsr<f32>, set_up: Result<()>) -> Checked {
    if set_up.is_ok() {
        return is_solved(trial, matrix, FEW).await;
    }
    let error = refused(set_up, Breakdown, "does not coarsen")?;
    ensure!(error.pivot().is_none(), "{error:?} names a row");
    Ok(())
}

/// Every set of points has many neighbours, so coarse levels fill in. Each matrix is past the size up to which a set-up
/// may take 8 MiB.
async fn expander(trial: &mut Trial<'_>, edges_each: u64) -> Checked {
    const N: u64 = 25_000;
    let edges = Vec::from_iter((0..edges_each * N).map(|_| (trial.rng.u64(..N), trial.rng.u64(..N))));
    let matrix = graph(N, edges, 1.0 / 64.0)?;
    let outcome = within_budget(trial, &matrix, async |q, a| Amg::new(q, a).await).await?;
    solved_or_refused(trial, &matrix, outcome).await
}

/// Only the random ones may be refused.
async fn every_pattern(trial: &mut Trial<'_>) -> Checked {
    for pattern in Pattern::ALL {
        let matrix = pattern.definite(12, &mut trial.rng)?;
        let set_up = match pattern {
            Pattern::Scattered | Pattern::Uneven => Amg::new(trial.q, &matrix.upload(trial.q)?).await.map(drop),
            _ => Ok(()),
        };
        solved_or_refused(trial, &matrix, set_up).await.map_err(|fault| fault.within(format_args!("{pattern:?}")))?;
    }
    Ok(())
}

/// Both for a matrix that is solved directly and for one that is coarsened.
async fn refusals(trial: &mut Trial<'_>) -> Checked {
    let q = trial.q;
    let oblong = HostCsr::<f32>::from_triplets((2, 3), &[0, 1], &[0, 1], &[1.0; 2], IndexBase::Zero)?;
    refused(Amg::new(q, &oblong.upload(q)?).await, InvalidArgument, "square")?;
    for sides in [[5, 4], SMALL] {
        let matrix = Problem::Poisson.matrix::<f32>(&sides)?;
        let with = |place, bad: f64| changed(&matrix, |i, j, value| if (i, j) == place { bad.into() } else { value });
        let others = matrix.triplets().filter(|&(i, j, _)| (i, j) != (7, 7));
        let without = rebuilt(&matrix, others.map(|(i, j, value)| (i, j, f64::from(value).into())))?;
        for (bad, fault) in [(with((7, 7), 0.0)?, PivotFault::Zero), (without, PivotFault::Missing)] {
            let pivot = refused(Amg::new(q, &bad.upload(q)?).await, ZeroPivot, "7")?.pivot();
            ensure!(pivot.is_some_and(|pivot| (pivot.row, pivot.fault) == (7, fault)), "the pivot is {pivot:?}");
        }
        for (place, bad) in [((7, 7), f64::NAN), ((7, 8), f64::NAN), ((7, 8), f64::INFINITY)] {
            refused(Amg::new(q, &with(place, bad)?.upload(q)?).await, Breakdown, "NaN")?;
        }
    }
    Ok(())
}
