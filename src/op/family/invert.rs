//! The dense inverse of a small sparse matrix.

use super::words::{numeric_kernel, on_numbers, on_words};
use crate::base::element::ElementType;
use crate::op::GROUP;
#[cfg(test)]
use crate::op::audit::{Audit, ReadWords, Work};
use crate::op::cost::{Cost, Grid, STEP_COST};
use crate::op::description::{Description, constants};

/// An invocation takes each column of the matrix, and each of its inverse.
pub(crate) const LARGEST_INVERSE: u64 = GROUP / 2;

on_numbers! {
    /// `inverse = (A + shift I)⁻¹`, row-major, by Gauss-Jordan elimination with partial pivoting in one workgroup.
    struct Invert {
        offsets: Read,
        columns: Read,
        values: Numbers,
        /// Twice the size of the inverse.
        work: Results,
        inverse: Results,
        shift: Factor,
        n: Size,
    }
}

impl Invert {
    fn kernel(ty: ElementType) -> Description {
        numeric_kernel("invert", ty).naming(constants![LARGEST_INVERSE]).sharing((LARGEST_INVERSE + 1) * ty.size())
    }

    fn launch(&self) -> Grid {
        Grid { groups: 1, cost: Cost::of(self.n * self.n * STEP_COST) }
    }
}

#[cfg(test)]
impl Audit for Invert {
    const LOOPS: &[(&str, usize)] = &[("invert", 5)];

    fn trips(&self, _: ReadWords) -> u64 {
        self.n * (2 * self.n + 16)
    }

    fn work(&self) -> Work {
        Work::Chain(self.n * self.n)
    }
}
