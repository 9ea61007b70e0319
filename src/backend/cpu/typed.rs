//! Loops over one type that compute in f64, written so that a real type pays nothing for the imaginary part.

use num_complex::Complex64;

use crate::base::element::Field;
use crate::op::Operand;

/// With an imaginary part that the compiler knows to be zero, if the type is real.
#[inline(always)]
pub(super) fn within<S: Field>(x: Complex64) -> Complex64 {
    if S::TYPE.is_complex() { x } else { x.re.into() }
}

#[inline(always)]
pub(super) fn product<S: Field>(x: Complex64, y: Complex64) -> Complex64 {
    if S::TYPE.is_complex() { x * y } else { (x.re * y.re).into() }
}

/// One column of an operand.
#[derive(Clone, Copy)]
pub(super) struct Column {
    start: usize,
    stride: usize,
    conj: bool,
}

impl Column {
    pub fn of(operand: &Operand, column: u64) -> Self {
        let start = operand.shape.start.wrapping_add_signed(operand.shape.cols.stride.wrapping_mul(column as i64));
        Self { start: start as usize, stride: operand.shape.rows.stride as usize, conj: operand.conj }
    }

    #[inline(always)]
    pub fn at(self, row: usize) -> usize {
        self.start.wrapping_add(row.wrapping_mul(self.stride))
    }

    /// What an element of it stands for.
    #[inline(always)]
    pub fn widen<S: Field>(self, stored: S) -> Complex64 {
        if S::TYPE.is_complex() && self.conj { stored.widen().conj() } else { stored.widen() }
    }

    #[inline(always)]
    pub fn read<S: Field>(self, block: &[S], row: usize) -> Complex64 {
        self.widen(block[self.at(row)])
    }

    /// Its elements from the first on, if they are neighbours and stand for themselves.
    pub fn dense<S>(self, block: &[S]) -> Option<&[S]> {
        block.get(self.start..).filter(|_| self.stride == 1 && !self.conj)
    }
}
