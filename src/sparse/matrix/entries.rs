//! The ops that take a matrix tile by tile: its products and its residuals.

use super::structure::Structure;
use crate::base::element::ElementType;
use crate::base::error::{Result, require};
use crate::op::blocks::{MAX_LEN, panel_width, stretches};
use crate::op::{Factor, Fold, FusedDot, Memory, Op, Operand, Residual, ResidualOf, Spmm};
use crate::operand::argument::Argument;
use crate::operand::scalar::Term;
use crate::runtime::queue::Queue;

/// The most neighbouring columns that one workgroup takes.
const WIDEST_PANEL: u64 = 64;

/// A workgroup that takes a run of tiles loads each while it sums the last. Runs leave a compute unit this many
/// workgroups, so that the units end together.
const GROUPS_PER_UNIT: u64 = 16;

/// A pattern and its values, as [`Spmm`] has them.
pub(super) struct Entries<'a> {
    pub structure: &'a Structure,
    pub values: Option<Operand>,
    pub sources: Option<Memory>,
}

impl Structure {
    /// The tiles that a workgroup takes in a product with single columns.
    pub(super) fn run(&self, queue: &Queue, ty: ElementType) -> u64 {
        let capabilities = queue.backend().capabilities();
        let longest = if Spmm::can_stage(ty) { capabilities.longest_run } else { 1 };
        (self.rows.tiles() / (capabilities.units * GROUPS_PER_UNIT)).clamp(1, longest)
    }

    /// The passes that fold each row into `bytes` for each of `width` columns.
    fn folds(&self, queue: &Queue, [run, panel, width]: [u64; 3], bytes: u64) -> Result<impl Iterator<Item = Fold>> {
        let carries =
            queue.scratch(if self.may_have_long_rows { 2 * self.rows.tiles() * width * bytes } else { bytes })?;
        let fold = Fold { rows: self.rows.clone(), run, panel, width, carries, joins: false };
        let joining = self.may_have_long_rows.then(|| Fold { joins: true, ..fold.clone() });
        Ok([fold].into_iter().chain(joining))
    }

    /// Enqueues a [`Residual`] of every row, on checked vectors.
    pub(super) fn residual(
        &self,
        queue: &Queue,
        values: Operand,
        system: Option<ResidualOf>,
        y: Operand,
    ) -> Result<()> {
        queue.check_owner("the matrix", self.device)?;
        if y.shape.is_empty() {
            return Ok(());
        }
        let op = |fold| {
            Op::Residual(Box::new(Residual { fold, values: values.clone(), system: system.clone(), y: y.clone() }))
        };
        queue.submit(&Vec::from_iter(self.folds(queue, [1; 3], Residual::TOTAL_LEN * y.ty.size())?.map(op)))
    }
}

impl Entries<'_> {
    /// Checks and enqueues `y = alpha A x + beta y`.
    pub fn multiply(&self, queue: &Queue, [alpha, beta]: [Term; 2], x: Argument, y: Argument) -> Result<()> {
        let a = self.structure;
        queue.check_owner("the matrix", a.device)?;
        queue.check_type("the matrix", y.operand.ty)?;
        let factors = [alpha.check(queue, "alpha", [1; 3])?, beta.check(queue, "beta", [1; 3])?];
        let (x, y) = (queue.columns("x", x, a.ncols)?, queue.columns("y", y, a.rows.count)?);
        require!(
            x.shape.cols.len == y.shape.cols.len,
            "x is {} but y is {}; their columns must match",
            x.shape,
            y.shape
        );
        queue.submit(&self.product(queue, factors, &x, &y)?)
    }

    fn op(&self, fold: Fold, [alpha, beta]: [Factor; 2], x: Operand, y: Operand) -> Spmm {
        let is_uneven = self.structure.may_have_long_rows;
        Spmm {
            fold,
            is_uneven,
            values: self.values.clone(),
            sources: self.sources.clone(),
            alpha,
            beta,
            x,
            y,
            dot: None,
        }
    }

    /// The ops of a checked product.
    pub fn product(&self, queue: &Queue, factors: [Factor; 2], x: &Operand, y: &Operand) -> Result<Vec<Op>> {
        let (mut ops, rows, limit) = (Vec::with_capacity(2), &self.structure.rows, queue.info().max_view_bytes);
        if y.shape.is_empty() {
            return Ok(ops);
        }
        let most = (MAX_LEN / rows.count).min(limit.min(MAX_LEN) / (2 * rows.tiles() * y.ty.size()));
        for columns in stretches(0..y.shape.cols.len, panel_width(most, limit, [x, y])) {
            let width = columns.end - columns.start;
            let panel = if x.shape.cols.gap() == 1 { width.next_power_of_two().min(WIDEST_PANEL) } else { 1 };
            let op = |fold| {
                Op::Spmm(self.op(fold, factors.clone(), x.columns(columns.clone()), y.columns(columns.clone())).into())
            };
            let run = if panel == 1 && self.values.is_some() { self.structure.run(queue, y.ty) } else { 1 };
            ops.extend(self.structure.folds(queue, [run, panel, width], y.ty.size())?.map(op));
        }
        Ok(ops)
    }

    /// `y = alpha A x` on checked vectors, with each run's share of a dot left in `shares`. No row may be long.
    pub fn product_with_dot(
        &self,
        queue: &Queue,
        alpha: Factor,
        [x, y]: [Operand; 2],
        shares: Memory,
        dot: FusedDot,
    ) -> Op {
        let (rows, run) = (self.structure.rows.clone(), self.structure.run(queue, y.ty));
        let fold = Fold { rows, run, panel: 1, width: 1, carries: shares, joins: false };
        Op::Spmm(Spmm { dot: Some(dot), ..self.op(fold, [alpha, Factor::ZERO], x, y) }.into())
    }
}
