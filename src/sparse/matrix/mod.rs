//! Sparse matrices on the host and on the device, and their products with dense vectors.

pub(super) mod csr;
mod entries;
pub(super) mod fallible;
pub(super) mod host;
mod multiply;
pub(super) mod operator;
pub(super) mod pattern;
pub(super) mod rearrange;
mod sort;
pub(super) mod structure;
pub(super) mod transposed;

pub use csr::{Csr, CsrParts, CsrPartsMut};
pub use host::{HostCsr, Index, IndexBase};
pub use operator::{Operator, OperatorFn, operator_fn};
pub use pattern::Triangle;
pub use transposed::Transposed;
