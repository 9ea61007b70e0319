//! The variants that multiply with plain instructions.

use super::{fits, rated};
use crate::backend::wgpu::adapter::{DOUBLES, Profile};
use crate::base::element::ElementType;
use crate::op::{GemmVariant, Program, Tiling};

/// Only for f64, whose 64 sums leave no registers for a second workgroup.
const DOUBLES_ONLY: Tiling = Tiling::registers("registers-128x128x8", [128, 128, 8], [8, 8], 1);

pub(super) fn variants(input: ElementType, profile: &Profile) -> Vec<GemmVariant> {
    if input.real() != ElementType::F32 && !profile.features.contains(DOUBLES) {
        return Vec::new();
    }
    let tilings = Tiling::COMMON.into_iter().chain((input == ElementType::F64).then_some(DOUBLES_ONLY));
    let programs = tilings.filter(|tiling| tiling.has_registers_for(input)).map(|tiling| Program::plain(tiling, input));
    programs.filter(|program| fits(program, profile)).map(|program| rated(program, input, profile)).collect()
}
