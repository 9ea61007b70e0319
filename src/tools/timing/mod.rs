//! Checked timings of the public API, shared by `wavelin bench`, the tour and `benches/versus`.

mod dense;
#[cfg(feature = "cli")]
mod experts;
mod shapes;
mod sparse;
#[cfg(feature = "cli")]
mod systems;
#[cfg(feature = "cli")]
mod tune;
#[cfg(feature = "cli")]
mod unlike;

use std::time::Duration;

use web_time::Instant;

pub use dense::{DotInput, GemmInput};
pub use shapes::GemmShape;
pub use sparse::{SolveInput, laplacian};
#[cfg(feature = "cli")]
pub use {
    crate::base::input::InputType,
    crate::tuning::TuningFile,
    experts::ExpertsInput,
    shapes::ShapesFile,
    sparse::with_lower_pattern_of,
    systems::*,
    tune::{Timing, Timings, tune, tune_unlike, usual_shapes},
    unlike::UnlikeInput,
};

use super::suite::Checked;
use crate::backend::patience::block_on;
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
    pollster::block_on(timing(duration, async |i| call(i), async || wait()))
}

/// As [`time`], where a browser may have to be returned to.
pub(super) async fn timing<E>(
    duration: Duration,
    mut call: impl AsyncFnMut(usize) -> Result<(), E>,
    mut wait: impl AsyncFnMut() -> Result<(), E>,
) -> Result<f64, E> {
    const BATCHES: usize = 5;
    let mut made = 0;
    let mut batch = async |calls: usize| {
        let start = Instant::now();
        for number in made..made + calls {
            call(number).await?;
        }
        wait().await?;
        made += calls;
        Ok(start.elapsed().as_secs_f64() / calls as f64)
    };
    let target = duration.as_secs_f64() / 2.0 / BATCHES as f64;
    let (start, mut calls) = (Instant::now(), 1);
    loop {
        let each = batch(calls).await?;
        calls = ((target / each) as usize).clamp(1, 8 * calls);
        if start.elapsed() >= duration / 2 {
            break;
        }
    }
    let mut times = [0.0; BATCHES];
    for time in &mut times {
        *time = batch(calls).await?;
    }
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

/// Runs `aside` on another thread, where there are threads. Drawing or judging a large input takes as long as timing it.
pub fn meanwhile<A: Send, B>(aside: impl FnOnce() -> A + Send, here: impl FnOnce() -> B) -> (A, B) {
    if cfg!(target_family = "wasm") {
        return (aside(), here());
    }
    std::thread::scope(|scope| {
        let (thread, result) = (scope.spawn(aside), here());
        (thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), result)
    })
}

/// As [`meanwhile`], beside work that awaits the device.
pub(super) async fn while_awaiting<A: Send, B>(
    aside: impl FnOnce() -> A + Send,
    here: impl Future<Output = Result<B>>,
) -> (A, Result<B>) {
    if cfg!(target_family = "wasm") { (aside(), here.await) } else { meanwhile(aside, || block_on(here)) }
}

/// How many copies of inputs this large to use in turn, so that a GPU's cache cannot hold them.
pub fn rotation(bytes: f64) -> usize {
    const BEYOND_CACHE: f64 = 160e6;
    ((BEYOND_CACHE / bytes).ceil() as usize).clamp(1, 64)
}

fn count_copies(device: &Device, bytes: f64) -> usize {
    if device.info().is_gpu { rotation(bytes) } else { 1 }
}

pub(super) fn copies<T>(device: &Device, bytes: f64, make: impl FnMut() -> Result<T>) -> Result<Vec<T>> {
    std::iter::repeat_with(make).take(count_copies(device, bytes)).collect()
}

/// What measuring gives: the library's error if it refused the work, else the oracle's verdict.
pub type Measured = Result<Checked<Measurement>>;
