//! No op asks one invocation for more trips, in all its loops together, than Mesa 22's llvmpipe makes. It leaves them
//! silently after that, and later drivers do not, so no run of the kernels would show it.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use super::watchdog::{gpu, is_large};
use super::{Quirk, cpu, open_as};
use crate::op::{Capabilities, Memory, Op, Waiting};
use crate::tuning::Class;
use crate::{
    Amg, Csr, Device, Element, ErrorKind, F8E4M3, Gemm, HostCsr, Ilu0, IndexBase, Krylov, MatLayout, Queue, Result,
    Triangle, Triangular, VecLayout,
};

const LIMIT: u64 = 65535;

/// The loops that no size lengthens: a tile's epilogue, a workgroup's tree of sums, a ragged end, a search of 32 bits.
const FIXED: u64 = 2048;

/// Those of the shaders in `lib/`, which are all among the fixed ones.
const SHARED_LOOPS: [(&str, usize); 2] = [("epilogue", 4), ("macros", 2)];

fn words(memory: &Memory, range: std::ops::Range<u64>) -> Vec<u32> {
    let mut words = vec![0; (range.end - range.start) as usize];
    let download = cpu().read(None, memory, 4 * range.start..4 * range.end).unwrap();
    (download.copy_to)(bytemuck::cast_slice_mut(&mut words)).map(|()| words).unwrap()
}

/// Asserts the bound. Gives the op's trips, and whether it is small enough to be run as well.
pub(super) fn check(op: &Op) -> (u64, bool) {
    let trips = FIXED + op.trips(words);
    assert!(trips <= LIMIT, "{trips} trips in {op:?}");
    let is_deep = match op {
        Op::Product(op) => op.a.shape.cols.len > 4096,
        Op::Combine(op) => op.parts > 16,
        Op::Dot(op) => op.x.shape.rows.len > 1 << 16,
        _ => false,
    };
    (trips, !is_deep && !is_large(op))
}

fn software() -> Capabilities {
    Capabilities { short_loops: true, waiting: Waiting::Offered, ..gpu(Class::Software) }
}

/// Every op of `work` is within the limit, and one is long enough to show something.
#[track_caller]
fn stays_short(work: impl FnOnce(&Device, &Queue) -> Result<()>) {
    let (device, counts) = open_as(software(), Quirk::LoopsAreShort);
    work(&device, device.queue()).unwrap();
    assert!(counts().most_trips > FIXED + 500);
}

#[test]
fn every_loop_in_the_shaders_is_accounted_for() {
    let (root, mut found) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("shaders"), BTreeMap::new());
    let files = [root.join("lib"), root.join("matrix"), root].into_iter().flat_map(|folder| folder.read_dir().unwrap());
    for path in files.map(|file| file.unwrap().path()).filter(|path| path.is_file()) {
        let starts_loop =
            |line: &&str| ["for (", "while ", "loop {"].iter().any(|it| line.trim_start().starts_with(it));
        let loops = fs::read_to_string(&path).unwrap().lines().filter(starts_loop).count();
        found.extend((loops > 0).then(|| (path.file_stem().unwrap().to_str().unwrap().to_owned(), loops)));
    }
    let counted = Op::LOOPS.concat().into_iter().chain(SHARED_LOOPS);
    let counted = BTreeMap::from_iter(counted.map(|(name, loops)| (name.to_owned(), loops)));
    assert_eq!(found, counted, "see that a family's `trips` or `FIXED` covers each loop, and count it in its `LOOPS`");
}

/// By the algorithm of the planner's choice, and by as many `others`. Inputs repeat one element.
fn product<T: Element>([m, n, k]: [u64; 3], others: usize) {
    stays_short(|device, q| {
        let (one, mut d, layout) = (q.zeros::<T>(1)?, q.zeros::<T>(m * n)?, MatLayout::row_major(m, n));
        let gemm = Gemm::new(one.view(MatLayout::strided(m, k, 0, 0))?, one.view(MatLayout::strided(k, n, 0, 0))?);
        gemm.run(q, d.view_mut(layout)?)?;
        let algorithms = gemm.algorithms(device, d.view_mut(layout)?)?;
        algorithms.iter().take(others).try_for_each(|it| gemm.clone().algorithm(it).run(q, d.view_mut(layout)?))
    });
}

