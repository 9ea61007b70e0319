//! How many steps the host enqueues before it looks at the device again. That follows from the residuals alone, so
//! what is enqueued never depends on timing.
//!
//! A look leaves the device idle for a round trip, and a step past the end still costs its products.

use super::scalars::{INTERVAL, Look};
use super::system::System;
use crate::base::element::Field;

const USUAL: u64 = INTERVAL as u64;
const LONGEST: u64 = 10 * USUAL;

/// Without a preconditioner, a step on a matrix of up to so many entries takes a fraction of a look's time, so
/// batches are so many times as long.
const CHEAP_STEP: (u64, u64) = (1 << 20, 4);

#[derive(Clone, Copy)]
pub(super) struct Pace {
    /// The bounds of the longest batch, which is otherwise half of the steps so far.
    least: u64,
    most: u64,
    is_fixed: bool,
}

impl Pace {
    /// A watcher hears of every step, and the device remembers only a few. Other processes must keep the same pace,
    /// whatever their devices and matrices are, so they count as watchers. A device that is the host is never idle.
    pub fn new<S: Field>(system: &System<S>, is_watched: bool, is_fixed: bool) -> Self {
        let is_cheap =
            system.preconditioner.is_none() && system.matrix.as_csr().is_some_and(|it| it.nnz() <= CHEAP_STEP.0);
        let times = if is_cheap { CHEAP_STEP.1 } else { 1 };
        let most = if is_watched || !system.queue.info().is_gpu { USUAL } else { times * LONGEST };
        Self { least: most.min(times * USUAL), most, is_fixed }
    }

    /// The number of steps at the next look, given the last one and the reduction that ends the cycle.
    pub fn next_look(&self, last: Option<&Look>, reduction: f64) -> u64 {
        let done = last.map_or(0, |look| look.steps);
        let batch = match last {
            _ if self.is_fixed => self.most,
            None => 1,
            Some(look) => {
                let span = done.min(USUAL - 1);
                let rate = (look.estimate() / look.after(done - span)).ln() / span as f64;
                let expected =
                    if rate < 0.0 { ((reduction / look.estimate()).ln() / rate).ceil() as u64 } else { u64::MAX };
                expected.clamp(1, (done / 2).clamp(self.least, self.most))
            }
        };
        // Recorded steps go in whole intervals.
        Some((done + batch) / USUAL * USUAL).filter(|&end| end > done && batch >= USUAL).unwrap_or(done + batch)
    }
}
