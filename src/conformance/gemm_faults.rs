//! Products at the edges of the contract, where other libraries have gone wrong.

use super::gemm::{Factors, check};
use super::sample::{Grid, Sample, Storage, Values};
use super::{Case, Level, Trial, Verdict, ensure};
use crate::element::with_element;
use crate::{Element, ElementType, Gemm, MatLayout, f16};

const PLAIN: Factors = Factors::Host(1.0, 0.0);

fn aligned(count: u64, rows: u64, cols: u64) -> Grid {
    Grid::stored(Storage::RowAligned, count, rows, cols)
}

fn poisoned<T: Element>(grid: Grid) -> Sample<T> {
    Sample::from_fn(grid, |_, row, col| [f64::NAN, f64::INFINITY, f64::NEG_INFINITY][((row + col) % 3) as usize])
}

/// `inputs` and `old` say what A and B, and D, hold beforehand.
fn integers<T: Element<Compute = f32>>(
    trial: &mut Trial,
    [count, m, n, k]: [u64; 4],
    factors: Factors,
    inputs: Values,
    old: Values,
) -> Verdict {
    let mut sample = |rows, cols, values| match values {
        Values::Poison => poisoned::<T>(aligned(count, rows, cols)),
        _ => Sample::new(aligned(count, rows, cols), values, &mut trial.rng),
    };
    let (a, b, d) = (sample(m, k, inputs), sample(k, n, inputs), sample(m, n, old));
    check(trial, &a, &b, &d, factors, Values::Integers)
}

pub(super) fn cases() -> Vec<Case> {
    use Factors::{Device, Host};
    use Values::{Integers, Poison};
    // Depths of 2000 bring in the split algorithms.
    let table = [
        ("beta-zero-on-host", [1, 8, 8, 2000], PLAIN, Integers, Poison),
        ("beta-zero-on-device", [1, 8, 8, 2000], Device(1.0, -0.0), Integers, Poison),
        ("alpha-zero-on-host", [2, 8, 8, 2000], Host(0.0, 2.0), Poison, Integers),
        ("alpha-zero-on-device", [2, 8, 8, 2000], Device(0.0, 2.0), Poison, Integers),
        ("both-zero", [1, 8, 8, 8], Device(0.0, 0.0), Poison, Poison),
        ("k-zero-scales-d", [2, 2, 2, 0], Host(1.0, 2.0), Integers, Integers),
        ("k-zero-clears-d", [1, 2, 3, 0], PLAIN, Integers, Poison),
        ("m-zero", [1, 0, 3, 4], PLAIN, Integers, Poison),
        ("n-zero", [1, 3, 0, 4], PLAIN, Integers, Poison),
        ("no-entries", [0, 3, 3, 4], PLAIN, Integers, Poison),
        ("very-deep", [1, 3, 4, 300_007], PLAIN, Integers, Poison),
    ];
    let mut cases = Vec::new();
    for &ty in ElementType::ALL {
        cases.extend(table.map(|(name, size, factors, inputs, old)| {
            let level = if size[3] > 2000 { Level::Full } else { Level::Quick };
            Case::new(
                level,
                format!("gemm/{ty}/{name}"),
                move |trial| with_element!(ty, T => integers::<T>(trial, size, factors, inputs, old)),
            )
        }));
    }
    cases.extend([
        Case::quick("gemm/f32/all-24-bits", all_24_bits),
        Case::quick("gemm/f16/sums-in-f32", sums_in_f32),
        Case::quick("gemm/f16/rounds-to-nearest-even", rounds_to_nearest_even),
        Case::new(Level::Full, "gemm/f32/quarter-million-entries", quarter_million_entries),
    ]);
    cases.extend([65535, 65536, 65537].map(|count| {
        Case::new(Level::Full, format!("gemm/f32/folded-grid-{count}"), move |trial| folded_grid(trial, count))
    }));
    cases
}

