//! A view or a batch without its types, so that routines have one body for all of them.

use std::borrow::Cow;
use std::sync::Arc;

use super::buffer::DeviceId;
use crate::base::shape::Shape;
use crate::op::{Coded, Memory, Operand};

#[derive(Clone, Debug)]
pub(crate) struct Argument {
    pub device: DeviceId,
    pub operand: Operand,
    /// The memory and start of each entry, if they are listed and not a stride apart.
    pub places: Option<Arc<[(Memory, u64)]>>,
    /// Present for a matrix in a block format. `operand` then gives its sizes alone, and no kernel may be handed it.
    pub coding: Option<Coding>,
}

#[derive(Clone, Debug)]
pub(crate) struct Coding {
    pub coded: Arc<Coded>,
    /// Whether its blocks lie down the argument's columns.
    pub is_transposed: bool,
}

impl Argument {
    pub fn new(device: DeviceId, operand: Operand) -> Self {
        Self { device, operand, places: None, coding: None }
    }

    pub fn transposed(self) -> Self {
        let coding = self.coding.map(|coding| Coding { is_transposed: !coding.is_transposed, ..coding });
        Self { operand: self.operand.transposed(), coding, ..self }
    }

    /// As the input of a batch of `count`. A block format has no layout to repeat it with, so a single one repeats by itself.
    pub fn serving(&self, count: u64) -> Cow<'_, Self> {
        let Some(coding) = self.coding.as_ref().filter(|_| self.operand.shape.count() == 1 && count != 1) else {
            return Cow::Borrowed(self);
        };
        let repeat = |part: &Operand| part.reshaped(part.shape.repeated(count, 0));
        let coding = Some(Coding { coded: Arc::new(coding.coded.map(repeat)), ..*coding });
        Cow::Owned(Self { operand: repeat(&self.operand), coding, ..self.clone() })
    }

    /// A batch of entries like this one, at these places.
    pub fn listing(&self, places: Arc<[(Memory, u64)]>) -> Self {
        let shape = self.operand.shape.repeated(places.len() as u64, 0);
        Self { places: Some(places), ..Self::new(self.device, self.operand.reshaped(shape)) }
    }

    pub fn entry(&self, index: u64) -> Operand {
        let entry = self.operand.entries(index..index + 1);
        match self.places.as_ref().map(|places| places[index as usize].clone()) {
            Some((memory, start)) => Operand { memory, shape: Shape { start, ..entry.shape }, ..entry },
            None => entry,
        }
    }
}
