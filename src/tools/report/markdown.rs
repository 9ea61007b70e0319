//! The file that an owner sends. All text that we did not write is cleaned, and stands in a code span or block.

use std::collections::BTreeMap;

use unit_prefix::NumberPrefix;

use super::findings::{Counts, Findings, Remark, Row, grouped};
use super::privacy::Privacy;
use super::worker::MAX_MESSAGES;
use crate::{DeviceInfo, Unavailable};

/// The most characters quoted from one text. A compiler's first errors are the ones that matter.
const MAX_QUOTED: usize = 6000;

/// More backticks than `text` has in a row, so that it cannot end its own quotation.
fn fence(text: &str, least: usize) -> String {
    "`".repeat(text.split(|c| c != '`').map(|run| run.len() + 1).fold(least, usize::max))
}

fn span(text: &str) -> String {
    let (text, fence) = (text.replace('\n', " "), fence(text, 1));
    let pad = if text.is_empty() || text.contains('`') { " " } else { "" };
    format!("{fence}{pad}{text}{pad}{fence}")
}

fn block(text: &str) -> String {
    let (shown, rest) = text.split_at(text.char_indices().nth(MAX_QUOTED).map_or(text.len(), |(at, _)| at));
    let (fence, more) = (fence(shown, 3), if rest.is_empty() { "" } else { "\n(cut short)" });
    format!("{fence}text\n{shown}{more}\n{fence}")
}

fn spans<'a>(texts: impl IntoIterator<Item = &'a str>) -> String {
    Vec::from_iter(texts.into_iter().map(span)).join(", ")
}

/// Three significant digits, or the whole number. A value that rounds up to a power of ten has that one's digits.
pub(super) fn figure(value: f64) -> String {
    format!("{value:.*}", (2.0 - (1.0005 * value).log10().floor()).clamp(0.0, 6.0) as usize)
}

pub(super) fn bytes(count: u64) -> String {
    match NumberPrefix::binary(count as f64) {
        NumberPrefix::Standalone(count) => format!("{count} B"),
        NumberPrefix::Prefixed(prefix, count) => format!("{count:.2} {prefix}B"),
    }
}

/// One report, ready to be written.
#[allow(missing_docs)]
pub struct Page<'a> {
    /// The operating system or the browser.
    pub system: &'a str,
    pub device: &'a DeviceInfo,
    /// The backends that have no device, which may be why the card runs on this one.
    pub unavailable: &'a [Unavailable],
    pub findings: &'a Findings,
    pub privacy: &'a Privacy,
}

