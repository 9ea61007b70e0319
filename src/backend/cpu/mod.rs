//! The backend that needs no GPU. It runs each op on the calling thread as it is submitted.

mod arithmetic;
mod dense;
mod device;
mod pointwise;
mod residual;
mod sparse;
mod trsm;
mod unbounded;

use std::ops::{Deref, DerefMut};

use bytemuck::Pod;
use num_complex::Complex64;
use parking_lot::RwLock;

use crate::base::element::sealed::Convert;
use crate::base::element::{Storable, with_element};
use crate::op::{Factor, Memory, Op, Operand, VECTOR};
use unbounded::{is_ordinary, unbound};

pub(super) use device::candidate;

/// Stored as u64 so that it is aligned for every element type.
type Block = RwLock<Vec<u64>>;

fn shared(memory: &Memory) -> impl Deref<Target = Vec<u64>> {
    memory.get::<Block>().read()
}

fn exclusive(memory: &Memory) -> impl DerefMut<Target = Vec<u64>> {
    memory.get::<Block>().write()
}

fn cast<T: Pod>(block: &[u64]) -> &[T] {
    bytemuck::cast_slice(block)
}

fn cast_mut<T: Pod>(block: &mut [u64]) -> &mut [T] {
    bytemuck::cast_slice_mut(block)
}

/// Row by row, and conjugated if the operand says so. Callers take a block of bounded size at a time.
fn load(operand: &Operand) -> Vec<Complex64> {
    let (block, mut values) = (shared(&operand.memory), Vec::with_capacity(operand.shape.elements() as usize));
    with_element!(operand.ty, T => operand.shape.positions().for_each(|at| values.push(cast::<T>(&block)[at as usize].widen())));
    values.iter_mut().filter(|_| operand.conj).for_each(|value| *value = value.conj());
    values
}

fn store(operand: &Operand, values: &[Complex64]) {
    let (mut block, mut values) = (exclusive(&operand.memory), values.iter());
    with_element!(operand.ty, T => {
        operand.shape.positions().zip(&mut values).for_each(|(at, &value)| cast_mut(&mut block)[at as usize] = T::narrow(value))
    });
}

fn value(factor: &Factor) -> Complex64 {
    match factor {
        Factor::Host(value) => *value,
        Factor::Device(operand) => load(&operand.reshaped(operand.shape.part([0..1, 0..1, 0..1])))[0],
    }
}

/// A real product has no imaginary part to make a NaN of.
fn times(x: Complex64, y: Complex64, is_complex: bool) -> Complex64 {
    if is_complex { x * y } else { (x.re * y.re).into() }
}

/// A complex quotient goes by the ratio of y's parts, since their squares could overflow.
fn over(x: Complex64, y: Complex64, is_complex: bool) -> Complex64 {
    if !is_complex {
        return (x.re / y.re).into();
    }
    let [top, bottom] = [x, y].map(|z| if y.im.abs() > y.re.abs() { Complex64::new(z.im, -z.re) } else { z });
    let ratio = bottom.im / bottom.re;
    let plain = Complex64::new(top.re + top.im * ratio, top.im - top.re * ratio) / (bottom.re + bottom.im * ratio);
    if is_ordinary(x) && is_ordinary(y) { plain } else { (unbound(x) / unbound(y)).bound(0) }
}

fn copy<T: Storable>(src: &Operand, dst: &Operand) {
    let (mut to, pairs) = (exclusive(&dst.memory), src.shape.positions().zip(dst.shape.positions()));
    // Two parts of one buffer share its lock.
    let from = (src.memory.identity() != dst.memory.identity()).then(|| shared(&src.memory));
    let (from, to) = (from.as_ref().map(|from| cast::<T>(from)), cast_mut::<T>(&mut to));
    for (i, j) in pairs {
        let value = from.unwrap_or(to)[i as usize];
        to[j as usize] = if src.conj { value.conjugate() } else { value };
    }
}

fn run(op: &Op) {
    match op {
        Op::Fill { memory, bytes, pattern } => {
            cast_mut(&mut exclusive(memory))[(bytes.start / VECTOR) as usize..(bytes.end / VECTOR) as usize]
                .fill(*pattern);
        }
        Op::Copy { src, dst } => with_element!(src.ty, T => copy::<T>(src, dst)),
        Op::Product(op) => dense::product(op),
        Op::Combine(op) => dense::combine(op),
        Op::Dot(op) => dense::dot(op),
        Op::Scales(op) => dense::scales(op),
        Op::Arithmetic(op) => with_element!(op.cells.ty, S in Field => arithmetic::run::<S>(op)),
        Op::Spmm(op) => with_element!(op.y.ty, S in Field => sparse::spmm::<S>(op)),
        Op::Pointwise(op) => pointwise::run(op),
        Op::Residual(op) => with_element!(op.y.ty, S in Field => residual::run::<S>(op)),
        Op::Pick(op) => with_element!(op.dst.ty, S in Field => sparse::pick::<S>(op)),
        Op::Pivots(op) => with_element!(op.values.ty, S in Field => sparse::pivots::<S>(op)),
        Op::Eliminate(op) => with_element!(op.values.ty, S in Field => sparse::eliminate::<S>(op)),
        Op::Link(op) => trsm::link(op),
        Op::Solve(op) => with_element!(op.x.ty, S in Field => trsm::solve::<S>(op)),
    }
}
