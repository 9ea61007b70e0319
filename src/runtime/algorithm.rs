//! One way to run a routine, as a caller can list and pin it.

use std::fmt;

use crate::base::summation::Summation;
use crate::op::{Engine, VENDOR};

/// A kernel variant with its launch parameters. Routines choose one by themselves; list and pin them
/// with [`Gemm::algorithms`](crate::Gemm::algorithms) or
/// [`Triangular::algorithms`](crate::Triangular::algorithms).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Algorithm {
    pub(crate) variant: &'static str,
    pub(crate) engine: Engine,
    pub(crate) summation: Summation,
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

    /// Whether it sums on matrix cores, which for narrow types may truncate where other kernels round. A vendor's
    /// library does not say, and counts as using them.
    pub fn uses_matrix_cores(&self) -> bool {
        self.engine == Engine::MatrixCores
    }

    /// How many bits its partial sums keep. Only a product that [allows](crate::Gemm::summation) short sums lists an
    /// algorithm that has them.
    pub fn summation(&self) -> Summation {
        self.summation
    }

    /// Whether the sums come from the vendor's library, hipBLASLt or cuBLASLt.
    pub fn uses_vendor_library(&self) -> bool {
        Passes::named(self.variant).is_some()
    }
}

/// The ways to use a vendor's library for a product.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Passes {
    /// It writes D.
    One,
    /// It writes the sums to the workspace, and our own kernel applies the epilogue to them.
    Two,
}

impl Passes {
    pub const ALL: [Self; 2] = [Self::One, Self::Two];

    /// Tuning files hold these.
    pub fn name(self) -> &'static str {
        match self {
            Self::One => VENDOR,
            Self::Two => "vendor+epilogue",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|passes| passes.name() == name)
    }

    pub fn algorithm(self, workspace: u64) -> Algorithm {
        Algorithm { variant: self.name(), engine: Engine::MatrixCores, summation: Summation::Full, parts: 1, workspace }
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
