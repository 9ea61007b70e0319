//! `wavelin solve`: reads a system, chooses how to solve it, and reports what happened.

mod attempts;
mod columns;
mod examine;
mod plan;
mod plot;
mod precondition;
mod times;
mod watch;

use wavelin::__private::with_element;
use wavelin::{Csr, Device, Element, ElementType, Field, Queue, Refinement, Selector};

use crate::output::Output;
use crate::system::{Files, System};
use crate::{Outcome, args};
use attempts::{Attempts, Log, Solved};
use columns::{Columns, OnDevice, Refined};
use examine::{contradiction, examine};
use plan::Evidence;
use precondition::Maker;
use times::Stage;

pub fn run(args: &args::Solve, selector: Option<Selector>, out: &Output) -> Outcome {
    if args.rtol == 0.0 && args.atol == 0.0 {
        return Err("an --rtol of 0 needs an --atol above 0".into());
    }
    args.plot.iter().try_for_each(|path| plot::check(path, &args.system))?;
    let mut log = Log::default();
    out.working_on(format_args!("reading {}", args.system.a.display()));
    let files = log.times.of(Stage::Read, || Files::read(&args.system))?;
    with_element!(files.ty(args.ty, ElementType::F64)?, S in Field => {
        let mut system = log.times.of(Stage::Read, || files.parse::<S>())?;
        let evidence = log.times.of(Stage::Choose, || examine(&mut system, args, out))?;
        Job { system: &system, evidence, args, log, out }.run(selector)
    })
}

struct Job<'a, S> {
    system: &'a System<'a, S>,
    evidence: Evidence,
    args: &'a args::Solve,
    log: Log,
    out: &'a Output,
}

impl<S: Field> Job<'_, S> {
    fn run(mut self, selector: Option<Selector>) -> Outcome {
        let (outcome, args) = (self.solve(selector)?, self.args);
        let is_solved = outcome.is_ok();
        // The solution goes first, so that a plot which cannot be written does not lose it.
        let saved = match outcome {
            Ok((Solved { x, summary }, device)) => self.system.save(x, |_, _| true, summary, &device, self.out),
            Err(why) => Err(format!("{} was not solved: {why}", args.system.a.display()).into()),
        };
        saved.and(args.plot.iter().try_for_each(|path| plot::save(path, args, &self.log.curves, is_solved)))
    }

    /// The outer error ends the command, and the inner one says why there is no solution.
    fn solve(&mut self, selector: Option<Selector>) -> Outcome<Result<(Solved<S>, Device), String>> {
        if let Some(why) = contradiction(self.system, &self.evidence.matrix, self.args) {
            return Ok(Err(why));
        }
        let mut device = self.log.times.of(Stage::Open, || crate::open(selector))?;
        if !device.supports::<S>() {
            let why = match self.refine(&device)? {
                Ok(solved) => return Ok(Ok((solved, device))),
                Err(why) => why,
            };
            device = self.log.times.of(Stage::Open, || crate::open_for(selector, S::TYPE))?;
            if !device.supports::<S>() {
                return Ok(Err(why));
            }
            self.out.note(format_args!("note: {why}. Trying {}, which has {}", device.info(), S::TYPE))?;
        }
        let q = device.queue();
        let (a, mut columns) = self.log.times.of(Stage::Upload, || -> wavelin::Result<_> {
            let uploaded = (self.system.matrix.upload(q)?, OnDevice::new(q, self.system)?);
            q.finish().wait().map(|()| uploaded)
        })?;
        Ok(self.attempt(q, &a, &mut columns)?.map(|solved| (solved, device)))
    }

    fn refine(&mut self, device: &Device) -> Outcome<Result<Solved<S>, String>> {
        let (q, system, [wide, narrow]) = (device.queue(), self.system, [S::TYPE, S::Single::TYPE]);
        self.out.aside(format_args!(
            "note: {} has no {wide}, so it solves in {narrow} and the host refines that",
            q.info()
        ))?;
        let refinement = self.log.times.of(Stage::Upload, || Refinement::new(q, &system.matrix).wait())?;
        self.attempt(q, refinement.matrix(), &mut Refined::new(q, &refinement, &system.rhs)?)
    }

    fn attempt<W: Field>(
        &mut self,
        q: &Queue,
        a: &Csr<W>,
        columns: &mut dyn Columns<S, W>,
    ) -> Outcome<Result<Solved<S>, String>> {
        let Self { system, evidence, args, log, out } = self;
        let plan = evidence.plan(q.info(), args.method, args.precond);
        Attempts { maker: Maker { q, a, out }, rhs: &system.rhs, columns, args, log }.run(&plan)
    }
}
