//! The matrix product on the host. A task sums one tile in the compute type, panel by panel, and then finishes it.

mod kernels;
mod panel;
mod plan;

use std::ops::Range;

use super::coded::Decoder;
use super::epilogue::{self, Finisher};
use super::mapped::{Mapped, numbers};
use super::number::{Number, convert, room_for};
use super::simd::vectorised;
use super::tiles::{Place, len};
use super::{Reference, threads};
use crate::base::element::with_element;
use crate::op::blocks::stretches;
use crate::op::{Grouping, Product};
use panel::Input;
use plan::Plan;

struct Job<'a> {
    op: &'a Product,
    inputs: [Input<'a>; 2],
    table: Option<Mapped<'a>>,
    finisher: Finisher<'a>,
    plan: Plan,
}

/// A task's buffers.
struct Room<S: Number> {
    sums: Vec<S>,
    panels: [panel::Room<S>; 2],
    turned: Vec<S>,
    row: Vec<S::Wide>,
    epilogue: epilogue::Room<S::Wide>,
}

impl<S: Number> Room<S> {
    fn new() -> Self {
        let (panels, epilogue) = ([panel::Room::new(), panel::Room::new()], epilogue::Room::new());
        Self { sums: Vec::new(), panels, turned: Vec::new(), row: Vec::new(), epilogue }
    }
}

impl Reference for Product {
    fn run(&self) {
        // Sums of 8-bit integers have more digits than an f32.
        if self.kernel.is_exact {
            return multiply::<f64>(self);
        }
        with_element!(self.epilogue.d.ty.compute(), S in Field => multiply::<S>(self));
    }
}

fn multiply<S: Number>(op: &Product) {
    let finisher = Finisher::new(&op.epilogue);
    let inputs = [0, 1].map(|i| match &op.coded[i] {
        Some(coded) => Input::Coded(Box::new(Decoder::new(coded))),
        None if i == 0 => Input::dense(Mapped::new(&op.a), &finisher),
        None => Input::dense(Mapped::new(&op.b).transposed(), &finisher),
    });
    let (k, along_k) = (op.depth.min(op.a.shape.cols.len), inputs.each_ref().map(Input::along_k));
    let plan = Plan::new(op.epilogue.sizes(), k, S::TYPE.size(), along_k);
    let job = Job { op, inputs, table: op.table.as_ref().map(Mapped::new), finisher, plan };
    job.finisher.share(job.plan.tiles, job.plan.effort, &|places| {
        let (mut room, mut wide_room) = (Room::<S>::new(), Room::<S::Wide>::new());
        for place in places {
            // SAFETY: the place is from `share`.
            let done = unsafe { job.tile(&place, &mut room).or_else(|| job.tile(&place, &mut wide_room)) };
            done.expect("f64 holds any scale");
        }
    });
}

impl Job<'_> {
    /// Writes one tile of D, unless its inputs have scales that are too far from 1 for `S`.
    ///
    /// # Safety
    /// The place came to this task from [`Finisher::share`].
    unsafe fn tile<S: Number>(&self, place: &Place, room: &mut Room<S>) -> Option<()> {
        let Product { count, depth, a, .. } = self.op;
        let [_, in_a, in_b, ..] = numbers(self.table.as_ref(), place.entry % count);
        let (first, k) = (place.entry / count * depth, a.shape.cols.len);
        let steps = self.finisher.group(Grouping::Inner, place.entry, k).unwrap_or(first..k.min(first + depth));
        // SAFETY: the caller's promise, and the sums are in the task's own buffer.
        let mut finishing = unsafe { self.finisher.start(place) };
        if steps.is_empty() {
            finishing = finishing.without_sums();
        }
        self.sum_in_parts(place, [in_a, in_b], steps, room)?;

        let ([m, n], whole) = ([&place.rows, &place.cols].map(len), self.tensor_scales([in_a, in_b]));
        for (i, row) in place.rows.clone().enumerate() {
            if self.plan.is_turned {
                let column = room_for(&mut room.turned, n);
                column.iter_mut().enumerate().for_each(|(j, sum)| *sum = room.sums[j * m + i]);
            }
            let sums = if self.plan.is_turned { &room.turned[..n] } else { &room.sums[i * n..][..n] };
            if whole == 1.0 {
                finishing.put(row, sums, &mut room.epilogue);
            } else {
                let scaled = room_for(&mut room.row, n);
                scaled.iter_mut().zip(sums).for_each(|(scaled, &sum)| *scaled = convert::<S, S::Wide>(sum) * whole);
                finishing.put(row, scaled, &mut room.epilogue);
            }
        }
        finishing.end();
        Some(())
    }

    fn tensor_scales(&self, [in_a, in_b]: [u64; 2]) -> f64 {
        self.inputs[0].tensor_scale(in_a) * self.inputs[1].tensor_scale(in_b)
    }

    /// As [`Self::sum`], with a task for each of the plan's stretches.
    fn sum_in_parts<S: Number>(
        &self,
        place: &Place,
        entries: [u64; 2],
        steps: Range<u64>,
        room: &mut Room<S>,
    ) -> Option<()> {
        let stretch = self.plan.stretch;
        if steps.end <= steps.start + stretch {
            return self.sum(place, entries, steps, room);
        }
        let parts = threads::gather((steps.end - steps.start).div_ceil(stretch), &|part| {
            let (first, mut room) = (steps.start + part * stretch, Room::<S>::new());
            self.sum(place, entries, first..steps.end.min(first + stretch), &mut room).map(|()| room.sums)
        });
        let mut parts = parts.into_iter();
        room.sums = parts.next()??;
        for part in parts {
            let part = part?;
            vectorised!(room.sums.iter_mut().zip(&part).for_each(|(sum, &term)| *sum += term));
        }
        Some(())
    }

    /// Leaves the tile's sums over some steps of k at the start of `room.sums`.
    fn sum<S: Number>(&self, place: &Place, entries: [u64; 2], steps: Range<u64>, room: &mut Room<S>) -> Option<()> {
        let (sums, [for_a, for_b]) = (room_for(&mut room.sums, len(&place.rows) * len(&place.cols)), &mut room.panels);
        sums.fill(S::ZERO);
        for steps in stretches(steps, self.plan.depth) {
            let a = self.inputs[0].panel(entries[0], place.rows.clone(), steps.clone(), for_a)?;
            let b = self.inputs[1].panel(entries[1], place.cols.clone(), steps, for_b)?;
            let [a, b] = if self.plan.is_turned { [b, a] } else { [a, b] };
            kernels::add_product(a, b, sums, &mut room.turned);
        }
        Some(())
    }
}
