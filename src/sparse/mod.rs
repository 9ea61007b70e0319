//! Sparse matrices and triangular solves.

mod csr;
mod host;
mod passes;
mod plan;
mod schedule;
mod triangular;

pub use csr::Csr;
pub use host::{HostCsr, Index, IndexBase};
pub use plan::TriangularPlan;
pub use schedule::{Diagonal, Triangle};
pub use triangular::Triangular;
