//! The ops that fill plans and factors, on the host. They compute in f64, and round what they store.

use num_complex::Complex64;

use super::spread::Spread;
use super::threads::share;
use super::{Reference, cast, cast_mut, exclusive, over, shared, times, value};
use crate::base::element::{Field, with_element};
use crate::base::error::PivotFault;
use crate::op::{Change, Eliminate, MIRRORED, Memory, NONE, ONE, Operand, Pick, Pivots, Stage};

/// The words of a list by their index, or else that index.
fn words(list: Option<&Operand>) -> impl Fn(u64) -> u32 + Sync {
    let list = list.map(|list| (shared(&list.memory), list.shape.start));
    move |i| list.as_ref().map_or(i as u32, |(block, start)| cast(block)[(start + i) as usize])
}

/// An element of one matrix, read where it lies in `block`.
fn element<S: Field>(block: &[S], operand: &Operand, row: u32, column: u64) -> Complex64 {
    let value = block[operand.shape.at(0, row.into(), column) as usize].widen();
    if operand.conj { value.conj() } else { value }
}

fn enter(verdict: &Memory, fault: PivotFault, row: u32) {
    let mut block = exclusive(verdict);
    let first = &mut cast_mut::<u32>(&mut block)[fault as usize];
    *first = row.min(*first);
}

impl Reference for Pick {
    fn run(&self) {
        with_element!(self.dst.ty, S in Field => pick::<S>(self));
    }
}

fn pick<S: Field>(op: &Pick) {
    if cast::<u32>(&shared(&op.verdict)).iter().any(|&row| row != NONE) {
        return;
    }
    // The plan and the matrix are never one buffer.
    let values = shared(&op.values.memory);
    let values = cast(&values);
    let given = |source| element::<S>(values, &op.values, source, 0);
    let picked = |source: u32| {
        let value = match source {
            NONE => return Complex64::ZERO,
            ONE => return Complex64::ONE,
            MIRRORED.. => given(source - MIRRORED).conj(),
            _ => given(source),
        };
        match op.change {
            Change::Keep => value,
            Change::Negate => -value,
        }
    };
    let (sources, mut dst) = (words(op.sources.as_ref()), exclusive(&op.dst.memory));
    let dst = Spread::new(&mut cast_mut::<S>(&mut dst)[op.dst.shape.start as usize..]);
    share(op.dst.shape.rows.len, 1, &|all| {
        // SAFETY: each job has elements of its own.
        all.for_each(|i| unsafe { dst.set(i as usize, S::narrow(picked(sources(i)))) })
    });
}

impl Reference for Pivots {
    fn run(&self) {
        with_element!(self.values.ty, S in Field => pivots::<S>(self));
    }
}

fn pivots<S: Field>(op: &Pivots) {
    let (values, sources, rows) = (shared(&op.values.memory), words(op.sources.as_ref()), words(op.rows.as_ref()));
    let value = |source| element::<S>(cast(&values), &op.values, source, 0);
    if op.sources.is_none() {
        let first = (0..op.count() as u32).find(|&entry| !value(entry).is_finite());
        let row = first.and_then(|entry| (0..).find(|&row| rows(u64::from(row) + 1) > entry));
        return enter(&op.verdict, PivotFault::NotFinite, row.unwrap_or(NONE));
    }
    for (source, row) in (0..op.count()).map(|i| (sources(i), rows(i))) {
        match source {
            NONE => enter(&op.verdict, PivotFault::Missing, row),
            ONE => {}
            _ if value(source) == Complex64::ZERO => enter(&op.verdict, PivotFault::Zero, row),
            _ => {}
        }
    }
}

impl Reference for Eliminate {
    fn run(&self) {
        with_element!(self.values.ty, S in Field => eliminate::<S>(self));
    }
}

fn eliminate<S: Field>(op: &Eliminate) {
    let (shift, is_complex) = (value(&op.shift), S::TYPE.is_complex());
    let blocks = [&op.rows.offsets, &op.rows.columns, &op.diagonal, &op.order, &op.stages].map(shared);
    let [offsets, columns, diagonals, order, stages] = [0, 1, 2, 3, 4].map(|i| cast::<u32>(&blocks[i]));
    let mut values = exclusive(&op.values.memory);
    let values = &mut cast_mut::<S>(&mut values)[op.values.shape.start as usize..];
    let stages: &[Stage] = bytemuck::cast_slice(&stages[..op.taken.end as usize * size_of::<Stage>() / 4]);
    for stage in &stages[op.taken.start as usize..] {
        for &row in &order[stage.rows[0] as usize..stage.rows[1] as usize] {
            let [first, diagonal, end] =
                [offsets[row as usize], diagonals[row as usize], offsets[row as usize + 1]].map(|entry| entry as usize);
            if stage.rounds[0] == 0 {
                let given = values[diagonal].widen();
                let unit = if given == Complex64::ZERO { Complex64::ONE } else { given };
                values[diagonal] = S::narrow(given + times(shift, unit, is_complex));
            }
            for entry in first + stage.rounds[0] as usize..diagonal.min(first + stage.rounds[1] as usize) {
                let k = columns[entry] as usize;
                values[entry] =
                    S::narrow(over(values[entry].widen(), values[diagonals[k] as usize].widen(), is_complex));
                let (own, other) = (entry + 1..end, diagonals[k] as usize + 1..offsets[k + 1] as usize);
                let walks_own = own.len() < other.len();
                let (walked, searched) = if walks_own { (own, other) } else { (other, own) };
                for at in walked {
                    let Ok(found) = columns[searched.clone()].binary_search(&columns[at]) else { continue };
                    let (to, from) =
                        if walks_own { (at, searched.start + found) } else { (searched.start + found, at) };
                    let product = times(values[entry].widen(), values[from].widen(), is_complex);
                    values[to] = S::narrow(values[to].widen() - product);
                }
            }
            if stage.is_last != 0 {
                judge_pivot(op, row, &mut values[diagonal]);
            }
        }
    }
}

/// One that is not finite is left as it is, for [`pivots`] to find.
fn judge_pivot<S: Field>(op: &Eliminate, row: u32, pivot: &mut S) {
    if !pivot.widen().is_finite() {
        return;
    }
    if op.hermitian {
        *pivot = S::narrow(pivot.widen().re);
    }
    if pivot.widen() == Complex64::ZERO {
        enter(&op.verdict, PivotFault::Zero, row);
    } else if op.hermitian && pivot.widen().re < 0.0 {
        enter(&op.verdict, PivotFault::Negative, row);
    }
}
