//! Where a shapes file or a log comes from, and what their text has in common.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::base::error::{Error, Result};

/// The file at `path`, or standard input for `-`.
pub(super) struct Source {
    /// For messages.
    pub name: String,
    /// Zero for a stream.
    pub len: u64,
    pub input: Box<dyn Read>,
}

impl Source {
    pub fn open(path: &Path) -> Result<Self> {
        if path == Path::new("-") {
            return Ok(Self { name: "standard input".into(), len: 0, input: Box::new(io::stdin()) });
        }
        let name = path.display().to_string();
        let named = |cause| Error::from(cause).within(&name);
        let file = File::open(path).map_err(named)?;
        Ok(Self { len: file.metadata().map_err(named)?.len(), name, input: Box::new(file) })
    }
}

/// One line, without a terminal's colours and other control codes. A stray byte fails only in a value that is read.
pub(super) fn printable(line: &[u8]) -> String {
    anstream::adapter::strip_str(&String::from_utf8_lossy(line)).collect()
}

/// A file that was cut inside its last number cannot be told from a whole one, except by this.
pub(super) fn unended(line: u64) -> String {
    format!("line {line}: the last line has no end, so the file may have been cut short")
}
