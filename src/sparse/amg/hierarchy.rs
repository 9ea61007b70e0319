//! All levels of a matrix, from the finest down.

use std::sync::Arc;

use super::aggregates::is_hermitian;
use super::coarsening::Coarsening;
use super::cycle::{Cycle, Smoother};
use super::level::{Finest, Level, Role, Scaled};
use super::near_null::NearNull;
use super::workshop::{Workshop, does_not_coarsen};
use crate::base::element::Field;
use crate::base::error::Result;
use crate::operand::buffer::Buffer;
use crate::runtime::queue::Queue;
use crate::sparse::matrix::csr::Csr;
use crate::sparse::matrix::structure::Structure;

/// Everything that depends on the matrix's values.
pub(super) struct Values<S: Field> {
    /// The user's own.
    pub diagonal: Buffer<S>,
    pub levels: Vec<Level<S>>,
}

/// The most that the complexity may be, unless the near-null vectors outnumber the unknowns of a node.
const MOST_COMPLEXITY: f64 = 3.0;

/// The ways from each level to the next.
struct Plan<S> {
    pattern: Arc<Structure>,
    smoother: Smoother,
    coarsenings: Vec<Coarsening<S>>,
    /// The vectors and the threshold of the level after those, until the plan is whole.
    next: Option<(NearNull<S>, f64)>,
    /// The entries that further levels may have.
    room: f64,
}

impl<S: Field> Plan<S> {
    /// Finds the way down from the last level, if that is still to be done and there is one.
    async fn extend(&mut self, shop: &Workshop<'_>, level: &Level<S>, diagonal: &Buffer<S>) -> Result<()> {
        let (Some((vectors, threshold)), Role::Smoothed(_)) = (self.next.take(), &level.role) else { return Ok(()) };
        let found = Coarsening::new(shop, (&level.matrix, diagonal), (vectors, threshold), self.coarsenings.len());
        let Some((coarsening, vectors)) = found.await? else { return Ok(()) };
        self.room -= coarsening.coarse.rows.entries as f64;
        if self.room < 0.0 {
            return Err(does_not_coarsen("its coarse levels fill in, and would have far more entries than itself"));
        }
        self.coarsenings.push(coarsening);
        self.next = Some((vectors, threshold / 2.0));
        Ok(())
    }

    /// The values that follow from the finest level's.
    async fn follow(&mut self, shop: &Workshop<'_>, (mut below, diagonal): Finest<S>) -> Result<Values<S>> {
        let mut levels = Vec::new();
        while let Some(Scaled { matrix, diagonal }) = below.take() {
            let mut level = Level::new(shop, matrix, levels.len(), |radius| self.smoother.factors(radius)).await?;
            self.extend(shop, &level, &diagonal).await?;
            if let Some(coarsening) = self.coarsenings.get(levels.len()) {
                let (transfer, coarse) = coarsening.apply(shop, &level, &diagonal)?;
                (level.transfer, below) = (Some(transfer), Some(coarse));
            }
            levels.push(level);
        }
        Ok(Values { diagonal, levels })
    }
}

impl<S: Field> Values<S> {
    fn buffers(&self) -> impl Iterator<Item = &Buffer<S>> {
        self.levels.iter().flat_map(Level::buffers).chain([&self.diagonal])
    }
}

pub(super) struct Hierarchy<S: Field> {
    plan: Plan<S>,
    pub values: Values<S>,
}

impl<S: Field> Hierarchy<S> {
    pub async fn new(
        shop: &Workshop<'_>,
        matrix: &Csr<S>,
        (vectors, threshold): (NearNull<S>, f64),
        smoother: Option<Smoother>,
    ) -> Result<Self> {
        let (pattern, finest) = (Arc::clone(&matrix.structure), Scaled::finest(shop, matrix, &matrix.structure).await?);
        let smoother = match (smoother, &finest.0) {
            (None, Some(level)) if !is_hermitian(shop, level).await? => Smoother::Jacobi,
            _ => smoother.unwrap_or(Smoother::Chebyshev),
        };
        let widening = (vectors.width as f64 / vectors.block as f64).max(1.0);
        let room = (MOST_COMPLEXITY - 1.0) * widening * widening * matrix.nnz() as f64;
        let mut plan = Plan { pattern, smoother, coarsenings: Vec::new(), next: Some((vectors, threshold)), room };
        Ok(Self { values: plan.follow(shop, finest).await?, plan })
    }

    pub fn cycle(&self, shop: &Workshop) -> Result<Option<Cycle>> {
        Cycle::new(shop, &self.values.levels, self.plan.smoother)
    }

    /// The new values take the place of the old in one call, and only once all of them are known to be sound.
    pub async fn update(&mut self, queue: &Queue, matrix: &Csr<S>) -> Result<()> {
        queue.check_owner("the preconditioner", self.plan.pattern.device)?;
        let shop = Workshop::new(queue, u64::MAX);
        let new = self.plan.follow(&shop, Scaled::finest(&shop, matrix, &self.plan.pattern).await?).await?;
        let pairs = new.buffers().zip(self.values.buffers());
        queue.submit(&Vec::from_iter(pairs.flat_map(|(new, old)| queue.copy_ops(&new.whole(), &old.whole()))))
    }
}
