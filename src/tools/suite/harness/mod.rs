//! What a case is, how it runs, and how a few cases are chosen to stand for all.

mod case;
mod coverage;
pub(super) mod pairwise;
mod trial;

pub use case::{Case, Level, thinned};
pub use coverage::Coverage;
pub(super) use trial::{Trial, no_kernel_is_barred};
