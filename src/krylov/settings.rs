//! What a solve is asked to do.

use super::tolerance::{Baseline, Norm};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Cg,
    BiCgStab,
    Gmres,
}

/// A solve's options, once they are checked.
#[derive(Clone, Copy, Debug)]
pub(super) struct Settings {
    pub kind: Kind,
    pub rtol: f64,
    pub atol: f64,
    pub norm: Norm,
    pub baseline: Baseline,
    /// The most in all, and whether taking them is a success.
    pub iterations: u64,
    pub is_fixed: bool,
    /// The most between restarts.
    pub cycle: u64,
}
