//! `wavelin trsm`.

use serde_json::json;
use wavelin::__private::with_element;
use wavelin::{Device, Diagonal, ElementType, Field, Selector, Triangle, Triangular};

use crate::files::save;
use crate::output::Output;
use crate::system::{Files, System, explain};
use crate::{Outcome, args};

pub fn run(args: &args::Trsm, selector: Option<Selector>, out: &Output) -> Outcome {
    let files = Files::read(&args.system)?;
    let ty = files.ty(args.ty, [ElementType::F32, ElementType::C32])?;
    with_element!(ty, S in Field => solve(&files.parse::<S>()?, args, &crate::open_for(selector, ty)?, out))
}

fn solve<S: Field>(system: &System<S>, args: &args::Trsm, device: &Device, out: &Output) -> Outcome {
    let q = device.queue();
    let a = system.matrix.upload(q)?;
    let mut triangular = Triangular::new(&a, if args.upper { Triangle::Upper } else { Triangle::Lower })
        .diagonal(if args.unit_diagonal { Diagonal::Unit } else { Diagonal::NonUnit });
    if args.transpose {
        triangular = triangular.transpose();
    } else if args.adjoint {
        triangular = triangular.adjoint();
    }
    let plan = triangular.analyze(q).wait().map_err(|error| explain(&error, &args.system.a))?;
    let mut x = q.upload(system.rhs.values())?;
    plan.solve_in_place(q, S::ONE, x.view_mut(system.layout())?)?;
    save(&system.solution(q, &x)?, &args.system.output, json!({}), device, out)
}
