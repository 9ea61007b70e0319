//! Whole solves with multigrid, set-up included.

use wavelin::__private::suite::Model;
use wavelin::__private::timing::{CgInput, MultigridInput, Solved};
use wavelin::{Device, RowOrder};

use crate::Outcome;
use crate::cases::{Bench, Timing, Timings, geometric_mean};

/// The seconds of one solve. Its parts and sizes go to standard error.
fn solve(bench: &Bench, device: &Device, model: Model, input: &MultigridInput) -> Outcome<f64> {
    let Solved { steps, residual, seconds: [set_up, in_all] } = input.measure(device, bench.duration)?;
    let (rows, complexity, peak) = input.sizes(device)?;
    eprintln!(
        "  {model} on {}: {:.1} + {:.1} ms, {steps} steps of {}, residual {residual:.1e}, complexity {complexity:.2}, \
         peak memory {peak:.2} times A of {}, rows {rows:?}",
        device.info().backend,
        set_up * 1e3,
        (in_all - set_up) * 1e3,
        model.reach,
        Model::MAX_MEMORY,
    );
    Ok(in_all)
}

/// Held to a budget in seconds, with plain CG and IC(0) beside it. The vendor's CG has no test for convergence, so its time is
/// that of its step, times the steps that ours needs.
pub fn poisson(bench: &Bench, model: Model, budget: f64) -> Outcome<Timings> {
    let input = MultigridInput::new(model)?;
    let vendors_step =
        bench.vendor.map(|vendor| vendor.cg_step(&CgInput::new(model.sides)?, bench.duration)).transpose()?;
    let timing = |device: &Device| {
        let ours = solve(bench, device, model, &input)?;
        let Solved { steps, seconds: [_, plain], .. } = input.measure_plain(device, bench.duration)?;
        let vendors =
            vendors_step.map(|step| format!("; as many of the vendor's: {:.1} ms", step * steps as f64 * 1e3));
        eprintln!("    plain CG: {:.1} ms for {steps} steps{}", plain * 1e3, vendors.unwrap_or_default());
        for (name, order) in [("IC(0)", RowOrder::Given), ("IC(0) in the multicolour order", RowOrder::Multicolour)] {
            let Solved { steps, residual, seconds: [set_up, in_all] } =
                input.measure_ic0(device, bench.duration, order)?;
            let (set_up, solve) = (set_up * 1e3, (in_all - set_up) * 1e3);
            eprintln!("    {name}: {set_up:.1} + {solve:.1} ms, {steps} steps, residual {residual:.1e}");
        }
        Ok(Timing { ours, peer: Some(budget) })
    };
    bench.devices.iter().map(timing).collect()
}

/// Every model problem.
pub fn table(bench: &Bench) -> Outcome<Timings> {
    geometric_mean(Model::TABLE.map(|model| {
        let input = MultigridInput::new(model)?;
        let timing = |device| Ok(Timing { ours: solve(&bench.brief(), device, model, &input)?, peer: None });
        bench.devices.iter().map(timing).collect()
    }))
}
