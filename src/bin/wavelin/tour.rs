//! `wavelin` with no command: one call of each routine, checked and timed.

use std::time::Duration;

use wavelin::__private::timing::GemmShape;
use wavelin::{Device, ElementType};

use crate::Outcome;
use crate::args::Subject;
use crate::bench::{Job, table};
use crate::output::Output;

pub fn run(device: &Device, out: &Output) -> Outcome {
    // Sizes that take a few seconds in all, on a laptop's GPU or with none.
    let side = if device.info().is_gpu { 2048 } else { 256 };
    let jobs = [
        Job::Gemm(GemmShape::new(side, side, side)),
        Job::Dot { n: 4 * side, batch: side },
        Job::Trsm { subject: Subject::Sizes(vec![side / 4; 2]), columns: 1 },
    ];
    let passed = table(&jobs, ElementType::F32, Duration::from_millis(600), device, out)?;
    if passed == jobs.len() {
        out.remark("All three results are within their error bounds (error/bound is below 1).")?;
    } else {
        out.remark(format_args!("Only {passed} of the three ran on this device; the table says why."))?;
    }
    if !device.info().is_gpu {
        out.remark("This device is not a GPU. `wavelin devices` shows what was found.")?;
    }
    Ok(out.remark("Next: `wavelin check` tests this device, and `wavelin --help` lists the commands.")?)
}
