//! The GEMM variants, and which of them fit a device.

mod coded;
mod matrix;
mod registers;
#[cfg(all(test, feature = "cli"))]
mod stand_in;

use std::sync::Arc;

pub(super) use self::matrix::fragment_of;
use super::adapter::Profile;
use crate::base::element::ElementType;
use crate::op::{Engine, GemmVariant, Program};

fn fits(program: &Program, profile: &Profile) -> bool {
    let limits = &profile.limits;
    let invocations = limits.max_compute_invocations_per_workgroup.min(limits.max_compute_workgroup_size_x).into();
    program.threads <= invocations && program.shared_bytes <= limits.max_compute_workgroup_storage_size.into()
}

fn rated(program: Program, input: ElementType, profile: &Profile) -> GemmVariant {
    let rate = profile.model.rate(program.tiling.name, input);
    GemmVariant::new(program, input, rate)
}

pub(super) fn offered(profile: &Profile) -> Vec<Arc<GemmVariant>> {
    let of_type = |&input| registers::variants(input, profile).into_iter().chain(matrix::variants(input, profile));
    let mut variants =
        Vec::from_iter(ElementType::ALL.iter().flat_map(of_type).chain(coded::variants(profile)).map(Arc::new));
    variants.retain(|variant| variant.engine == Engine::Baseline || !profile.compiles_slowly());
    variants.sort_by_key(|variant| (variant.engine as u8, variant.tile[0] * variant.tile[1]));
    variants
}
