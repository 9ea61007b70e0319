//! Finding the fastest algorithm for a product by timing the likely ones.

use std::path::Path;
use std::thread;
use std::time::Duration;

use super::time;
use super::{GemmInput, GemmShape};
use crate::tools::suite::Checked;
use crate::tuning::{GemmKey, TuningFile, Winner};
use crate::{Algorithm, Device, Element, ErrorKind, Result};

/// Results are judged on other threads while the next ones are timed. This many bytes of them may wait.
const MAX_WAITING: u64 = 1 << 30;

/// One algorithm's time, if its result was right.
#[allow(missing_docs)]
pub struct Timing {
    pub algorithm: Algorithm,
    pub seconds: Checked<f64>,
}

/// The trials of one product. The first is of the model's own choice.
pub struct Timings {
    /// In the order tried.
    pub all: Vec<Timing>,
    product: GemmKey,
}

/// The shapes that stand for most others: squares in every layout, and a few rows times large weights.
pub fn usual_shapes(device: &Device) -> Vec<GemmShape> {
    let (sides, weights): (&[u64], _) =
        if device.info().is_gpu { (&[512, 1024, 2048, 4096], 4096) } else { (&[128], 256) };
    let sizes = sides.iter().map(|&side| [side; 3]).chain([1, 16, 64].map(|m| [m, weights, weights]));
    let layouts = |[m, n, k]: [u64; 3]| {
        let pairs =
            [(false, false), (false, true), (true, false)].into_iter().filter(move |&(trans_a, _)| !trans_a || m == n);
        pairs.map(move |(trans_a, trans_b)| GemmShape { trans_a, trans_b, ..GemmShape::new(m, n, k) })
    };
    sizes.flat_map(layouts).collect()
}

/// Times and checks each algorithm that the model does not rule out, for `duration` each. `progress`
/// hears of each before it runs.
pub fn tune<T: Element, O: Element<Compute = T::Compute>>(
    device: &Device,
    shape: GemmShape,
    duration: Duration,
    progress: &dyn Fn(&Algorithm),
) -> Result<Timings> {
    let (q, input) = (device.queue(), GemmInput::<T, O>::new(shape, device)?);
    let (mut sets, layout) = (input.upload(device)?, input.d.matrices());
    let (a, b, d) = &mut sets[0];
    let (product, candidates) = input.gemm(a, b)?.candidates(device, d.view_mut(layout)?)?;
    let mut run = |algorithm: &Algorithm, duration| -> Result<_> {
        let (count, (a, b, d)) = (sets.len(), &mut sets[0]);
        *d = q.full(d.len(), O::narrow(f64::NAN))?;
        input.gemm(a, b)?.algorithm(algorithm).run(q, d.view_mut(layout)?)?;
        let result = q.read(&*d).wait()?;
        let call = |i: usize| {
            let (a, b, d) = &mut sets[i % count];
            input.gemm(a, b)?.algorithm(algorithm).run(q, d.view_mut(layout)?)
        };
        Ok((time(duration, call, || q.finish().wait())?, result))
    };
    let at_once = (MAX_WAITING / (input.d.len * O::TYPE.size())).max(1) as usize;
    let mut all = Vec::new();
    for candidates in candidates.chunks(at_once) {
        thread::scope(|scope| {
            let mut judging = Vec::new();
            for algorithm in candidates {
                progress(algorithm);
                // The first also warms the device up.
                let is_first = all.is_empty() && judging.is_empty();
                let (ran, input) = (run(algorithm, if is_first { 4 * duration } else { duration }), &input);
                let ran = match ran {
                    // A kernel that the driver refuses, or that fails its known answer, loses and is reported.
                    Err(error) if error.kind() != ErrorKind::Unsupported => return Err(error),
                    ran => ran,
                };
                judging.push(scope.spawn(move || {
                    let (seconds, result) = ran?;
                    input.judge(result, algorithm.uses_matrix_cores()).map(|_| seconds)
                }));
            }
            let verdicts =
                judging.into_iter().map(|judge| judge.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            all.extend(
                candidates.iter().cloned().zip(verdicts).map(|(algorithm, seconds)| Timing { algorithm, seconds }),
            );
            Ok(())
        })?;
    }
    Ok(Timings { all, product })
}

impl Timings {
    /// The fastest that was right, with its seconds.
    pub fn winner(&self) -> Option<(&Algorithm, f64)> {
        let right = self.all.iter().filter_map(|trial| Some((&trial.algorithm, *trial.seconds.as_ref().ok()?)));
        right.min_by(|x, y| x.1.total_cmp(&y.1))
    }

    /// Adds the winner, if there is one, to the tuning file at `path`.
    pub fn store(&self, path: &Path, device: &Device) -> Result<()> {
        let Some((algorithm, seconds)) = self.winner() else { return Ok(()) };
        let winner = Winner {
            product: self.product,
            variant: algorithm.variant.into(),
            parts: algorithm.parts,
            microseconds: (seconds * 1e8).round() / 100.0,
            driver: device.info().driver.clone(),
            release: env!("CARGO_PKG_VERSION").into(),
        };
        TuningFile::store(path, device.info(), winner)
    }
}
