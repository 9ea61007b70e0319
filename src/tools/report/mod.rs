//! `wavelin report`: the quick suite and the main benchmarks within a set time, as one file that is fit to send.

mod benchmarks;
mod findings;
mod markdown;
mod privacy;
mod schedule;
mod sizing;
mod task;
#[cfg(all(test, unix))]
mod tests;
mod worker;

use std::io::Write;
use std::path::Path;

pub use findings::{Counts, Findings};
pub use markdown::Page;
pub use privacy::Privacy;
pub use schedule::{Progress, Schedule};
pub use task::serve;

use crate::{Error, Result};

/// Writes a report, or else leaves the old file as it was.
pub fn save(path: &Path, markdown: &str) -> Result<()> {
    crate::base::file::replace(path, |file| file.write_all(markdown.as_bytes()))
        .map_err(|cause| Error::from(cause).within(path.display()))
}
