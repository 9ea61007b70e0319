//! Gives a kernel the cooperative matrices that WGSL cannot declare.
//!
//! Its source declares cubes as placeholders, and does its index arithmetic for the true shape. For bf16 and int8 it declares
//! f16, and uses that type only to carry 16 bits.

use naga::valid::ModuleInfo;
use naga::{Expression, Literal, Scalar};
use spirv::{Capability, CooperativeMatrixOperands, CooperativeMatrixUse, FPEncoding, Op};

use super::Refusal;
use super::words::{Instruction, Module};
use crate::backend::wgpu::adapter::Fragment;

/// Matrices bring Vulkan's memory model, under which atomics need a capability that naga leaves out. wgpu enables its
/// feature together with the matrices.
pub(super) fn complete_memory_model(module: &mut Module) {
    if module.instructions.contains(&Instruction::new(Op::Capability, [Capability::VulkanMemoryModel as u32])) {
        module.require(Capability::VulkanMemoryModelDeviceScope);
    }
}

/// Sizes each matrix by its use.
pub(super) fn reshape(module: &mut Module, Fragment { m, n, k, .. }: Fragment) -> Result<(), Refusal> {
    let first = module.position(Op::TypeCooperativeMatrixKHR)?;
    // The placeholders' constants may serve the kernel's arithmetic too, so the sides get their own.
    let ids = [(); 3].map(|()| module.new_id());
    let (integer, _) = module.constant(module.instructions[first].operands[3]).ok_or("a side is not a constant")?;
    for at in first..module.instructions.len() {
        let Instruction { op: Op::TypeCooperativeMatrixKHR, operands } = &module.instructions[at] else { continue };
        let [m, n, k] = ids;
        let sides = match module.constant(operands[5]).and_then(|(_, value)| CooperativeMatrixUse::from_u32(value)) {
            Some(CooperativeMatrixUse::MatrixAKHR) => [m, k],
            Some(CooperativeMatrixUse::MatrixBKHR) => [k, n],
            Some(CooperativeMatrixUse::MatrixAccumulatorKHR) => [m, n],
            None => return Err("a matrix has no known use".into()),
        };
        module.instructions[at].operands[3..5].copy_from_slice(&sides);
    }
    let constant = |(id, side): (u32, u64)| Instruction::new(Op::Constant, [integer, id, side as u32]);
    module.instructions.splice(first..first, ids.into_iter().zip([m, n, k]).map(constant));
    Ok(())
}

/// Turns the one 16-bit float type into bf16. The source must have passed [`check_carrier`].
pub(super) fn encode_as_bf16(module: &mut Module) -> Result<(), Refusal> {
    let half = module.instructions.iter_mut().find(|it| it.op == Op::TypeFloat && it.operands[1..] == [16]);
    half.ok_or("it has no 16-bit floats")?.operands.push(FPEncoding::BFloat16KHR as u32);
    module.require(Capability::BFloat16TypeKHR);
    module.require(Capability::BFloat16CooperativeMatrixKHR);
    module.extend("SPV_KHR_bfloat16");
    Ok(())
}

/// Makes the inputs' matrices signed bytes, and the sums i32. Their bits still move through arrays of f16 and f32.
pub(super) fn encode_as_integers(module: &mut Module) -> Result<(), Refusal> {
    let signed = module.instructions.iter().position(|it| it.op == Op::TypeInt && it.operands[1..] == [32, 1]);
    let signed = module.instructions.remove(signed.ok_or("it has no i32")?);
    let (word, byte) = (signed.operands[0], module.new_id());
    let first = module.position(Op::TypeCooperativeMatrixKHR)?.min(module.position(Op::TypeVoid)?);
    module.instructions.splice(first..first, [signed, Instruction::new(Op::TypeInt, [byte, 8, 1])]);
    let half = module.instructions.iter().find(|it| it.op == Op::TypeFloat && it.operands[1..] == [16]);
    let half = half.ok_or("it has no 16-bit floats")?.operands[0];
    let all_signed = CooperativeMatrixOperands::all() - CooperativeMatrixOperands::SATURATING_ACCUMULATION_KHR;
    for Instruction { op, operands } in &mut module.instructions {
        match op {
            Op::TypeCooperativeMatrixKHR => operands[1] = if operands[1] == half { byte } else { word },
            Op::CooperativeMatrixMulAddKHR => operands.push(all_signed.bits()),
            _ => {}
        }
    }
    module.require(Capability::Int8);
    Ok(())
}

/// Turns each difference of two matrices into the product of their elements, which WGSL cannot write.
pub(super) fn multiply_for_subtract(module: &mut Module) {
    let matrices = module.instructions.iter().filter(|it| it.op == Op::TypeCooperativeMatrixKHR);
    let matrices = Vec::from_iter(matrices.map(|it| it.operands[0]));
    let differences =
        module.instructions.iter_mut().filter(|it| it.op == Op::FSub && matrices.contains(&it.operands[0]));
    differences.for_each(|it| it.op = Op::FMul);
}

/// Refuses a source that takes an f16 for a number. SPIR-V has no arithmetic on bf16, and a constant or a conversion
/// would change its meaning.
pub(super) fn check_carrier(module: &naga::Module, info: &ModuleInfo) -> Result<(), Refusal> {
    let refuse = |expression: &Expression| Err(format!("f16 only carries bf16, but it has {expression:?}").into());
    // Zero has the same bits in both.
    let is_number = |it: &Expression| matches!(it, Expression::Literal(Literal::F16(value)) if value.to_bits() != 0);
    if let Some((_, constant)) = module.global_expressions.iter().find(|(_, it)| is_number(it)) {
        return refuse(constant);
    }
    let helpers = module.functions.iter().map(|(handle, function)| (function, &info[handle]));
    let entries = module.entry_points.iter().enumerate().map(|(i, entry)| (&entry.function, info.get_entry_point(i)));
    for (function, info) in helpers.chain(entries) {
        let carries =
            |it: naga::Handle<Expression>| info[it].ty.inner_with(&module.types).scalar() == Some(Scalar::F16);
        for (result, expression) in function.expressions.iter() {
            let computes = match *expression {
                Expression::Literal(_) => is_number(expression),
                Expression::Constant(_)
                | Expression::ZeroValue(_)
                | Expression::Compose { .. }
                | Expression::Splat { .. }
                | Expression::Swizzle { .. }
                | Expression::Access { .. }
                | Expression::AccessIndex { .. }
                | Expression::Select { .. }
                | Expression::Load { .. }
                | Expression::FunctionArgument(_)
                | Expression::CallResult(_)
                | Expression::Bitcast { .. }
                | Expression::CooperativeLoad { .. } => false,
                // These can take an f16 and give something else.
                Expression::As { expr: input, .. }
                | Expression::Binary { left: input, .. }
                | Expression::Math { arg: input, .. }
                | Expression::Relational { argument: input, .. } => carries(input) || carries(result),
                _ => carries(result),
            };
            if computes {
                return refuse(expression);
            }
        }
    }
    Ok(())
}
