//! A product's inputs as plain slices of the type that it sums in.

use std::ops::Range;

use crate::backend::cpu::coded::Decoder;
use crate::backend::cpu::epilogue::Finisher;
use crate::backend::cpu::mapped::Mapped;
use crate::backend::cpu::number::{Number, room_for};
use crate::backend::cpu::tiles::len;

/// Some rows of A, or some columns of B, over some steps of k. It is made of contiguous lines.
#[derive(Clone, Copy)]
pub(super) struct Panel<'a, S> {
    pub values: &'a [S],
    /// The distance between lines.
    pub pitch: usize,
    /// Its rows of A, or its columns of B.
    pub outer: usize,
    pub depth: usize,
    /// Whether a line runs along k.
    pub along_k: bool,
}

impl<'a, S: Number> Panel<'a, S> {
    /// Between neighbours along the outer axis, and along k.
    #[inline(always)]
    pub fn strides(&self) -> [usize; 2] {
        if self.along_k { [self.pitch, 1] } else { [1, self.pitch] }
    }

    /// The count of lines, and the length of each.
    #[inline(always)]
    fn sides(&self) -> [usize; 2] {
        if self.along_k { [self.outer, self.depth] } else { [self.depth, self.outer] }
    }

    #[inline(always)]
    pub fn at(&self, outer: usize, step: usize) -> S {
        self.values[outer * self.strides()[0] + step * self.strides()[1]]
    }

    #[inline(always)]
    pub fn line(&self, number: usize) -> &'a [S] {
        &self.values[number * self.pitch..][..self.sides()[1]]
    }

    /// The same values with lines along the axis that is asked for, in `room` unless they lie so already.
    pub fn lying(self, along_k: bool, room: &'a mut Vec<S>) -> Self {
        // The first cache holds this many lines at once, even if they are a power of two apart.
        const TOGETHER: usize = 8;
        if self.along_k == along_k {
            return self;
        }
        let [count, len] = self.sides();
        // Lines a power of two apart would evict each other.
        let pitch = count + if count > TOGETHER { 64 / size_of::<S>() } else { 0 };
        let (values, whole) = (room_for(room, len * pitch), count - count % TOGETHER);
        for first in (0..whole).step_by(TOGETHER) {
            let lines: [_; TOGETHER] = std::array::from_fn(|i| self.line(first + i));
            for (at, out) in (0..len).zip(values.chunks_exact_mut(pitch)) {
                out[first..first + TOGETHER].copy_from_slice(&lines.map(|line| line[at]));
            }
        }
        for number in whole..count {
            values.chunks_exact_mut(pitch).zip(self.line(number)).for_each(|(out, &value)| out[number] = value);
        }
        Self { values, pitch, along_k, ..self }
    }
}

/// A, or the transpose of B, so that its columns are the steps of k.
pub(super) enum Input<'a> {
    Dense {
        /// Transposed again, unless its lines run along k.
        lines: Mapped<'a>,
        along_k: bool,
        /// Whether it lies clear of all that the product writes.
        is_apart: bool,
    },
    Coded(Box<Decoder<'a>>),
}

/// A task's buffers for one input.
pub(super) struct Room<S> {
    values: Vec<S>,
    scales: Vec<f64>,
}

impl<S> Room<S> {
    pub fn new() -> Self {
        Self { values: Vec::new(), scales: Vec::new() }
    }
}

impl<'a> Input<'a> {
    pub fn dense(matrix: Mapped<'a>, finisher: &Finisher) -> Self {
        let (along_k, is_apart) = (!matrix.shape.is_column_major(), !finisher.writes_among(&matrix));
        Self::Dense { lines: if along_k { matrix } else { matrix.transposed() }, along_k, is_apart }
    }

    pub fn along_k(&self) -> bool {
        !matches!(self, Self::Dense { along_k: false, .. })
    }

    /// What its panels leave out.
    pub fn tensor_scale(&self, entry: u64) -> f64 {
        if let Self::Coded(decoder) = self { decoder.tensor_scale(entry) } else { 1.0 }
    }

    /// Nothing, if it has scales that are too far from 1 for `S`.
    pub fn panel<'r, S: Number>(
        &'r self,
        entry: u64,
        outer: Range<u64>,
        steps: Range<u64>,
        room: &'r mut Room<S>,
    ) -> Option<Panel<'r, S>> {
        let along_k = self.along_k();
        let panel = Panel { values: &[], pitch: 0, outer: len(&outer), depth: len(&steps), along_k };
        let (numbers, along) = if along_k { (outer, steps) } else { (steps, outer) };
        if let Self::Dense { lines, is_apart: true, .. } = self
            // SAFETY: it is apart from all that is written.
            && let Some(values) = unsafe { lines.block(entry, numbers.clone(), along.clone()) }
        {
            return Some(Panel { values, pitch: lines.shape.rows.stride as usize, ..panel });
        }
        let (values, pitch) = (room_for(&mut room.values, panel.outer * panel.depth), len(&along));
        for (number, out) in numbers.zip(values.chunks_exact_mut(pitch)) {
            match self {
                Self::Dense { lines, .. } => lines.line(entry, number, along.clone()).read(out),
                Self::Coded(decoder) => {
                    let is_moderate = decoder.read(entry, number, along.clone(), out, &mut room.scales);
                    if !is_moderate && size_of::<S>() < size_of::<f64>() {
                        return None;
                    }
                }
            }
        }
        Some(Panel { values, pitch, ..panel })
    }
}
