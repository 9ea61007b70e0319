//! `wavelin check`.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;

use rayon::iter::{ParallelBridge, ParallelIterator};
use serde_json::json;
use wavelin::__private::suite::{self, Fault, Level};
use wavelin::Device;

use crate::output::{Output, on_device};
use crate::{Outcome, args};

/// Most of the time goes into compiling kernels and into the oracle, both on the host. More threads
/// than this would only hold more large cases in memory at once.
const MAX_THREADS: usize = 12;

/// How many cases to run at once.
pub fn threads() -> usize {
    thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS)
}

pub fn run(args: &args::Check, device: &Device, out: &Output) -> Outcome {
    let mut cases = suite::cases(match args.level {
        args::Level::Quick => Level::Quick,
        args::Level::Full => Level::Full,
    });
    if let Some(filter) = &args.filter {
        cases.retain(|case| case.id().contains(filter));
        if cases.is_empty() {
            return Err(format!("no case at this level has `{filter}` in its name").into());
        }
    }
    out.remark(format_args!("Checking {} cases on {}", cases.len(), device.info()))?;
    let bar = out.progress(cases.len());
    let counts = <[AtomicU64; 3]>::default();
    let [passed, failed, unsupported] = &counts;
    // A bridge hands out one case at a time, so the few slow ones do not queue up on one thread.
    rayon::ThreadPoolBuilder::new().num_threads(threads()).build()?.install(|| {
        cases.iter().par_bridge().try_for_each(|case| {
            let (id, outcome) = (case.id(), pollster::block_on(case.run(device, args.seed)));
            bar.inc(1);
            bar.set_message(id.to_owned());
            let (count, status, reason) = match &outcome {
                Ok(()) => (passed, "passed", None),
                Err(Fault::Failed(why)) => (failed, "failed", Some(why)),
                Err(Fault::Unsupported(why)) => (unsupported, "unsupported", Some(why)),
            };
            count.fetch_add(1, Relaxed);
            match reason {
                None => out.detail(&json!({"case": id, "status": status})),
                Some(why) => out.record(
                    &json!({"case": id, "status": status, "reason": why}),
                    format_args!("{status} {id}: {why}"),
                ),
            }
        })
    })?;
    let [passed, failed, unsupported] = counts.map(AtomicU64::into_inner);
    bar.finish_and_clear();
    let summary = json!({"passed": passed, "failed": failed, "unsupported": unsupported, "seed": args.seed});
    out.record(
        &on_device(device.info(), summary),
        format_args!("{passed} passed, {failed} failed, {unsupported} unsupported"),
    )?;
    if failed == 0 { Ok(()) } else { Err(format!("{failed} of {} cases failed", cases.len()).into()) }
}
