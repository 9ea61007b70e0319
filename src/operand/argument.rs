//! A view or a batch without its types, so that routines have one body for all of them.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use super::buffer::DeviceId;
use crate::base::error::{Result, require};
use crate::base::shape::{Axis, Shape};
use crate::op::{Coded, Memory, Operand};

#[derive(Clone, Debug)]
pub(crate) struct Argument {
    pub device: DeviceId,
    pub operand: Operand,
    /// The memory and start of each entry, if they are listed and not a stride apart.
    pub places: Option<Arc<[(Memory, u64)]>>,
    /// The inner and the outer batch axis, if there are two. `operand` then repeats its first entry as often as there are entries.
    pub axes: Option<[Axis; 2]>,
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
        Self { device, operand, places: None, axes: None, coding: None }
    }

    /// With its whole batch repeated along `outer`.
    pub(super) fn along(self, outer: Axis) -> Self {
        let shape = self.operand.shape;
        let axes = (outer.len > 1 && !shape.is_empty()).then_some([shape.batch, outer]);
        let shape = if outer.len > 1 { shape.repeated(shape.count() * outer.len, 0) } else { shape };
        Self { operand: Operand { shape, ..self.operand }, axes, ..self }
    }

    /// Whether its entries are one stride apart.
    pub fn is_strided(&self) -> bool {
        self.places.is_none() && self.axes.is_none()
    }

    pub fn check_one_axis(&self, name: &str) -> Result<()> {
        require!(self.axes.is_none(), "{name} has two batch axes, but can have only one here");
        Ok(())
    }

    pub fn transposed(self) -> Self {
        let coding = self.coding.map(|coding| Coding { is_transposed: !coding.is_transposed, ..coding });
        Self { operand: self.operand.transposed(), coding, ..self }
    }

    /// As the input of a batch of `count`. A block format has no layout to repeat it with, so a single one repeats by itself.
    pub fn serving(&self, count: u64) -> Cow<'_, Self> {
        let repeats = self.coding.is_some() && self.operand.shape.count() == 1 && count != 1;
        if repeats { Cow::Owned(self.repeated(count)) } else { Cow::Borrowed(self) }
    }

    /// Its one entry, `count` times.
    pub fn repeated(&self, count: u64) -> Self {
        let repeat = |part: &Operand| part.reshaped(part.shape.repeated(count, 0));
        let coding = self.coding.as_ref().map(|coding| Coding { coded: Arc::new(coding.coded.map(repeat)), ..*coding });
        Self { operand: repeat(&self.operand), coding, ..self.clone() }
    }

    /// A batch of entries like this one, at these places.
    pub fn listing(&self, places: Arc<[(Memory, u64)]>) -> Self {
        let shape = self.operand.shape.repeated(places.len() as u64, 0);
        Self { places: Some(places), ..Self::new(self.device, self.operand.reshaped(shape)) }
    }

    /// Where the run of entries ends that are one stride apart from this one on, unless they are listed.
    pub fn run_end(&self, entry: u64) -> u64 {
        self.axes.map_or(self.operand.shape.count(), |[inner, _]| (entry + 1).next_multiple_of(inner.len))
    }

    /// Entries of one run.
    pub fn run(&self, entries: Range<u64>) -> Operand {
        let Some([inner, outer]) = self.axes else { return self.operand.entries(entries) };
        let (shape, first) = (self.operand.shape, entries.start % inner.len);
        let start = shape.start.wrapping_add_signed((entries.start / inner.len) as i64 * outer.stride);
        self.operand
            .reshaped(Shape { start, batch: inner, ..shape })
            .entries(first..first + entries.end - entries.start)
    }

    pub fn entry(&self, index: u64) -> Operand {
        let entry = self.run(index..index + 1);
        match self.places.as_ref().map(|places| places[index as usize].clone()) {
            Some((memory, start)) => Operand { memory, shape: Shape { start, ..entry.shape }, ..entry },
            None => entry,
        }
    }
}
