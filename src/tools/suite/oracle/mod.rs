//! Judges results in f64, sharing no code with any backend.
//!
//! Each judge returns the worst error that it saw, as a fraction of the error allowed.

mod bounds;
mod dense;
pub(crate) mod epilogue;
pub(crate) mod formats;
pub(crate) mod primitives;
mod sparse;
mod system;

pub use bounds::Sums;
pub(crate) use bounds::rounding;
pub use dense::{Fusion, Reference, judge_dots};
pub use sparse::{System, Transform, judge_factors, judge_product, precise_residual, relative_residual};
pub use system::Dense;
