//! Restarted GMRES, preconditioned from the right so that it minimises the true residual.
//!
//! Step j is one product, one preconditioning and four passes over j + 1 vectors: classical Gram-Schmidt
//! twice, which is as stable as the modified form and needs three global sums in place of j + 2.
//!
//! The flexible form keeps each preconditioned vector, and builds x from those. Its preconditioner may then be any map.

use super::program::{Cell, ONE, Program, ZERO};
use super::scalars::{EPSILON, FREE, OF_R, OF_X, RUNNING, SQUARE, STEPS, TEMPORARY, cells};
use super::space::{Method, Space, judge, require_usable};
use super::system::System;
use crate::base::element::Field;
use crate::base::error::Result;
use crate::base::layout::{MatLayout, VecLayout};
use crate::gemm::Gemm;
use crate::op::Operand;
use crate::operand::buffer::Buffer;
use crate::operand::view::VecView;
use crate::runtime::algorithm::Algorithm;

/// Keeps each program within one launch, and all of them within some tens of megabytes.
pub(super) const MAX_RESTART: u64 = 1000;

/// Columns of the back substitution in one program.
const COLUMNS_AT_ONCE: usize = 16;

cells! {
    FREE,
    /// Eps times the sum of this cycle's pivots. One below that is rounding, and dividing by it would blow x up.
    NEGLIGIBLE,
    LISTS,
}

/// Where the small least-squares problem of a cycle of this length is.
#[derive(Clone, Copy)]
pub(super) struct Cells(pub Cell);

impl Cells {
    fn list(self, which: Cell, i: Cell) -> Cell {
        LISTS + which * (self.0 + 1) + i
    }

    /// The rotated right-hand side, and the solution.
    fn g(self, i: Cell) -> Cell {
        self.list(0, i)
    }

    fn y(self, i: Cell) -> Cell {
        self.list(1, i)
    }

    /// The cosine of a rotation, its conjugate, and the sine, which is real.
    fn rotation(self, i: Cell) -> [Cell; 3] {
        [2, 3, 4].map(|which| self.list(which, i))
    }

    /// Whether step i took effect.
    fn taken(self, i: Cell) -> Cell {
        self.list(5, i)
    }

    /// What the second orthogonalisation took away.
    fn correction(self, i: Cell) -> Cell {
        self.list(6, i)
    }

    /// The upper triangle, column by column.
    fn h(self, i: Cell, j: Cell) -> Cell {
        self.list(7, j * (j + 1) / 2 + i)
    }

    /// Room for a vector for each step.
    fn columns<S: Field>(self, system: &System<S>) -> Result<Buffer<S>> {
        system.vector_of(system.matrix.shape().0.saturating_mul(self.0.into()))
    }

    pub fn count(self) -> Cell {
        self.h(0, self.0)
    }

    /// Rotates column j into the triangle. `SQUARE` comes as that of the entry below the diagonal.
    fn absorb(self, p: &mut Program, j: Cell) -> &mut Program {
        let ([cosine, conjugate, sine], pivot) = (self.rotation(j), self.h(j, j));
        p.set(OF_R, ZERO).when(RUNNING, |p| {
            (0..=j).for_each(|i| _ = p.add(self.h(i, j), self.correction(i)));
            for i in 0..j {
                let ([cosine, conjugate, sine], upper, lower) = (self.rotation(i), self.h(i, j), self.h(i + 1, j));
                p.negated_product(TEMPORARY, sine, upper)
                    .multiply(upper, conjugate, upper)
                    .add_product(upper, sine, lower);
                p.multiply(lower, cosine, lower).add(lower, TEMPORARY);
            }
            p.root(OF_X, SQUARE).set(cosine, pivot).conjugate(conjugate, pivot).add_product(SQUARE, cosine, conjugate);
            require_usable(p.root(pivot, SQUARE), pivot).is_at_most(TEMPORARY, pivot, NEGLIGIBLE);
            p.when(TEMPORARY, |p| p.set(RUNNING, ZERO)).add_product(NEGLIGIBLE, pivot, EPSILON)
        });
        p.when(RUNNING, |p| {
            p.divide(cosine, cosine, pivot).conjugate(conjugate, cosine).divide(sine, OF_X, pivot);
            p.negated_product(self.g(j + 1), sine, self.g(j)).multiply(self.g(j), conjugate, self.g(j));
            judge(p.multiply(SQUARE, self.g(j + 1), self.g(j + 1)).set(self.taken(j), ONE).add(STEPS, ONE), j)
        });
        p.when(RUNNING, |p| p.divide(OF_R, ONE, OF_X))
    }

