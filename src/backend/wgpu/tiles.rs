//! The GEMM variants, and which of them fit a device.

use super::adapter::{DOUBLES, Profile};
use crate::backend::gpu::tiling::Tiling;
use crate::base::element::ElementType;
use crate::op::{Engine, GemmVariant};

/// Only for f64, whose 64 sums leave no registers for a second workgroup.
const DOUBLES_ONLY: Tiling = Tiling::registers("registers-128x128x8", [128, 128, 8], [8, 8], 1);

const OWN: &[Tiling] = &[
    DOUBLES_ONLY,
    Tiling::matrix("matrix8-64x64", [64, 64, 16], [32, 32, 8], 1, 4),
    Tiling::matrix("matrix16-16x128", [16, 128, 128], [16, 16, 16], 1, 1),
    Tiling::matrix("matrix16-64x64", [64, 64, 64], [32, 32, 16], 1, 4),
    Tiling::matrix("matrix16-128x128", [128, 128, 64], [64, 64, 16], 1, 2),
];

pub(super) fn all() -> impl Iterator<Item = &'static Tiling> {
    Tiling::COMMON.iter().chain(OWN)
}

pub(super) fn named(name: &str) -> &'static Tiling {
    all().find(|tiling| tiling.name == name).expect("variants come from this table")
}

/// The invocations and bytes of shared memory in a workgroup, if the device and the kernel have what the type needs.
pub(super) fn needs(tiling: &Tiling, input: ElementType, profile: &Profile) -> Option<(u64, u64)> {
    if tiling.engine != Engine::MatrixCores {
        let has_type = input.real() == ElementType::F32 || profile.features.contains(DOUBLES);
        let suits = tiling.name != DOUBLES_ONLY.name || input == ElementType::F64;
        return (has_type && suits && tiling.has_registers_for(input))
            .then(|| (tiling.threads(1), tiling.staged_bytes(input.compute().size())));
    }
    let (tile, side) = (tiling.tile, tiling.share.k);
    let threads = tiling.threads(profile.subgroup.filter(|_| profile.fragments.contains(&side))?);
    let table = if tiling.share.m > side { tiling.table_bytes() } else { 0 };
    // Every invocation must have a piece of eight elements to stage. FP8 is decoded to f16 on the way.
    (threads * 8 <= tile.m.min(tile.n) * tile.k && (input == ElementType::F16 || input.is_fp8()))
        .then(|| (threads, tiling.staged_bytes(2) + tiling.shares() * side * side * 4 + table))
}

pub(super) fn offered(profile: &Profile) -> Vec<GemmVariant> {
    let limits = &profile.limits;
    let invocations = limits.max_compute_invocations_per_workgroup.min(limits.max_compute_workgroup_size_x).into();
    let fits =
        |(threads, shared)| threads <= invocations && shared <= u64::from(limits.max_compute_workgroup_storage_size);
    let pairs = all().flat_map(|tiling| ElementType::ALL.iter().map(move |&input| (tiling, input)));
    pairs
        .filter(|&(tiling, input)| needs(tiling, input, profile).is_some_and(fits))
        .map(|(tiling, input)| tiling.variant(input, &profile.model))
        .collect()
}
