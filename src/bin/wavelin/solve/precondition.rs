//! Making the preconditioner of an attempt, with the remedies for a set-up that fails.

use wavelin::__private::inspect;
use wavelin::{Amg, Csr, ErrorKind, Field, Ic0, Ilu0, Ilut, Jacobi, Operator, PivotFault, Queue, RowOrder};

use super::plan::{Attempt, Form};
use crate::Outcome;
use crate::args::{Precond, name};
use crate::output::Output;
use crate::system::{counted_from_one, describe};

/// A factorisation that breaks down is tried again with this shift, doubled each time.
const FIRST_SHIFT: f64 = 1e-3;
const SHIFTS: i32 = 20;

/// Those of ILUT's usual form and of its fine one.
const DROP_TOLERANCES: [f64; 2] = [1e-4, 1e-10];

/// ILUT's factors may have this many times the matrix's entries, within these bounds on their number.
const FILL: (f64, [f64; 2]) = (30.0, [4e6, 1e8]);

pub struct Preconditioner<S> {
    pub operator: Option<Box<dyn Operator<S>>>,
    pub shift: f64,
    /// Whether the fill limit has decided what ILUT drops, so that a lower tolerance would change nothing.
    pub is_full: bool,
}

/// Why there is none. That rules out an attempt, and does not end the command.
pub struct Refusal {
    pub why: String,
    pub kind: ErrorKind,
}

pub struct Maker<'a, S: Field> {
    pub q: &'a Queue,
    pub a: &'a Csr<S>,
    pub out: &'a Output,
}

impl<S: Field> Maker<'_, S> {
    pub fn make(&self, attempt: Attempt) -> Outcome<Result<Preconditioner<S>, Refusal>> {
        let blocks = || inspect::definite_blocks(&self.a.read(self.q).wait()?)?.upload(self.q);
        let blocks = (attempt.form == Form::Blocks).then(blocks).transpose()?;
        let a = blocks.as_ref().unwrap_or(self.a);
        let error = match self.shifted(a, attempt, 0.0) {
            Ok(preconditioner) => return Ok(Ok(preconditioner)),
            Err(error) if error.kind() == ErrorKind::DeviceLost => return Err(error.into()),
            Err(error) => error,
        };
        let (kind, prefix) = (error.kind(), format!("{}: ", name(attempt.precond)));
        let cause = if attempt.precond == Precond::Ilut { counted_from_one(&error) } else { describe(&error) };
        let why = format!("{} failed: {}", name(attempt.precond), cause.trim_start_matches(&prefix));
        if kind != ErrorKind::Breakdown || !matches!(attempt.precond, Precond::Ilu0 | Precond::Ic0) {
            return Ok(Err(Refusal { why, kind }));
        }
        for shift in (0..SHIFTS).map(|i| FIRST_SHIFT * 2f64.powi(i)) {
            match self.shifted(a, attempt, shift) {
                Err(error) if error.kind() == ErrorKind::Breakdown => {}
                other => {
                    self.out
                        .note(format_args!("note: {why}; retried with the diagonal shifted by {shift} of itself"))?;
                    return Ok(Ok(other?));
                }
            }
        }
        Ok(Err(Refusal { why: format!("{why}, and no shift of the diagonal helps"), kind }))
    }

    fn shifted(&self, a: &Csr<S>, attempt: Attempt, shift: f64) -> wavelin::Result<Preconditioner<S>> {
        let (q, order) =
            (self.q, if attempt.form == Form::Multicolour { RowOrder::Multicolour } else { RowOrder::Given });
        let operator: Option<Box<dyn Operator<S>>> = match attempt.precond {
            Precond::None => None,
            Precond::Jacobi => Some(Box::new(Jacobi::new(q, a).wait()?)),
            Precond::Ilu0 => Some(Box::new(Ilu0::options().order(order).shift(shift).factor(q, a).wait()?)),
            Precond::Ic0 => Some(Box::new(Ic0::options().order(order).shift(shift).factor(q, a).wait()?)),
            Precond::Amg => Some(Box::new(Amg::new(q, a).wait()?)),
            Precond::Ilut => return self.ilut(DROP_TOLERANCES[usize::from(attempt.form == Form::Fine)]),
        };
        Ok(Preconditioner { operator, shift, is_full: false })
    }

    fn ilut(&self, tolerance: f64) -> wavelin::Result<Preconditioner<S>> {
        let (entries, (times, [least, most])) = (self.a.nnz().max(1) as f64, FILL);
        // A plan takes up to four words for each entry, in one buffer.
        let most = most.min(self.q.info().max_view_bytes as f64 / 16.0);
        let limit = ((times * entries).max(least).min(most) / entries).max(2.0);
        let options = Ilut::options().drop_tolerance(tolerance).fill_limit(limit);
        let ilut = match options.factor(self.q, self.a).wait() {
            Err(error) if error.pivot().is_some_and(|pivot| pivot.fault == PivotFault::Unmatched) => {
                self.out.note("note: the matching takes too many steps, so ilut goes without it")?;
                options.without_matching().factor(self.q, self.a).wait()
            }
            other => other,
        }?;
        let used = ilut.drop_tolerance();
        if used > tolerance {
            self.out.note(format_args!("note: ilut's drop tolerance was raised to {used:.0e} to limit its fill"))?;
        }
        Ok(Preconditioner { operator: Some(Box::new(ilut)), shift: 0.0, is_full: used > tolerance })
    }
}
