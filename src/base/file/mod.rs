//! Reading a file of bounded size, and writing one so that it is whole or untouched.

mod draft;

use std::fs::{self, File, Metadata};
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};

use super::error::{Result, error};
use draft::Draft;

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

pub(crate) fn read_at_most(input: impl Read, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if input.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
        return Err(error!(Unsupported, "the file is larger than the limit of {limit} bytes"));
    }
    Ok(bytes)
}

/// How a path is to be written.
enum Target {
    /// Standard output or error. Opened again it would get a second position, and later output would overwrite this.
    #[cfg(unix)]
    Standard(File),
    /// A pipe, a device, or a descriptor that the program was given, which may be a log to append to.
    Stream,
    /// The draft is renamed to this path.
    Renamed(Draft, PathBuf),
    /// The old file itself, where a new one could not have its owner or be put in its folder.
    InPlace(File),
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// `path`, and then each name that its links lead to. The last need not exist, and a circle is left for opening to report.
pub(crate) fn links_from(path: &Path) -> impl Iterator<Item = PathBuf> {
    let next = |link: &PathBuf| Some(folder_of(link).join(fs::read_link(link).ok()?));
    std::iter::successors(Some(path.to_owned()), next).take(MAX_LINKS + 1)
}

#[cfg(unix)]
fn is_descriptor(path: &Path) -> bool {
    let is_listing = |folder: PathBuf| folder.ends_with("fd") && (folder.starts_with("/proc") || folder == *"/dev/fd");
    fs::canonicalize(folder_of(path)).is_ok_and(is_listing)
}

impl Target {
    /// Follows links, dangling ones too, and fails wherever writing would.
    fn of(path: &Path) -> io::Result<Self> {
        let old = match fs::metadata(path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => None,
            old => Some(old?),
        };
        #[cfg(unix)]
        if let Some(descriptor) = links_from(path).find(|name| old.is_some() && is_descriptor(name)) {
            use std::os::fd::AsFd;
            return Ok(match descriptor.file_name().and_then(|name| name.to_str()) {
                Some("1") => Self::Standard(io::stdout().as_fd().try_clone_to_owned()?.into()),
                Some("2") => Self::Standard(io::stderr().as_fd().try_clone_to_owned()?.into()),
                _ => Self::Stream,
            });
        }
        let path = links_from(path).last().unwrap_or_default();
        let names_folder = path.file_name().is_none() || path.to_string_lossy().ends_with(std::path::is_separator);
        match old {
            Some(old) if old.is_file() => Self::over(path, &old),
            Some(old) if !old.is_dir() => Ok(Self::Stream),
            None if !names_folder => Ok(Self::Renamed(Draft::new(folder_of(&path), 0o666)?, path)),
            _ => Err(io::Error::new(io::ErrorKind::IsADirectory, "that names a folder, not a file")),
        }
    }

    fn over(path: PathBuf, old: &Metadata) -> io::Result<Self> {
        // Renaming asks only the folder's leave, and the superuser may open anything.
        if old.permissions().readonly() {
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, "the file is read-only"));
        }
        let file = File::options().write(true).open(&path)?;
        let twin = Draft::new(folder_of(&path), 0o600).and_then(|draft| {
            #[cfg(unix)]
            {
                use std::os::unix::fs::{MetadataExt, fchown};
                let own = draft.file.metadata()?;
                if (own.uid(), own.gid()) != (old.uid(), old.gid()) {
                    fchown(&draft.file, Some(old.uid()), Some(old.gid()))?;
                }
            }
            draft.file.set_permissions(old.permissions()).map(|()| draft)
        });
        Ok(twin.map_or(Self::InPlace(file), |draft| Self::Renamed(draft, path)))
    }
}

/// Fails if writing `path` would, short of a full disk, and changes nothing. It is for before long work.
#[cfg(feature = "cli")]
pub fn check_writable(path: &Path) -> Result<()> {
    Target::of(path).map(drop).map_err(|cause| crate::base::error::Error::from(cause).within(path.display()))
}

/// Where writing `path` would put the file, with no link left in the name, if its folder exists.
#[cfg(feature = "cli")]
pub fn place_of(path: &Path) -> Option<PathBuf> {
    let path = links_from(path).last()?;
    Some(fs::canonicalize(folder_of(&path)).ok()?.join(path.file_name()?))
}

/// Writes beside `path` and renames over it. A link is followed, an old file's owner and permissions are kept,
/// and a pipe, a device or a descriptor such as `/dev/stdout` is written directly.
pub(crate) fn replace(path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    match Target::of(path)? {
        #[cfg(unix)]
        Target::Standard(mut file) => write(&mut file),
        Target::Stream => write(&mut File::options().append(true).open(path)?),
        Target::Renamed(mut draft, path) => write(&mut draft.file).and_then(|()| draft.rename(&path)),
        Target::InPlace(file) => {
            let mut whole = tempfile::tempfile()?;
            write(&mut whole).and_then(|()| overwrite(file, whole))
        }
    }
}

/// The room is taken first, so that a full disk leaves the old contents.
fn overwrite(mut file: File, mut whole: File) -> io::Result<()> {
    let (old_len, len) = (file.seek(io::SeekFrom::End(0))?, whole.metadata()?.len());
    if let Err(cause) = io::copy(&mut io::repeat(0).take(len.saturating_sub(old_len)), &mut file) {
        return file.set_len(old_len).and(Err(cause));
    }
    file.rewind().and_then(|()| whole.rewind())?;
    io::copy(&mut whole, &mut file)?;
    file.set_len(len).and_then(|()| file.sync_all())
}
