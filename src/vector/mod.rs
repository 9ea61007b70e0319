//! Routines on vectors and batches of vectors.

mod dot;
mod elementwise;
mod pointwise;
mod quantize;
mod reduce;

pub(crate) use elementwise::elementwise;
pub use quantize::{Granularity, Quantizable};
