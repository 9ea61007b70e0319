//! Compiled kernels on disk. Nothing here can fail a call: a fault only costs a compile.
//!
//! An entry is named by the hash of everything that went into it, and holds a checksum and the code.

use std::io::Write;
use std::path::PathBuf;
use std::{env, fs};

use sha2::{Digest, Sha256};

use crate::error::Result;

pub(super) struct Cache {
    folder: Option<PathBuf>,
}

fn hash<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> [u8; 32] {
    let each = |hasher: Sha256, part: &[u8]| hasher.chain_update((part.len() as u64).to_le_bytes()).chain_update(part);
    parts.into_iter().fold(Sha256::new(), each).finalize().into()
}

impl Cache {
    /// In `WAVELIN_CACHE_DIR`, or nowhere if that is empty, or else in the user's cache folder.
    pub fn from_env() -> Self {
        let folder = match env::var_os("WAVELIN_CACHE_DIR") {
            Some(folder) => (!folder.is_empty()).then(|| folder.into()),
            None => dirs::cache_dir().map(|folder| folder.join("wavelin")),
        };
        Self { folder }
    }

    pub fn get_or_make<'a>(
        &self,
        key: impl IntoIterator<Item = &'a str>,
        make: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<Vec<u8>> {
        let Some(folder) = &self.folder else { return make() };
        let key = hash(key.into_iter().map(str::as_bytes));
        let path = folder.join(key.map(|byte| format!("{byte:02x}")).concat());
        // The key is in the checksum too, so an entry under another's name is caught.
        if let Some((sum, code)) = fs::read(&path).unwrap_or_default().split_first_chunk()
            && *sum == hash([&key[..], code])
        {
            return Ok(code.to_vec());
        }
        let code = make()?;
        let entry = [&hash([&key[..], &code])[..], &code].concat();
        if let Err(cause) =
            fs::create_dir_all(folder).and_then(|()| crate::file::replace(&path, |file| file.write_all(&entry)))
        {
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
        let cache = Cache { folder: Some(folder.path().into()) };
        assert!(compiles(&cache, ["ab", "c"]) && !compiles(&cache, ["ab", "c"]));
        let path = folder.path().read_dir().unwrap().next().unwrap().unwrap().path();
        let whole = fs::read(&path).unwrap();
        for damaged in [&[][..], &whole[..100], &[&whole[..99], b"?", &whole[100..]].concat()] {
            fs::write(&path, damaged).unwrap();
            assert!(compiles(&cache, ["ab", "c"]) && !compiles(&cache, ["ab", "c"]));
        }
        assert!(compiles(&cache, ["a", "bc"]));
    }

    #[test]
    fn a_folder_that_cannot_be_written_only_costs_a_compile() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let cache = Cache { folder: Some(file.path().join("below-a-file")) };
        assert!(compiles(&cache, ["a", "b"]) && compiles(&cache, ["a", "b"]));
    }

    #[test]
    fn many_writers_leave_one_whole_entry() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache { folder: Some(folder.path().into()) };
        std::thread::scope(|scope| (0..16).for_each(|_| drop(scope.spawn(|| compiles(&cache, ["a", "b"])))));
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
        assert!(!compiles(&cache, ["a", "b"]));
    }
}
