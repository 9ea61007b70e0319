//! A launch's values as the words of its kernel's `Params`. The structs in it are those of hip_kernels/lib/common.hip.

use super::address;
use crate::op::{Launch, Operand, Value};

fn matrix(operand: Option<&Operand>, is_transposed: bool) -> [u64; 5] {
    operand.map_or([0; 5], |operand| {
        let shape = if is_transposed { operand.shape.transposed() } else { operand.shape };
        let [batch, row, col] = shape.axes().map(|axis| axis.stride as u64);
        let kind_and_conj = bytemuck::cast([operand.ty as u32, operand.conj.into()]);
        [address(&operand.memory, shape.start * operand.ty.size()), batch, row, col, kind_and_conj]
    })
}

/// The first two words are the grid, which is filled in for each slice.
pub(super) fn parameters(launch: &Launch) -> Vec<u64> {
    let mut words = Vec::with_capacity(96);
    words.extend([0; 2]);
    for parameter in &launch.parameters {
        match parameter.value {
            Value::Matrix { operand, is_transposed, .. } => words.extend(matrix(operand, is_transposed)),
            Value::Side(operand) => words.extend(matrix(operand, false)),
            Value::Factor(factor) => {
                words.extend(bytemuck::cast::<_, [u64; 2]>(factor.on_host().unwrap_or_default()));
                words.extend(matrix(factor.on_device(), false));
            }
            Value::Array { ref memory, .. } => {
                words.push(memory.as_ref().map_or(0, |(memory, bytes)| address(memory, bytes.start)))
            }
            Value::Pattern(bytes) => words.extend(bytemuck::cast::<_, [u64; 2]>(bytes)),
            Value::Size(size) => words.push(size),
            Value::Exponent(exponent) => words.push(i64::from(exponent) as u64),
        }
    }
    words
}
