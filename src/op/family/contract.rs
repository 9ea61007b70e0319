//! The values of a product of two sparse matrices, whose pattern is known.

use super::words::{numeric_kernel, on_numbers, on_words};
use crate::base::element::ElementType;
#[cfg(test)]
use crate::op::audit::{Audit, ReadWords, Work};
use crate::op::cost::Grid;
use crate::op::description::Description;

on_numbers! {
    /// Adds to each `out[i,j]` the terms `A[i,k] B[k,j]` of some entries of A's row, in their order. One invocation takes
    /// one sum, and searches each row of B for its column. A column that is [`NONE`](crate::op::NONE) is no entry.
    struct Contract {
        /// Those of A, and then those of the product. They share an array to stay within eight bindings.
        offsets: Read,
        a_columns: Read,
        a_values: Numbers,
        b_offsets: Read,
        b_columns: Read,
        b_values: Numbers,
        columns: Read,
        out: Results,
        rows: Size,
        entries: Size,
        /// The entries that are passed over in each row of A, and the most that are taken after them.
        skipped: Size,
        taken: Size,
    }
}

impl Contract {
    fn kernel(ty: ElementType) -> Description {
        numeric_kernel("contract", ty)
    }

    fn launch(&self) -> Grid {
        Grid::by_rows(self.entries, self.taken)
    }
}

#[cfg(test)]
impl Audit for Contract {
    const LOOPS: &[(&str, usize)] = &[("contract", 1)];

    fn trips(&self, _: ReadWords) -> u64 {
        self.taken * u64::from(super::LONGEST_ROW.ilog2() + 3)
    }

    fn work(&self) -> Work {
        Work::Bytes((self.entries * (64 + 2 * self.ty.size())) as f64)
    }
}
