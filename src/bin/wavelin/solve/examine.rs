//! What is found out about a system before any device is opened.

use wavelin::__private::inspect::{self, Profile};
use wavelin::Field;

use super::plan::Evidence;
use crate::args::{Method, Precond};
use crate::output::Output;
use crate::system::System;
use crate::{Outcome, args};

/// Refuses a system that is not finite, and makes a negative diagonal positive, as CG, IC(0) and multigrid need it.
pub fn examine<S: Field>(system: &mut System<S>, args: &args::Solve, out: &Output) -> Outcome<Evidence> {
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
    Ok(Evidence { matrix, blocks })
}

/// Why no x can meet the tolerance, if an equation that says `0 = b` shows that.
pub fn contradiction<S: Field>(system: &System<S>, matrix: &Profile, args: &args::Solve) -> Option<String> {
    let row = matrix.empty_row?;
    let allowed = |col| args.atol.max(args.rtol * inspect::column_size(&system.rhs, col));
    let is_unmet = (0..system.rhs.ncols()).any(|col| inspect::size_at(&system.rhs, row, col) > allowed(col));
    is_unmet
        .then(|| format!("row {} has no nonzero entry but its right-hand side does, so there is no solution", row + 1))
}
