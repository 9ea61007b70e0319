//! A worker that is another process, so that a driver that crashes or hangs takes only that process with it.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{self, Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::time::{Duration, Instant};
use std::{panic, thread};

use super::task::{PANIC, answer};
use super::worker::{Heard, Link};
use crate::Device;

/// A process that is stuck in a driver may not end even when it is killed.
const PATIENCE: Duration = Duration::from_secs(3);

struct Process {
    child: Child,
    lines: Receiver<String>,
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
        let mut process = Self { child: command.spawn()?, lines };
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

/// A process that is started again whenever a task finds none.
pub struct Processes<'a> {
    command: &'a dyn Fn() -> Command,
    running: Option<io::Result<Process>>,
}

impl<'a> Processes<'a> {
    /// `command` makes the command of a process that calls [`serve`] on the device.
    pub fn new(command: &'a dyn Fn() -> Command) -> Self {
        Self { command, running: None }
    }
}

impl Link for Processes<'_> {
    fn send(&mut self, line: &str) {
        if let Ok(process) = self.running.get_or_insert_with(|| Process::start((self.command)()))
            && let Some(input) = &mut process.child.stdin
        {
            input.write_all(format!("{line}\n").as_bytes()).ok();
        }
    }

    async fn listen(&mut self, patience: Duration) -> Heard {
        let mut process = match self.running.take() {
            Some(Ok(process)) if !patience.is_zero() => process,
            Some(Err(error)) => return Heard::Ended(format!("the worker process did not start: {error}")),
            _ => return Heard::Nothing,
        };
        match process.lines.recv_timeout(patience) {
            Ok(line) => {
                self.running = Some(Ok(process));
                Heard::Line(line)
            }
            Err(RecvTimeoutError::Timeout) => Heard::Nothing,
            Err(RecvTimeoutError::Disconnected) => {
                let status = process.await_end().map_or("no status".into(), |status| status.to_string());
                Heard::Ended(format!("the worker process ended with {status}"))
            }
        }
    }
}

/// Does the tasks that arrive on standard input, each on a thread of its own, and ends the process when they stop.
pub fn serve(device: &Device) -> ! {
    fn fail<T>(error: impl std::fmt::Display) -> T {
        writeln!(io::stderr(), "error: {error}").ok();
        process::exit(1)
    }
    let print = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        PANIC.set(Some(info.to_string()));
        print(info);
    }));
    thread::scope(|scope| {
        for line in io::stdin().lines().map(|line| line.unwrap_or_else(fail)) {
            scope.spawn(move || {
                let reply = pollster::block_on(answer(&line, device)).unwrap_or_else(fail);
                // A driver may have left a line of its own unfinished.
                io::stdout().write_all(format!("\n{reply}\n").as_bytes()).unwrap_or_else(fail);
            });
        }
        // Nobody is left to wait for the tasks that still run.
        process::exit(0)
    })
}
