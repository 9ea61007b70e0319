//! Routines on vectors and batches of vectors.

mod cast;
mod dot;
mod elementwise;
mod pointwise;
mod quantize;
mod reduce;
mod self_test;

pub(crate) use elementwise::{check_sizes, elementwise};
pub use quantize::{Granularity, Quantizable};
