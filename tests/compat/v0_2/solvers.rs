//! The new methods, their controls, a caller's own operators, and solves in mixed precision.

use wavelin::*;

/// Only wraps a matrix.
struct Wrapper<'a>(&'a Csr<f64>);

impl Operator<f64> for Wrapper<'_> {
    fn shape(&self) -> (u64, u64) {
        self.0.shape()
    }

    fn apply(&self, queue: &Queue, x: VecView<'_, f64>, y: VecViewMut<'_, f64>) -> Result<()> {
        self.0.apply(queue, x, y)
    }

    fn as_csr(&self) -> Option<&Csr<f64>> {
        Some(self.0)
    }

    fn can_be_recorded(&self) -> bool {
        true
    }
}

/// A chain of `n` nodes with free ends, plus `shift` on the diagonal.
fn chain(n: u64, shift: f64) -> Result<HostCsr<f64>> {
    let links = (1..n).flat_map(|i| [(i, i, 1.0), (i - 1, i - 1, 1.0), (i, i - 1, -1.0), (i - 1, i, -1.0)]);
    let (rows, cols, values): (Vec<_>, Vec<_>, Vec<_>) = links.chain((0..n).map(|i| (i, i, shift))).collect();
    HostCsr::from_triplets((n, n), &rows, &cols, &values, IndexBase::Zero)
}

fn is_near(found: &[f64], wanted: &[f64]) -> bool {
    found.len() == wanted.len() && found.iter().zip(wanted).all(|(x, y)| (x - y).abs() < 1e-10)
}

fn solved(q: &Queue, krylov: Krylov<f64>, b: &[f64]) -> Result<(Report, Vec<f64>)> {
    let (b, mut x) = (q.upload(b)?, q.zeros(b.len() as u64)?);
    let report = krylov.rtol(1e-12).solve(q, &b, &mut x).wait()?;
    Ok((report, q.read(&x).wait()?))
}

/// `chain(3, 1.0)` takes X to B.
const X: [f64; 3] = [1.0, 2.0, 4.0];
const B: [f64; 3] = [0.0, 1.0, 6.0];

fn methods(q: &Queue, a: &Csr<f64>) -> Result<()> {
    // [1 2; 2 1] is symmetric and indefinite, and is never formed.
    let free = operator_fn((2, 2), |q, x, mut y| {
        q.copy(x, &mut y)?;
        q.axpby(2.0f64, x.rev(), 1.0, y)
    });
    assert!(!free.can_be_recorded() && free.as_csr().is_none() && free.recordable().can_be_recorded());
    assert!(is_near(&solved(q, Krylov::minres(&free), &[5.0, 4.0])?.1, &[1.0, 2.0]));

    let inner: InnerSolve<f64> = Krylov::cg(a).steps(2).into_operator(q).wait()?;
    assert!(is_near(&solved(q, Krylov::fgmres(&Wrapper(a)).preconditioner(&inner), &B)?.1, &X));

    let (b, mut x, layout) = (q.upload(&[B, [1.0; 3]].concat())?, q.zeros::<f64>(6)?, MatLayout::col_major(3, 2));
    let mut columns = Vec::new();
    let krylov = Krylov::cg(a).rtol(1e-12).monitor(|progress| columns.push(progress.column));
    let reports: Vec<Report> = krylov.solve_columns(q, b.view(layout)?, x.view_mut(layout)?).wait()?;
    columns.dedup();
    assert!(reports.len() == 2 && columns == [0, 1] && is_near(&q.read(&x).wait()?, &[X, [1.0; 3]].concat()));
    Ok(())
}

fn controls(q: &Queue, a: &Csr<f64>) -> Result<()> {
    let jacobi = Jacobi::new(q, a).wait()?;
    for norm in [Norm::PlainAndRowScaled, Norm::Plain, Norm::RowScaled, Norm::Preconditioned] {
        let krylov = Krylov::cg(a).preconditioner(&jacobi).norm(norm).relative_to(Baseline::FirstResidual);
        assert!(is_near(&solved(q, krylov, &B)?.1, &X), "{norm:?}");
    }
    let (report, x) = solved(q, Krylov::cg(a).atol(7.0), &B)?;
    assert_eq!((report.stop, report.iterations, x), (Stop::Converged, 0, vec![0.0; 3]));
    let (report, x) = solved(q, Krylov::cg(a).steps(1), &[2.0, 0.0, 0.0])?;
    assert!((report.stop, report.iterations) == (Stop::Completed, 1) && is_near(&x, &[1.0, 0.0, 0.0]));

    let (long, ramp) = (chain(200, 1e-4)?.upload(q)?, Vec::from_iter((0..200).map(f64::from)));
    let cancelled = solved(q, Krylov::cg(&long).stop_when(|progress| progress.iterations >= 3), &ramp).unwrap_err();
    assert_eq!(cancelled.report().map(|report| report.stop), Some(Stop::Cancelled));

    let (singular, constant) = (chain(3, 0.0)?.upload(q)?, q.full(3, 1.0)?);
    let (_, x) = solved(q, Krylov::cg(&singular).null_space(&constant), &[0.0, 1.0, 2.0])?;
    assert!(is_near(&x, &[-1.0, 0.0, 1.0]));
    Ok(())
}

fn precisions(q: &Queue, a: &Csr<f64>) -> Result<()> {
    let single: Csr<f32> = a.to_single(q).wait()?;
    let mut mixed = MixedPrecision::new(q, Ic0::factor(q, &single).wait()?).wait()?;
    mixed.inner_mut().update(q, &single).wait()?;
    assert!(is_near(&solved(q, Krylov::fgmres(a).preconditioner(&mixed), &B)?.1, &X));

    let (host, mut x) = (chain(3, 1.0)?, [0.0; 3]);
    let refinement = Refinement::new(q, &host).wait()?;
    let ic = Ic0::factor(q, refinement.matrix()).wait()?;
    let krylov = Krylov::cg(refinement.matrix()).preconditioner(&ic).rtol(1e-13);
    let report = refinement.solve(q, krylov, &B, &mut x).wait()?;
    assert!(report.relative_residual <= 1e-13 && is_near(&x, &X));

    let (host, mut x) = (chain(3, 0.0)?, [0.0; 3]);
    let refinement = Refinement::new(q, &host).wait()?.null_space(q, &[1.0; 3])?;
    refinement.solve(q, Krylov::cg(refinement.matrix()).rtol(1e-12), &[0.0, 1.0, 2.0], &mut x).wait()?;
    assert!(is_near(&x, &[-1.0, 0.0, 1.0]));
    Ok(())
}

pub fn main() -> Result<()> {
    let device = Device::open_with(Selector::Cpu).wait()?;
    let q = device.queue();
    let a = chain(3, 1.0)?.upload(q)?;
    methods(q, &a)?;
    controls(q, &a)?;
    precisions(q, &a)
}
