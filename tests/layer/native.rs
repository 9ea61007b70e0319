//! Shared libraries that tests build with g++.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

const COMPILE: &str =
    "g++ -std=c++17 -O2 -Wall -Wextra -Werror -shared -fPIC -Wl,-Bsymbolic *.cpp -o libdouble.so -ldl";

/// A folder with `lib/libdouble.so` and these links to it. It is named by its sources, so that it can be kept.
pub fn build(name: &str, sources: &[(&str, &str)], links: &[&str]) -> Result<PathBuf, Box<dyn std::error::Error>> {
    if !cfg!(target_os = "linux") || cfg!(feature = "hip-link") {
        return Err("it is loaded at run time, on Linux".into());
    }
    let mut hasher = DefaultHasher::new();
    sources.hash(&mut hasher);
    let tools = env::var_os("WAVELIN_TEST_TOOLS").map_or(env!("CARGO_TARGET_TMPDIR").into(), PathBuf::from);
    let root = tools.join(format!("{name}-{:x}", hasher.finish()));
    if !root.exists() {
        fs::create_dir_all(&tools)?;
        let draft = tempfile::tempdir_in(&tools)?;
        let lib = draft.path().join("lib");
        fs::create_dir(&lib)?;
        sources.iter().try_for_each(|(name, text)| fs::write(lib.join(name), text))?;
        let script =
            links.iter().fold(COMPILE.to_owned(), |script, link| format!("{script} && ln -s libdouble.so {link}"));
        if !Command::new("sh").args(["-c", &script]).current_dir(&lib).status()?.success() {
            return Err("g++ 12 or later could not build it".into());
        }
        // Another process may have got there first.
        fs::rename(draft.path(), &root).or_else(|error| if root.exists() { Ok(()) } else { Err(error) })?;
    }
    Ok(root)
}

/// The host double, laid out like ROCm.
pub fn hip_double() -> Result<PathBuf, Box<dyn std::error::Error>> {
    let sources = [
        ("device.h", include_str!("../hip_double/device.h")),
        ("double.h", include_str!("../hip_double/double.h")),
        ("injector.h", include_str!("../faults/injector.h")),
        ("compiler.cpp", include_str!("../hip_double/compiler.cpp")),
        ("fibers.cpp", include_str!("../hip_double/fibers.cpp")),
        ("injector.cpp", include_str!("../faults/injector.cpp")),
        ("matrix.cpp", include_str!("../hip_double/matrix.cpp")),
        ("runtime.cpp", include_str!("../hip_double/runtime.cpp")),
    ];
    build("hip-double", &sources, &["libamdhip64.so.6", "libhiprtc.so.6", "libamd_comgr.so.2"])
}
