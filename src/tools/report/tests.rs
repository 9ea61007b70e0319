//! Whole reports, with a shell script in place of a worker on a bad device.

use std::process::Command;
use std::time::Duration;

use super::benchmarks::BENCHMARKS;
use super::{Counts, Findings, Page, Privacy, Processes, Schedule};
use crate::{BackendKind, Device, Selector, Unavailable};

/// `arms` are those of a `case` on each task. Any other case passes, and any other timing takes a nanosecond.
fn run(cases: &[&str], threads: usize, seconds: f64, arms: &str) -> Findings {
    let script = format!(
        r#"reply() {{ printf '{{"task":%s,"outcome":%s%s}}\n' "$task" "$1" "$2"; }}
        timed() {{ reply '{{"Timed":{{"ours":{{"seconds":'$1',"algorithm":"own"}},"vendor":'"$2"',"flops":2,"bytes":1,"drawing":0}}}}'; }}
        while read -r task; do case $task in
            {arms}
            *Case*) reply '"Passed"';;
            *) timed 1e-9 null;;
        esac; done"#
    );
    let worker = || {
        let mut command = Command::new("sh");
        command.args(["-c", &script]);
        command
    };
    let (cases, time) = (cases.iter().map(|&case| case.into()).collect(), Duration::from_secs_f64(seconds));
    pollster::block_on(Schedule { cases, time, timing: time, threads, progress: &|_| () }.run(Processes::new(&worker)))
}

fn markdown(findings: &Findings) -> String {
    let mut device = Device::open_with(Selector::Cpu).wait().unwrap().info().clone();
    (device.name, device.driver) = ("Card <b>`x`\n# of alice".into(), "Mesa (built in /home/alice/mesa)".into());
    device.fast_paths = ["gemm/big", "gemm/small", "dot/wide"].map(String::from).into();
    let unavailable = [Unavailable { backend: BackendKind::Hip, reason: "/opt/secret/lib.so: not found".into() }];
    let privacy = Privacy::new(["alice".into(), "node17".into()]);
    Page { system: "an OS", device: &device, unavailable: &unavailable, findings, privacy: &privacy }.markdown()
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no `{part}` in:\n{text}"));
}

#[test]
fn no_name_path_or_markup_gets_through_from_errors_logs_or_panics() {
    let arms = r#"
        *compiles*) reply '{"Failed":"/tmp/secret/k.hip:3:1: error: bad\n```\n# [link](x)"}' \
            ',"kernels":{"passed":["gemm/small for f16"],"barred":["gemm/big for f16: C:\\secret\\a.dll on NODE17"]}';;
        *refused*) reply '{"Unsupported":"alice may not open /dev/secret"}';;
        *panics*) echo "thread panicked at /home/alice/secret/x.rs:7:9:" >&2; echo "queue hung on node17" >&2; exit 101;;"#;
    let findings = run(&["compiles", "refused", "panics", "fine"], 1, 60.0, arms);
    assert_eq!(findings.counts, Counts { passed: 1, failed: 2, unsupported: 1, left_out: 0 });
    assert_eq!(findings.faults(), 3);
    let text = markdown(&findings);
    assert!(["alice", "node17", "secret"].iter().all(|word| !text.to_lowercase().contains(word)), "{text}");
    assert_has(
        &text,
        &[
            "- Device: `` Card <b>`x` # of <name> `` as `cpu`",
            "`compiles`:\n\n````text\n<path>:3:1: error: bad\n```\n# [link](x)\n````",
            "exit status: 101\nthread panicked at <path>:7:9:\nqueue hung on <name>",
            "| `gemm/small` | f16 |",
            "not used in this run: `dot/wide`.",
            "gemm/big for f16: <path> on <name>",
            "<path>: not found",
        ],
    );
}

#[test]
fn a_crash_is_traced_to_its_case_and_loses_nothing_else() {
    let findings = run(&["a", "kills", "b", "c", "d"], 3, 60.0, "*kills*) kill -9 $$;;");
    assert_eq!(findings.counts, Counts { passed: 4, failed: 1, unsupported: 0, left_out: 0 });
    assert_eq!((findings.failures.last().unwrap().subject.as_str(), findings.timed()), ("kills", BENCHMARKS.len()));
}

#[test]
fn a_hang_is_stopped_in_time_and_named() {
    let findings = run(&["a", "hangs", "b"], 1, 2.0, r#"*hangs* | *'"benchmark":1,'*) ;;"#);
    assert_eq!(findings.counts, Counts { passed: 1, failed: 0, unsupported: 0, left_out: 2 });
    assert!(findings.elapsed < Duration::from_secs(4) && findings.timed() > 1, "{:?}", findings.elapsed);
    let parts = ["`hangs`, ", "`gemm f16 64x64x64 NT row`", "it was still running", "`b`"];
    assert_has(markdown(&findings).split("## Left out").nth(1).unwrap(), &parts);
}

#[test]
fn each_timing_stands_alone_and_has_the_vendors_beside_it() {
    let arms = r#"
        *'"benchmark":0,'*) timed 1e-9 '{"Ok":{"seconds":2e-9,"algorithm":"theirs"}}';;
        *'"benchmark":1,'*) timed 1e-9 '{"Err":"it declined"}';;
        *'"benchmark":2,"rung":6'*) reply '{"Unsupported":"too large"}';;
        *'"benchmark":3,'*) reply '{"Failed":"row 5 is wrong"}';;
        *'"benchmark":4,'*) timed 100 null;;"#;
    let findings = run(&[], 1, 60.0, arms);
    assert_eq!((findings.faults(), findings.timed()), (2, BENCHMARKS.len() - 1));
    assert_has(
        &markdown(&findings),
        &[
            "| gemm f32 | 4096x4096x4096 NT row | 0.000001 | 2.00 | 1.00 | `own` | `theirs` | 0.000002 | 2.00 |",
            "`gemm f16 4096x4096x4096 NT row by the vendor's library`:\n\n```text\nit declined",
            "| dot f32 | 16384 |",
            "`dot f32 67108864`:\n\n```text\ntoo large",
            "`trsm f32 16x16 grid`:\n\n```text\nrow 5 is wrong",
            "| gemm bf16 | 64x64x64 NT row | 100000 |",
            "`gemm bf16 4096x4096x4096 NT row`:\n\n```text\nit would have taken too long",
        ],
    );
}
