//! Ranks the kernel variants for a product, by the tuning file and a model of their time. Nothing is ever
//! timed here, so the choice, and with it every bit of the result, depends on the problem and the device alone.

use std::sync::Arc;

use super::problem::{MAX_TERMS, Problem, depth};
use crate::base::input::InputType;
use crate::op::{Capabilities, Engine, GemmProblem, GemmVariant};
use crate::runtime::algorithm::{Algorithm, Passes};
use crate::runtime::queue::{Queue, Ranking};
use crate::tuning::GemmKey;

// The model's constants are fitted to an H200. Only their ratios matter.
/// Multiply-adds that one compute unit does in a microsecond at speed 1.
const PRODUCTS_PER_MICROSECOND: f64 = 174e3;
/// Bytes that memory moves in a microsecond, for each compute unit.
const BYTES_PER_MICROSECOND: f64 = 32e3;
/// Each run of an input that a tile reads takes as long as if it had this many bytes more.
const RUN_COST: f64 = 32.0;
/// Microseconds for each partial sum that a second pass waits for in turn.
const PART_TIME: f64 = 0.05;
/// The time to write partial sums and read them back, mostly from cache, against that of moving them once.
const SUMS_TRIPS: f64 = 1.5;
/// The slowdown of the baseline when neighbouring invocations read distant addresses.
const SCATTER_PENALTY: f64 = 4.0;

/// Shorter stretches spend their time starting up.
const MIN_DEPTH: u64 = 64;
/// Past this many workgroups for each unit, one more or less hardly matters.
const MAX_TURNS: u64 = 8;
/// More would need a third pass.
const MAX_PARTS: u64 = MAX_TERMS;

/// The most that any of the problems needs, since they run one after another.
pub(super) fn workspace(problems: &[Problem], variant: &GemmVariant, parts: u64) -> u64 {
    problems.iter().map(|problem| problem.workspace(variant, parts)).max().unwrap_or(0)
}

/// The algorithms for these choices of variant and split, less the splits that the device has no room for.
pub(super) fn algorithms<'a>(
    queue: &'a Queue,
    problems: &'a [Problem],
    choices: &'a [(usize, u64)],
) -> impl Iterator<Item = Algorithm> + 'a {
    choices.iter().filter_map(move |&(index, parts)| {
        let variant = &queue.backend().capabilities().gemm[index];
        let workspace = workspace(problems, variant, parts);
        let fits = parts == 1 || workspace <= queue.info().max_view_bytes;
        fits.then_some(Algorithm {
            variant: variant.name,
            engine: variant.engine,
            summation: variant.summation,
            parts,
            workspace,
        })
    })
}

/// The fewest stretches of k that keep one workgroup within a submission's bound.
fn fewest_parts(variant: &GemmVariant, k: u64, capabilities: &Capabilities) -> u64 {
    k.div_ceil((capabilities.max_cost / variant.step_cost()).max(1))
}

/// The last of a variant's fallbacks, or else itself.
fn general(capabilities: &Capabilities, variant: &GemmVariant) -> &'static str {
    let fallback = variant.fallback.and_then(|name| capabilities.variant(name, variant.input));
    fallback.map_or(variant.name, |fallback| general(capabilities, fallback))
}

/// The variant of this name if it takes the problem, or else its fallback.
pub(super) fn taker<'a>(
    capabilities: &'a Capabilities,
    name: &str,
    problem: &GemmProblem,
) -> Result<&'a Arc<GemmVariant>, String> {
    let input = problem.key.ty();
    let variant = capabilities.variant(name, input).ok_or_else(|| format!("no algorithm {name} for {input} inputs"))?;
    match (variant.admits(problem), variant.fallback) {
        (Ok(()), _) => Ok(variant),
        (Err(_), Some(fallback)) => taker(capabilities, fallback, problem),
        (Err(reason), None) => Err(format!("no algorithm {name} for this product, since {reason}")),
    }
}

/// Every variant at its best split of k, and unsplit too, fastest first.
pub(super) fn rank(queue: &Queue, problem: GemmProblem) -> Arc<Ranking> {
    if let Some(known) = queue.shared.rankings.lock().get(&problem) {
        return Arc::clone(known);
    }
    let (capabilities, product) = (queue.backend().capabilities(), problem.key);
    let variants = &capabilities.gemm;
    let mut ranking: Vec<(usize, u64)> = Vec::new();
    for (_, (index, parts)) in estimates(capabilities, &problem) {
        if parts == 1 || ranking.iter().all(|known| known.0 != index) {
            ranking.push((index, parts));
        }
    }
    // A fallback is never faster, and is there for when the variant in front of it fails its self-test.
    let fallback = |&(index, parts): &(usize, u64)| {
        let wanted = (variants[index].fallback?, product.ty());
        Some((variants.iter().position(|variant| (variant.name, variant.input) == wanted)?, parts))
    };
    let mut ranking: Vec<_> =
        ranking.iter().flat_map(|&choice| std::iter::successors(Some(choice), fallback)).collect();
    // Last of all those that may run too long, for a caller who allows no workspace.
    let unsplit: Vec<_> = ranking.iter().map(|known| (known.0, 1)).filter(|whole| !ranking.contains(whole)).collect();
    ranking.extend(unsplit);
    // A winner may name a variant that this release or this device no longer has.
    let winners = queue.shared.winners.nearest(&product);
    if let Some(winner) = winners.iter().find(|winner| Passes::named(&winner.variant).is_none())
        && let Some(won) = capabilities.variant(&winner.variant, product.ty())
        && let Some(&(index, modelled)) =
            ranking.iter().find(|known| general(capabilities, &variants[known.0]) == general(capabilities, won))
    {
        let parts = if winner.product == product { winner.parts.min(MAX_PARTS) } else { modelled };
        let parts = parts.max(fewest_parts(&variants[index], product.k, capabilities));
        let first = (index, if problem.is_grouped { 1 } else { parts });
        ranking.retain(|&known| known != first);
        ranking.insert(0, first);
    }
    let vendors = winners.iter().filter_map(|winner| Passes::named(&winner.variant)).collect();
    Arc::clone(queue.shared.rankings.lock().get_or_insert(problem, || Arc::new(Ranking { vendors, ours: ranking })))
}

