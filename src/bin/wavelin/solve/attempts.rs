//! Trying a plan's methods in turn until one converges, and saying why each failed.

use serde_json::{Value, json};
use wavelin::__private::inspect;
use wavelin::{ErrorKind, Field, HostMatrix, Krylov, Progress, Report, Stop};

use super::columns::Columns;
use super::plan::{Attempt, Form, Plan};
use super::precondition::{Maker, Preconditioner};
use super::times::{Stage, Times};
use super::watch::{Curve, Outlook, Patience};
use crate::args::{Method, Precond, name};
use crate::output::on_device;
use crate::{Outcome, args};

const MAX_ITERATIONS: u64 = 10_000;

/// A residual that has come this far and is held up by rounding would be held up in any other method too.
const NEARLY_SOLVED: f64 = 0.1;

/// Once x has swollen in this many attempts, the system is taken to have no solution.
const SWOLLEN_ATTEMPTS: u32 = 3;

/// What is kept of all attempts.
#[derive(Default)]
pub struct Log {
    pub times: Times,
    pub curves: Vec<(String, Curve)>,
}

pub struct Solved<S> {
    pub x: HostMatrix<S>,
    pub summary: Value,
}

/// An attempt that ran and did not converge.
struct Failure {
    report: Report,
    why: String,
}

pub struct Attempts<'a, S, W: Field> {
    pub maker: Maker<'a, W>,
    pub rhs: &'a HostMatrix<S>,
    pub columns: &'a mut dyn Columns<S, W>,
    pub args: &'a args::Solve,
    pub log: &'a mut Log,
}

