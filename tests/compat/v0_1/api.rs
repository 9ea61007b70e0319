//! What the examples leave out: auto traits, a caller's own operator and hooks, and the rest of the calls.

use std::fmt::Debug;

use wavelin::*;

fn is_shared<T: Send + Sync + Unpin + Debug + 'static>() {}

fn is_value<T: Copy + PartialEq + Debug + Send + Sync>() {}

fn is_future<T>(_: impl Future<Output = Result<T>> + Send + Unpin + 'static) {}

struct Twice(u64);

impl Operator<f64> for Twice {
    fn shape(&self) -> (u64, u64) {
        (self.0, self.0)
    }

    fn apply(&self, queue: &Queue, x: VecView<'_, f64>, y: VecViewMut<'_, f64>) -> Result<()> {
        queue.axpby(2.0, x, 0.0, y)
    }
}

fn types() {
    is_shared::<(Device, Queue, Buffer<f16>, Error, Algorithm, DeviceInfo, DeviceList, Unavailable)>();
    is_shared::<(
        Csr<f32>,
        HostCsr<f64>,
        HostMatrix<bf16>,
        TriangularPlan<Complex32>,
        Ilu0<Complex64>,
        Ic0<f32>,
        Jacobi<f32>,
    )>();
    is_shared::<(Gemm<f32>, Triangular<f32>, Batch<f32, VecLayout>, BatchMut<f32, MatLayout>, Scalar<f32>, Scale<f32>)>(
    );
    is_value::<(Selector, BackendKind, ElementType, ErrorKind, Pivot, PivotFault, Report, Progress, Stop)>();
    is_value::<(MatLayout, VecLayout, Activation, Granularity, Triangle, Diagonal, IndexBase)>();
    is_value::<(F8E4M3, F8E5M2, F8E4M3Fnuz, F8E5M2Fnuz)>();
}

fn dense(device: &Device) -> Result<()> {
    let (q, square) = (device.queue(), MatLayout::col_major(2, 2));
    let host = HostMatrix::<f32>::read_mtx("%%MatrixMarket matrix array real general\n2 2\n1\n2\n3\n4\n".as_bytes())?;
    let (a, mut d, mut pair) = (q.upload(host.values())?, q.zeros::<f32>(8)?, q.zeros::<f32>(2)?);
    let listed = Batch::from_views([a.view(host.layout())?, a.view(square)?])?;
    let gemm = Gemm::new(&listed, a.batch(square, &[0, 0])?).c(&listed).beta(1.0).scale_c(2.0).max_workspace(0);
    let algorithm: Algorithm = gemm.algorithms(device, d.batch_mut(square, &[4, 0])?)?.remove(0);
    assert!(algorithm.workspace() == 0 && !algorithm.name().is_empty());
    gemm.prepare(device, d.batch_mut(square, &[4, 0])?)?;
    gemm.algorithm(&algorithm).amax(&mut pair).run(q, d.batch_mut(square, &[4, 0])?)?;
    assert_eq!(q.read(&d).wait()?, [9.0, 14.0, 21.0, 30.0].repeat(2));

    let (left, right) = d.view_mut(square)?.split_at_col(1)?;
    q.convert(Scale::per_row(&pair), &left, right)?;
    q.nrm2(a.slice(2..)?, pair.slice_mut(..1)?)?;
    assert_eq!([q.read(d.slice(2..4)?).wait()?, q.read(&pair).wait()?], [[270.0, 420.0], [5.0, 30.0]]);

    let (mut bytes, mut scale, mut inverse) = (q.zeros::<F8E5M2>(4)?, q.zeros(2)?, q.zeros(2)?);
    q.quantize_into(a.view(square)?, Granularity::PerRow, bytes.view_mut(square)?, &mut scale)?;
    q.scales_from_amax::<F8E5M2>(&pair, 1, &mut scale, &mut inverse)?;
    assert_eq!(q.read(&bytes).wait()?[3].to_bits(), F8E5M2::MAX.to_bits());
    is_future(q.finish());
    q.flush()
}

fn sparse(q: &Queue) -> Result<()> {
    let host = HostCsr::from_csc((2, 2), &[1u32, 3, 4], &[1i64, 2, 2], &[2.0, 1.0, 0.0f64], IndexBase::One)?;
    let mut matrix = host.upload(q)?;
    let error = Triangular::new(&matrix, Triangle::Lower).analyze(q).wait().unwrap_err();
    assert_eq!(
        (error.kind(), error.pivot().map(|it| (it.row, it.fault))),
        (ErrorKind::ZeroPivot, Some((1, PivotFault::Zero)))
    );
    matrix.set_values(q, &q.upload(&[2.0, 1.0, 1.0])?)?;
    let mut plan =
        Triangular::new(&matrix, Triangle::Lower).diagonal(Diagonal::NonUnit).adjoint().fresh().analyze(q).wait()?;
    plan.update(q, &matrix).wait()?;
    Ilu0::factor_shifted(q, &matrix, 0.5).wait()?.update(q, &matrix).wait()?;
    let mut x = q.upload(&[4.0, 2.0])?;
    plan.solve_in_place(q, 1.0, &mut x)?;
    assert_eq!(matrix.read(q).wait()?.triplets().last(), Some((1, 1, 1.0)));

    let (mut y, mut looks) = (q.zeros(2)?, 0);
    let solver = Krylov::gmres(&Twice(2)).restart(5).max_iterations(9).global_sum(|_, _| Ok(()));
    let report = solver.monitor(|progress: Progress| looks += progress.iterations).solve(q, &x, &mut y).wait()?;
    assert!(report.stop == Stop::Converged && report.relative_residual < 1e-6 && looks >= report.iterations);
    assert!(q.read(&y).wait()?.iter().zip([0.5, 1.0]).all(|(got, wanted)| (got - wanted).abs() < 1e-6));
    let failing = Krylov::cg(&Twice(2)).global_sum(|_, _| Err(Error::external("no network")));
    assert_eq!(failing.solve(q, &x, &mut y).wait().unwrap_err().kind(), ErrorKind::External);
    Ok(())
}

pub fn main() -> Result<()> {
    types();
    let device = Device::open_with("cpu".parse()?).wait()?;
    assert!(Device::list().wait()?.devices.iter().any(|info| info.selector == device.info().selector));
    assert!(device.supports::<f64>() && device.is_native::<f32>() && device.info().backend == BackendKind::Cpu);
    dense(&device).and_then(|()| sparse(device.queue()))
}
