//! Runs tasks in another process, so that a driver that crashes or hangs takes only that process with it.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use super::task::{Kernels, Outcome, Reply, Task};

/// The most distinct lines of drivers' messages that are kept, and how many last lines explain a crash.
pub(super) const MAX_MESSAGES: usize = 60;
const LAST_WORDS: usize = 12;

/// A process that is stuck in a driver may not end even when it is killed.
const PATIENCE: Duration = Duration::from_secs(3);

pub(super) enum Event {
    Done(Task, Outcome),
    /// The process has ended, for this reason, with its tasks undone.
    Died(String),
    /// The deadline has come, and the process was stopped.
    Late,
}

struct Process {
    child: Child,
    lines: Receiver<String>,
    last_words: VecDeque<String>,
}

fn forward(pipe: impl Read + Send + 'static, to: SyncSender<String>) -> io::Result<()> {
    let mut lines = BufReader::new(pipe).split(b'\n').map_while(Result::ok);
    let pump = move || lines.try_for_each(|line| to.send(String::from_utf8_lossy(&line).into_owned()));
    thread::Builder::new().stack_size(256 << 10).spawn(pump).map(drop)
}

impl Process {
    fn start(mut command: Command) -> io::Result<Self> {
        // A backtrace would push a panic's message out of the last words.
        command.env("RUST_BACKTRACE", "0").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let (sender, lines) = mpsc::sync_channel(1024);
        let mut process = Self { child: command.spawn()?, lines, last_words: VecDeque::new() };
        process.child.stdout.take().map(|pipe| forward(pipe, sender.clone())).transpose()?;
        process.child.stderr.take().map(|pipe| forward(pipe, sender)).transpose()?;
        Ok(process)
    }

    fn await_end(&mut self) -> Option<ExitStatus> {
        let start = Instant::now();
        loop {
            match self.child.try_wait() {
                Ok(None) if start.elapsed() < PATIENCE => thread::sleep(Duration::from_millis(2)),
                status => return status.ok().flatten(),
            }
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.await_end();
    }
}

/// A process that is started again whenever a task finds none, and what all of them have said.
pub(super) struct Worker<'a> {
    command: &'a dyn Fn() -> Command,
    process: Option<io::Result<Process>>,
    pub kernels: Kernels,
    /// What they printed besides their replies: warnings, drivers' messages and panics.
    pub messages: Vec<String>,
}

impl<'a> Worker<'a> {
    pub fn new(command: &'a dyn Fn() -> Command) -> Self {
        Self { command, process: None, kernels: Kernels::default(), messages: Vec::new() }
    }

    /// If the process cannot be reached, [`next`](Self::next) says why.
    pub fn send(&mut self, task: &Task) {
        if let Ok(process) = self.process.get_or_insert_with(|| Process::start((self.command)()))
            && let (Some(input), Ok(line)) = (&mut process.child.stdin, serde_json::to_string(task))
        {
            input.write_all((line + "\n").as_bytes()).ok();
        }
    }

    /// Waits for what becomes of the tasks that were sent.
    pub fn next(&mut self, deadline: Instant) -> Event {
        let mut process = match self.process.take() {
            Some(Ok(process)) => process,
            Some(Err(error)) => return Event::Died(format!("the worker process did not start: {error}")),
            None => return Event::Late,
        };
        while let Some(left) = deadline.checked_duration_since(Instant::now()) {
            let line = match process.lines.recv_timeout(left) {
                Ok(line) => line,
                Err(RecvTimeoutError::Timeout) => break,
                Err(RecvTimeoutError::Disconnected) => {
                    let status = process.await_end().map_or("no status".into(), |status| status.to_string());
                    process.last_words.push_front(format!("the worker process ended with {status}"));
                    return Event::Died(process.last_words.make_contiguous().join("\n"));
                }
            };
            if let Ok(Reply { task, outcome, kernels }) = serde_json::from_str(&line) {
                self.kernels.passed.extend(kernels.passed);
                self.kernels.barred.extend(kernels.barred);
                self.process = Some(Ok(process));
                return Event::Done(task, outcome);
            }
            if !line.trim().is_empty() {
                if self.messages.len() < MAX_MESSAGES && !self.messages.contains(&line) {
                    self.messages.push(line.clone());
                }
                process.last_words.push_back(line);
                process.last_words.drain(..process.last_words.len().saturating_sub(LAST_WORDS));
            }
        }
        Event::Late
    }
}
