//! Multigrid on each rank, with the corrections that carry errors across ranks.

use wavelin::{Amg, Csr, Operator, Queue, Result, VecView, VecViewMut};

use crate::grid::Grid;
use crate::ranks::{Slab, add_up};

/// A rank's own multigrid takes the other slabs to be zero, so it misses the error along its slab's edges. Smoothing
/// with all of A removes the rough part of that error, and a coarse grid over the whole cube removes the smooth part.
/// The coarse grid's spacing is the same for any number of ranks, and so, nearly, is the number of steps.
pub struct TwoLevel<'a> {
    a: &'a Slab,
    local: Amg<f64>,
    interpolation: Csr<f64>,
    /// Every rank has all of it, which costs less than a rank's own multigrid up to some dozens of ranks.
    coarse: Amg<f64>,
}

#[derive(Clone, Copy)]
enum Correction {
    Coarse,
    /// Removes the error whose eigenvalue is near this one. Those of A lie between 0 and 12.
    Smooth(f64),
    Local,
}

/// Each corrects the residual that those before it leave. The list reads the same backwards, which makes the whole
/// symmetric, and neither a coarse correction nor the pair of smoothings enlarges any error, which makes it positive
/// definite. CG needs both.
const CORRECTIONS: [Correction; 7] = {
    use Correction::*;
    [Coarse, Smooth(10.5), Smooth(3.5), Local, Smooth(3.5), Smooth(10.5), Coarse]
};

impl<'a> TwoLevel<'a> {
    pub fn new(q: &Queue, grid: &Grid, a: &'a Slab, local: Amg<f64>) -> Result<Self> {
        let coarse = Amg::new(q, &grid.coarse_matrix(q)?).wait()?;
        Ok(Self { a, local, interpolation: grid.interpolation(q)?, coarse })
    }

    /// `x += P (Pᵀ A P)⁻¹ Pᵀ r`, with one cycle in place of the inverse.
    fn correct_coarsely(&self, q: &Queue, r: VecView<f64>, x: VecViewMut<f64>) -> Result<()> {
        let (p, len) = (&self.interpolation, self.interpolation.ncols());
        let (mut restricted, mut solution) = (q.zeros(len)?, q.zeros(len)?);
        p.t().multiply(q, 1.0, r, 0.0, &mut restricted)?;
        add_up(q, (&mut restricted).into())?;
        self.coarse.apply(q, (&restricted).into(), (&mut solution).into())?;
        q.spmv(1.0, p, &solution, 1.0, x)
    }
}

impl Operator<f64> for TwoLevel<'_> {
    fn shape(&self) -> (u64, u64) {
        self.a.shape()
    }

    fn apply(&self, q: &Queue, b: VecView<f64>, mut x: VecViewMut<f64>) -> Result<()> {
        let mut r = q.zeros(b.len())?;
        q.fill(&mut x, 0.0)?;
        for (done, correction) in CORRECTIONS.into_iter().enumerate() {
            if done > 0 {
                self.a.apply(q, x.as_view(), (&mut r).into())?;
            }
            q.axpby(1.0, b, -1.0, &mut r)?;
            match correction {
                Correction::Coarse => self.correct_coarsely(q, (&r).into(), x.reborrow())?,
                Correction::Smooth(eigenvalue) => q.axpby(1.0 / eigenvalue, &r, 1.0, &mut x)?,
                Correction::Local => {
                    let mut change = q.zeros(b.len())?;
                    self.local.apply(q, (&r).into(), (&mut change).into())?;
                    q.axpby(1.0, &change, 1.0, &mut x)?;
                }
            }
        }
        Ok(())
    }
}
