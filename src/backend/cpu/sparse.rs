//! Triangular solves on the host: the slots, one after another.

use super::{cast, cast_mut, exclusive, shared, value};
use crate::backend::{CONTROL_WORDS, FAN_IN, Gather, NONE, ONE, Pass, Solve};

pub(super) fn gather(op: &Gather) {
    let blocks = [&op.values, &op.weight_sources, &op.diagonal_sources, &op.slots.rows].map(shared);
    let values = cast::<f32>(&blocks[0]);
    let [weight_sources, diagonal_sources, rows] = [1, 2, 3].map(|i| cast::<u32>(&blocks[i]));
    let mut blocks = [&op.slots.weights, &op.slots.diagonal, &op.first_zero].map(exclusive);
    let [weights, diagonal, first_zero] = &mut blocks;
    let fetch = |source: u32, sign: f32| match source {
        NONE => 0.0,
        ONE => 1.0,
        index => sign * values[index as usize],
    };
    for (weight, &source) in cast_mut(weights).iter_mut().zip(&weight_sources[..op.slots.count as usize * FAN_IN]) {
        *weight = fetch(source, -1.0);
    }
    for slot in 0..op.slots.count as usize {
        let pivot = fetch(diagonal_sources[slot], 1.0);
        cast_mut(diagonal)[slot] = pivot;
        if pivot == 0.0 {
            let first = &mut cast_mut::<u32>(first_zero)[0];
            *first = rows[slot].min(*first);
        }
    }
}

pub(super) fn solve(op: &Solve) {
    let alpha = value(&op.alpha);
    let blocks = [&op.slots.needs, &op.slots.rows, &op.slots.weights, &op.slots.diagonal].map(shared);
    let [needs, rows] = [0, 1].map(|i| cast::<u32>(&blocks[i]));
    let [weights, diagonal] = [2, 3].map(|i| cast::<f32>(&blocks[i]));

    // b may be another part of x's buffer, which is then reached through x.
    let b =
        op.b.as_ref().map(|b| ((b.memory.identity() != op.x.memory.identity()).then(|| shared(&b.memory)), b.shape));
    let (mut x, mut work) = (exclusive(&op.x.memory), exclusive(&op.work));
    let (x, work) = (cast_mut::<f32>(&mut x), &mut cast_mut::<f32>(&mut work)[CONTROL_WORDS as usize..]);

    let boundary = |step: u64| u64::from(rows[(op.slots.count + step) as usize]);
    let slots = match &op.pass {
        Pass::Level(slots) => slots.clone(),
        Pass::Steps(steps) => boundary(steps.start)..boundary(steps.end),
        // In slot order, nothing ever has to wait, so nothing is left to rescue.
        Pass::Waiting { .. } => 0..op.slots.count,
        Pass::Rescue(_) => 0..0,
    };
    let columns = op.x.shape.cols.len as usize;
    for slot in slots.start as usize..slots.end as usize {
        let row = (rows[slot] != NONE).then(|| u64::from(rows[slot]));
        for column in 0..columns {
            let target = row.map(|row| op.x.shape.at(0, row, column as u64) as usize);
            let mut sum = match (row, target, &b) {
                (Some(row), _, Some((b, shape))) => {
                    alpha * b.as_ref().map_or(&*x, |b| cast(b))[shape.at(0, row, column as u64) as usize]
                }
                (_, Some(target), None) => alpha * x[target],
                _ => 0.0,
            };
            for i in (slot * FAN_IN..(slot + 1) * FAN_IN).filter(|&i| needs[i] != NONE) {
                sum += weights[i] * work[needs[i] as usize * columns + column];
            }
            let result = sum / diagonal[slot];
            work[slot * columns + column] = result;
            if let Some(target) = target {
                x[target] = result;
            }
        }
    }
}
