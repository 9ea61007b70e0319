//! What routines allocate, and move through the host.

use super::{Quirk, open};
use crate::op::Engine;
use crate::tools::suite::problems::Problem;
use crate::tools::timing;
use crate::{Amg, Gemm, HostCsr, Ilu0, IndexBase, MatLayout, Operator, Result, Triangle, Triangular, VecLayout};

#[test]
fn a_warm_call_allocates_nothing() -> Result<()> {
    let (device, counts) = open(Quirk::None);
    let (q, square) = (device.queue(), MatLayout::row_major(8, 8));
    let (ones, mut out, mut pair) = (q.full(64, 1.0f32)?, q.zeros::<f32>(64)?, q.zeros::<f32>(2)?);
    let matrix = timing::laplacian(&[8, 8])?.upload(q)?;
    let plan = Triangular::new(&matrix, Triangle::Lower).analyze(q).wait()?;
    let mut calls = || -> Result<_> {
        Gemm::new(ones.view(square)?, ones.view(square)?).run(q, out.view_mut(square)?)?;
        q.nrm2(ones.batch(VecLayout::dense(8), &[24, 8])?, &mut pair)?;
        q.spmv(1.0, &matrix, &ones, 0.0, &mut out)?;
        plan.solve(q, 1.0, &ones, &mut out).map(|()| counts().allocated)
    };
    assert!(calls()? > 0 && calls()? == 0);
    Ok(())
}

#[test]
fn quantizing_again_allocates_nothing_and_moves_nothing() -> Result<()> {
    let (device, counts) = open(Quirk::None);
    let (q, ones) = (device.queue(), device.queue().full(256, 1.0f32)?);
    for (name, format) in crate::BlockFormat::NAMED {
        let x = ones.view(MatLayout::row_major(2, 64).packed(2))?;
        let mut y = q.quantize_blocks(x, format)?;
        assert!(counts().allocated > 0);
        let warm = q.quantize_blocks_into(x, &mut y).map(|()| counts())?;
        assert_eq!((warm.allocated, warm.moved), (0, 0), "{name}");
    }
    Ok(())
}

#[test]
fn groups_and_two_batch_axes_take_one_launch_and_nothing_from_the_host() -> Result<()> {
    let (device, counts) = open(Quirk::None);
    let (q, square) = (device.queue(), MatLayout::row_major(8, 8));
    let (ones, ends, mut out) = (q.full(4 * 64, 1.0f32)?, q.upload(&[2, 2, 5, 8])?, q.zeros::<f32>(4 * 64)?);
    let (single, four) = (ones.view(square)?, ones.view(square.packed(4))?);
    let products = [
        (Gemm::new(single, four).grouped(crate::Groups::by_row_ends(&ends)), square),
        (Gemm::new(four, single).grouped(crate::Groups::by_col_ends(&ends)), square),
        (Gemm::new(single, single).grouped(crate::Groups::by_inner_ends(&ends)), square.packed(4)),
        (Gemm::new(four, ones.view(square.batched(2, 0).batched(2, 64))?), square.packed(4)),
    ];
    for (gemm, layout) in products {
        let mut call = || gemm.run(q, out.view_mut(layout)?).map(|()| counts());
        let warm = call().and_then(|_| call())?;
        assert_eq!((warm.fast_launches, warm.moved, warm.allocated), (1, 0, 0));
    }
    Ok(())
}

#[test]
fn a_product_allocates_the_workspace_that_it_reports() -> Result<()> {
    let (device, counts) = open(Quirk::None);
    let (q, row, one) = (device.queue(), MatLayout::row_major(1, 1 << 16), MatLayout::row_major(1, 1));
    let (a, mut d) = (q.full(1 << 16, 1.0f32)?, q.zeros::<f32>(1)?);
    let gemm = Gemm::new(a.view(row)?, a.view(row)?.t());
    let baselines = gemm.algorithms(&device, d.view_mut(one)?)?.into_iter().filter(|it| it.engine == Engine::Baseline);
    let split = baselines.max_by_key(|algorithm| algorithm.workspace()).unwrap();
    counts();
    gemm.algorithm(&split).run(q, d.view_mut(one)?)?;
    assert!(split.workspace() > 0 && counts().allocated == split.workspace());
    Ok(())
}

