//! Triangular solves on the host: the slots in order, and those of a wide level on all cores.

use std::ops::Range;

use num_complex::Complex64;

use super::spread::Spread;
use super::threads::share;
use super::typed::{Column, product, within};
use super::unbounded::{is_ordinary, unbound};
use super::{Reference, cast, cast_mut, exclusive, over, shared, value};
use crate::base::element::{Field, with_element};
use crate::op::{CONTROL_BYTES, FAN_IN, NONE, Pass, Solve};

impl Reference for Solve {
    fn run(&self) {
        with_element!(self.x.ty, S in Field => solve::<S>(self));
    }
}

fn solve<S: Field>(op: &Solve) {
    let alpha = within::<S>(value(&op.alpha));
    let blocks = [&op.slots.needs, &op.slots.rows, &op.weights, &op.diagonal].map(shared);
    let [needs, rows] = [0, 1].map(|i| cast::<u32>(&blocks[i]));
    let [weights, diagonal] = [2, 3].map(|i| cast::<S>(&blocks[i]));

    // b may be x, or another part of its buffer, and is then reached through x.
    let b = op.b.as_ref().unwrap_or(&op.x);
    let apart = (b.memory.identity() != op.x.memory.identity()).then(|| shared(&b.memory));
    let (apart, mut x, mut work) = (apart.as_ref().map(|b| cast::<S>(b)), exclusive(&op.x.memory), exclusive(&op.work));
    let x = Spread::new(cast_mut::<S>(&mut x));
    let work = Spread::new(&mut cast_mut::<S>(&mut work)[(CONTROL_BYTES / S::TYPE.size()) as usize..]);

    let columns = op.x.shape.cols.len;
    let take = |slot: usize, column: u64| {
        let (row, from) = ((rows[slot] != NONE).then_some(rows[slot] as usize), Column::of(b, column));
        let place = |slot: usize| slot * columns as usize + column as usize;
        let rhs = row.filter(|_| alpha != Complex64::ZERO).map(|row| {
            // SAFETY: only this slot writes its row of x, and a b in x's buffer is either x or apart from it.
            (alpha, from.widen(apart.map_or_else(|| unsafe { x.get(from.at(row)) }, |b| b[from.at(row)])))
        });
        let needed = (slot * FAN_IN..(slot + 1) * FAN_IN).filter(|&i| needs[i] != NONE);
        // SAFETY: a need is in an earlier level, which is finished.
        let needed = needed.map(|i| (weights[i].widen(), unsafe { work.get(place(needs[i] as usize)) }.widen()));
        let (terms, pivot) = (rhs.into_iter().chain(needed), diagonal[slot].widen());
        let sum = within::<S>(terms.clone().map(|(by, x)| product::<S>(by, x)).sum());
        let result = S::narrow(if is_ordinary(sum) || terms.clone().all(|term| term.1 == Complex64::ZERO) {
            over(sum, pivot, S::TYPE.is_complex())
        } else {
            let sum = terms.fold(unbound(Complex64::ZERO), |sum, (by, x)| sum + unbound(by) * unbound(x));
            (sum / unbound(pivot)).bound(0)
        });
        // SAFETY: each slot has a value of its own, and at most one row. A view's elements are distinct.
        unsafe {
            work.set(place(slot), result);
            row.inspect(|&row| x.set(Column::of(&op.x, column).at(row), result));
        }
    };
    let in_order =
        |slots: Range<u64>| slots.for_each(|slot| (0..columns).for_each(|column| take(slot as usize, column)));
    match &op.pass {
        Pass::Level(slots) => share(slots.end - slots.start, 4 * columns, &|some| {
            in_order(slots.start + some.start..slots.start + some.end)
        }),
        Pass::Steps { slots, .. } => in_order(slots.clone()),
        // In slot order, nothing ever has to wait, so nothing is left to rescue.
        Pass::Waiting(_) | Pass::Strips { .. } => in_order(0..op.slots.count),
        Pass::Rescue { .. } => {}
    }
}
