//! A file being written, which takes its place only when it is whole.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use tempfile::TempPath;

const PREFIX: &str = ".wavelin-";
const SUFFIX: &str = ".draft";

pub(super) struct Draft {
    pub file: File,
    /// Where the system allows it a draft has no name, so that a kill leaves nothing behind.
    name: Option<TempPath>,
}

fn names() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(PREFIX).suffix(SUFFIX);
    builder
}

impl Draft {
    /// On Unix it has the permissions `mode`, less the umask.
    pub fn new(folder: &Path, mode: u32) -> io::Result<Self> {
        #[cfg(target_os = "linux")]
        if let Some(file) = unnamed::create(folder, mode) {
            return Ok(Self { file, name: None });
        }
        Self::named(folder, mode)
    }

    fn named(folder: &Path, #[cfg_attr(not(unix), expect(unused))] mode: u32) -> io::Result<Self> {
        sweep(folder);
        let mut options = File::options();
        options.write(true).create_new(true);
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, mode);
        let (file, name) = names().make_in(folder, |name| options.open(name))?.into_parts();
        // Where files cannot be locked, none is swept either.
        file.try_lock().ok();
        Ok(Self { file, name: Some(name) })
    }

    pub fn rename(self, path: &Path) -> io::Result<()> {
        self.file.sync_all()?;
        let name = match self.name {
            Some(name) => name,
            #[cfg(target_os = "linux")]
            None => names().make_in(super::folder_of(path), |name| unnamed::link(&self.file, name))?.into_temp_path(),
            #[cfg(not(target_os = "linux"))]
            None => unreachable!("only Linux has files with no name"),
        };
        name.persist(path).map_err(|failure| failure.error)
    }
}

/// Removes the drafts of writers that were killed. A living one holds a lock from before its first byte.
fn sweep(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().to_str().is_some_and(|name| name.starts_with(PREFIX) && name.ends_with(SUFFIX))
            && entry.metadata().is_ok_and(|it| it.is_file() && it.len() > 0)
            && File::options().write(true).open(entry.path()).is_ok_and(|draft| draft.try_lock().is_ok())
        {
            fs::remove_file(entry.path()).ok();
        }
    }
}

#[cfg(target_os = "linux")]
mod unnamed {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, Mode, OFlags};

    use super::{File, Path, io};

    fn handle(file: &File) -> String {
        format!("/proc/self/fd/{}", file.as_raw_fd())
    }

    /// Some file systems have no such files, and without `/proc` one could never be given a name.
    pub fn create(folder: &Path, mode: u32) -> Option<File> {
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        let file = rustix::fs::open(folder, flags, Mode::from_raw_mode(mode)).ok()?.into();
        Path::new(&handle(&file)).exists().then_some(file)
    }

    pub fn link(file: &File, name: &Path) -> io::Result<()> {
        Ok(rustix::fs::linkat(CWD, handle(file), CWD, name, AtFlags::SYMLINK_FOLLOW)?)
    }
}

#[test]
fn a_killed_writers_draft_is_swept_and_a_living_ones_is_not() {
    use std::io::Write;
    let folder = tempfile::tempdir().unwrap();
    let mut living = Draft::named(folder.path(), 0o600).unwrap();
    living.file.write_all(b"half").unwrap();
    let [dead, users] = [".wavelin-killed.draft", ".wavelin-notes"].map(|name| folder.path().join(name));
    [&dead, &users].iter().for_each(|path| fs::write(path, "half").unwrap());

    drop(Draft::named(folder.path(), 0o600).unwrap());
    assert!(!dead.exists() && users.exists());
    living.rename(&folder.path().join("x")).unwrap();
    assert_eq!(fs::read(folder.path().join("x")).unwrap(), b"half");
    assert_eq!(folder.path().read_dir().unwrap().count(), 2);
}
