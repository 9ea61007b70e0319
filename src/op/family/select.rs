//! Telling strong couplings from weak ones.

use super::words::{OnWords, kernel, on_words};
#[cfg(test)]
use crate::op::audit::{Audit, ReadWords, Work};
use crate::op::cost::Grid;
use crate::op::description::{Description, constants};

/// The most that any op lets `longest` be. A row with more entries than `longest` counts as empty.
pub(crate) const LONGEST_ROW: u64 = 2048;

/// A row whose strengths add up to more than this cannot be left to a smoother, however weak each of them is.
pub(crate) const COUPLED: f32 = 0.25;

on_words! {
    /// Copies the columns of the diagonal and of the strong entries, and leaves the rest of `kept` as it is.
    ///
    /// An entry's strength is the root of its weight over `block`. It is strong from `threshold` on, or in a
    /// [`COUPLED`] row from half of the greatest strength if that is less.
    struct Select {
        offsets: Read,
        columns: Read,
        weights: Read,
        kept: Write,
        /// The [`key`] of each row with a strong entry off the diagonal, and zero for the others.
        keys: Write,
        rows: Size,
        longest: Size,
        block: Size,
        /// The bits of an f32.
        threshold: Size,
    }
}

/// From 1 to 2³¹, in no pattern, and different for each row.
pub(crate) fn key(row: u32) -> u32 {
    let mix = |x: u32, by: u32| (x ^ x >> 15).wrapping_mul(by) & u32::MAX >> 1;
    mix(mix(mix(row, 0x9e37_79b1), 0x85eb_ca77), 0xc2b2_ae3d) + 1
}

impl OnWords for Select {
    fn kernel() -> Description {
        kernel("select").naming(constants![COUPLED = COUPLED.to_bits()])
    }

    fn launch(&self) -> Grid {
        Grid::by_rows(self.rows, self.longest)
    }
}

#[cfg(test)]
impl Audit for Select {
    const LOOPS: &[(&str, usize)] = &[("select", 2)];

    fn trips(&self, _: ReadWords) -> u64 {
        2 * self.longest
    }

    fn work(&self) -> Work {
        Work::Bytes(32.0 * self.rows as f64)
    }
}
