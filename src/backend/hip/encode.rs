//! A launch's arguments as the words of its kernel's `Params`.

use super::address;
use crate::backend::gpu::launch::{Argument, Launch};
use crate::op::{Factor, Operand};

fn matrix(operand: Option<&Operand>) -> [u64; 5] {
    operand.map_or([0; 5], |operand| {
        let [batch, row, col] = operand.shape.axes().map(|axis| axis.stride as u64);
        let kind_and_conj = bytemuck::cast([operand.ty as u32, operand.conj.into()]);
        [address(&operand.memory, operand.shape.start * operand.ty.size()), batch, row, col, kind_and_conj]
    })
}

/// The first two words are the grid, which is filled in for each slice.
pub(super) fn parameters(launch: &Launch) -> Vec<u64> {
    let mut parameters = Vec::with_capacity(96);
    parameters.extend([0; 2]);
    for argument in &launch.arguments {
        match *argument {
            Argument::Matrix(_, ref operand, _) => parameters.extend(matrix(operand.as_ref())),
            Argument::Side(operand) => parameters.extend(matrix(operand)),
            Argument::Factor(factor) => {
                parameters.extend(if let Factor::Host(value) = factor { bytemuck::cast(*value) } else { [0u64; 2] });
                parameters.extend(matrix(factor.on_device()));
            }
            Argument::Array { memory, ref bytes, .. } => parameters.push(address(memory, bytes.start)),
            Argument::Pattern(bytes) => parameters.extend(bytemuck::cast::<_, [u64; 2]>(bytes)),
            Argument::Size(_, size) => parameters.push(size),
        }
    }
    parameters
}
