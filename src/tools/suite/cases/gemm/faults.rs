//! Products at the edges of the contract, where other libraries have gone wrong.

use super::job::{Coefficients, Job, aligned, poisoned, product};
use crate::ElementType::{self, F16, F32};
use crate::tools::suite::checked::{Checked, ensure, same};
use crate::tools::suite::harness::{Case, Level, Trial};
use crate::tools::suite::inputs::sample::{Values, Wide};
use crate::{Activation, BatchMut, Gemm, MatLayout, f16};

const PLAIN: Coefficients = Coefficients::Host(1.0, 0.0);

/// `inputs` and `old` say what A and B, and D, hold beforehand.
async fn integers(
    trial: &mut Trial<'_>,
    ty: ElementType,
    [count, m, n, k]: [u64; 4],
    factors: Coefficients,
    inputs: Values,
    old: Values,
) -> Checked {
    let mut sample = |rows, cols, values| match values {
        Values::Poison => poisoned(ty, aligned(count, rows, cols)),
        _ => Wide::of(ty, aligned(count, rows, cols), values, &mut trial.rng),
    };
    Job { factors, ..Job::exact([ty; 3], sample(m, k, inputs), sample(k, n, inputs), sample(m, n, old)) }
        .check(trial)
        .await
}

pub(super) fn cases() -> Vec<Case> {
    use Coefficients::{Device, Host};
    use Values::{Integers, Poison};
    // Depths of 700 bring in the split algorithms.
    let table = [
        ("beta-zero-on-host", [1, 8, 8, 700], PLAIN, Integers, Poison),
        ("beta-zero-on-device", [1, 8, 8, 700], Device(1.0, -0.0), Integers, Poison),
        ("alpha-zero-on-host", [2, 8, 8, 700], Host(0.0, 2.0), Poison, Integers),
        ("alpha-zero-on-device", [2, 8, 8, 700], Device(0.0, 2.0), Poison, Integers),
        ("both-zero", [1, 8, 8, 8], Device(0.0, 0.0), Poison, Poison),
        ("k-zero-scales-d", [2, 2, 2, 0], Host(1.0, 2.0), Integers, Integers),
        ("k-zero-clears-d", [1, 2, 3, 0], PLAIN, Integers, Poison),
        ("m-zero", [1, 0, 3, 4], PLAIN, Integers, Poison),
        ("n-zero", [1, 3, 0, 4], PLAIN, Integers, Poison),
        ("no-entries", [0, 3, 3, 4], PLAIN, Integers, Poison),
        ("very-deep", [1, 3, 4, 300_007], PLAIN, Integers, Poison),
    ];
    let mut cases = Vec::new();
    for ty in [F32, F16, ElementType::C32, ElementType::F64, ElementType::E4M3] {
        cases.extend(table.map(|(name, size, factors, inputs, old)| {
            let level =
                if size[3] > 700 || (ty != F32 && name != "beta-zero-on-device") { Level::Full } else { Level::Quick };
            let case = Case::new(level, format!("gemm/{ty}/{name}"), async move |trial| {
                integers(trial, ty, size, factors, inputs, old).await
            });
            // These compile nothing that `gemm/f32/variants` does not.
            if ty == F32 { case.with_every_algorithm() } else { case }
        }));
    }
    cases.extend([
        Case::quick("gemm/f32/all-24-bits", all_24_bits).with_every_algorithm(),
        Case::quick("gemm/f16/sums-in-f32", sums_in_f32),
        Case::quick("gemm/f16/mixed-signs", mixed_signs),
        Case::quick("gemm/parts-of-one-buffer", parts_of_one_buffer),
        Case::quick("gemm/outputs-in-several-buffers", outputs_in_several_buffers),
        Case::quick("gemm/workspace-limit", workspace_limit),
        Case::quick("gemm/f32/special-values-in-the-epilogue", async |trial| special_values(trial, F32).await)
            .with_every_algorithm(),
        Case::new(Level::Full, "gemm/f64/special-values-in-the-epilogue", async |trial| {
            special_values(trial, ElementType::F64).await
        }),
        Case::new(Level::Full, "gemm/f16/rounds-to-nearest-even", rounds_to_nearest_even),
        Case::new(Level::Full, "gemm/f32/quarter-million-entries", quarter_million_entries),
    ]);
    cases.extend([65535, 65536, 65537].map(|count| {
        Case::new(Level::Full, format!("gemm/f32/folded-grid-{count}"), async move |trial| {
            folded_grid(trial, count).await
        })
    }));
    cases
}

