//! The numbered lines of a text that may be gzipped.

use std::fmt::Display;
use std::io::{self, BufRead, Read};

use super::text::{decode, read_line};
use crate::base::error::{Error, Result, error};

/// The format allows 1024 characters. This only keeps a file with no line breaks out of memory.
const MAX_LINE: usize = 1 << 20;

/// A file may have this much text, and this much more for each line of data, so that one of endless comments ends.
const TEXT_ALLOWED: [u64; 2] = [16 << 20, 1 << 10];

pub(super) struct Lines<'a> {
    input: Box<dyn BufRead + 'a>,
    /// What the log calls the file.
    name: String,
    bytes: Vec<u8>,
    text: String,
    number: u64,
    bytes_left: u64,
    /// A line of data that stops in the middle of a word, as only the last can.
    unended: Option<u64>,
}

/// Tells a fault in a file's packing from one in reading it.
pub(super) fn unreadable(cause: io::Error) -> Error {
    match cause.kind() {
        io::ErrorKind::InvalidInput | io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof => {
            error!(Parse, "the file is damaged or cut short ({})", cause.to_string().escape_debug())
        }
        _ => cause.into(),
    }
}

impl<'a> Lines<'a> {
    /// Stands at the first line that is not blank.
    pub fn new(input: impl Read + 'a, name: &str) -> Result<Self> {
        let (input, name) = (Box::new(decode(input).map_err(unreadable)?), name.into());
        let (bytes, text, [bytes_left, _]) = (Vec::new(), String::new(), TEXT_ALLOWED);
        let mut lines = Self { input, name, bytes, text, number: 0, bytes_left, unended: None };
        if !lines.advance()? {
            return Err(lines.fault("the file is empty"));
        }
        if lines.text.contains('\0') {
            let found = super::words::excerpt(&lines.text);
            return Err(lines.fault(format_args!("`{found}` is binary data or UTF-16; save the file as UTF-8 text")));
        }
        Ok(lines)
    }

    /// Moves to the next line that is not blank, and says whether there was one.
    pub fn advance(&mut self) -> Result<bool> {
        loop {
            let follows_return = self.bytes.last() == Some(&b'\r');
            self.bytes.clear();
            read_line(&mut self.input, &mut self.bytes, MAX_LINE).map_err(unreadable)?;
            let len = self.bytes.len();
            if len == 0 {
                if let Some(line) = self.unended.take() {
                    log::warn!("{}: the last line, {line}, has no end, so its number may be cut short", self.name);
                }
                return Ok(false);
            }
            // The second half of a CRLF is no line of its own.
            self.number += u64::from(!(follows_return && self.bytes == b"\n"));
            if len >= MAX_LINE {
                return Err(self.fault(format_args!("the line is longer than the limit of {MAX_LINE} bytes")));
            }
            self.bytes_left = self.bytes_left.checked_sub(len as u64).ok_or_else(|| {
                let ([free, each], line) = (TEXT_ALLOWED, self.number);
                error!(Unsupported, "line {line}: the text passes the limit of {free} bytes, and {each} for each entry")
            })?;
            // Comments come in any encoding; anywhere else a stray byte fails as a number.
            self.text.clear();
            self.text.push_str(String::from_utf8_lossy(&self.bytes).trim_start_matches('\u{feff}').trim());
            if !self.text.is_empty() {
                return Ok(true);
            }
        }
    }

    /// As `advance`, passing over comments too.
    pub fn advance_to_data(&mut self) -> Result<bool> {
        while self.advance()? {
            if !self.text.starts_with('%') {
                self.count_as_data();
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn count_as_data(&mut self) {
        self.bytes_left += TEXT_ALLOWED[1];
        self.unended = self.bytes.last().filter(|byte| !byte.is_ascii_whitespace()).map(|_| self.number);
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn fault(&self, what: impl Display) -> Error {
        error!(Parse, "line {}: {what}", self.number.max(1))
    }
}
