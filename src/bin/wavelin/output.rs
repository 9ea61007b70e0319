//! Results go to standard output, as text or JSON. Progress goes to standard error.

use std::fmt::Display;
use std::io::{self, Write};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use parking_lot::Mutex;
use serde_json::{Value, json};
use wavelin::DeviceInfo;

const TICK: Duration = Duration::from_millis(100);
const QUIET: Duration = Duration::from_secs(5);

pub struct Output {
    json: bool,
    /// Whether a matrix or a report goes to standard output, and so nothing else may.
    is_stdout_taken: bool,
    bar: ProgressBar,
    /// When the work began, or a line last said how it goes.
    said: Mutex<Option<Instant>>,
}

impl Output {
    pub fn new(json: bool, is_stdout_taken: bool) -> Self {
        Self { json, is_stdout_taken, bar: ProgressBar::hidden(), said: Mutex::default() }
    }

    /// One result, in whichever form was asked for.
    pub fn record(&self, object: &Value, text: impl Display) -> io::Result<()> {
        if self.json { self.print(object) } else { self.print(text) }
    }

    /// A result that only programs want.
    pub fn detail(&self, object: &Value) -> io::Result<()> {
        if self.json { self.print(object) } else { Ok(()) }
    }

    /// A result for programs, or a line on standard error for people.
    pub fn status(&self, object: &Value, text: impl Display) -> io::Result<()> {
        if self.json { self.print(object) } else { self.note(text) }
    }

    /// A line that only people want.
    pub fn remark(&self, text: impl Display) -> io::Result<()> {
        if self.json { Ok(()) } else { self.print(text) }
    }

    fn print(&self, line: impl Display) -> io::Result<()> {
        if self.is_stdout_taken { self.note(line) } else { self.bar.suspend(|| writeln!(io::stdout(), "{line}")) }
    }

    /// A bar of `len` steps, drawn if standard error is a terminal.
    pub fn progress(&self, len: usize) -> &ProgressBar {
        self.bar.set_length(len as u64);
        self.show("{bar:30} {pos}/{len} {wide_msg}")
    }

    /// The bar that `progress` set up.
    pub fn bar(&self) -> &ProgressBar {
        &self.bar
    }

    /// Says what is going on: beside a spinner on a terminal, and elsewhere in a line every few seconds.
    pub fn working_on(&self, text: impl Display) {
        let mut said = self.said.lock();
        if said.is_none() && !self.show("{spinner} {elapsed} {wide_msg}").is_hidden() {
            self.bar.enable_steady_tick(TICK);
        }
        if !self.bar.is_hidden() {
            self.bar.set_message(text.to_string());
        } else if said.is_some_and(|said| said.elapsed() >= QUIET) {
            _ = self.aside(text);
            *said = None;
        }
        said.get_or_insert_with(Instant::now);
    }

    /// A line on standard error that only people want.
    pub fn aside(&self, text: impl Display) -> io::Result<()> {
        if self.json { Ok(()) } else { self.note(text) }
    }

    /// A line on standard error, in either form of output. The work goes on if nobody is there to read it.
    pub fn note(&self, text: impl Display) -> io::Result<()> {
        self.bar.suspend(|| writeln!(io::stderr(), "{text}")).or(Ok(()))
    }

    fn show(&self, template: &str) -> &ProgressBar {
        self.bar.set_style(ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()));
        self.bar.set_draw_target(ProgressDrawTarget::stderr());
        &self.bar
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

/// `object` with the fields that say where it was computed.
pub fn on_device(info: &DeviceInfo, mut object: Value) -> Value {
    object["device"] = json!(info.selector.to_string());
    object["card"] = json!(info.name);
    object
}
