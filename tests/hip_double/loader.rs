//! Which ROCm is loaded where there are two, and what is said when it cannot work.

use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use libtest_mimic::{Failed, Trial};
use tempfile::TempDir;

use crate::alone::{outcome, wavelin};

fn double() -> Result<PathBuf, Failed> {
    Ok(PathBuf::from(env::var("ROCM_PATH")?).join("lib/libdouble.so"))
}

/// A copy of the double, which takes itself for ROCm 7 by its name, with these other libraries.
fn seven(others: &[&str]) -> Result<TempDir, Failed> {
    let root = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let lib = root.path().join("lib");
    fs::create_dir(&lib)?;
    fs::copy(double()?, lib.join("libamdhip64.so.7"))?;
    others.iter().try_for_each(|name| symlink("libamdhip64.so.7", lib.join(name)))?;
    Ok(root)
}

/// The command must list the first card with this compiler.
fn finds(compiler: &str, seven: &TempDir, change: impl FnOnce(&mut Command) -> &mut Command) -> Result<(), Failed> {
    let mut command = wavelin(["devices"]);
    let (_, printed) = outcome(change(command.env("ROCM_PATH", seven.path()).env("HIP_PATH", env::var("ROCM_PATH")?)))?;
    assert!(printed.contains(&format!("xnack-, {compiler}")), "{printed}");
    Ok(())
}

fn seven_gives_way_to_six() -> Result<(), Failed> {
    let whole = seven(&["libhiprtc.so.7", "libamd_comgr.so.3"])?;
    finds("hipRTC 7.1", &whole, |command| command)?;
    finds("hipRTC 6.3", &whole, |command| command.env("HIP_DOUBLE_SEVEN_FINDS_NO_CARD", "1"))?;
    finds("hipRTC 6.3", &seven(&[])?, |command| command)
}

/// Nothing names the folder of the loaded one, so its compiler is found only by being beside it.
fn a_loaded_runtime_wins() -> Result<(), Failed> {
    let (whole, own) = (seven(&["libhiprtc.so.7", "libamd_comgr.so.3"])?, tempfile::tempdir()?);
    symlink(double()?, own.path().join("libamdhip64.so.6"))?;
    finds("hipRTC 6.3", &whole, |command| {
        command.env_remove("HIP_PATH").env("LD_LIBRARY_PATH", own.path()).env("LD_PRELOAD", "libamdhip64.so.6")
    })
}

fn a_missing_temporary_folder_is_named() -> Result<(), Failed> {
    let (folder, mut command) = (tempfile::tempdir()?, wavelin(["devices", "--device", "hip:0"]));
    let (passed, printed) = outcome(command.env("TMPDIR", folder.path().join("gone")).env("WAVELIN_CACHE_DIR", ""))?;
    assert!(!passed && printed.contains("gone cannot be written") && printed.contains("set TMPDIR"), "{printed}");
    Ok(())
}

pub fn trials() -> [Trial; 3] {
    [
        Trial::test("loader/seven-gives-way-to-six", seven_gives_way_to_six),
        Trial::test("loader/a-loaded-runtime-wins", a_loaded_runtime_wins),
        Trial::test("loader/no-temporary-folder", a_missing_temporary_folder_is_named),
    ]
}
