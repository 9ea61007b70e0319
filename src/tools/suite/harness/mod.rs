//! What a case is, how it runs, and how a few cases are chosen to stand for all.

mod case;
mod coverage;
pub(crate) mod meter;
pub(super) mod pairwise;
#[cfg(not(target_family = "wasm"))]
mod threads;
mod trial;

pub use case::{Case, Level, thinned};
pub use coverage::Coverage;
#[cfg(not(target_family = "wasm"))]
pub(super) use threads::side_by_side;
pub(super) use trial::{Trial, no_kernel_is_barred};
