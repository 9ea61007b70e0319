//! A sparse matrix times dense vectors.

use super::{Family, if_compute_type};
use crate::base::element::ElementType;
use crate::op::GROUP;
#[cfg(test)]
use crate::op::audit::{Audit, ReadWords, Work};
use crate::op::capabilities::Capabilities;
use crate::op::cost::Grid;
use crate::op::description::{Description, Setting, constants};
use crate::op::memory::{Factor, Memory, Operand};
use crate::op::parameters::Access::{Read, Write};
use crate::op::parameters::{Item, Parameters};
use crate::op::pattern::{Fold, NONE, TILE_ENTRIES, TILES};

/// In HIP, a tile's products pass through shared memory in halves, since that memory bounds the workgroups that run at
/// once. In WGSL registers bound them first, so a tile passes whole while the next one loads.
const HALF: u64 = TILE_ENTRIES / 2;

/// A long row among short ones has a small team, and would hold up its tile. So where rows are uneven, each block of
/// this many products is summed beforehand, and a row takes whole blocks where it can.
const BLOCK: u64 = 8;

/// One pass of `y = alpha A x + beta y`. A zero factor lets nothing of its term through.
#[derive(Clone, Debug)]
pub(crate) struct Spmm {
    pub fold: Fold,
    /// They start their buffer. All ones, if absent. The factors are then 1 and 0, and a row of one entry moves a value as it is.
    pub values: Option<Operand>,
    /// Where among the values each entry's is, unless they are in order.
    pub sources: Option<Memory>,
    /// Whether some rows may be far longer than their neighbours.
    pub is_uneven: bool,
    pub alpha: Factor,
    pub beta: Factor,
    pub x: Operand,
    pub y: Operand,
    /// Only for one column, and a pattern with no long row.
    pub dot: Option<FusedDot>,
}

impl Spmm {
    /// Whether shared memory has room for a tile's products. Only such a product takes tiles in runs.
    pub fn can_stage(ty: ElementType) -> bool {
        ty.size() <= 8
    }
}

/// Each run's share of `withᴴ y`, which goes into the carries from element `first` on.
#[derive(Clone, Debug)]
pub(crate) struct FusedDot {
    pub with: Operand,
    pub first: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SpmmKernel {
    ty: ElementType,
    /// A tile's products go through shared memory, so that neighbours load neighbouring entries whatever the rows are.
    /// Neighbouring columns keep loads together without that.
    staged: bool,
    uneven: bool,
    picks: bool,
}

impl SpmmKernel {
    fn new(ty: ElementType, is_single: bool, is_uneven: bool, picks: bool) -> Self {
        let staged = is_single && Spmm::can_stage(ty);
        Self { ty, staged, uneven: staged && is_uneven, picks }
    }
}

impl Family for Spmm {
    type Form = SpmmKernel;

    fn forms(input: ElementType, _: &Capabilities) -> Vec<Self::Form> {
        let form = |ty, i| SpmmKernel::new(ty, i < 2, i == 1, i == 1);
        if_compute_type(input).into_iter().flat_map(|ty| [0, 1, 2].map(|i| form(ty, i))).collect()
    }

    fn describe(&SpmmKernel { ty, staged, uneven, picks }: &SpmmKernel) -> Description {
        let description = Description::new("spmm", ty)
            .after(&["lib/field", "lib/tiles"])
            .with("staged", Setting::Flag(staged))
            .with("uneven", Setting::Flag(uneven))
            .with("picks", Setting::Flag(picks))
            .naming(constants![NONE, HALF, BLOCK])
            .naming(TILES)
            .sharing((GROUP + if staged { HALF + HALF / BLOCK } else { 0 }) * ty.size());
        // More would leave too little of the cache for x.
        let resident = if uneven { 5 } else { 6 };
        Description { resident: if staged && !ty.is_complex() { resident } else { 1 }, ..description }
    }

    fn parameters(form: &SpmmKernel, p: &mut Parameters<Self>) {
        p.matrix("y", Write, Item::Number, |op| &op.y);
        p.matrix("x", Read, Item::Number, |op| &op.x);
        p.matrix("values", Read, Item::Number, |op| &op.values).called("the matrix");
        p.factor("alpha", |op| &op.alpha);
        p.factor("beta", |op| &op.beta);
        p.side("dotted", |op| op.dot.as_ref().map(|dot| &dot.with));
        if form.picks {
            p.optional("sources", |op| op.sources.as_ref()).called("the matrix");
        }
        p.of(|op| &op.fold).tiles();
        p.flag("is_plain", |op| [&op.alpha, &op.beta].map(Factor::on_host) == [Some(1.0.into()), Some(0.0.into())]);
        p.size("first_dot", |op| op.dot.as_ref().map_or(0, |dot| dot.first));
    }

    fn form(&self) -> SpmmKernel {
        // Staging loads some entry even for an empty tile.
        let is_single = self.fold.panel == 1 && self.values.is_some() && self.fold.rows.entries > 0;
        SpmmKernel::new(self.y.ty, is_single, self.is_uneven, self.sources.is_some())
    }

    fn grid(&self) -> Grid {
        self.fold.grid()
    }
}

#[cfg(test)]
impl Audit for Spmm {
    const LOOPS: &[(&str, usize)] = &[("spmm", 2), ("staged", 5), ("tiles", 3)];

    fn trips(&self, _: ReadWords) -> u64 {
        self.fold.trips()
    }

    fn work(&self) -> Work {
        self.fold.work()
    }
}
