//! `wavelin tune`.

use serde_json::json;
use wavelin::__private::timing::{self, GemmShape, InputType, Timings, TuningFile};
use wavelin::__private::with_element;
use wavelin::{Algorithm, Device, ErrorKind, f16};

use crate::output::{Output, on_device};
use crate::{Outcome, args, bench};

pub fn run(args: &args::Tune, device: &Device, out: &Output) -> Outcome {
    let path = TuningFile::path().ok_or("there is nowhere to store the tuning; set WAVELIN_TUNING to a file's path")?;
    TuningFile::open(&path)
        .map_err(|error| format!("{error}. It was left as it is; move it, or set WAVELIN_TUNING"))?;
    let shapes = match bench::shapes(&args.shapes, out)? {
        shapes if shapes.is_empty() => timing::usual_shapes(device),
        shapes => shapes,
    };
    out.remark(format_args!("Tuning {}", device.info()))?;
    if let Some(library) = timing::vendor_library(device) {
        out.remark(format_args!("The vendor's library is {library}"))?;
    }
    if path.exists() {
        wavelin::__private::files::check_writable(&path)?;
    }
    let mut pairs =
        Vec::from_iter(args.types.iter().map(|&ty| [args.a_format, args.b_format].map(|own| own.unwrap_or(ty.into()))));
    pairs.dedup();
    let bar = out.progress(pairs.len() * shapes.len());
    let (mut stored, mut failed, mut unsupported) = (0, 0, 0);
    for (&[a, b], &shape) in pairs.iter().flat_map(|pair| shapes.iter().map(move |shape| (pair, shape))) {
        let ty = &if a == b { a.to_string() } else { format!("{a},{b}") };
        let progress = |algorithm: &Algorithm| bar.set_message(format!("{ty} {shape}: {algorithm}"));
        let trials = match a {
            // An FP8 result would saturate.
            InputType::Dense(ty) if a == b && ty.size() == 1 => {
                with_element!(ty, T in f32 => timing::tune::<T, f16>(device, shape, args.seconds, &progress))
            }
            InputType::Dense(ty) if a == b => {
                with_element!(ty, T => timing::tune::<T, T>(device, shape, args.seconds, &progress))
            }
            _ => timing::tune_unlike(device, [a, b], shape, args.seconds, &progress),
        };
        match trials {
            Ok(trials) => {
                // At once, so that an interrupted run keeps what it has found.
                trials.store(&path, device)?;
                stored += usize::from(trials.winner().is_some());
                failed += report(ty, shape, &trials, out)?;
            }
            Err(error) if error.kind() == ErrorKind::Unsupported => {
                unsupported += 1;
                let object = json!({"type": ty, "case": shape.to_string(), "status": "unsupported", "reason": error.to_string()});
                out.record(&object, format_args!("{ty:<8} {:<28} unsupported: {error}", shape.to_string()))?;
            }
            Err(error) => return Err(error.into()),
        }
        bar.inc(1);
    }
    bar.finish_and_clear();
    let summary =
        json!({"stored": stored, "failed": failed, "unsupported": unsupported, "file": path.display().to_string()});
    out.record(&on_device(device.info(), summary), format_args!("Winners stored in {}: {stored}", path.display()))?;
    match (stored, failed) {
        (0, 0) => Err("nothing was tuned: every case is unsupported, for the reason in its row".into()),
        (_, 0) => Ok(()),
        _ => Err(format!("{failed} algorithms gave wrong results, and were not stored").into()),
    }
}

/// Gives the number of trials that failed.
fn report(ty: &str, shape: GemmShape, trials: &Timings, out: &Output) -> Outcome<usize> {
    let (case, winner) = (shape.to_string(), trials.winner());
    for trial in &trials.all {
        let mut object = json!({"type": ty, "case": case, "algorithm": trial.algorithm.name()});
        match &trial.seconds {
            Ok(seconds) => {
                let won = winner.is_some_and(|winner| *winner.0 == trial.algorithm);
                (object["status"], object["ms"], object["winner"]) =
                    (json!("passed"), json!(seconds * 1e3), json!(won));
                out.detail(&object)?;
            }
            Err(fault) => {
                (object["status"], object["reason"]) = (json!("failed"), json!(fault.to_string()));
                out.record(&object, format_args!("{ty:<8} {case:<28} {} failed: {fault}", trial.algorithm))?;
            }
        }
    }
    if let Some(reason) = &trials.declined {
        let object = json!({"type": ty, "case": case, "algorithm": "vendor", "status": "declined", "reason": reason});
        out.record(&object, format_args!("{ty:<8} {case:<28} {reason}"))?;
    }
    if let Some((algorithm, seconds)) = winner {
        let both = trials.ours().zip(trials.vendors()).map_or(String::new(), |(ours, vendors)| {
            format!("; ours {:.4} ms, vendor's {:.4} ms", ours.1 * 1e3, vendors.1 * 1e3)
        });
        let gain = trials.all[0]
            .seconds
            .as_ref()
            .map_or(String::new(), |before| format!("{:.2}x the built-in choice", before / seconds));
        out.remark(format_args!("{ty:<8} {case:<28} {algorithm:<28} {:>10.4} ms  {gain}{both}", seconds * 1e3))?;
    }
    Ok(trials.all.iter().filter(|trial| trial.seconds.is_err()).count())
}
