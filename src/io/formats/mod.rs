//! Every kind of matrix file that the command line takes. A file is known by its first bytes, never by its name.

mod archive;
mod column;
mod npy;
mod npz;

pub use npy::write_npy;

use std::fs::File;
use std::io::{self, Cursor, Read, Seek};
use std::path::Path;

use super::lines::{Lines, unreadable};
use super::rounding::Beside;
use super::source::Source;
use super::{HostMatrix, reader, text};
use crate::base::element::{Element, ElementType, Field};
use crate::base::error::{Error, Result};
use crate::base::file::read_at_most;
use crate::sparse::HostCsr;

/// Enough to hold the mark of a tar archive, which is not at its start.
const TELLING: u64 = 512;

/// A zip archive is read from its end, so one that comes through a pipe is held in memory.
const MAX_PIPED_ZIP: u64 = 1 << 30;

/// A file whose header has been read. The rest is read once, since it may be a pipe.
pub struct MatrixFile<'a> {
    name: String,
    source: Source<'a>,
    is_vector: bool,
}

impl<'a> MatrixFile<'a> {
    /// `-` is standard input. Every error names the file.
    pub fn open(path: &Path) -> Result<Self> {
        if path == "-" {
            return Self::read(io::stdin(), "standard input");
        }
        let name = path.display().to_string();
        let identify_file = || {
            let file = File::open(path)?;
            let (start, whole) = text::peek(file.try_clone()?, TELLING)?;
            if npz::is_zip(&start) && (&file).rewind().is_ok() { npz::open(file) } else { identify(whole, &name) }
        };
        Self::new(identify_file(), &name)
    }

    /// As [`open`](Self::open), from a stream that messages call `name`.
    pub fn read(input: impl Read + 'a, name: &str) -> Result<Self> {
        Self::new(identify(input, name), name)
    }

    fn new(found: Result<Found<'a>>, name: &str) -> Result<Self> {
        let Found { source, is_vector } = found.map_err(|e| e.within(name))?;
        Ok(Self { name: name.into(), source, is_vector })
    }

    /// The compute type that its own numbers call for. For text and integers that is 64 bits wide.
    pub fn ty(&self) -> ElementType {
        self.source.ty
    }

    /// Its rows and columns.
    pub fn shape(&self) -> (u64, u64) {
        self.source.shape
    }

    /// Whether it has one axis, and so is read as a column.
    pub fn is_vector(&self) -> bool {
        self.is_vector
    }

    /// Reads the rest, as a dense matrix.
    pub fn dense<T: Element>(self, beside: Beside) -> Result<HostMatrix<T>> {
        HostMatrix::from_source(self.source, beside).map_err(|e| e.within(self.name))
    }

    /// Reads the rest, as a sparse matrix.
    pub fn sparse<S: Field>(self, beside: Beside) -> Result<HostCsr<S>> {
        HostCsr::from_source(self.source, beside).map_err(|e| e.within(self.name))
    }
}

struct Found<'a> {
    source: Source<'a>,
    is_vector: bool,
}

impl<'a> From<Source<'a>> for Found<'a> {
    fn from(source: Source<'a>) -> Self {
        Self { source, is_vector: false }
    }
}

fn identify<'a>(input: impl Read + 'a, name: &str) -> Result<Found<'a>> {
    let (start, whole) = text::unpack(input).and_then(|bytes| text::peek(bytes, TELLING)).map_err(unreadable)?;
    if npz::is_zip(&start) {
        let held = |e: Error| e.within("a .npz that is piped or gzipped is held in memory");
        npz::open(Cursor::new(read_at_most(whole, MAX_PIPED_ZIP).map_err(held)?))
    } else if npy::is_npy(&start) {
        npy::open(whole)
    } else if archive::is_tar(&start) {
        Ok(reader::open(archive::matrix_in(whole)?, name)?.into())
    } else {
        let lines = Lines::new(whole, name)?;
        if reader::is_banner(lines.text()) { Ok(reader::from_banner(lines)?.into()) } else { column::open(lines) }
    }
}
