//! Sparse matrices and their products, the triangular solves on them, and the preconditioners on both.

mod matrix;
mod precond;
mod triangle;
mod trsm;
pub(crate) mod words;

pub use matrix::csr::Csr;
pub use matrix::host::{HostCsr, Index, IndexBase};
pub use matrix::operator::Operator;
pub use matrix::pattern::Triangle;
pub use matrix::transposed::Transposed;
pub use precond::arrange::RowOrder;
pub use precond::incomplete::{FactorOptions, Ic0, Ilu0};
pub use precond::jacobi::Jacobi;
pub use trsm::plan::TriangularPlan;
pub use trsm::substitution::Diagonal;
pub use trsm::triangular::Triangular;
