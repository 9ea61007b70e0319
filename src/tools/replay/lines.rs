//! The numbered lines of a log, which other output shares: progress bars, colours, and dumps of any length.

use std::io::BufRead;

use super::command::find_command;
use crate::base::error::{Error, Result, error};
use crate::io::text::read_line;
use crate::tools::source::printable;

const MAX_BYTES: u64 = 16 << 30;

/// Only the end of a long line is held, so this serves to end an input that has no lines.
const MAX_LINE: u64 = 1 << 30;

/// A call takes some hundreds of bytes.
pub(super) const MAX_CALL: usize = 1 << 20;

/// Once this much of a line is held, its older half is dropped.
const MAX_HELD: usize = 2 * MAX_CALL;

pub(super) fn check_len(bytes: u64) -> Result<()> {
    if bytes > MAX_BYTES {
        return Err(error!(Unsupported, "the log is larger than the limit of {MAX_BYTES} bytes"));
    }
    Ok(())
}

pub(super) fn overlong_call(line: u64) -> Error {
    error!(Unsupported, "line {line}: the call is longer than the limit of {MAX_CALL} bytes")
}

/// Rules out most unrelated text without decoding it. A colour code may stand inside the program's name.
pub(super) fn may_hold_call(bytes: &[u8]) -> bool {
    memchr::memmem::find(bytes, b"-bench").is_some() || memchr::memchr(0x1b, bytes).is_some()
}

pub(super) struct Line<'a> {
    pub number: u64,
    pub bytes: &'a [u8],
    pub has_end: bool,
}

pub(super) struct Lines<R> {
    input: R,
    bytes: Vec<u8>,
    read: u64,
    feeds: u64,
    returns: u64,
}

impl<R: BufRead> Lines<R> {
    pub fn new(input: R) -> Self {
        Self { input, bytes: Vec::new(), read: 0, feeds: 0, returns: 0 }
    }

    /// Where there are line feeds, only they count, as in an editor: a progress bar writes many returns to a line.
    fn number(&self) -> u64 {
        1 + if self.feeds == 0 { self.returns } else { self.feeds }
    }

    /// The text up to the next line feed or carriage return.
    pub fn next(&mut self) -> Result<Option<Line<'_>>> {
        self.bytes.clear();
        let start = self.read;
        let end = loop {
            let (number, held) = (self.number(), self.bytes.len());
            let end = read_line(&mut self.input, &mut self.bytes, MAX_HELD)
                .map_err(|cause| Error::from(cause).within(format_args!("line {number}")))?;
            self.read += (self.bytes.len() - held) as u64;
            check_len(self.read)?;
            if end.is_some() || self.bytes.len() < MAX_HELD {
                break end;
            }
            if self.read - start > MAX_LINE {
                return Err(error!(Unsupported, "line {number} is longer than the limit of {MAX_LINE} bytes"));
            }
            self.drop_old_text()?;
        };
        self.bytes.pop_if(|_| end.is_some());
        let number = if end == Some(b'\n') { self.feeds + 1 } else { self.number() };
        self.feeds += u64::from(end == Some(b'\n'));
        self.returns += u64::from(end == Some(b'\r'));
        Ok((self.read > start).then_some(Line { number, bytes: &self.bytes, has_end: end.is_some() }))
    }

    fn drop_old_text(&mut self) -> Result<()> {
        // Enough to see the start of a call that the cut would divide.
        const OVERLAP: usize = 1 << 10;
        let old = &self.bytes[..MAX_CALL + OVERLAP];
        if may_hold_call(old) && find_command(&printable(old)).is_some() {
            return Err(overlong_call(self.number()));
        }
        self.bytes.drain(..MAX_CALL);
        Ok(())
    }
}
