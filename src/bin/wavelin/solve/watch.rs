//! Following the residual of a running solve: for the plot, and to give up on a method that will not arrive.

use wavelin::Progress;

use super::plan::Attempt;
use crate::args::{Method, Precond};

/// A curve keeps at most this many points, evenly spaced, and its last.
const MOST_POINTS: usize = 2048;

/// A singular system seldom has a solution, and the steps of GMRES are dear, so it must promise to arrive in these.
const DOUBTFUL_STEPS: u64 = 1000;

/// A residual within this factor of its target is not given up on.
const NEARLY_THERE: f64 = 10.0;

/// The method's own residual against the steps.
#[derive(Clone)]
pub struct Curve {
    points: Vec<(u64, f64)>,
    stride: u64,
    last: (u64, f64),
}

impl Curve {
    /// From x = 0, whose residual is b.
    pub fn new() -> Self {
        Self { points: Vec::new(), stride: 1, last: (0, 1.0) }
    }

    pub fn add(&mut self, progress: Progress) {
        let before = std::mem::replace(&mut self.last, (progress.iterations, progress.estimate));
        self.points.extend(Some(before).filter(|point| point.0.is_multiple_of(self.stride)));
        if self.points.len() > MOST_POINTS {
            self.stride *= 2;
            self.points.retain(|point| point.0.is_multiple_of(self.stride));
        }
    }

    pub fn steps(&self) -> u64 {
        self.last.0
    }

    pub fn points(&self) -> impl Iterator<Item = (u64, f64)> {
        self.points.iter().copied().chain([self.last])
    }
}

/// What is known of the attempts that would follow this one.
#[derive(Clone, Copy, PartialEq)]
pub enum Outlook {
    Open,
    /// ILUT is still to come, and will cost little.
    Factorable,
    /// ILUT has found the matrix singular.
    Singular,
}

/// Judges a solve after some steps, and again each time that their number has doubled.
#[derive(Clone, Copy)]
pub struct Patience {
    first_judged: u64,
    target: f64,
    limit: u64,
    /// The lowest residual in the stretch of steps before this one, and in this one, which ends at `end`.
    lowest: [f64; 2],
    end: u64,
}

impl Patience {
    /// For a solve that has `limit` steps to reach `target`.
    pub fn new(attempt: Attempt, rows: u64, outlook: Outlook, target: f64, limit: u64) -> Self {
        let keeps_basis = matches!(attempt.method, Method::Gmres | Method::Fgmres);
        // The weaker the preconditioner, the longer a residual may stand still before it falls.
        let first_judged = match attempt.precond {
            Precond::Ilut => 100,
            _ if outlook == Outlook::Singular && keeps_basis => 100,
            _ if outlook == Outlook::Singular || keeps_basis => 200,
            Precond::Amg => 200,
            Precond::Ilu0 => 100 + 2 * rows.isqrt(),
            Precond::Ic0 => 500 + 4 * rows.isqrt(),
            Precond::Jacobi | Precond::None => 1500 + 10 * rows.isqrt(),
        };
        let limit = limit.min(match outlook {
            Outlook::Factorable => 2 * first_judged,
            Outlook::Singular if keeps_basis => DOUBTFUL_STEPS,
            _ => limit,
        });
        Self { first_judged, target, limit, lowest: [f64::INFINITY; 2], end: first_judged / 4 }
    }

    /// Whether the limit comes first, at the rate of the latter half of the steps.
    pub fn is_spent(&mut self, Progress { iterations, estimate, .. }: Progress) -> bool {
        self.lowest[1] = self.lowest[1].min(estimate);
        if iterations < self.end {
            return false;
        }
        let ([before, now], end) = (self.lowest, self.end);
        (self.lowest, self.end) = ([now, f64::INFINITY], 2 * end);
        let stretches_left = self.limit.saturating_sub(iterations) as f64 / (end / 2) as f64;
        2 * end > self.first_judged
            && now > NEARLY_THERE * self.target
            && now * (now / before).powf(stretches_left) > self.target
    }
}
