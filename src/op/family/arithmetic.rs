//! Scalar arithmetic that stays on the device. A solver's recurrences are programs, so no solver needs a kernel of its
//! own. Short ones go ahead of an [`Update`](super::Update), and this kernel runs the others.

use super::{Family, if_compute_type};
use crate::base::element::ElementType;
#[cfg(test)]
use crate::op::audit::{Audit, ReadWords, Work};
use crate::op::capabilities::Capabilities;
use crate::op::cost::{Cost, Grid, STEP_COST};
use crate::op::description::{Constant, Description, constants};
use crate::op::memory::Operand;
use crate::op::parameters::Access::{Read, Write};
use crate::op::parameters::{Item, Parameters};

/// A code, and the cells `to`, `a`, `b` and `c`.
pub(crate) type Instruction = [u32; 5];

/// In memory, an instruction is `code + (to << CODE_BITS)`, then `a`, `b` and `c`.
pub(crate) const INSTRUCTION_WORDS: u64 = 4;
pub(crate) const CODE_BITS: u32 = 3;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Code {
    /// `to = c + a b`
    MultiplyAdd,
    /// `to = c - a b`
    MultiplySubtract,
    /// `to = a / b`
    Divide,
    Conjugate,
    /// The root of a's real part.
    Root,
    /// 1 if a is finite, else 0.
    Finite,
    /// 1 if a is finite and its real part is at most b's, else 0.
    AtMost,
    /// If a is zero, passes over the next `to` instructions.
    Skip,
}

pub(super) const CODES: &[Constant] = constants![
    MULTIPLY_ADD = Code::MultiplyAdd,
    MULTIPLY_SUBTRACT = Code::MultiplySubtract,
    DIVIDE = Code::Divide,
    CONJUGATE = Code::Conjugate,
    ROOT = Code::Root,
    FINITE = Code::Finite,
    SKIP = Code::Skip,
];

/// Runs at most [`MAX_TRIPS`](crate::op::MAX_TRIPS) instructions in order, on a dense vector of cells.
#[derive(Clone, Debug)]
pub(crate) struct Arithmetic {
    pub cells: Operand,
    pub program: Operand,
}

impl Arithmetic {
    fn instructions(&self) -> u64 {
        self.program.shape.rows.len / INSTRUCTION_WORDS
    }
}

impl Family for Arithmetic {
    type Form = ElementType;

    fn forms(input: ElementType, _: &Capabilities) -> Vec<Self::Form> {
        if_compute_type(input)
    }

    fn describe(&ty: &ElementType) -> Description {
        Description::new("arithmetic", ty)
            .after(&["lib/field", "lib/instruction"])
            .naming(CODES)
            .naming(constants![CODE_BITS])
    }

    fn parameters(_: &ElementType, p: &mut Parameters<Self>) {
        p.matrix("cells", Write, Item::Number, |op| &op.cells).called("the scalars");
        // Programs that share a buffer then share a binding, which is slow to make.
        p.array("program", Read, Item::Vector, |op| &op.program.memory).called("the program");
        p.size("first", |op| op.program.shape.start / INSTRUCTION_WORDS).called("the program's start");
        p.size("len", Self::instructions).called("the program's length");
    }

    fn form(&self) -> ElementType {
        self.cells.ty
    }

    fn grid(&self) -> Grid {
        Grid { groups: 1, cost: Cost::of(self.instructions() * STEP_COST) }
    }
}

#[cfg(test)]
impl Audit for Arithmetic {
    const LOOPS: &[(&str, usize)] = &[("arithmetic", 1)];

    fn trips(&self, _: ReadWords) -> u64 {
        self.instructions()
    }

    fn work(&self) -> Work {
        Work::Chain(self.instructions().max(1))
    }
}
