//! Calls that are refused, empty operands, and operands that share a buffer or are vectors.

use super::support::all_equal;
use crate::ErrorKind::{InvalidArgument, Unsupported};
use crate::tools::suite::checked::{Checked, ensure, refused, same};
use crate::tools::suite::harness::{Case, Level, Trial};
use crate::tools::suite::oracle::primitives::judge_softmax;
use crate::{Device, ElementType, MatLayout, Selector, VecLayout};

pub(super) fn cases() -> Vec<Case> {
    vec![
        Case::quick("primitives/refusals", refusals),
        Case::quick("primitives/empty", empty),
        Case::new(Level::Full, "primitives/a-table-with-no-rows", a_table_with_no_rows),
        Case::new(Level::Full, "primitives/packed-operands", packed_operands),
        Case::new(Level::Full, "primitives/halves-of-one-buffer", halves_of_one_buffer),
    ]
}

async fn refusals(trial: &mut Trial<'_>) -> Checked {
    let (q, other) = (trial.q, Device::open_with(Selector::Cpu).await?);
    let (ones, mut out, mut ids) = (q.full(12, 1.0f32)?, q.full(12, -7.0f32)?, q.full(2, 9u32)?);
    let (foreign, mut foreign_ids) = (other.queue().full(12, 1.0f32)?, other.queue().zeros::<u32>(2)?);
    let (wide, tall) = (MatLayout::row_major(2, 3), MatLayout::row_major(3, 2));
    let (x, weight, two_weights) = (ones.view(wide)?, ones.slice(..3)?, ones.view(VecLayout::dense(3).packed(2))?);
    let invalid = [
        (q.multiply(x, x.t(), out.view_mut(wide)?), "multiply: x is 1 of 2x3 but y is 1 of 3x2"),
        (q.multiply(x, x, out.view_mut(wide.packed(2))?), "x is 1 of 2x3 but z is 2 of 2x3"),
        (q.multiply(x, foreign.view(wide)?, out.view_mut(wide)?), "y belongs to another device"),
        (q.gather_rows(x.t(), &ids, out.view_mut(wide)?), "gather_rows: table has 2 columns but out has 3"),
        (q.gather_rows(x.t(), &ids, out.view_mut(tall)?), "ids is 1 of 2 elements but out is 1 of 3 rows"),
        (q.gather_rows(ones.view(wide.packed(2))?, &ids, out.view_mut(wide)?), "table is a batch of 2 but out is"),
        (q.gather_rows(foreign.view(wide)?, &ids, out.view_mut(wide)?), "table belongs to another device"),
        (q.gather_rows(x, &foreign_ids, out.view_mut(wide)?), "ids belongs to another device"),
        (q.softmax_rows(x, out.view_mut(tall)?), "softmax_rows: x is 1 of 2x3 but y is 1 of 3x2"),
        (q.softmax_rows(foreign.view(wide)?, out.view_mut(wide)?), "x belongs to another device"),
        (q.rms_norm_rows(x, 0.0, weight, out.view_mut(tall)?), "rms_norm_rows: x is 1 of 2x3 but y is 1 of 3x2"),
        (q.rms_norm_rows(x, 0.0, &ones, out.view_mut(wide)?), "weight has 12 elements but x has 3 columns"),
        (q.rms_norm_rows(x, 0.0, two_weights, out.view_mut(wide)?), "weight is a batch of 2 but x is a batch of 1"),
        (q.rms_norm_rows(x, 0.0, foreign.slice(..3)?, out.view_mut(wide)?), "weight belongs to another device"),
        (q.rms_norm_rows(x, -1.0, weight, out.view_mut(wide)?), "eps is -1"),
        (q.rms_norm_rows(x, f32::NAN, weight, out.view_mut(wide)?), "eps is NaN"),
        (q.rms_norm_rows(x, f32::INFINITY, weight, out.view_mut(wide)?), "eps is inf"),
        (q.argmax_rows(x.t(), &mut ids), "argmax_rows: ids is 1 of 2 elements but x is 1 of 3 rows"),
        (q.argmax_rows(x.block(.., ..0)?, &mut ids), "x is 2x0, and an empty row has no largest element"),
        (q.argmax_rows(x, &mut foreign_ids), "ids belongs to another device"),
    ];
    invalid.into_iter().try_for_each(|(result, cause)| refused(result, InvalidArgument, cause).map(drop))?;
    let repeated = |rows, cols| ones.view(MatLayout::strided(rows, cols, 0, 0));
    let unsupported = [
        (q.gather_rows(ones.batch(wide, &[6])?, &ids, out.view_mut(wide)?), "table is a listed batch"),
        (q.gather_rows(repeated(1 << 31, 3)?, &ids, out.view_mut(wide)?), "table has 2147483648 rows"),
        (q.argmax_rows(repeated(2, (1 << 31) + 1)?, &mut ids), "x has 2147483649 columns"),
    ];
    unsupported.into_iter().try_for_each(|(result, cause)| refused(result, Unsupported, cause).map(drop))?;
    if trial.needs(ElementType::F64).is_err() {
        let (double, mut result) = (q.zeros::<f64>(6)?, q.zeros::<f64>(6)?);
        refused(q.multiply(&double, &double, &mut result), Unsupported, "x is f64")?;
        refused(q.gather_rows(double.view(wide)?, &ids, result.view_mut(wide)?), Unsupported, "table is f64")?;
    }
    all_equal(&q.read(&out).await?, -7.0, "a refused output")?;
    all_equal(&q.read(&ids).await?, 9, "a refused output")
}

