//! The cases: a folder for each kind of routine, and beside them those that take in several kinds.

mod arbitrary;
#[cfg(target_family = "wasm")]
mod browser;
mod defaults;
mod formats;
mod gemm;
mod krylov;
mod large;
mod long_sums;
mod multigrid;
mod primitives;
mod queue;
mod range;
mod refusals;
mod sliced;
mod sparse;
mod two_axes;
mod vector;

use crate::tools::suite::harness::{Case, Level};

/// Every case up to `level`.
pub fn cases(level: Level) -> Vec<Case> {
    let mut all = [
        queue::cases(),
        refusals::cases(),
        #[cfg(target_family = "wasm")]
        browser::cases(),
        gemm::cases(),
        formats::cases(),
        vector::cases(),
        primitives::cases(),
        range::cases(),
        long_sums::cases(),
        two_axes::cases(),
        defaults::cases(),
        large::cases(),
        sparse::cases(),
        krylov::cases(),
        multigrid::cases(),
        arbitrary::cases(),
    ]
    .concat();
    all.extend(sliced::cases(all.clone().into_iter()));
    all.retain(|case| case.level() <= level);
    all
}
