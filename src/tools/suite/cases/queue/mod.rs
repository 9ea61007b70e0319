//! What a queue promises whatever runs on it.

mod lifetimes;
mod order;
mod polling;
mod recording;
#[cfg(not(target_family = "wasm"))]
mod threads;

use crate::tools::suite::harness::Case;

pub(super) fn cases() -> Vec<Case> {
    [
        order::cases(),
        polling::cases(),
        lifetimes::cases(),
        recording::cases(),
        #[cfg(not(target_family = "wasm"))]
        threads::cases(),
    ]
    .concat()
}
