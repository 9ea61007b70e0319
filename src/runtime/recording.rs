//! Sequences of calls that are checked and planned once, and replayed.

use std::fmt;
use std::sync::Arc;

use once_cell::sync::OnceCell;

use super::graph_test;
use super::queue::Queue;
use super::stall::StallWatch;
use super::tape::{Call, Contents, Tape, Waiting};
use crate::backend::{Joining, Prepared};
use crate::base::error::{Result, error};
use crate::op::Op;
use crate::operand::buffer::DeviceId;

/// Calls that are ready to run any number of times, with no checking or planning. [`Queue::record`] makes one.
///
/// It keeps the memory of its buffers, matrices and plans alive. Each replay sees what they hold by then, device
/// scalars included. Sizes, layouts and host scalars stay as they were recorded. Dropping it does not stop the replays
/// that are enqueued.
pub struct Recording {
    device: DeviceId,
    contents: Contents,
    joining: Joining,
    whole: Prepared<'static>,
    /// Those of its waiting solves, each once.
    stalls: Vec<Arc<StallWatch>>,
    /// What replaces `whole` once one of those solves has given up.
    wait_free: OnceCell<Prepared<'static>>,
}

impl Queue {
    /// Records the calls that `calls` makes on the queue that it is given. They are checked, planned and compiled now,
    /// and none of them runs. A replay gives the same bits as the calls themselves.
    ///
    /// A buffer that is made on that queue is allocated once, and each replay first gives it its initial contents again.
    ///
    /// # Errors
    /// Any error of `calls`. `InvalidArgument` if a call needs the host, even if `calls` ignores its refusal: a write, a
    /// flush, anything that gives a [`Pending`](crate::Pending), or a request for a raw handle. `DeviceLost`.
    ///
    /// ```
    /// let device = wavelin::Device::open().wait()?;
    /// let q = device.queue();
    /// let (mut alpha, mut x) = (q.upload(&[2.0f32])?, q.upload(&[1.0f32, 3.0])?);
    /// let step = q.record(|q| q.scale(&alpha, &mut x))?;
    /// step.run(q)?;
    /// q.write(&mut alpha, &[5.0])?;
    /// step.run(q)?;
    /// assert_eq!(q.read(&x).wait()?, [10.0, 30.0]);
    /// # wavelin::Result::<()>::Ok(())
    /// ```
    pub fn record(&self, calls: impl FnOnce(&Queue) -> Result<()>) -> Result<Recording> {
        let tape = Arc::new(Tape::new());
        let recorder = self.with_tape(Some(Arc::clone(&tape)));
        recorder.refuse_replays_of_barred_kernels();
        let (outcome, contents) = (calls(&recorder), tape.end());
        outcome?;
        contents.and_then(|contents| Recording::new(self, contents)).map_err(|e| e.within("record"))
    }

    /// Where no call can block, a kernel may fail its self-test after it has been recorded.
    fn refuse_replays_of_barred_kernels(&self) {
        if self.backend().can_block() {
            return;
        }
        let (tests, known) = (Arc::clone(&self.self_tests), self.self_tests.count_barred());
        self.before_replays(|| {
            Box::new(move || match tests.count_barred() == known {
                true => Ok(()),
                false => Err(error!(Unsupported, "a kernel has since failed its known-answer test; record again")),
            })
        });
    }

    /// As `submit`, for ops whose workgroups wait for each other. A recording also keeps `wait_free`, which must give
    /// the same bits, and replays those once the device has stalled.
    pub(crate) fn submit_waiting(
        &self,
        ops: &[Op],
        stalls: &Arc<StallWatch>,
        wait_free: impl FnOnce() -> Result<Vec<Op>>,
    ) -> Result<()> {
        let Some(tape) = self.tape() else { return self.submit(ops).map(|()| stalls.solved(self.backend())) };
        let waiting = Waiting { stalls: Arc::clone(stalls), wait_free: wait_free()? };
        let call = Call { prepared: self.prepare(ops)?.keep(), waiting: Some(waiting) };
        tape.add(|contents| contents.calls.push(Arc::new(call)))
    }

    /// On a queue that is being recorded, adds a check whose error refuses a replay.
    pub(crate) fn before_replays(&self, check: impl FnOnce() -> Box<dyn Fn() -> Result<()> + Send + Sync>) {
        if let Some(tape) = self.tape() {
            let check = check().into();
            // A tape that takes no more is never replayed.
            _ = tape.add(|contents| contents.checks.push(check));
        }
    }
}

impl Recording {
    fn new(queue: &Queue, contents: Contents) -> Result<Self> {
        let joining = if graph_test::passes(queue)? { Joining::Graph } else { Joining::List };
        let whole = queue.join(&Vec::from_iter(contents.calls.iter().map(|call| &call.prepared)), joining)?;
        let mut stalls = Vec::new();
        for waiting in contents.calls.iter().filter_map(|call| call.waiting.as_ref()) {
            if !stalls.iter().any(|known| Arc::ptr_eq(known, &waiting.stalls)) {
                stalls.push(Arc::clone(&waiting.stalls));
            }
        }
        Ok(Self { device: queue.id, contents, joining, whole, stalls, wait_free: OnceCell::new() })
    }

    /// Enqueues the calls as a whole, so that no other thread's call comes between them. On a queue that is being
    /// recorded, they become part of that recording.
    ///
    /// # Errors
    /// `InvalidArgument` if the queue is another device's, if a triangular plan in it is due an `update`, or if the
    /// `Buffer` of an adopted pointer in it has been dropped. `OutOfMemory`. `DeviceLost`.
    pub fn run(&self, queue: &Queue) -> Result<()> {
        self.enqueue(queue).map_err(|e| e.within("replay"))
    }

    fn enqueue(&self, queue: &Queue) -> Result<()> {
        queue.check_owner("the recording", self.device)?;
        self.contents.checks.iter().try_for_each(|check| check())?;
        if let Some(tape) = queue.tape() {
            return tape.add(|outer| {
                outer.calls.extend_from_slice(&self.contents.calls);
                outer.checks.extend_from_slice(&self.contents.checks);
            });
        }
        if self.stalls.iter().any(|stalls| stalls.has_stalled()) {
            return queue.send(self.wait_free.get_or_try_init(|| self.without_waiting(queue))?);
        }
        queue.send(&self.whole)?;
        self.stalls.iter().for_each(|stalls| stalls.solved(queue.backend()));
        Ok(())
    }

    fn without_waiting(&self, queue: &Queue) -> Result<Prepared<'static>> {
        let calls = self.contents.calls.iter().map(|call| match &call.waiting {
            Some(waiting) => queue.prepare(&waiting.wait_free),
            None => Ok(call.prepared.keep()),
        });
        queue.join(&Vec::from_iter(&calls.collect::<Result<Vec<_>>>()?), self.joining)
    }
}

impl fmt::Debug for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Recording({} calls)", self.contents.calls.len())
    }
}
