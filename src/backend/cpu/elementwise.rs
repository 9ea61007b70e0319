//! The ops that make a line of values and put it through an epilogue.

use std::ops::Range;

use super::Reference;
use super::activation::step;
use super::coded::Decoder;
use super::effort::SCALAR;
use super::epilogue::{Finisher, Room};
use super::mapped::{Line, Mapped};
use super::number::{Wide, room_for, with_wide};
use super::simd::vectorised;
use super::tiles::{Tiles, len};
use crate::op::{Activate, Combine, Dequantize};

/// An entry, a row and some columns.
type Spot = (u64, u64, Range<u64>);

/// Puts each line through the epilogue, at about `effort` an element. `make` either leaves the line's values at the
/// start of the first of its two buffers, or returns the line that has them.
///
/// # Safety
/// `make` returns no line of D.
unsafe fn each_line<'a, W: Wide>(
    finisher: &Finisher,
    tiles: Tiles,
    effort: u64,
    make: impl Fn(Spot, &mut [Vec<W>; 2]) -> Option<Line<'a>> + Sync,
) {
    finisher.share(tiles, tiles.effort() * effort, &|places| {
        let (mut buffers, mut room) = ([Vec::new(), Vec::new()], Room::new());
        for place in places {
            // SAFETY: the place is from `share`, and the caller answers for the lines.
            let mut finishing = unsafe { finisher.start(&place) };
            for row in place.rows {
                let values = match make((place.entry, row, place.cols.clone()), &mut buffers) {
                    Some(line) => line.view(&mut buffers[0]),
                    None => &buffers[0][..len(&place.cols)],
                };
                finishing.put(row, values, &mut room);
            }
            finishing.end();
        }
    });
}

impl Reference for Combine {
    fn run(&self) {
        with_wide!(self.epilogue.d.ty, W => combine::<W>(self));
    }
}

fn combine<W: Wide>(op: &Combine) {
    let (finisher, sizes @ [count, ..]) = (Finisher::new(&op.epilogue), op.epilogue.sizes());
    let terms = op.terms.as_ref().filter(|_| op.parts > 0).map(Mapped::new);
    let is_lent = op.parts == 1 && terms.is_some_and(|terms| !finisher.writes_among(&terms));
    let add = |(entry, row, cols): Spot, [sums, spare]: &mut [Vec<W>; 2]| {
        let Some(terms) = &terms else {
            room_for(sums, len(&cols)).fill(W::ZERO);
            return None;
        };
        let part = |part: u64| terms.line(part * count + entry, row, cols.clone());
        if is_lent {
            return Some(part(0));
        }
        let sums = part(0).copy(sums);
        for part in (1..op.parts).map(part) {
            let terms = part.view(spare);
            vectorised!(sums.iter_mut().zip(terms).for_each(|(sum, &term)| *sum += term));
        }
        None
    };
    // SAFETY: a line is lent only if nothing is written among the terms.
    unsafe { each_line(&finisher, Tiles::of_lines(sizes, terms.map(|terms| terms.shape)), op.parts, add) }
}

impl Reference for Activate {
    fn run(&self) {
        let (finisher, z) = (Finisher::new(&self.epilogue), Mapped::new(&self.z));
        let other = self.other.as_ref().map(Mapped::new);
        let take_step = |(entry, row, cols): Spot, [values, spare]: &mut [Vec<f64>; 2]| {
            let own = finisher.own(entry);
            let other = other.as_ref().map(|other| other.line(own, row, cols.clone()).view(spare));
            for (i, z) in z.line(own, row, cols).copy(values).iter_mut().enumerate() {
                *z = step(self, *z, other.map_or(0.0, |other| other[i]));
            }
            None
        };
        // SAFETY: it returns no line.
        unsafe { each_line(&finisher, Tiles::of_lines(self.epilogue.sizes(), Some(z.shape)), SCALAR, take_step) }
    }
}

impl Reference for Dequantize {
    fn run(&self) {
        let (finisher, decoder) = (Finisher::new(&self.epilogue), Decoder::new(&self.a));
        let decode = |(entry, row, cols): Spot, [values, spare]: &mut [Vec<f64>; 2]| {
            let values = room_for(values, len(&cols));
            decoder.read(entry, row, cols, values, spare);
            // No element can leave the range of f64.
            let whole = decoder.tensor_scale(entry);
            vectorised!(values.iter_mut().for_each(|value| *value *= whole));
            None
        };
        // SAFETY: it returns no line.
        unsafe { each_line(&finisher, Tiles::of_lines(self.epilogue.sizes(), None), 2, decode) }
    }
}
