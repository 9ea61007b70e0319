//! A view or a batch without its types, so that routines have one body for all of them.

use std::sync::Arc;

use super::buffer::DeviceId;
use crate::base::shape::Shape;
use crate::op::{Memory, Operand};

#[derive(Clone, Debug)]
pub(crate) struct Argument {
    pub device: DeviceId,
    pub operand: Operand,
    /// The memory and start of each entry, if they are listed and not a stride apart.
    pub places: Option<Arc<[(Memory, u64)]>>,
}

impl Argument {
    /// A batch of entries like this one, at these places.
    pub fn listing(&self, places: Arc<[(Memory, u64)]>) -> Self {
        let shape = self.operand.shape.repeated(places.len() as u64, 0);
        Self { device: self.device, operand: self.operand.reshaped(shape), places: Some(places) }
    }

    pub fn entry(&self, index: u64) -> Operand {
        let entry = self.operand.entries(index..index + 1);
        match self.places.as_ref().map(|places| places[index as usize].clone()) {
            Some((memory, start)) => Operand { memory, shape: Shape { start, ..entry.shape }, ..entry },
            None => entry,
        }
    }
}
