//! The vector work of a solver's step, with the scalar work that it waits for.
//!
//! A launch that only adds up a dot and divides would take as long as one that passes over a small system's vectors.
//! So every workgroup of an update first does that work for itself, on its own copy of the scalars.

use std::ops::Range;

use super::arithmetic::{CODES, Instruction};
use super::{Family, if_compute_type};
use crate::base::element::ElementType;
use crate::op::GROUP;
#[cfg(test)]
use crate::op::audit::{Audit, ReadWords, Work, all};
use crate::op::capabilities::Capabilities;
use crate::op::cost::{Cost, Grid, STEP_COST};
use crate::op::description::{Description, constants};
use crate::op::memory::{Memory, Operand};
use crate::op::parameters::Access::{Read, Write};
use crate::op::parameters::{Item, Parameters};

/// The scalars that an update sees. Cell 0 is zero, and cell 1 is one.
pub(crate) const BANK: u32 = 64;

/// An instruction travels with the launch, as one word with this many bits for each cell.
const CELL_BITS: u32 = 7;
pub(crate) const LONGEST_PRELUDE: usize = 32;

/// The elements of each vector that an invocation loads together. In WGSL, whose kernel has the registers, it is twice this.
pub(crate) const UPDATE_DEPTH: u64 = 2;

/// What is done to a bank before its cells are used.
#[derive(Clone, Debug, Default)]
pub(crate) struct Prelude {
    /// Cells that become the sum of some elements of the scalars.
    pub sums: [Option<(u32, Range<u64>)>; 2],
    pub program: Vec<Instruction>,
}

/// `x += 2^exponent of_x v`, `y = of_y y + of_u u + of_v v`, and then each workgroup's share of `yᴴy` and `wᴴy`.
/// Factors are cells, and a zero one lets nothing of its term through. All but x are dense, and in buffers of their own.
#[derive(Clone, Debug)]
pub(crate) struct Vectors {
    pub y: Operand,
    pub x: Option<Operand>,
    pub u: Option<Operand>,
    /// If this is absent, x moves along y's old contents, and `of_v` is zero.
    pub v: Option<Operand>,
    pub w: Option<Operand>,
    pub of_x: u32,
    pub of_y: u32,
    pub of_u: u32,
    pub of_v: u32,
    pub exponent: i32,
}

impl Vectors {
    /// Changes nothing.
    pub fn on(y: Operand) -> Self {
        Self { y, x: None, u: None, v: None, w: None, of_x: 0, of_y: 1, of_u: 0, of_v: 0, exponent: 0 }
    }

