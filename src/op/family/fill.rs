//! Filling memory with a pattern.

use std::ops::Range;

use super::Family;
use crate::base::element::ElementType;
#[cfg(test)]
use crate::op::audit::{Audit, Work};
use crate::op::capabilities::Capabilities;
use crate::op::cost::Grid;
use crate::op::description::Description;
use crate::op::memory::{Memory, VECTOR};
use crate::op::parameters::Access::Write;
use crate::op::parameters::{Item, Parameters};

/// The most that one [`Fill`] covers: the smallest binding that WebGPU allows.
const FILL_CHUNK: u64 = 128 << 20;

/// Repeats `pattern` over whole [`VECTOR`]s, from a multiple of [`FILL_CHUNK`].
#[derive(Clone, Debug)]
pub(crate) struct Fill {
    pub memory: Memory,
    pub bytes: Range<u64>,
    pub pattern: [u8; VECTOR as usize],
}

impl Fill {
    fn count(&self) -> u64 {
        (self.bytes.end - self.bytes.start) / VECTOR
    }
}

impl super::Op {
    /// Ops that repeat `pattern` over at least the first `bytes` of `memory`.
    pub fn fill(memory: &Memory, bytes: u64, pattern: [u8; VECTOR as usize]) -> impl Iterator<Item = Self> {
        let end = bytes.next_multiple_of(VECTOR);
        let chunk =
            move |start: u64| Fill { memory: memory.clone(), bytes: start..end.min(start + FILL_CHUNK), pattern };
        (0..end).step_by(FILL_CHUNK as usize).map(chunk).map(Self::Fill)
    }
}

impl Family for Fill {
    type Form = ();

    fn forms(_: ElementType, _: &Capabilities) -> Vec<Self::Form> {
        vec![()]
    }

    fn describe((): &()) -> Description {
        Description::new("fill", ElementType::F32)
    }

    fn parameters((): &(), p: &mut Parameters<Self>) {
        p.array_within("dst", Write, Item::Vector, |op| (&op.memory, op.bytes.clone()));
        p.pattern("pattern", |op| op.pattern);
        p.size("count", Self::count).called("the length");
    }

    fn form(&self) {}

    fn grid(&self) -> Grid {
        Grid::flat(self.count(), VECTOR)
    }
}

#[cfg(test)]
impl Audit for Fill {
    fn work(&self) -> Work {
        Work::Bytes((self.bytes.end - self.bytes.start) as f64)
    }
}
