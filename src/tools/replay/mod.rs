//! Running the calls in a rocBLAS or hipBLASLt benchmark log.

mod call;
mod command;
mod flags;
mod lines;
mod operands;
mod product;
mod run;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;

pub use call::Call;
use command::{find_command, program};
use flags::{Flags, is_rest_of};
use lines::{Lines, MAX_CALL, check_len, may_hold_call, overlong_call};
pub use run::{Replayed, Versus};

use super::source::{Source, printable, unended};
use crate::base::error::{Result, error};
use crate::io::text::decode;

/// A log is read line by line, and only its distinct calls are kept: some tens of thousands at most.
const MAX_KEPT: usize = 16 << 20;

/// One distinct command line of a log.
#[derive(Debug)]
pub struct Logged {
    /// Where it first stands, counted from 1.
    pub line: u64,
    /// How often it does.
    pub count: u64,
    /// From the program's name on, with single spaces.
    pub text: String,
    /// Or the reason that wavelin cannot run it as it was logged.
    pub call: Result<Call, String>,
}

/// The calls in a log. Whatever stands before or between them is passed over.
#[derive(Debug)]
pub struct Log {
    /// At least one, in the order that they first appear.
    pub calls: Vec<Logged>,
    /// What its reader should be told.
    pub warning: Option<String>,
}

/// A command line that the next line may yet continue.
struct Command {
    line: u64,
    program: &'static str,
    flags: String,
}

#[derive(Default)]
struct Distinct {
    calls: Vec<Logged>,
    index: HashMap<String, usize>,
    bytes: usize,
}

impl Distinct {
    fn add(&mut self, Command { line, program: name, flags }: Command) -> Result<()> {
        let words: Vec<_> = flags.split_whitespace().filter(|&word| word != "\\").collect();
        if !words.first().is_some_and(|word| word.starts_with('-')) {
            return Ok(());
        }
        let text = format!("{name} {}", words.join(" "));
        if let Some(&index) = self.index.get(&text) {
            self.calls[index].count += 1;
            return Ok(());
        }
        self.bytes += text.len() + size_of::<Logged>();
        if self.bytes > MAX_KEPT {
            return Err(error!(Unsupported, "line {line}: the distinct calls pass the limit of {MAX_KEPT} bytes"));
        }
        // Either may be incomplete, and a missing flag would pass for its default.
        let call = if words.iter().any(|word| program(word).is_some()) {
            Err("two calls share the line; give each process a log of its own".into())
        } else {
            Flags::new(&words).and_then(|flags| Call::new(name, flags))
        };
        self.index.insert(text.clone(), self.calls.len());
        self.calls.push(Logged { line, count: 1, text, call });
        Ok(())
    }
}

impl Log {
    /// As [`read`](Self::read), naming the file in any message. `-` is standard input.
    pub fn open(path: &Path) -> Result<Self> {
        let Source { name, len, input } = Source::open(path)?;
        let log = check_len(len).and_then(|()| Self::read(input)).map_err(|e| e.within(&name))?;
        Ok(Self { warning: log.warning.map(|warning| format!("{name}: {warning}")), ..log })
    }

    /// Reads a log, which may be gzipped or UTF-16.
    pub fn read(input: impl Read) -> Result<Self> {
        let (mut lines, mut distinct) = (Lines::new(decode(input)?), Distinct::default());
        let (mut last, mut warning) = (None::<Command>, None);
        while let Some(line) = lines.next()? {
            if line.bytes.is_empty() || (last.is_none() && !may_hold_call(line.bytes)) {
                continue;
            }
            let text = printable(line.bytes);
            match (find_command(&text), &mut last) {
                (None, Some(command)) if command.flags.ends_with('\\') || is_rest_of(&command.flags, &text) => {
                    command.flags.extend([" ", text.trim_end()]);
                }
                (found, _) => {
                    last.take().map_or(Ok(()), |command| distinct.add(command))?;
                    last = found.map(|(program, flags)| Command {
                        line: line.number,
                        program,
                        flags: flags.trim_end().into(),
                    });
                }
            }
            match &last {
                Some(command) if command.flags.len() > MAX_CALL => return Err(overlong_call(command.line)),
                Some(_) if !line.has_end => warning = Some(unended(line.number)),
                _ => {}
            }
        }
        last.map_or(Ok(()), |command| distinct.add(command))?;
        if distinct.calls.is_empty() {
            let how = "record one with ROCBLAS_LAYER=2 or HIPBLASLT_LOG_MASK=32";
            return Err(error!(Parse, "no line is a rocblas-bench or hipblaslt-bench command; {how}"));
        }
        Ok(Self { calls: distinct.calls, warning })
    }
}
