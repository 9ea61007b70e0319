//! Dot products and the other reductions of a vector, on the host. They are computed in f64.

use std::ops::Range;

use super::effort::START;
use super::mapped::{Mapped, numbers};
use super::number::{Wide, add_lanes, from_size, with_wide};
use super::simd::vectorised;
use super::tiles::LINE;
use super::{Reference, threads};
use crate::op::blocks::stretches;
use crate::op::{Dot, Reduction};

/// The partial sums of a line. Each gets so few terms that they can be added plainly.
const LANES: usize = 64;

/// The most tasks that share one sum.
const MAX_TASKS: u64 = 256;

/// A result so far.
#[derive(Clone, Copy)]
struct Total<W> {
    value: W,
    /// What rounding has added to a sum. Without it, terms of one sign would drift.
    excess: W,
}

impl<W: Wide> Total<W> {
    fn of(reduction: Reduction, parts: impl IntoIterator<Item = W>) -> W {
        let join = |Self { value, excess }, part: W| {
            if reduction == Reduction::Largest {
                return Self { value: W::narrow(from_size(value.size().max(part.size()))), excess };
            }
            let (due, sum) = (part - excess, value + (part - excess));
            Self { value: sum, excess: if sum.widen().is_finite() { sum - value - due } else { W::ZERO } }
        };
        parts.into_iter().fold(Self { value: W::ZERO, excess: W::ZERO }, join).value
    }
}

/// The sum of `term(x, y)` over one line.
#[inline]
fn add_terms<W: Wide>(xs: &[W], ys: &[W], term: impl Fn(W, W) -> W) -> W {
    add_lanes(vectorised!({
        let (((xs, last_xs), (ys, last_ys)), mut sums) =
            ((xs.as_chunks::<LANES>(), ys.as_chunks::<LANES>()), [W::ZERO; LANES]);
        for (xs, ys) in xs.iter().zip(ys) {
            sums.iter_mut().zip(xs).zip(ys).for_each(|((sum, &x), &y)| *sum += term(x, y));
        }
        sums.iter_mut().zip(last_xs).zip(last_ys).for_each(|((sum, &x), &y)| *sum += term(x, y));
        sums
    }))
}

/// One entry's vectors, each as a row.
struct Pair<'a> {
    reduction: Reduction,
    vectors: &'a [Mapped<'a>; 2],
    entries: [u64; 2],
    /// The power of two that elements are divided by before they are squared.
    unit: f64,
}

impl Pair<'_> {
    fn line<W: Wide>(&self, part: Range<u64>, [for_x, for_y]: &mut [Vec<W>; 2]) -> W {
        let [x, y] = [0, 1].map(|i| self.vectors[i].line(self.entries[i], 0, part.clone()));
        let (xs, inverse) = (x.view(for_x), self.unit.recip());
        match self.reduction {
            Reduction::Itself if !W::TYPE.is_complex() => add_terms(xs, xs, |x, _| x * x),
            Reduction::Dot | Reduction::Itself => add_terms(xs, y.view(for_y), |x, y| x * y),
            Reduction::Sum => add_terms(xs, xs, |x, _| x),
            Reduction::Squares => add_terms(xs, xs, |x, _| W::narrow((x * inverse).square())),
            Reduction::Largest => W::narrow(from_size(vectorised!(xs.iter().fold(0, |most, x| x.size().max(most))))),
        }
    }

    fn lines<W: Wide>(&self, part: Range<u64>, buffers: &mut [Vec<W>; 2]) -> W {
        Total::of(self.reduction, stretches(part, LINE).map(|line| self.line(line, buffers)))
    }

    /// The tasks depend only on the length, so the bits do too.
    fn reduce<W: Wide>(&self, part: Range<u64>, buffers: &mut [Vec<W>; 2]) -> W {
        let len = part.end - part.start;
        let each = len.div_ceil(MAX_TASKS).next_multiple_of(threads::GRAIN);
        if len <= each {
            return self.lines(part, buffers);
        }
        let task = |task: u64| {
            let first = part.start + task * each;
            self.lines::<W>(first..part.end.min(first + each), &mut [Vec::new(), Vec::new()])
        };
        Total::of(self.reduction, threads::gather(len.div_ceil(each), &task))
    }
}

impl Reference for Dot {
    fn run(&self) {
        with_wide!(self.x.ty, W => reduce_all::<W>(self));
    }
}

fn reduce_all<W: Wide>(op: &Dot) {
    let (vectors, out) = ([&op.x, &op.y].map(|vector| Mapped::new(vector).transposed()), Mapped::new(&op.out));
    let [table, largest] = [&op.table, &op.largest].map(|operand| operand.as_ref().map(Mapped::new));
    let (count, n, parts) = (op.table.as_ref().unwrap_or(&op.x).shape.count(), op.x.shape.rows.len, out.shape.rows.len);
    let share = n.div_ceil(parts);
    threads::share(count * parts, share + START, &|results| {
        let mut buffers = [Vec::new(), Vec::new()];
        for (entry, part) in results.map(|result| (result / parts, result % parts)) {
            let [own, in_x, in_y, ..] = numbers(table.as_ref(), entry);
            // Any power of two will do that both passes agree on.
            let largest = largest.as_ref().map_or(1.0, |largest| largest.element(own, 0, 0).get(0).re);
            let unit = if largest.is_normal() {
                f64::from_bits(largest.to_bits() & f64::INFINITY.to_bits())
            } else {
                f64::MIN_POSITIVE
            };
            let pair = Pair { reduction: op.kernel.reduction, vectors: &vectors, entries: [in_x, in_y], unit };
            let sum: W = pair.reduce(n.min(part * share)..n.min((part + 1) * share), &mut buffers);
            let result = if op.root { W::narrow(sum.widen().re.sqrt() * unit) } else { sum };
            // SAFETY: each result has an element of its own, and one task.
            unsafe { out.element(own, part, 0).write(&[result]) }
        }
    });
}
