//! Reading a file of bounded size, and writing one so that it is whole or untouched.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use crate::error::{Result, error};

pub(crate) fn read_at_most(input: impl Read, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if input.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
        return Err(error!(Unsupported, "the file is larger than the limit of {limit} bytes"));
    }
    Ok(bytes)
}

/// Writes beside `path` and renames over it. A link is followed, an old file's permissions are kept,
/// and a pipe or device such as `/dev/stdout` is written directly.
pub(crate) fn replace(path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    let old = fs::metadata(path).ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return write(&mut File::options().write(true).open(path)?);
    }
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    // Opened here and not by `tempfile`, whose files only their owner may read.
    let mut draft = tempfile::Builder::new().prefix(".wavelin-").make_in(folder, |draft| File::create_new(draft))?;
    write(draft.as_file_mut())?;
    if let Some(old) = old {
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.as_file().sync_all()?;
    draft.persist(path).map(drop).map_err(|failure| failure.error)
}