fn all_24_bits(trial: &mut Trial) -> Verdict {
    let a =
        Sample::<f32>::from_fn(aligned(1, 8, 8), |_, row, col| f64::from((1 << 24) - 1) - (2 * (row * 8 + col)) as f64);
    let identity = Sample::from_fn(a.grid, |_, row, col| f64::from(row == col));
    check(trial, &a, &identity, &poisoned::<f32>(a.grid), PLAIN, Values::Integers)?;
    check(trial, &identity, &a, &poisoned::<f32>(a.grid), PLAIN, Values::Integers)
}

/// An f16 sum of ones stops at 2048.
fn sums_in_f32(trial: &mut Trial) -> Verdict {
    let ones = |rows, cols| Sample::<f16>::from_fn(aligned(1, rows, cols), |_, _, _| 1.0);
    check(trial, &ones(4, 4099), &ones(4099, 4), &poisoned::<f32>(aligned(1, 4, 4)), PLAIN, Values::Integers)
}

/// Every finite f16, the tie above it, and both neighbours of that tie.
fn rounds_to_nearest_even(trial: &mut Trial) -> Verdict {
    const FINITE: u64 = 0x7c00;
    let b = Sample::<f32>::from_fn(aligned(1, 1, 8 * FINITE), |_, _, col| {
        let bits = (col / 8) as u16;
        let (low, high) = (f16::from_bits(bits).to_f32(), f16::from_bits(bits + 1).to_f32().min(65536.0));
        let tie = (low + high) / 2.0;
        f64::from([low, tie.next_down(), tie, tie.next_up()][col as usize % 4]) * if col % 8 < 4 { 1.0 } else { -1.0 }
    });
    let one = Sample::from_fn(aligned(1, 1, 1), |_, _, _| 1.0);
    for storage in [Storage::RowAligned, Storage::RowOdd] {
        check(trial, &one, &b, &poisoned::<f16>(Grid::stored(storage, 1, 1, 8 * FINITE)), PLAIN, Values::Integers)?;
    }
    Ok(())
}

/// More entries than one axis of a grid holds.
fn quarter_million_entries(trial: &mut Trial) -> Verdict {
    const COUNT: u64 = 250_000;
    let q = trial.q;
    let a = q.upload(&(0..COUNT * 20).map(|i| (i / 20 % 1000) as f32).collect::<Vec<_>>())?;
    let (b, mut d) = (q.full(COUNT * 30, 1.0f32)?, q.full(COUNT * 24, f32::NAN)?);
    let layout = |rows, cols| MatLayout::row_major(rows, cols).packed(COUNT);
    Gemm::new(a.view(layout(4, 5))?, b.view(layout(5, 6))?).run(q, d.view_mut(layout(4, 6))?)?;
    super::same(&q.read(&d).wait()?, &(0..COUNT * 24).map(|i| (5 * (i / 24 % 1000)) as f32).collect::<Vec<_>>())
}

/// A workgroup for each entry, around the count at which the grid folds. Software adapters run only
/// the smallest tile, as every tiled kernel finds its place by the same code.
fn folded_grid(trial: &mut Trial, count: u64) -> Verdict {
    let q = trial.q;
    let (a, b) = (q.upload(&[2.0f32])?, q.upload(&[3.0f32])?);
    let (input, output) = (MatLayout::row_major(1, 1).batched(count, 0), MatLayout::row_major(1, 1).packed(count));
    let gemm = Gemm::new(a.view(input)?, b.view(input)?);
    let algorithms = gemm.algorithms(trial.device, q.zeros::<f32>(count)?.view_mut(output)?)?;
    for algorithm in algorithms.iter().take(if trial.on_hardware { usize::MAX } else { 2 }) {
        let mut d = q.full(count + 8, -7.0f32)?;
        gemm.clone().algorithm(algorithm).run(q, d.view_mut(output)?)?;
        let wrong = (0..).zip(q.read(&d).wait()?).find(|&(i, value)| value != if i < count { 6.0 } else { -7.0 });
        ensure!(wrong.is_none(), "{algorithm}: wrong element {wrong:?}");
    }
    Ok(())
}
