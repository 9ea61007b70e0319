//! The dense ops on the host. Each reads a block into f64, works there, and writes it back, so no
//! two buffers are ever locked at once.

use std::ops::Range;

use num_complex::Complex64;

use super::activation::{activate, step};
use super::coded::decode;
use super::unbounded::{Unbounded, is_ordinary, is_tame, magnitude, unbound};
use super::{Reference, cast, load, shared, store, times};
use crate::base::activation::Activation;
use crate::op::blocks::{blocks, stretches};
use crate::op::{
    Activate, Coded, Combine, Dequantize, Dot, Epilogue, Factor, Grouping, Operand, Product, Reduction, Scales,
    TABLE_WIDTH,
};

/// The side of the blocks, which bounds the temporaries.
const BLOCK: u64 = 256;

/// The terms of a dot product that are added plainly.
const TERMS_AT_ONCE: usize = 8;

/// One entry's rows and columns.
type Place = (u64, Range<u64>, Range<u64>);

fn cut(operand: &Operand, (entry, rows, cols): &Place) -> Operand {
    operand.entries(*entry..entry + 1).block(rows.clone(), cols.clone())
}

fn cut_coded(coded: &Coded, (entry, rows, cols): &Place) -> Coded {
    coded.map(|part| part.entries(*entry..entry + 1)).block(rows.clone(), cols.clone())
}

/// Of a packed matrix with `cols` columns.
fn transposed(values: &[Complex64], cols: usize) -> Vec<Complex64> {
    (0..cols).flat_map(|col| values[col..].iter().step_by(cols).copied()).collect()
}

fn numbers(table: Option<&Operand>, entry: u64) -> [u64; TABLE_WIDTH] {
    table.map_or([entry; TABLE_WIDTH], |table| {
        let block = shared(&table.memory);
        std::array::from_fn(|column| block[table.shape.at(entry, 0, column as u64) as usize])
    })
}

fn larger(x: f64, y: f64) -> f64 {
    if x.is_nan() || y.is_nan() { f64::NAN } else { x.max(y) }
}

/// Every activation is linear this far from 1, either way.
fn activate_unbounded(activation: Activation, y: Unbounded) -> Unbounded {
    let beyond = y.re.exponent - y.re.exponent.clamp(-60, 60);
    unbound(activate(activation, y.re.in_units_of(beyond)).into()).shifted(beyond)
}

fn finish(epilogue: &Epilogue, (entry, rows, cols): Place, mut values: Vec<Complex64>) {
    let [own, _, _, in_c, in_d] = numbers(epilogue.table.as_ref(), entry);
    let block = |operand: &Operand, entry| cut(operand, &(entry, rows.clone(), cols.clone()));
    let factor = |factor: &Factor| match factor {
        Factor::Host(value) => vec![*value],
        Factor::Device(operand) => load(&block(operand, own)),
    };
    let (d, compute) = (block(&epilogue.d, in_d), epilogue.d.ty.compute());
    let (alpha, beta, scales) =
        (factor(&epilogue.alpha)[0], factor(&epilogue.beta)[0], epilogue.scales.each_ref().map(factor));
    let old = (beta != Complex64::ZERO).then(|| load(&epilogue.c.as_ref().map_or(d.clone(), |c| block(c, in_c))));
    let bias = epilogue.bias.as_ref().map(|bias| load(&block(bias, own)));
    let (mut amax, times) = (0.0, |x, y| times(x, y, compute.is_complex()));
    let are_tame = [alpha, beta].into_iter().all(|factor| factor == Complex64::ZERO || is_tame(factor));
    let normal = f64::from(f32::MIN_POSITIVE)..f64::from(f32::MAX);
    for (i, value) in values.iter_mut().enumerate() {
        let scales = scales.each_ref().map(|scale| *scale.get(i).unwrap_or(&scale[0]));
        let [scale_a, scale_b, scale_c, scale_d] = scales.map(|scale| scale.re);
        let sum = (alpha != Complex64::ZERO).then_some(*value);
        let [old, bias] = [&old, &bias].map(|term| term.as_ref().map(|term| term[i]));
        let mut y = sum.map_or(Complex64::ZERO, |sum| times(alpha * scale_a * scale_b, sum));
        old.inspect(|&old| y += times(beta * scale_c, old));
        bias.inspect(|bias| y += bias);
        let are_tame = are_tame && scales.into_iter().all(is_tame);
        let is_empty = || [sum, old, bias].into_iter().flatten().all(|term| term == Complex64::ZERO);
        if are_tame && (is_ordinary(y) || is_empty()) {
            y = epilogue.activation.map_or(y, |activation| activate(activation, y.re).into());
            // Y has the compute type's digits, but not its range.
            y = Some(compute.round(y)).filter(|_| normal.contains(&y.re.abs())).unwrap_or(y);
            (amax, *value) = (larger(amax, y.re.abs()), compute.round(y * scale_d));
            continue;
        }
        let [scale_a, scale_b, scale_c, scale_d] = scales.map(unbound);
        let of_sum = sum.map(|sum| scale_b * (scale_a * unbound(alpha)) * unbound(sum));
        let terms = [of_sum, old.map(|old| scale_c * unbound(beta) * unbound(old)), bias.map(unbound)];
        let y = terms.into_iter().flatten().reduce(|y, term| y + term).unwrap_or(unbound(Complex64::ZERO));
        let y = epilogue.activation.map_or(y, |activation| activate_unbounded(activation, y));
        (amax, *value) = (larger(amax, y.bound(0).re.abs()), compute.round((scale_d * y).bound(0)));
    }
    store(&d, &values);
    if let Some(so_far) = epilogue.amax.as_ref().map(|all| all.entries(own..own + 1)) {
        store(&so_far, &[larger(load(&so_far)[0].re, amax).into()]);
    }
}