#[test]
fn deep_products() {
    product::<F8E4M3>([1, 1, 1_600_000_000], usize::MAX);
    product::<f32>([1, 1, (1 << 33) + 5], 0);
    product::<f32>([70, 130, 1 << 22], usize::MAX);
    product::<crate::Complex64>([2, 3, 1 << 30], usize::MAX);
}

#[test]
fn sums_that_are_added_as_a_tree_are_right() -> Result<()> {
    // Each step of k is a partial sum of its own.
    let mut capabilities = Capabilities { max_cost: 1, ..cpu().capabilities().clone() };
    capabilities.gemm.iter_mut().for_each(|variant| Arc::make_mut(variant).tile = [1; 3]);
    for [count, m, n, k] in [[2, 2, 3, 513], [2, 3, 4, 1024], [3, 1, 2, 1300], [1, 1, 2, 512 * 512 + 700]] {
        let (device, counts) = open_as(capabilities.clone(), Quirk::None);
        let values = |len, period| Vec::from_iter((0..len).map(|i| (i % period) as f32));
        let (q, a, b) = (device.queue(), values(count * m * k, 7), values(count * n * k, 5));
        let (left, right, mut d) = (q.upload(&a)?, q.upload(&b)?, q.full(count * m * n, 1.0f32)?);
        let packed = |rows, cols| MatLayout::row_major(rows, cols).packed(count);
        let gemm = Gemm::new(left.view(packed(m, k))?, right.view(packed(n, k))?.t()).beta(1.0);
        let workspace = gemm.algorithms(&device, d.view_mut(packed(m, n))?)?[0].workspace();
        counts();
        gemm.run(q, d.view_mut(packed(m, n))?)?;
        // Each of the two allocations is padded.
        assert!(workspace > 4 * count * m * n * k && (workspace..workspace + 32).contains(&counts().allocated));
        let dot = |i: u64, j: u64| (0..k).map(|l| a[(i * k + l) as usize] * b[(j * k + l) as usize]).sum::<f32>();
        let wanted = (0..count * m * n).map(|at| 1.0 + dot(at / n, at / (m * n) * n + at % n));
        assert_eq!(q.read(&d).wait()?, Vec::from_iter(wanted));
    }
    Ok(())
}

#[test]
fn long_dots() {
    stays_short(|_, q| {
        let (one, mut out) = (q.zeros::<f32>(1)?, q.zeros::<f32>(1)?);
        let x = |n| one.view(VecLayout::strided(n, 0));
        for n in [1 << 22, 1 << 34, 1 << 42] {
            q.dot(x(n)?, x(n)?, &mut out).and_then(|()| q.nrm2(x(n)?, &mut out))?;
        }
        assert_eq!(q.dot(x(1 << 47)?, x(1 << 47)?, &mut out).unwrap_err().kind(), ErrorKind::Unsupported);
        Ok(())
    });
}

/// Their kernel has no loop but its tree, so a longer row must get more teams and more passes.
#[test]
fn long_rows_are_divided_among_workgroups_and_allocate_once() -> Result<()> {
    let (device, counts) = open_as(software(), Quirk::LoopsAreShort);
    let q = device.queue();
    let (one, mut id) = (q.zeros::<f32>(1)?, q.zeros::<u32>(1)?);
    let mut argmax = |n| q.argmax_rows(one.view(MatLayout::strided(1, n, 0, 0))?, &mut id).map(|()| counts());
    argmax(1)?;
    for (n, summaries) in [(8192, 0), (50_257, 13), (1 << 31, (1 << 19) + (1 << 11))] {
        let [cold, warm] = [argmax(n)?, argmax(n)?];
        assert_eq!([cold.allocated, warm.allocated, cold.most_trips], [8 * summaries, 0, FIXED]);
    }
    Ok(())
}

#[test]
fn the_largest_block_that_is_quantized() {
    stays_short(|_, q| {
        let (one, row) = (q.zeros::<f32>(1)?, MatLayout::strided(4, crate::op::MAX_BLOCK, 0, 0));
        q.quantize_blocks(one.view(row)?, crate::BlockFormat::INT8).map(drop)
    });
}

#[test]
fn deep_products_in_block_formats() {
    stays_short(|device, q| {
        let (k, one, mut d) = (1 << 20, q.zeros::<f32>(1)?, q.zeros::<f32>(1)?);
        let w = crate::Blocked::from_parts(crate::BlockFormat::INT8, &[1, k], q.zeros::<i8>(k)?, q.zeros::<f32>(1)?)?;
        let (gemm, single) =
            (Gemm::new(one.view(MatLayout::strided(1, k, 0, 0))?, w.view().t()), MatLayout::row_major(1, 1));
        let algorithms = gemm.algorithms(device, d.view_mut(single)?)?;
        algorithms.iter().try_for_each(|it| gemm.clone().algorithm(it).run(q, d.view_mut(single)?))
    });
}

