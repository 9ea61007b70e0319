//! Work on the CPU backend when the host's memory runs out: an error or the right answer, and never an abort.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::fmt::Debug;

use wavelin::{
    Csr, Device, ErrorKind, F8E4M3, Gemm, HostCsr, Ic0, Ilu0, Ilut, IndexBase, Jacobi, MatLayout, Operator, Queue,
    Result, Selector, Triangle, Triangular,
};

thread_local! {
    /// The size from which an allocation is rationed, and how many more of those succeed.
    static RATION: Cell<(usize, usize)> = const { Cell::new((usize::MAX, 0)) };
}

/// No temporary of a routine may have this size.
const TOO_LARGE: usize = 2 << 20;

struct Rationed;

impl Rationed {
    fn grants(layout: Layout) -> bool {
        // The backend's own threads serve every test, and allocate only temporaries.
        if rayon::current_thread_index().is_some() {
            return layout.size() < TOO_LARGE;
        }
        let (size, left) = RATION.get();
        if layout.size() >= size {
            RATION.set((size, left.saturating_sub(1)));
        }
        layout.size() < size || left > 0
    }
}

// SAFETY: it either fails or passes the call on.
unsafe impl GlobalAlloc for Rationed {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        if Self::grants(layout) { unsafe { System.alloc(layout) } } else { std::ptr::null_mut() }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(start, layout) }
    }
}

#[global_allocator]
static HEAP: Rationed = Rationed;

fn rationed<T>(size: usize, count: usize, work: impl FnOnce() -> T) -> T {
    RATION.set((size, count));
    let value = work();
    RATION.set((usize::MAX, 0));
    value
}

fn cpu() -> Device {
    Device::open_with(Selector::Cpu).wait().unwrap()
}

/// Fails each allocation that grows with the matrix in turn, on a new device each time.
fn sweep<T: PartialEq + Debug>(work: impl Fn(&Queue) -> Result<T>) {
    let wanted = work(cpu().queue()).unwrap();
    for count in 0.. {
        let device = cpu();
        match rationed(100_000, count, || work(device.queue())) {
            Ok(found) => return assert!(count > 0 && found == wanted),
            Err(error) => assert_eq!(error.kind(), ErrorKind::OutOfMemory, "{error}"),
        }
    }
}

const N: u32 = 30_000;

/// Symmetric and positive definite, with a band and one full row. It is given backwards, and with duplicates.
fn arrow() -> (Vec<u32>, Vec<u32>, Vec<f32>) {
    let entries = |i| [(i, i, 8.0), (i, i + 1, 1.0), (i + 1, i, 1.0), (N - 1, i, 1.0), (i, N - 1, 1.0)];
    (0..N - 1).flat_map(entries).chain([(N - 1, N - 1, 1e6)]).rev().collect()
}

#[test]
fn building_a_sparse_matrix() {
    let ((rows, cols, values), shape) = (arrow(), (N.into(), N.into()));
    sweep(|_| HostCsr::from_triplets(shape, &rows, &cols, &values, IndexBase::Zero));
    let backwards = Vec::from_iter((0..N).rev());
    let (one_line, diagonal, values) = ([0, N], Vec::from_iter(0..=N), &values[..N as usize]);
    sweep(|_| HostCsr::from_parts((1, N.into()), &one_line, &backwards, values, IndexBase::Zero));
    sweep(|_| HostCsr::from_parts(shape, &diagonal, &backwards, values, IndexBase::Zero));
    sweep(|_| HostCsr::from_csc(shape, &diagonal, &backwards, values, IndexBase::Zero));
}

fn applied<T: Operator<f32>>(make: impl Fn(&Queue, &Csr<f32>) -> Result<T>) {
    let (rows, cols, values) = arrow();
    let host = HostCsr::from_triplets((N.into(), N.into()), &rows, &cols, &values, IndexBase::Zero).unwrap();
    sweep(|q| {
        let (mut matrix, b, mut x) = (host.upload(q)?, q.full(N.into(), 1.0)?, q.zeros(N.into())?);
        matrix.set_values(q, &q.upload(&values)?)?;
        make(q, &matrix)?.apply(q, (&b).into(), (&mut x).into())?;
        q.read(&x).wait()
    });
}

#[test]
fn analysing_and_factoring_one() {
    applied(|q, matrix| Triangular::new(matrix, Triangle::Lower).analyze(q).wait());
    applied(|q, matrix| Triangular::new(matrix, Triangle::Upper).transpose().analyze(q).wait());
    applied(|q, matrix| Ilu0::factor(q, matrix).wait());
    applied(|q, matrix| Ic0::factor(q, matrix).wait());
    applied(|q, matrix| Ilut::factor(q, matrix).wait());
    applied(|q, matrix| Jacobi::new(q, matrix).wait());
}

/// Each input has 4 MiB or more, and no temporary may have half of that.
#[test]
fn routines_work_in_blocks() -> Result<()> {
    const LEN: u64 = 1 << 20;
    let device = cpu();
    let (q, values) = (device.queue(), Vec::from_iter((0..LEN).map(|i| (i % 251) as f32)));
    let (x, mut y, mut inverse) = (q.upload(&values)?, q.zeros::<f32>(LEN)?, q.zeros::<f32>(LEN)?);
    let in_blocks = |work: &mut dyn FnMut() -> Result<()>| rationed(TOO_LARGE, 0, work);

    for (n, layout) in
        [(1024, MatLayout::row_major as fn(_, _) -> _), (4096, MatLayout::col_major), (LEN, MatLayout::row_major)]
    {
        let (indices, layout) = (Vec::from_iter(0..n), layout(n, LEN / n));
        let twice = HostCsr::from_triplets((n, n), &indices, &indices, &vec![2.0; n as usize], IndexBase::Zero)?;
        let twice = twice.upload(q)?;
        q.fill(&mut y, f32::NAN)?;
        in_blocks(&mut || q.spmm(1.0, &twice, x.view(layout)?, 0.0, y.view_mut(layout)?))?;
        assert!(q.read(&y).wait()?.iter().zip(&values).all(|(y, x)| *y == 2.0 * x));
    }

    let (ones, row) = (q.full(256, 1.0f32)?, |n| MatLayout::row_major(1, n));
    let gemm = Gemm::new(ones.view(row(256))?, x.view(MatLayout::row_major(256, 4096))?);
    in_blocks(&mut || gemm.run(q, y.view_mut(row(4096))?))?;
    let sums = (0..4096).map(|column| values[column..].iter().step_by(4096).sum::<f32>());
    assert_eq!(q.read(y.slice(..4096)?).wait()?, Vec::from_iter(sums));

    let amax = q.full(LEN, 2.0 * 448.0f32)?;
    in_blocks(&mut || q.scales_from_amax::<F8E4M3>(&amax, 0, &mut y, &mut inverse))?;
    assert!(q.read(&y).wait()? == vec![2.0; LEN as usize] && q.read(&inverse).wait()? == vec![0.5; LEN as usize]);
    Ok(())
}
