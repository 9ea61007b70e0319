//! No grid that routines ask of a small GPU would take it a second. The times here come from the sizes of the work,
//! and not from each op's own cost.

use super::{Quirk, cpu, open_as};
use crate::op::audit::Work;
use crate::op::{Capabilities, GemmVariant, Launch, Op, Program, Tiling, Waiting};
use crate::tools::timing;
use crate::tuning::{Class, Hardware, SpeedModel, Vendor};
use crate::{
    BackendKind, ElementType, Field, Gemm, HostCsr, Ilu0, IndexBase, MatLayout, Queue, Result, Triangle, Triangular,
    VecLayout,
};

// The slow GPU: four compute units, at these rates in all.
const UNITS: f64 = 4.0;
const PRODUCTS_A_SECOND: f64 = 50e9;
const BYTES_A_SECOND: f64 = 10e9;
const STEPS_A_SECOND: f64 = 200e3;

/// The seconds that an op keeps all units busy, and the seconds of its longest chain of dependent steps.
fn seconds(op: &Op) -> (f64, f64) {
    let (spread, chained) = match op.work() {
        Work::Bytes(bytes) => (bytes / BYTES_A_SECOND, 0.0),
        Work::Products(products) => (products / PRODUCTS_A_SECOND, 0.0),
        Work::Chains { steps, chains: 1 } | Work::Chain(steps) => (0.0, steps as f64 / STEPS_A_SECOND),
        Work::Chains { steps, chains } => (steps as f64 / STEPS_A_SECOND * chains as f64 / UNITS, 0.0),
    };
    assert!(spread + chained > 0.0, "{op:?} is timed as nothing");
    (spread, chained)
}

/// What is not, such as a known-answer test, really runs.
pub(super) fn is_large(op: &Op) -> bool {
    match op {
        Op::Solve(op) => op.slots.count > 10_000,
        // It would judge values whose copy was skipped.
        Op::Pivots(op) => op.values.shape.rows.len > 10_000,
        // The host goes by what these find.
        _ if is_set_up(op) => false,
        _ => seconds(op).0 + seconds(op).1 > 0.01,
    }
}

fn is_set_up(op: &Op) -> bool {
    use Op::*;
    matches!(
        op,
        Cut(_)
            | Distribute(_)
            | Link(_)
            | Renumber(_)
            | Route(_)
            | Scan(_)
            | Search(_)
            | Split(_)
            | Survey(_)
            | Sweep(_)
    ) || matches!(op, Fill(fill) if fill.pattern == [u8::MAX; 16])
}

fn small_gpu() -> Capabilities {
    gpu(Class::Integrated)
}

pub(super) fn gpu(class: Class) -> Capabilities {
    let vendor = if class == Class::Software { Vendor::Other } else { Vendor::Intel };
    let (backend, name) = (BackendKind::Wgpu, String::new());
    let model = SpeedModel::of(&Hardware { backend, vendor, class, architecture: String::new(), name });
    let of_type = |ty| Tiling::COMMON.iter().filter(move |tiling| tiling.takes(ty)).map(move |it| (it, ty));
    let gemm = ElementType::ALL.iter().copied().flat_map(of_type);
    Capabilities {
        gemm: gemm
            .map(|(tiling, ty)| GemmVariant::new(Program::plain(*tiling, ty), ty, model.rate(tiling.name, ty)).into())
            .collect(),
        waiting: Waiting::Preferred,
        units: model.units(),
        max_cost: model.max_cost(),
        short_rows: true,
        matrix_sums_drift: false,
        model,
        ..cpu().capabilities().clone()
    }
}

