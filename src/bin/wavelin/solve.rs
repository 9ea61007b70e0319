//! `wavelin solve`: tries the methods that the arguments leave open, until one converges.

use std::time::Instant;

use serde_json::{Value, json};
use wavelin::__private::{inspect, with_element};
use wavelin::{Buffer, Csr, Device, ElementType, ErrorKind, Field, Ic0, Ilu0, Jacobi, Krylov, Operator, Queue};
use wavelin::{Report, Selector, Stop};

use crate::args::{Method, Precond, name};
use crate::output::{Output, on_device};
use crate::system::{Files, System, describe};
use crate::{Outcome, args, precision};

/// A factorisation that breaks down is tried again with this shift, doubled each time.
const FIRST_SHIFT: f64 = 1e-3;
const SHIFTS: i32 = 20;

const NEARLY_SOLVED: f64 = 0.1;

pub fn run(args: &args::Solve, selector: Option<Selector>, out: &Output) -> Outcome {
    let mut times = Times::default();
    let files = times.of(Stage::Read, || Files::read(&args.system))?;
    let ty = files.ty(args.ty, ElementType::F64)?;
    with_element!(ty, S in Field => {
        let system = times.of(Stage::Read, || files.parse::<S>())?;
        let device = times.of(Stage::Open, || precision::open(selector, ty))?;
        solve(&system, args, &device, times, out)
    })
}

#[derive(Clone, Copy)]
enum Stage {
    Read,
    Open,
    Upload,
    Factor,
    Iterate,
    Download,
}

/// Seconds in each stage, compiling its kernels included.
#[derive(Default)]
struct Times([f64; 6]);

impl Times {
    fn of<T>(&mut self, stage: Stage, work: impl FnOnce() -> T) -> T {
        let (start, result) = (Instant::now(), work());
        self.0[stage as usize] += start.elapsed().as_secs_f64();
        result
    }

    fn named(&self) -> impl Iterator<Item = (&'static str, f64)> {
        ["read", "open", "upload", "factor", "iterate", "download"].into_iter().zip(self.0)
    }
}

/// What to try, in order.
fn attempts<S: Field>(system: &System<S>, args: &args::Solve, out: &Output) -> Outcome<Vec<(Method, Precond)>> {
    let is_hermitian = system.matrix.is_hermitian();
    if !is_hermitian && (args.method == Some(Method::Cg) || args.precond == Some(Precond::Ic0)) {
        out.note("warning: cg and ic0 are meant for a symmetric matrix, which this is not")?;
    }
    let may_be_definite = is_hermitian && inspect::has_positive_diagonal(&system.matrix);
    let usual = |method| args.precond.unwrap_or(if method == Method::Cg { Precond::Ic0 } else { Precond::Ilu0 });
    let methods = match args.method {
        Some(method) => vec![method],
        None => [Method::Cg, Method::Bicgstab, Method::Gmres][usize::from(!may_be_definite)..].to_vec(),
    };
    let bare = methods.last().filter(|_| args.precond.is_none()).map(|&method| (method, Precond::None));
    Ok(methods.iter().map(|&method| (method, usual(method))).chain(bare).collect())
}

struct Preconditioner<S> {
    kind: Precond,
    operator: Option<Box<dyn Operator<S>>>,
    shift: f64,
}

impl<S: Field> Preconditioner<S> {
    fn shifted(q: &Queue, a: &Csr<S>, kind: Precond, shift: f64) -> wavelin::Result<Self> {
        let operator: Option<Box<dyn Operator<S>>> = match kind {
            Precond::None => None,
            Precond::Jacobi => Some(Box::new(Jacobi::new(q, a).wait()?)),
            Precond::Ilu0 => Some(Box::new(Ilu0::factor_shifted(q, a, shift).wait()?)),
            Precond::Ic0 => Some(Box::new(Ic0::factor_shifted(q, a, shift).wait()?)),
        };
        Ok(Self { kind, operator, shift })
    }

    /// The outer error ends the command, and the inner one only rules this kind out.
    fn new(q: &Queue, a: &Csr<S>, kind: Precond, out: &Output) -> Outcome<Result<Self, String>> {
        out.spinner().set_message(format!("making {}", name(kind)));
        let first = match Self::shifted(q, a, kind, 0.0) {
            Err(error) if error.pivot().is_some() => error,
            other => return Ok(Ok(other?)),
        };
        let what = format!("{} failed: {}", name(kind), describe(&first));
        if first.kind() != ErrorKind::Breakdown {
            return Ok(Err(what));
        }
        for shift in (0..SHIFTS).map(|i| FIRST_SHIFT * 2f64.powi(i)) {
            match Self::shifted(q, a, kind, shift) {
                Err(error) if error.kind() == ErrorKind::Breakdown => {}
                other => {
                    out.note(format_args!("note: {what}; retried with the diagonal shifted by {shift} of itself"))?;
                    return Ok(Ok(other?));
                }
            }
        }
        Ok(Err(format!("{what}, and no shift of the diagonal helps")))
    }
}

struct Job<'a, S: Field> {
    q: &'a Queue,
    system: &'a System<'a, S>,
    a: Csr<S>,
    b: Buffer<S>,
    args: &'a args::Solve,
    out: &'a Output,
}

