//! A sparse matrix on the host: checked, sorted and free of duplicates.

use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;

use crate::element::Field;
use crate::error::{Result, error, require, zeroed_vec};

/// The most rows, columns or entries. Kernels index them with 32 bits and reserve the upper half.
pub(super) const MAX_LEN: u64 = i32::MAX as u64;

mod sealed {
    pub trait Sealed: Copy + super::Display + TryInto<u64> {}
}

/// An integer type in which offsets and indices may arrive: 32 or 64 bits, or `usize`. Sealed.
pub trait Index: sealed::Sealed {}

macro_rules! index_types {
    ($($ty:ty),+) => {$(
        impl sealed::Sealed for $ty {}
        impl Index for $ty {}
    )+};
}

index_types!(i32, u32, i64, u64, usize);

/// What the first row and column are called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum IndexBase {
    /// As in C and Rust.
    Zero,
    /// As in Fortran.
    One,
}

/// Where a matrix has entries. Within a row, columns strictly increase.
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

    pub fn row(&self, row: usize) -> Range<usize> {
        self.offsets[row] as usize..self.offsets[row + 1] as usize
    }

    /// The row and column of every entry, in order.
    pub fn entries(&self) -> impl Iterator<Item = (u32, u32)> + Clone {
        (0..self.offsets.len() - 1)
            .flat_map(|row| self.columns[self.row(row)].iter().map(move |&col| (row as u32, col)))
    }
}

/// A stable counting sort of items by a key below `keys`: the offset of each key's run, and the items.
pub(super) fn group_by_key<T: bytemuck::Pod>(
    keys: u64,
    items: impl Iterator<Item = (u32, T)> + Clone,
) -> Result<(Vec<u32>, Vec<T>)> {
    // Shifted by one, so that advancing each run's cursor leaves the offsets behind.
    let mut offsets = zeroed_vec::<u32>(keys + 2)?;
    items.clone().for_each(|(key, _)| offsets[key as usize + 2] += 1);
    (2..offsets.len()).for_each(|i| offsets[i] += offsets[i - 1]);
    let mut grouped = zeroed_vec(offsets.pop().unwrap_or(0).into())?;
    items.for_each(|(key, item)| {
        let cursor = &mut offsets[key as usize + 1];
        grouped[*cursor as usize] = item;
        *cursor += 1;
    });
    Ok((offsets, grouped))
}

/// A sparse matrix in compressed rows, on the host.
///
/// Building one sorts each row and sums duplicates in the order given. Stored zeros stay in the
/// pattern. Rows, columns and entries are each limited to 2³¹ - 1.
#[derive(Clone, Debug, PartialEq)]
pub struct HostCsr<S> {
    pub(super) pattern: Arc<Pattern>,
    pub(super) values: Vec<S>,
}

impl<S: Field> HostCsr<S> {
    /// From CSR arrays: row `i` has the entries `offsets[i]..offsets[i + 1]` of `indices` and `values`.
    /// `base` applies to offsets and indices alike.
    ///
    /// # Errors
    /// `InvalidArgument`, naming the place, for a wrong length, a decreasing offset or an index out of range.
    pub fn from_parts<I: Index, J: Index>(
        shape: (u64, u64),
        offsets: &[I],
        indices: &[J],
        values: &[S],
        base: IndexBase,
    ) -> Result<Self> {
        let (nrows, nnz) = (shape.0, values.len() as u64);
        check_size(shape, nnz)?;
        require!(
            offsets.len() as u64 == nrows + 1,
            "csr: {nrows} rows need {} offsets, not {}",
            nrows + 1,
            offsets.len()
        );
        require!(indices.len() == values.len(), "csr: there are {} indices but {nnz} values", indices.len());
        let first = u64::from(base == IndexBase::One);
        let starts = rebase("offsets", offsets, first, nnz + 1)?;
        require!(starts[0] == 0, "csr: offsets[0] is {} but must be the index base, {first}", offsets[0]);
        if let Some(i) = starts.windows(2).position(|pair| pair[1] < pair[0]) {
            return Err(error!(
                InvalidArgument,
                "csr: offsets[{}] is {}, less than the {} before it",
                i + 1,
                offsets[i + 1],
                offsets[i]
            ));
        }
        let last = nrows as usize;
        require!(
            u64::from(starts[last]) == nnz,
            "csr: offsets[{last}] is {} but {nnz} entries end at {}",
            offsets[last],
            nnz + first
        );
        let columns = rebase("indices", indices, first, shape.1)?;
        Ok(Self::tidy(Pattern { ncols: shape.1, offsets: starts, columns }, |entry| values[entry]))
    }