    /// Solves for `y[j]`, which is zero if its step was not taken.
    fn substitute(self, p: &mut Program, j: Cell) -> &mut Program {
        p.set(self.y(j), ZERO).when(self.taken(j), |p| {
            p.divide(self.y(j), self.g(j), self.h(j, j)).set(self.taken(j), ZERO).set(OF_X, ONE);
            (0..j).fold(p, |p, i| p.subtract_product(self.g(i), self.h(i, j), self.y(j)))
        })
    }
}

/// What a combination of columns is for.
enum Part {
    /// It is taken from `w`.
    Overlap,
    /// It replaces `w`.
    Solution,
}

pub(super) struct Gmres<S> {
    cells: Cells,
    /// The steps enqueued in this cycle.
    filled: Cell,
    /// Column-major. A column after the last step taken is zero.
    basis: Buffer<S>,
    /// The flexible form's preconditioned basis, of which the same holds.
    directions: Option<Buffer<S>>,
    /// The next column, before it is divided by its length.
    w: Buffer<S>,
    z: Buffer<S>,
    /// The product kernel that streams a tall matrix, and needs no known-answer test to wait for.
    plain: Option<Algorithm>,
    begin: Operand,
    /// Made as they are first needed.
    absorb: Vec<Operand>,
    substitute: Vec<Operand>,
}

impl<S: Field> Gmres<S> {
    pub fn new(system: &System<S>, cells: Cells) -> Result<Self> {
        let (q, plain) = (&system.queue, system.queue.backend().capabilities().baseline(S::TYPE));
        let begin = Program::upload(q, |p| {
            p.root(cells.g(0), SQUARE)
                .set(NEGLIGIBLE, ZERO)
                .set(OF_R, ZERO)
                .when(RUNNING, |p| p.divide(OF_R, ONE, cells.g(0)))
        })?;
        Ok(Self {
            cells,
            filled: 0,
            basis: cells.columns(system)?,
            directions: None,
            w: system.vector()?,
            z: system.vector()?,
            plain: plain.map(|variant| Algorithm {
                variant: variant.name,
                engine: variant.engine,
                summation: variant.summation,
                parts: 1,
                workspace: 0,
            }),
            begin,
            absorb: Vec::new(),
            substitute: Vec::new(),
        })
    }

    pub fn flexible(system: &System<S>, cells: Cells) -> Result<Self> {
        Ok(Self { directions: Some(cells.columns(system)?), ..Self::new(system, cells)? })
    }

    /// Where a basis has the vector of the step that is next.
    fn next_column(&self) -> VecLayout {
        VecLayout::dense(self.w.len()).offset(u64::from(self.filled) * self.w.len())
    }

