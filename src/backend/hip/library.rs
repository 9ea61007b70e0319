//! Where the vendors' libraries are found.

use std::cmp::Reverse;
use std::env;
use std::ffi::c_void;
use std::path::{Path, PathBuf};

use libloading::Library;

use super::raw::Platform;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Part {
    Runtime,
    Compiler,
    /// AMD's code object manager, which does hipRTC's work.
    Comgr,
    /// hipBLASLt or cuBLASLt.
    Products,
}

/// File names, newest first. On Windows, ROCm's compiler libraries carry their minor release, so `files` are searched for them.
fn names(platform: Platform, part: Part, windows: bool, files: impl FnOnce() -> Vec<String>) -> Vec<String> {
    let (stem, fixed): (_, &[&str]) = match (platform, part, windows) {
        (Platform::Amd, Part::Runtime, false) => (None, &["libamdhip64.so.7", "libamdhip64.so.6"]),
        (Platform::Amd, Part::Runtime, true) => (None, &["amdhip64_7.dll", "amdhip64_6.dll"]),
        (Platform::Amd, Part::Compiler, false) => (None, &["libhiprtc.so.7", "libhiprtc.so.6"]),
        (Platform::Amd, Part::Compiler, true) => (Some("hiprtc"), &[]),
        (Platform::Amd, Part::Products, false) => (None, &["libhipblaslt.so.1", "libhipblaslt.so.0"]),
        (Platform::Amd, Part::Products, true) => (None, &["libhipblaslt.dll", "hipblaslt.dll"]),
        (_, Part::Comgr, false) => (None, &["libamd_comgr.so.3", "libamd_comgr.so.2"]),
        (_, Part::Comgr, true) => (Some("amd_comgr"), &["amd_comgr.dll", "amd_comgr_3.dll", "amd_comgr_2.dll"]),
        (Platform::Nvidia, Part::Runtime, false) => (None, &["libcuda.so.1"]),
        (Platform::Nvidia, Part::Runtime, true) => (None, &["nvcuda.dll"]),
        (Platform::Nvidia, Part::Compiler, false) => (None, &["libnvrtc.so.13", "libnvrtc.so.12"]),
        (Platform::Nvidia, Part::Compiler, true) => (None, &["nvrtc64_130_0.dll", "nvrtc64_120_0.dll"]),
        (Platform::Nvidia, Part::Products, false) => (None, &["libcublasLt.so.13", "libcublasLt.so.12"]),
        (Platform::Nvidia, Part::Products, true) => (None, &["cublasLt64_13.dll", "cublasLt64_12.dll"]),
    };
    let mut names = Vec::new();
    if let Some(stem) = stem {
        let release = |name: &str| name.strip_prefix(stem)?.strip_suffix(".dll")?.parse::<u32>().ok();
        names.extend(files().iter().map(|name| name.to_lowercase()).filter(|name| release(name).is_some()));
        names.sort_by_key(|name| Reverse(release(name)));
        names.dedup();
    }
    names.into_iter().chain(fixed.iter().map(|&name| name.to_owned())).collect()
}