impl<S: Field> Job<'_, S> {
    /// Solves for each column from zero, and gives the report of each.
    fn iterate(&self, method: Method, preconditioner: &Preconditioner<S>) -> wavelin::Result<(Buffer<S>, Vec<Report>)> {
        let (mut x, layout, args) = (self.q.zeros(self.b.len())?, self.system.layout(), self.args);
        let (label, spinner) = (label(method, preconditioner.kind), self.out.spinner());
        let column = |j| {
            let krylov = match method {
                Method::Cg => Krylov::cg(&self.a),
                Method::Bicgstab => Krylov::bicgstab(&self.a),
                Method::Gmres => Krylov::gmres(&self.a).restart(args.restart),
            };
            let krylov = preconditioner.operator.as_deref().into_iter().fold(krylov, Krylov::preconditioner);
            krylov
                .rtol(args.rtol)
                .max_iterations(args.max_iterations)
                .monitor(|now| {
                    spinner.set_message(format!("{label}: iteration {}, residual {:.1e}", now.iterations, now.estimate))
                })
                .solve(self.q, self.b.view(layout)?.col(j)?, x.view_mut(layout)?.col(j)?)
                .wait()
        };
        // A system with no rows may claim any number of columns.
        let reports = (0..self.system.rhs.ncols().min(self.b.len())).map(column).collect::<wavelin::Result<_>>()?;
        Ok((x, reports))
    }
}

fn label(method: Method, precond: Precond) -> String {
    let with = if precond == Precond::None { "no preconditioner".into() } else { name(precond) };
    format!("{} with {with}", name(method))
}

/// The most iterations and the largest residual of any column.
fn summary(method: Method, preconditioner: &Preconditioner<impl Field>, reports: &[Report], times: &Times) -> Value {
    json!({
        "method": name(method),
        "precond": name(preconditioner.kind),
        "shift": preconditioner.shift,
        "converged": reports.iter().all(|report| report.stop == Stop::Converged),
        "iterations": reports.iter().map(|report| report.iterations).max().unwrap_or(0),
        "relative_residual": reports.iter().map(|report| report.relative_residual).reduce(f64::max).unwrap_or(0.0),
        "seconds": times.named().collect::<Value>(),
    })
}

fn solve<S: Field>(system: &System<S>, args: &args::Solve, device: &Device, mut times: Times, out: &Output) -> Outcome {
    let q = device.queue();
    let upload = || -> wavelin::Result<_> {
        let (a, b) = (system.matrix.upload(q)?, q.upload(system.rhs.values())?);
        q.finish().wait().map(|()| Job { q, system, a, b, args, out })
    };
    let job = times.of(Stage::Upload, upload)?;
    let mut failure = None;
    'kinds: for attempts in attempts(system, args, out)?.chunk_by(|x, y| x.1 == y.1) {
        let kind = attempts[0].1;
        move_on(failure.take(), attempts[0], out)?;
        let preconditioner = match times.of(Stage::Factor, || Preconditioner::new(q, &job.a, kind, out))? {
            Ok(preconditioner) => preconditioner,
            Err(why) => {
                failure = Some(why);
                continue;
            }
        };
        for &(method, _) in attempts {
            move_on(failure.take(), (method, kind), out)?;
            let error = match times.of(Stage::Iterate, || job.iterate(method, &preconditioner)) {
                Ok((x, reports)) => {
                    let x = times.of(Stage::Download, || system.solution(q, &x))?;
                    let summary = summary(method, &preconditioner, &reports, &times);
                    announce(&label(method, kind), &summary, &times, out)?;
                    return system.save(x, |_, _| true, summary, device, out);
                }
                Err(error) => error,
            };
            let Some(report) = error.report() else { return Err(error.into()) };
            let mut summary = summary(method, &preconditioner, &[report], &times);
            summary["reason"] = json!(error.to_string());
            out.detail(&on_device(device.info(), summary))?;
            failure = Some(error.to_string());
            // A residual that has come this far is held up by the type, and no other method would round better.
            if report.stop == Stop::Precision && report.relative_residual < NEARLY_SOLVED {
                break 'kinds;
            }
        }
    }
    Err(format!("{} was not solved: {}", args.system.a.display(), failure.unwrap_or_default()).into())
}

fn move_on(failure: Option<String>, (method, kind): (Method, Precond), out: &Output) -> Outcome {
    failure.map_or(Ok(()), |why| Ok(out.note(format_args!("note: {why}. Trying {}", label(method, kind)))?))
}

fn announce(label: &str, summary: &Value, times: &Times, out: &Output) -> Outcome {
    out.spinner().finish_and_clear();
    let (iterations, residual) = (&summary["iterations"], summary["relative_residual"].as_f64().unwrap_or(f64::NAN));
    let stages: Vec<_> = times.named().map(|(stage, seconds)| format!("{stage} {:.1}", seconds * 1e3)).collect();
    out.aside(format_args!("Solved by {label}: {iterations} iterations, true relative residual {residual:.2e}"))?;
    Ok(out.aside(format_args!("Milliseconds: {}", stages.join(", ")))?)
}