    /// Starts a step, and gives the vector that it preconditions.
    pub fn open_step(&mut self, space: &Space<S>) -> Result<VecView<'_, S>> {
        let (column, next) = (self.next_column(), if self.filled == 0 { &space.r } else { &self.w });
        space.system.queue.axpby(space.scalars.get(OF_R)?, next, S::ZERO, self.basis.view_mut(column)?)?;
        self.basis.view(column)
    }

    /// Ends a step of the flexible form with a direction from the host.
    pub fn step_along(&mut self, space: &mut Space<S>, direction: &[S]) -> Result<()> {
        space.system.queue.write(&mut self.z, direction)?;
        space.system.multiply((&self.z).into(), &mut self.w)?;
        self.close_step(space)
    }

    /// Ends a step, once `w` is the matrix times its direction. The flexible form has that direction in `z`.
    fn close_step(&mut self, space: &mut Space<S>) -> Result<()> {
        let (cells, j, column, vector) = (self.cells, self.filled, self.next_column(), VecLayout::dense(self.w.len()));
        self.filled += 1;
        for coefficients in [cells.h(0, j), cells.correction(0)] {
            let count = self.filled.into();
            space.scalars.dots(
                coefficients,
                self.basis.view(vector.packed(count))?,
                self.w.view(vector.batched(count, 0))?,
            )?;
            self.combine(space, Part::Overlap, coefficients)?;
        }
        space.scalars.dots(SQUARE, (&self.w).into(), (&self.w).into())?;
        if self.absorb.len() == j as usize {
            self.absorb.push(Program::upload(&space.system.queue, |p| cells.absorb(p, j))?);
        }
        space.scalars.run(&self.absorb[j as usize])?;
        // A step that took no effect may have left NaN, which a zero coefficient would not keep out of x.
        self.directions.as_mut().map_or(Ok(()), |directions| {
            space.system.queue.axpby(space.scalars.get(cells.taken(j))?, &self.z, S::ZERO, directions.view_mut(column)?)
        })
    }

    /// Combines the filled columns.
    fn combine(&mut self, space: &Space<S>, part: Part, coefficients: Cell) -> Result<()> {
        let (n, filled) = (self.w.len(), u64::from(self.filled));
        let (columns, alpha, beta) = match part {
            Part::Overlap => (&self.basis, -1.0, 1.0),
            Part::Solution => (self.directions.as_ref().unwrap_or(&self.basis), 1.0, 0.0),
        };
        let coefficients = space.scalars.cells().view(MatLayout::col_major(filled, 1).offset(coefficients.into()))?;
        let gemm = Gemm::new(columns.view(MatLayout::col_major(n, filled))?, coefficients);
        let gemm = self.plain.iter().fold(gemm, Gemm::algorithm).alpha(S::narrow(alpha)).beta(S::narrow(beta));
        gemm.run(&space.system.queue, self.w.view_mut(MatLayout::col_major(n, 1))?)
    }
}

impl<S: Field> Method<S> for Gmres<S> {
    fn begin(&mut self, space: &mut Space<S>) -> Result<()> {
        self.filled = 0;
        space.scalars.run(&self.begin)
    }

    fn step(&mut self, space: &mut Space<S>, _: u64) -> Result<()> {
        self.open_step(space)?;
        let Space { system, scalars, .. } = space;
        system
            .multiply(system.precondition(scalars, self.basis.view(self.next_column())?, &mut self.z)?, &mut self.w)?;
        self.close_step(space)
    }

    fn repeats(&self) -> bool {
        false
    }

    fn end(&mut self, space: &mut Space<S>) -> Result<()> {
        let (q, cells, needed) = (&space.system.queue, self.cells, (self.filled as usize).div_ceil(COLUMNS_AT_ONCE));
        for first in (self.substitute.len()..needed).map(|i| (i * COLUMNS_AT_ONCE) as Cell) {
            let columns = (first..cells.0.min(first + COLUMNS_AT_ONCE as Cell)).rev();
            // The one with column 0 runs last, and that step was taken if any was.
            let program = Program::upload(q, |p| columns.fold(p.set(OF_X, ZERO), |p, j| cells.substitute(p, j)));
            self.substitute.push(program?);
        }
        self.substitute[..needed].iter().rev().try_for_each(|program| space.scalars.run(program))?;
        self.combine(space, Part::Solution, cells.y(0))?;
        if self.directions.is_some() {
            return space.correct((&self.w).into());
        }
        let direction = space.system.precondition(&mut space.scalars, (&self.w).into(), &mut self.z)?;
        space.correct(direction)
    }
}