impl Page<'_> {
    /// The whole file.
    pub fn markdown(&self) -> String {
        let Findings { counts, failures, unsupported, left_out, messages, .. } = self.findings;
        let Counts { passed, failed, unsupported: refused, left_out: unrun } = counts;
        let mut printed = Vec::from_iter((!messages.is_empty()).then(|| self.quote(&messages.join("\n"))));
        printed
            .extend((messages.len() == MAX_MESSAGES).then(|| format!("Only the first {MAX_MESSAGES} lines are kept.")));
        let absent = self.unavailable.iter().map(|it| format!("{}:\n\n{}", it.backend, self.quote(&it.reason)));
        let sections = [
            (
                "Quick suite",
                vec![format!("{passed} passed, {failed} failed, {refused} unsupported, {unrun} left out.")],
            ),
            ("Failures", self.remarks(failures)),
            ("Timings", self.timings()),
            ("Kernels", self.kernels()),
            ("Unsupported", self.remarks(unsupported)),
            ("Left out", self.remarks(left_out)),
            ("Messages", printed),
            ("Unavailable devices", absent.collect()),
        ];
        let mut text = format!("# wavelin report\n\n{}\n", self.facts().join("\n"));
        for (title, paragraphs) in sections {
            let body = if paragraphs.is_empty() { "None.".into() } else { paragraphs.join("\n\n") };
            text += &format!("\n## {title}\n\n{body}\n");
        }
        text
    }

    fn quote(&self, text: &str) -> String {
        block(&self.privacy.clean(text))
    }

    fn facts(&self) -> Vec<String> {
        let (info, build) = (self.device, if cfg!(debug_assertions) { ", a debug build" } else { "" });
        let types = |types: &[crate::ElementType]| Vec::from_iter(types.iter().map(|ty| ty.name())).join(" ");
        let kind = if info.is_gpu { "" } else { ", which is not a GPU" };
        vec![
            format!("- Version: {}{build}", env!("CARGO_PKG_VERSION")),
            format!("- System: {}", span(self.system)),
            format!("- Device: {} as `{}`{kind}", span(&self.privacy.clean_model(&info.name)), info.selector),
            format!("- Driver: {}", span(&self.privacy.clean_model(&info.driver))),
            format!("- Types: {}", types(&info.types)),
            format!("- Native types: {}", types(&info.native_types)),
            format!("- Largest buffer: {}", bytes(info.max_buffer_bytes)),
            format!("- Run time: {:.0} s", self.findings.elapsed.as_secs_f64()),
        ]
    }

    fn remarks(&self, remarks: &[Remark]) -> Vec<String> {
        grouped(remarks, self.device, |text| self.quote(text))
            .into_iter()
            .map(|(text, subjects)| format!("{}:\n\n{text}", spans(subjects)))
            .collect()
    }

    fn timings(&self) -> Vec<String> {
        let mut rows = Vec::from_iter(&self.findings.rows);
        if rows.is_empty() {
            return Vec::new();
        }
        rows.sort_by_key(|row| row.benchmark.name);
        let has_vendor = rows.iter().any(|row| row.figures.vendor.is_some());
        let headings =
            ["Routine", "Case", "ms", "GFLOP/s", "GB/s", "Kernel", "Vendor", "Vendor's ms", "Vendor's over ours"];
        let line = |cells: &[String]| format!("| {} |", cells[..if has_vendor { 9 } else { 6 }].join(" | "));
        let mut lines = vec![line(&headings.map(String::from)), line(&headings.map(|_| "---".into()))];
        for Row { benchmark, rung, figures } in rows {
            let (ours, kernel) = (figures.ours.seconds, |name: &Option<String>| spans(name.as_deref()));
            let mut cells = vec![benchmark.name.into(), benchmark.case(*rung)];
            cells.extend([ours * 1e3, figures.flops / ours / 1e9, figures.bytes / ours / 1e9].map(figure));
            cells.push(kernel(&figures.ours.algorithm));
            cells.extend(match &figures.vendor {
                Some(Ok(it)) => [kernel(&it.algorithm), figure(it.seconds * 1e3), figure(it.seconds / ours)],
                Some(Err(_)) => ["no result".into(), String::new(), String::new()],
                None => Default::default(),
            });
            lines.push(line(&cells));
        }
        let vendor = if has_vendor {
            "A last column above 1 means that wavelin is faster."
        } else {
            "No vendor's library is listed."
        };
        vec![lines.join("\n"), format!("Each result was checked before its time counted. {vendor}")]
    }

    fn kernels(&self) -> Vec<String> {
        let kernels = &self.findings.kernels;
        let mut passed = BTreeMap::<_, Vec<_>>::new();
        for (kernel, ty) in kernels.passed.iter().filter_map(|kernel| kernel.split_once(" for ")) {
            passed.entry(kernel).or_default().push(ty);
        }
        let is_tried = |path: &&str| {
            passed.contains_key(path) || kernels.barred.iter().any(|it| it.starts_with(&format!("{path} for ")))
        };
        let untried = spans(self.device.fast_paths.iter().map(String::as_str).filter(|path| !is_tried(path)));
        let mut paragraphs = Vec::new();
        if !passed.is_empty() {
            let rows = passed.iter().map(|(kernel, types)| format!("\n| {} | {} |", span(kernel), types.join(" ")));
            paragraphs
                .push(format!("| Passed its self-test and was used | For |\n| --- | --- |{}", String::from_iter(rows)));
        }
        paragraphs.extend((!untried.is_empty()).then(|| format!("Offered, but not used in this run: {untried}.")));
        paragraphs.push(match (self.device.fast_paths.is_empty(), kernels.barred.is_empty()) {
            (_, false) => "Barred by their self-tests:".into(),
            (true, true) => "This device has only baseline kernels.".into(),
            (false, true) => "No kernel was barred.".into(),
        });
        paragraphs.extend(kernels.barred.iter().map(|barred| self.quote(barred)));
        paragraphs
    }
}

#[test]
fn quoted_text_cannot_end_its_quotation() {
    assert_eq!(span("a `b`\n# c"), "`` a `b` # c ``");
    assert_eq!(block("```\n<img src=x>"), "````text\n```\n<img src=x>\n````");
    assert!(block(&"é".repeat(2 * MAX_QUOTED)).ends_with("é\n(cut short)\n```"));
}
