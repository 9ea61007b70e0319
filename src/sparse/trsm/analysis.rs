//! A triangle's schedule on the device. It depends on no value, so plans and factors share it.

use std::sync::Arc;

use super::passes::Passes;
use super::schedule::{Form, Schedule};
use crate::base::element::ElementType;
use crate::base::error::Result;
use crate::op::{FAN_IN, Link, Node, Op, Operand, Slots, WORD};
use crate::runtime::queue::Queue;
use crate::sparse::matrix::pattern::Triangle;
use crate::sparse::matrix::structure::Structure;

pub(crate) struct Analysis {
    pub slots: Slots,
    pub passes: Passes,
    /// Where in the matrix each slot's weights and diagonal come from.
    pub weight_sources: Operand,
    pub diagonal_sources: Operand,
}

impl Analysis {
    /// The one that is kept with the pattern.
    pub fn shared(queue: &Queue, structure: &Arc<Structure>, form: Form) -> Result<Arc<Self>> {
        structure.derived(form, || Self::new(queue, structure, form))
    }

    pub fn new(queue: &Queue, structure: &Arc<Structure>, form: Form) -> Result<Self> {
        let pattern = structure.pattern(queue)?;
        let (backend, Schedule { places, levels, listed }) = (queue.backend(), Schedule::new(&pattern, form)?);
        let (count, weights) = (places.len() as u64, (places.len() * FAN_IN) as u64);
        let slots =
            Slots { count, needs: backend.allocate(weights * WORD)?, rows: backend.allocate(2 * count * WORD)? };
        let sources = backend.allocate((weights + count) * WORD)?;
        if count > 0 {
            let both = backend.allocate((count + levels.len() as u64) * WORD)?;
            backend.write(&both, 0, bytemuck::cast_slice(&places))?;
            backend.write(&both, count * WORD, bytemuck::cast_slice(&levels))?;
            queue.submit(&[Op::Link(Link {
                slots: slots.clone(),
                sources: sources.clone(),
                rows: structure.rows.clone(),
                upper: form.triangle == Triangle::Upper,
                reads_rows: !form.transposed,
                places: both,
                levels: levels.len() as u64 - 1,
                listed: queue.upload_raw(if listed.is_empty() { &[PADDING] } else { &listed[..] })?,
                listed_count: listed.len() as u64,
            })])?;
        }
        let sources = Operand::vector(sources, ElementType::U32, weights + count);
        let (weight_sources, diagonal_sources) = (sources.rows(0..weights), sources.rows(weights..weights + count));
        Ok(Self { slots, passes: Passes::new(&levels)?, weight_sources, diagonal_sources })
    }

    /// The row of each slot.
    pub fn rows(&self) -> Operand {
        Operand::vector(self.slots.rows.clone(), ElementType::U32, self.slots.count)
    }
}

/// A binding must have room for one element of its array.
const PADDING: Node = Node { number: 0, diagonal: 0, sources: [0; FAN_IN], needs: [0; FAN_IN] };
