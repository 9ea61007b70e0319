//! Matrix files. The library reads Matrix Market, and the command line the other `formats` too.

mod dense;
#[cfg(feature = "cli")]
mod formats;
mod lines;
mod reader;
mod rounding;
mod source;
mod sparse;
pub(crate) mod text;
mod words;

pub use dense::HostMatrix;
#[cfg(feature = "cli")]
pub use {
    dense::{round_result, write_mtx},
    formats::{MatrixFile, write_npy},
    rounding::Beside,
    words::real,
};

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::base::error::{Error, Result};
use source::Source;

/// Reads the Matrix Market file at `path`, and names it in any error.
fn open<T>(path: &Path, read: impl FnOnce(Source) -> Result<T>) -> Result<T> {
    let source = |file| reader::open(file, &path.display().to_string());
    File::open(path).map_err(Error::from).and_then(source).and_then(read).map_err(|e| e.within(path.display()))
}

/// Replaces the file at `path` in one step, gzipped if its name ends in `.gz`.
///
/// # Errors
/// `Io`, naming the file.
pub fn save(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let write = |file: &mut File| {
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz")) {
            let mut encoder = GzEncoder::new(file, Compression::default());
            write(&mut encoder).and_then(|()| encoder.try_finish())
        } else {
            write(file)
        }
    };
    crate::base::file::replace(path, write).map_err(|cause| Error::from(cause).within(path.display()))
}
