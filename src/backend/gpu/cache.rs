//! Keeping compiled kernels, in memory and on disk. Nothing here can fail a call: a fault only costs a compile.
//!
//! An entry on disk is named by the hash of everything that went into it, and holds a checksum and the code. Anyone
//! can compute a checksum, and the code is run, so only a file that nobody else could have written is loaded.

use std::env;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::base::error::Result;
use crate::base::memo::Memo;
use crate::op::Kernel;
use crate::tuning::Class;

/// The kernels that a device keeps loaded. A solver or a network's layers use a few dozen at most.
const MAX_KERNELS: NonZeroUsize = NonZeroUsize::new(256).unwrap();

/// A software adapter's kernels take about 7 MB of the host's memory each.
const MAX_SOFTWARE_KERNELS: NonZeroUsize = NonZeroUsize::new(64).unwrap();

/// Room for `WAVELIN_MAX_KERNELS` kernels, or else for as many as suit the device.
pub(crate) fn in_memory<V: Clone>(class: Class) -> Memo<Kernel, V> {
    let usual = if class == Class::Software { MAX_SOFTWARE_KERNELS } else { MAX_KERNELS };
    let given = env::var("WAVELIN_MAX_KERNELS").ok().filter(|text| !text.is_empty()).and_then(|text| {
        let warn = |_: &_| log::warn!("WAVELIN_MAX_KERNELS is `{text}` but must be a positive count; using {usual}");
        text.trim().parse().inspect_err(warn).ok()
    });
    Memo::bounded(given.unwrap_or(usual))
}

pub(crate) struct Cache {
    folder: Option<PathBuf>,
    /// The default folder is closed to other users. One that the user names keeps its permissions.
    is_private: bool,
    /// Whose entries are loaded.
    user: u32,
}

#[cfg(unix)]
mod access {
    use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};

    use rustix::fs::{Mode, OFlags};

    use super::{File, Path, fs, io};

    pub fn user() -> u32 {
        rustix::process::geteuid().as_raw()
    }

    /// The checks are of the open file, so it cannot be swapped after them. Opening a pipe must not block.
    pub fn open_own(path: &Path, user: u32) -> io::Result<File> {
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
        let found = file.metadata()?;
        let is_own = found.is_file() && found.uid() == user && found.mode() & 0o022 == 0;
        if is_own { Ok(file) } else { Err(io::ErrorKind::PermissionDenied.into()) }
    }

    pub fn create_private(folder: &Path, user: u32) -> io::Result<()> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        // A link leads to a folder of the user's choice.
        let found = fs::symlink_metadata(folder)?;
        if found.is_dir() && found.uid() == user && found.mode() & 0o077 != 0 {
            fs::set_permissions(folder, fs::Permissions::from_mode(0o700))?;
        }
        Ok(())
    }
}

/// On Windows, files take their access from their folder, and the user's cache folder is private.
#[cfg(not(unix))]
mod access {
    use super::{File, Path, fs, io};

    pub fn user() -> u32 {
        0
    }

    pub fn open_own(path: &Path, _: u32) -> io::Result<File> {
        File::open(path)
    }

    pub fn create_private(folder: &Path, _: u32) -> io::Result<()> {
        fs::create_dir_all(folder)
    }
}

fn hash<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> [u8; 32] {
    let each = |hasher: Sha256, part: &[u8]| hasher.chain_update((part.len() as u64).to_le_bytes()).chain_update(part);
    parts.into_iter().fold(Sha256::new(), each).finalize().into()
}

impl Cache {
    /// In `WAVELIN_CACHE_DIR`, or nowhere if that is empty, or else in the user's cache folder.
    pub fn from_env() -> Self {
        match env::var_os("WAVELIN_CACHE_DIR") {
            Some(folder) => Self::at((!folder.is_empty()).then(|| folder.into())),
            None => Self { is_private: true, ..Self::at(dirs::cache_dir().map(|folder| folder.join("wavelin"))) },
        }
    }

    fn at(folder: Option<PathBuf>) -> Self {
        Self { folder, is_private: false, user: access::user() }
    }

    fn load(&self, path: &Path) -> io::Result<Vec<u8>> {
        let mut entry = Vec::new();
        access::open_own(path, self.user)?.read_to_end(&mut entry).map(|_| entry)
    }

