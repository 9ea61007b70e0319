//! NumPy and SciPy, in a process of their own for each timing, so that their threads never spin beside ours.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::process::Command;
use std::time::Duration;

use bytemuck::Pod;

use crate::Outcome;

const SCRIPT: &str = include_str!("peer.py");

pub struct Peer {
    python: OsString,
    pub versions: String,
}

impl Peer {
    pub fn open(python: OsString) -> Outcome<Self> {
        Ok(Self { versions: run(&python, &["probe".into()])?, python })
    }

    /// The seconds that one of the script's routines takes on these named arrays, and its result.
    pub fn time<T: Pod>(
        &self,
        routine: &str,
        arrays: &[(&str, &[u8])],
        duration: Duration,
        arguments: &[String],
    ) -> Outcome<(f64, Vec<T>)> {
        let folder = tempfile::tempdir()?;
        arrays.iter().try_for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes))?;
        let mut all = vec![routine.into(), folder.path().into(), duration.as_secs_f64().to_string().into()];
        all.extend(arguments.iter().map(OsString::from));
        let seconds = run(&self.python, &all)?.parse()?;
        Ok((seconds, bytemuck::pod_collect_to_vec(&fs::read(folder.path().join("result"))?)))
    }
}

fn run(python: &OsStr, arguments: &[OsString]) -> Outcome<String> {
    let output = Command::new(python).args(["-c", SCRIPT]).args(arguments).output();
    let output = output.map_err(|why| format!("{} cannot run: {why}", python.display()))?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        return Err(
            format!("{} failed: {}", python.display(), said.lines().last().unwrap_or("it gave no reason")).into()
        );
    }
    Ok(String::from_utf8(output.stdout)?.trim().into())
}
