//! Where the time of a solve went.

use std::time::Instant;

#[derive(Clone, Copy)]
pub enum Stage {
    Read,
    Open,
    Choose,
    Upload,
    Factor,
    Iterate,
    Download,
}

/// Seconds in each stage, compiling its kernels included.
#[derive(Default)]
pub struct Times([f64; 7]);

impl Times {
    pub fn of<T>(&mut self, stage: Stage, work: impl FnOnce() -> T) -> T {
        let (start, result) = (Instant::now(), work());
        self.0[stage as usize] += start.elapsed().as_secs_f64();
        result
    }

    pub fn named(&self) -> impl Iterator<Item = (&'static str, f64)> {
        ["read", "open", "choose", "upload", "factor", "iterate", "download"].into_iter().zip(self.0)
    }
}
