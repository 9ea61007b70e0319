//! The GEMM variants, and which of them fit a device.

use serde::Serialize;

use super::adapter::Profile;
use crate::backend::{Engine, GROUP, GemmVariant};
use crate::element::ElementType;

#[derive(Clone, Copy, Debug, Serialize)]
pub(super) struct Extent {
    pub m: u64,
    pub n: u64,
    pub k: u64,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Tiling {
    pub name: &'static str,
    pub engine: Engine,
    /// A workgroup's part of the product.
    pub tile: Extent,
    /// An invocation's part of the tile, or a subgroup's on matrix cores, and the depth of one instruction.
    pub share: Extent,
    occupancy: u64,
    speed: f64,
}

const fn extent([m, n, k]: [u64; 3]) -> Extent {
    Extent { m, n, k }
}

const fn tiling(
    name: &'static str,
    engine: Engine,
    tile: [u64; 3],
    share: [u64; 3],
    occupancy: u64,
    speed: f64,
) -> Tiling {
    Tiling { name, engine, tile: extent(tile), share: extent(share), occupancy, speed }
}

/// Speeds were measured on an H200 at 4096³. The baseline's and the 8x8 matrices' are estimates.
pub(super) const TILINGS: &[Tiling] = &[
    tiling("direct", Engine::Baseline, [1, 1, 8], [1, 1, 1], 8, 0.08),
    tiling("registers-32x32", Engine::Registers, [32, 32, 16], [4, 4, 1], 12, 0.59),
    tiling("registers-64x64", Engine::Registers, [64, 64, 8], [8, 8, 1], 6, 0.87),
    tiling("registers-128x128", Engine::Registers, [128, 128, 16], [8, 8, 1], 2, 1.0),
    tiling("matrix8-64x64", Engine::MatrixCores, [64, 64, 16], [32, 32, 8], 4, 1.5),
    tiling("matrix16-64x64", Engine::MatrixCores, [64, 64, 64], [32, 32, 16], 4, 3.5),
    tiling("matrix16-128x128", Engine::MatrixCores, [128, 128, 64], [64, 64, 16], 2, 4.7),
];

impl Tiling {
    pub fn named(name: &str) -> &'static Self {
        TILINGS.iter().find(|tiling| tiling.name == name).expect("variants come from this table")
    }

    /// The invocations and bytes of shared memory in a workgroup, if the device has the features.
    /// They follow the declarations in the shaders, at the larger of the two ways to stage an input.
    pub fn needs(&self, profile: &Profile) -> Option<(u64, u64)> {
        let Self { tile, share, .. } = self;
        let shares = (tile.m / share.m) * (tile.n / share.n);
        match self.engine {
            Engine::Baseline => Some((GROUP, 0)),
            Engine::Registers => Some((shares, 2 * tile.k * (tile.m + tile.n + 8) * 4)),
            Engine::MatrixCores => {
                let subgroup = profile.subgroup.filter(|_| profile.fragments.contains(&share.k))?;
                let staged = |side: u64| (side * tile.k + 8 * side.max(tile.k)) * 2;
                // Every invocation must have a piece of eight halves to stage.
                (shares * subgroup * 8 <= tile.m.min(tile.n) * tile.k)
                    .then_some((shares * subgroup, staged(tile.m) + staged(tile.n) + shares * share.k * share.k * 4))
            }
        }
    }
}

pub(super) fn offered(profile: &Profile) -> Vec<GemmVariant> {
    let limits = &profile.limits;
    let invocations = limits.max_compute_invocations_per_workgroup.min(limits.max_compute_workgroup_size_x).into();
    let fits = |tiling: &&Tiling| {
        tiling.needs(profile).is_some_and(|(threads, shared)| {
            threads <= invocations && shared <= limits.max_compute_workgroup_storage_size.into()
        })
    };
    let variant = |tiling: &Tiling| GemmVariant {
        name: tiling.name,
        engine: tiling.engine,
        inputs: if tiling.engine == Engine::MatrixCores { &[ElementType::F16] } else { ElementType::ALL },
        tile: [tiling.tile.m, tiling.tile.n, tiling.tile.k],
        occupancy: tiling.occupancy,
        speed: tiling.speed,
    };
    TILINGS.iter().filter(fits).map(variant).collect()
}
