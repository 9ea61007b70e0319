//! What an iterative solve says about itself.

/// How an iterative solve ended.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// The steps that were taken.
    pub iterations: u64,
    /// `|b - A x| / |b|` in the 2-norm, recomputed from the x that is left. It is zero if b is.
    pub relative_residual: f64,
    /// Why it ended.
    pub stop: Stop,
}

/// Why an iterative solve ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Stop {
    /// The true residual is within the tolerance.
    Converged,
    /// The allowed iterations were used up.
    IterationLimit,
    /// The method's own residual kept falling, but rounding held the true one up.
    Precision,
    /// Several restarts in a row made no progress.
    Stagnation,
    /// The method would have divided by zero, also after restarting.
    Breakdown,
    /// The residual is infinite or NaN.
    NotFinite,
    /// x grew until its rounding swamped the residual, or GMRES found a direction that the matrix takes to zero.
    Singular,
    /// The residual grew until rounding ruled out any better one.
    Diverged,
    /// The caller's [`stop_when`](crate::Krylov::stop_when) said so.
    Cancelled,
    /// The [fixed number of steps](crate::Krylov::steps) was taken, which is a success whatever the residual is.
    Completed,
}

/// How far a running solve has got.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// The steps so far.
    pub iterations: u64,
    /// The method's own estimate of the relative residual.
    pub estimate: f64,
    /// The right-hand side that is being solved for, counted from 0, if there are [several](crate::Krylov::solve_columns).
    pub column: u64,
}
