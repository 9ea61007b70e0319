//! The sizes that a vector spans.

use super::words::{numeric_kernel, on_numbers, on_words};
use crate::base::element::ElementType;
#[cfg(test)]
use crate::op::audit::{Audit, Work};
use crate::op::cost::{Grid, LINE_BYTES};
use crate::op::description::Description;

on_numbers! {
    /// Lowers word `first` of `found` to the top word of the least magnitude, and the next to the complement of the
    /// greatest one's. NaN is the greatest.
    struct Extremes {
        x: Vector,
        found: Atomic,
        first: Size,
        count: Size,
    }
}

impl Extremes {
    fn kernel(ty: ElementType) -> Description {
        numeric_kernel("extremes", ty)
    }

    fn launch(&self) -> Grid {
        Grid::flat(self.count, LINE_BYTES)
    }
}

#[cfg(test)]
impl Audit for Extremes {
    fn work(&self) -> Work {
        Work::Bytes((self.count * self.ty.size()) as f64)
    }
}
