//! Scalar programs on the host.

use num_complex::Complex64;

use super::{Reference, cast, cast_mut, exclusive, over, shared, times};
use crate::base::element::{Field, with_element};
use crate::op::{Arithmetic, CODE_BITS, Code, INSTRUCTION_WORDS, Instruction};

impl Reference for Arithmetic {
    fn run(&self) {
        with_element!(self.cells.ty, S in Field => run::<S>(self));
    }
}

fn run<S: Field>(op: &Arithmetic) {
    let (program, mut cells, span) = (shared(&op.program.memory), exclusive(&op.cells.memory), op.program.shape.span());
    let words = cast::<u32>(&program)[span.start as usize..span.end as usize].chunks(INSTRUCTION_WORDS as usize);
    let program = words.map(|words| [words[0] % (1 << CODE_BITS), words[0] >> CODE_BITS, words[1], words[2], words[3]]);
    execute(&mut cast_mut::<S>(&mut cells)[op.cells.shape.start as usize..], program);
}

pub(super) fn execute<S: Field>(cells: &mut [S], mut program: impl Iterator<Item = Instruction>) {
    use Code::*;
    let (is_complex, truth) = (S::TYPE.is_complex(), |holds: bool| Complex64::from(f64::from(holds)));
    while let Some([code, to, a, b, c]) = program.next() {
        let (to, [a, b, c]) = (to as usize, [a, b, c].map(|cell| cells[cell as usize].widen()));
        let codes = [MultiplyAdd, MultiplySubtract, Divide, Conjugate, Root, Finite, AtMost, Skip];
        cells[to] = S::narrow(match codes[code as usize] {
            MultiplyAdd => c + times(a, b, is_complex),
            MultiplySubtract => c - times(a, b, is_complex),
            Divide => over(a, b, is_complex),
            Conjugate => a.conj(),
            Root => a.re.sqrt().into(),
            Finite => truth(a.is_finite()),
            AtMost => truth(a.is_finite() && a.re <= b.re),
            Skip => {
                program.by_ref().take(if a == Complex64::ZERO { to } else { 0 }).for_each(drop);
                continue;
            }
        });
    }
}
