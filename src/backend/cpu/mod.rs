//! The backend that needs no GPU. It runs each op as it is submitted, on all cores if the op is large.

mod activation;
mod analysis;
mod arithmetic;
mod bits;
mod coded;
mod device;
mod dot;
mod effort;
mod elementwise;
mod epilogue;
mod factor;
mod mapped;
mod measure;
mod multigrid;
mod number;
mod pattern;
mod pointwise;
mod primitives;
mod product;
mod quantize;
mod residual;
mod scales;
mod simd;
mod spmm;
mod spread;
mod threads;
mod tiles;
mod trsm;
mod typed;
mod unbounded;
mod update;
mod words;

use std::ops::{Deref, DerefMut};

use bytemuck::Pod;
use num_complex::Complex64;
use parking_lot::RwLock;

use crate::base::element::sealed::Convert;
use crate::base::element::with_element;
use crate::op::{Factor, Memory, Op, Operand, families};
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
        Factor::Device(operand) => load(&operand.part([0..1, 0..1, 0..1]))[0],
    }
}

/// A real product has no imaginary part to make a NaN of.
fn times(x: Complex64, y: Complex64, is_complex: bool) -> Complex64 {
    if is_complex { x * y } else { (x.re * y.re).into() }
}

/// A complex quotient goes by the ratio of y's parts, since their squares could overflow.
#[inline]
fn over(x: Complex64, y: Complex64, is_complex: bool) -> Complex64 {
    if !is_complex {
        return (x.re / y.re).into();
    }
    let [top, bottom] = [x, y].map(|z| if y.im.abs() > y.re.abs() { Complex64::new(z.im, -z.re) } else { z });
    let ratio = bottom.im / bottom.re;
    let plain = Complex64::new(top.re + top.im * ratio, top.im - top.re * ratio) / (bottom.re + bottom.im * ratio);
    if is_ordinary(x) && is_ordinary(y) { plain } else { (unbound(x) / unbound(y)).bound(0) }
}

/// The plain loop that defines an op's result.
trait Reference {
    fn run(&self);
}

macro_rules! dispatch {
    ($($module:ident::$op:ident($held:ty),)+) => {
        fn run(op: &Op) {
            match op {
                $(Op::$op(op) => op.run(),)+
            }
        }
    };
}

families!(dispatch);
