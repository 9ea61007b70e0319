//! Solves with one triangle of a sparse matrix.

pub(super) mod analysis;
pub(super) mod levels;
mod passes;
pub(super) mod plan;
pub(super) mod schedule;
mod self_test;
pub(super) mod substitution;
pub(super) mod triangular;
pub(super) mod verdict;
