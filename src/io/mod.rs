//! Matrix Market files.

mod dense;
mod lines;
mod reader;
mod sparse;
pub(crate) mod text;

pub use dense::HostMatrix;

use std::fs::File;
use std::path::Path;

use crate::error::{Error, Result};

/// Reads the file at `path`, and names it in any error.
fn open<T>(path: &Path, read: impl FnOnce(File) -> Result<T>) -> Result<T> {
    File::open(path).map_err(Error::from).and_then(read).map_err(|e| e.within(path.display()))
}

/// Whether a Matrix Market file holds complex values.
#[cfg(feature = "cli")]
pub fn holds_complex(input: impl std::io::Read) -> Result<bool> {
    Ok(reader::Reader::new::<num_complex::Complex64>(input)?.is_complex)
}
