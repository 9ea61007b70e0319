//! The sizes of a product, and files that list them.

#[cfg(feature = "cli")]
mod file;
#[cfg(feature = "cli")]
mod header;
#[cfg(feature = "cli")]
mod records;

use std::fmt;

#[cfg(feature = "cli")]
pub use file::ShapesFile;

use crate::tools::suite::sample::Grid;

/// A product as BLAS and benchmark logs give it: op(A) is m by k, and op(B) is k by n.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct GemmShape {
    pub m: u64,
    pub n: u64,
    pub k: u64,
    pub trans_a: bool,
    pub trans_b: bool,
    pub batch: u64,
    pub col_major: bool,
}

impl GemmShape {
    /// One row-major product with nothing transposed.
    pub fn new(m: u64, n: u64, k: u64) -> Self {
        Self { m, n, k, trans_a: false, trans_b: false, batch: 1, col_major: false }
    }

    pub(super) fn grid(&self, rows: u64, cols: u64, transposed: bool) -> Grid {
        if transposed == self.col_major {
            Grid::packed(self.batch, rows, cols)
        } else {
            Grid::packed(self.batch, cols, rows).t()
        }
    }
}

impl fmt::Display for GemmShape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [a, b] = [self.trans_a, self.trans_b].map(|transposed| if transposed { 'T' } else { 'N' });
        write!(f, "{}x{}x{} {a}{b} {}", self.m, self.n, self.k, if self.col_major { "col" } else { "row" })?;
        if self.batch == 1 { Ok(()) } else { write!(f, " x{}", self.batch) }
    }
}
