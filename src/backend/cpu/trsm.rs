//! Triangular solves on the host: the slots, one after another.

use num_complex::Complex64;

use super::unbounded::{is_ordinary, unbound};
use super::{Reference, cast, cast_mut, exclusive, over, shared, times, value};
use crate::base::element::{Field, with_element};
use crate::op::{CONTROL_BYTES, FAN_IN, Link, NONE, Node, Pass, Solve};

impl Reference for Link {
    fn run(&self) {
        let blocks = [&self.rows.offsets, &self.rows.columns, &self.places, &self.listed].map(shared);
        let [offsets, columns, places, listed] = [0, 1, 2, 3].map(|i| cast::<u32>(&blocks[i]));
        let listed: &[Node] = bytemuck::cast_slice(&listed[..self.listed_count as usize * size_of::<Node>() / 4]);
        let mut blocks = [&self.slots.needs, &self.slots.rows, &self.sources].map(exclusive);
        let [needs, rows, sources] = blocks.each_mut().map(|block| cast_mut::<u32>(block));
        let count = self.slots.count as usize;

        let read_row = |row: u32| {
            let entries = offsets[row as usize]..offsets[row as usize + 1];
            let mut node = Node { number: row, diagonal: NONE, sources: [NONE; FAN_IN], needs: [NONE; FAN_IN] };
            for i in 0..entries.len().min(FAN_IN + 1) {
                let entry = if self.upper { entries.end - 1 - i as u32 } else { entries.start + i as u32 };
                let column = columns[entry as usize];
                if column == row {
                    node.diagonal = entry;
                } else if (column > row) == self.upper {
                    *node.sources.get_mut(i)? = entry;
                    node.needs[i] = column;
                }
            }
            Some(node)
        };
        let read = (0..if self.reads_rows { self.rows.count as u32 } else { 0 }).filter_map(read_row);
        for node in read.chain(listed.iter().copied()) {
            let slot = places[node.number as usize] as usize;
            let needed = node.needs.map(|need| if need == NONE { NONE } else { places[need as usize] });
            needs[slot * FAN_IN..][..FAN_IN].copy_from_slice(&needed);
            sources[slot * FAN_IN..][..FAN_IN].copy_from_slice(&node.sources);
            sources[count * FAN_IN + slot] = node.diagonal;
            rows[slot] = if u64::from(node.number) < self.rows.count { node.number } else { NONE };
            rows[count + slot] =
                places[count..][..self.levels as usize].partition_point(|&first| first as usize <= slot) as u32 - 1;
        }
    }
}

impl Reference for Solve {
    fn run(&self) {
        with_element!(self.x.ty, S in Field => solve::<S>(self));
    }
}

fn solve<S: Field>(op: &Solve) {
    let (alpha, is_complex) = (value(&op.alpha), S::TYPE.is_complex());
    let blocks = [&op.slots.needs, &op.slots.rows, &op.weights, &op.diagonal].map(shared);
    let [needs, rows] = [0, 1].map(|i| cast::<u32>(&blocks[i]));
    let [weights, diagonal] = [2, 3].map(|i| cast::<S>(&blocks[i]));

    // b may be x, or another part of its buffer, and is then reached through x.
    let b = op.b.as_ref().unwrap_or(&op.x);
    let apart = (b.memory.identity() != op.x.memory.identity()).then(|| shared(&b.memory));
    let (mut x, mut work) = (exclusive(&op.x.memory), exclusive(&op.work));
    let (x, work) = (cast_mut::<S>(&mut x), &mut cast_mut::<S>(&mut work)[(CONTROL_BYTES / S::TYPE.size()) as usize..]);

    let slots = match &op.pass {
        Pass::Level(slots) | Pass::Steps { slots, .. } => slots.clone(),
        // In slot order, nothing ever has to wait, so nothing is left to rescue.
        Pass::Waiting { .. } => 0..op.slots.count,
        Pass::Rescue { .. } => 0..0,
    };
    let columns = op.x.shape.cols.len as usize;
    for slot in slots.start as usize..slots.end as usize {
        let row = (rows[slot] != NONE).then(|| u64::from(rows[slot]));
        for column in 0..columns {
            let rhs = row.filter(|_| alpha != Complex64::ZERO).map(|row| {
                let rhs = apart.as_ref().map_or(&*x, |b| cast(b))[b.shape.at(0, row, column as u64) as usize].widen();
                (alpha, if b.conj { rhs.conj() } else { rhs })
            });
            let needed = (slot * FAN_IN..(slot + 1) * FAN_IN).filter(|&i| needs[i] != NONE);
            let needed = needed.map(|i| (weights[i].widen(), work[needs[i] as usize * columns + column].widen()));
            let (terms, pivot) = (rhs.into_iter().chain(needed), diagonal[slot].widen());
            let sum = terms.clone().map(|(by, x)| times(by, x, is_complex)).sum();
            let result = S::narrow(if is_ordinary(sum) || terms.clone().all(|term| term.1 == Complex64::ZERO) {
                over(sum, pivot, is_complex)
            } else {
                let sum = terms.fold(unbound(Complex64::ZERO), |sum, (by, x)| sum + unbound(by) * unbound(x));
                (sum / unbound(pivot)).bound(0)
            });
            work[slot * columns + column] = result;
            if let Some(row) = row {
                x[op.x.shape.at(0, row, column as u64) as usize] = result;
            }
        }
    }
}
