//! The known answer that a fast GEMM kernel must give before its first use.

use num_complex::Complex64;

use crate::base::element::ElementType;
use crate::base::error::Result;
use crate::base::shape::{Axis, Shape};
use crate::op::{Epilogue, Factor, Fetch, GemmKernel, GemmVariant, Op, Operand, Product};
use crate::runtime::queue::Queue;

/// Exact in every type. It has period 5 in its first argument.
fn small(ty: ElementType, i: u64, j: u64, salt: u64) -> Complex64 {
    let part = |salt| ((i * 7 + j * 11 + i * j + salt) % 5) as f64 - 2.0;
    Complex64::new(part(salt), if ty.is_complex() { part(salt + j) } else { 0.0 })
}

/// The smallest positive value of an FP8 type, and 1 for any other.
fn smallest_fp8(ty: ElementType) -> f64 {
    let halvings = std::iter::successors(Some(1.0), |value: &f64| Some(value / 2.0).filter(|_| ty.is_fp8()));
    halvings.take_while(|&value| ty.round(value.into()).re == value).last().unwrap_or(1.0)
}

/// A matrix whose lines are aligned for any kernel and padded with NaN.
fn padded(
    queue: &Queue,
    ty: ElementType,
    [lines, len]: [u64; 2],
    value: impl Fn(u64, u64) -> Complex64,
) -> Result<Operand> {
    let pitch = (len + 1).next_multiple_of(16);
    let values =
        (0..lines * pitch).map(|i| if i % pitch < len { value(i / pitch, i % pitch) } else { f64::NAN.into() });
    let shape = Shape { rows: Axis { len: lines, stride: pitch as i64 }, ..Shape::packed(1, lines, len) };
    Ok(queue.upload_as(ty, &values.collect::<Vec<_>>())?.reshaped(shape))
}

/// Computes `A B / 4 - D` over four tiles, ragged in every direction, with exactly this compiled kernel.
pub(super) fn run(queue: &Queue, variant: &GemmVariant, kernel: GemmKernel) -> Result<bool> {
    let [m, n, k] = [variant.tile[0] + 3, variant.tile[1] + 4, 4 * variant.tile[2] + 3];
    let output = kernel.store.quads.unwrap_or(kernel.store.compute);
    let small = |i, j, salt| small(output, i, j, salt);
    // Each term has one factor scaled by this. In FP8 that makes it a subnormal, which a driver might flush.
    let tiny = [kernel.a.ty, kernel.b.ty].map(smallest_fp8).into_iter().fold(0.0, f64::max);
    let element = |i, l: u64, salt| small(i, l, salt) * if l % 2 == salt { tiny } else { 1.0 };
    let input = |outer, fetch: Fetch, salt| match fetch.along_k {
        true => padded(queue, fetch.ty, [outer, k], |i, l| element(i, l, salt)),
        false => padded(queue, fetch.ty, [k, outer], |l, i| element(i, l, salt)).map(Operand::transposed),
    };
    let (a, b) = (input(m, kernel.a, 0)?, input(n, kernel.b, 1)?.transposed());
    let d = padded(queue, output, [m, n], |i, j| small(i, j, 2))?;
    let epilogue = Epilogue {
        alpha: Factor::Host((0.25 / tiny).into()),
        beta: Factor::Host((-1.0).into()),
        ..Epilogue::plain(d.clone())
    };
    let depth = k.next_multiple_of(variant.tile[2]);
    queue.submit(&[Op::Product(Box::new(Product { kernel, a, b, table: None, count: 1, depth, epilogue }))])?;

    let got = queue.read_span(&d)?;
    let sums: [[Complex64; 5]; 5] = std::array::from_fn(|i| {
        std::array::from_fn(|j| (0..k).map(|l| small(i as u64, l, 0) * small(j as u64, l, 1)).sum())
    });
    let expected = |i: u64, j: u64| output.round(sums[i as usize % 5][j as usize % 5] / 4.0 - small(i, j, 2));
    Ok((0..m).all(|i| (0..n).all(|j| got[d.shape.at(0, i, j) as usize] == expected(i, j))))
}
