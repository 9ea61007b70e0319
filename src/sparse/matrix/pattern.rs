//! Where a sparse matrix has entries, on the host.

use std::ops::Range;

use super::fallible::collect;
use super::sort::group_by_key;
use crate::base::error::{Result, error};
use crate::op::{MIRRORED, NONE};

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

    /// The entries of a row that lie strictly inside a triangle.
    #[inline]
    pub fn strictly(&self, triangle: Triangle, row: usize) -> Range<usize> {
        let Range { start, end } = self.row(row);
        let columns = self.columns[start..end].iter().map(|&col| col as usize);
        match triangle {
            Triangle::Lower => start..start + columns.take_while(|&col| col < row).count(),
            Triangle::Upper => end - columns.rev().take_while(|&col| col > row).count()..end,
        }
    }

    /// The entry at a place, or [`NONE`].
    pub fn find(&self, row: usize, col: usize) -> u32 {
        let entries = self.row(row);
        self.columns[entries.clone()].binary_search(&(col as u32)).map_or(NONE, |i| (entries.start + i) as u32)
    }

    /// Each row's diagonal entry, or [`NONE`].
    pub fn diagonal(&self) -> Result<Vec<u32>> {
        collect((0..self.nrows() as usize).map(|row| self.find(row, row)))
    }

    pub fn longest_row(&self) -> u64 {
        self.offsets.windows(2).map(|row| row[1] - row[0]).max().unwrap_or(0).into()
    }

    /// Equal for equal patterns, and seldom for others. It looks at a sample, to cost nothing.
    pub fn fingerprint(&self) -> [u64; 4] {
        let sample = self.columns.iter().step_by(self.columns.len() / 1024 + 1);
        let mixed = sample.fold(0u64, |hash, &col| (hash ^ u64::from(col)).wrapping_mul(0x100_0000_01b3));
        [self.nrows(), self.ncols, self.nnz(), mixed]
    }

    /// The Hermitian matrix that a square one's lower triangle stands for, with the source of each entry.
    pub fn mirrored(&self) -> Result<(Self, Vec<u32>)> {
        let lower = self.entries().zip(0u32..).filter(|&((row, col), _)| col <= row);
        let upper = lower.clone().filter(|&((row, col), _)| col < row);
        check_size((self.ncols, self.ncols), (lower.clone().count() + upper.clone().count()) as u64)?;
        // The sort is stable, so each row gets its own entries and then the mirrored ones, both in order.
        let own = lower.map(|((row, col), source)| (row, [col, source]));
        let mirrored = upper.map(|((row, col), source)| (col, [row, MIRRORED + source]));
        let (offsets, entries) = group_by_key(self.ncols, own.chain(mirrored))?;
        let [columns, sources] = [0, 1].map(|i| collect(entries.iter().map(|entry| entry[i])));
        Ok((Self { ncols: self.ncols, offsets, columns: columns? }, sources?))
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
