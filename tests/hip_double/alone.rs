//! Tests that need a process of their own, since libraries and the tuning file are found once.

use std::env;
use std::ffi::OsStr;
use std::process::Command;

use libtest_mimic::{Failed, Trial};

const CHILD: &str = "HIP_DOUBLE_CHILD";

/// Whether a command succeeded, and all that it printed.
pub fn outcome(command: &mut Command) -> Result<(bool, String), Failed> {
    let output = command.output()?;
    Ok((output.status.success(), String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned()))
}

pub fn wavelin(arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_wavelin"));
    command.args(arguments).env("WAVELIN_TUNING", "");
    command
}

/// Runs `test` in another process. `prepare` sets that up, and what it returns is kept until the process has ended.
pub fn alone<K>(
    name: String,
    prepare: impl FnOnce(&mut Command) -> Result<K, Failed> + Send + 'static,
    test: impl FnOnce() -> Result<(), Failed> + Send + 'static,
) -> Trial {
    Trial::test(name.clone(), move || {
        if env::var_os(CHILD).is_some() {
            return test();
        }
        let mut command = Command::new(env::current_exe()?);
        let _kept = prepare(command.args(["--exact", &name]).env(CHILD, "1").env("WAVELIN_TUNING", ""))?;
        let (passed, printed) = outcome(&mut command)?;
        if passed && printed.contains(" 1 passed") { Ok(()) } else { Err(printed.into()) }
    })
}
