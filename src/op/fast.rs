//! The kernels that have a plainer one behind them.

use std::fmt;

use super::family::DotKernel;
use super::form::GemmKernel;
use crate::base::element::ElementType;

/// A compiled kernel that must pass a self-test before use.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum FastKernel {
    Gemm(GemmKernel),
    Dot(DotKernel),
    /// Not a kernel, but the driver's way to launch many. A list of launches stands behind it.
    Graph,
    WaitingSolve(ElementType),
}

impl fmt::Display for FastKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Gemm(GemmKernel { variant, a, b, .. }) if a.ty != b.ty || variant.pairs().is_some() => {
                write!(f, "gemm/{} for {a} by {b}", variant.name)
            }
            Self::Gemm(kernel) => write!(f, "gemm/{} for {}", kernel.variant.name, kernel.a.ty),
            Self::Dot(kernel) => write!(f, "dot/wide for {}", kernel.input),
            Self::Graph => f.write_str("recording/graph"),
            Self::WaitingSolve(ty) => write!(f, "trsm/waiting for {ty}"),
        }
    }
}
