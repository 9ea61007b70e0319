//! `sums += A B` for two panels, on one thread. The order of the additions depends only on the panels' sizes and layouts.

use super::panel::Panel;
use crate::backend::cpu::number::{Number, add_lanes};
use crate::backend::cpu::simd::vectorised;

/// With no more rows than this, reading B takes longer than multiplying it, so it is not worth packing.
pub(super) const THIN: u64 = 4;

/// With no more multiply-adds than this, any preparation takes longer than they do.
const TINY: usize = 256;

/// The partial sums of a dot product, which fill the widest vector.
const VECTOR: usize = 16;

/// The length from which adding up a line's partial sums takes little of its time.
const LONG: usize = 2048;

/// The lines of B that a thin product reads side by side, for one pass over a row of A or of the sums.
const STREAMS: usize = 8;

/// `sums` is packed and row-major. `room` is for a panel that has to be turned.
pub(super) fn add_product<S: Number>(a: Panel<S>, b: Panel<S>, sums: &mut [S], room: &mut Vec<S>) {
    assert!(a.depth == b.depth && sums.len() == a.outer * b.outer);
    if sums.len() * a.depth <= TINY {
        plain(a, b, sums);
    } else if a.outer as u64 > THIN {
        blocked(a, b.lying(false, room), sums);
    } else if b.along_k {
        let a = a.lying(true, room);
        vectorised!(dots(a, b, sums));
    } else {
        vectorised!(scaled_lines(a, b, sums));
    }
}

fn plain<S: Number>(a: Panel<S>, b: Panel<S>, sums: &mut [S]) {
    for (row, sums) in sums.chunks_exact_mut(b.outer).enumerate() {
        for (col, sum) in sums.iter_mut().enumerate() {
            *sum += (0..a.depth).fold(S::ZERO, |sum, step| sum + a.at(row, step) * b.at(col, step));
        }
    }
}

fn blocked<S: Number>(a: Panel<S>, b: Panel<S>, sums: &mut [S]) {
    let reach = |panel: &Panel<S>| (panel.outer - 1) * panel.strides()[0] + (panel.depth - 1) * panel.strides()[1];
    assert!(reach(&a) < a.values.len() && reach(&b) < b.values.len() && sums.len() == a.outer * b.outer);
    let [[a_row, a_step], [b_col, b_step]] = [a, b].map(|panel| panel.strides().map(|stride| stride as isize));
    let ([m, n, k], [a, b]) = ([a.outer, b.outer, a.depth.min(b.depth)], [a, b].map(|panel| panel.values.as_ptr()));
    let (out, out_row, alone) = (sums.as_mut_ptr(), n as isize, gemm::Parallelism::None);
    // SAFETY: the assertion covers the last element of each matrix, and `sums` is borrowed exclusively.
    unsafe {
        gemm::gemm(
            m,
            n,
            k,
            out,
            1,
            out_row,
            true,
            a,
            a_step,
            a_row,
            b,
            b_col,
            b_step,
            S::ONE,
            S::ONE,
            false,
            false,
            false,
            alone,
        );
    }
}

/// For panels that both lie along k.
#[inline(always)]
fn dots<S: Number>(a: Panel<S>, b: Panel<S>, sums: &mut [S]) {
    // Memory delivers long lines fastest one after another. More rows would wait on arithmetic instead.
    if a.outer == 1 && a.depth >= LONG {
        for col in 0..b.outer {
            add_dots::<S, 1, { 4 * VECTOR }>(a, b, col, sums);
        }
        return;
    }
    let whole = b.outer - b.outer % STREAMS;
    for col in (0..whole).step_by(STREAMS) {
        add_dots::<S, STREAMS, VECTOR>(a, b, col, sums);
    }
    for col in whole..b.outer {
        add_dots::<S, 1, VECTOR>(a, b, col, sums);
    }
}

/// For `N` columns from `first`, with `LANES` partial sums each.
#[inline(always)]
fn add_dots<S: Number, const N: usize, const LANES: usize>(a: Panel<S>, b: Panel<S>, first: usize, sums: &mut [S]) {
    let count = a.depth / LANES;
    let runs: [_; N] = std::array::from_fn(|i| &b.line(first + i).as_chunks::<LANES>().0[..count]);
    let tails: [_; N] = std::array::from_fn(|i| &b.line(first + i)[count * LANES..a.depth]);
    for (row, sums) in sums.chunks_exact_mut(b.outer).enumerate() {
        let ((xs, tail), mut partial) = (a.line(row).as_chunks::<LANES>(), [[S::ZERO; LANES]; N]);
        for (at, x) in xs[..count].iter().enumerate() {
            for (partial, runs) in partial.iter_mut().zip(runs) {
                *partial = std::array::from_fn(|lane| partial[lane] + x[lane] * runs[at][lane]);
            }
        }
        // The columns go side by side, so that no addition waits for the one before.
        let mut rests = [S::ZERO; N];
        for (at, &x) in tail.iter().enumerate() {
            rests.iter_mut().zip(tails).for_each(|(rest, tail)| *rest += x * tail[at]);
        }
        for ((sum, partial), rest) in sums[first..].iter_mut().zip(partial).zip(rests) {
            *sum += if count == 0 { rest } else { add_lanes(partial) + rest };
        }
    }
}

/// For a B that lies across k.
#[inline(always)]
fn scaled_lines<S: Number>(a: Panel<S>, b: Panel<S>, sums: &mut [S]) {
    let whole = a.depth - a.depth % STREAMS;
    for step in (0..whole).step_by(STREAMS) {
        add_lines::<S, STREAMS>(a, b, step, sums);
    }
    for step in whole..a.depth {
        add_lines::<S, 1>(a, b, step, sums);
    }
}

/// For `N` steps of k from `first`.
#[inline(always)]
fn add_lines<S: Number, const N: usize>(a: Panel<S>, b: Panel<S>, first: usize, sums: &mut [S]) {
    let lines: [_; N] = std::array::from_fn(|i| &b.line(first + i)[..b.outer]);
    for (row, sums) in sums.chunks_exact_mut(b.outer).enumerate() {
        let factors: [_; N] = std::array::from_fn(|i| a.at(row, first + i));
        for (col, sum) in sums.iter_mut().enumerate() {
            *sum += (1..N).fold(factors[0] * lines[0][col], |terms, i| terms + factors[i] * lines[i][col]);
        }
    }
}
