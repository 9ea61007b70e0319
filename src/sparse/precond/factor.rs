//! Incomplete factorisations that keep the pattern.
//!
//! IC(0) is ILU(0) of the Hermitian matrix that the lower triangle stands for, so one kernel makes
//! both, and neither solve needs a transposed analysis.

use std::sync::Arc;

use super::elimination::Elimination;
use crate::base::element::Field;
use crate::base::error::{ErrorKind, Result, error, require};
use crate::base::layout::Layout;
use crate::op::{Change, Eliminate, Factor, NONE, Op, Operand};
use crate::operand::scalar::Term;
use crate::operand::view::{VecView, VecViewMut, View, ViewMut};
use crate::runtime::pending::Pending;
use crate::runtime::queue::Queue;
use crate::sparse::matrix::csr::Csr;
use crate::sparse::matrix::host::Arrangement;
use crate::sparse::matrix::operator::Operator;
use crate::sparse::matrix::pattern::{Pattern, Triangle};
use crate::sparse::trsm::analysis::Analysis;
use crate::sparse::trsm::plan::{Options, TriangularPlan, solve_in_turn};
use crate::sparse::trsm::schedule::Form;
use crate::sparse::trsm::substitution::Diagonal;
use crate::sparse::trsm::verdict::Verdict;

#[derive(Debug)]
struct Factors<S: Field> {
    given: Arc<Pattern>,
    /// For IC(0), the source of each entry of the factors' pattern.
    mirror: Option<Operand>,
    shift: f64,
    both: Csr<S>,
    lower: TriangularPlan<S>,
    upper: TriangularPlan<S>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Lu,
    Cholesky,
}

/// Refuses a matrix with an entry that stands only above the diagonal, where IC(0) would pass it over.
fn check_lower_holds_all<S: Field>(queue: &Queue, matrix: &Csr<S>, pattern: Arc<Pattern>) -> Pending<'static, ()> {
    let is_alone =
        |pattern: &Pattern, (row, col): (u32, u32)| col > row && pattern.find(col as usize, row as usize) == NONE;
    if !pattern.entries().any(|place| is_alone(&pattern, place)) {
        return Pending::ready(Ok(()));
    }
    queue.read(&matrix.values).and_then(move |values| {
        let size = |entry: usize| values.get(entry).map_or(0.0, |value| value.widen().norm());
        // Assembly may leave a stored zero, or rounding noise, on one side only.
        let matters = |entry, row: u32| size(entry) > S::TYPE.epsilon() * size(pattern.find(row as usize, row as usize) as usize);
        let first = pattern.entries().enumerate().find(|&(entry, place)| is_alone(&pattern, place) && matters(entry, place.0));
        first.map_or(Ok(()), |(_, (row, col))| {
            Err(error!(
                InvalidArgument,
                "row {row} has an entry in column {col} (counted from 0), but row {col} has none in column {row}; only the \
                 lower triangle is read, so store that or both, not the upper one alone"
            ))
        })
    })
}

