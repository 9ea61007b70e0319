//! Incomplete factorisation.

use std::ops::Range;

use super::{Family, if_compute_type};
use crate::base::element::ElementType;
#[cfg(test)]
use crate::op::audit::{Audit, ReadWords, Work};
use crate::op::capabilities::Capabilities;
use crate::op::cost::{Cost, Grid, STEP_COST};
use crate::op::description::Description;
use crate::op::memory::{Factor, Memory, Operand};
use crate::op::parameters::Access::{Read, Write};
use crate::op::parameters::{Item, Parameters, record};
use crate::op::pattern::{FAULTS, Rows, SOURCES};

record! {
    /// Some rows of one dependency level, which get a team each.
    ///
    /// In round `r`, a row eliminates the `r`th of its entries left of the diagonal.
    struct Stage {
        /// Where its rows start and end in [`Eliminate::order`].
        rows: [u32; 2],
        /// The first round, and the one after the last.
        rounds: [u32; 2],
        team: u32,
        /// Non-zero if the rows have no rounds after these.
        is_last: u32,
    }
}

/// Some stages of an ILU(0) factorisation in place. Zero and negative pivots are entered in the verdict.
#[derive(Clone, Debug)]
pub(crate) struct Eliminate {
    pub rows: Rows,
    pub values: Operand,
    /// The index of each row's diagonal entry, and the rows by level.
    pub diagonal: Memory,
    pub order: Memory,
    pub stages: Memory,
    pub taken: Range<u64>,
    /// More than one share a single stage. One takes the stages in turn, each of which then fits it.
    pub groups: u64,
    /// The most that any workgroup makes in its loops.
    pub trips: u64,
    /// Before its first round, a diagonal entry grows by this times itself, or times 1 if it is zero.
    pub shift: Factor,
    /// Pivots lose their imaginary part, and must be positive.
    pub hermitian: bool,
    pub verdict: Memory,
}

impl Family for Eliminate {
    type Form = ElementType;

    fn forms(input: ElementType, _: &Capabilities) -> Vec<Self::Form> {
        if_compute_type(input)
    }

    fn describe(&ty: &ElementType) -> Description {
        Description::new("eliminate", ty).after(&["lib/field"]).naming(SOURCES).naming(FAULTS).sharing(4)
    }

    fn parameters(_: &ElementType, p: &mut Parameters<Self>) {
        p.matrix("values", Write, Item::Number, |op| &op.values).called("the matrix");
        p.factor("shift", |op| &op.shift);
        p.of(|op| &op.rows).arrays();
        p.array("diagonals", Read, Item::Word, |op| &op.diagonal).called("the plan");
        p.array("order", Read, Item::Word, |op| &op.order).called("the plan");
        p.array("stages", Read, Item::Record(Stage::RECORD), |op| &op.stages).called("the plan");
        p.array("verdict", Write, Item::AtomicWord, |op| &op.verdict);
        p.size("first", |op| op.taken.start).called("the first stage");
        p.size("end", |op| op.taken.end).called("the last stage");
        p.flag("hermitian", |op| op.hermitian);
    }

    fn form(&self) -> ElementType {
        self.values.ty
    }

    fn grid(&self) -> Grid {
        Grid { groups: self.groups, cost: Cost::of(self.trips * STEP_COST) }
    }
}

#[cfg(test)]
impl Audit for Eliminate {
    const LOOPS: &[(&str, usize)] = &[("eliminate", 4)];

    fn trips(&self, words: ReadWords) -> u64 {
        // From the pattern, and not from what the op says of itself.
        let whole = |memory: &Memory| words(memory, 0..memory.bytes() / 4);
        let [offsets, columns, diagonal, order] =
            [&self.rows.offsets, &self.rows.columns, &self.diagonal, &self.order].map(whole);
        let size = size_of::<Stage>() as u64 / 4;
        let stages = words(&self.stages, size * self.taken.start..size * self.taken.end);
        let round = |stage: &Stage, round: u32| {
            let (mut walked, mut searched) = (0, 1);
            for &row in &order[stage.rows[0] as usize..stage.rows[1] as usize] {
                let entry = offsets[row as usize] + round;
                if entry < diagonal[row as usize] {
                    let k = columns[entry as usize] as usize;
                    let (own, other) = (offsets[row as usize + 1] - entry - 1, offsets[k + 1] - diagonal[k] - 1);
                    (walked, searched) = (walked.max(own.min(other)), searched.max(own.max(other)));
                }
            }
            3 + u64::from(walked.div_ceil(stage.team) * (searched.next_power_of_two().ilog2() + 2))
        };
        let stage = |stage: &Stage| 4 + (stage.rounds[0]..stage.rounds[1]).map(|i| round(stage, i)).sum::<u64>();
        bytemuck::cast_slice(&stages).iter().map(stage).sum()
    }

    fn work(&self) -> Work {
        Work::Chains { steps: 4 * (self.taken.end - self.taken.start), chains: self.groups }
    }
}
