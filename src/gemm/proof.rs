//! The known answer that a fast GEMM kernel must give before its first use.

use crate::backend::{Epilogue, Factor, Fetch, GemmKernel, GemmVariant, Op, Operand, Product};
use crate::element::ElementType;
use crate::error::Result;
use crate::queue::Queue;
use crate::shape::{Axis, Shape};

/// Small enough that every sum is exact even in f16.
fn small(i: u64, j: u64, salt: u64) -> f64 {
    ((i * 7 + j * 11 + i * j + salt) % 5) as f64 - 2.0
}

/// A matrix whose lines are aligned for any kernel and padded with NaN.
fn padded(queue: &Queue, ty: ElementType, [lines, len]: [u64; 2], value: impl Fn(u64, u64) -> f64) -> Result<Operand> {
    let pitch = (len + 1).next_multiple_of(16);
    let values: Vec<_> =
        (0..lines * pitch).map(|i| if i % pitch < len { value(i / pitch, i % pitch) } else { f64::NAN }).collect();
    let shape = Shape { rows: Axis { len: lines, stride: pitch as i64 }, ..Shape::packed(1, lines, len) };
    Ok(queue.upload_as(ty, &values)?.reshaped(shape))
}

/// Computes `2 A B - D` over four tiles, ragged in every direction, with exactly this compiled kernel.
pub(super) fn run(queue: &Queue, variant: &GemmVariant, kernel: GemmKernel) -> Result<bool> {
    let [m, n, k] = [variant.tile[0] + 3, variant.tile[1] + 4, 2 * variant.tile[2] + 3];
    let input = |outer, fetch: Fetch, salt| match fetch.along_k {
        true => padded(queue, kernel.input, [outer, k], |i, l| small(i, l, salt)),
        false => padded(queue, kernel.input, [k, outer], |l, i| small(i, l, salt)).map(Operand::transposed),
    };
    let (a, b) = (input(m, kernel.a, 0)?, input(n, kernel.b, 1)?.transposed());
    let d = padded(queue, kernel.quads.unwrap_or(ElementType::F32), [m, n], |i, j| small(i, j, 2))?;
    let epilogue = Epilogue { alpha: Factor::Host(2.0), beta: Factor::Host(-1.0), d: d.clone() };
    let depth = k.next_multiple_of(variant.tile[2]);
    queue.backend().submit(&[Op::Product(Product { kernel, a, b, parts: 1, depth, epilogue })])?;

    let got = queue.read_span(&d)?;
    // `small` has period 5 in its first argument.
    let sums: [[f64; 5]; 5] = std::array::from_fn(|i| {
        std::array::from_fn(|j| (0..k).map(|l| small(i as u64, l, 0) * small(j as u64, l, 1)).sum())
    });
    let expected = |i: u64, j: u64| 2.0 * sums[i as usize % 5][j as usize % 5] - small(i, j, 2);
    Ok((0..m).all(|i| (0..n).all(|j| got[d.shape.at(0, i, j) as usize] == expected(i, j))))
}