/// The names of the files in these folders, where the empty path stands for those that Windows searches.
fn files_in(folders: &[PathBuf]) -> Vec<String> {
    let mut folders = folders.to_vec();
    if folders.contains(&PathBuf::new()) {
        folders.extend(env::current_exe().ok().as_deref().and_then(Path::parent).map(PathBuf::from));
        folders.extend(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
    }
    let entries = folders.iter().flat_map(|folder| folder.read_dir()).flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
}

/// The major and minor release in the number that ROCm's runtime gives.
pub(super) fn rocm_version(release: i32) -> (i32, i32) {
    (release / 10_000_000, release / 100_000 % 100)
}

/// Whether the library of this name goes with a runtime of this release.
pub(super) fn suits(platform: Platform, part: Part, release: i32, name: &str) -> bool {
    let version @ (major, _) = rocm_version(release);
    match (platform, part) {
        // A driver runs the code of its own generation and of older ones.
        (Platform::Nvidia, _) => release >= 13_000 || !name.contains("13"),
        (_, Part::Comgr) => {
            // Its third generation came with ROCm 6.4.
            let other = if version >= (6, 4) { "2" } else { "3" };
            let is_of_another = name.starts_with("amd_comgr0") && !name.starts_with(&format!("amd_comgr{major:02}"));
            !name.ends_with(&format!(".so.{other}")) && !name.ends_with(&format!("_{other}.dll")) && !is_of_another
        }
        // It is numbered 0 in ROCm 6, and 1 in ROCm 7.
        (_, Part::Products) => name.ends_with(".dll") || name.ends_with(&format!(".so.{}", major - 6)),
        _ => name.ends_with(&format!(".so.{major}")) || name.starts_with(&format!("hiprtc{major:02}")),
    }
}

/// Folders to search in order. The empty path stands for the system's own search.
pub(super) fn folders(platform: Platform) -> Vec<PathBuf> {
    let (variables, usual): (&[_], _) = match platform {
        Platform::Amd => (&["ROCM_PATH", "HIP_PATH"], "/opt/rocm/lib"),
        Platform::Nvidia => (&["CUDA_PATH", "CUDA_HOME"], "/usr/local/cuda/lib64"),
    };
    let inside: &[_] = if cfg!(windows) { &["bin", "bin/x64"] } else { &["lib", "lib64"] };
    let roots = variables.iter().filter_map(env::var_os).filter(|root| !root.is_empty()).map(PathBuf::from);
    let mut folders: Vec<_> = roots.flat_map(|root| inside.iter().map(move |folder| root.join(folder))).collect();
    folders.push(PathBuf::new());
    folders.extend((!cfg!(windows)).then(|| usual.into()));
    folders
}

/// A library that stays loaded for good: these start threads and register exit handlers.
pub(super) struct Found {
    pub library: &'static Library,
    pub name: String,
    /// Whether the process had it already.
    pub was_loaded: bool,
}

/// The library whose name passes `wanted`: one that the process has loaded, or else the first in the folders.
pub(super) fn find(
    platform: Platform,
    part: Part,
    folders: &[PathBuf],
    wanted: impl Fn(&str) -> bool,
) -> Result<Found, String> {
    let mut names = names(platform, part, cfg!(windows), || files_in(folders));
    names.retain(|name| wanted(name));
    let found = |library, name: &String, was_loaded| Found {
        library: Box::leak(Box::new(library)),
        name: name.clone(),
        was_loaded,
    };
    if let Some((library, name)) = names.iter().find_map(|name| Some((system::loaded(name)?, name))) {
        return Ok(found(library, name, true));
    }
    let mut broken = None;
    for (path, name) in folders.iter().flat_map(|folder| names.iter().map(move |name| (folder.join(name), name))) {
        // SAFETY: this runs the initialisers of a library that the user installed under the vendor's name.
        match unsafe { system::load(&path) } {
            Ok(library) => return Ok(found(library, name, false)),
            Err(cause) if path.is_absolute() && path.exists() => {
                let detail = std::error::Error::source(&cause).map_or_else(|| cause.to_string(), ToString::to_string);
                broken.get_or_insert(format!("{} cannot be loaded: {detail}", path.display()));
            }
            Err(_) => {}
        }
    }
    let sought = if names.is_empty() { "hiprtc*.dll".into() } else { names[..names.len().min(2)].join(" or ") };
    Err(broken.unwrap_or_else(|| format!("{sought} was not found")))
}

/// As [`find`].
pub(super) fn open(
    platform: Platform,
    part: Part,
    folders: &[PathBuf],
    wanted: impl Fn(&str) -> bool,
) -> Result<&'static Library, String> {
    find(platform, part, folders, wanted).map(|found| found.library)
}