/// A single row is taken `longest` columns at a time.
fn places(epilogue: &Epilogue, longest: u64) -> impl Iterator<Item = Place> {
    let [.., n] = epilogue.sizes();
    let cols = if epilogue.sizes()[1] == 1 { longest } else { BLOCK };
    blocks(epilogue.sizes(), [1, BLOCK * BLOCK / cols.min(n).max(BLOCK), cols])
        .map(|[entries, rows, cols]| {
            let own = group(epilogue, Grouping::Rows, entries.start, rows.end).unwrap_or(0..rows.end);
            (entries.start, rows.start.max(own.start)..own.end, cols)
        })
        .filter(|(_, rows, _)| !rows.is_empty())
}

/// An entry's part of the first `len` places on an axis, if groups divide that axis.
fn group(epilogue: &Epilogue, axis: Grouping, entry: u64, len: u64) -> Option<Range<u64>> {
    let groups = epilogue.groups.as_ref().filter(|groups| groups.grouping == axis)?;
    let block = shared(&groups.ends.memory);
    let end = |group| cast::<i32>(&block)[groups.ends.shape.at(0, group, 0) as usize].max(0) as u64;
    let edge = |entry: u64| (groups.first + entry).checked_sub(1).map_or(0, end).saturating_sub(groups.origin).min(len);
    Some(edge(entry)..edge(entry + 1))
}

fn zeros((_, rows, cols): &Place) -> Vec<Complex64> {
    vec![Complex64::ZERO; ((rows.end - rows.start) * (cols.end - cols.start)) as usize]
}

impl Reference for Product {
    fn run(&self) {
        for place in places(&self.epilogue, BLOCK) {
            let (result, rows, cols) = &place;
            let [_, in_a, in_b, ..] = numbers(self.table.as_ref(), result % self.count);
            let first = result / self.count * self.depth;
            let (k, mut sums) = (self.a.shape.cols.len, zeros(&place));
            let stretch =
                group(&self.epilogue, Grouping::Inner, *result, k).unwrap_or(first..k.min(first + self.depth));
            if stretch.is_empty() {
                finish(&Epilogue { alpha: Factor::ZERO, ..self.epilogue.clone() }, place, sums);
                continue;
            }
            for inner in stretches(stretch, BLOCK) {
                let (of_a, of_b) = ((in_a, rows.clone(), inner.clone()), (in_b, inner.clone(), cols.clone()));
                let a =
                    self.coded[0].as_ref().map_or_else(|| load(&cut(&self.a, &of_a)), |a| decode(&cut_coded(a, &of_a)));
                let b = self.coded[1].as_ref().map_or_else(
                    || load(&cut(&self.b, &of_b)),
                    |b| transposed(&decode(&cut_coded(b, &(in_b, cols.clone(), inner.clone()))), inner.clone().count()),
                );
                // The real part of the sums, then the imaginary part.
                let terms = [(1.0, [0, 0, 0]), (-1.0, [1, 1, 0]), (1.0, [0, 1, 1]), (1.0, [1, 0, 1])];
                for &(sign, parts) in &terms[..if self.a.ty.is_complex() { 4 } else { 1 }] {
                    multiply_add(sign, parts, &a, &b, &mut sums, (cols.end - cols.start) as usize);
                }
            }
            finish(&self.epilogue, place, sums);
        }
    }
}

/// `c += sign a b` on one part of each packed row-major matrix, where b and c have `n` columns.
fn multiply_add(sign: f64, parts: [usize; 3], a: &[Complex64], b: &[Complex64], c: &mut [Complex64], n: usize) {
    let (m, k) = (c.len() / n, b.len() / n);
    assert!(a.len() == m * k && parts.iter().all(|&part| part < 2));
    let (a, b) = (bytemuck::cast_slice(a)[parts[0]..].as_ptr(), bytemuck::cast_slice(b)[parts[1]..].as_ptr());
    let (c, k_stride, n_stride) =
        (bytemuck::cast_slice_mut(c)[parts[2]..].as_mut_ptr(), 2 * k as isize, 2 * n as isize);
    // SAFETY: m and k come from the lengths of c and b, and the assertion covers a and the parts. `c` is borrowed exclusively.
    unsafe { matrixmultiply::dgemm(m, k, n, sign, a, k_stride, 2, b, n_stride, 2, 1.0, c, n_stride, 2) }
}

