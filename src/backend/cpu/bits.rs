//! The ops that move bits and compute nothing.

use super::{Reference, cast, cast_mut, exclusive, shared};
use crate::base::element::{Storable, with_element};
use crate::op::{BitCopy, Fill, Operand, VECTOR};

impl Reference for Fill {
    fn run(&self) {
        let [start, end] = [self.bytes.start, self.bytes.end].map(|byte| (byte / VECTOR) as usize);
        cast_mut(&mut exclusive(&self.memory))[start..end].fill(self.pattern);
    }
}

impl Reference for BitCopy {
    fn run(&self) {
        let Self { src, dst } = self;
        with_element!(src.ty, T in Storable => copy::<T>(src, dst))
    }
}

fn copy<T: Storable>(src: &Operand, dst: &Operand) {
    let (mut to, pairs) = (exclusive(&dst.memory), src.shape.positions().zip(dst.shape.positions()));
    // Two parts of one buffer share its lock.
    let from = (src.memory.identity() != dst.memory.identity()).then(|| shared(&src.memory));
    let (from, to) = (from.as_ref().map(|from| cast::<T>(from)), cast_mut::<T>(&mut to));
    for (i, j) in pairs {
        let value = from.unwrap_or(to)[i as usize];
        to[j as usize] = if src.conj { value.conjugate() } else { value };
    }
}
