//! Sparse matrices and their products, the triangular solves on them, and the preconditioners on both.

mod amg;
mod matrix;
mod precond;
pub(crate) mod spans;
mod triangle;
mod trsm;
pub(crate) mod words;

pub use amg::*;
pub use matrix::*;
pub use precond::*;
pub use trsm::plan::TriangularPlan;
pub use trsm::substitution::Diagonal;
pub use trsm::triangular::Triangular;