impl<S: Field> Factors<S> {
    fn new(queue: &Queue, matrix: &Csr<S>, kind: Kind, shift: f64) -> Result<Pending<'static, Self>> {
        matrix.structure.check_square(queue)?;
        queue.check_type("the matrix", S::TYPE)?;
        require!(shift.is_finite() && shift >= 0.0, "the shift is {shift} but must be finite and not negative");
        let given = matrix.structure.pattern(queue)?;
        let (pattern, mirror) = match kind {
            Kind::Lu => (Arc::clone(&given), None),
            Kind::Cholesky => {
                let (pattern, sources) = given.mirrored()?;
                (Arc::new(pattern), Some(queue.upload_words(&sources)?))
            }
        };
        let values = queue.zeros(pattern.nnz())?;
        let both = Csr::new(queue, &Arrangement::as_given(Arc::clone(&pattern)), values)?;
        let plan = |triangle, diagonal| {
            let analysis = Analysis::shared(queue, &both.structure, Form { triangle, transposed: false })?;
            TriangularPlan::blank(queue, Arc::clone(&pattern), analysis, Options { diagonal, ..Options::default() })
        };
        let (lower, upper) = (plan(Triangle::Lower, Diagonal::Unit)?, plan(Triangle::Upper, Diagonal::NonUnit)?);
        let factors = Self { given, mirror, shift, both, lower, upper };
        // A pattern that equals its own mirror image has no entry on one side alone.
        let may_be_lopsided = !Arc::ptr_eq(&factors.both.structure, &matrix.structure);
        let stored_well = if may_be_lopsided && kind == Kind::Cholesky {
            check_lower_holds_all(queue, matrix, Arc::clone(&factors.given))
        } else {
            Pending::ready(Ok(()))
        };
        let factored = factors.update(queue, matrix)?;
        Ok(Pending::new(async { stored_well.await.and(factored.await).map(|()| factors) }))
    }

    /// It factors in scratch memory, so that a breakdown loses nothing.
    fn update(&self, queue: &Queue, matrix: &Csr<S>) -> Result<Pending<'static, ()>> {
        let (structure, nnz) = (&self.both.structure, self.both.nnz());
        queue.check_owner("the factor", structure.device)?;
        matrix.structure.check_same(queue, &self.given)?;
        let pattern = structure.pattern(queue)?;
        let (elimination, mut verdict) =
            (structure.derived((), || Elimination::new(queue, &pattern))?, Verdict::new(queue)?);
        let values = Operand::vector(queue.scratch(nnz * S::TYPE.size())?, S::TYPE, nnz);
        verdict.pick(&values, &matrix.values.whole(), self.mirror.as_ref(), Change::Keep);
        verdict.ops.extend(elimination.launches.iter().map(|run| {
            Op::Eliminate(Eliminate {
                rows: structure.rows.clone(),
                values: values.clone(),
                order: elimination.order.clone(),
                stages: elimination.stages.clone(),
                taken: run.taken.clone(),
                at_once: run.at_once,
                trips: run.trips,
                shift: Factor::Host(self.shift.into()),
                hermitian: self.mirror.is_some(),
                verdict: verdict.memory.clone(),
            })
        }));
        verdict.check_finite(&values, &pattern);
        verdict.pick(&self.both.values.whole(), &values, None, Change::Keep);
        self.lower.substitution.take(&values, &mut verdict);
        self.upper.substitution.take(&values, &mut verdict);
        self.both.note_change();
        Ok(verdict.submit(queue, ErrorKind::Breakdown))
    }
}

/// `A ≈ L U` with the pattern of A, computed on the device without pivoting. As an [`Operator`] it solves with both.
///
/// ```
/// use wavelin::{Device, HostCsr, Ilu0, IndexBase};
///
/// let device = Device::open().wait()?;
/// let q = device.queue();
/// // [4 1; 2 4.5] has no fill, so its factors are exact.
/// let a = HostCsr::from_parts((2, 2), &[0, 2, 4], &[0, 1, 0, 1], &[4.0f32, 1.0, 2.0, 4.5], IndexBase::Zero)?;
/// let ilu = Ilu0::factor(q, &a.upload(q)?).wait()?;
/// let mut x = q.zeros(2)?;
/// ilu.solve(q, &q.upload(&[6.0, 11.0])?, &mut x)?;
/// assert_eq!(q.read(&x).wait()?, [1.0, 2.0]);
/// # wavelin::Result::<()>::Ok(())
/// ```
#[derive(Debug)]
pub struct Ilu0<S: Field>(Factors<S>);

/// `A ≈ L D Lᴴ` with the pattern of a Hermitian positive definite A, computed on the device. Only
/// the lower triangle of A is read, so an entry that is stored above the diagonal alone is an `InvalidArgument`.
/// As an [`Operator`] it solves with the factors.
#[derive(Debug)]
pub struct Ic0<S: Field>(Factors<S>);

