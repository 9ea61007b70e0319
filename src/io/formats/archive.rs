//! The matrix in a tar archive. SuiteSparse's hold `NAME/NAME.mtx`, beside others such as `NAME/NAME_b.mtx`.

use std::io::{self, Read, Take};
use std::path::{Path, PathBuf};

use crate::base::error::{Result, error};
use crate::io::lines::unreadable;
use crate::io::words::excerpt;

/// Whatever is not the matrix must be unpacked all the same, to pass it and to reach the checksum.
const MAX_OTHER_BYTES: u64 = 1 << 31;
const MAX_MEMBERS: usize = 1 << 16;

const BLOCK: u64 = 512;

pub(super) fn is_tar(start: &[u8]) -> bool {
    start.get(257..).is_some_and(|mark| mark.starts_with(b"ustar\0") || mark.starts_with(b"ustar  \0"))
}

/// The text of the archive's matrix. Reaching its end checks the rest of the archive.
pub(super) fn matrix_in(archive: impl Read) -> Result<impl Read> {
    let mut rest = archive.take(MAX_OTHER_BYTES);
    let (path, len) = next_matrix(&mut rest).map_err(unreadable)?.ok_or_else(|| {
        error!(Parse, "the archive holds no matrix as NAME/NAME.mtx; of SuiteSparse's formats, choose Matrix Market")
    })?;
    Ok(Member { rest, path, left: len, padding: Some(len.wrapping_neg() % BLOCK) })
}

fn is_matrix(path: &Path) -> bool {
    let names = [path.parent().and_then(Path::file_name), path.file_stem()];
    let [folder, stem] = names.map(|name| name.unwrap_or_default().to_string_lossy());
    let is_companion = !folder.is_empty() && stem.strip_prefix(&*folder).is_some_and(|rest| rest.starts_with('_'));
    // macOS stores each file's attributes as `._NAME`.
    path.extension().is_some_and(|it| it.eq_ignore_ascii_case("mtx")) && !is_companion && !stem.starts_with("._")
}

fn too_large() -> io::Error {
    io::Error::other(format!(
        "beside its matrix, the archive passes the limit of {MAX_OTHER_BYTES} bytes or {MAX_MEMBERS} files; unpack it"
    ))
}

/// Leaves `rest` at the first byte of the next matrix, and gives its name and length.
fn next_matrix(rest: &mut Take<impl Read>) -> io::Result<Option<(PathBuf, u64)>> {
    let allowed = rest.limit();
    let mut archive = tar::Archive::new(rest);
    // Raw, since a long name would otherwise be held in memory, whatever length it claims.
    for (count, member) in archive.entries()?.raw(true).enumerate() {
        let member = member.map_err(|cause| io::Error::new(io::ErrorKind::InvalidData, cause))?;
        if member.header().entry_type().is_file() && is_matrix(&member.path()?) {
            return Ok(Some((member.path()?.into(), member.size())));
        }
        if count == MAX_MEMBERS || member.raw_file_position().saturating_add(member.size()) >= allowed {
            return Err(too_large());
        }
    }
    Ok(None)
}

struct Member<R> {
    rest: Take<R>,
    path: PathBuf,
    left: u64,
    /// What fills its last block, until that has been passed.
    padding: Option<u64>,
}

impl<R: Read> Member<R> {
    fn check_the_rest(&mut self, padding: u64) -> io::Result<()> {
        io::copy(&mut self.rest.by_ref().take(padding), &mut io::sink())?;
        if let Some((other, _)) = next_matrix(&mut self.rest)? {
            let [one, other] = [&self.path, &other].map(|path| excerpt(&path.to_string_lossy()));
            return Err(io::Error::other(format!("the archive holds both `{one}` and `{other}`; unpack it")));
        }
        io::copy(&mut self.rest, &mut io::sink())?;
        if self.rest.limit() == 0 { Err(too_large()) } else { Ok(()) }
    }
}

impl<R: Read> Read for Member<R> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        if self.left == 0 {
            return self.padding.take().map_or(Ok(()), |padding| self.check_the_rest(padding)).map(|()| 0);
        }
        match self.rest.get_mut().take(self.left).read(bytes)? {
            0 if !bytes.is_empty() => {
                Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the archive ends in its matrix"))
            }
            len => {
                self.left -= len as u64;
                Ok(len)
            }
        }
    }
}
