//! Times the CPU backend beside NumPy and SciPy, on the same cores in one run.
//!
//! `cargo bench --bench cpu -- [FILTER] [--json] [--python PROGRAM]`. A ratio is the peer's time over ours.

mod cases;
mod peer;

use std::ffi::OsString;
use std::io::{Write, stdout};
use std::time::Duration;

use clap::Parser;
use serde_json::json;
use wavelin::{Device, Selector};

use cases::{Bench, CASES, Times};
use peer::Peer;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

#[derive(Parser)]
struct Args {
    /// Run only the cases whose name contains one of these
    filters: Vec<String>,
    /// Print one JSON object for each case
    #[arg(long)]
    json: bool,
    /// A Python that has NumPy and SciPy
    #[arg(long, default_value = "python3", value_name = "PROGRAM")]
    python: OsString,
    /// Time to spend on each measurement, half of it warming up
    #[arg(long, default_value_t = 1.0, value_name = "S")]
    seconds: f64,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

fn describe(times: &Times) -> String {
    let beside = times.peer.zip(times.ratio());
    let beside = beside.map(|(peer, ratio)| format!("  peer {:9.3} ms  ratio {ratio:5.2}", peer * 1e3));
    format!("{:26}{:9.3} ms{}", times.work, times.ours * 1e3, beside.unwrap_or_default())
}

fn main() -> Outcome {
    let args = Args::parse();
    let is_wanted = |name: &str| args.filters.is_empty() || args.filters.iter().any(|filter| name.contains(filter));
    let cases = Vec::from_iter(CASES.into_iter().filter(|(name, _)| is_wanted(name)));
    if cases.is_empty() {
        return Err(format!("no case matches {:?}", args.filters).into());
    }
    let peer = Peer::open(args.python).inspect_err(|why| eprintln!("Timing wavelin alone: {why}")).ok();
    peer.iter().for_each(|peer| eprintln!("Peer: {}", peer.versions));
    let device = Device::open_with(Selector::Cpu).wait()?;
    let bench = Bench { device, peer, duration: Duration::try_from_secs_f64(args.seconds)? };

    for (name, measure) in cases {
        let all = measure(&bench).map_err(|why| format!("{name}: {why}"))?;
        if !args.json {
            all.iter().try_for_each(|times| writeln!(stdout(), "{name:19}{}", describe(times)))?;
            continue;
        }
        let merit = |times: &&Times| times.ratio().unwrap_or(times.ours.recip());
        let worst = all.iter().min_by(|x, y| merit(x).total_cmp(&merit(y))).expect("a case has a timing");
        let (ms, peer_ms, ratio) = (worst.ours * 1e3, worst.peer.map(|seconds| seconds * 1e3), worst.ratio());
        let line =
            json!({"case": name, "backend": "cpu", "work": worst.work, "ms": ms, "peer_ms": peer_ms, "ratio": ratio});
        writeln!(stdout(), "{line}")?;
    }
    Ok(())
}
