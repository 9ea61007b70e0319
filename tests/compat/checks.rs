//! What is asked of a release's command lines and files.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Output, Stdio};

use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

/// The path of a folder with `commands.jsonl` and `files/`.
pub struct Release(pub &'static str);

/// A line of `commands.jsonl`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Frozen {
    /// A command that runs first, and whose standard output is the line's standard input.
    after: Option<String>,
    line: String,
    /// The backend that must be built in.
    needs: Option<String>,
    status: i32,
    /// Of the last line of JSON, which may gain others. `a.b` is the field b of a.
    fields: Vec<String>,
    /// Fields whose values are frozen too.
    values: BTreeMap<String, Value>,
    /// Fields of the first line.
    first: Vec<String>,
    /// The sizes and values in out.mtx.
    output: Vec<f64>,
    /// Other files that it writes, each with some text that is in it.
    writes: BTreeMap<String, String>,
}

fn command(folder: &TempDir, line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_wavelin"));
    command.args(line.split(' ')).args(["--json", "--device", "cpu"]).current_dir(folder);
    command.env("WAVELIN_TUNING", "tuning.json").stdin(Stdio::null());
    command
}

/// The exit status, the first and last lines of output, and standard error.
fn run(command: &mut Command) -> (Option<i32>, [Value; 2], String) {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    let ends = [stdout.lines().next(), stdout.lines().last()];
    (status.code(), ends.map(|line| serde_json::from_str(line.unwrap_or("null")).unwrap()), stderr)
}

fn field<'a>(object: &'a Value, path: &str) -> Option<&'a Value> {
    path.split('.').try_fold(object, |object, name| object.get(name))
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

impl Frozen {
    fn can_run(&self) -> bool {
        match self.needs.as_deref() {
            None => true,
            Some("hip") => cfg!(feature = "hip"),
            Some("wgpu") => cfg!(feature = "wgpu"),
            Some(other) => panic!("there is no backend {other}"),
        }
    }

    fn check(&self, folder: &TempDir) {
        let (line, mut own) = (&self.line, command(folder, &self.line));
        if let Some(earlier) = &self.after {
            let pipe = folder.path().join("pipe");
            let ran = command(folder, earlier).stdout(File::create(&pipe).unwrap()).output().unwrap();
            assert!(ran.status.success(), "{earlier}: {}", String::from_utf8_lossy(&ran.stderr));
            own.stdin(File::open(pipe).unwrap());
        }
        let (code, [first, last], stderr) = run(&mut own);
        let has = |object, paths: &[String]| paths.iter().all(|path| field(object, path).is_some());
        let agrees = self.values.iter().all(|(path, value)| field(&last, path) == Some(value));
        assert!(code == Some(self.status) && has(&last, &self.fields) && agrees, "{line}: {last} {stderr}");
        assert!(has(&first, &self.first), "{line}: {first}");

        let written =
            |name: &str| String::from_utf8_lossy(&fs::read(folder.path().join(name)).unwrap_or_default()).into_owned();
        let got: Vec<f64> = written("out.mtx").split_whitespace().filter_map(|word| word.parse().ok()).collect();
        let is_near = got.iter().zip(&self.output).all(|(x, y)| (x - y).abs() < 1e-6);
        assert!(got.len() == self.output.len() && is_near, "{line}: {got:?}");
        for (name, text) in &self.writes {
            assert!(written(name).contains(text), "{line}: {name} lacks {text}");
        }
    }
}

impl Release {
    fn copy_of_the_files(&self) -> TempDir {
        let folder = tempfile::tempdir().unwrap();
        for file in Path::new(self.0).join("files").read_dir().unwrap().map(Result::unwrap) {
            fs::copy(file.path(), folder.path().join(file.file_name())).unwrap();
        }
        folder
    }

    pub fn run_commands(&self) {
        let text = fs::read_to_string(Path::new(self.0).join("commands.jsonl")).unwrap();
        let all = text.lines().map(|line| serde_json::from_str::<Frozen>(line).unwrap());
        all.filter(Frozen::can_run).for_each(|frozen| frozen.check(&self.copy_of_the_files()));
    }

    /// The CPU backend would split none of these products by itself, so a split shows that the file was used.
    pub fn use_tuning_file(&self, tuned: &[(&str, &str)]) {
        let folder = self.copy_of_the_files();
        let briefly = |line: &str| command(&folder, &format!("{line} --seconds 0.001"));
        let stored = || serde_json::from_slice::<Value>(&fs::read(folder.path().join("tuning.json")).unwrap()).unwrap();
        let before = stored();
        for (line, winner) in tuned {
            let (_, [row, _], stderr) = run(&mut briefly(line));
            assert!(!stderr.contains("tuning"), "{stderr}");
            // The file's CPU is that one.
            assert_eq!(row["algorithm"].as_str().unwrap().ends_with(winner), cfg!(target_arch = "x86_64"), "{row}");
        }

        assert_eq!(run(&mut briefly("tune 40")).0, Some(0));
        let (after, count) = (stored(), |file: &Value, leaf| leaves(file).into_iter().filter(|&it| it == leaf).count());
        assert!(after != before && leaves(&before).into_iter().all(|leaf| count(&after, leaf) >= count(&before, leaf)));
    }

    pub fn checksum(&self) -> String {
        let listed = [self.0.into(), Path::new(self.0).join("files")]
            .map(|folder: std::path::PathBuf| folder.read_dir().unwrap());
        let mut paths: Vec<_> = listed.into_iter().flatten().map(|entry| entry.unwrap().path()).collect();
        paths.sort();
        let bytes = paths.iter().filter(|path| path.is_file()).flat_map(|path| fs::read(path).unwrap());
        // A checkout on Windows may have other line ends.
        format!("{:x}", Sha256::digest(Vec::from_iter(bytes.filter(|&byte| byte != b'\r'))))
    }
}
