//! Other cases again, with every launch cut as one that is too long for a submission is.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::op::{GROUP, Slicing};
use crate::runtime::queue::Sink;
use crate::tools::suite::checked::{Checked, ensure};
use crate::tools::suite::harness::{Case, Level, Trial};
use crate::{BackendKind, Device};

/// Parts of their names. The first that has each is at the quick level.
const CHOSEN: [&str; 8] = [
    "/132x68x76/",
    "gemm/f16,f16,f16/36x",
    "dot/f32/",
    "spmm/f32/",
    "trsm/f64/",
    "factor/c64/g",
    "f16/transfers",
    "arbitrary/",
];

const THREE_AT_A_TIME: Slicing = Slicing { units: 3, max_cost: 0 };

pub(super) fn cases(all: impl Iterator<Item = Case>) -> impl Iterator<Item = Case> {
    let mut seen = [false; CHOSEN.len()];
    let again = all.filter(|case| case.level() == Level::Quick).filter_map(move |case| {
        let kind = CHOSEN.iter().position(|part| case.id().contains(part))?;
        let level = if std::mem::replace(&mut seen[kind], true) { Level::Full } else { Level::Quick };
        Some(Case::new(level, format!("sliced/{}", case.id()), async move |trial| {
            case.run_within(trial, &impatient(trial.device).0).await
        }))
    });
    again.chain([Case::quick("sliced/launches-are-cut", launches_are_cut)])
}

/// The same device behind a queue that cuts launches short, and the count of grids that the backend launches for it.
fn impatient(device: &Device) -> (Device, Arc<AtomicU64>) {
    let grids = Arc::<AtomicU64>::default();
    let counted = Arc::clone(&grids);
    let sink: Sink =
        Arc::new(move |backend, call| backend.run(call).map(|grids| _ = counted.fetch_add(grids, Relaxed)));
    (Device::around(device.queue().with_sink(THREE_AT_A_TIME, sink)), grids)
}

/// Cutting changes no bit of a result, so the other cases here would also pass on a backend that never cuts.
async fn launches_are_cut(trial: &mut Trial<'_>) -> Checked {
    let (device, grids) = impatient(trial.device);
    // 31 workgroups, since each invocation fills four elements.
    device.queue().full(31 * 4 * GROUP, 1.0f32)?;
    let (got, wanted) = (grids.load(Relaxed), if device.info().backend == BackendKind::Cpu { 0 } else { 11 });
    ensure!(got == wanted, "31 workgroups, three at a time, were launched as {got} grids, not {wanted}");
    Ok(())
}
