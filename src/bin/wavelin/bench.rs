//! `wavelin bench`.

use std::time::Duration;

use serde_json::{Value, json};
use wavelin::__private::files::{Beside, MatrixFile};
use wavelin::__private::timing::{self, DotInput, GemmInput, GemmShape, Measured, ShapesFile, SolveInput};
use wavelin::__private::with_element;
use wavelin::{Device, ElementType, ErrorKind};

use crate::args::{Bench, Routine, Shapes, Subject};
use crate::output::{Output, on_device};
use crate::{Outcome, system};

/// One thing to measure.
pub enum Job {
    Gemm(GemmShape),
    Dot { n: u64, batch: u64 },
    Trsm { subject: Subject, columns: u64 },
}

impl Job {
    /// The routine, the case as people read it, and its fields for programs.
    fn describe(&self) -> (&'static str, String, Value) {
        let times = |count: u64| if count == 1 { String::new() } else { format!(" x{count}") };
        match self {
            Self::Gemm(shape) => {
                ("gemm", shape.to_string(), json!({"m": shape.m, "n": shape.n, "k": shape.k, "batch": shape.batch}))
            }
            Self::Dot { n, batch } => ("dot", format!("{n}{}", times(*batch)), json!({"n": n, "batch": batch})),
            Self::Trsm { subject, columns } => {
                let name = match subject {
                    Subject::Sizes(sides) => {
                        format!("{} grid", sides.iter().map(u64::to_string).collect::<Vec<_>>().join("x"))
                    }
                    Subject::File(path) => path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
                };
                ("trsm", name + &times(*columns), json!({"columns": columns}))
            }
        }
    }

    fn measure(&self, ty: ElementType, device: &Device, duration: Duration) -> Outcome<Measured> {
        match self {
            Self::Gemm(shape) => {
                with_element!(ty, T => Ok(GemmInput::<T>::new(*shape, device).and_then(|input| input.measure(device, duration))))
            }
            Self::Dot { n, batch } => {
                with_element!(ty, T => Ok(DotInput::<T>::new(*n, *batch, device).and_then(|input| input.measure(device, duration))))
            }
            Self::Trsm { subject, columns } => with_element!(system::sparse_type(ty)?, S in Field => {
                let matrix = match subject {
                    Subject::Sizes(sides) => timing::laplacian::<S>(sides),
                    Subject::File(path) => MatrixFile::open(path).and_then(|file| file.sparse(Beside::Row)),
                };
                Ok(matrix.and_then(|matrix| SolveInput::new(matrix, *columns)?.measure(device, duration)))
            }),
        }
    }
}

fn sized(args: &Shapes, [m, n, k]: [u64; 3]) -> GemmShape {
    GemmShape { trans_a: args.trans_a, trans_b: args.trans_b, batch: args.batch, ..GemmShape::new(m, n, k) }
}

fn misused(message: &str) -> ! {
    clap::Error::raw(clap::error::ErrorKind::InvalidValue, format!("{message}\n")).exit()
}

pub fn shapes(args: &Shapes, out: &Output) -> Outcome<Vec<GemmShape>> {
    let has_sizes = args.subjects.iter().any(|subject| matches!(subject, Subject::Sizes(_)));
    if !has_sizes && (args.trans_a || args.trans_b || args.batch != 1) {
        misused(
            "--trans-a, --trans-b and --batch apply to sizes on the command line, and there are none; \
             a shapes file has the columns trans_a, trans_b and batch",
        );
    }
    let mut shapes = Vec::new();
    for subject in &args.subjects {
        match subject {
            Subject::File(path) => {
                let file = ShapesFile::open(path)?;
                file.warnings.iter().try_for_each(|warning| out.note(format_args!("warning: {warning}")))?;
                shapes.extend(file.shapes);
            }
            Subject::Sizes(sizes) => shapes.push(match sizes[..] {
                [n] => sized(args, [n; 3]),
                [m, n, k] => sized(args, [m, n, k]),
                _ => misused("a product's size is N or MxNxK"),
            }),
        }
    }
    Ok(shapes)
}

pub fn run(args: &Bench, device: &Device, out: &Output) -> Outcome {
    let mut jobs = Vec::new();
    match args.routine {
        Routine::Gemm(ref given) if given.subjects.is_empty() => jobs.push(Job::Gemm(sized(given, [1024; 3]))),
        Routine::Gemm(ref given) => jobs.extend(shapes(given, out)?.into_iter().map(Job::Gemm)),
        Routine::Dot { ref lengths, batch } => jobs.extend(lengths.iter().map(|&n| Job::Dot { n, batch })),
        Routine::Trsm { ref subjects, columns } => {
            jobs.extend(subjects.iter().map(|subject| Job::Trsm { subject: subject.clone(), columns }))
        }
    }
    table(&jobs, args.ty, args.seconds, device, out).map(drop)
}

/// Measures every job, and counts those that passed. One that is beyond the device is reported, and fails the run
/// only if all are.
pub fn table(jobs: &[Job], ty: ElementType, duration: Duration, device: &Device, out: &Output) -> Outcome<usize> {
    out.remark(format_args!("Device: {}", device.info()))?;
    out.remark(format_args!(
        "{:<13} {:<28} {:>10} {:>9} {:>8} {:>11}  algorithm",
        "routine", "case", "ms", "GFLOP/s", "GB/s", "error/bound"
    ))?;
    let bar = out.progress(jobs.len());
    let (mut passed, mut failed) = (0, 0);
    for job in jobs {
        let (routine, case, mut object) = job.describe();
        bar.set_message(case.clone());
        let (status, details) = match job.measure(ty, device, duration)? {
            Ok(Ok(result)) => {
                let (ms, gflops, gbps) =
                    (result.seconds * 1e3, result.flops / result.seconds / 1e9, result.bytes / result.seconds / 1e9);
                for (key, value) in [("ms", ms), ("gflops", gflops), ("gbps", gbps), ("error", result.error)] {
                    object[key] = json!(value);
                }
                object["algorithm"] = json!(result.algorithm);
                (
                    "passed",
                    format!(
                        "{ms:>10.4} {gflops:>9.1} {gbps:>8.1} {:>11.1e}  {}",
                        result.error,
                        result.algorithm.unwrap_or_default()
                    ),
                )
            }
            other => {
                let (status, reason) = match (other, job) {
                    (Err(error), _) if error.kind() == ErrorKind::Unsupported => ("unsupported", error.to_string()),
                    (Err(error), Job::Trsm { subject: Subject::File(path), .. }) if error.pivot().is_some() => {
                        ("failed", system::explain(&error, path))
                    }
                    (Err(error), _) => ("failed", error.to_string()),
                    (Ok(verdict), _) => ("failed", verdict.err().map(|fault| fault.to_string()).unwrap_or_default()),
                };
                object["reason"] = json!(reason);
                (status, format!("{status}: {reason}"))
            }
        };
        passed += usize::from(status == "passed");
        failed += usize::from(status == "failed");
        for (key, value) in [("routine", routine), ("case", &case), ("type", ty.name()), ("status", status)] {
            object[key] = json!(value);
        }
        out.record(&on_device(device.info(), object), format!("{routine:<4} {ty:<8} {case:<28} {details}").trim_end())?;
        bar.inc(1);
    }
    bar.finish_and_clear();
    match (passed, failed) {
        (0, 0) => Err("nothing was measured: every case is unsupported, for the reason in its row".into()),
        (_, 0) => Ok(passed),
        _ => Err(format!("{failed} of {} measurements failed", jobs.len()).into()),
    }
}
