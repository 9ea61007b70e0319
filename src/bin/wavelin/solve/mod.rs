//! `wavelin solve`: reads a system, chooses how to solve it, and reports what happened.

mod attempts;
mod columns;
mod plan;
mod plot;
mod precondition;
mod times;
mod watch;

use wavelin::__private::inspect::{self, Profile};
use wavelin::__private::with_element;
use wavelin::{BackendKind, Device, ElementType, Field, Selector};

use crate::args::{Method, Precond};
use crate::output::Output;
use crate::system::{Files, System};
use crate::{Outcome, args, precision};
use attempts::{Attempts, Log, Solved};
use columns::OnDevice;
use plan::Evidence;
use precondition::Maker;
use times::{Stage, Times};

pub fn run(args: &args::Solve, selector: Option<Selector>, out: &Output) -> Outcome {
    if args.rtol == 0.0 && args.atol == 0.0 {
        return Err("an --rtol of 0 needs an --atol above 0".into());
    }
    args.plot.iter().try_for_each(|path| plot::check(path, &args.system))?;
    let mut times = Times::default();
    out.working_on(format_args!("reading {}", args.system.a.display()));
    let files = times.of(Stage::Read, || Files::read(&args.system))?;
    let ty = files.ty(args.ty, ElementType::F64)?;
    with_element!(ty, S in Field => {
        let mut system = times.of(Stage::Read, || files.parse::<S>())?;
        let evidence = times.of(Stage::Choose, || examine(&mut system, args, out))?;
        let device = times.of(Stage::Open, || precision::open(selector, ty))?;
        solve(&system, evidence, args, &device, times, out)
    })
}

/// Refuses a system that is not finite, and makes a negative diagonal positive, as CG, IC(0) and multigrid need it.
fn examine<S: Field>(system: &mut System<S>, args: &args::Solve, out: &Output) -> Outcome<Evidence> {
    let mut matrix = Profile::of(&system.matrix)?;
    if let Some(row) = matrix.not_finite {
        return Err(format!("{}: row {} has an entry that is infinite or NaN", args.system.a.display(), row + 1).into());
    }
    if let Some(path) = args.system.rhs.as_ref().filter(|_| inspect::count_not_finite(system.rhs.values()) > 0) {
        return Err(format!("{}: a value is infinite or NaN", path.display()).into());
    }
    if matrix.negative > 0 && matrix.positive == 0 {
        out.aside("note: the diagonal is negative, so both sides change sign")?;
        inspect::negate(&mut system.matrix, &mut system.rhs)?;
        matrix = Profile::of(&system.matrix)?;
    }
    let needs_symmetry = matches!(args.method, Some(Method::Cg | Method::Minres)) || args.precond == Some(Precond::Ic0);
    if needs_symmetry && !matrix.is_hermitian {
        out.note("warning: cg, minres and ic0 are meant for a symmetric matrix, which this is not")?;
    }
    let has_blocks = matrix.is_hermitian && matrix.positive < matrix.rows;
    let blocks = has_blocks.then(|| Profile::of(&inspect::definite_blocks(&system.matrix)?)).transpose()?;
    Ok(Evidence { matrix, blocks, launches: false })
}

fn solve<S: Field>(
    system: &System<S>,
    evidence: Evidence,
    args: &args::Solve,
    device: &Device,
    times: Times,
    out: &Output,
) -> Outcome {
    let launches = device.info().backend != BackendKind::Cpu;
    let plan = Evidence { launches, ..evidence }.plan(args.method, args.precond);
    let mut log = Log { times, curves: Vec::new() };
    let (q, host) = (device.queue(), &system.matrix);
    let (a, mut columns) = log.times.of(Stage::Upload, || -> wavelin::Result<_> {
        let uploaded = (host.upload(q)?, OnDevice::new(q, system)?);
        q.finish().wait().map(|()| uploaded)
    })?;
    let maker = Maker { q, host, a: &a, out };
    let outcome = Attempts { maker, rhs: &system.rhs, columns: &mut columns, args, log: &mut log }.run(&plan)?;
    // The solution goes first, so that a plot which cannot be written does not lose it.
    let is_solved = outcome.is_ok();
    let saved = outcome
        .map_err(|why| format!("{} was not solved: {why}", args.system.a.display()).into())
        .and_then(|Solved { x, summary }| system.save(x, |_, _| true, summary, device, out));
    let plotted = args.plot.iter().try_for_each(|path| plot::save(path, args, &log.curves, is_solved));
    saved.and(plotted)
}
