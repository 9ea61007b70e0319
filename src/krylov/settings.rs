//! What a solve is asked to do.

use super::tolerance::{Baseline, Norm};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Cg,
    BiCgStab,
    Gmres,
    Fgmres,
    Minres,
}

impl Kind {
    pub fn name(self) -> &'static str {
        ["cg", "bicgstab", "gmres", "fgmres", "minres"][self as usize]
    }

    /// Whether it keeps a vector for each step, and has no iterate until its cycle ends.
    pub fn keeps_basis(self) -> bool {
        matches!(self, Self::Gmres | Self::Fgmres)
    }
}

/// A solve's part in iterative refinement.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Role {
    #[default]
    Alone,
    /// The solve on the host.
    Refinement,
    /// One on the device. Rounding x may leave a residual larger than b, and yet a small error. So this succeeds once
    /// the method's own residual is small, and the host judges the rest. It also scales its rows from the start, is
    /// checked for divergence even while its residual falls, and does not restart after diverging.
    Correction,
}

/// A solve's options, once they are checked.
#[derive(Clone, Copy, Debug)]
pub(super) struct Settings {
    pub kind: Kind,
    pub role: Role,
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
