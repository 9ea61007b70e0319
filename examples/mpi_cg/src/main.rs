//! Solves Poisson's equation in a cube by CG, with a slab of rows and one device for each MPI rank.
//!
//! `mpirun -n RANKS mpi_cg [POINTS ALONG A SIDE]`. Each rank preconditions with IC(0) of its own block.

use mpi::collective::SystemOperation;
use mpi::point_to_point::send_receive_into;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use wavelin::{Csr, Device, HostCsr, Ic0, IndexBase, Krylov, Operator, Queue, Result, Selector, VecView, VecViewMut};

/// One rank's rows: the seven-point stencil within its slab, and -1 towards the slabs on either side.
struct Slab {
    block: Csr<f64>,
    /// The points in one plane.
    plane: u64,
}

impl Slab {
    fn new(q: &Queue, side: u64, planes: u64) -> Result<Self> {
        let (plane, n) = (side * side, side * side * planes);
        let mut entries: Vec<_> = (0..n).map(|point| (point, point, 6.0)).collect();
        for (stride, len) in [(1, side), (side, side), (plane, planes)] {
            let inner = (0..n).filter(|point| point / stride % len > 0);
            entries.extend(inner.flat_map(|point| [(point, point - stride, -1.0), (point - stride, point, -1.0)]));
        }
        let (rows, cols, values): (Vec<_>, Vec<_>, Vec<_>) = entries.into_iter().collect();
        Ok(Self { block: HostCsr::from_triplets((n, n), &rows, &cols, &values, IndexBase::Zero)?.upload(q)?, plane })
    }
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

fn totals(parts: &[f64]) -> Vec<f64> {
    let mut totals = vec![0.0; parts.len()];
    SimpleCommunicator::world().all_reduce_into(parts, &mut totals[..], SystemOperation::sum());
    totals
}

/// The ranks on one machine take its GPUs in turn.
fn open(world: &SimpleCommunicator) -> Result<Device> {
    let mut gpus = Device::list().wait()?.devices;
    gpus.retain(|info| info.is_gpu && info.types.contains(&wavelin::ElementType::F64));
    let alike = gpus.iter().take_while(|info| info.backend == gpus[0].backend).count();
    let local_rank = world.split_shared(0).rank() as usize;
    Device::open_with(local_rank.checked_rem(alike).map_or(Selector::Cpu, |i| gpus[i].selector)).wait()
}

fn solve(world: &SimpleCommunicator) -> Result<(), Box<dyn std::error::Error>> {
    let side: u64 = std::env::args().nth(1).map_or(Ok(21), |text| text.parse())?;
    let (rank, ranks) = (world.rank() as u64, world.size() as u64);
    if side < ranks {
        return Err(format!("{side} planes cannot be shared among {ranks} ranks").into());
    }
    let device = open(world)?;
    let q = device.queue();
    let slab = Slab::new(q, side, side * (rank + 1) / ranks - side * rank / ranks)?;
    let ic = Ic0::factor(q, &slab.block).wait()?;
    let (b, mut x) = (q.full(slab.block.nrows(), 1.0)?, q.zeros(slab.block.nrows())?);
    let report = Krylov::cg(&slab)
        .preconditioner(&ic)
        .rtol(1e-11)
        .global_sum(|q, parts| {
            let sums = totals(&q.read(&parts).wait()?);
            q.write(parts, &sums)
        })
        .solve(q, &b, &mut x)
        .wait()?;

    // Figures that do not depend on the number of ranks.
    let moments = totals(&[q.dot_host(&x, &b).wait()?[0], q.dot_host(&x, &x).wait()?[0]]);
    if rank == 0 {
        eprintln!("{ranks} ranks, the first on {}: {report:?}", device.info());
        println!("sum {:.7e} norm {:.7e}", moments[0], moments[1].sqrt());
    }
    Ok(())
}

fn main() {
    let universe = mpi::initialize().expect("MPI is initialised once");
    if let Err(error) = solve(&universe.world()) {
        eprintln!("error: {error}");
        // The other ranks would wait for this one for ever.
        universe.world().abort(1);
    }
}
