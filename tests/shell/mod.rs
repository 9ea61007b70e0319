//! A folder in which to run the `wavelin` command as a user does.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

/// `[2 9 0; 1 4 0; 3 -1 8]`, of which a solve uses one triangle.
pub const A: &str =
    "%%MatrixMarket matrix coordinate real general\n3 3 7\n1 1 2\n1 2 9\n2 1 1\n2 2 4\n3 1 3\n3 2 -1\n3 3 8\n";
const B: &str = "%%MatrixMarket matrix array real general\n3 2\n2\n13\n40\n4\n18\n50\n";

pub struct Shell(pub TempDir);

pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code(), stdout, stderr }
    }
}

impl Shell {
    pub fn new() -> Self {
        let shell = Self(tempfile::tempdir().unwrap());
        shell.write("a.mtx", A);
        shell.write("b.mtx", B);
        shell
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn command(&self, device: &str, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_wavelin"));
        command.env("WAVELIN_TUNING", "tuned/tuning.json").env("WAVELIN_DEVICE", device);
        command.args(line.split_whitespace()).current_dir(&self.0);
        command
    }

    pub fn run_on(&self, device: &str, line: &str) -> Ran {
        Ran::of(&mut self.command(device, line))
    }

    pub fn json(&self, line: &str) -> Vec<Value> {
        let ran = self.run_on("cpu", &format!("{line} --json"));
        assert_eq!(ran.code, Some(0), "{line}: {}", ran.stderr);
        ran.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The size line and the values that a command writes.
    pub fn result(&self, line: &str) -> String {
        self.json(&format!("{line} -o out.mtx"));
        self.read("out.mtx").lines().skip(1).collect::<Vec<_>>().join(", ")
    }
}