async fn empty(trial: &mut Trial<'_>) -> Checked {
    let q = trial.q;
    let (ones, mut out, mut ids) = (q.full(4, 1.0f32)?, q.full(4, -7.0f32)?, q.full(4, 9u32)?);
    for [count, m, n] in [[0, 2, 2], [2, 0, 2], [2, 2, 0], [1, 0, 0], [u64::MAX, 0, 2]] {
        let layout = MatLayout::row_major(m, n).batched(count, 0);
        let x = ones.view(layout)?;
        q.multiply(x, x, out.view_mut(layout)?)?;
        q.softmax_rows(x, out.view_mut(layout)?)?;
        q.rms_norm_rows(x, 1e-5, ones.slice(..n)?, out.view_mut(layout)?)?;
        q.gather_rows(ones.view(MatLayout::row_major(2, n))?, ids.slice(..count * m)?, out.view_mut(layout)?)?;
        if count * m == 0 {
            q.argmax_rows(x, ids.slice_mut(..0)?)?;
        }
    }
    all_equal(&q.read(&out).await?, -7.0, "the buffer of an empty output")?;
    all_equal(&q.read(&ids).await?, 9, "the buffer of an empty output")
}

async fn a_table_with_no_rows(trial: &mut Trial<'_>) -> Checked {
    let q = trial.q;
    let (table, ids, mut out) = (q.zeros::<f32>(0)?, q.upload(&[0u32, 1])?, q.zeros::<f32>(8)?);
    q.gather_rows(table.view(MatLayout::row_major(0, 4))?, &ids, out.view_mut(MatLayout::row_major(2, 4))?)?;
    let got = q.read(&out).await?;
    ensure!(got.iter().all(|value| value.is_nan()), "every id is out of range, but the rows are {got:?}");
    Ok(())
}

/// Their axes are merged into one row, as far as all three allow.
async fn packed_operands(trial: &mut Trial<'_>) -> Checked {
    let q = trial.q;
    let x = q.upload(&Vec::from_iter((0..60u8).map(f32::from)))?;
    let (rows, cols) = (MatLayout::row_major(3, 5), MatLayout::col_major(3, 5));
    let squares = Vec::from_iter((0..60u16).map(|i| f32::from(i * i)));
    let by_first_entry = Vec::from_iter((0..60u16).map(|i| f32::from(i * (i % 15))));
    for (layout, other, wanted) in [
        (rows.packed(4), rows.packed(4), &squares),
        (cols.packed(4), cols.packed(4), &squares),
        (rows.packed(4), rows.batched(4, 0), &by_first_entry),
    ] {
        let mut z = q.full(60, f32::NAN)?;
        q.multiply(x.view(layout)?, x.view(other)?, z.view_mut(layout)?)?;
        same(&q.read(&z).await?, wanted)?;
    }
    let mut z = q.full(60, f32::NAN)?;
    q.multiply(&x, &x, &mut z)?;
    same(&q.read(&z).await?, &squares)
}

async fn halves_of_one_buffer(trial: &mut Trial<'_>) -> Checked {
    let q = trial.q;
    for n in [6, 9000] {
        let values = Vec::from_iter((0..4 * n).map(|_| trial.rng.f32()));
        let mut both = q.upload(&values)?;
        let (x, y) = both.view_mut(MatLayout::row_major(2, 2 * n as u64))?.split_at_col(n as u64)?;
        q.softmax_rows(&x, y)?;
        for (before, after) in values.chunks(2 * n).zip(q.read(&both).await?.chunks(2 * n)) {
            same(&after[..n], &before[..n])?;
            let [x, y] = [&after[..n], &after[n..]].map(|half| Vec::from_iter(half.iter().copied().map(f64::from)));
            judge_softmax(&x, &y, ElementType::F32)?;
        }
    }
    Ok(())
}
