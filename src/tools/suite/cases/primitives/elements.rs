//! `multiply` and `gather_rows`.

use super::support::{Id, Lie, each_row, id_grids, judge_each_row, ordinary, output, row_of};
use crate::tools::suite::checked::Checked;
use crate::tools::suite::harness::{Case, Trial};
use crate::tools::suite::inputs::sample::{Grid, Sample};
use crate::tools::suite::oracle::primitives::{judge_gathered, judge_multiply};
use crate::{Element, F8E4M3, F8E4M3Fnuz, F8E5M2, F8E5M2Fnuz, Real, bf16, f16};

/// Entries, rows and columns: one element, several workgroups, one column, and one row.
const SIZES: [[u64; 3]; 6] = [[1, 1, 1], [3, 5, 7], [2, 37, 66], [2, 300, 1], [1, 1, 2050], [3, 4, 18]];

pub(super) fn cases() -> Vec<Case> {
    [
        multiplies::<f32, f32, f32, f32>(Some(Lie::Aligned)),
        multiplies::<f32, bf16, f32, f16>(Some(Lie::Scattered)),
        multiplies::<f32, f16, F8E5M2, bf16>(None),
        multiplies::<f32, F8E4M3Fnuz, bf16, F8E4M3>(None),
        multiplies::<f64, f64, f64, f64>(None),
        gathers::<f32, bf16, u32, f32>(Some(Lie::Aligned)),
        gathers::<f32, f32, i64, F8E4M3Fnuz>(Some(Lie::Scattered)),
        gathers::<f32, F8E4M3, i32, f16>(None),
        gathers::<f32, f16, u64, F8E5M2Fnuz>(None),
        gathers::<f64, f64, i32, f64>(None),
    ]
    .concat()
}

fn multiplies<S: Real, X: Element<Compute = S>, Y: Element<Compute = S>, Z: Element<Compute = S>>(
    quick: Option<Lie>,
) -> [Case; 3] {
    Lie::all(quick).map(|(lie, name, level)| {
        let id = format!("primitives/multiply/{},{},{}/{name}", X::TYPE, Y::TYPE, Z::TYPE);
        Case::new(level, id, async move |trial| multiply::<S, X, Y, Z>(trial, lie).await)
    })
}

fn gathers<S: Real, T: Element<Compute = S>, I: Id, Y: Element<Compute = S>>(quick: Option<Lie>) -> [Case; 3] {
    Lie::all(quick).map(|(lie, name, level)| {
        let id = format!("primitives/gather/{},{},{}/{name}", T::TYPE, I::STORED_AS, Y::TYPE);
        Case::new(level, id, async move |trial| gather::<S, T, I, Y>(trial, lie).await)
    })
}

/// Mostly ordinary. The others make products that overflow, are subnormal in f32 or f64, or have a subnormal factor.
fn element(rng: &mut fastrand::Rng) -> f64 {
    let rare = [0.0, f64::NAN, f64::INFINITY, 1e30, 1e-40, 1e-19, 2e-19, 1e-154, 2e-154];
    ordinary(rng) * rare.get(rng.usize(..24)).unwrap_or(&1.0)
}

async fn multiply<S: Real, X: Element<Compute = S>, Y: Element<Compute = S>, Z: Element<Compute = S>>(
    trial: &mut Trial<'_>,
    lie: Lie,
) -> Checked {
    trial.needs(Z::TYPE)?;
    let q = trial.q;
    for (turn, [count, m, n]) in SIZES.into_iter().enumerate() {
        let mut grids = [0, 1, 2].map(|operand| lie.grid(turn + operand, [count, m, lie.width(n)]));
        // y repeats an entry, a row, or where nothing is wide a column.
        if turn % 3 != 0 {
            grids[1].strides[if lie == Lie::Scattered && turn == 5 { 2 } else { turn % 3 - 1 }] = 0;
        }
        let x = Sample::<X>::from_fn(grids[0], |_, _, _| element(&mut trial.rng));
        let (y, z) = (Sample::<Y>::from_fn(grids[1], |_, _, _| element(&mut trial.rng)), output::<Z>(grids[2]));
        let (left, right, mut result) = (q.upload(&x.data)?, q.upload(&y.data)?, q.upload(&z.data)?);
        let [of_x, of_y, of_z] = grids.map(|grid| grid.matrices());
        q.multiply(left.view(of_x)?, right.view(of_y)?, result.view_mut(of_z)?)?;
        let z = z.updated(q.read(&result).await?)?;
        judge_each_row(z.grid, &|at| judge_multiply(&row_of(&x, at), &row_of(&y, at), &row_of(&z, at), Z::TYPE))?;
    }
    Ok(())
}

async fn gather<S: Real, T: Element<Compute = S>, I: Id, Y: Element<Compute = S>>(
    trial: &mut Trial<'_>,
    lie: Lie,
) -> Checked {
    const ROWS: u64 = 11;
    trial.needs(Y::TYPE)?;
    let q = trial.q;
    for (turn, [count, m, n]) in SIZES.into_iter().enumerate() {
        let (n, tables) = (lie.width(n), if turn < 3 { count } else { 1 });
        let table = Sample::<T>::from_fn(lie.grid(turn, [tables, ROWS, n]), |_, _, _| element(&mut trial.rng));
        // Around the table lie numbers, which a stray read would give in place of NaN.
        let (table, out) = (table.guarded(), output::<Y>(lie.grid(turn + 1, [count, m, n])));
        let (grid, layout): (Grid, _) = id_grids(turn, out.grid);
        let mut ids = vec![I::wrapping(0); grid.len as usize];
        let strays = [-1, ROWS.into(), 1 << 31, (1 << 32) + 1, i64::MIN.into()];
        for (i, (entry, row)) in each_row(grid).enumerate() {
            let id = if i % 2 == 1 { strays[i / 2 % 5] } else { trial.rng.u64(..ROWS).into() };
            ids[grid.at(entry, row, 0)] = I::wrapping(id);
        }
        let (rows, chosen, mut result) = (q.upload(&table.data)?, q.upload(&ids)?, q.upload(&out.data)?);
        q.gather_rows(rows.view(table.grid.matrices())?, chosen.view(layout)?, result.view_mut(out.grid.matrices())?)?;
        let out = out.updated(q.read(&result).await?)?;
        judge_each_row(out.grid, &|at @ (entry, row)| {
            let id = u64::try_from(Into::<i128>::into(ids[grid.at(entry, row, 0)])).ok().filter(|&id| id < ROWS);
            let source = id.map(|id| row_of(&table, (entry % tables, id)));
            judge_gathered(source.as_deref(), &row_of(&out, at), Y::TYPE)
        })?;
    }
    Ok(())
}
