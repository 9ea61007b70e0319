//! How strongly each entry of a matrix couples two unknowns.

use super::words::{numeric_kernel, on_numbers, on_words};
use crate::base::element::ElementType;
#[cfg(test)]
use crate::op::audit::{Audit, Work};
use crate::op::cost::{Grid, LINE_BYTES};
use crate::op::description::Description;

on_numbers! {
    /// The *weight* of each entry of `M = D⁻¹ A`, in f32. That is `|M[i,j]|²`, or given D, the greater of `|A[i,j]|²` and
    /// `|A[j,i]|²` over `|D[i] D[j]|`.
    struct Weigh {
        offsets: Read,
        columns: Read,
        values: Numbers,
        diagonal: Given,
        weights: Write,
        rows: Size,
        entries: Size,
        /// Given D, weighs the entries of `A - Aᴴ` instead.
        of_skew: Flag,
    }
}

impl Weigh {
    fn kernel(ty: ElementType) -> Description {
        numeric_kernel("weigh", ty)
    }

    fn launch(&self) -> Grid {
        Grid::flat(self.entries, 6 * LINE_BYTES)
    }
}

#[cfg(test)]
impl Audit for Weigh {
    fn work(&self) -> Work {
        Work::Bytes((self.entries * (128 + self.ty.size())) as f64)
    }
}
