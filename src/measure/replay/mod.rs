//! Running the calls in a rocBLAS or hipBLASLt benchmark log.

mod call;
mod flags;
mod run;

use std::collections::HashMap;

pub use call::Call;
use flags::Flags;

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

/// The calls in a log, in the order that they first appear. Whatever stands before or between them is passed over.
pub fn read_log(log: &[u8]) -> Vec<Logged> {
    let (mut calls, mut known) = (Vec::<Logged>::new(), HashMap::new());
    for (line, text) in (1..).zip(log.split(|&byte| byte == b'\n')) {
        let text = String::from_utf8_lossy(text);
        let words: Vec<_> = text.split_whitespace().collect();
        let program = |i: usize| PROGRAMS.into_iter().find(|name| words[i].trim_end_matches(".exe").ends_with(name));
        let mut starts = (1..words.len()).filter(|&i| words[i].starts_with('-'));
        let Some((program, words)) = starts.find_map(|i| Some((program(i - 1)?, &words[i..]))) else { continue };
        let text = format!("{program} {}", words.join(" "));
        let index = *known.entry(text.clone()).or_insert(calls.len());
        if index == calls.len() {
            calls.push(Logged {
                line,
                count: 0,
                text,
                call: Flags::new(words).and_then(|flags| Call::new(program, flags)),
            });
        }
        calls[index].count += 1;
    }
    calls
}
