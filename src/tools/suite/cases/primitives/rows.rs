//! `softmax_rows`, `rms_norm_rows` and `argmax_rows`.

use fastrand::Rng;

use super::support::{Id, Lie, all_equal, each_row, id_grids, judge_each_row, ordinary, output, row_of};
use crate::tools::suite::checked::{Checked, identical};
use crate::tools::suite::harness::{Case, Level, Trial};
use crate::tools::suite::inputs::sample::{Grid, Sample};
use crate::tools::suite::oracle::primitives::{judge_argmax, judge_rms_norm, judge_softmax};
use crate::{Element, F8E4M3, F8E4M3Fnuz, F8E5M2, F8E5M2Fnuz, bf16, f16};

/// A row's number decides which of these kinds it is.
const KINDS: u64 = 12;

/// Entries, rows and columns. Teams of 1, 2, 8, 64 and 256, and rows that take two passes.
const USUAL: &[[u64; 3]] = &[[2, 150, 1], [3, 4, 7], [2, 19, 70], [1, 12, 577], [2, 6, 4093], [2, 6, 8195]];

/// Rows that an invocation holds twice as much of, logits, and a row with two levels of summaries.
const LONG: &[[u64; 3]] = &[[1, 12, 4097], [2, 6, 8189], [1, 12, 50_257], [1, 2, 262_145], [1, 2, (1 << 20) + 4099]];

pub(super) fn cases() -> Vec<Case> {
    [
        softmaxes::<f32, f32>(Some(Lie::Ragged)),
        softmaxes::<bf16, f16>(None),
        softmaxes::<F8E5M2Fnuz, F8E4M3>(None),
        norms::<f32, bf16, f32>(Some(Lie::Aligned)),
        norms::<bf16, f32, bf16>(Some(Lie::Scattered)),
        norms::<f16, F8E4M3Fnuz, F8E5M2>(None),
        argmaxes::<f32, u32>(Some(Lie::Ragged)),
        argmaxes::<bf16, i64>(Some(Lie::Scattered)),
        argmaxes::<f16, i32>(None),
        argmaxes::<F8E4M3, u64>(None),
    ]
    .concat()
}

/// The usual sizes in each way of lying, and the long ones in the way that is at the quick level.
fn each_way(
    name: &str,
    quick: Option<Lie>,
    check: impl AsyncFn(&mut Trial, Lie, usize, [u64; 3]) -> Checked + Copy + Send + Sync + 'static,
) -> Vec<Case> {
    let usual = Lie::all(quick).map(|(lie, way, level)| (lie, way, level, USUAL));
    let case = |(lie, way, level, sizes): (Lie, _, _, &'static [[u64; 3]])| {
        Case::new(level, format!("primitives/{name}/{way}"), async move |trial| {
            for (turn, &[count, m, n]) in sizes.iter().enumerate() {
                trial.poison_scratch(8192)?;
                check(trial, lie, turn, [count, m, lie.width(n)]).await?;
            }
            Ok(())
        })
    };
    let long = quick.map(|lie| case((lie, "long", Level::Full, LONG)).standing_for("primitives: long rows"));
    usual.into_iter().map(case).chain(long).collect()
}

fn softmaxes<X: Element<Compute = f32>, Y: Element<Compute = f32>>(quick: Option<Lie>) -> Vec<Case> {
    each_way(&format!("softmax/{},{}", X::TYPE, Y::TYPE), quick, softmax::<X, Y>)
}

fn norms<X: Element<Compute = f32>, W: Element<Compute = f32>, Y: Element<Compute = f32>>(
    quick: Option<Lie>,
) -> Vec<Case> {
    each_way(&format!("rms-norm/{},{},{}", X::TYPE, W::TYPE, Y::TYPE), quick, rms_norm::<X, W, Y>)
}

fn argmaxes<X: Element<Compute = f32>, I: Id>(quick: Option<Lie>) -> Vec<Case> {
    each_way(&format!("argmax/{},{}", X::TYPE, I::STORED_AS), quick, argmax::<X, I>)
}

