//! `wavelin check`.

use std::sync::{Mutex, mpsc};
use std::thread;

use serde_json::json;
use wavelin::__private::suite::{self, Fault, Level};
use wavelin::Device;

use crate::output::{Output, on_device};
use crate::{Outcome, args};

/// Most of the time goes into compiling kernels and into the oracle, both on the host. More threads
/// than this would only hold more large cases in memory at once.
const MAX_THREADS: usize = 12;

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
    let (mut passed, mut failed, mut unsupported) = (0, 0, 0);
    let waiting = Mutex::new(cases.iter());
    thread::scope(|scope| {
        let (sender, verdicts) = mpsc::channel();
        for _ in 0..thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS) {
            let (sender, next) = (sender.clone(), || waiting.lock().ok()?.next());
            scope.spawn(move || {
                std::iter::from_fn(next).try_for_each(|case| sender.send((case.id(), case.run(device, args.seed))))
            });
        }
        drop(sender);
        verdicts.into_iter().try_for_each(|(id, verdict)| {
            bar.inc(1);
            bar.set_message(id.to_owned());
            let (count, status, reason) = match &verdict {
                Ok(()) => (&mut passed, "passed", None),
                Err(Fault::Failed(why)) => (&mut failed, "failed", Some(why)),
                Err(Fault::Unsupported(why)) => (&mut unsupported, "unsupported", Some(why)),
            };
            *count += 1;
            match reason {
                None => out.detail(&json!({"case": id, "status": status})),
                Some(why) => out.record(
                    &json!({"case": id, "status": status, "reason": why}),
                    format_args!("{status} {id}: {why}"),
                ),
            }
        })
    })?;
    bar.finish_and_clear();
    let summary = json!({"passed": passed, "failed": failed, "unsupported": unsupported, "seed": args.seed});
    out.record(
        &on_device(device.info(), summary),
        format_args!("{passed} passed, {failed} failed, {unsupported} unsupported"),
    )?;
    if failed == 0 { Ok(()) } else { Err(format!("{failed} of {} cases failed", cases.len()).into()) }
}
