//! `wavelin replay`.

use serde_json::{Value, json};
use wavelin::__private::replay::{Log, Replayed, Versus};
use wavelin::__private::suite::Fault;
use wavelin::__private::timing;
use wavelin::{Device, ErrorKind};

use crate::output::{Output, on_device};
use crate::{Outcome, args};

pub fn run(args: &args::Replay, device: &Device, out: &Output) -> Outcome {
    let Log { calls, warning } = Log::open(&args.log)?;
    if let Some(warning) = warning {
        out.note(format_args!("warning: {warning}"))?;
    }
    out.remark(format_args!("Device: {}", device.info()))?;
    let library = timing::vendor_library(device);
    let sides = library.map_or(String::new(), |name| format!(" {:>11} {:>12}", "our us", format!("{name} us")));
    out.remark(format_args!(
        "{:>6} {:>6}  {:<36} {:>11} {:>10} {:>11}{sides}",
        "line", "count", "call", "us", "GFLOP/s", "error/bound"
    ))?;
    let bar = out.progress(calls.len());
    let (mut passed, mut failed, mut unsupported, mut seconds) = (0, 0, 0, 0.0);
    for logged in &calls {
        let mut object = json!({"line": logged.line, "count": logged.count, "command": logged.text});
        let name = logged.call.as_ref().map_or_else(|_| logged.text.chars().take(36).collect(), ToString::to_string);
        bar.set_message(name.clone());
        let outcome =
            match logged.call.as_ref().map(|call| (call.measure(device, args.seconds), call.note(device.info()))) {
                Ok((Ok(Ok(result)), note)) => Ok((result, note)),
                Ok((Ok(Err(fault)), _)) => Err(("failed", fault.to_string())),
                Ok((Err(error), _)) if error.kind() == ErrorKind::DeviceLost => Err(("failed", error.to_string())),
                Ok((Err(error), _)) => Err(("unsupported", error.to_string())),
                Err(reason) => Err(("unsupported", reason.clone())),
            };
        let details = match outcome {
            Ok((Replayed { chosen: result, versus }, note)) => {
                let (us, gflops) = (result.seconds * 1e6, result.flops / result.seconds / 1e9);
                (passed, seconds) = (passed + 1, seconds + result.seconds * logged.count as f64);
                (object["status"], object["us"], object["gflops"]) = (json!("passed"), json!(us), json!(gflops));
                (object["error"], object["algorithm"], object["note"]) =
                    (json!(result.error), json!(result.algorithm), json!(note));
                let sides = versus.map_or(String::new(), |versus| side_by_side(&versus, &mut object));
                format!("{us:>11.2} {gflops:>10.1} {:>11.1e}{sides}  {}", result.error, note.unwrap_or_default())
            }
            Err((status, reason)) => {
                *(if status == "failed" { &mut failed } else { &mut unsupported }) += 1;
                (object["status"], object["reason"]) = (json!(status), json!(reason));
                format!("{status}: {reason}")
            }
        };
        out.record(&object, format!("{:>6} {:>6}  {name:<36} {details}", logged.line, logged.count).trim_end())?;
        bar.inc(1);
    }
    bar.finish_and_clear();
    let (all, ms) = (calls.iter().map(|logged| logged.count).sum::<u64>(), seconds * 1e3);
    let summary = json!({"passed": passed, "failed": failed, "unsupported": unsupported, "calls": all, "ms": ms});
    let text = format!(
        "{passed} passed, {failed} failed, {unsupported} unsupported. With their repeats, those that passed take {ms:.3} ms"
    );
    out.record(&on_device(device.info(), summary), text)?;
    match (passed, failed) {
        (0, 0) => Err("nothing ran: every call is unsupported, for the reason in its row".into()),
        (_, 0) => Ok(()),
        _ => Err(format!("{failed} of {} distinct calls failed", calls.len()).into()),
    }
}

/// Adds our time and the vendor's to `object`, and gives their columns, with the reason for any that is empty.
fn side_by_side(versus: &Versus, object: &mut Value) -> String {
    let (mut columns, mut reasons) = (String::new(), String::new());
    for (name, side, width) in [("ours", &versus.ours, 11), ("vendor", &versus.vendors, 12)] {
        match side {
            Ok(result) => {
                let us = result.seconds * 1e6;
                object[name] = json!({"status": "passed", "us": us, "algorithm": result.algorithm});
                columns += &format!(" {us:>width$.2}");
            }
            Err(fault) => {
                let status = if matches!(fault, Fault::Failed(_)) { "failed" } else { "declined" };
                object[name] = json!({"status": status, "reason": fault.to_string()});
                columns += &format!(" {status:>width$}");
                reasons += &format!("  {fault}");
            }
        }
    }
    columns + &reasons
}
