//! Seeded random systems of every temper, by every method, beside a dense f64 solve. Every success must be right, and
//! every plain system a success.

use fastrand::Rng;

use super::support::{Hidden, Solver, from_zero, of_entries};
use crate::base::element::with_element;
use crate::tools::suite::checked::{Checked, ensure};
use crate::tools::suite::harness::{Case, Level, Trial};
use crate::tools::suite::inputs::FIELDS;
use crate::tools::suite::oracle::Dense;
use crate::{Complex64, ElementType, Field, HostCsr, Ilu0, Jacobi, Krylov, Norm, Operator};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Temper {
    Plain,
    /// All of A and all of b, each by some power of ten.
    OtherUnits,
    /// Each row, each column, or both alike, by up to twelve powers of ten.
    BadlyScaled,
    /// With b in the matrix's range, and with b outside it.
    Singular,
    Inconsistent,
    Penalty,
}

pub(super) fn cases() -> Vec<Case> {
    use Temper::*;
    let case = |ty: ElementType, temper: Temper| {
        Case::new(Level::Full, format!("krylov/random/{ty}/{temper:?}").to_lowercase(), async move |trial| {
            trial.needs(ty)?;
            let mut successes = 0;
            for round in 0..ROUNDS {
                let solved = with_element!(ty, S in Field => solve::<S>(trial, temper, round).await);
                successes += usize::from(solved.map_err(|fault| fault.within(format_args!("round {round}")))?);
            }
            // A solver that never succeeds is never wrong.
            ensure!(temper == Inconsistent || 3 * successes >= ROUNDS, "only {successes} of {ROUNDS} were solved");
            Ok(())
        })
    };
    let tempers = [Plain, OtherUnits, BadlyScaled, Singular, Inconsistent, Penalty];
    FIELDS.into_iter().flat_map(|ty| tempers.map(|temper| case(ty, temper))).collect()
}

/// Each method with each preconditioner, on a matrix and on an operator.
const ROUNDS: usize = Solver::ALL.len() * 3 * 2;

fn draw<S: Field>(rng: &mut Rng) -> Complex64 {
    Complex64::new(rng.f64() - 0.5, if S::TYPE.is_complex() { rng.f64() - 0.5 } else { 0.0 })
}

/// A connected graph's weighted Laplacian in small integers, so that its rows sum to exactly zero.
fn graph(n: u64, is_symmetric: bool, rng: &mut Rng) -> Vec<(u64, u64, Complex64)> {
    let mut entries = Vec::new();
    for i in (1..n).flat_map(|i| [i; 2]) {
        let (j, there) = (rng.u64(..i), f64::from(rng.u8(1..4)));
        let back = if is_symmetric { there } else { f64::from(rng.u8(1..4)) };
        entries.extend([(i, i, there), (i, j, -there), (j, j, back), (j, i, -back)].map(|(i, j, a)| (i, j, a.into())));
    }
    entries
}

