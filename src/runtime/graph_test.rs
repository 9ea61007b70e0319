//! The self-test of a driver's graphs.

use super::pending::Pending;
use super::queue::Queue;
use crate::backend::Joining;
use crate::base::error::{ErrorKind, Result};
use crate::op::{FastKernel, Op, VECTOR};

/// Whether recordings may be replayed as graphs.
pub(super) fn passes(queue: &Queue) -> Result<bool> {
    if !queue.backend().has_graphs() {
        return Ok(false);
    }
    match queue.may_use(FastKernel::Graph, run) {
        // A list needs no memory, and the next recording asks again.
        Err(error) if error.kind() == ErrorKind::OutOfMemory => Ok(false),
        verdict => verdict,
    }
}

/// Each replay rotates a vector by one place. A launch that is lost, repeated or out of order shows.
fn run(queue: &Queue) -> Result<Pending<'static, bool>> {
    const LEN: u64 = 600;
    const REPLAYS: usize = 3;
    let mut wanted = Vec::from_iter(1..=LEN as u32);
    let (vector, spare) = (queue.upload(&wanted)?, queue.zeros::<u32>(LEN)?.whole());
    let x = vector.whole();
    let ops = [
        Op::fill(&spare.memory, spare.memory.bytes(), [0xff; VECTOR as usize]).collect(),
        queue.copy_ops(&x.rows(1..LEN), &spare.rows(0..LEN - 1)),
        queue.copy_ops(&x.rows(0..1), &spare.rows(LEN - 1..LEN)),
        queue.copy_ops(&spare, &x),
    ]
    .concat();
    let graph = queue.join(&[&queue.prepare(&ops)?], Joining::GraphOnTrial)?;
    (0..REPLAYS).try_for_each(|_| queue.send(&graph))?;
    wanted.rotate_left(REPLAYS);
    Ok(queue.read(&vector).and_then(move |got| Ok(got == wanted)))
}
