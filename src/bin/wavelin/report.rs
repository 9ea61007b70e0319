//! `wavelin report`.

use std::env::consts::{ARCH, OS};
use std::io::{self, Write};
use std::process::Command;

use serde_json::json;
use wavelin::__private::files;
use wavelin::__private::report::{self, Counts, Page, Privacy, Processes, Progress, Schedule};
use wavelin::{Device, Selector};

use crate::output::{Output, on_device};
use crate::{Outcome, args, check};

pub fn run(args: &args::Report, selector: Option<Selector>, out: &Output) -> Outcome {
    if args.worker {
        report::serve(&crate::open(selector)?);
    }
    let (path, is_stdout) = (&args.output, args.output == *"-");
    if !is_stdout {
        files::check_writable(path)?;
    }
    let (device, program) = (crate::open(selector)?.info().clone(), std::env::current_exe()?);
    let unavailable = Device::list().wait()?.unavailable;
    out.note(format_args!("Testing {device} for up to {} seconds", args.seconds.as_secs_f64()))?;

    let worker = || {
        let mut command = Command::new(&program);
        command.args(["report", "--worker", "--device", &device.selector.to_string()]);
        command
    };
    let progress = |progress: Progress| show(progress, out);
    let (cases, time) = (report::cases_in_turn(), args.seconds);
    let schedule = Schedule { cases, time, timing: time, threads: check::threads(), progress: &progress };
    let findings = pollster::block_on(schedule.run(Processes::new(&worker)));
    out.bar().finish_and_clear();

    let (privacy, system) = (Privacy::of_this_machine(), &format!("{OS} on {ARCH}"));
    let markdown =
        Page { system, device: &device, unavailable: &unavailable, findings: &findings, privacy: &privacy }.markdown();
    if is_stdout {
        io::stdout().write_all(markdown.as_bytes())?;
    } else if let Err(error) = report::save(path, &markdown) {
        // Minutes of work should not be lost to a disk that has filled meanwhile.
        out.note(markdown)?;
        return Err(format!("{error}. The report is printed above instead").into());
    }

    let (Counts { passed, failed, unsupported, left_out }, timed) = (findings.counts, findings.timed());
    let file = path.display().to_string();
    let summary = json!({
        "passed": passed, "failed": failed, "unsupported": unsupported, "left_out": left_out,
        "timed": timed, "faults": findings.faults(), "file": file,
    });
    let counts = format!("{passed} passed, {failed} failed, {unsupported} unsupported, {left_out} left out");
    out.record(&on_device(&device, summary), format_args!("{counts}; {timed} timings. Wrote {file}"))?;
    match findings.faults() {
        0 if passed == 0 => Err("no case ran in that time; give a larger --seconds".into()),
        0 => Ok(()),
        _ => Err("something failed on this device; the report says what, and is worth sending".into()),
    }
}

/// A bar on a terminal. A log gets a line for each tenth of a part.
fn show(progress: Progress, out: &Output) {
    let line = match progress {
        Progress::Part(name, steps) => {
            out.progress(steps).reset();
            Some(format!("{name}: {steps} cases"))
        }
        Progress::Step(name, _) => {
            let bar = out.bar();
            bar.inc(1);
            bar.set_message(name.to_owned());
            let (done, steps) = (bar.position(), bar.length().unwrap_or(1));
            (bar.is_hidden() && done.is_multiple_of(steps.div_ceil(10))).then(|| format!("{done}/{steps} {name}"))
        }
    };
    if let Some(line) = line {
        out.note(line).ok();
    }
}
