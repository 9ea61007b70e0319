//! Preconditioners that are computed from a sparse matrix.

pub(super) mod arrange;
mod elimination;
mod factor;
mod ilut;
pub(super) mod incomplete;
pub(super) mod jacobi;

pub use arrange::RowOrder;
pub use ilut::{Ilut, IlutOptions};
pub use incomplete::{FactorOptions, Ic0, Ilu0};
pub use jacobi::Jacobi;
