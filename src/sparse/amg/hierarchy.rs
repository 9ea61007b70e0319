//! All levels of a matrix, from the finest down.

use std::sync::Arc;

use super::coarsening::Coarsening;
use super::cycle::Smoother;
use super::level::{Level, Role, Scaled};
use super::near_null::NearNull;
use super::workshop::Workshop;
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

/// The ways from each level to the next.
struct Plan<S> {
    pattern: Arc<Structure>,
    smoother: Smoother,
    coarsenings: Vec<Coarsening<S>>,
    /// The vectors and the threshold of the level after those, until the plan is whole.
    next: Option<(NearNull<S>, f64)>,
}

impl<S: Field> Plan<S> {
    /// The values for a matrix. The first call also finds the coarsenings.
    async fn follow(&mut self, shop: &Workshop<'_>, matrix: &Csr<S>) -> Result<Values<S>> {
        let ((mut below, diagonal), mut levels) = (Scaled::finest(shop, matrix, &self.pattern).await?, Vec::new());
        while let Some(Scaled { matrix, diagonal }) = below.take() {
            let depth = levels.len();
            let mut level = Level::new(shop, matrix, depth, |radius| self.smoother.factors(radius)).await?;
            if let (Some((vectors, threshold)), Role::Smoothed(_)) = (self.next.take(), &level.role)
                && let Some((coarsening, vectors)) =
                    Coarsening::new(shop, (&level.matrix, &diagonal), (vectors, threshold), depth).await?
            {
                self.coarsenings.push(coarsening);
                self.next = Some((vectors, threshold / 2.0));
            }
            if let Some(coarsening) = self.coarsenings.get(depth) {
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
        first: (NearNull<S>, f64),
        smoother: Smoother,
    ) -> Result<Self> {
        let mut plan =
            Plan { pattern: Arc::clone(&matrix.structure), smoother, coarsenings: Vec::new(), next: Some(first) };
        Ok(Self { values: plan.follow(shop, matrix).await?, plan })
    }

    /// The new values take the place of the old in one call, and only once all of them are known to be sound.
    pub async fn update(&mut self, queue: &Queue, matrix: &Csr<S>) -> Result<()> {
        queue.check_owner("the preconditioner", self.plan.pattern.device)?;
        let new = self.plan.follow(&Workshop::new(queue, u64::MAX), matrix).await?;
        let pairs = new.buffers().zip(self.values.buffers());
        queue.submit(&Vec::from_iter(pairs.flat_map(|(new, old)| queue.copy_ops(&new.whole(), &old.whole()))))
    }
}
