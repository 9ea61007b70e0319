//! The quick suite and the main benchmarks within a set time, as one file that is fit to send. `wavelin report` and the
//! web page both make it.

mod benchmarks;
mod findings;
mod markdown;
mod privacy;
#[cfg(feature = "cli")]
mod process;
mod schedule;
mod sizing;
mod summary;
mod task;
#[cfg(all(test, unix, feature = "cli"))]
mod tests;
mod worker;

pub use findings::{Counts, Findings};
pub use markdown::Page;
pub use privacy::Privacy;
#[cfg(feature = "cli")]
pub use process::{Processes, serve};
pub use schedule::{Progress, Schedule, cases_in_turn};
pub use summary::{offer, summary};
pub use task::answer;
pub use worker::{Heard, Link};

/// Writes a report, or else leaves the old file as it was.
#[cfg(feature = "cli")]
pub fn save(path: &std::path::Path, markdown: &str) -> crate::Result<()> {
    crate::base::file::replace(path, |file| std::io::Write::write_all(file, markdown.as_bytes()))
        .map_err(|cause| crate::Error::from(cause).within(path.display()))
}
