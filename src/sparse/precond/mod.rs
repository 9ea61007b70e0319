//! Preconditioners that are computed from a sparse matrix.

pub(super) mod arrange;
mod elimination;
mod factor;
pub(super) mod incomplete;
pub(super) mod jacobi;
