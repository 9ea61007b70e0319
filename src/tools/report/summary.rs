//! A device and a run's findings as JSON, for the web page to show. Its texts are as the browser gave them.

use serde_json::{Value, json};

use super::findings::{Findings, Row, grouped};
use super::markdown::{bytes, figure};
use crate::{DeviceInfo, ElementType};

/// What a device offers.
pub fn offer(device: &DeviceInfo) -> Value {
    let names = |types: &[ElementType]| Vec::from_iter(types.iter().map(|ty| ty.name()));
    json!({
        "name": device.name,
        "isGpu": device.is_gpu,
        "types": names(&device.types),
        "nativeTypes": names(&device.native_types),
        "fastPaths": device.fast_paths,
        "largestBuffer": bytes(device.max_buffer_bytes),
    })
}

/// Products are held back by arithmetic and the rest by memory, so each has its rate in those terms.
fn speed(Row { benchmark, rung, figures }: &Row) -> Value {
    let (work, unit) =
        if benchmark.name.starts_with("gemm") { (figures.flops, "GFLOP/s") } else { (figures.bytes, "GB/s") };
    let rate = work / figures.ours.seconds / 1e9;
    json!({"routine": benchmark.name, "size": benchmark.case(*rung), "rate": rate, "figure": figure(rate), "unit": unit})
}

/// All that was found. Each list of remarks has pairs of a text and its subjects.
pub fn summary(findings: &Findings, device: &DeviceInfo) -> Value {
    let remarks = |remarks| grouped(remarks, device, str::to_owned);
    let mut rows = Vec::from_iter(&findings.rows);
    rows.sort_by_key(|row| row.benchmark.name);
    json!({
        "counts": findings.counts,
        "faults": findings.faults(),
        "failures": remarks(&findings.failures),
        "unsupported": remarks(&findings.unsupported),
        "leftOut": remarks(&findings.left_out),
        "speeds": Vec::from_iter(rows.into_iter().map(speed)),
    })
}
