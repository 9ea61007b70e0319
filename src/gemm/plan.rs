//! Ranks the kernel variants for a product by a model of their time. Nothing is ever timed here, so
//! the choice, and with it every bit of the result, depends on the problem and the device alone.

use super::problem::Problem;
use crate::algorithm::Algorithm;
use crate::backend::{Backend, Engine, GROUP, GemmVariant, MAX_TRIPS};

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

/// How k is cut, to occupy more of the device or to keep loops short.
#[derive(Clone, Copy, Debug)]
pub(super) struct Split {
    pub parts: u64,
    pub depth: u64,
}

impl Split {
    /// About `wanted` equal stretches of whole tiles, or more where a loop would be too long.
    pub fn new(variant: &GemmVariant, k: u64, wanted: u64) -> Self {
        let step = variant.tile[2];
        let depth = k.div_ceil(wanted).div_ceil(step).clamp(1, MAX_TRIPS) * step;
        Self { parts: k.div_ceil(depth).max(1), depth }
    }
}

pub(super) fn variants<'a>(backend: &'a dyn Backend, problem: &Problem) -> impl Iterator<Item = &'a GemmVariant> {
    let input = problem.a.ty;
    backend.capabilities().gemm.iter().filter(move |variant| variant.inputs.contains(&input))
}

/// Every variant at its best split, and unsplit too, fastest first.
pub(super) fn rank(backend: &dyn Backend, problem: &Problem) -> Vec<Algorithm> {
    let units = backend.capabilities().units;
    let mut timed = Vec::with_capacity(16);
    for variant in variants(backend, problem) {
        let entry = |wanted| {
            let split = Split::new(variant, problem.k(), wanted);
            let workspace = problem.workspace(split.parts);
            (
                time(variant, problem, split, units),
                Algorithm { variant: variant.name, engine: variant.engine, parts: split.parts, workspace },
            )
        };
        let whole = entry(1);
        let room = 4 * units * variant.occupancy / groups(variant, problem, 1).max(1);
        let most = room.min(problem.k() / MIN_DEPTH).min(MAX_PARTS);
        let splits = std::iter::successors(Some(2), |&parts| Some(parts + (parts / 2).max(1)))
            .take_while(|&parts| parts <= most);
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

fn groups(variant: &GemmVariant, problem: &Problem, parts: u64) -> u64 {
    let d = problem.d();
    if d.is_empty() { 0 } else { variant.groups(d.batch.len, d.rows.len, d.cols.len).saturating_mul(parts) }
}

/// Microseconds that the busiest compute unit needs.
fn time(variant: &GemmVariant, problem: &Problem, split: Split, units: u64) -> f64 {
    let depth = split.depth as f64 / variant.speed;
    let products = if variant.engine == Engine::Baseline {
        let walked = if problem.d().cols.len > 1 { problem.b.shape.cols } else { problem.a.shape.rows };
        GROUP as f64 * depth * if walked.gap() > 8 && problem.k() > 8 { SCATTER_PENALTY } else { 1.0 }
    } else {
        (variant.tile[0] * variant.tile[1]) as f64 * (depth + TILE_OVERHEAD)
    };
    let turns = groups(variant, problem, split.parts).div_ceil(units) as f64;
    // A unit with too few workgroups cannot hide their latency.
    let turns = turns.max((turns + variant.occupancy as f64) / 2.0);
    let second_pass = match problem.workspace(split.parts) {
        0 => 0.0,
        bytes => {
            PASS_TIME + PART_TIME * split.parts as f64 + 2.0 * bytes as f64 / (BYTES_PER_MICROSECOND * units as f64)
        }
    };
    turns * products / PRODUCTS_PER_MICROSECOND + second_pass
}