/// A diagonal that dominates, and ones at these places.
fn matrix(q: &Queue, n: u64, places: impl Iterator<Item = (u64, u64)>) -> Result<Csr<f32>> {
    let (rows, cols): (Vec<_>, Vec<_>) = (0..n).map(|i| (i, i)).chain(places).unzip();
    let values = Vec::from_iter((0..rows.len() as u64).map(|i| if i < n { 4.0 * n as f32 } else { 1.0 }));
    HostCsr::from_triplets((n, n), &rows, &cols, &values, IndexBase::Zero)?.upload(q)
}

#[test]
fn long_rows_and_chains() {
    const N: u64 = 200_000;
    let chain = |i| vec![(i, i - 1)];
    let band = |i| vec![(i, i - 1), (i - 1, i)];
    let last_row = |i| vec![(N - 1, i - 1)];
    let arrow = |i| vec![(N - 1, i - 1), (i - 1, N - 1)];
    let long_rows_that_meet = |i| vec![(0, i), (1, i - 1), (2, i - 1), (3, i - 1)];
    let wide_levels = |i| vec![(i, i / 3000 * 3000 / 2)];
    for pattern in [chain, band, last_row, arrow, long_rows_that_meet, wide_levels] {
        stays_short(|device, q| {
            let (matrix, b, mut x) = (matrix(q, N, (1..N).flat_map(pattern))?, q.zeros(N)?, q.zeros(N)?);
            q.spmv(1.0, &matrix, &b, 0.0, &mut x)?;
            matrix.residual(q, None, x.whole())?;
            let lower = Triangular::new(&matrix, Triangle::Lower);
            for algorithm in lower.algorithms(device) {
                lower.clone().algorithm(&algorithm).analyze(q).wait()?.solve(q, 1.0, &b, &mut x)?;
            }
            Ilu0::factor(q, &matrix).wait()?.solve(q, &b, &mut x)
        });
    }
}

/// The first column makes a row of the restrictor as long as the matrix, and one of the coarse matrix almost too long.
#[test]
fn the_set_up_of_multigrid() {
    const N: u64 = 6000;
    stays_short(|_, q| {
        let entries = (1..N).flat_map(|i| [(i, i, 3.0f32), (i, i - 1, -1.0), (i - 1, i, -1.0), (i, 0, -1.0)]);
        let (rows, cols, values): (Vec<_>, Vec<_>, Vec<_>) = entries.chain([(0, 0, 3.0)]).collect();
        let matrix = HostCsr::from_triplets((N, N), &rows, &cols, &values, IndexBase::Zero)?.upload(q)?;
        Amg::new(q, &matrix).wait().map(|amg| assert!(amg.levels()[1].nrows > 1024, "{amg:?}"))
    });
}

/// Its programs grow in proportion to the cycle, so a quarter of the longest cycle stands for it.
#[test]
fn the_programs_of_gmres() -> Result<()> {
    const N: u64 = 600;
    let (device, counts) = open_as(software(), Quirk::LoopsAreShort);
    let (q, band) = (device.queue(), (0..N).flat_map(|i| [(i, i, 2.0), (i, i + 1, -1.0), (i + 1, i, -1.0)]));
    let (rows, cols, values): (Vec<_>, Vec<_>, Vec<f64>) = band.take(3 * N as usize - 2).collect();
    let matrix = HostCsr::from_triplets((N, N), &rows, &cols, &values, IndexBase::Zero)?.upload(q)?;
    let (b, mut x) = (q.full(N, 1.0)?, q.zeros(N)?);
    let mut solve = |cycle| Krylov::gmres(&matrix).restart(cycle).max_iterations(cycle).solve(q, &b, &mut x).wait();
    let kinds = [250, 1001].map(|cycle| solve(cycle).unwrap_err().kind());
    assert_eq!(kinds, [ErrorKind::NotConverged, ErrorKind::InvalidArgument]);
    assert!((1000..(LIMIT - FIXED) / 4).contains(&(counts().most_trips - FIXED)));
    Ok(())
}
