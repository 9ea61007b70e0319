//! Matrix Market files.

mod dense;
mod lines;
mod reader;
mod sparse;

pub use dense::HostMatrix;

use std::fs::File;
use std::path::Path;

use crate::error::{Error, Result};

/// Reads the file at `path`, and names it in any error.
fn open<T>(path: &Path, read: impl FnOnce(File) -> Result<T>) -> Result<T> {
    File::open(path).map_err(Error::from).and_then(read).map_err(|e| e.within(path.display()))
}
