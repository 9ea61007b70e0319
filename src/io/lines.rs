//! The numbered lines of a text that may be gzipped.

use std::fmt::Display;
use std::io::{self, BufRead, Read};

use crate::error::{Error, Result, error};

/// The format allows 1024 characters. This only keeps a file with no line breaks out of memory.
const MAX_LINE: u64 = 1 << 20;

/// A file may have this much text, and this much more for each line of data, so that one of endless comments ends.
const TEXT_ALLOWED: [u64; 2] = [16 << 20, 1 << 10];

pub(super) struct Lines<'a> {
    input: Box<dyn BufRead + 'a>,
    bytes: Vec<u8>,
    text: String,
    number: u64,
    bytes_left: u64,
}

impl<'a> Lines<'a> {
    pub fn new(input: impl Read + 'a) -> Result<Self> {
        let input = Box::new(super::text::decode(input)?);
        Ok(Self { input, bytes: Vec::new(), text: String::new(), number: 0, bytes_left: TEXT_ALLOWED[0] })
    }

    /// Moves to the next line that is not blank, and says whether there was one.
    pub fn advance(&mut self) -> Result<bool> {
        loop {
            self.bytes.clear();
            let len =
                self.input.by_ref().take(MAX_LINE).read_until(b'\n', &mut self.bytes).map_err(|cause| {
                    match cause.kind() {
                        io::ErrorKind::InvalidInput | io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof => {
                            self.fault(format_args!("the compressed data is damaged or cut short ({cause})"))
                        }
                        _ => cause.into(),
                    }
                })?;
            if len == 0 {
                return Ok(false);
            }
            self.number += 1;
            if len as u64 == MAX_LINE {
                return Err(self.fault(format_args!("the line is longer than the limit of {MAX_LINE} bytes")));
            }
            self.bytes_left = self.bytes_left.checked_sub(len as u64).ok_or_else(|| {
                let ([free, each], line) = (TEXT_ALLOWED, self.number);
                error!(Unsupported, "line {line}: the text passes the limit of {free} bytes, and {each} for each entry")
            })?;
            #[cfg(not(feature = "cli"))]
            if self.number == 1 && matches!(self.bytes[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
                return Err(self.fault("the file is UTF-16; save it as UTF-8 or ASCII"));
            }
            // Comments come in any encoding; anywhere else a stray byte fails as a number.
            self.text.clear();
            self.text.push_str(String::from_utf8_lossy(&self.bytes).trim_start_matches('\u{feff}').trim());
            if self.text.contains('\r') {
                return Err(self.fault("lines end in a bare carriage return; save the file with LF or CRLF"));
            }
            if !self.text.is_empty() {
                return Ok(true);
            }
        }
    }

    /// As `advance`, passing over comments too.
    pub fn advance_to_data(&mut self) -> Result<bool> {
        while self.advance()? {
            if !self.text.starts_with('%') {
                self.bytes_left += TEXT_ALLOWED[1];
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn fault(&self, what: impl Display) -> Error {
        error!(Parse, "line {}: {what}", self.number.max(1))
    }
}
