//! Races that show only on a busy GPU, as results that differ from one run to the next.

use crate::tools::suite::checked::{Checked, same};
use crate::tools::suite::harness::{Case, Level, Trial};
use crate::tools::suite::inputs::sample::{Grid, Sample, Values};
use crate::{Element, F8E4M3, Gemm, MatLayout, bf16};

const RUNS: usize = 40;

/// There are many short tiles for each compute unit, so that some workgroups store while their neighbours load.
async fn repeats<T: Element<Compute = f32>>(trial: &mut Trial<'_>) -> Checked {
    trial.needs_hardware()?;
    let (q, [m, n, k]) = (trial.q, [2200, 1028, 640]);
    let [a, b] = [m, n].map(|rows| Sample::<T>::new(Grid::packed(1, rows, k), Values::Random, &mut trial.rng));
    let (left, right, layout) = (q.upload(&a.data)?, q.upload(&b.data)?, MatLayout::row_major(m, n));
    let gemm = Gemm::new(left.view(a.grid.matrices())?, right.view(b.grid.matrices())?.t());
    let mut results = (0..RUNS).map(|_| q.zeros::<f32>(m * n)).collect::<crate::Result<Vec<_>>>()?;
    let algorithms = gemm.algorithms(trial.device, results[0].view_mut(layout)?)?;
    for algorithm in algorithms.iter().filter(|it| it.uses_matrix_cores() && it.workspace() == 0) {
        results.iter_mut().try_for_each(|d| gemm.clone().algorithm(algorithm).run(q, d.view_mut(layout)?))?;
        let first = q.read(&results[0]).await?;
        for d in &results[1..] {
            same(&q.read(d).await?, &first).map_err(|fault| fault.within(algorithm))?;
        }
    }
    Ok(())
}

pub(super) fn cases() -> Vec<Case> {
    vec![
        Case::new(Level::Full, "gemm/bf16/repeats-when-busy", repeats::<bf16>),
        Case::new(Level::Full, "gemm/e4m3/repeats-when-busy", repeats::<F8E4M3>),
    ]
}
