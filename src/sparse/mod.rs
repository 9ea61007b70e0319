//! Sparse matrices, their products, triangular solves and incomplete factorisations.

mod analysis;
mod csr;
mod elimination;
mod factor;
mod fallible;
mod host;
mod jacobi;
mod multiply;
mod operator;
mod passes;
mod pattern;
mod plan;
mod schedule;
mod self_test;
mod structure;
mod triangular;
mod verdict;

pub use csr::Csr;
pub use factor::{Ic0, Ilu0};
pub use host::{HostCsr, Index, IndexBase};
pub use jacobi::Jacobi;
pub use operator::Operator;
pub use pattern::Triangle;
pub use plan::{Diagonal, TriangularPlan};
pub use triangular::Triangular;
