//! Chooses a benchmark's next size from the speed that was measured at a smaller one.

use super::benchmarks::{Benchmark, Figures, TOP};

/// The fewest calls in a measurement: one to check, one to warm up and five to time, and one to spare.
const CALLS: f64 = 8.0;

/// Drawing, uploading, analysing and judging together take about this many times as long as drawing.
const HOST_PASSES: f64 = 4.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    /// The fewest calls, to learn the speed.
    Probe(u32),
    /// The measurement to report.
    Final(u32),
}

/// The step after `known` was measured on `rung`, with `left` seconds to spend and `duration` for each timing.
///
/// A small size runs far below a device's best speed, so an estimate from it is too long, and is improved by a probe.
pub(super) fn next(benchmark: &Benchmark, rung: u32, known: &Figures, left: f64, duration: f64) -> Step {
    let sides = Vec::from_iter(known.vendor.iter().flatten().chain([&known.ours]).map(|timed| timed.seconds));
    let cost = |higher| {
        let ([device, host], [device_now, host_now]) = (benchmark.work(higher), benchmark.work(rung));
        CALLS * sides.iter().sum::<f64>() * device / device_now + HOST_PASSES * known.drawing * host / host_now
    };
    let left = left - duration * sides.len() as f64;
    let highest = |runs: f64| (rung + 1..=TOP).rev().find(|&higher| runs * cost(higher) <= left);
    match (highest(1.0), highest(2.0)) {
        (Some(TOP), _) => Step::Final(TOP),
        (_, Some(higher)) => Step::Probe(higher),
        (once, None) => Step::Final(once.unwrap_or(rung)),
    }
}

#[test]
fn a_fast_card_reaches_the_full_size_and_every_device_keeps_to_its_time() {
    use super::benchmarks::{BENCHMARKS, Timed};
    let (square, share, duration) = (&BENCHMARKS[0], 8.0, 1.0);
    // Multiply-adds a second: a large card, a laptop's GPU, a software adapter and a simulator.
    for (speed, wanted) in [(2e13, TOP), (5e10, 5), (1e9, 3), (1e6, 0)] {
        let (mut step, mut spent) = (Step::Probe(0), 0.0);
        let last = loop {
            let (Step::Probe(rung) | Step::Final(rung)) = step;
            let [products, elements] = square.work(rung);
            let (seconds, drawing) = (1e-4 + products / speed, 1e-4 + 3e-9 * elements);
            spent += 7.0 * seconds + 3.0 * drawing;
            if step == Step::Final(rung) {
                break rung;
            }
            let ours = Timed { seconds, algorithm: None };
            let known = Figures { ours, vendor: None, flops: 0.0, bytes: 0.0, drawing };
            step = next(square, rung, &known, share - spent, duration);
        };
        assert!(
            spent + duration <= share && (wanted - wanted.min(1)..=wanted).contains(&last),
            "{speed}: {last}, {spent} s"
        );
        assert_eq!(last == TOP, wanted == TOP);
    }
}