/// The bytes that a plan holds after a solve, and the most that its analysis held.
fn plan_bytes(matrix: &HostCsr<f32>) -> Result<[u64; 2]> {
    let (device, counts) = open(Quirk::None);
    let (q, matrix) = (device.queue(), matrix.upload(device.queue())?);
    let (mut x, levels) =
        (q.zeros(matrix.nrows())?, Triangular::new(&matrix, Triangle::Lower).algorithms(&device).remove(0));
    counts();
    let plan = Triangular::new(&matrix, Triangle::Lower).algorithm(&levels).analyze(q).wait()?;
    let counts = plan.solve_in_place(q, 1.0, &mut x).map(|()| counts())?;
    Ok([counts.memory.held(), counts.memory.most_held])
}

#[test]
fn a_plan_stays_within_four_times_its_triangle() -> Result<()> {
    for sides in [&[1000][..], &[40, 40], &[3; 8]] {
        let matrix = timing::laplacian(sides)?;
        let (plan, triangle) = (plan_bytes(&matrix)?[0], 8 * matrix.nnz() + 4 * matrix.nrows());
        assert!(plan <= 4 * triangle, "{plan} bytes for {triangle}");
    }
    Ok(())
}

#[test]
fn ten_times_the_rows_take_about_ten_times_the_memory_also_with_a_dense_row_and_column() -> Result<()> {
    let arrow = |n: u64| {
        let (rows, cols): (Vec<_>, Vec<_>) = (0..n).flat_map(|i| [(i, i), (i, 0), (n - 1, i)]).unzip();
        HostCsr::from_triplets((n, n), &rows, &cols, &vec![1.0; rows.len()], IndexBase::Zero)
    };
    for [small, large] in [[10, 100].map(|side| timing::laplacian(&[20, 20, side])), [4000, 40_000].map(arrow)] {
        let (small, large) = (plan_bytes(&small?)?, plan_bytes(&large?)?);
        assert!(large[0] <= 10 * small[0] && large[1] <= 11 * small[1], "{small:?} grew to {large:?}");
    }
    Ok(())
}

#[test]
fn an_update_moves_only_its_verdict_through_the_host() -> Result<()> {
    let (device, counts) = open(Quirk::None);
    let (q, mut matrix) = (device.queue(), timing::laplacian::<f32>(&[30, 30])?.upload(device.queue())?);
    let (mut plan, mut ilu) =
        (Triangular::new(&matrix, Triangle::Lower).analyze(q).wait()?, Ilu0::factor(q, &matrix).wait()?);
    let values = q.full(matrix.nnz(), 2.0)?;
    matrix.set_values(q, &values)?;
    counts();
    matrix.set_values(q, &values)?;
    plan.update(q, &matrix).wait().and(ilu.update(q, &matrix).wait())?;
    assert!(counts().moved <= 64);
    Ok(())
}

#[test]
fn multigrid_leaves_its_matrices_on_the_device_and_a_warm_cycle_allocates_nothing() -> Result<()> {
    let (device, counts) = open(Quirk::None);
    let (q, a) = (device.queue(), Problem::Poisson.matrix::<f64>(&[200, 200])?.upload(device.queue())?);
    let (x, mut y) = (q.full(a.nrows(), 1.0)?, q.zeros(a.nrows())?);
    counts();
    let mut amg = Amg::new(q, &a).wait()?;
    amg.update(q, &a).wait()?;
    let moved = counts().moved;
    assert!(moved < a.nrows(), "{moved} bytes went through the host");
    let mut cycle = || amg.apply(q, (&x).into(), (&mut y).into()).map(|()| counts());
    let warm = cycle().and_then(|_| cycle())?;
    assert_eq!((warm.allocated, warm.moved), (0, 0));
    Ok(())
}
