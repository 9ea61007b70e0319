//! Where the vendors' libraries are found.

use std::env;
use std::path::PathBuf;

use libloading::Library;

use super::raw::Platform;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Part {
    Runtime,
    Compiler,
    /// AMD's code object manager, which does hipRTC's work.
    Comgr,
}

/// File names, newest first. On Windows, ROCm's compiler libraries carry the minor release too.
fn names(platform: Platform, part: Part, windows: bool) -> Vec<String> {
    let listed = |names: &[&str]| names.iter().map(|&name| name.to_owned()).collect::<Vec<_>>();
    let releases = |stem: &'static str| {
        [7, 6]
            .into_iter()
            .flat_map(move |major| (0..16).rev().map(move |minor| format!("{stem}{major:02}{minor:02}.dll")))
    };
    match (platform, part, windows) {
        (Platform::Amd, Part::Runtime, false) => listed(&["libamdhip64.so.7", "libamdhip64.so.6"]),
        (Platform::Amd, Part::Runtime, true) => listed(&["amdhip64_7.dll", "amdhip64_6.dll"]),
        (Platform::Amd, Part::Compiler, false) => listed(&["libhiprtc.so.7", "libhiprtc.so.6"]),
        (Platform::Amd, Part::Compiler, true) => releases("hiprtc").collect(),
        (_, Part::Comgr, false) => listed(&["libamd_comgr.so.3", "libamd_comgr.so.2"]),
        (_, Part::Comgr, true) => {
            releases("amd_comgr").chain(listed(&["amd_comgr_3.dll", "amd_comgr_2.dll"])).collect()
        }
        (Platform::Nvidia, Part::Runtime, false) => listed(&["libcuda.so.1"]),
        (Platform::Nvidia, Part::Runtime, true) => listed(&["nvcuda.dll"]),
        (Platform::Nvidia, Part::Compiler, false) => listed(&["libnvrtc.so.13", "libnvrtc.so.12"]),
        (Platform::Nvidia, Part::Compiler, true) => listed(&["nvrtc64_130_0.dll", "nvrtc64_120_0.dll"]),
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

/// Opens the first library whose name passes `wanted`. It stays loaded for good: these libraries
/// start threads and register exit handlers.
pub(super) fn open(
    platform: Platform,
    part: Part,
    folders: &[PathBuf],
    wanted: impl Fn(&str) -> bool,
) -> Result<&'static Library, String> {
    let mut names = names(platform, part, cfg!(windows));
    names.retain(|name| wanted(name));
    let mut broken = None;
    for path in folders.iter().flat_map(|folder| names.iter().map(move |name| folder.join(name))) {
        // SAFETY: this runs the initialisers of a library that the user installed under the vendor's name.
        match unsafe { Library::new(&path) } {
            Ok(library) => return Ok(Box::leak(Box::new(library))),
            Err(cause) if path.is_absolute() && path.exists() => {
                let detail = std::error::Error::source(&cause).map_or_else(|| cause.to_string(), ToString::to_string);
                broken.get_or_insert(format!("{} cannot be loaded: {detail}", path.display()));
            }
            Err(_) => {}
        }
    }
    Err(broken.unwrap_or_else(|| format!("{} was not found", names[..names.len().min(2)].join(" or "))))
}

#[test]
fn windows_names_follow_each_release() {
    let compilers = names(Platform::Amd, Part::Compiler, true);
    for name in ["hiprtc0700.dll", "hiprtc0602.dll", "hiprtc0604.dll"] {
        assert!(compilers.iter().any(|known| known == name), "{name}");
    }
}
