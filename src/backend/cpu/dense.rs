//! Products and dots on the host.

use std::ops::Range;

use super::{cast, cast_mut, exclusive, shared, value};
use crate::backend::{Combine, Dot, Epilogue, Operand, Partner, Product};
use crate::element::{Element, with_element};
use crate::shape::Shape;

/// The side of the blocks that are widened to f32 and multiplied, which bounds the temporaries.
const BLOCK: u64 = 512;

fn stretches(range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    range.clone().step_by(BLOCK as usize).map(move |start| start..range.end.min(start + BLOCK))
}

/// One block of one entry as packed row-major f32.
fn load(operand: &Operand, entry: u64, rows: &Range<u64>, cols: &Range<u64>, out: &mut Vec<f32>) {
    fn typed<T: Element>(data: &[T], shape: &Shape, entry: u64, out: &mut Vec<f32>) {
        for row in 0..shape.rows.len {
            out.extend((0..shape.cols.len).map(|col| data[shape.at(entry, row, col) as usize].widen() as f32));
        }
    }
    out.clear();
    let shape = operand.shape.block(rows.clone(), cols.clone());
    with_element!(operand.ty, T => typed::<T>(cast(&shared(&operand.memory)), &shape, entry, out));
}

/// Applies the epilogue to one block of one entry. `sum` takes the row and column within the block.
fn store(epilogue: &Epilogue, entry: u64, rows: &Range<u64>, cols: &Range<u64>, sum: impl Fn(u64, u64) -> f32) {
    fn typed<T: Element>(
        data: &mut [T],
        shape: &Shape,
        entry: u64,
        [alpha, beta]: [f32; 2],
        sum: impl Fn(u64, u64) -> f32,
    ) {
        for row in 0..shape.rows.len {
            for col in 0..shape.cols.len {
                let slot = &mut data[shape.at(entry, row, col) as usize];
                let product = if alpha == 0.0 { 0.0 } else { alpha * sum(row, col) };
                let result = if beta == 0.0 { product } else { beta.mul_add(slot.widen() as f32, product) };
                *slot = T::narrow(result.into());
            }
        }
    }
    let Epilogue { alpha, beta, d } = epilogue;
    let (shape, factors) = (d.shape.block(rows.clone(), cols.clone()), [value(alpha), value(beta)]);
    with_element!(d.ty, T => typed::<T>(cast_mut(&mut exclusive(&d.memory)), &shape, entry, factors, sum));
}

pub(super) fn product(op: &Product) {
    let [count, m, n] = op.epilogue.d.shape.axes().map(|axis| axis.len);
    let (mut a, mut b, mut sums) = (Vec::new(), Vec::new(), Vec::new());
    for result in 0..count {
        let (entry, first) = (result / op.parts, result % op.parts * op.depth);
        for (rows, cols) in stretches(0..m).flat_map(|rows| stretches(0..n).map(move |cols| (rows.clone(), cols))) {
            let width = cols.end - cols.start;
            sums.clear();
            sums.resize(((rows.end - rows.start) * width) as usize, 0.0);
            for inner in stretches(first..op.a.shape.cols.len.min(first + op.depth)) {
                load(&op.a, entry, &rows, &inner, &mut a);
                load(&op.b, entry, &inner, &cols, &mut b);
                multiply_add(&a, &b, &mut sums, width as usize);
            }
            store(&op.epilogue, result, &rows, &cols, |row, col| sums[(row * width + col) as usize]);
        }
    }
}

/// `c += a b` on packed row-major matrices, where b and c have `n` columns.
fn multiply_add(a: &[f32], b: &[f32], c: &mut [f32], n: usize) {
    let (m, k) = (c.len() / n, b.len() / n);
    assert_eq!(a.len(), m * k);
    let (k_stride, n_stride) = (k as isize, n as isize);
    // SAFETY: m and k come from the lengths of c and b, and the assertion covers a. `c` is borrowed exclusively.
    unsafe {
        matrixmultiply::sgemm(
            m,
            k,
            n,
            1.0,
            a.as_ptr(),
            k_stride,
            1,
            b.as_ptr(),
            n_stride,
            1,
            1.0,
            c.as_mut_ptr(),
            n_stride,
            1,
        );
    }
}

pub(super) fn combine(op: &Combine) {
    let [count, m, n] = op.epilogue.d.shape.axes().map(|axis| axis.len);
    let partials = op.partials.as_ref().map(shared);
    let partials: &[f32] = partials.as_ref().map_or(&[], |block| cast(block));
    for entry in 0..count {
        store(&op.epilogue, entry, &(0..m), &(0..n), |row, col| {
            let part = |p| partials[(((entry * op.parts + p) * m + row) * n + col) as usize];
            (0..op.parts).fold(0.0, |sum, p| sum + part(p))
        });
    }
}

pub(super) fn dot<T: Element>(op: &Dot) {
    let n = op.x.shape.rows.len;
    let stretch = n.div_ceil(op.parts);
    let x_block = shared(&op.x.memory);
    // One thread may not take a lock twice, even to read.
    let y_block = (!op.y.memory.is(&op.x.memory)).then(|| shared(&op.y.memory));
    let (x, y) = (cast::<T>(&x_block), cast::<T>(y_block.as_deref().unwrap_or(&x_block)));
    let mut out = exclusive(&op.out.memory);
    for result in 0..op.out.shape.rows.len {
        let (entry, first) = (result / op.parts, result % op.parts * stretch);
        let term = |i| {
            let x = x[op.x.shape.at(entry, i, 0) as usize].widen();
            match op.kernel.partner {
                Partner::Y => x * y[op.y.shape.at(entry, i, 0) as usize].widen(),
                Partner::X => x * x,
                Partner::One => x,
            }
        };
        // One long f32 chain would lose more than the GPUs' trees do.
        let sum = (first..n.min(first + stretch)).fold(0.0, |sum, i| sum + term(i));
        cast_mut::<f32>(&mut out)[op.out.shape.at(0, result, 0) as usize] = sum as f32;
    }
}
