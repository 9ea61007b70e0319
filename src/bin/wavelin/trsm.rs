//! `wavelin trsm`.

use serde_json::json;
use wavelin::__private::{inspect, with_element};
use wavelin::{Device, Diagonal, ElementType, Field, HostCsr, Selector, Triangle, Triangular};

use crate::files::advice;
use crate::output::Output;
use crate::system::{Files, System, explain};
use crate::{Outcome, args, precision};

pub fn run(args: &args::Trsm, selector: Option<Selector>, out: &Output) -> Outcome {
    let files = Files::read(&args.system)?;
    let ty = files.ty(args.ty, ElementType::F32)?;
    with_element!(ty, S in Field => solve(&files.parse::<S>()?, args, &precision::open(selector, ty)?, out))
}

/// The triangle to solve with, and the number of nonzero entries outside it. A triangular matrix has only one.
fn choose<S: Field>(matrix: &HostCsr<S>, args: &args::Trsm) -> Outcome<(Triangle, usize)> {
    let [below, above] = [u64::gt, u64::lt]
        .map(|side| matrix.triplets().filter(|(row, col, value)| side(row, col) && *value != S::ZERO).count());
    match (args.upper, below, above) {
        (true, 1.., 0) => Err(format!(
            "{}: the matrix is lower triangular, so --upper would leave only its diagonal; drop --upper, or use \
             --transpose to solve with its transpose",
            args.system.a.display()
        )
        .into()),
        (true, ..) | (false, 0, 1..) => Ok((Triangle::Upper, below)),
        (false, ..) => Ok((Triangle::Lower, above)),
    }
}

fn solve<S: Field>(system: &System<S>, args: &args::Trsm, device: &Device, out: &Output) -> Outcome {
    let (q, (triangle, ignored)) = (device.queue(), choose(&system.matrix, args)?);
    let a = system.matrix.upload(q)?;
    let mut triangular =
        Triangular::new(&a, triangle).diagonal(if args.unit_diagonal { Diagonal::Unit } else { Diagonal::NonUnit });
    if args.transpose {
        triangular = triangular.transpose();
    } else if args.adjoint {
        triangular = triangular.adjoint();
    }
    let plan = triangular.analyze(q).wait().map_err(|error| explain(&error, &args.system.a))?;
    let mut x = q.upload(system.rhs.values())?;
    plan.solve_in_place(q, S::ONE, x.view_mut(system.layout())?)?;
    let x = system.solution(q, &x)?;
    if let Some(col) = inspect::zero_columns(&x).find(|&col| !inspect::is_zero_column(&system.rhs, col)) {
        return Err(format!("column {} of the result is too small for {}{}", col + 1, S::TYPE, advice(S::TYPE)).into());
    }
    let is_upper = triangle == Triangle::Upper;
    let (name, other) = if is_upper { ("upper", "below") } else { ("lower", "above") };
    if ignored > 0 {
        out.note(format_args!(
            "note: this solves with the {name} triangle, without the {ignored} entries {other} the diagonal; \
             `wavelin solve` takes the whole matrix"
        ))?;
    }
    let is_used = |row, col| if row == col { !args.unit_diagonal } else { (row < col) == is_upper };
    system.save(x, is_used, json!({"triangle": name, "ignored": ignored}), device, out)
}
