//! The factors of an incomplete factorisation that keeps the pattern.
//!
//! IC(0) is ILU(0) of the Hermitian matrix that the lower triangle stands for, so one kernel makes
//! both, and neither solve needs a transposed analysis.

use std::sync::Arc;

use super::arrange::{Arranged, RowOrder};
use super::elimination::Elimination;
use crate::base::element::Field;
use crate::base::error::{Error, ErrorKind, Pivot, Result, require};
use crate::op::{Change, Eliminate, Factor, Op, Operand, Rows};
use crate::operand::buffer::Buffer;
use crate::runtime::pending::Pending;
use crate::runtime::queue::Queue;
use crate::sparse::matrix::csr::Csr;
use crate::sparse::matrix::pattern::Triangle;
use crate::sparse::matrix::structure::Structure;
use crate::sparse::trsm::analysis::{Analysis, Form};
use crate::sparse::trsm::plan::{Options, TriangularPlan};
use crate::sparse::trsm::substitution::Diagonal;
use crate::sparse::trsm::verdict::Verdict;
use crate::sparse::words::Words;

#[derive(Clone, Copy, Debug)]
pub(super) struct Recipe {
    pub is_hermitian: bool,
    pub shift: f64,
    pub order: RowOrder,
}

#[derive(Debug)]
pub(super) struct Factors<S: Field> {
    recipe: Recipe,
    given: Rows,
    /// Those of [`Arranged`].
    sources: Option<Operand>,
    pub order: Option<Buffer<u32>>,
    elimination: Arc<Elimination>,
    pub both: Csr<S>,
    pub lower: TriangularPlan<S>,
    pub upper: TriangularPlan<S>,
}

/// Makes an error at a row of the factors name that row of the matrix.
async fn in_given_order<T>(queue: &Queue, order: Option<&Words>, result: Result<T>) -> Result<T> {
    let Some((error, order)) = result.as_ref().err().zip(order) else { return result };
    let Some(pivot) = error.pivot() else { return result };
    Err(Error::at_pivot(error.kind(), Pivot { row: order.read_one(queue, pivot.row).await?.into(), ..pivot }))
}

/// Those of L and U. With an order, their slots name its rows, so a solve needs no pass that reorders b or x.
pub(super) async fn blank_plans<S: Field>(
    queue: &Queue,
    structure: &Structure,
    order: Option<&Words>,
) -> Result<[TriangularPlan<S>; 2]> {
    let plan = async |triangle, diagonal| {
        let form = Form { triangle, transposed: false };
        let analysis = match order {
            None => Analysis::shared(queue, structure, form).await?,
            Some(order) => {
                let analysis = Analysis::new(queue, structure, form).await?;
                Words::new(&analysis.slots.rows, analysis.slots.count).look_up(queue, order)?;
                Arc::new(analysis)
            }
        };
        TriangularPlan::blank(queue, structure.rows.clone(), analysis, Options { diagonal, ..Options::default() })
    };
    Ok([plan(Triangle::Lower, Diagonal::Unit).await?, plan(Triangle::Upper, Diagonal::NonUnit).await?])
}

impl<S: Field> Factors<S> {
    pub fn start(queue: &Queue, matrix: &Csr<S>, recipe: Recipe) -> Result<Pending<'static, Self>> {
        let shift = recipe.shift;
        queue.check_live("factor")?;
        matrix.structure.check_square(queue)?;
        queue.check_type("the matrix", S::TYPE)?;
        require!(shift.is_finite() && shift >= 0.0, "the shift is {shift} but must be finite and not negative");
        let (matrix, queue) = (matrix.frozen(queue)?, queue.detached());
        Ok(Pending::new(async move { Self::new(&queue, &matrix, recipe).await }))
    }

    async fn new(queue: &Queue, matrix: &Csr<S>, recipe: Recipe) -> Result<Self> {
        let Arranged { structure, sources, order } =
            Arranged::new(queue, matrix, recipe.is_hermitian, recipe.order).await?;
        let elimination = structure.derived((), Elimination::new(queue, &structure.rows)).await;
        let elimination = in_given_order(queue, order.as_ref(), elimination).await?;
        let [lower, upper] = blank_plans(queue, &structure, order.as_ref()).await?;
        let factors = Self {
            recipe,
            given: matrix.structure.rows.clone(),
            sources: sources.as_ref().map(Words::operand),
            order: order.map(|order| Buffer::new(order.memory, queue.id, order.len)),
            elimination,
            both: Csr::with(Arc::clone(&structure), queue.zeros(structure.rows.entries)?),
            lower,
            upper,
        };
        factors.update(queue, matrix)?.await.map(|()| factors)
    }

    /// It factors in scratch memory, so that a breakdown loses nothing.
    pub fn update(&self, queue: &Queue, matrix: &Csr<S>) -> Result<Pending<'static, ()>> {
        let (rows, nnz, elimination) = (&self.both.structure.rows, self.both.nnz(), &self.elimination);
        queue.check_owner("the factor", self.both.structure.device)?;
        let mut verdict = Verdict::new(queue, &matrix.structure, &self.given)?;
        let values = Operand::vector(queue.scratch(nnz * S::TYPE.size())?, S::TYPE, nnz);
        verdict.pick(&values, &matrix.values.whole(), self.sources.as_ref(), Change::Keep);
        verdict.ops.extend(elimination.launches.iter().map(|run| {
            Op::Eliminate(Eliminate {
                rows: rows.clone(),
                values: values.clone(),
                diagonal: elimination.diagonal.clone(),
                order: elimination.order.clone(),
                stages: elimination.stages.clone(),
                taken: run.taken.clone(),
                groups: run.groups,
                trips: run.trips,
                shift: Factor::Host(self.recipe.shift.into()),
                hermitian: self.recipe.is_hermitian,
                verdict: verdict.memory.clone(),
            })
        }));
        verdict.check_finite(&values, rows);
        verdict.pick(&self.both.values.whole(), &values, None, Change::Keep);
        self.lower.substitution.take(&values, &mut verdict);
        self.upper.substitution.take(&values, &mut verdict);
        self.both.note_change();
        let factored = verdict.submit(queue, ErrorKind::Breakdown);
        let Some(order) = self.order.as_ref().map(|order| Words::new(&order.memory, order.len())) else {
            return Ok(factored);
        };
        let queue = queue.detached();
        Ok(Pending::new(async move { in_given_order(&queue, Some(&order), factored.await).await }))
    }
}
