//! The step of Jacobi that smooths a prolongator.

use super::words::{numeric_kernel, on_numbers, on_words};
use crate::base::element::ElementType;
#[cfg(test)]
use crate::op::audit::{Audit, ReadWords, Work};
use crate::op::cost::Grid;
use crate::op::description::Description;

on_numbers! {
    /// `out = I - damping F`. F has the entries of `values` that are kept, and its diagonal makes up for the others, so
    /// that it does to the `guide` what they all do.
    struct Damp {
        offsets: Read,
        columns: Read,
        /// As [`Select`](super::Select) leaves them.
        kept: Read,
        values: Numbers,
        guide: Numbers,
        out: Results,
        damping: Factor,
        rows: Size,
        longest: Size,
    }
}

impl Damp {
    fn kernel(ty: ElementType) -> Description {
        numeric_kernel("damp", ty)
    }

    fn launch(&self) -> Grid {
        Grid::by_rows(self.rows, self.longest)
    }
}

#[cfg(test)]
impl Audit for Damp {
    const LOOPS: &[(&str, usize)] = &[("damp", 1)];

    fn trips(&self, _: ReadWords) -> u64 {
        self.longest
    }

    fn work(&self) -> Work {
        Work::Bytes(32.0 * self.rows as f64)
    }
}