/// Asserts that `work` would trip the watchdog as a whole, and that none of its grids comes near.
#[track_caller]
fn is_cut_short(work: impl FnOnce(&Queue) -> Result<()>) {
    let ((device, counts), gpu) = (open_as(small_gpu(), Quirk::NothingLargeRuns), small_gpu());
    work(device.queue()).unwrap();
    let mut whole = 0.0;
    for op in counts().skipped {
        let ((spread, chained), grid) = (seconds(&op), Launch::new(&op).grid);
        for slice in grid.slices(gpu.slicing()).unwrap().iter() {
            let rounds = (f64::from(slice.grid[0] * slice.grid[1]) / UNITS).ceil();
            let time = rounds * UNITS * spread / grid.groups as f64 + chained;
            assert!(time < 1.0, "{time} s for {slice:?} of {op:?}");
            // Batches are closed by this figure, so it must not flatter.
            assert!(time <= slice.cost.worst as f64 / gpu.max_cost as f64, "{time} s for {slice:?} of {op:?}");
        }
        whole += spread + chained;
    }
    assert!(whole > 2.0, "{whole} s is too little work to show anything");
}

/// Inputs repeat one element, and the output's pages are never touched, so no size takes memory.
fn product<S: Field>(q: &Queue, [count, m, n, k]: [u64; 4]) -> Result<()> {
    let (one, mut d) = (q.zeros::<S>(1)?, q.zeros::<S>(count * m * n)?);
    let input = |rows, cols| one.view(MatLayout::strided(rows, cols, 0, 0).batched(count, 0));
    Gemm::new(input(m, k)?, input(k, n)?).run(q, d.view_mut(MatLayout::row_major(m, n).packed(count))?)
}

#[test]
fn large_deep_and_batched_products() {
    for sizes in [[1, 8192, 8192, 8192], [1, 128, 128, 1 << 26], [1, 2048, 2048, 1 << 21], [1 << 18, 8, 8, 1 << 14]] {
        is_cut_short(|q| product::<f32>(q, sizes));
        is_cut_short(|q| product::<f64>(q, sizes));
    }
}

#[test]
fn a_deep_product_still_runs_with_no_workspace() -> Result<()> {
    let (device, _) = open_as(small_gpu(), Quirk::NothingLargeRuns);
    let (q, square) = (device.queue(), MatLayout::row_major(128, 128));
    let (one, mut d) = (q.zeros::<f32>(1)?, q.zeros::<f32>(128 * 128)?);
    let a = one.view(MatLayout::strided(128, 1 << 26, 0, 0))?;
    Gemm::new(a, a.t()).max_workspace(0).run(q, d.view_mut(square)?)
}

#[test]
fn products_in_block_formats_and_in_groups() {
    const N: u64 = 6144;
    let (square, repeated) = (MatLayout::row_major(N, N), MatLayout::strided(N, N, 0, 0));
    is_cut_short(|q| {
        let (one, mut d) = (q.zeros::<f32>(1)?, q.zeros::<f32>(N * N)?);
        let w =
            crate::Blocked::from_parts(crate::BlockFormat::INT8, &[N, N], q.zeros::<i8>(N * N)?, q.zeros::<f32>(1)?)?;
        Gemm::new(one.view(repeated)?, w.view().t()).run(q, d.view_mut(square)?)
    });
    is_cut_short(|q| {
        let (one, ends, mut d) = (q.zeros::<f32>(1)?, q.upload(&[7, N as i32])?, q.zeros::<f32>(N * N)?);
        let gemm = Gemm::new(one.view(repeated)?, one.view(repeated.batched(2, 0))?);
        gemm.grouped(crate::Groups::by_row_ends(&ends)).run(q, d.view_mut(square)?)
    });
}

#[test]
fn long_and_many_dots() {
    for (count, n) in [(1, 1 << 34), (1 << 10, 1 << 26), (1 << 24, 1 << 10)] {
        is_cut_short(|q| {
            let one = q.zeros::<f64>(1)?;
            let x = one.view(VecLayout::strided(n, 0).batched(count, 0))?;
            q.dot(x, x, &mut q.zeros(count)?)
        });
    }
}

#[test]
fn long_and_many_rows() {
    for (m, n) in [(16, 1 << 31), (1 << 14, 1 << 20), (1 << 22, 8192), (1 << 26, 200)] {
        is_cut_short(|q| {
            let one = q.zeros::<f32>(1)?;
            q.argmax_rows(one.view(MatLayout::strided(m, n, 0, 0))?, &mut q.zeros::<u32>(m)?)
        });
    }
}

