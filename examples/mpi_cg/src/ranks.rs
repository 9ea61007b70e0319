//! All that passes between ranks: the planes at the slabs' edges, and sums.

use mpi::collective::SystemOperation;
use mpi::point_to_point::send_receive_into;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use wavelin::{Csr, Operator, Queue, Result, VecView, VecViewMut};

/// One rank's rows of A: the seven-point stencil within its slab, and -1 towards the slabs on either side.
pub struct Slab {
    pub block: Csr<f64>,
    /// The points in one plane.
    pub plane: u64,
}

impl Operator<f64> for Slab {
    fn shape(&self) -> (u64, u64) {
        self.block.shape()
    }

    fn apply(&self, q: &Queue, x: VecView<f64>, mut y: VecViewMut<f64>) -> Result<()> {
        let (world, n) = (SimpleCommunicator::world(), x.len());
        let sides = [(world.rank() - 1, 0..self.plane), (world.rank() + 1, n - self.plane..n)];
        let neighbours = sides.into_iter().filter(|(rank, _)| (0..world.size()).contains(rank));
        // Asked for first, so that the device multiplies while the planes travel.
        let edges = neighbours.map(|(rank, edge)| Ok((rank, q.read(x.slice(edge.clone())?), edge)));
        let edges = edges.collect::<Result<Vec<_>>>()?;
        q.spmv(1.0, &self.block, x, 0.0, &mut y)?;
        for (rank, ours, edge) in edges {
            let (neighbour, mut theirs) = (world.process_at_rank(rank), vec![0.0; self.plane as usize]);
            send_receive_into(&ours.wait()?[..], &neighbour, &mut theirs[..], &neighbour);
            q.axpby(-1.0, &q.upload(&theirs)?, 1.0, y.reborrow().slice(edge)?)?;
        }
        Ok(())
    }
}

pub fn totals(parts: &[f64]) -> Vec<f64> {
    let mut totals = vec![0.0; parts.len()];
    SimpleCommunicator::world().all_reduce_into(parts, &mut totals[..], SystemOperation::sum());
    totals
}

/// Replaces each rank's vector by the sum of them all.
pub fn add_up(q: &Queue, parts: VecViewMut<f64>) -> Result<()> {
    let sums = totals(&q.read(&parts).wait()?);
    q.write(parts, &sums)
}