macro_rules! factorisation {
    ($name:ident, $kind:ident, $label:literal, $bad:literal, $upper:literal) => {
        impl<S: Field> $name<S> {
            /// Analyses the pattern, unless that has been done, and factors `matrix`.
            ///
            /// # Errors
            #[doc = concat!("`Breakdown` with the first row whose pivot is ", $bad, ", or whose factors are not finite.")]
            /// `ZeroPivot` if the pattern lacks a diagonal entry. `InvalidArgument` if the matrix is not square or
            /// is on another device. `Unsupported` if the device lacks the type, or past one of its limits.
            pub fn factor(queue: &Queue, matrix: &Csr<S>) -> Pending<'static, Self> {
                Self::factor_shifted(queue, matrix, 0.0)
            }

            /// Factors `A + shift * diag(A)`, where a zero in `diag(A)` counts as 1. A large enough shift
            /// avoids any breakdown on finite values (for IC(0), given a positive diagonal), and a small one preconditions better.
            ///
            /// # Errors
            /// As for [`factor`](Self::factor). `InvalidArgument` for a negative or non-finite shift.
            pub fn factor_shifted(queue: &Queue, matrix: &Csr<S>, shift: f64) -> Pending<'static, Self> {
                let factors = Pending::start(|| Factors::new(queue, matrix, Kind::$kind, shift));
                factors.and_then(|factors| Ok(Self(factors))).within($label)
            }

            /// Factors new values of the same pattern, with the same shift. No matrix data passes through
            /// the host, and calls made after this one already use the new factors.
            ///
            /// # Errors
            /// `Breakdown` as for [`factor`](Self::factor). `InvalidArgument` for another pattern or another
            /// device. The factors are then as they were.
            pub fn update(&mut self, queue: &Queue, matrix: &Csr<S>) -> Pending<'static, ()> {
                Pending::start(|| self.0.update(queue, matrix)).within($label)
            }

            #[doc = concat!("L below the diagonal, without its ones, and ", $upper, " on and above it.")]
            pub fn factors(&self) -> &Csr<S> {
                &self.0.both
            }

            /// Enqueues the solve with the factors, for a vector or for each column of a matrix.
            ///
            /// # Errors
            /// As for [`TriangularPlan::solve`].
            pub fn solve<'a, B: Layout, X: Layout>(
                &self,
                queue: &Queue,
                b: impl Into<View<'a, S, B>>,
                x: impl Into<ViewMut<'a, S, X>>,
            ) -> Result<()> {
                let (plans, one) = ([&self.0.lower, &self.0.upper], Term::Host(1.0.into()));
                solve_in_turn(queue, &plans, one, Some(b.into().erase()), x.into().erase())
                    .map_err(|e| e.within($label))
            }
        }

        impl<S: Field> Operator<S> for $name<S> {
            fn shape(&self) -> (u64, u64) {
                self.0.both.shape()
            }

            fn apply(&self, queue: &Queue, x: VecView<'_, S>, y: VecViewMut<'_, S>) -> Result<()> {
                self.solve(queue, x, y)
            }
        }
    };
}

factorisation!(Ilu0, Lu, "ilu0", "zero", "U");
factorisation!(Ic0, Cholesky, "ic0", "zero or negative", "D Lᴴ");

#[test]
fn plans_and_factors_of_one_pattern_share_an_analysis_unless_a_fresh_one_is_asked_for() -> Result<()> {
    use crate::{Device, HostCsr, IndexBase, Selector, Triangular};
    let device = Device::open_with(Selector::Cpu).wait()?;
    let q = device.queue();
    let full = |scale: f32| {
        let values = [2.0, 1.0, 1.0, 2.0].map(|value| value * scale);
        HostCsr::from_parts((2, 2), &[0, 2, 4], &[0, 1, 0, 1], &values, IndexBase::Zero)?.upload(q)
    };
    let (a, b) = (full(1.0)?, full(3.0)?);
    let (ilu, ic) = (Ilu0::factor(q, &a).wait()?, Ic0::factor(q, &b).wait()?);
    let shares = |triangular: Triangular<f32>| {
        triangular
            .analyze(q)
            .wait()
            .map(|plan| Arc::ptr_eq(&plan.substitution.analysis, &ilu.0.lower.substitution.analysis))
    };
    let lower = Triangular::new(&b, Triangle::Lower);
    assert!(
        shares(lower.clone())? && Arc::ptr_eq(&ic.0.upper.substitution.analysis, &ilu.0.upper.substitution.analysis)
    );
    assert!(!shares(lower.clone().fresh())? && !shares(lower.transpose())?);
    Ok(())
}