impl<S: Field, W: Field> Attempts<'_, S, W> {
    /// The outer error ends the command, and the inner one says why nothing worked.
    pub fn run(mut self, plan: &Plan) -> Outcome<Result<Solved<S>, String>> {
        let out = self.maker.out;
        out.aside(format_args!("Chose {}: {}", plan.attempts[0], plan.why))?;
        // Why the last attempt failed, what ILUT has said of a singular matrix, and whether it has more to give.
        let (mut failure, mut singular, mut may_refine) = (None, None, true);
        let mut swollen = 0;
        'all: for attempts in plan.attempts.chunk_by(|x, y| (x.precond, x.form) == (y.precond, y.form)) {
            let first = attempts[0];
            if first.form == Form::Fine && !may_refine {
                continue;
            }
            let move_on = |why: Option<String>, next| {
                why.iter().try_for_each(|why| out.note(format_args!("note: {why}. Trying {next}")))
            };
            move_on(failure.take(), first)?;
            out.working_on(format_args!("{first}: setting up"));
            let preconditioner = match self.log.times.of(Stage::Factor, || self.maker.make(first))? {
                Ok(preconditioner) => preconditioner,
                Err(refusal) => {
                    if first.precond == Precond::Ilut {
                        may_refine = refusal.kind == ErrorKind::Breakdown;
                        let is_singular =
                            refusal.kind == ErrorKind::ZeroPivot || (may_refine && first.form == Form::Fine);
                        singular = is_singular.then(|| refusal.why.clone());
                    }
                    failure = Some(refusal.why);
                    continue;
                }
            };
            may_refine = !preconditioner.is_full;
            for &attempt in attempts {
                move_on(failure.take(), attempt)?;
                let outlook = match singular {
                    Some(_) => Outlook::Singular,
                    None if plan.factors_cheaply_after(attempt) => Outlook::Factorable,
                    None => Outlook::Open,
                };
                let Failure { report, why } = match self.iterate(attempt, &preconditioner, outlook)? {
                    Ok(reports) => return self.finish(attempt, &preconditioner, &reports, plan).map(Ok),
                    Err(failure) => failure,
                };
                let mut summary = self.summary(attempt, &preconditioner, &[report]);
                summary["reason"] = json!(why);
                out.detail(&on_device(self.maker.q.info(), summary))?;
                swollen += u32::from(report.stop == Stop::Singular);
                let is_nearly_solved = report.stop == Stop::Precision && report.relative_residual < NEARLY_SOLVED;
                failure = Some(why);
                if is_nearly_solved || swollen == SWOLLEN_ATTEMPTS {
                    break 'all;
                }
            }
        }
        let earlier = singular.filter(|why| Some(why) != failure.as_ref());
        Ok(Err(Vec::from_iter(earlier.into_iter().chain(failure)).join(". Then ")))
    }

    /// Gives the report of each column, and logs the curve of the one that failed or took the most steps.
    fn iterate(
        &mut self,
        attempt: Attempt,
        preconditioner: &Preconditioner<W>,
        outlook: Outlook,
    ) -> Outcome<Result<Vec<Report>, Failure>> {
        let (Self { maker: Maker { a, out, .. }, rhs, columns, args, log }, mut reports) = (self, Vec::new());
        let limit = args.max_iterations.unwrap_or(MAX_ITERATIONS);
        // What the user has spelled out runs to its end.
        let may_give_up = args.max_iterations.is_none() && (args.method.is_none() || args.precond.is_none());
        let mut longest = Curve::new();
        // A system with no rows may claim any number of columns.
        for column in 0..rhs.ncols().min(rhs.values().len() as u64) {
            let target = args.rtol.max(args.atol / inspect::column_size(rhs, column));
            let mut patience = Patience::new(attempt, a.nrows(), outlook, target, limit);
            let (mut curve, place) = (Curve::new(), (rhs.ncols() > 1).then(|| format!("column {}, ", column + 1)));
            let place = place.unwrap_or_default();
            let watch = |now: Progress| {
                curve.add(now);
                out.working_on(format_args!(
                    "{attempt}: {place}iteration {}, residual {:.1e}",
                    now.iterations, now.estimate
                ));
                may_give_up && patience.is_spent(now)
            };
            let krylov = match attempt.method {
                Method::Cg => Krylov::cg(*a),
                Method::Minres => Krylov::minres(*a),
                Method::Bicgstab => Krylov::bicgstab(*a),
                Method::Gmres => Krylov::gmres(*a).restart(args.restart),
                Method::Fgmres => Krylov::fgmres(*a).restart(args.restart),
            };
            let krylov = preconditioner.operator.as_deref().into_iter().fold(krylov, Krylov::preconditioner);
            let krylov = krylov.rtol(args.rtol).atol(args.atol).max_iterations(limit).stop_when(watch);
            match log.times.of(Stage::Iterate, || columns.solve(column, krylov)) {
                Ok(report) => reports.push(report),
                Err(error) => {
                    let Some(report) = error.report() else { return Err(error.into()) };
                    log.curves.push((format!("{attempt}: failed after {} steps", report.iterations), curve));
                    let why = match report.stop {
                        Stop::Cancelled => too_slow(attempt.method, report),
                        _ => error.to_string(),
                    };
                    return Ok(Err(Failure { report, why: place + &why }));
                }
            }
            longest = std::cmp::max_by_key(longest, curve, Curve::steps);
        }
        log.curves.push((format!("{attempt}: converged in {} steps", longest.steps()), longest));
        Ok(Ok(reports))
    }

    fn finish(
        &mut self,
        attempt: Attempt,
        preconditioner: &Preconditioner<W>,
        reports: &[Report],
        plan: &Plan,
    ) -> Outcome<Solved<S>> {
        let x = self.log.times.of(Stage::Download, || self.columns.solution())?;
        let (out, mut summary) = (self.maker.out, self.summary(attempt, preconditioner, reports));
        summary["why"] = json!(if attempt == plan.attempts[0] { &plan.why } else { "the choices before it failed" });
        let (iterations, residual) =
            (&summary["iterations"], summary["relative_residual"].as_f64().unwrap_or(f64::NAN));
        let stages =
            Vec::from_iter(self.log.times.named().map(|(stage, seconds)| format!("{stage} {:.1}", seconds * 1e3)));
        let unit = if iterations == 1 { "iteration" } else { "iterations" };
        out.aside(format_args!("Solved by {attempt}: {iterations} {unit}, true relative residual {residual:.2e}"))?;
        out.aside(format_args!("Milliseconds: {}", stages.join(", ")))?;
        Ok(Solved { x, summary })
    }

    /// The most iterations and the largest residual of any column.
    fn summary(&self, attempt: Attempt, preconditioner: &Preconditioner<W>, reports: &[Report]) -> Value {
        json!({
            "method": name(attempt.method),
            "precond": name(attempt.precond),
            "shift": preconditioner.shift,
            "refined": S::TYPE != W::TYPE,
            "converged": reports.iter().all(|report| report.stop == Stop::Converged),
            "iterations": reports.iter().map(|report| report.iterations).max().unwrap_or(0),
            "relative_residual": reports.iter().map(|report| report.relative_residual).reduce(f64::max).unwrap_or(0.0),
            "seconds": self.log.times.named().collect::<Value>(),
        })
    }
}

fn too_slow(method: Method, Report { iterations, relative_residual, .. }: Report) -> String {
    format!(
        "{}: the relative residual is {relative_residual:.1e} after {iterations} iterations, and falls too slowly to go \
         on without --max-iterations",
        name(method)
    )
}