async fn all_24_bits(trial: &mut Trial<'_>) -> Checked {
    let a = Wide::from_fn(aligned(1, 8, 8), |_, row, col| f64::from((1 << 24) - 1) - (2 * (row * 8 + col)) as f64);
    let identity = Wide::from_fn(a.grid, |_, row, col| f64::from(row == col));
    product([F32; 3], a.clone(), identity.clone()).check(trial).await?;
    product([F32; 3], identity, a).check(trial).await
}

/// After a first term of 4096, an f16 sum would drop every 1.
async fn sums_in_f32(trial: &mut Trial<'_>) -> Checked {
    let line = |rows, cols| {
        Wide::from_fn(aligned(1, rows, cols), |_, row, col| {
            if (rows > cols && row == 0) || (cols > rows && col == 0) { 64.0 } else { 1.0 }
        })
    };
    product([F16, F16, F32], line(4, 203), line(203, 4)).check(trial).await
}

/// Small integers that cancel, into an output that is wide enough to show the last bits of their sums.
async fn mixed_signs(trial: &mut Trial<'_>) -> Checked {
    let mut integers = |rows, cols| Wide::of(F16, aligned(1, rows, cols), Values::Integers, &mut trial.rng);
    product([F16, F16, F32], integers(8, 203), integers(203, 8)).check(trial).await
}

/// Every finite f16, the tie above it, and both neighbours of that tie.
async fn rounds_to_nearest_even(trial: &mut Trial<'_>) -> Checked {
    const FINITE: u64 = 0x7c00;
    let value = |i: u64| {
        let bits = (i / 8) as u16;
        let (low, high) = (f16::from_bits(bits).to_f32(), f16::from_bits(bits + 1).to_f32().min(65536.0));
        let tie = (low + high) / 2.0;
        f64::from([low, tie.next_down(), tie, tie.next_up()][i as usize % 4]) * if i % 8 < 4 { 1.0 } else { -1.0 }
    };
    let b = Wide::from_fn(aligned(1, 64, FINITE / 8), |_, row, col| value(64 * col + row));
    product([F32, F32, F16], Wide::from_fn(aligned(1, 64, 64), |_, row, col| f64::from(row == col)), b)
        .check(trial)
        .await
}

/// Activations pass NaN on to amax, and stay finite on the largest input. With k = 0 they still apply.
async fn special_values(trial: &mut Trial<'_>, ty: ElementType) -> Checked {
    for activation in [Activation::Relu, Activation::Gelu, Activation::Silu] {
        for (k, last) in [(1, f64::NAN), (1, 0.5), (0, -3.0)] {
            let values = [-1e38, -1e13, -100.0, -9.0, 0.0, 100.0, 1e38, last];
            let old = Wide::from_fn(aligned(1, 1, 8), |_, _, col| ty.round(values[col as usize].into()));
            let zeros = |rows, cols| Wide::from_fn(aligned(1, rows, cols), |_, _, _| 0.0);
            let mut job = Job {
                factors: Coefficients::Host(1.0, 1.0),
                has_amax: true,
                ..Job::exact([ty; 3], zeros(1, k), zeros(k, 8), old)
            };
            job.fusion.activation = Some(activation);
            job.check(trial).await?;
        }
    }
    Ok(())
}

/// The update of a blocked factorisation, with alpha and amax in the same buffer too.
async fn parts_of_one_buffer(trial: &mut Trial<'_>) -> Checked {
    let q = trial.q;
    let mut buffer = q.upload(&[-1.0f32, 2.0, 3.0, 4.0, 50.0, 60.0, 7.0, 80.0, 90.0, 0.0, -7.0, -7.0])?;
    let (matrix, spare) = buffer.view_mut(MatLayout::row_major(4, 3))?.split_at_row(3)?;
    let (top, bottom) = matrix.split_at_row(1)?;
    let ((pivot, right), (below, rest)) = (top.split_at_col(1)?, bottom.split_at_col(1)?);
    Gemm::new(below.as_view(), right.as_view())
        .alpha(pivot.as_view().row(0)?)
        .beta(1.0)
        .amax(spare.col(0)?)
        .run(q, rest)?;
    same(&q.read(&buffer).await?, &[-1.0, 2.0, 3.0, 4.0, 42.0, 48.0, 7.0, 66.0, 69.0, 69.0, -7.0, -7.0])
}

