//! The GEMM variants, and which of them fit a device.

use std::sync::Arc;

use super::adapter::{DOUBLES, Profile};
use crate::base::element::ElementType;
use crate::op::{Engine, GemmVariant, Program, Tiling};

/// Only for f64, whose 64 sums leave no registers for a second workgroup.
const DOUBLES_ONLY: Tiling = Tiling::registers("registers-128x128x8", [128, 128, 8], [8, 8], 1);

const OWN: &[Tiling] = &[
    DOUBLES_ONLY,
    Tiling::matrix("matrix8-64x64", [64, 64, 16], [32, 32, 8], 1, 4),
    Tiling::matrix("matrix16-16x128", [16, 128, 128], [16, 16, 16], 1, 1),
    Tiling::matrix("matrix16-64x64", [64, 64, 64], [32, 32, 16], 1, 4),
    Tiling::matrix("matrix16-128x128", [128, 128, 64], [64, 64, 16], 1, 2),
];

/// The kernel for a tiling, if it and the device have what the type needs.
fn program(tiling: Tiling, input: ElementType, profile: &Profile) -> Option<Program> {
    if tiling.engine != Engine::MatrixCores {
        let has_type = input.real() == ElementType::F32 || profile.features.contains(DOUBLES);
        let suits = tiling.name != DOUBLES_ONLY.name || input == ElementType::F64;
        return (has_type && suits && tiling.has_registers_for(input)).then(|| Program::plain(tiling, input));
    }
    let (tile, side, staged) = (tiling.tile, tiling.share.k, ElementType::F16);
    let threads = tiling.threads(profile.subgroup.filter(|_| profile.fragments.contains(&side))?);
    // The flattest tile has no room for the table, and little to store.
    let tabulates = tiling.share.m > side;
    let finished = tiling.shares() * side * side * input.compute().size();
    let shared_bytes = tiling.staged_bytes(staged.size()) + finished + if tabulates { tiling.table_bytes() } else { 0 };
    // Every invocation must have a piece of eight elements to stage. FP8 is decoded to f16 on the way.
    (threads * 8 <= tile.m.min(tile.n) * tile.k && (input == staged || input.is_fp8())).then(|| Program {
        threads,
        shared_bytes,
        tabulates,
        staged_as: Some(staged),
        ..Program::plain(tiling, input)
    })
}

pub(super) fn offered(profile: &Profile) -> Vec<Arc<GemmVariant>> {
    let limits = &profile.limits;
    let invocations = limits.max_compute_invocations_per_workgroup.min(limits.max_compute_workgroup_size_x).into();
    let fits = |program: &Program| {
        program.threads <= invocations && program.shared_bytes <= limits.max_compute_workgroup_storage_size.into()
    };
    let variant = |tiling: Tiling, input| {
        let program = program(tiling, input, profile).filter(fits)?;
        Some(Arc::new(GemmVariant::new(program, input, profile.model.rate(tiling.name, input))))
    };
    let tilings = Tiling::COMMON.iter().chain(OWN);
    tilings.flat_map(|&tiling| ElementType::ALL.iter().filter_map(move |&input| variant(tiling, input))).collect()
}