/// The folder of the loaded library that has this address, on Linux.
pub(super) fn folder_of(address: *const c_void) -> Option<PathBuf> {
    Some(system::file_of(address)?.canonicalize().ok()?.parent()?.into())
}

#[cfg(target_os = "linux")]
mod system {
    use std::ffi::{CStr, OsStr, c_char, c_int};
    use std::os::unix::ffi::OsStrExt;

    use libloading::os::unix;

    use super::{Library, Path, PathBuf, c_void};

    const RTLD_NOLOAD: c_int = 4;

    unsafe extern "C" {
        /// Fills a `Dl_info`: four pointers, of which the first is the file's name.
        fn dladdr(address: *const c_void, info: *mut [*const c_char; 4]) -> c_int;
    }

    pub fn loaded(name: &str) -> Option<Library> {
        // SAFETY: with this flag nothing is loaded, so no initialiser runs.
        unsafe { unix::Library::open(Some(name), unix::RTLD_LAZY | RTLD_NOLOAD) }.ok().map(Library::from)
    }

    /// # Safety
    /// As for [`Library::new`].
    pub unsafe fn load(path: &Path) -> Result<Library, libloading::Error> {
        // SAFETY: the caller's promise.
        unsafe { Library::new(path) }
    }

    pub fn file_of(address: *const c_void) -> Option<PathBuf> {
        let mut info = [std::ptr::null(); 4];
        // SAFETY: the address is only compared. A name that is filled in lives as long as its library.
        unsafe {
            (dladdr(address, &mut info) != 0 && !info[0].is_null())
                .then(|| OsStr::from_bytes(CStr::from_ptr(info[0]).to_bytes()).into())
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    #[cfg(windows)]
    use libloading::os::windows;

    use super::{Library, Path, PathBuf, c_void};

    #[cfg(windows)]
    pub fn loaded(name: &str) -> Option<Library> {
        windows::Library::open_already_loaded(name).ok().map(Library::from)
    }

    #[cfg(not(windows))]
    pub fn loaded(_: &str) -> Option<Library> {
        None
    }

    /// # Safety
    /// As for [`Library::new`].
    pub unsafe fn load(path: &Path) -> Result<Library, libloading::Error> {
        // Windows seeks a DLL's dependencies in its own folder only if asked to, by a path with no forward slash.
        #[cfg(windows)]
        if path.is_absolute() {
            let path = PathBuf::from_iter(path.components());
            // SAFETY: the caller's promise.
            let library = unsafe { windows::Library::load_with_flags(&path, windows::LOAD_WITH_ALTERED_SEARCH_PATH) };
            return library.map(Library::from);
        }
        // SAFETY: the caller's promise.
        unsafe { Library::new(path) }
    }

    pub fn file_of(_: *const c_void) -> Option<PathBuf> {
        None
    }
}

#[test]
fn windows_names_come_from_the_folder_and_suit_their_release() -> std::io::Result<()> {
    let folder = tempfile::tempdir()?;
    let files = ["hiprtc0604", "hiprtc0702", "hiprtc0716", "hiprtc-builtins0716", "amd_comgr0604", "amd_comgr_2"];
    files.iter().try_for_each(|name| std::fs::write(folder.path().join(format!("{name}.dll")), ""))?;
    let suiting = |part, release| {
        let all = names(Platform::Amd, part, true, || files_in(&[folder.path().into()]));
        Vec::from_iter(all.into_iter().filter(|name| suits(Platform::Amd, part, release, name)))
    };
    assert_eq!(suiting(Part::Compiler, 71_600_000), ["hiprtc0716.dll", "hiprtc0702.dll"]);
    assert_eq!(suiting(Part::Compiler, 60_400_000), ["hiprtc0604.dll"]);
    assert_eq!(suiting(Part::Comgr, 71_600_000), ["amd_comgr.dll", "amd_comgr_3.dll"]);
    assert_eq!(suiting(Part::Comgr, 60_400_000)[0], "amd_comgr0604.dll");
    Ok(())
}
