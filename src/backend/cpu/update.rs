//! A solver's updates on the host. Each share of a dot is that of a stretch of the vectors.

use num_complex::Complex64;

use super::arithmetic::execute;
use super::simd::vectorised;
use super::spread::Spread;
use super::threads::share;
use super::typed::{Column, product, within};
use super::unbounded::{Unbounded, is_ordinary, is_tame, unbound};
use super::{Reference, cast, cast_mut, exclusive, shared};
use crate::base::element::{Field, with_element};
use crate::op::blocks::stretches;
use crate::op::{BANK, Update, Vectors};

/// The elements that each of the short loops takes at a time, which stay in cache between them.
const BLOCK: usize = 256;

/// Sums that advance side by side.
const LANES: usize = 8;

impl Reference for Update {
    fn run(&self) {
        with_element!(self.ty, S in Field => run::<S>(self));
    }
}

fn run<S: Field>(op: &Update) {
    let mut block = exclusive(&op.scalars);
    let scalars = cast_mut::<S>(&mut block);
    let mut cells: [S; BANK as usize] = std::array::from_fn(|i| scalars[op.from as usize + i]);
    for (cell, shares) in op.prelude.sums.iter().flatten() {
        let shares = scalars[shares.start as usize..shares.end as usize].iter();
        cells[*cell as usize] = S::narrow(shares.map(|share| share.widen()).sum::<Complex64>());
    }
    execute(&mut cells, op.prelude.program.iter().copied());
    if let Some(to) = op.to {
        scalars[to as usize..][..cells.len()].copy_from_slice(&cells);
    }
    if let Some(vectors) = &op.vectors {
        update(op, vectors, &cells, Spread::new(scalars));
    }
}

#[inline(always)]
fn dot<S: Field>(x: &[S], y: &[S]) -> Complex64 {
    let term = |(x, y): (&S, &S)| product::<S>(x.widen().conj(), y.widen());
    let ((xs, x_rest), (ys, y_rest)) = (x.as_chunks::<LANES>(), y.as_chunks::<LANES>());
    let (mut re, mut im) = ([0.0; LANES], [0.0; LANES]);
    for (x, y) in xs.iter().zip(ys) {
        for lane in 0..LANES {
            let term = term((&x[lane], &y[lane]));
            (re[lane], im[lane]) = (re[lane] + term.re, im[lane] + term.im);
        }
    }
    within::<S>(
        Complex64::new(re.iter().sum(), im.iter().sum()) + x_rest.iter().zip(y_rest).map(term).sum::<Complex64>(),
    )
}

/// `x += factor * along`, where x may be anywhere in the range.
#[inline(always)]
fn advance<S: Field>(x: &mut [S], factor: Unbounded, along: &[S]) {
    let plain_factor = within::<S>(factor.bound(0));
    let plain = |x: S, step: S| within::<S>(x.widen() + product::<S>(plain_factor, step.widen()));
    let is_right = |x: S, step: S| is_ordinary(plain(x, step)) | (step == S::ZERO);
    if is_tame(plain_factor) && x.iter().zip(along).fold(true, |all, (&x, &step)| all & is_right(x, step)) {
        return x.iter_mut().zip(along).for_each(|(x, &step)| *x = S::narrow(plain(*x, step)));
    }
    x.iter_mut()
        .zip(along)
        .for_each(|(x, step)| *x = S::narrow((factor * unbound(step.widen()) + unbound(x.widen())).bound(0)));
}

fn update<S: Field>(op: &Update, it: &Vectors, cells: &[S], scalars: Spread<S>) {
    let [of_x, of_y, of_u, of_v] = [it.of_x, it.of_y, it.of_u, it.of_v].map(|cell| cells[cell as usize].widen());
    let blocks =
        [&it.u, &it.v, &it.w].map(|input| input.as_ref().map(|input| (input.shape.start, shared(&input.memory))));
    let [u, v, w] =
        blocks.each_ref().map(|input| input.as_ref().map(|(start, block)| &cast::<S>(block)[*start as usize..]));
    let mut x = it.x.as_ref().filter(|_| of_x != Complex64::ZERO).map(|x| (Column::of(x, 0), exclusive(&x.memory)));
    let (x, mut y) = (x.as_mut().map(|(x, block)| (*x, Spread::new(cast_mut::<S>(block)))), exclusive(&it.y.memory));
    let (y, len) = (Spread::new(&mut cast_mut::<S>(&mut y)[it.y.shape.start as usize..]), op.len());
    let (factor, stretch) = (unbound(of_x).shifted(it.exponent), len.div_ceil(op.groups));

    let take = |group: u64| {
        vectorised!({
            let (mut sums, mut room) = ([Complex64::ZERO; 2], [S::ZERO; BLOCK]);
            for rows in stretches(len.min(group * stretch)..len.min((group + 1) * stretch), BLOCK as u64) {
                let rows = rows.start as usize..rows.end as usize;
                // SAFETY: each group has a stretch of its own.
                let y = unsafe { y.part(rows.clone()) };
                let [u, v, w] = [u, v, w].map(|input| input.map(|input| &input[rows.clone()]));
                if let Some((column, x)) = x.as_ref().filter(|(column, _)| column.at(1) == column.at(0) + 1) {
                    // SAFETY: as above.
                    advance(unsafe { x.part(column.at(rows.start)..column.at(rows.end)) }, factor, v.unwrap_or(y));
                } else if let Some((column, x)) = &x {
                    let moved = &mut room[..rows.len()];
                    for (element, row) in moved.iter_mut().zip(rows.clone()) {
                        // SAFETY: as above, and a view's elements are distinct.
                        *element = unsafe { x.get(column.at(row)) };
                    }
                    advance(moved, factor, v.unwrap_or(y));
                    // SAFETY: the same.
                    moved.iter().zip(rows).for_each(|(&element, row)| unsafe { x.set(column.at(row), element) });
                }
                if of_y == Complex64::ZERO {
                    y.fill(S::ZERO);
                } else if of_y != Complex64::ONE {
                    y.iter_mut().for_each(|y| *y = S::narrow(product::<S>(of_y, y.widen())));
                }
                for (factor, term) in [(of_u, u), (of_v, v)] {
                    let terms = y.iter_mut().zip(term.filter(|_| factor != Complex64::ZERO).unwrap_or_default());
                    terms.for_each(|(y, term)| *y = S::narrow(y.widen() + product::<S>(factor, term.widen())));
                }
                if op.shares.is_some() {
                    sums = [sums[0] + dot(y, y).re, sums[1] + w.map_or(Complex64::ZERO, |w| dot(w, y))];
                }
            }
            for (first, sum) in op.shares.into_iter().flatten().zip(sums) {
                // SAFETY: each group has shares of its own.
                unsafe { scalars.set((first + group) as usize, S::narrow(sum)) };
            }
        })
    };
    share(op.groups, 2 * stretch, &|groups| groups.for_each(&take));
}
