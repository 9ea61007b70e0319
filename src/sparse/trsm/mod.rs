//! Solves with one triangle of a sparse matrix.

pub(super) mod analysis;
mod passes;
pub(super) mod plan;
mod self_test;
pub(super) mod substitution;
pub(super) mod triangular;
pub(super) mod verdict;
