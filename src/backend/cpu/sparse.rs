//! The ops on sparse matrices, on the host. They compute in f64, and round what they store.

use std::iter::repeat;

use num_complex::Complex64;

use super::unbounded::{is_ordinary, unbound};
use super::{Reference, cast, cast_mut, exclusive, over, shared, store, times, value};
use crate::base::element::{Field, with_element};
use crate::base::error::PivotFault;
use crate::op::blocks::stretches;
use crate::op::{Change, Eliminate, MIRRORED, Memory, NONE, ONE, Operand, Pick, Pivots, Spmm, Stage};

/// The columns of a product that are taken together, so that their lines of x and y stay in cache.
const PANEL: u64 = 64;

/// The entries that are picked before they are stored.
const PICKED: u64 = 4096;

/// The words of a list by their index, or else that index.
pub(super) fn words(list: Option<&Operand>) -> impl Fn(u64) -> u32 {
    let list = list.map(|list| (shared(&list.memory), list.shape.start));
    move |i| list.as_ref().map_or(i as u32, |(block, start)| cast(block)[(start + i) as usize])
}

/// An element of one matrix, read where it lies in `block`.
pub(super) fn element<S: Field>(block: &[S], operand: &Operand, row: u32, column: u64) -> Complex64 {
    let value = block[operand.shape.at(0, row.into(), column) as usize].widen();
    if operand.conj { value.conj() } else { value }
}

fn enter(verdict: &Memory, fault: PivotFault, row: u32) {
    let mut block = exclusive(verdict);
    let first = &mut cast_mut::<u32>(&mut block)[fault as usize];
    *first = row.min(*first);
}

impl Reference for Spmm {
    fn run(&self) {
        with_element!(self.y.ty, S in Field => spmm::<S>(self));
    }
}

fn spmm<S: Field>(op: &Spmm) {
    let (alpha, beta, is_complex) = (value(&op.alpha), value(&op.beta), S::TYPE.is_complex());
    // x may be another part of y's buffer, and is then reached through y.
    let apart = (op.x.memory.identity() != op.y.memory.identity()).then(|| shared(&op.x.memory));
    let blocks = [&op.rows.offsets, &op.rows.columns].map(shared);
    let [offsets, columns] = [0, 1].map(|i| cast::<u32>(&blocks[i]));
    let values = op.values.as_ref().map(|values| (shared(&values.memory), values.shape.start as usize));
    let values = values.as_ref().map(|(block, start)| &cast::<S>(block)[*start..]);
    let mut y = exclusive(&op.y.memory);
    let (y, apart) = (cast_mut::<S>(&mut y), apart.as_ref().map(|x| cast::<S>(x)));
    let (listed, count) = (words(op.list.as_ref()), op.list.as_ref().map_or(op.rows.count, |list| list.shape.rows.len));
    for (panel, i) in stretches(0..op.y.shape.cols.len, PANEL).flat_map(|panel| repeat(panel).zip(0..count)) {
        let row = listed(i);
        let entries = offsets[row as usize] as usize..offsets[row as usize + 1] as usize;
        for column in panel.filter(|_| entries.len() as u64 <= op.longest) {
            let term = |entry: usize| {
                let x = element(apart.unwrap_or(y), &op.x, columns[entry], column);
                values.map_or(x, |values| times(values[entry].widen(), x, is_complex))
            };
            let sum = entries.clone().map(term).reduce(|sum, term| sum + term).unwrap_or_default();
            let y = &mut y[op.y.shape.at(0, row.into(), column) as usize];
            let terms = [(alpha, sum), (beta, y.widen())].into_iter().filter(|term| term.0 != Complex64::ZERO);
            let plain = terms.clone().map(|(by, x)| times(by, x, is_complex)).sum();
            let unbounded = || terms.map(|(by, x)| unbound(by) * unbound(x)).reduce(|sum, term| sum + term);
            *y = S::narrow(match values {
                None => sum,
                Some(_) if is_ordinary(plain) => plain,
                Some(_) => unbounded().map_or(plain, |sum| sum.bound(0)),
            });
        }
    }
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
    let given = |source| element::<S>(cast(&values), &op.values, source, 0);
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
    for entries in stretches(0..op.dst.shape.rows.len, PICKED) {
        let values: Vec<_> = entries.clone().map(words(op.sources.as_ref())).map(picked).collect();
        store(&op.dst.rows(entries), &values);
    }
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
        return enter(&op.verdict, PivotFault::NotFinite, first.unwrap_or(NONE));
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
    let blocks = [&op.rows.offsets, &op.rows.columns, &op.order, &op.stages].map(shared);
    let [offsets, columns, order, stages] = [0, 1, 2, 3].map(|i| cast::<u32>(&blocks[i]));
    let (diagonals, order) = order.split_at(op.rows.count as usize);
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
