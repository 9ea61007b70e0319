//! Programs, command lines and a tuning file from each release, which every later one must still take.
//!
//! Nothing in a release's folder is ever edited. If one of these fails, the change that broke it is wrong.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

const V0_1: &str = "tests/compat/v0_1";

macro_rules! programs {
    ($($(#[cfg($needs:meta)])? $(#[ignore = $why:literal])? $name:ident,)+) => {
        // A later compiler's lints cannot be answered there.
        #[allow(warnings, clippy::all)]
        mod v0_1 {
            $($(#[cfg($needs)])? pub mod $name;)+
        }

        $($(#[cfg($needs)])? $(#[ignore = $why])? #[test] fn $name() { v0_1::$name::main().unwrap() })+
    };
}

programs! {
    api,
    attention_scores,
    batched_dot,
    fp8_linear,
    gauss_seidel,
    heat_threads,
    #[cfg(feature = "hip")] #[ignore = "needs a HIP device; scripts/test runs it on the double"] hip_interop,
    #[cfg(feature = "ndarray")] ndarray_product,
    pagerank,
    poisson,
    scaled_gemm,
    #[cfg(feature = "sprs")] sprs_solve,
    #[cfg(feature = "wgpu")] #[ignore = "needs an adapter; scripts/test runs it"] wgpu_interop,
}

fn copy_of_the_files() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for file in Path::new(V0_1).join("files").read_dir().unwrap().map(Result::unwrap) {
        fs::copy(file.path(), folder.path().join(file.file_name())).unwrap();
    }
    folder
}

/// The exit status, the last line of output, and standard error.
fn run(folder: &TempDir, line: &str) -> (Option<i32>, Value, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_wavelin"));
    command.args(line.split(' ')).args(["--json", "--device", "cpu"]).current_dir(folder);
    let output = command.env("WAVELIN_TUNING", "tuning.json").output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.code(), serde_json::from_str(stdout.lines().last().unwrap_or("null")).unwrap(), stderr)
}

#[test]
fn command_lines() {
    #[derive(Deserialize)]
    struct Frozen {
        line: String,
        status: i32,
        /// Of the last line of JSON, which may gain others.
        #[serde(default)]
        fields: Vec<String>,
        /// The sizes and values in out.mtx.
        #[serde(default)]
        output: Vec<f64>,
    }
    for text in fs::read_to_string(Path::new(V0_1).join("commands.jsonl")).unwrap().lines() {
        let (Frozen { line, status, fields, output }, folder) =
            (serde_json::from_str(text).unwrap(), copy_of_the_files());
        let (code, last, stderr) = run(&folder, &line);
        assert!(
            code == Some(status) && fields.iter().all(|field| last.get(field).is_some()),
            "{line}: {last} {stderr}"
        );
        let written = fs::read_to_string(folder.path().join("out.mtx")).unwrap_or_default();
        let got: Vec<f64> = written.split_whitespace().filter_map(|word| word.parse().ok()).collect();
        assert!(
            got.len() == output.len() && got.iter().zip(output).all(|(x, y)| (x - y).abs() < 1e-6),
            "{line}: {got:?}"
        );
    }
}

/// Every string and number, whatever shape a later format gives them.
fn leaves(value: &Value) -> Vec<&Value> {
    match value {
        Value::Array(items) => items.iter().flat_map(leaves).collect(),
        Value::Object(fields) => {
            fields.iter().filter(|(name, _)| *name != "format").flat_map(|(_, it)| leaves(it)).collect()
        }
        leaf => vec![leaf],
    }
}

#[test]
fn the_tuning_file_is_used_and_kept_whole() {
    let folder = copy_of_the_files();
    let stored = || serde_json::from_slice::<Value>(&fs::read(folder.path().join("tuning.json")).unwrap()).unwrap();
    let (before, (_, row, stderr)) = (stored(), run(&folder, "bench gemm 8x9x600 --seconds 0.001"));
    assert!(!stderr.contains("tuning"), "{stderr}");
    // The file's CPU is that one.
    assert_eq!(row["algorithm"].as_str().unwrap().ends_with("split-3"), cfg!(target_arch = "x86_64"), "{row}");

    assert_eq!(run(&folder, "tune 40 --seconds 0.001").0, Some(0));
    let (after, count) = (stored(), |file: &Value, leaf| leaves(file).into_iter().filter(|&it| it == leaf).count());
    assert!(after != before && leaves(&before).into_iter().all(|leaf| count(&after, leaf) >= count(&before, leaf)));
}

#[test]
fn nothing_frozen_has_changed() {
    let listed =
        [V0_1.into(), Path::new(V0_1).join("files")].map(|folder: std::path::PathBuf| folder.read_dir().unwrap());
    let mut paths: Vec<_> = listed.into_iter().flatten().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    // A checkout on Windows may have other line ends.
    let text = |path| fs::read_to_string(path).unwrap().replace('\r', "");
    let all: String = paths.iter().filter(|path| path.is_file()).map(text).collect();
    assert_eq!(
        format!("{:x}", Sha256::digest(all)),
        "f9edffa1288d17d51b84a6805c95a00abc52af15166787e14baf31ec0db2e986"
    );
}