    /// From coordinates in any order: `values[i]` is at `(rows[i], cols[i])`.
    ///
    /// # Errors
    /// `InvalidArgument`, naming the place, for a wrong length or an index out of range.
    pub fn from_triplets<I: Index, J: Index>(
        shape: (u64, u64),
        rows: &[I],
        cols: &[J],
        values: &[S],
        base: IndexBase,
    ) -> Result<Self> {
        check_size(shape, values.len() as u64)?;
        let lens = [rows.len(), cols.len(), values.len()];
        require!(lens == [lens[2]; 3], "csr: rows, cols and values have lengths {lens:?}; they must match");
        let first = u64::from(base == IndexBase::One);
        let (rows, cols) = (rebase("rows", rows, first, shape.0)?, rebase("cols", cols, first, shape.1)?);
        let (offsets, order) = group_by_key(shape.0, rows.iter().copied().zip(0u32..))?;
        let columns = order.iter().map(|&i| cols[i as usize]).collect();
        Ok(Self::tidy(Pattern { ncols: shape.1, offsets, columns }, |entry| values[order[entry] as usize]))
    }

    /// Sorts the rows of a pattern that is otherwise valid, and merges its duplicates.
    fn tidy(raw: Pattern, value: impl Fn(usize) -> S) -> Self {
        let mut pattern =
            Pattern { ncols: raw.ncols, offsets: vec![0], columns: Vec::with_capacity(raw.columns.len()) };
        let (mut values, mut order) = (Vec::with_capacity(raw.columns.len()), Vec::new());
        for row in 0..raw.nrows() as usize {
            order.clear();
            order.extend(raw.row(row));
            order.sort_by_key(|&entry| raw.columns[entry]);
            for same in order.chunk_by(|&x, &y| raw.columns[x] == raw.columns[y]) {
                pattern.columns.push(raw.columns[same[0]]);
                values.push(S::narrow(same.iter().map(|&entry| value(entry).widen()).sum::<num_complex::Complex64>()));
            }
            pattern.offsets.push(values.len() as u32);
        }
        Self { pattern: Arc::new(pattern), values }
    }

    /// The number of rows.
    pub fn nrows(&self) -> u64 {
        self.pattern.nrows()
    }

    /// The number of columns.
    pub fn ncols(&self) -> u64 {
        self.pattern.ncols
    }

    /// The number of entries, after duplicates were merged.
    pub fn nnz(&self) -> u64 {
        self.values.len() as u64
    }

    /// Each entry as `(row, column, value)`, row by row, counted from 0.
    pub fn triplets(&self) -> impl Iterator<Item = (u64, u64, S)> {
        self.pattern.entries().zip(&self.values).map(|((row, col), &value)| (row.into(), col.into(), value))
    }
}

fn check_size((nrows, ncols): (u64, u64), nnz: u64) -> Result<()> {
    if nrows.max(ncols).max(nnz) > MAX_LEN {
        return Err(error!(
            Unsupported,
            "csr: the matrix is {nrows}x{ncols} with {nnz} entries, but the limit of each is {MAX_LEN}"
        ));
    }
    Ok(())
}

/// Indices from `first..first + len`, counted from 0.
fn rebase<I: Index>(name: &str, indices: &[I], first: u64, len: u64) -> Result<Vec<u32>> {
    let rebased = |(i, &index): (usize, &I)| {
        let valid = index.try_into().ok().and_then(|index: u64| index.checked_sub(first)).filter(|&index| index < len);
        valid
            .map(|index| index as u32)
            .ok_or_else(|| error!(InvalidArgument, "csr: {name}[{i}] is {index}, outside {first}..{}", first + len))
    };
    indices.iter().enumerate().map(rebased).collect()
}
