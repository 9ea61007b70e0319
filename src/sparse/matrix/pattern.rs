//! Where a sparse matrix has entries, on the host.

use std::ops::Range;

use crate::base::error::{Result, error};
use crate::op::NONE;

/// The most rows, columns or entries. Kernels index them with 32 bits and reserve the upper half.
pub(crate) const MAX_LEN: u64 = i32::MAX as u64;

/// Which triangle of the matrix, as stored, takes part. The other is ignored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Triangle {
    /// The entries on and below the diagonal.
    Lower,
    /// The entries on and above the diagonal.
    Upper,
}

/// Compressed rows. Within a row of a finished pattern, columns strictly increase.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Pattern {
    pub ncols: u64,
    pub offsets: Vec<u32>,
    pub columns: Vec<u32>,
}

impl Pattern {
    pub fn nrows(&self) -> u64 {
        self.offsets.len() as u64 - 1
    }

    pub fn nnz(&self) -> u64 {
        self.columns.len() as u64
    }

    #[inline]
    pub fn row(&self, row: usize) -> Range<usize> {
        self.offsets[row] as usize..self.offsets[row + 1] as usize
    }

    /// The row and column of every entry, in order.
    pub fn entries(&self) -> impl Iterator<Item = (u32, u32)> + Clone {
        (0..self.offsets.len() - 1)
            .flat_map(|row| self.columns[self.row(row)].iter().map(move |&col| (row as u32, col)))
    }

    /// The entry at a place, or [`NONE`].
    pub fn find(&self, row: usize, col: usize) -> u32 {
        let entries = self.row(row);
        self.columns[entries.clone()].binary_search(&(col as u32)).map_or(NONE, |i| (entries.start + i) as u32)
    }

    pub fn longest_row(&self) -> u64 {
        self.offsets.windows(2).map(|row| row[1] - row[0]).max().unwrap_or(0).into()
    }
}

pub(crate) fn check_size((nrows, ncols): (u64, u64), nnz: u64) -> Result<()> {
    if nrows.max(ncols).max(nnz) > MAX_LEN {
        return Err(error!(
            Unsupported,
            "the matrix is {nrows}x{ncols} with {nnz} entries, but the limit of each is {MAX_LEN}"
        ));
    }
    Ok(())
}
