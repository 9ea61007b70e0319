//! Scalar programs on the host.

use num_complex::Complex64;

use super::{Reference, cast, cast_mut, exclusive, over, shared, times};
use crate::base::element::{Field, with_element};
use crate::op::{Arithmetic, CODE_BITS, Code, INSTRUCTION_WORDS};

impl Reference for Arithmetic {
    fn run(&self) {
        with_element!(self.cells.ty, S in Field => run::<S>(self));
    }
}

fn run<S: Field>(op: &Arithmetic) {
    use Code::*;
    let (program, mut cells) = (shared(&op.program.memory), exclusive(&op.cells.memory));
    let cells = &mut cast_mut::<S>(&mut cells)[op.cells.shape.start as usize..];
    let span = op.program.shape.span();
    let mut program = cast::<u32>(&program)[span.start as usize..span.end as usize].chunks(INSTRUCTION_WORDS as usize);
    let (is_complex, truth) = (S::TYPE.is_complex(), |holds: bool| Complex64::from(f64::from(holds)));
    while let Some(words) = program.next() {
        let to = (words[0] >> CODE_BITS) as usize;
        let [a, b, c] = [1, 2, 3].map(|i| cells[words[i] as usize].widen());
        let codes = [MultiplyAdd, MultiplySubtract, Divide, Conjugate, Root, Finite, AtMost, Skip];
        cells[to] = S::narrow(match codes[words[0] as usize % codes.len()] {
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
