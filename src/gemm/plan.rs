//! Ranks the kernel variants for a product by a model of their time. Nothing is ever timed here, so
//! the choice, and with it every bit of the result, depends on the problem and the device alone.

use super::problem::{Problem, depth};
use crate::algorithm::Algorithm;
use crate::backend::{Backend, Engine, GROUP, GemmVariant};

// The model's constants are an H100's. Only their ratios matter.
/// Multiply-adds that one compute unit does in a microsecond at speed 1.
const PRODUCTS_PER_MICROSECOND: f64 = 174e3;
/// Bytes that memory moves in a microsecond, for each compute unit.
const BYTES_PER_MICROSECOND: f64 = 19e3;
/// A second pass, and each partial sum that it waits for in turn, in microseconds.
const PASS_TIME: f64 = 5.0;
const PART_TIME: f64 = 0.08;
/// Starting and storing a tile, as steps of k at speed 1.
const TILE_OVERHEAD: f64 = 24.0;
/// The slowdown of the baseline when neighbouring invocations read distant addresses.
const SCATTER_PENALTY: f64 = 4.0;

/// Shorter stretches spend their time starting up.
const MIN_DEPTH: u64 = 64;
const MAX_PARTS: u64 = 512;

/// The most that any of the problems needs, since they run one after another.
pub(super) fn workspace<'a>(problems: impl Iterator<Item = &'a Problem>, variant: &GemmVariant, parts: u64) -> u64 {
    problems.map(|problem| problem.workspace(variant, parts)).max().unwrap_or(0)
}

/// Every variant at its best split of k, and unsplit too, fastest first on the first problem.
pub(super) fn rank(backend: &dyn Backend, problems: &[Problem]) -> Vec<Algorithm> {
    let (problem, units) = (&problems[0], backend.capabilities().units);
    let [count, m, n, k] = problem.block;
    let mut timed = Vec::with_capacity(16);
    for variant in backend.capabilities().gemm.iter().filter(|variant| variant.input == problem.a.ty) {
        let entry = |parts| {
            let workspace = workspace(problems.iter(), variant, parts);
            (
                time(variant, problem, parts, units),
                Algorithm { variant: variant.name, engine: variant.engine, parts, workspace },
            )
        };
        let whole = entry(1);
        let most = (4 * units * variant.occupancy / variant.groups(count, m, n)).min(k / MIN_DEPTH).min(MAX_PARTS);
        let splits =
            std::iter::successors(Some(2), |&parts| Some(parts + parts / 2)).take_while(|&parts| parts <= most);
        let best = splits
            .map(entry)
            .filter(|(time, algorithm)| *time < whole.0 && algorithm.workspace <= backend.info().max_view_bytes)
            .min_by(|x, y| x.0.total_cmp(&y.0));
        timed.extend(best);
        timed.push(whole);
    }
    timed.sort_by(|x, y| x.0.total_cmp(&y.0));
    timed.into_iter().map(|(_, algorithm)| algorithm).collect()
}

/// Microseconds that the busiest compute unit needs for one launch.
fn time(variant: &GemmVariant, problem: &Problem, parts: u64, units: u64) -> f64 {
    let [count, m, n, k] = problem.block;
    let (depth, parts) = (depth(variant, k, parts), k.div_ceil(depth(variant, k, parts)));
    let steps = depth as f64 / variant.speed;
    let products = if variant.engine == Engine::Baseline {
        let walked = if n > 1 { problem.b.shape.cols } else { problem.a.shape.rows };
        GROUP as f64 * steps * if walked.gap() > 8 && k > 8 { SCATTER_PENALTY } else { 1.0 }
    } else {
        (variant.tile[0] * variant.tile[1]) as f64 * (steps + TILE_OVERHEAD)
    };
    let turns = (variant.groups(count, m, n) * parts).div_ceil(units) as f64;
    // A unit with too few workgroups cannot hide their latency.
    let turns = turns.max((turns + variant.occupancy as f64) / 2.0);
    let second_pass = match problem.workspace(variant, parts) {
        0 => 0.0,
        bytes => PASS_TIME + PART_TIME * parts as f64 + 2.0 * bytes as f64 / (BYTES_PER_MICROSECOND * units as f64),
    };
    turns * products / PRODUCTS_PER_MICROSECOND + second_pass
}
