//! Writing the scalar programs that the device runs.

use crate::base::error::Result;
use crate::op::{CODE_BITS, Code, Instruction, MAX_TRIPS, Operand};
use crate::runtime::queue::Queue;

/// The number of a scalar on the device.
pub(super) type Cell = u32;

/// The two constants, which no program writes.
pub(super) const ZERO: Cell = 0;
pub(super) const ONE: Cell = 1;

#[derive(Default)]
pub(super) struct Program(pub Vec<Instruction>);

impl Program {
    /// Puts on the device what `write` writes.
    pub fn upload(queue: &Queue, write: impl FnOnce(&mut Self) -> &mut Self) -> Result<Operand> {
        let mut program = Self::default();
        write(&mut program);
        debug_assert!(program.0.len() as u64 <= MAX_TRIPS);
        let words = program.0.iter().flat_map(|&[code, to, a, b, c]| [code + (to << CODE_BITS), a, b, c]);
        queue.upload_words(&Vec::from_iter(words))
    }

    fn push(&mut self, code: Code, to: Cell, [a, b, c]: [Cell; 3]) -> &mut Self {
        self.0.push([code as u32, to, a, b, c]);
        self
    }

    pub fn set(&mut self, to: Cell, a: Cell) -> &mut Self {
        self.multiply(to, a, ONE)
    }

    pub fn add(&mut self, to: Cell, a: Cell) -> &mut Self {
        self.add_product(to, a, ONE)
    }

    pub fn multiply(&mut self, to: Cell, a: Cell, b: Cell) -> &mut Self {
        self.push(Code::MultiplyAdd, to, [a, b, ZERO])
    }

    /// `to = -a b`
    pub fn negated_product(&mut self, to: Cell, a: Cell, b: Cell) -> &mut Self {
        self.push(Code::MultiplySubtract, to, [a, b, ZERO])
    }

    pub fn add_product(&mut self, to: Cell, a: Cell, b: Cell) -> &mut Self {
        self.push(Code::MultiplyAdd, to, [a, b, to])
    }

    pub fn subtract_product(&mut self, to: Cell, a: Cell, b: Cell) -> &mut Self {
        self.push(Code::MultiplySubtract, to, [a, b, to])
    }

    pub fn divide(&mut self, to: Cell, a: Cell, b: Cell) -> &mut Self {
        self.push(Code::Divide, to, [a, b, ZERO])
    }

    pub fn conjugate(&mut self, to: Cell, a: Cell) -> &mut Self {
        self.push(Code::Conjugate, to, [a, ZERO, ZERO])
    }

    pub fn root(&mut self, to: Cell, a: Cell) -> &mut Self {
        self.push(Code::Root, to, [a, ZERO, ZERO])
    }

    pub fn is_finite(&mut self, to: Cell, a: Cell) -> &mut Self {
        self.push(Code::Finite, to, [a, ZERO, ZERO])
    }

    /// Never true of a NaN.
    pub fn is_at_most(&mut self, to: Cell, a: Cell, b: Cell) -> &mut Self {
        self.push(Code::AtMost, to, [a, b, ZERO])
    }

    /// What `body` writes runs unless `condition` is zero.
    pub fn when(&mut self, condition: Cell, body: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        let skip = self.0.len();
        body(self.push(Code::Skip, 0, [condition, ZERO, ZERO]));
        self.0[skip][1] = (self.0.len() - skip - 1) as u32;
        self
    }
}
