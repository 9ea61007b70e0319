//! One way to run a routine, as a caller can list and pin it.

use std::fmt;

use crate::op::Engine;

/// A kernel variant with its launch parameters. Routines choose one by themselves; list and pin them
/// with [`Gemm::algorithms`](crate::Gemm::algorithms) or
/// [`Triangular::algorithms`](crate::Triangular::algorithms).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Algorithm {
    pub(crate) variant: &'static str,
    pub(crate) engine: Engine,
    /// The stretches that a product's inner size is cut into.
    pub(crate) parts: u64,
    pub(crate) workspace: u64,
}

impl Algorithm {
    /// A name for people and logs. Names may change between releases.
    pub fn name(&self) -> String {
        self.to_string()
    }

    /// Bytes of device memory that a call borrows from the queue's pool, on the problem this was listed for.
    pub fn workspace(&self) -> u64 {
        self.workspace
    }

    /// Whether it sums on matrix cores, which for narrow types may truncate where other kernels round.
    pub fn uses_matrix_cores(&self) -> bool {
        self.engine == Engine::MatrixCores
    }
}

impl fmt::Display for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.parts {
            0 | 1 => f.pad(self.variant),
            parts => f.pad(&format!("{}/split-{parts}", self.variant)),
        }
    }
}