/// The modelled microseconds of every variant at every split worth a look, fastest first.
pub(crate) fn estimates(capabilities: &Capabilities, problem: &GemmProblem) -> Vec<(f64, (usize, u64))> {
    let (product @ &GemmKey { a, b, batch, m, n, k, .. }, ty) = (&problem.key, problem.key.ty());
    let of_type = capabilities.gemm.iter().enumerate().filter(|(_, variant)| variant.input == ty);
    let admitted: Vec<_> = of_type.filter(|(_, variant)| variant.admits(problem).is_ok()).collect();
    let is_behind_another = |name| admitted.iter().any(|(_, variant)| variant.fallback == Some(name));
    let mut timed = Vec::new();
    for &(index, variant) in admitted.iter().filter(|(_, variant)| !is_behind_another(variant.name)) {
        let filling = (4.0 * capabilities.units as f64 * variant.rate.occupancy) as u64 / variant.groups(batch, m, n);
        let fewest = if problem.is_grouped { 1 } else { fewest_parts(variant, k, capabilities) };
        // Partial sums are rounded, so sums of integers are split only where they must be.
        let allowed = if a.is_exact_with(b) || problem.is_grouped { 1 } else { MAX_PARTS };
        let most = filling.min(k / MIN_DEPTH.max(variant.tile[2])).min(allowed).max(fewest);
        let splits = std::iter::successors(Some(fewest), |&parts| Some(parts + (parts / 2).max(1)));
        // The most that fit in a whole number of turns leave no unit a workgroup more than the others.
        let even = (1..=MAX_TURNS).map(|turns| turns * capabilities.units / variant.groups(batch, m, n));
        let mut splits = Vec::from_iter(splits.take_while(|&parts| parts <= most));
        splits.extend(even.filter(|parts| (fewest..=most).contains(parts)));
        splits.sort_unstable();
        splits.dedup();
        let timing = |parts| (time(variant, product, parts, capabilities), (index, parts));
        timed.extend(splits.into_iter().map(timing));
    }
    timed.sort_by(|x, y| x.0.total_cmp(&y.0));
    timed
}

fn time(variant: &GemmVariant, product: &GemmKey, parts: u64, capabilities: &Capabilities) -> f64 {
    let units = capabilities.units;
    let (&GemmKey { a, b, batch, m, n, k, .. }, rate, ty) = (product, variant.rate, variant.input);
    let (depth, parts) = (depth(variant, k, parts), k.div_ceil(depth(variant, k, parts)));
    let mut steps = depth as f64 / rate.speed;
    if variant.engine == Engine::Baseline {
        let is_scattered = k > 8 && if n > 1 { product.b_along_k } else { product.a_along_k };
        steps *= if is_scattered { SCATTER_PENALTY } else { 1.0 };
    }
    // The busiest unit's workgroups. With too few, it cannot hide their latency.
    let turns = (variant.groups(batch, m, n) * parts).div_ceil(units) as f64;
    let turns = turns.max((turns + rate.occupancy) / 2.0);
    let computing = turns * variant.elements() as f64 * (steps + rate.overhead) / PRODUCTS_PER_MICROSECOND;

    let [batch, m, n, k, all] = [batch, m, n, k, parts].map(|size| size as f64);
    let moving = |bytes: f64| batch * bytes / (BYTES_PER_MICROSECOND * units as f64);
    let sums = moving(all * m * n * ty.compute().size() as f64);
    let second_pass =
        if parts == 1 { 0.0 } else { capabilities.model.split_time() + PART_TIME * all + SUMS_TRIPS * sums };
    let each = |input: InputType, along_k, side| match variant.engine {
        Engine::Baseline => input.bytes(),
        _ => input.bytes() + RUN_COST / variant.tile[if along_k { 2 } else { side }] as f64,
    };
    let inputs = (m * each(a, product.a_along_k, 0) + n * each(b, product.b_along_k, 1)) * k;
    // The two overlap, but not fully.
    (computing.powi(2) + moving(inputs + m * n * ty.size() as f64).powi(2)).sqrt() + second_pass
}
