//! Text as other programs save it, and a run of the command on it.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::Command;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::Value;

/// As PowerShell's `>` writes it.
pub fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub struct Ran {
    pub code: i32,
    pub lines: Vec<Value>,
    pub stderr: String,
}

/// A short measurement on the CPU, in `folder`.
pub fn command(folder: &Path, line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_wavelin"));
    command.args(line.split_whitespace()).args(["--json", "--device", "cpu", "--seconds", "0.001"]);
    command.current_dir(folder).env("WAVELIN_TUNING", "tuning.json");
    command
}

/// Runs `line` with `input` both on standard input and in the file `input`.
pub fn wavelin(line: &str, input: &[u8]) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("input");
    fs::write(&path, input).unwrap();
    let output = command(folder.path(), line).stdin(File::open(path).unwrap()).output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    let lines = stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    Ran { code: output.status.code().unwrap(), lines, stderr }
}