    /// A temporary file is its owner's alone, and the rename replaces whatever has the name without following it.
    fn save(&self, folder: &Path, path: &Path, entry: &[u8]) -> io::Result<()> {
        if self.is_private { access::create_private(folder, self.user) } else { fs::create_dir_all(folder) }?;
        let mut draft = tempfile::Builder::new().prefix(".wavelin-").tempfile_in(folder)?;
        draft.write_all(entry)?;
        Ok(draft.persist(path).map(drop)?)
    }

    pub fn get_or_make<'a>(
        &self,
        key: impl IntoIterator<Item = &'a str>,
        make: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<Vec<u8>> {
        let Some(folder) = &self.folder else { return make() };
        // Users who share a folder each have entries of their own.
        let key = hash([&hash(key.into_iter().map(str::as_bytes))[..], &self.user.to_le_bytes()]);
        let path = folder.join(key.map(|byte| format!("{byte:02x}")).concat());
        // The key is in the checksum too, so an entry under another's name is caught.
        if let Some((sum, code)) = self.load(&path).unwrap_or_default().split_first_chunk()
            && *sum == hash([&key[..], code])
        {
            return Ok(code.to_vec());
        }
        let code = make()?;
        let entry = [&hash([&key[..], &code])[..], &code].concat();
        if let Err(cause) = self.save(folder, &path, &entry) {
            log::info!("a kernel was not cached in {}: {cause}", folder.display());
        }
        Ok(code)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether the lookup had to compile.
    fn compiles(cache: &Cache, key: [&str; 2]) -> bool {
        let (code, mut compiled) = (key.join("|").repeat(1000).into_bytes(), false);
        let make = || {
            compiled = true;
            Ok(code.clone())
        };
        assert_eq!(cache.get_or_make(key, make).unwrap(), code);
        compiled
    }

    #[test]
    fn an_entry_is_reused_until_its_key_changes_or_it_is_damaged() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::at(Some(folder.path().into()));
        assert!(compiles(&cache, ["ab", "c"]) && !compiles(&cache, ["ab", "c"]));
        let path = folder.path().read_dir().unwrap().next().unwrap().unwrap().path();
        let whole = fs::read(&path).unwrap();
        for damaged in [&[][..], &whole[..100], &[&whole[..99], b"?", &whole[100..]].concat()] {
            fs::write(&path, damaged).unwrap();
            assert!(compiles(&cache, ["ab", "c"]) && !compiles(&cache, ["ab", "c"]));
        }
        assert!(compiles(&cache, ["a", "bc"]));
    }

    #[cfg(unix)]
    #[test]
    fn an_entry_that_another_user_could_have_written_is_not_loaded() -> io::Result<()> {
        use std::os::unix::fs::{PermissionsExt, symlink};
        let (folder, elsewhere) = (tempfile::tempdir()?, tempfile::tempdir()?);
        let (cache, key) = (Cache::at(Some(folder.path().into())), ["a", "b"]);
        assert!(compiles(&cache, key));
        let path = folder.path().read_dir()?.next().unwrap()?.path();
        for mode in [0o620, 0o602] {
            fs::set_permissions(&path, fs::Permissions::from_mode(mode))?;
            assert!(compiles(&cache, key) && !compiles(&cache, key));
        }
        let target = elsewhere.path().join("kept");
        fs::rename(&path, &target).and_then(|()| symlink(&target, &path))?;
        assert!(compiles(&cache, key) && !path.is_symlink());
        fs::remove_file(&path).and_then(|()| std::process::Command::new("mkfifo").arg(&path).status())?;
        assert!(path.exists() && compiles(&cache, key) && !compiles(&cache, key));
        // What this process writes is another user's work to this one.
        let other = Cache { user: cache.user + 1, ..Cache::at(cache.folder.clone()) };
        assert!(compiles(&other, key) && compiles(&other, key) && !compiles(&cache, key));
        Ok(())
    }

    #[test]
    fn a_folder_that_cannot_be_written_only_costs_a_compile() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let cache = Cache::at(Some(file.path().join("below-a-file")));
        assert!(compiles(&cache, ["a", "b"]) && compiles(&cache, ["a", "b"]));
    }

    #[test]
    fn many_writers_leave_one_whole_entry() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::at(Some(folder.path().into()));
        std::thread::scope(|scope| (0..16).for_each(|_| drop(scope.spawn(|| compiles(&cache, ["a", "b"])))));
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
        assert!(!compiles(&cache, ["a", "b"]));
    }
}
