//! Scaling a sparse matrix's rows and columns.

use super::words::{numeric_kernel, on_numbers, on_words};
use crate::base::element::ElementType;
#[cfg(test)]
use crate::op::audit::{Audit, Work};
use crate::op::cost::{Grid, LINE_BYTES};
use crate::op::description::Description;

on_numbers! {
    /// `out[i,j] = values[i,j] * above[j] / below[i]`, plus `shift` on the diagonal. A zero below counts as 1.
    struct Rescale {
        offsets: Read,
        columns: Read,
        values: Numbers,
        /// If present, each entry is the conjugate of this one among the values.
        sources: Optional,
        above: Given,
        below: Given,
        out: Results,
        shift: Factor,
        rows: Size,
        entries: Size,
    }
}

impl Rescale {
    fn kernel(ty: ElementType) -> Description {
        numeric_kernel("rescale", ty)
    }

    fn launch(&self) -> Grid {
        Grid::flat(self.entries, 4 * LINE_BYTES)
    }
}

#[cfg(test)]
impl Audit for Rescale {
    fn work(&self) -> Work {
        Work::Bytes((self.entries * (64 + 2 * self.ty.size())) as f64)
    }
}