    pub fn operands(&self) -> impl Iterator<Item = &Operand> {
        [&self.x, &self.u, &self.v, &self.w].into_iter().flatten().chain([&self.y])
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Update {
    pub ty: ElementType,
    /// The banks and all shares of dots.
    pub scalars: Memory,
    /// Where the bank is read, and where it is left. Only a lone workgroup may leave it where it was.
    pub from: u64,
    pub to: Option<u64>,
    pub prelude: Prelude,
    pub vectors: Option<Vectors>,
    /// Where the shares of the two dots start, if they are wanted.
    pub shares: Option<[u64; 2]>,
    pub groups: u64,
}

impl Update {
    pub fn len(&self) -> u64 {
        self.vectors.as_ref().map_or(0, |it| it.y.shape.rows.len)
    }

    fn words(&self, first: usize) -> [u8; 16] {
        let packed = |&[code, to, a, b, c]: &Instruction| {
            [to, a, b, c].iter().rfold(0, |word, cell| word << CELL_BITS | cell) << 4 | code
        };
        bytemuck::cast(std::array::from_fn::<u32, 4, _>(|i| self.prelude.program.get(first + i).map_or(0, packed)))
    }

    fn summed(&self) -> u64 {
        self.prelude.sums.iter().flatten().map(|(_, shares)| shares.end - shares.start).sum()
    }
}

impl Family for Update {
    type Form = ElementType;

    fn forms(input: ElementType, _: &Capabilities) -> Vec<Self::Form> {
        if_compute_type(input)
    }

    fn describe(&ty: &ElementType) -> Description {
        let description = Description::new("update", ty)
            .after(&["lib/field", "lib/instruction"])
            .naming(CODES)
            .naming(constants![BANK, CELL_BITS, UPDATE_DEPTH])
            .sharing((2 * GROUP + u64::from(BANK)) * ty.size());
        Description { resident: if ty.is_complex() { 1 } else { 4 }, ..description }
    }

    fn parameters(_: &ElementType, p: &mut Parameters<Self>) {
        p.matrix("y", Write, Item::Number, |op| op.vectors.as_ref().map(|it| &it.y)).called("a solver's vector");
        p.matrix("x", Write, Item::Number, |op| op.vectors.as_ref().and_then(|it| it.x.as_ref()));
        p.matrix("u", Read, Item::Number, |op| op.vectors.as_ref().and_then(|it| it.u.as_ref()));
        p.matrix("v", Read, Item::Number, |op| op.vectors.as_ref().and_then(|it| it.v.as_ref()));
        p.matrix("w", Read, Item::Number, |op| op.vectors.as_ref().and_then(|it| it.w.as_ref()));
        (0..LONGEST_PRELUDE).step_by(4).for_each(|first| p.pattern("program", |op| op.words(first)));
        p.array("scalars", Write, Item::Number, |op| &op.scalars).called("the scalars");
        p.size("instructions", |op| op.prelude.program.len() as u64);
        p.size("old_bank", |op| op.from);
        p.size("new_bank", |op| op.to.unwrap_or(0));
        p.flag("leaves_bank", |op| op.to.is_some());
        for (i, [cell, first, end]) in
            [["cell_0", "first_0", "end_0"], ["cell_1", "first_1", "end_1"]].into_iter().enumerate()
        {
            // An absent sum is an empty one, into the cell that is zero.
            let sum = |op: &Self| op.prelude.sums[i].clone().unwrap_or_default();
            p.size(cell, |op| sum(op).0.into());
            p.size(first, |op| sum(op).1.start);
            p.size(end, |op| sum(op).1.end);
        }
        let factors = |op: &Self| op.vectors.as_ref().map_or([0; 4], |it| [it.of_x, it.of_y, it.of_u, it.of_v]);
        for (i, name) in ["of_x", "of_y", "of_u", "of_v"].into_iter().enumerate() {
            p.size(name, |op| factors(op)[i].into());
        }
        p.exponent("exponent", |op| op.vectors.as_ref().map_or(0, |it| it.exponent));
        p.flag("has_dots", |op| op.shares.is_some());
        p.size("squares", |op| op.shares.unwrap_or_default()[0]);
        p.size("dots", |op| op.shares.unwrap_or_default()[1]);
        p.size("count", Self::len).called("the length");
        p.size("groups", |op| op.groups);
    }

    fn form(&self) -> ElementType {
        self.ty
    }

    fn grid(&self) -> Grid {
        let each: u64 = self.vectors.iter().flat_map(Vectors::operands).map(|it| 2 * it.traffic()).sum();
        let cost = self.len().div_ceil(self.groups) * each + self.summed() * self.ty.size() + STEP_COST;
        Grid { groups: self.groups, cost: Cost::of(cost) }
    }
}

#[cfg(test)]
impl Audit for Update {
    const LOOPS: &[(&str, usize)] = &[("update", 3)];

    fn trips(&self, _: ReadWords) -> u64 {
        self.len().div_ceil(self.groups * GROUP * UPDATE_DEPTH) + self.summed() / GROUP + LONGEST_PRELUDE as u64
    }

    fn work(&self) -> Work {
        Work::Bytes(all([2 * self.len() + self.groups * (self.summed() + u64::from(BANK)), self.ty.size()]))
    }
}
