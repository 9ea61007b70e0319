//! Gram-Schmidt on some vectors within each aggregate, `B = Q R`, a column at a time.
//!
//! All arrays are row-major and `width` wide. For each column, this op writes each row's products, a sparse product sums
//! them into a row of each aggregate's R, and this op settles that row.

use super::words::{numeric_kernel, on_numbers, on_words};
use crate::base::element::ElementType;
#[cfg(test)]
use crate::op::audit::{Audit, ReadWords, Work};
use crate::op::cost::{Grid, LINE_BYTES};
use crate::op::description::Description;

on_numbers! {
    /// For a row of `vectors`: normalises the column before `column` and takes it out of the later ones, then writes the
    /// products of `column` with those from itself on, and zeros before them.
    struct Orthogonalise {
        vectors: Results,
        products: Results,
        /// Each aggregate's R.
        factors: Results,
        /// Each row's aggregate.
        owners: Read,
        /// A column is dropped if no more than this share of its squared length is left.
        negligible: Factor,
        count: Size,
        width: Size,
        column: Size,
        /// For an aggregate instead: turns its sums for `column` into that row of R.
        settles: Flag,
    }
}

impl Orthogonalise {
    fn kernel(ty: ElementType) -> Description {
        numeric_kernel("orthogonalise", ty)
    }

    fn launch(&self) -> Grid {
        Grid::flat(self.count, 4 * self.width * LINE_BYTES)
    }
}

#[cfg(test)]
impl Audit for Orthogonalise {
    const LOOPS: &[(&str, usize)] = &[("orthogonalise", 4)];

    fn trips(&self, _: ReadWords) -> u64 {
        2 * self.width
    }

    fn work(&self) -> Work {
        Work::Bytes((self.count * self.width * 3 * self.ty.size()) as f64)
    }
}
