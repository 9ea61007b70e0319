//! Naming the likely cause of a solve that failed.

use super::exponent::top_exponent;
use super::settings::{Kind, Role, Settings};
use super::tolerance::{Baseline, Norm};
use crate::base::element::{Element, ElementType, Field};
use crate::base::error::Error;
use crate::base::report::{Report, Stop};

/// A residual within this many times its x's rounding has fallen as far as the type allows.
pub(super) const NEAR_ROUNDING: f64 = 4.0;

/// Rounding that is this large a fraction of b shows a singular matrix, and not the end of the type's digits.
const HOPELESS_ROUNDING: f64 = 0.05;

/// Sizes are fractions of b's, in the norm that the last cycle worked in.
#[derive(Clone, Copy)]
pub(super) struct Evidence {
    /// The best x's residual and rounding.
    pub residual: f64,
    pub noise: f64,
    /// The largest rounding of any x that was far larger than its residual.
    pub swelling: f64,
    /// About that of the solution.
    pub x_exponent: i32,
}

/// The error for a solve that ended as `report` says, which the evidence may overrule.
pub(super) fn explain<S: Field>(mut report: Report, evidence: &Evidence, settings: &Settings) -> Error {
    let (ty, Evidence { residual, noise, swelling, x_exponent }) = (S::TYPE, *evidence);
    if report.stop != Stop::Cancelled && residual.is_finite() {
        if residual <= NEAR_ROUNDING * noise && noise < HOPELESS_ROUNDING {
            report.stop = Stop::Precision;
        } else if residual <= NEAR_ROUNDING * swelling {
            report.stop = Stop::Singular;
        }
    }
    let (top, is_refined) = (top_exponent::<S>(), settings.role == Role::Refinement);
    let working = if is_refined { S::Single::TYPE } else { ty };
    let unsuited = match settings.kind {
        Kind::Cg => "is not Hermitian positive definite, as CG needs",
        Kind::Minres => "is not Hermitian with a positive definite preconditioner, as MINRES needs",
        _ => "does not suit this method",
    };
    let cause = match report.stop {
        Stop::Cancelled => "the caller stopped it".into(),
        Stop::IterationLimit => "that is the limit on iterations".into(),
        _ if x_exponent < 1 - top => format!("the solution, near 2^{x_exponent}, is too small for {ty}"),
        Stop::Precision => format!("rounding in {ty} keeps it from falling further"),
        Stop::Stagnation => "restarts no longer reduce it, so they may be too frequent or the matrix singular".into(),
        Stop::Breakdown => format!("the method met a zero divisor, so the matrix may be singular, or {unsuited}"),
        Stop::Singular => format!("the matrix looks singular in {working}, and the system may have no solution"),
        Stop::Diverged => format!("the iteration diverged, so the matrix may be singular, or {unsuited}"),
        _ => format!("the matrix, the preconditioner, b or x holds NaN or infinity, or x is too large for {ty}"),
    };
    let wider = if ty.is_complex() { "c64, whose parts are f64" } else { "f64" };
    let advice = match report.stop {
        Stop::Cancelled => String::new(),
        _ if ty.real() == ElementType::F32 => format!("; try {wider}"),
        Stop::Stagnation | Stop::Breakdown | Stop::Singular | Stop::Diverged if is_refined => {
            format!(
                "; it may also be too ill-conditioned for corrections in {working}, so try a device that has {wider}"
            )
        }
        _ => String::new(),
    };
    let (which, residual) = match settings.norm {
        Norm::Preconditioned => ("preconditioned ", residual),
        _ if residual > report.relative_residual || settings.norm == Norm::RowScaled => ("row-scaled ", residual),
        _ => ("", report.relative_residual),
    };
    let of_first = if settings.baseline == Baseline::FirstResidual { " of the first" } else { "" };
    let (iterations, rtol) = (report.iterations, settings.rtol);
    let message = format!(
        "the {which}relative residual is {residual:.1e} after {iterations} iterations, not {rtol:e}{of_first}: {cause}{advice}"
    );
    Error::unsolved(report, message)
}
