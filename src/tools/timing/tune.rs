//! Finding the fastest algorithm for a product by timing the likely ones.

use std::path::Path;
use std::thread;
use std::time::Duration;

use super::unlike::UnlikeInput;
use super::{GemmInput, GemmShape, time, vendor_library};
use crate::base::input::InputType;
use crate::runtime::algorithm::Passes;
use crate::tools::suite::sample::Grid;
use crate::tools::suite::{Checked, Fault};
use crate::tuning::{GemmKey, TuningFile, Winner};
use crate::{Algorithm, Buffer, Device, Element, ErrorKind, Gemm, Result};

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
    /// Why none of them is the vendor's, although its library is installed.
    pub declined: Option<String>,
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
    let input = GemmInput::<T, O>::new(shape, device)?;
    let judge = |data, on_matrix_cores| input.judge(data, on_matrix_cores);
    let trials = Trials { device, duration, progress, d: input.d };
    trials.run(input.upload(device)?, |a, b| input.gemm(a, b), &judge)
}

/// As [`tune`], for an A and a B of their own types or formats, and an f32 result.
pub fn tune_unlike(
    device: &Device,
    types: [InputType; 2],
    shape: GemmShape,
    duration: Duration,
    progress: &dyn Fn(&Algorithm),
) -> Result<Timings> {
    let input = UnlikeInput::<f32>::new(types, shape, device)?;
    let judge = |data, on_matrix_cores| input.judge(data, on_matrix_cores);
    Trials { device, duration, progress, d: input.d }.run(input.upload(device)?, UnlikeInput::<f32>::gemm, &judge)
}

#[derive(Clone, Copy)]
struct Trials<'a> {
    device: &'a Device,
    duration: Duration,
    progress: &'a dyn Fn(&Algorithm),
    d: Grid,
}

impl Trials<'_> {
    /// `sets` are copies of A, B and D. `judge` is told whether a result came from matrix cores.
    fn run<I, O: Element>(
        self,
        mut sets: Vec<(I, I, Buffer<O>)>,
        gemm: impl for<'a> Fn(&'a I, &'a I) -> Result<Gemm<'a, O::Compute>>,
        judge: &(dyn Fn(Vec<O>, bool) -> Checked<f64> + Sync),
    ) -> Result<Timings> {
        let (Self { device, duration, progress, .. }, q, layout) = (self, self.device.queue(), self.d.matrices());
        let (a, b, d) = &mut sets[0];
        let (product, candidates) = gemm(a, b)?.candidates(device, d.view_mut(layout)?)?;
        let is_declined = vendor_library(device).is_some() && !candidates.iter().any(Algorithm::uses_vendor_library);
        let (pinned, output) = (gemm(a, b)?.algorithm(&Passes::One.algorithm(0)), d.view_mut(layout)?);
        let declined = is_declined.then(|| pinned.prepare(device, output).err()).flatten().map(|why| why.to_string());
        let mut run = |algorithm: &Algorithm, duration| -> Result<_> {
            let (count, (a, b, d)) = (sets.len(), &mut sets[0]);
            *d = q.full(d.len(), O::narrow(f64::NAN))?;
            gemm(a, b)?.algorithm(algorithm).run(q, d.view_mut(layout)?)?;
            let result = q.read(&*d).wait()?;
            let call = |i: usize| {
                let (a, b, d) = &mut sets[i % count];
                gemm(a, b)?.algorithm(algorithm).run(q, d.view_mut(layout)?)
            };
            let seconds = time(duration, call, || q.finish().wait())?;
            // Our own kernels sum in a fixed order. hipBLASLt cannot be asked to, so its first call is compared with a later one.
            let bits = bytemuck::cast_slice::<O, u8>;
            let repeats = !algorithm.uses_vendor_library() || bits(&q.read(&sets[0].2).wait()?) == bits(&result);
            Ok((seconds, result, repeats))
        };
        let at_once = (MAX_WAITING / (self.d.len * O::TYPE.size())).max(1) as usize;
        let mut all = Vec::new();
        for candidates in candidates.chunks(at_once) {
            thread::scope(|scope| {
                let mut judging = Vec::new();
                for algorithm in candidates {
                    progress(algorithm);
                    // The first also warms the device up.
                    let is_first = all.is_empty() && judging.is_empty();
                    let ran = match run(algorithm, if is_first { 4 * duration } else { duration }) {
                        // A kernel that the driver refuses, or that fails its known answer, loses and is reported.
                        Err(error) if error.kind() != ErrorKind::Unsupported => return Err(error),
                        ran => ran,
                    };
                    judging.push(scope.spawn(move || {
                        let (seconds, result, repeats) = ran?;
                        if !repeats {
                            return Err(Fault::Failed("a second run gave other bits".into()));
                        }
                        judge(result, algorithm.uses_matrix_cores()).map(|_| seconds)
                    }));
                }
                let verdicts = judging
                    .into_iter()
                    .map(|judge| judge.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
                all.extend(
                    candidates.iter().cloned().zip(verdicts).map(|(algorithm, seconds)| Timing { algorithm, seconds }),
                );
                Ok(())
            })?;
        }
        Ok(Timings { all, declined, product })
    }
}

impl Timings {
    /// Those that were right, fastest first, with their seconds.
    fn ranked(&self) -> impl Iterator<Item = (&Algorithm, f64)> {
        let right = self.all.iter().filter_map(|trial| Some((&trial.algorithm, *trial.seconds.as_ref().ok()?)));
        let mut right = Vec::from_iter(right);
        right.sort_by(|x, y| x.1.total_cmp(&y.1));
        right.into_iter()
    }

    /// The fastest that was right, with its seconds.
    pub fn winner(&self) -> Option<(&Algorithm, f64)> {
        self.ranked().next()
    }

    /// The fastest that was right among our own.
    pub fn ours(&self) -> Option<(&Algorithm, f64)> {
        self.ranked().find(|trial| !trial.0.uses_vendor_library())
    }

    /// The fastest that was right among those with the vendor's library.
    pub fn vendors(&self) -> Option<(&Algorithm, f64)> {
        self.ranked().find(|trial| trial.0.uses_vendor_library())
    }

    /// Adds our fastest algorithm to the tuning file at `path`, and after it those of the vendor's that beat it.
    pub fn store(&self, path: &Path, device: &Device) -> Result<()> {
        let winner = |(algorithm, seconds): (&Algorithm, f64)| Winner {
            product: self.product,
            variant: algorithm.variant.into(),
            parts: algorithm.parts,
            microseconds: (seconds * 1e8).round() / 100.0,
            driver: device.info().driver.clone(),
            release: env!("CARGO_PKG_VERSION").into(),
        };
        let faster = self.ranked().take_while(|trial| trial.0.uses_vendor_library());
        let winners = Vec::from_iter(self.ours().into_iter().chain(faster).map(winner));
        if winners.is_empty() { Ok(()) } else { TuningFile::store(path, device.info(), winners) }
    }
}