pub(super) fn system<S: Field>(temper: Temper, is_symmetric: bool, rng: &mut Rng) -> Checked<(HostCsr<S>, Vec<S>)> {
    let n = [rng.u64(2..6), rng.u64(6..50)][usize::from(rng.u8(..3) > 0)];
    let mut entries = graph(n, is_symmetric || temper == Temper::Inconsistent, rng);
    if !matches!(temper, Temper::Singular | Temper::Inconsistent) {
        // A phase for each unknown keeps a Hermitian matrix so.
        let phases: Vec<_> = (0..n).map(|_| draw::<S>(rng)).map(|z| z / z.norm()).collect();
        entries.iter_mut().for_each(|(i, j, a)| *a *= phases[*i as usize] * phases[*j as usize].conj());
        entries.extend((0..n).map(|i| (i, i, (2.0 + 4.0 * rng.f64()).into())));
    }
    let (x, mut b): (Vec<_>, _) = ((0..n).map(|_| draw::<S>(rng)).collect(), vec![Complex64::ZERO; n as usize]);
    entries.iter().for_each(|&(i, j, a)| b[i as usize] += a * x[j as usize]);
    let mut ten_to = |most: i32| 10f64.powi(rng.i32(-most..=most));
    let (mut rows, mut cols, mut of_b) = (vec![1.0; n as usize], vec![1.0; n as usize], 1.0);
    match temper {
        Temper::OtherUnits => (rows, of_b) = (vec![ten_to(17); n as usize], ten_to(17)),
        Temper::BadlyScaled => {
            rows.iter_mut().chain(&mut cols).for_each(|factor| *factor = ten_to(6));
            match rng.u8(..3) {
                _ if is_symmetric => cols.clone_from(&rows),
                0 => cols.fill(1.0),
                1 => rows.fill(1.0),
                _ => {}
            }
        }
        // The columns sum to zero too, so no x gives b a sum. This one is at least ten times any tolerance.
        Temper::Inconsistent => {
            let size = b.iter().fold(0.0, |size: f64, b| size.hypot(b.norm()));
            b[0] += size * (n as f64).sqrt() * 10f64.powi(rng.i32(-3..=0));
        }
        Temper::Penalty => {
            let (penalty, is_held_at_zero) = (10f64.powi(rng.i32(8..=30)), rng.u8(..4) == 0);
            for i in (0..n).step_by(4) {
                entries.push((i, i, penalty.into()));
                b[i as usize] = x[i as usize] * if is_held_at_zero { 0.0 } else { penalty };
            }
        }
        Temper::Plain | Temper::Singular => {}
    }
    let scaled = entries.into_iter().map(|(i, j, a)| (i, j, a * rows[i as usize] * cols[j as usize]));
    Ok((of_entries(n, scaled)?, b.iter().zip(&rows).map(|(b, row)| S::narrow(b * row * of_b)).collect()))
}

/// Says whether the solve succeeded.
async fn solve<S: Field>(trial: &mut Trial<'_>, temper: Temper, round: usize) -> Checked<bool> {
    let (method, variant) = (Solver::ALL[round % Solver::ALL.len()], round / Solver::ALL.len());
    let (q, is_hidden) = (trial.q, variant >= 3);
    let (matrix, b) = system::<S>(temper, method.needs_hermitian(), &mut trial.rng)?;
    let (a, rtol) = (matrix.upload(q)?, [1e-4, S::TYPE.epsilon().powf(0.7)][trial.rng.usize(..2)]);
    let preconditioner: Option<Box<dyn Operator<S>>> = match variant % 3 {
        0 => None,
        1 => Some(Box::new(Jacobi::new(q, &a).await?)),
        _ => Some(Box::new(Ilu0::factor_shifted(q, &a, 0.01).await?)),
    };
    let hidden = Hidden(&a);
    let krylov = || {
        let krylov = method.of(if is_hidden { &hidden as &dyn Operator<S> } else { &a }).rtol(rtol).max_iterations(200);
        preconditioner.as_deref().into_iter().fold(krylov, Krylov::preconditioner)
    };
    let ((outcome, x), dense) = (from_zero(q, krylov(), &b).await?, Dense::new(&matrix, &b));
    let ([plain, row_scaled], is_plain) = (dense.residuals(&x), matches!(temper, Temper::Plain | Temper::OtherUnits));
    let report = match outcome {
        Ok(report) => report,
        Err(error) => {
            ensure!(error.report().is_some() && !is_plain, "{error}");
            ensure!(plain <= 1.0 + 1e-3, "a residual of {plain:e} is left, which is worse than the guess's: {error}");
            return Ok(false);
        }
    };
    ensure!(temper != Temper::Inconsistent, "a system with no solution gave {report:?}");
    // An operator's own rounding cannot be seen through, and the sizes of its rows are estimates.
    let [most_plain, most_scaled] = if is_hidden { [2.0, 16.0] } else { [1.001; 2] }.map(|room| room * rtol);
    ensure!(
        plain <= most_plain && row_scaled <= most_scaled,
        "residuals of {plain:e} and {row_scaled:e} gave {report:?}"
    );
    if temper != Temper::Singular {
        let (error, bound) = dense.error(&x, most_scaled);
        ensure!(
            error <= bound && (!is_plain || bound < 1e3 * most_scaled),
            "x is off by {error:e}, and may be by {bound:e}"
        );
    }
    if is_plain {
        let fewest = from_zero(q, krylov().norm(Norm::Plain), &b).await?.0?.iterations;
        ensure!(
            report.iterations <= fewest + 3 && fewest <= 45,
            "{report:?}, where the plain norm takes {fewest} steps"
        );
    }
    Ok(true)
}