/// No output that a test can afford takes two seconds to write, so each call is repeated.
#[test]
fn large_steps_between_products() {
    for (routine, [m, n]) in (0..4).flat_map(|routine| [[1 << 8, 1 << 20], [1 << 24, 16]].map(|it| (routine, it))) {
        is_cut_short(|q| {
            let (one, id, mut out) = (q.zeros::<f32>(1)?, q.zeros::<u32>(1)?, q.zeros::<f32>(m * n)?);
            let (x, mut y) = (one.view(MatLayout::strided(m, n, 0, 0))?, out.view_mut(MatLayout::row_major(m, n))?);
            (0..12).try_for_each(|_| match routine {
                0 => q.multiply(x, x, &mut y),
                1 => q.gather_rows(x, id.view(VecLayout::strided(m, 0))?, &mut y),
                2 => q.softmax_rows(x, &mut y),
                _ => q.rms_norm_rows(x, 0.0, x.row(0)?, &mut y),
            })
        });
    }
}

#[test]
fn quantizing_long_and_many_blocks() {
    for format in [crate::BlockFormat::INT8, crate::BlockFormat::NVFP4, crate::BlockFormat::E4M3_BLOCKS] {
        is_cut_short(|q| {
            let (one, layout) = (q.zeros::<f32>(1)?, MatLayout::strided(160, crate::op::MAX_BLOCK, 0, 0));
            q.quantize_blocks(one.view(layout)?, format).map(drop)
        });
    }
}

#[test]
fn a_sparse_product_with_many_columns() {
    is_cut_short(|q| {
        let ([n, columns], one) = ([1 << 10, 1 << 12], q.zeros::<f32>(1)?);
        let (rows, cols): (Vec<_>, Vec<_>) = (0..n * n).map(|i| (i / n, i % n)).unzip();
        let a = HostCsr::from_triplets((n, n), &rows, &cols, &vec![1.0; rows.len()], IndexBase::Zero)?.upload(q)?;
        let (x, mut y) = (one.view(MatLayout::strided(n, columns, 0, 0))?, q.zeros(n * columns)?);
        q.spmm(1.0, &a, x, 0.0, y.view_mut(MatLayout::row_major(n, columns))?)
    });
}

#[test]
fn solves_and_factors_of_many_levels() {
    // A chain, and a matrix that is wide enough for waiting to be the faster way.
    for (sides, columns) in [(&[1 << 21][..], 1), (&[400, 20_000], 1), (&[30_000], 500)] {
        is_cut_short(|q| {
            let matrix = timing::laplacian::<f32>(sides)?.upload(q)?;
            let (plan, n) = (Triangular::new(&matrix, Triangle::Lower).analyze(q).wait()?, matrix.nrows());
            let (mut x, layout) = (q.zeros(n * columns)?, MatLayout::row_major(n, columns));
            (0..if sides.len() == 2 { 100 } else { 1 })
                .try_for_each(|_| plan.solve_in_place(q, 1.0, x.view_mut(layout)?))
        });
    }
    is_cut_short(|q| Ilu0::factor(q, &timing::laplacian::<f32>(&[1 << 18])?.upload(q)?).wait().map(drop));
}

#[test]
fn a_row_too_long_for_one_submission() -> Result<()> {
    let n = 1 << 23;
    let columns = Vec::from_iter(0..n);
    let row = HostCsr::from_parts((1, n), &[0, n], &columns, &vec![1.0f32; columns.len()], IndexBase::Zero)?;
    is_cut_short(|q| {
        let (a, one, mut y) = (row.upload(q)?, q.zeros::<f32>(1)?, q.zeros(300)?);
        q.spmm(1.0, &a, one.view(MatLayout::strided(n, 300, 0, 0))?, 0.0, y.view_mut(MatLayout::row_major(1, 300))?)
    });
    Ok(())
}
