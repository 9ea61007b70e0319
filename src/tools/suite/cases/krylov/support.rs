//! The solvers, systems and judgements that the cases of this folder share.

use std::collections::BTreeMap;

use crate::tools::suite::checked::{Checked, Fault, ensure, refused};
use crate::tools::suite::harness::{Case, Level, Trial};
use crate::tools::suite::inputs::sample::stencil;
use crate::tools::suite::oracle::relative_residual;
use crate::{Complex64, Csr, Field, HostCsr, IndexBase, Krylov, Operator, Queue, Report, Stop, VecView, VecViewMut};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Solver {
    Cg,
    BiCgStab,
    Gmres,
    Fgmres,
    Minres,
}

impl Solver {
    pub const ALL: [Self; 5] = [Self::Cg, Self::BiCgStab, Self::Gmres, Self::Fgmres, Self::Minres];

    pub fn needs_hermitian(self) -> bool {
        matches!(self, Self::Cg | Self::Minres)
    }

    pub fn keeps_basis(self) -> bool {
        matches!(self, Self::Gmres | Self::Fgmres)
    }

    pub fn of<S: Field>(self, matrix: &dyn Operator<S>) -> Krylov<'_, S> {
        match self {
            Self::Cg => Krylov::cg(matrix),
            Self::BiCgStab => Krylov::bicgstab(matrix),
            Self::Gmres => Krylov::gmres(matrix),
            Self::Fgmres => Krylov::fgmres(matrix),
            Self::Minres => Krylov::minres(matrix),
        }
    }
}

/// A case named `krylov/{name}/{solver}` for each solver.
pub(super) fn for_each_solver(
    level: Level,
    name: &str,
    body: impl AsyncFn(&mut Trial, Solver) -> Checked + Copy + Send + Sync + 'static,
) -> [Case; Solver::ALL.len()] {
    Solver::ALL.map(|solver| {
        Case::new(level, format!("krylov/{name}/{solver:?}").to_lowercase(), async move |trial| {
            body(trial, solver).await
        })
    })
}

/// The report must give the residual that x really has.
pub(super) fn judge<S: Field>(matrix: &HostCsr<S>, b: &[S], x: &[S], report: Report) -> Checked {
    let ((wanted, slack), got) = (relative_residual(matrix, b, x), report.relative_residual);
    ensure!(
        (got - wanted).abs() <= slack + 1e-4 * wanted,
        "the report has a residual of {got:e}, but x has {wanted:e}"
    );
    Ok(())
}

/// The five-point Laplacian, plus `shift` on the diagonal.
pub(super) fn laplacian(side: u64, shift: f32) -> Checked<HostCsr<f32>> {
    let (n, sides) = (side * side, [side; 2]);
    let beside = stencil(&sides).flat_map(|(row, col)| [(row, col, -1.0), (col, row, -1.0)]);
    let (rows, cols, values): (Vec<_>, Vec<_>, Vec<_>) = beside.chain((0..n).map(|i| (i, i, 4.0 + shift))).collect();
    Ok(HostCsr::from_triplets((n, n), &rows, &cols, &values, IndexBase::Zero)?)
}

/// A square matrix of these entries, with duplicates summed.
pub(super) fn of_entries<S: Field>(
    n: u64,
    entries: impl IntoIterator<Item = (u64, u64, Complex64)>,
) -> Checked<HostCsr<S>> {
    let mut sums = BTreeMap::new();
    entries.into_iter().for_each(|(row, col, value)| *sums.entry((row, col)).or_insert(Complex64::ZERO) += value);
    let (rows, cols, values): (Vec<_>, Vec<_>, Vec<_>) =
        sums.into_iter().map(|((row, col), value)| (row, col, S::narrow(value))).collect();
    Ok(HostCsr::from_triplets((n, n), &rows, &cols, &values, IndexBase::Zero)?)
}

/// The five-point Laplacian whose rows sum to zero, times `factor`.
pub(super) fn floating(side: u64, factor: f64) -> Vec<(u64, u64, Complex64)> {
    let edge = |(i, j)| [(i, i, factor), (j, j, factor), (i, j, -factor), (j, i, -factor)];
    stencil(&[side; 2]).flat_map(edge).map(|(row, col, value)| (row, col, value.into())).collect()
}

/// Solves from zero, and gives the outcome with x.
pub(super) async fn from_zero<S: Field>(
    q: &Queue,
    krylov: Krylov<'_, S>,
    b: &[S],
) -> Checked<(crate::Result<Report>, Vec<S>)> {
    let (b, mut x) = (q.upload(b)?, q.zeros(b.len() as u64)?);
    let outcome = krylov.solve(q, &b, &mut x).await;
    Ok((outcome, q.read(&x).await?))
}

pub(super) fn stopped(
    outcome: crate::Result<Report>,
    kind: crate::ErrorKind,
    stop: Stop,
    cause: &str,
) -> Checked<Report> {
    let error = refused(outcome, kind, cause)?;
    error.report().filter(|report| report.stop == stop).ok_or_else(|| Fault::Failed(format!("not {stop:?}: {error:?}")))
}

/// A matrix whose entries the solver cannot see.
pub(super) struct Hidden<'a, S: Field>(pub &'a Csr<S>);

impl<S: Field> Operator<S> for Hidden<'_, S> {
    fn shape(&self) -> (u64, u64) {
        self.0.shape()
    }

    fn apply(&self, queue: &Queue, x: VecView<'_, S>, y: VecViewMut<'_, S>) -> crate::Result<()> {
        self.0.apply(queue, x, y)
    }
}
