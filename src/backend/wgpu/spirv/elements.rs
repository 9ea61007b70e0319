//! Lets a kernel reach the elements that an invocation holds of a cooperative matrix, which SPIR-V can and WGSL cannot.
//!
//! Its source has three functions as placeholders, whose first parameter points to a matrix. With no other parameter,
//! one counts the elements. With an index one reads an element, and with an index and a value one writes it.

use spirv::{LoopControl, Op, StorageClass};

use super::Refusal;
use super::words::{Instruction, Module};

/// The body of the placeholder with this result type and these parameters, given the matrix's type and that of a pointer
/// to an element.
fn body(module: &mut Module, result: u32, parameters: &[u32], [matrix, scalar, pointer]: [u32; 3]) -> Vec<Instruction> {
    let [label, place, value] = [(); 3].map(|()| module.new_id());
    let find = |of, index| Instruction::new(Op::AccessChain, [pointer, place, of, index]);
    let (mut body, give) = (vec![Instruction::new(Op::Label, [label])], Instruction::new(Op::ReturnValue, [value]));
    match *parameters {
        [of, index, new] => {
            body.extend([find(of, index), Instruction::new(Op::Store, [place, new]), Instruction::new(Op::Return, [])]);
        }
        [of, index] => body.extend([find(of, index), Instruction::new(Op::Load, [scalar, value, place]), give]),
        _ => body.extend([Instruction::new(Op::CooperativeMatrixLengthKHR, [result, value, matrix]), give]),
    }
    body
}

/// The matrix that this type points to, and that matrix's scalar.
fn pointee(module: &Module, ty: u32) -> Option<[u32; 2]> {
    let declared = |op, id| module.instructions.iter().find(|it| it.op == op && it.operands[0] == id);
    let matrix = &declared(Op::TypeCooperativeMatrixKHR, declared(Op::TypePointer, ty)?.operands[2])?.operands;
    Some([matrix[0], matrix[1]])
}

/// Gives the placeholders their bodies. Elements live in registers, which cannot be indexed, so the loops of the functions
/// that call those are unrolled.
pub(super) fn open(module: &mut Module) -> Result<(), Refusal> {
    let (first, pointer) = (module.position(Op::Function)?, module.new_id());
    let mut functions = Vec::new();
    for instruction in module.instructions.split_off(first) {
        functions.extend((instruction.op == Op::Function).then(Vec::new));
        functions.last_mut().expect("the first instruction opens one").push(instruction);
    }
    let (mut placeholders, mut element) = (Vec::new(), None);
    for function in &mut functions {
        let parameters = Vec::from_iter(function[1..].iter().take_while(|it| it.op == Op::FunctionParameter));
        let Some([matrix, scalar]) = parameters.first().and_then(|it| pointee(module, it.operands[0])) else {
            if function.iter().any(|it| it.op == Op::FunctionCall && placeholders.contains(&it.operands[2])) {
                let loops = function.iter_mut().filter(|it| it.op == Op::LoopMerge);
                loops.for_each(|it| it.operands[2] = LoopControl::UNROLL.bits());
            }
            continue;
        };
        let parameters = Vec::from_iter(parameters.iter().map(|it| it.operands[1]));
        let body = body(module, function[0].operands[0], &parameters, [matrix, scalar, pointer]);
        function.splice(1 + parameters.len()..function.len() - 1, body);
        placeholders.push(function[0].operands[1]);
        element = Some(scalar);
    }
    let scalar = element.ok_or("no function takes a pointer to a matrix")?;
    module.instructions.push(Instruction::new(Op::TypePointer, [pointer, StorageClass::Function as u32, scalar]));
    module.instructions.extend(functions.into_iter().flatten());
    Ok(())
}
