//! A sparse matrix's transposes and arrays, and the new preconditioners with their options.

use wavelin::*;

/// Poisson's equation on a square grid.
fn poisson(q: &Queue, side: u64) -> Result<Csr<f64>> {
    let n = side * side;
    let pairs = (0..n).flat_map(|i| [(i % side > 0).then(|| (i, i - 1)), (i >= side).then(|| (i, i - side))]).flatten();
    let entries = pairs.flat_map(|(i, j)| [(i, j, -1.0), (j, i, -1.0)]).chain((0..n).map(|i| (i, i, 4.0)));
    let (rows, cols, values): (Vec<_>, Vec<_>, Vec<_>) = entries.collect();
    HostCsr::from_triplets((n, n), &rows, &cols, &values, IndexBase::Zero)?.upload(q)
}

/// The steps that CG takes to find a solution of ones.
fn steps(q: &Queue, a: &Csr<f64>, preconditioner: &dyn Operator<f64>) -> Result<u64> {
    let (mut b, mut x) = (q.zeros::<f64>(a.nrows())?, q.zeros(a.nrows())?);
    q.spmv(1.0, a, &q.full(a.nrows(), 1.0)?, 0.0, &mut b)?;
    let report = Krylov::cg(a).preconditioner(preconditioner).rtol(1e-8).solve(q, &b, &mut x).wait()?;
    assert!(q.read(&x).wait()?.iter().all(|x| (x - 1.0).abs() < 1e-5));
    Ok(report.iterations)
}

fn matrices(q: &Queue) -> Result<()> {
    // [2 0; 1 4]
    let mut a = HostCsr::from_parts((2, 2), &[0, 1, 3], &[0, 0, 1], &[2.0, 1.0, 4.0], IndexBase::Zero)?.upload(q)?;
    let (b, mut x) = (q.upload(&[2.0f64, 9.0])?, q.zeros(2)?);
    a.t().multiply(q, 1.0, &b, 0.0, &mut x)?;
    assert_eq!(q.read(&x).wait()?, [13.0, 36.0]);
    let i = HostCsr::from_parts((1, 1), &[0, 1], &[0], &[Complex64::I], IndexBase::Zero)?.upload(q)?;
    let (one, mut y) = (q.full(1, Complex64::ONE)?, q.zeros(1)?);
    i.adjoint().apply(q, (&one).into(), (&mut y).into())?;
    assert_eq!(q.read(&y).wait()?, [-Complex64::I]);

    let snapshot = Triangular::new(&a, Triangle::Lower).snapshot().analyze(q).wait()?;
    let CsrPartsMut { offsets, indices, values, .. } = a.parts_mut(q)?;
    assert_eq!([q.read(offsets).wait()?, q.read(indices).wait()?], [[0, 1, 3], [0, 0, 1]]);
    q.scale(10.0, values)?;
    let CsrParts { offsets, indices, values, .. } = a.parts();
    assert_eq!([q.read(offsets).wait()?, q.read(indices).wait()?], [[0, 1, 3], [0, 0, 1]]);
    assert_eq!(q.read(values).wait()?, [20.0, 10.0, 40.0]);
    snapshot.solve(q, 1.0, &b, &mut x)?;
    assert_eq!(q.read(&x).wait()?, [1.0, 2.0]);
    Ok(())
}

fn factors(q: &Queue) -> Result<()> {
    let a = poisson(q, 4)?;
    let ic = Ic0::options().order(RowOrder::Multicolour).factor(q, &a).wait()?;
    let mut order: Vec<u32> = q.read(ic.order().expect("the rows have moved")).wait()?;
    assert!(!order.is_sorted() && steps(q, &a, &ic)? <= 16);
    order.sort();
    assert!(order.into_iter().eq(0..16));
    let ilu = Ilu0::options().order(RowOrder::Given).shift(0.5).factor(q, &a).wait()?;
    assert!(ilu.order().is_none());
    assert_eq!(q.read(ilu.factors().parts().values).wait()?[0], 6.0);

    let complete = Ilut::options().drop_tolerance(0.0).fill_limit(10.0).without_matching().factor(q, &a).wait()?;
    assert_eq!((complete.drop_tolerance(), steps(q, &a, &complete)?), (0.0, 1));
    // [0 2; 4 1] lacks a diagonal entry.
    let a = HostCsr::from_parts((2, 2), &[0, 1, 3], &[1, 0, 1], &[2.0f64, 4.0, 1.0], IndexBase::Zero)?.upload(q)?;
    let (ilut, mut x) = (Ilut::factor(q, &a).wait()?, q.zeros(2)?);
    ilut.solve(q, &q.upload(&[4.0, 6.0])?, &mut x)?;
    assert_eq!((q.read(&x).wait()?, ilut.nnz()), (vec![1.0, 2.0], 3));
    Ok(())
}

fn multigrid(q: &Queue) -> Result<()> {
    let mut a = poisson(q, 24)?;
    let mut amg = Amg::new(q, &a).wait()?;
    let (levels, complexity) = (amg.levels(), amg.complexity());
    let AmgLevel { nrows, nnz, .. } = levels[0];
    assert!((nrows, nnz) == (a.nrows(), a.nnz()) && levels[1].nrows < nrows && (1.0..2.0).contains(&complexity));
    assert!(steps(q, &a, &amg)? <= 20);
    q.scale(3.0, a.parts_mut(q)?.values)?;
    amg.update(q, &a).wait()?;
    assert!(steps(q, &a, &amg)? <= 20);

    let constant = q.full(a.nrows(), 1.0)?;
    let options = Amg::options().block_size(1).near_null_space(&constant).threshold(0.05).memory_limit(1 << 24);
    assert!(steps(q, &a, &options.smoother(Smoother::Jacobi).build(q, &a).wait()?)? <= 30);
    Ok(())
}

pub fn main() -> Result<()> {
    let device = Device::open_with(Selector::Cpu).wait()?;
    matrices(device.queue())?;
    factors(device.queue())?;
    multigrid(device.queue())
}
