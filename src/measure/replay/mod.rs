//! Running the calls in a rocBLAS or hipBLASLt benchmark log.

mod call;
mod flags;
mod run;

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

pub use call::Call;
use flags::Flags;

use crate::error::{Error, Result, error};

/// One distinct command line of a log.
#[derive(Debug)]
pub struct Logged {
    /// Where it first stands, counted from 1.
    pub line: usize,
    /// How often it does.
    pub count: u64,
    /// From the program's name on, with single spaces.
    pub text: String,
    /// Or the reason that wavelin cannot run it as it was logged.
    pub call: Result<Call, String>,
}

const PROGRAMS: [&str; 3] = ["rocblas-bench", "hipblaslt-bench", "rocsparse-bench"];

/// A log is read line by line, and only its distinct calls are kept: some tens of thousands at most.
const MAX_BYTES: u64 = 16 << 30;
const MAX_LINE: u64 = 1 << 20;
const MAX_KEPT: usize = 16 << 20;

fn check_len(bytes: u64) -> Result<()> {
    if bytes > MAX_BYTES {
        Err(error!(Unsupported, "the log is larger than the limit of {MAX_BYTES} bytes"))
    } else {
        Ok(())
    }
}

/// As [`read_log`], naming the file in any error.
pub fn open_log(path: &Path) -> Result<Vec<Logged>> {
    let read = |file: File| check_len(file.metadata()?.len()).and_then(|()| read_log(BufReader::new(file)));
    File::open(path).map_err(Error::from).and_then(read).map_err(|e| e.within(path.display()))
}

/// The calls in a log, in the order that they first appear. Whatever stands before or between them is passed over.
pub fn read_log(mut log: impl BufRead) -> Result<Vec<Logged>> {
    let (mut calls, mut known) = (Vec::<Logged>::new(), HashMap::new());
    let (mut bytes, mut read, mut kept) = (Vec::new(), 0, 0);
    for line in 1.. {
        bytes.clear();
        match log.by_ref().take(MAX_LINE).read_until(b'\n', &mut bytes)? as u64 {
            0 => break,
            MAX_LINE => return Err(error!(Unsupported, "line {line} is longer than the limit of {MAX_LINE} bytes")),
            len => read += len,
        }
        check_len(read)?;
        let text = String::from_utf8_lossy(&bytes);
        let words: Vec<_> = text.split_whitespace().collect();
        let program = |i: usize| PROGRAMS.into_iter().find(|name| words[i].trim_end_matches(".exe").ends_with(name));
        let mut starts = (1..words.len()).filter(|&i| words[i].starts_with('-'));
        let Some((program, words)) = starts.find_map(|i| Some((program(i - 1)?, &words[i..]))) else { continue };
        let text = format!("{program} {}", words.join(" "));
        let index = *known.entry(text.clone()).or_insert(calls.len());
        if index == calls.len() {
            kept += text.len() + size_of::<Logged>();
            if kept > MAX_KEPT {
                return Err(error!(Unsupported, "line {line}: the distinct calls pass the limit of {MAX_KEPT} bytes"));
            }
            calls.push(Logged {
                line,
                count: 0,
                text,
                call: Flags::new(words).and_then(|flags| Call::new(program, flags)),
            });
        }
        calls[index].count += 1;
    }
    Ok(calls)
}
