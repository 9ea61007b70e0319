//! Solves with a `sprs` matrix. Run it with `--features sprs`.

use approx::assert_abs_diff_eq;
use wavelin::interop::sprs::sprs::TriMat;
use wavelin::interop::sprs::{read, upload};
use wavelin::{Device, Ilu0, Krylov};

fn main() -> wavelin::Result<()> {
    const N: usize = 100;
    // Flow round a ring, where every row sums to 1.
    let mut entries = TriMat::new((N, N));
    for i in 0..N {
        [(N - 1, -2.0f32), (0, 4.0), (1, -1.0)]
            .into_iter()
            .for_each(|(step, value)| entries.add_triplet(i, (i + step) % N, value));
    }
    let matrix = entries.to_csc::<usize>();

    let device = Device::open().wait()?;
    let q = device.queue();
    let a = upload(q, matrix.view())?;
    let (ilu, b, mut x) = (Ilu0::factor(q, &a).wait()?, q.full(N as u64, 1.0)?, q.zeros(N as u64)?);
    let report = Krylov::bicgstab(&a).preconditioner(&ilu).rtol(1e-5).solve(q, &b, &mut x).wait()?;
    assert_abs_diff_eq!(q.read(&x).wait()?[..], [1.0; N], epsilon = 1e-3);

    let by_rows = read(q, &a).wait()?;
    assert_eq!(by_rows, matrix.to_csr());
    let some_rows = by_rows.slice_outer(10..20);
    assert!(read(q, &upload(q, some_rows)?).wait()?.iter().eq(some_rows.iter()));
    println!("{} iterations on {}", report.iterations, device.info());
    Ok(())
}