impl Reference for Combine {
    fn run(&self) {
        let [count, ..] = self.epilogue.sizes();
        for place in places(&self.epilogue, BLOCK * BLOCK) {
            let (entry, rows, cols) = &place;
            let parts = self.terms.iter().flat_map(|terms| {
                (0..self.parts).map(move |part| load(&cut(terms, &(part * count + entry, rows.clone(), cols.clone()))))
            });
            let sums = parts
                .reduce(|sums, part| sums.iter().zip(part).map(|(sum, term)| sum + term).collect())
                .unwrap_or_else(|| zeros(&place));
            finish(&self.epilogue, place, sums);
        }
    }
}

impl Reference for Activate {
    fn run(&self) {
        for place in places(&self.epilogue, BLOCK * BLOCK) {
            let [own, ..] = numbers(self.epilogue.table.as_ref(), place.0);
            let read = |operand| load(&cut(operand, &(own, place.1.clone(), place.2.clone())));
            let (z, other) = (read(&self.z), self.other.as_ref().map_or_else(|| zeros(&place), read));
            finish(&self.epilogue, place, z.iter().zip(other).map(|(z, e)| step(self, z.re, e.re).into()).collect());
        }
    }
}

impl Reference for Dequantize {
    fn run(&self) {
        for place in places(&self.epilogue, BLOCK * BLOCK) {
            let values = decode(&cut_coded(&self.a, &place));
            finish(&self.epilogue, place, values);
        }
    }
}

impl Reference for Dot {
    fn run(&self) {
        let (n, parts, is_complex) = (self.x.shape.rows.len, self.out.shape.rows.len, self.x.ty.is_complex());
        for entry in 0..self.table.as_ref().unwrap_or(&self.x).shape.batch.len {
            let [own, in_x, in_y, ..] = numbers(self.table.as_ref(), entry);
            // Any power of two will do that both passes agree on.
            let largest = self.largest.as_ref().map_or(1.0, |largest| load(&largest.entries(own..own + 1))[0].re);
            let unit = if largest.is_normal() {
                f64::from_bits(largest.to_bits() & f64::INFINITY.to_bits())
            } else {
                f64::MIN_POSITIVE
            };
            let share = n.div_ceil(parts);
            let part = |part: u64| {
                // Without what rounding has added, terms of one sign would drift.
                let (mut sum, mut excess) = (Complex64::ZERO, Complex64::ZERO);
                for rows in stretches(n.min(part * share)..n.min((part + 1) * share), BLOCK * BLOCK) {
                    let (xs, ys) =
                        (load(&cut(&self.x, &(in_x, rows.clone(), 0..1))), load(&cut(&self.y, &(in_y, rows, 0..1))));
                    for (xs, ys) in xs.chunks(TERMS_AT_ONCE).zip(ys.chunks(TERMS_AT_ONCE)) {
                        let (terms, before) = (xs.iter().zip(ys), sum);
                        let block: Complex64 = match self.kernel.reduction {
                            Reduction::Dot | Reduction::Itself => terms.map(|(&x, &y)| times(x, y, is_complex)).sum(),
                            Reduction::Sum => xs.iter().sum(),
                            Reduction::Squares => xs.iter().map(|x| (x / unit).norm_sqr()).sum::<f64>().into(),
                            Reduction::Largest => {
                                sum = xs.iter().fold(sum.re, |most, &x| larger(most, magnitude(x))).into();
                                continue;
                            }
                        };
                        let due = block - excess;
                        sum += due;
                        excess = if sum.is_finite() { sum - before - due } else { Complex64::ZERO };
                    }
                }
                if self.root { (sum.re.sqrt() * unit).into() } else { sum }
            };
            store(&self.out.entries(own..own + 1), &(0..parts).map(part).collect::<Vec<_>>());
        }
    }
}

impl Reference for Scales {
    fn run(&self) {
        let (factor, least) = (super::value(&self.factor).re as f32, f64::from(f32::MIN_POSITIVE));
        // The scale, its inverse and the boost.
        let of = |amax: &Complex64| match amax.re.abs() * f64::from(factor) {
            0.0 => [1.0; 3],
            wanted if !wanted.is_finite() => [f64::NAN, f64::NAN, 1.0],
            wanted if wanted < least && self.boost.is_some() => {
                let scale = libm::ldexp(1.0, libm::frexp(wanted).1.max(-149));
                [scale, 1.0 / least, least / scale]
            }
            wanted => {
                let scale = wanted.clamp(least, 1.0 / least) as f32;
                [scale.into(), (1.0 / scale).into(), 1.0]
            }
        };
        for entries in stretches(0..self.amax.shape.batch.len, BLOCK * BLOCK) {
            let all: Vec<_> = load(&self.amax.entries(entries.clone())).iter().map(of).collect();
            for (i, out) in [&self.scale, &self.inverse].into_iter().chain(&self.boost).enumerate() {
                store(&out.entries(entries.clone()), &all.iter().map(|three| three[i].into()).collect::<Vec<_>>());
            }
        }
    }
}
