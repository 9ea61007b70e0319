//! What a report has found. Its texts are as the drivers gave them, and so are not yet fit to send.

use std::time::Duration;

use serde::Serialize;

use super::benchmarks::{Benchmark, Figures};
use super::task::Kernels;
use crate::DeviceInfo;

/// A case or a timing, and what there is to say about it.
pub(super) struct Remark {
    pub subject: String,
    pub text: String,
}

/// Each text as `show` gives it, with its subjects. They share it, since one broken compiler fails every case.
pub(super) fn grouped<'a>(
    remarks: &'a [Remark],
    device: &DeviceInfo,
    show: impl Fn(&str) -> String,
) -> Vec<(String, Vec<&'a str>)> {
    // The suite starts each failure with the device, which a report names once.
    let (start, mut groups) = (format!("seed 0 on {device}: "), Vec::<(String, Vec<&str>)>::new());
    for Remark { subject, text } in remarks {
        let text = show(text.strip_prefix(&start).unwrap_or(text));
        match groups.iter_mut().find(|group| group.0 == text) {
            Some(group) => group.1.push(subject),
            None => groups.push((text, vec![subject])),
        }
    }
    groups
}

/// How the suite's cases came out. Each is counted once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[allow(missing_docs)]
pub struct Counts {
    pub passed: usize,
    pub failed: usize,
    pub unsupported: usize,
    /// For lack of time.
    pub left_out: usize,
}

pub(super) struct Row {
    pub benchmark: &'static Benchmark,
    pub rung: u32,
    pub figures: Figures,
}

/// The results of one run.
#[derive(Default)]
pub struct Findings {
    /// Of the quick suite.
    pub counts: Counts,
    pub(super) rows: Vec<Row>,
    pub(super) failures: Vec<Remark>,
    pub(super) unsupported: Vec<Remark>,
    pub(super) left_out: Vec<Remark>,
    pub(super) kernels: Kernels,
    pub(super) messages: Vec<String>,
    pub(super) elapsed: Duration,
}

impl Findings {
    /// Failed cases, failed timings, crashes and barred kernels.
    pub fn faults(&self) -> usize {
        self.failures.len() + self.kernels.barred.len()
    }

    /// The benchmarks that have a time.
    pub fn timed(&self) -> usize {
        self.rows.len()
    }
}
