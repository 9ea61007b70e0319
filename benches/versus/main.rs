//! Times wavelin beside cuBLAS and cuSPARSE, on one card in one run.
//!
//! `cargo bench --bench versus -- [FILTER] [--json] [--data DIR]`. Both sides get the same random
//! input, and each side's result is checked before its time counts.

mod budgets;
mod cases;
mod chart;
mod multigrid;
mod vendor;

use std::path::PathBuf;
use std::time::Duration;

use clap::Parser;
use serde_json::json;
use wavelin::{Device, Selector};

use cases::{Bench, CASES};
use vendor::Vendor;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

#[derive(Parser)]
struct Args {
    /// Run only the cases whose name contains one of these; a trailing `$` asks for that name alone
    filters: Vec<String>,
    /// Print one JSON object for each case and backend
    #[arg(long)]
    json: bool,
    /// A folder with gemm_shapes.csv and matrices/, for the cases on real input
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Also draw the ratios in this SVG file
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    /// Measure this device only [default: the first GPU of each backend]
    #[arg(long, value_name = "SELECTOR")]
    device: Option<Selector>,
    /// Time to spend on each measurement, half of it warming up
    #[arg(long, default_value_t = 1.0, value_name = "S")]
    seconds: f64,
    /// Run by the cases that need a new process
    #[arg(long, hide = true)]
    first_call: Option<String>,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

fn devices(chosen: Option<Selector>) -> Outcome<Vec<Device>> {
    if let Some(selector) = chosen {
        return Ok(vec![Device::open_with(selector).wait()?]);
    }
    let mut gpus = Device::list().wait()?.devices;
    gpus.retain(|info| info.is_gpu);
    gpus.dedup_by_key(|info| info.backend);
    if gpus.is_empty() {
        return Err("no GPU was found; `--device cpu` measures the CPU backend".into());
    }
    gpus.iter().map(|info| Ok(Device::open_with(info.selector).wait()?)).collect()
}

fn main() -> Outcome {
    let args = Args::parse();
    let wanted =
        |name: &str| args.filters.is_empty() || args.filters.iter().any(|filter| format!("{name}$").contains(filter));
    if !CASES.iter().any(|case| wanted(case.name)) {
        return Err(format!("no case matches {:?}", args.filters).into());
    }
    let devices = devices(args.device)?;
    if let Some(ty) = &args.first_call {
        return budgets::first_call(&devices[0], ty == "f16");
    }
    let vendor = Vendor::open(&devices).inspect_err(|why| eprintln!("Timing wavelin alone: {why}")).ok();
    devices.iter().for_each(|device| eprintln!("Device: {}", device.info()));
    let bench = Bench {
        rest: Duration::ZERO,
        devices: &devices,
        vendor: vendor.as_ref(),
        data: args.data.as_deref(),
        duration: Duration::try_from_secs_f64(args.seconds)?,
    };

    let mut bars = Vec::new();
    for case in CASES.iter().filter(|case| wanted(case.name)) {
        if case.needs_data && bench.data.is_none() {
            eprintln!("Skipped {}: it needs --data", case.name);
            continue;
        }
        let is_budget = case.is_budget;
        let other = if is_budget { "budget" } else { "vendor" };
        for (device, timing) in bench.devices.iter().zip((case.run)(&bench)?) {
            let (info, ms, peer_ms, ratio) =
                (device.info(), timing.ours * 1e3, timing.peer.map(|s| s * 1e3), timing.ratio());
            bars.extend(ratio.filter(|_| !is_budget).map(|ratio| (case.name, info.backend, ratio)));
            if args.json {
                let mut line =
                    json!({"case": case.name, "backend": info.backend.to_string(), "card": info.name, "ms": ms});
                (line["peer_ms"], line["ratio"]) = (json!(null), json!(null));
                if is_budget {
                    line["budget_ms"] = json!(peer_ms);
                } else {
                    (line["peer_ms"], line["ratio"]) = (json!(peer_ms), json!(ratio));
                }
                println!("{line}");
            } else {
                let peer = peer_ms
                    .zip(ratio)
                    .map_or(String::new(), |(ms, ratio)| format!("   {other} {ms:>9.4} ms   ratio {ratio:>5.2}"));
                println!("{:<22} {:<5} {ms:>9.4} ms{peer}", case.name, info.backend);
            }
        }
    }
    if let Some(path) = &args.chart {
        std::fs::write(path, chart::draw(&bench.devices[0].info().name, &bars)?)?;
    }
    Ok(())
}
