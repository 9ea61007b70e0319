//! Outputs that share a buffer. A browser refuses a dispatch whose written bindings overlap, even if no element does.

use std::ops::Range;

use super::bind::{self, Allocate};
use crate::base::error::Result;
use crate::base::shape::Shape;
use crate::op::{Access, BitCopy, Launch, Op, Operand, Power, Value};

/// No device asks that bindings start on more bytes than this.
const ALIGNMENT: u64 = 256;

/// An output, and the copy of it that the kernel writes.
pub(super) struct Detour {
    parameter: usize,
    own: Operand,
    pub copy: Operand,
}

fn window(operand: &Operand) -> Range<u64> {
    bind::window(operand.byte_span(), ALIGNMENT)
}

fn overlap(a: &Operand, b: &Operand) -> bool {
    a.memory.identity() == b.memory.identity() && window(a).start < window(b).end && window(b).start < window(a).end
}

impl Detour {
    /// One for each output that overlaps an earlier one. It keeps the strides and alignment that chose the kernel.
    pub fn all(launch: &Launch, allocate: Allocate) -> Result<Vec<Self>> {
        let (mut kept, mut all) = (Vec::new(), Vec::new());
        for (parameter, it) in launch.parameters.iter().enumerate() {
            let Value::Matrix { operand: Some(own), usage: Some(usage), .. } = it.value else { continue };
            if usage.access != Access::Write || own.shape.is_empty() {
                continue;
            }
            if kept.iter().any(|earlier| overlap(earlier, own)) {
                let bytes = window(own);
                let shape = Shape { start: own.shape.start - bytes.start / own.ty.size(), ..own.shape };
                let copy = Operand::new(allocate(bytes.end - bytes.start)?, own.ty, shape);
                all.push(Self { parameter, own: own.clone(), copy });
            } else {
                kept.push(own.clone());
            }
        }
        Ok(all)
    }

    pub fn take_its_place<'a>(&'a self, launch: &mut Launch<'a>) {
        if let Value::Matrix { operand, .. } = &mut launch.parameters[self.parameter].value {
            *operand = Some(&self.copy);
        }
    }

    /// To run before the kernel, which may also read its output.
    pub fn fetch(&self) -> Op {
        Op::BitCopy(BitCopy { src: self.own.clone(), dst: self.copy.clone(), power: Power::default() })
    }

    /// To run after the kernel.
    pub fn store(&self) -> Op {
        Op::BitCopy(BitCopy { src: self.copy.clone(), dst: self.own.clone(), power: Power::default() })
    }
}