/// Rows of every kind in turn. What lies around them is NaN, which would spoil or win any row that read it.
fn rows<X: Element>(grid: Grid, rng: &mut Rng) -> Sample<X> {
    let ([_, m, n], top) = (grid.sizes, X::TYPE.largest());
    let place = rng.u64(..n);
    Sample::from_fn(grid, |entry, row, col| {
        let value = ordinary(rng);
        match (entry * m + row) % KINDS {
            0 => 4.0 * value,
            // It peaks at its end, and its start is too far below to count.
            1 => 0.01 * value + 120.0 * (col + 1) as f64 / n as f64,
            // A causal mask, and one that leaves only the end.
            2 if col > place => f64::NEG_INFINITY,
            3 if col + 1 < n => f64::NEG_INFINITY,
            4 => f64::NEG_INFINITY,
            5 if col == place || col + 1 == n => f64::NAN.copysign(value),
            6 if col >= place && col % 3 == place % 3 => f64::INFINITY,
            7 => top * value,
            // Subnormal, and on both sides of the least normal number.
            8 => 1e-40 * value,
            9 => 3e-38 * value,
            10 => 0f64.copysign(value),
            11 => (2.0 * value).round() - 40.0,
            _ => 30.0 * value,
        }
    })
}

async fn softmax<X: Element<Compute = f32>, Y: Element<Compute = f32>>(
    trial: &mut Trial<'_>,
    lie: Lie,
    turn: usize,
    sizes: [u64; 3],
) -> Checked {
    let (q, x, y) = (trial.q, rows::<X>(lie.grid(turn, sizes), &mut trial.rng), output::<Y>(lie.grid(turn + 1, sizes)));
    let (input, mut results) = (q.upload(&x.data)?, [q.upload(&y.data)?, q.upload(&y.data)?]);
    for result in &mut results {
        q.softmax_rows(input.view(x.grid.matrices())?, result.view_mut(y.grid.matrices())?)?;
    }
    let y = y.updated(q.read(&results[0]).await?)?;
    identical(&y.data, &q.read(&results[1]).await?, "a second call")?;
    judge_each_row(y.grid, &|at| judge_softmax(&row_of(&x, at), &row_of(&y, at), Y::TYPE))
}

async fn rms_norm<X: Element<Compute = f32>, W: Element<Compute = f32>, Y: Element<Compute = f32>>(
    trial: &mut Trial<'_>,
    lie: Lie,
    turn: usize,
    sizes @ [count, _, n]: [u64; 3],
) -> Checked {
    let (q, x, y) = (trial.q, rows::<X>(lie.grid(turn, sizes), &mut trial.rng), output::<Y>(lie.grid(turn + 1, sizes)));
    let (weights, eps) = (if turn % 2 == 1 { count } else { 1 }, [1e-5, 0.0, 1e-42, 0.0, 1e30, 0.0][turn]);
    let weight = Sample::<W>::from_fn(lie.grid(turn + 2, [weights, 1, n]), |_, _, _| 2.0 * ordinary(&mut trial.rng));
    let (input, factors) = (q.upload(&x.data)?, q.upload(&weight.data)?);
    let (factors, mut results) = (factors.view(weight.grid.t().vectors())?, [q.upload(&y.data)?, q.upload(&y.data)?]);
    for result in &mut results {
        q.rms_norm_rows(input.view(x.grid.matrices())?, eps, factors, result.view_mut(y.grid.matrices())?)?;
    }
    let y = y.updated(q.read(&results[0]).await?)?;
    identical(&y.data, &q.read(&results[1]).await?, "a second call")?;
    judge_each_row(y.grid, &|at| {
        judge_rms_norm(&row_of(&x, at), eps, &row_of(&weight, (at.0 % weights, 0)), &row_of(&y, at), Y::TYPE)
    })
}

async fn argmax<X: Element<Compute = f32>, I: Id>(
    trial: &mut Trial<'_>,
    lie: Lie,
    turn: usize,
    sizes: [u64; 3],
) -> Checked {
    let (q, x, guard) = (trial.q, rows::<X>(lie.grid(turn, sizes), &mut trial.rng), I::wrapping(-7));
    let (grid, layout) = id_grids(turn, x.grid);
    let mut result = q.full(grid.len, guard)?;
    q.argmax_rows(q.upload(&x.data)?.view(x.grid.matrices())?, result.view_mut(layout)?)?;
    let mut ids = q.read(&result).await?;
    judge_each_row(x.grid, &|at| judge_argmax(&row_of(&x, at), ids[grid.at(at.0, at.1, 0)].into()).map(|()| 0.0))?;
    each_row(grid).for_each(|(entry, row)| ids[grid.at(entry, row, 0)] = guard);
    all_equal(&ids, guard, "something outside the ids")
}