async fn outputs_in_several_buffers(trial: &mut Trial<'_>) -> Checked {
    let (q, one) = (trial.q, MatLayout::row_major(1, 1));
    let (a, mut first, mut second) = (q.upload(&[2.0f32, 3.0, 4.0])?, q.full(3, -7.0f32)?, q.full(1, -7.0f32)?);
    let (top, bottom) = first.view_mut(MatLayout::row_major(3, 1))?.split_at_row(1)?;
    let d = BatchMut::from_views([bottom.block(1.., ..)?, second.view_mut(one)?, top])?;
    Gemm::new(a.view(one.packed(3))?, a.batch(one, &[2, 2, 0])?).run(q, d)?;
    same(&[q.read(&first).await?, q.read(&second).await?].concat(), &[8.0, -7.0, 8.0, 12.0])
}

async fn workspace_limit(trial: &mut Trial<'_>) -> Checked {
    let (q, layout) = (trial.q, MatLayout::row_major(2, 2));
    let (ones, mut d) = (q.full(4000, 1.0f32)?, q.zeros::<f32>(4)?);
    let a = ones.view(MatLayout::row_major(2, 2000))?;
    let frugal = Gemm::new(a, a.t()).max_workspace(0);
    ensure!(
        frugal.algorithms(trial.device, d.view_mut(layout)?)?.iter().all(|a| a.workspace() == 0),
        "the limit was ignored"
    );
    for algorithm in trial.choose(F32, &Gemm::new(a, a.t()).algorithms(trial.device, d.view_mut(layout)?)?) {
        let accepted = frugal.clone().algorithm(&algorithm).prepare(trial.device, d.view_mut(layout)?).is_ok();
        ensure!(accepted == (algorithm.workspace() == 0), "{algorithm} was wrongly accepted or refused");
    }
    same(&q.read(&d).await?, &[0.0; 4])?;
    frugal.run(q, d.view_mut(layout)?)?;
    same(&q.read(&d).await?, &[2000.0; 4])
}

/// More entries than one axis of a grid holds.
async fn quarter_million_entries(trial: &mut Trial<'_>) -> Checked {
    const COUNT: u64 = 250_000;
    let q = trial.q;
    let a = q.upload(&(0..COUNT * 20).map(|i| (i / 20 % 1000) as f32).collect::<Vec<_>>())?;
    let (b, mut d) = (q.full(COUNT * 30, 1.0f32)?, q.full(COUNT * 24, f32::NAN)?);
    let layout = |rows, cols| MatLayout::row_major(rows, cols).packed(COUNT);
    Gemm::new(a.view(layout(4, 5))?, b.view(layout(5, 6))?).run(q, d.view_mut(layout(4, 6))?)?;
    same(&q.read(&d).await?, &(0..COUNT * 24).map(|i| (5 * (i / 24 % 1000)) as f32).collect::<Vec<_>>())
}

/// A workgroup for each entry, around the count at which the grid folds. Software adapters run only
/// the smallest tile, as every tiled kernel finds its place by the same code.
async fn folded_grid(trial: &mut Trial<'_>, count: u64) -> Checked {
    let q = trial.q;
    let (a, b) = (q.upload(&[2.0f32])?, q.upload(&[3.0f32])?);
    let (input, output) = (MatLayout::row_major(1, 1).batched(count, 0), MatLayout::row_major(1, 1).packed(count));
    let gemm = Gemm::new(a.view(input)?, b.view(input)?);
    let algorithms = gemm.algorithms(trial.device, q.zeros::<f32>(count)?.view_mut(output)?)?;
    for algorithm in algorithms.iter().take(if trial.on_hardware { usize::MAX } else { 2 }) {
        let mut d = q.full(count + 8, -7.0f32)?;
        gemm.clone().algorithm(algorithm).run(q, d.view_mut(output)?)?;
        let wrong = (0..).zip(q.read(&d).await?).find(|&(i, value)| value != if i < count { 6.0 } else { -7.0 });
        ensure!(wrong.is_none(), "{algorithm}: wrong element {wrong:?}");
    }
    Ok(())
}
