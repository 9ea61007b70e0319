//! The inputs and judgements that the cases of this folder share.

use fastrand::Rng;

use crate::tools::suite::checked::{Checked, Fault, ensure};
use crate::tools::suite::harness::meter::peak_memory;
use crate::tools::suite::harness::{Case, Level, Trial};
use crate::tools::suite::inputs::models::Model;
use crate::tools::suite::inputs::problems::Problem;
use crate::tools::suite::inputs::sample::{Grid, Sample, Values, rebuilt};
use crate::tools::suite::oracle::precise_residual;
use crate::{Amg, Complex64, Csr, Field, HostCsr, Krylov, Operator, Queue, Result};

/// About the smallest grid that needs a second level.
pub(super) const SMALL: [i32; 2] = [27, 23];

/// One that needs a third.
pub(super) const MEDIUM: [i32; 2] = [90, 77];

/// The most entries in all levels, over those of the matrix.
pub(super) const MAX_COMPLEXITY: f64 = 2.2;

/// Steps that are ample for multigrid, and far too few for its smoother alone.
pub(super) const FEW: u64 = 24;

/// A case that is too slow for the quick level, and is in every sample of the full one.
pub(super) fn sampled(
    id: impl Into<String>,
    steps: impl AsyncFn(&mut Trial) -> Checked + Send + Sync + 'static,
) -> Case {
    let id = id.into();
    Case::new(Level::Full, &id, steps).standing_for(id)
}

pub(super) fn random<S: Field>(len: u64, rng: &mut Rng) -> Vec<S> {
    Sample::new(Grid::packed(1, len, 1), Values::Random, rng).data
}

/// The same pattern, with the values that `change` makes of each row, column and value.
pub(super) fn changed<S: Field>(
    matrix: &HostCsr<S>,
    change: impl Fn(u64, u64, Complex64) -> Complex64,
) -> Checked<HostCsr<S>> {
    Ok(rebuilt(matrix, matrix.triplets().map(|(row, col, value)| (row, col, change(row, col, value.widen()))))?)
}

/// `D A Dᴴ` for Poisson's A, and D's diagonal, which takes the place of the constant as its smoothest vector. That
/// holds random signs or phases, so no conjugate can be missing or astray unnoticed.
pub(super) fn twisted<S: Field>(sides: &[i32], rng: &mut Rng) -> Checked<(HostCsr<S>, Vec<S>)> {
    let matrix = Problem::Poisson.matrix::<S>(sides)?;
    let phases = Vec::from_iter(random::<S>(matrix.nrows(), rng).iter().map(|z| z.widen() / z.widen().norm()));
    let turn = |row: u64, col: u64| match row == col {
        true => Complex64::ONE,
        false => phases[row as usize] * phases[col as usize].conj(),
    };
    Ok((changed(&matrix, |row, col, value| value * turn(row, col))?, phases.iter().map(|&z| S::narrow(z)).collect()))
}

/// A hierarchy with the defaults. It must have more than one level, or a case would only test the direct solve.
pub(super) async fn hierarchy<S: Field>(q: &Queue, matrix: &HostCsr<S>) -> Checked<(Csr<S>, Amg<S>)> {
    let a = matrix.upload(q)?;
    let amg = Amg::new(q, &a).await?;
    coarsens(&amg, &a).map(|()| (a, amg))
}

/// The levels start with the matrix and shrink, and the complexity is theirs.
pub(super) fn coarsens<S: Field>(amg: &Amg<S>, a: &Csr<S>) -> Checked {
    let (levels, complexity) = (amg.levels(), amg.complexity());
    let shrink = levels.len() > 1 && levels.is_sorted_by(|finer, coarser| finer.nrows > coarser.nrows);
    ensure!(
        shrink && (levels[0].nrows, levels[0].nnz) == (a.nrows(), a.nnz()),
        "the levels' rows and entries are {levels:?}"
    );
    let wanted = levels.iter().map(|level| level.nnz).sum::<u64>() as f64 / a.nnz() as f64;
    ensure!(
        (complexity - wanted).abs() < 1e-12 && complexity <= MAX_COMPLEXITY,
        "the complexity is {complexity:.3}, with the levels {levels:?}"
    );
    Ok(())
}

/// The outcome of a set-up, once it is seen to have kept to the budget of memory.
pub(super) async fn within_budget<S: Field>(
    trial: &Trial<'_>,
    matrix: &HostCsr<S>,
    set_up: impl AsyncFnOnce(&Queue, &Csr<S>) -> Result<Amg<S>>,
) -> Checked<Result<()>> {
    let (outcome, peak) = peak_memory(trial.device, matrix, set_up).await?;
    ensure!(peak <= Model::MAX_MEMORY, "the set-up held {peak:.1} times the memory of its matrix");
    Ok(outcome.map(drop))
}

pub(super) async fn applied<S: Field>(q: &Queue, amg: &Amg<S>, x: &[S]) -> Checked<Vec<S>> {
    let (x, mut y) = (q.upload(x)?, q.full(x.len() as u64, S::narrow(f64::NAN))?);
    amg.apply(q, (&x).into(), (&mut y).into())?;
    let y = q.read(&y).await?;
    ensure!(y.iter().all(|y| y.widen().is_finite()), "a cycle gave a value that is not finite");
    Ok(y)
}

/// What a solve from zero must reach: 1e-8 in 64 bits and 1e-4 in 32, within `reach` steps.
pub(super) struct Goal<'a, S: Field> {
    pub matrix: &'a HostCsr<S>,
    pub b: &'a [S],
    pub reach: u64,
}

impl<S: Field> Goal<'_, S> {
    /// Gives x, once its residual has been confirmed on the host.
    pub async fn met_by(&self, q: &Queue, krylov: Krylov<'_, S>, amg: &Amg<S>) -> Checked<Vec<S>> {
        let rtol = if S::TYPE.epsilon() < 1e-10 { 1e-8 } else { 1e-4 };
        let (b, mut x) = (q.upload(self.b)?, q.zeros(self.b.len() as u64)?);
        let in_hierarchy = |fault: Fault| fault.within(format_args!("with the levels {:?}", amg.levels()));
        let solve = krylov.preconditioner(amg).rtol(rtol).max_iterations(4 * self.reach).solve(q, &b, &mut x);
        let steps = solve.await.map_err(|error| in_hierarchy(error.into()))?.iterations;
        let x = q.read(&x).await?;
        let (residual, reach) = (precise_residual(self.matrix, self.b, &x), self.reach);
        match steps <= reach && residual <= rtol {
            true => Ok(x),
            false => Err(in_hierarchy(Fault::Failed(format!(
                "{steps} steps left a residual of {residual:.2e}, but {reach} should reach {rtol:e}"
            )))),
        }
    }
}

/// CG meets the goal for a random right-hand side.
pub(super) async fn solves<S: Field>(trial: &mut Trial<'_>, matrix: &HostCsr<S>, amg: &Amg<S>, reach: u64) -> Checked {
    let (q, b) = (trial.q, random(matrix.nrows(), &mut trial.rng));
    Goal { matrix, b: &b, reach }.met_by(q, Krylov::cg(&matrix.upload(q)?), amg).await.map(drop)
}
