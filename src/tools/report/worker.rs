//! Hands tasks to a worker that may crash or hang, and keeps what it says.

use std::collections::VecDeque;
use std::time::Duration;

use web_time::Instant;

use super::task::{Kernels, Outcome, Reply, Task};

/// The most distinct lines of drivers' messages that are kept, and how many last lines explain a crash.
pub(super) const MAX_MESSAGES: usize = 60;
const LAST_WORDS: usize = 12;

/// What a worker did next. It is gone after any but a line.
pub enum Heard {
    /// A reply from [`answer`](super::answer), or anything else that it printed.
    Line(String),
    /// It has ended, for this reason.
    Ended(String),
    /// It said nothing in time.
    Nothing,
    /// The whole run must end.
    Stop,
}

/// The way to a process or a web worker that passes each line to [`answer`](super::answer).
pub trait Link {
    /// Starts a worker if there is none. If it cannot be reached, `listen` says why.
    fn send(&mut self, line: &str);

    /// Waits this long at most. With no patience at all, it hears nothing.
    fn listen(&mut self, patience: Duration) -> impl Future<Output = Heard>;
}

pub(super) enum Event {
    Done(Task, Outcome),
    /// The worker has ended, for this reason, with its tasks undone.
    Died(String),
    /// The deadline has come or the run was stopped, and the worker was ended.
    Late,
}

/// One worker after another, and what all of them have said.
pub(super) struct Worker<L> {
    link: L,
    last_words: VecDeque<String>,
    pub kernels: Kernels,
    /// What they printed besides their replies: warnings, drivers' messages and panics.
    pub messages: Vec<String>,
    pub was_stopped: bool,
}

impl<L: Link> Worker<L> {
    pub fn new(link: L) -> Self {
        let (last_words, kernels, messages) = Default::default();
        Self { link, last_words, kernels, messages, was_stopped: false }
    }

    pub fn send(&mut self, task: &Task) {
        self.link.send(&serde_json::to_string(task).expect("a task is plain data"));
    }

    /// Waits for what becomes of the tasks that were sent.
    pub async fn next(&mut self, deadline: Instant) -> Event {
        loop {
            let line = match self.link.listen(deadline.saturating_duration_since(Instant::now())).await {
                Heard::Line(line) => line,
                Heard::Ended(why) => {
                    return Event::Died(Vec::from_iter([why].into_iter().chain(self.last_words.drain(..))).join("\n"));
                }
                end => {
                    self.was_stopped |= matches!(end, Heard::Stop);
                    self.last_words.clear();
                    return Event::Late;
                }
            };
            if let Ok(Reply { task, outcome, kernels }) = serde_json::from_str(&line) {
                self.kernels.passed.extend(kernels.passed);
                self.kernels.barred.extend(kernels.barred);
                return Event::Done(task, outcome);
            }
            if !line.trim().is_empty() {
                if self.messages.len() < MAX_MESSAGES && !self.messages.contains(&line) {
                    self.messages.push(line.clone());
                }
                self.last_words.push_back(line);
                self.last_words.drain(..self.last_words.len().saturating_sub(LAST_WORDS));
            }
        }
    }
}
