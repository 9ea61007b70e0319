//! A case's work on several threads.

use std::thread;

use crate::tools::suite::checked::{Checked, Fault};

/// Runs `work` for each number from 1 to `count`, each on a thread of its own.
pub(crate) fn side_by_side(count: u8, work: impl AsyncFn(f32) -> Checked + Sync) -> Checked {
    thread::scope(|scope| {
        let work = &work;
        let workers: Vec<_> = (1..=count).map(|i| scope.spawn(move || pollster::block_on(work(i.into())))).collect();
        workers.into_iter().try_for_each(|it| it.join().unwrap_or(Err(Fault::Failed("a thread panicked".into()))))
    })
}
