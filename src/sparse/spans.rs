//! The sizes of some vectors, brought to the host together.

use super::words::Words;
use crate::base::element::ElementType;
use crate::base::error::Result;
use crate::op::{Extremes, Op, Operand};
use crate::runtime::queue::Queue;

/// The least and the greatest magnitude in a vector, to about six digits. The greatest is not finite if any element is not.
#[derive(Clone, Copy)]
pub(crate) struct Span {
    pub least: f64,
    pub greatest: f64,
}

pub(crate) struct Spans<'a> {
    queue: &'a Queue,
    found: Words,
    ty: ElementType,
    count: u64,
}

impl<'a> Spans<'a> {
    pub fn new(queue: &'a Queue, ty: ElementType, most: u64) -> Result<Self> {
        Ok(Self { queue, found: Words::nones(queue, 2 * most)?, ty, count: 0 })
    }

    /// Takes the vector as it is after the calls so far.
    pub fn add(&mut self, x: Operand) -> Result<()> {
        let (found, first, count) = (self.found.memory.clone(), 2 * self.count, x.shape.rows.len);
        self.count += 1;
        self.queue.submit(&[Op::Extremes(Extremes { ty: self.ty, x, found, first, count })])
    }

    pub async fn read(self) -> Result<Vec<Span>> {
        let number = |top: u32| match self.ty.real() {
            ElementType::F64 => f64::from_bits(u64::from(top) << 32),
            _ => f32::from_bits(top).into(),
        };
        let words = self.found.read(self.queue).await?;
        Ok(words.chunks(2).map(|pair| Span { least: number(pair[0]), greatest: number(!pair[1]) }).collect())
    }

    pub async fn of(queue: &'a Queue, x: Operand) -> Result<Span> {
        let mut spans = Self::new(queue, x.ty, 1)?;
        spans.add(x)?;
        Ok(spans.read().await?[0])
    }
}
