//! Decoding block formats on the host.

use num_complex::Complex64;

use super::{cast, load, shared};
use crate::base::element::ElementType;
use crate::base::format::Code;
use crate::base::fp8::{F8E4M3, F8E5M2};
use crate::op::{Coded, Operand};

fn value(code: Code, bits: u8) -> f64 {
    match code {
        Code::E4M3 => bytemuck::cast::<_, F8E4M3>(bits).to_f32().into(),
        Code::E5M2 => bytemuck::cast::<_, F8E5M2>(bits).to_f32().into(),
        Code::E2M1 => {
            [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0][usize::from(bits & 7)] * if bits & 8 == 0 { 1.0 } else { -1.0 }
        }
        Code::Int8 => bits.cast_signed().into(),
        Code::Uint4 => (bits & 15).into(),
    }
}

/// A part's elements, row by row. An integer stands for itself.
fn numbers(part: &Operand) -> Vec<f64> {
    fn each<T: bytemuck::Pod + Into<f64>>(part: &Operand) -> Vec<f64> {
        let block = shared(&part.memory);
        part.shape.positions().map(|at| cast::<T>(&block)[at as usize].into()).collect()
    }
    match part.ty {
        ElementType::U8 => each::<u8>(part),
        ElementType::I8 => each::<i8>(part),
        ElementType::I32 => each::<i32>(part),
        _ => load(part).into_iter().map(|value| value.re).collect(),
    }
}

/// The elements of one entry, row by row, as codes less their zero points, and as the scales that go with them.
fn terms(coded: &Coded) -> Vec<(f64, f64)> {
    let Coded { format, codes, first_row, cols, .. } = coded;
    let by_position = |col| format.width.map_or(0, |width| col / width);
    let groups: Vec<u64> = match &coded.groups {
        Some(groups) => numbers(&groups.columns(cols.clone())).into_iter().map(|group| group as u64).collect(),
        None => cols.clone().map(by_position).collect(),
    };
    let used = groups.iter().copied().min().unwrap_or(0)..groups.iter().max().map_or(0, |last| last + 1);
    let whole = coded.tensor_scale.as_ref().map_or(1.0, |scale| numbers(scale)[0]);
    let scale = |stored: f64| match format.has_exponents() {
        true if stored == 255.0 => f64::NAN,
        true => whole * libm::ldexp(1.0, stored as i32 - 127),
        false => whole * stored,
    };
    let scales = Vec::from_iter(numbers(&coded.scales.columns(used.clone())).into_iter().map(scale));
    let zero_points = coded.zero_points.as_ref().map(|part| numbers(&part.columns(used.clone())));
    let (usual_zero, bits) = (if format.code == Code::Uint4 { 8.0 } else { 0.0 }, format.code.bits());
    let values: [f64; 256] = std::array::from_fn(|byte| value(format.code, byte as u8));

    let (block, mut terms) = (shared(&codes.memory), Vec::with_capacity(codes.shape.rows.len as usize * groups.len()));
    for row in 0..codes.shape.rows.len {
        let bytes = &cast::<u8>(&block)[codes.shape.at(0, row, 0) as usize..];
        let first = (first_row + row) / format.height * (used.end - used.start);
        terms.extend(cols.clone().zip(&groups).map(|(col, group)| {
            let (code, at) =
                (bytes[(col * bits / 8) as usize] >> (col * bits % 8), (first + group - used.start) as usize);
            (values[usize::from(code)] - zero_points.as_ref().map_or(usual_zero, |all| all[at]), scales[at])
        }));
    }
    terms
}

/// The elements of one entry, row by row. Neither they nor their products can leave the range of f64.
pub(super) fn decode(coded: &Coded) -> Vec<Complex64> {
    terms(coded).into_iter().map(|(value, scale)| (value * scale).into()).collect()
}
