//! What takes a solve from one true residual to the next, and what it tells of that.

use futures_util::future::BoxFuture;

use super::scalars::Look;
use super::space::{Method, Space};
use crate::base::element::Field;
use crate::base::error::Result;
use crate::base::report::{Progress, Stop};

pub(super) type Watcher<'a> = Box<dyn FnMut(Progress) -> bool + Send + 'a>;

/// Tells every watcher, and says whether any wants the solve to stop.
pub(super) fn tell(watchers: &mut [Watcher], progress: Progress) -> bool {
    watchers.iter_mut().fold(false, |stops, watcher| watcher(progress) | stops)
}

pub(super) enum Engine<'a, S: Field> {
    /// The host enqueues many steps at a time.
    Steps(Box<dyn Method<S>>),
    Rounds(Box<dyn Rounds<S> + 'a>),
}

/// A method that waits for another solve in each of its steps. That solve's iterations are the ones that count.
pub(super) trait Rounds<S: Field>: Send {
    /// Runs a cycle that the space has begun, and brings x up to date.
    fn cycle<'b>(&'b mut self, space: &'b mut Space<'_, S>, task: Task) -> BoxFuture<'b, Result<Ending>>;
}

/// What a cycle is to do.
#[derive(Clone, Copy)]
pub(super) struct Task {
    /// The size of the true residual at its start, and the fraction of that at which it ends.
    pub start: f64,
    pub reduction: f64,
    /// The iterations before it.
    pub done: u64,
}

/// How a cycle ended.
#[derive(Clone, Copy)]
pub(super) struct Ending {
    pub look: Look,
    pub iterations: u64,
    /// The size of the true residual at its start.
    pub start: f64,
    /// The method's own residual for the iterate that was set aside, as a fraction of that.
    pub promise: Option<f64>,
    pub diverged: bool,
    pub cancelled: bool,
    /// Why it went no further, if it knows that better than the look shows.
    pub cause: Option<Stop>,
}

impl Ending {
    pub fn plain(look: Look, start: f64) -> Self {
        Self { look, iterations: look.steps, start, promise: None, diverged: false, cancelled: false, cause: None }
    }
}
