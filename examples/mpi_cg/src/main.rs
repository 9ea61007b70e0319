//! Solves Poisson's equation in a cube by CG with multigrid, with a slab of rows and one device for each MPI rank.
//!
//! `mpirun -n RANKS mpi_cg [POINTS ALONG A SIDE] [local]`. With `local`, the preconditioner is each rank's multigrid
//! alone. That is all that one rank needs, but it takes ever more steps as ranks are added.

mod grid;
mod preconditioner;
mod ranks;

use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use wavelin::{Amg, Device, Krylov, Operator, Result, Selector};

use grid::Grid;
use preconditioner::TwoLevel;
use ranks::{Slab, add_up, totals};

/// The ranks on one machine take its GPUs in turn.
fn open(world: &SimpleCommunicator) -> Result<Device> {
    let mut gpus = Device::list().wait()?.devices;
    gpus.retain(|info| info.is_gpu && info.types.contains(&wavelin::ElementType::F64));
    let alike = gpus.iter().take_while(|info| info.backend == gpus[0].backend).count();
    let local_rank = world.split_shared(0).rank() as usize;
    Device::open_with(local_rank.checked_rem(alike).map_or(Selector::Cpu, |i| gpus[i].selector)).wait()
}

fn solve(world: &SimpleCommunicator) -> Result<(), Box<dyn std::error::Error>> {
    let mut args = Vec::from_iter(std::env::args().skip(1));
    let is_local = args.pop_if(|word| word == "local").is_some();
    let side: u64 = match &args[..] {
        [] => 24,
        [text] if let Ok(side @ ..=1000) = text.parse() => side,
        _ => return Err("usage: mpi_cg [POINTS ALONG A SIDE, at most 1000] [local]".into()),
    };
    let (rank, ranks) = (world.rank() as u64, world.size() as u64);
    if side < ranks {
        return Err(format!("{side} planes cannot be shared among {ranks} ranks").into());
    }
    let device = open(world)?;
    let q = device.queue();
    let grid = Grid { side, planes: side * rank / ranks..side * (rank + 1) / ranks };
    let slab = Slab { block: grid.block(q)?, plane: side * side };
    let local = Amg::new(q, &slab.block).wait()?;
    let preconditioner: Box<dyn Operator<f64>> =
        if is_local { Box::new(local) } else { Box::new(TwoLevel::new(q, &grid, &slab, local)?) };

    let (b, mut x) = (q.full(slab.block.nrows(), 1.0)?, q.zeros(slab.block.nrows())?);
    let cg = Krylov::cg(&slab).preconditioner(&preconditioner).rtol(1e-11).global_sum(add_up);
    let report = cg.solve(q, &b, &mut x).wait()?;

    // Figures that do not depend on the number of ranks.
    let moments = totals(&[q.dot_host(&x, &b).wait()?[0], q.dot_host(&x, &x).wait()?[0]]);
    if rank == 0 {
        eprintln!("{ranks} ranks, the first on {}: {report:?}", device.info());
        println!("steps {} sum {:.7e} norm {:.7e}", report.iterations, moments[0], moments[1].sqrt());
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
