//! Preconditioners that are computed from a sparse matrix.

mod elimination;
pub(super) mod factor;
pub(super) mod jacobi;
