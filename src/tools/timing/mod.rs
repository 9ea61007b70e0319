//! Checked timings of the public API, shared by `wavelin bench`, the tour and `benches/versus`.

mod dense;
mod experts;
mod shapes;
mod sparse;
mod systems;
mod tune;
mod unlike;

use std::time::{Duration, Instant};

pub use crate::base::input::InputType;
pub use crate::tuning::TuningFile;
pub use dense::{DotInput, GemmInput};
pub use experts::ExpertsInput;
pub use shapes::{GemmShape, ShapesFile};
pub use sparse::{SolveInput, laplacian, with_lower_pattern_of};
pub use systems::{CgInput, CsrArrays, MultigridInput, SetupInput, Solved, SpmvInput};
pub use tune::{Timing, Timings, tune, tune_unlike, usual_shapes};
pub use unlike::UnlikeInput;

use super::suite::Checked;
use crate::{Device, Result};

/// A result that was checked, and how long it takes.
#[derive(Clone, Debug)]
pub struct Measurement {
    /// The median time of one call.
    pub seconds: f64,
    /// Floating-point operations in one call.
    pub flops: f64,
    /// Bytes of one call's inputs and outputs.
    pub bytes: f64,
    /// The worst error, as a fraction of the error allowed.
    pub error: f64,
    /// The algorithm that the routine chose, where it names one.
    pub algorithm: Option<String>,
}

/// The median time of `call`, which gets the number of the call and only enqueues.
///
/// Half of `duration` warms the device up, since clocks ramp slowly. The rest is five batches, each
/// of many calls and one `wait`.
pub fn time<E>(
    duration: Duration,
    mut call: impl FnMut(usize) -> Result<(), E>,
    mut wait: impl FnMut() -> Result<(), E>,
) -> Result<f64, E> {
    const BATCHES: usize = 5;
    let mut made = 0;
    let mut batch = |calls: usize| {
        let start = Instant::now();
        (made..made + calls).try_for_each(&mut call)?;
        wait()?;
        made += calls;
        Ok(start.elapsed().as_secs_f64() / calls as f64)
    };
    let target = duration.as_secs_f64() / 2.0 / BATCHES as f64;
    let (start, mut calls) = (Instant::now(), 1);
    loop {
        let each = batch(calls)?;
        calls = ((target / each) as usize).clamp(1, 8 * calls);
        if start.elapsed() >= duration / 2 {
            break;
        }
    }
    let mut times = (0..BATCHES).map(|_| batch(calls)).collect::<Result<Vec<_>, E>>()?;
    times.sort_by(f64::total_cmp);
    Ok(times[BATCHES / 2])
}

/// The name of the vendor's library of products, if one is installed for this device. The first call loads it.
pub fn vendor_library(device: &Device) -> Option<&'static str> {
    device.queue().backend().vendor().map(|library| library.name())
}

/// The flops in one multiply-add.
pub(super) fn flops_each(ty: crate::ElementType) -> f64 {
    if ty.is_complex() { 8.0 } else { 2.0 }
}

/// Runs `aside` on another thread. Drawing or judging a large input takes as long as timing it.
pub fn meanwhile<A: Send, B>(aside: impl FnOnce() -> A + Send, here: impl FnOnce() -> B) -> (A, B) {
    std::thread::scope(|scope| {
        let (thread, result) = (scope.spawn(aside), here());
        (thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), result)
    })
}

/// How many copies of inputs this large to use in turn, so that a GPU's cache cannot hold them.
pub fn rotation(bytes: f64) -> usize {
    const BEYOND_CACHE: f64 = 160e6;
    ((BEYOND_CACHE / bytes).ceil() as usize).clamp(1, 64)
}

pub(super) fn copies<T>(device: &Device, bytes: f64, make: impl FnMut() -> Result<T>) -> Result<Vec<T>> {
    std::iter::repeat_with(make).take(if device.info().is_gpu { rotation(bytes) } else { 1 }).collect()
}

/// What measuring gives: the library's error if it refused the work, else the oracle's verdict.
pub type Measured = Result<Checked<Measurement>>;
