//! Solves `A x = b` by Gauss-Seidel sweeps that stay on the device, using all three routines.

use approx::assert_abs_diff_eq;
use wavelin::{Device, Gemm, HostCsr, HostMatrix, MatLayout, Triangle, Triangular};

const MATRIX: &str = "%%MatrixMarket matrix coordinate real symmetric
3 3 5
1 1 4
2 1 -1
2 2 4
3 2 -1
3 3 4
";

fn main() -> wavelin::Result<()> {
    let device = Device::open().wait()?;
    let q = device.queue();
    let dense = HostMatrix::<f32>::read_mtx(MATRIX.as_bytes())?;
    let sparse = HostCsr::<f32>::read_mtx(MATRIX.as_bytes())?.upload(q)?;
    let lower = Triangular::new(&sparse, Triangle::Lower).analyze(q).wait()?;

    let (a, one, column) = (q.upload(dense.values())?, q.full(1, 1.0f32)?, MatLayout::col_major(3, 1));
    let (mut x, mut step) = (q.zeros::<f32>(3)?, q.zeros::<f32>(3)?);
    for _ in 0..12 {
        // step = L⁻¹ (b - A x), then x += step. Nothing in this loop waits for the device.
        q.write(&mut step, &[2.0, 4.0, 10.0])?;
        Gemm::new(a.view(dense.layout())?, x.view(column)?).alpha(-1.0).beta(1.0).run(q, step.view_mut(column)?)?;
        lower.solve_in_place(q, 1.0, &mut step)?;
        Gemm::new(step.view(column)?, one.view(MatLayout::col_major(1, 1))?).beta(1.0).run(q, x.view_mut(column)?)?;
    }
    let (last_step, x) = (q.dot_host(&step, &step).wait()?[0].sqrt(), q.read(&x).wait()?);
    println!("x = {x:?} on {}; the last step was {last_step:e}", device.info());
    assert_abs_diff_eq!(x[..], [1.0, 2.0, 3.0], epsilon = 1e-5);
    Ok(())
}
