//! A sparse matrix on the host: checked, sorted and free of duplicates.

use std::fmt::Display;
use std::sync::Arc;

use num_complex::Complex64;

use super::fallible::{collect, extend, with_capacity};
use super::pattern::{Pattern, check_size};
use super::sort::group_by_key;
use crate::base::element::Field;
use crate::base::error::{Result, error, require};
use crate::op::NONE;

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

/// A finished pattern, and how the caller's entries map onto it.
#[derive(Clone, Debug)]
pub(crate) struct Arrangement {
    pub pattern: Arc<Pattern>,
    /// A row for each entry, listing the caller's entries that it is the sum of. Absent if those are the same.
    pub origins: Option<Arc<Pattern>>,
}

impl Arrangement {
    pub fn as_given(pattern: Arc<Pattern>) -> Self {
        Self { pattern, origins: None }
    }

    pub fn of_rows<I: Index, J: Index>(
        shape: (u64, u64),
        offsets: &[I],
        indices: &[J],
        nnz: u64,
        base: IndexBase,
    ) -> Result<Self> {
        Self::tidy(compressed("rows", shape, offsets, indices, nnz, base)?, |entry| entry as u32)
    }

    fn of_places((nrows, ncols): (u64, u64), places: impl Iterator<Item = (u32, u32)> + Clone) -> Result<Self> {
        let (offsets, entries) = group_by_key(nrows, places.zip(0..).map(|((row, col), given)| (row, [col, given])))?;
        let columns = collect(entries.iter().map(|entry| entry[0]))?;
        Self::tidy(Pattern { ncols, offsets, columns }, |entry| entries[entry][1])
    }

    /// Sorts the rows of a pattern that is otherwise valid, and merges its duplicates.
    fn tidy(raw: Pattern, given: impl Fn(usize) -> u32) -> Result<Self> {
        let rows = || (0..raw.nrows() as usize).map(|row| raw.row(row));
        if rows().all(|row| raw.columns[row].is_sorted_by(|x, y| x < y))
            && (0..raw.columns.len()).all(|i| given(i) as usize == i)
        {
            return Ok(Self::as_given(Arc::new(raw)));
        }
        // With room for all that follows.
        let empty = |ncols, nrows: u64| -> Result<_> {
            let mut offsets = with_capacity(nrows as usize + 1)?;
            offsets.push(0);
            Ok(Pattern { ncols, offsets, columns: with_capacity(raw.columns.len())? })
        };
        let (mut pattern, mut origins) = (empty(raw.ncols, raw.nrows())?, empty(raw.nnz(), raw.nnz())?);
        let mut order = Vec::new();
        for row in rows() {
            order.clear();
            extend(&mut order, row)?;
            // A stable sort would allocate.
            order.sort_unstable_by_key(|&entry| (raw.columns[entry], entry));
            for same in order.chunk_by(|&x, &y| raw.columns[x] == raw.columns[y]) {
                pattern.columns.push(raw.columns[same[0]]);
                origins.columns.extend(same.iter().map(|&entry| given(entry)));
                origins.offsets.push(origins.nnz() as u32);
            }
            pattern.offsets.push(pattern.nnz() as u32);
        }
        Ok(Self { pattern: Arc::new(pattern), origins: Some(Arc::new(origins)) })
    }

    fn with<S: Field>(self, given: &[S]) -> Result<HostCsr<S>> {
        let values = self.origins.as_ref().map_or_else(
            || collect(given.iter().copied()),
            |origins| {
                let terms = |entry| origins.columns[origins.row(entry)].iter().map(|&i| given[i as usize].widen());
                let sum = |entry| terms(entry).reduce(|sum, term| sum + term).unwrap_or(Complex64::ZERO);
                collect((0..origins.nrows() as usize).map(|entry| S::narrow(sum(entry))))
            },
        )?;
        Ok(HostCsr { arrangement: self, values })
    }
}

/// A sparse matrix in compressed rows, on the host.
///
/// Building one sorts each row and sums duplicates in the order given. Stored zeros stay in the
/// pattern. Rows, columns and entries are each limited to 2³¹ - 1.
#[derive(Clone, Debug)]
pub struct HostCsr<S> {
    pub(super) arrangement: Arrangement,
    pub(super) values: Vec<S>,
}

impl<S: PartialEq> PartialEq for HostCsr<S> {
    fn eq(&self, other: &Self) -> bool {
        self.arrangement.pattern == other.arrangement.pattern && self.values == other.values
    }
}

impl<S: Field> HostCsr<S> {
    /// The memory that `from_triplets` takes for each entry, and that with the growing vectors it is given.
    pub(crate) const BYTES_TO_SORT: u64 = 36 + S::TYPE.size();
    pub(crate) const BYTES_TO_BUILD: u64 = Self::BYTES_TO_SORT + 2 * (8 + S::TYPE.size());

    /// From CSR arrays: row `i` has the entries `offsets[i]..offsets[i + 1]` of `indices` and `values`.
    /// `base` applies to offsets and indices alike.
    ///
    /// # Errors
    /// `InvalidArgument`, naming the place, for a wrong length, a decreasing offset or an index out of range.
    /// `OutOfMemory`.
    pub fn from_parts<I: Index, J: Index>(
        shape: (u64, u64),
        offsets: &[I],
        indices: &[J],
        values: &[S],
        base: IndexBase,
    ) -> Result<Self> {
        let arrangement = Arrangement::of_rows(shape, offsets, indices, values.len() as u64, base);
        arrangement.and_then(|it| it.with(values)).map_err(|e| e.within("csr"))
    }

    /// From CSC arrays: column `j` has the entries `offsets[j]..offsets[j + 1]`, and `indices` holds rows.
    ///
    /// # Errors
    /// As for [`from_parts`](Self::from_parts).
    pub fn from_csc<I: Index, J: Index>(
        shape: (u64, u64),
        offsets: &[I],
        indices: &[J],
        values: &[S],
        base: IndexBase,
    ) -> Result<Self> {
        let arrangement = compressed("columns", (shape.1, shape.0), offsets, indices, values.len() as u64, base)
            .and_then(|transpose| Arrangement::of_places(shape, transpose.entries().map(|(col, row)| (row, col))));
        arrangement.and_then(|it| it.with(values)).map_err(|e| e.within("csc"))
    }

    /// From coordinates in any order: `values[i]` is at `(rows[i], cols[i])`.
    ///
    /// # Errors
    /// `InvalidArgument`, naming the place, for a wrong length or an index out of range. `OutOfMemory`.
    pub fn from_triplets<I: Index, J: Index>(
        shape: (u64, u64),
        rows: &[I],
        cols: &[J],
        values: &[S],
        base: IndexBase,
    ) -> Result<Self> {
        let arrangement = || {
            check_size(shape, values.len() as u64)?;
            let lens = [rows.len(), cols.len(), values.len()];
            require!(lens == [lens[2]; 3], "rows, cols and values have lengths {lens:?}; they must match");
            let (rows, cols) = (rebase("rows", rows, base, shape.0)?, rebase("cols", cols, base, shape.1)?);
            Arrangement::of_places(shape, rows.iter().copied().zip(cols.iter().copied()))
        };
        arrangement().and_then(|it| it.with(values)).map_err(|e| e.within("csr"))
    }

    /// The same pattern with `values`. They, and any new ones, come in the order of [`triplets`](Self::triplets).
    pub(crate) fn in_own_order<T>(self, values: Vec<T>) -> HostCsr<T> {
        HostCsr { arrangement: Arrangement::as_given(self.arrangement.pattern), values }
    }

    /// The same pattern, with what `map` makes of each row, column and value.
    pub(crate) fn mapped<T>(&self, map: impl Fn(u64, u64, S) -> T) -> Result<HostCsr<T>> {
        let mut values = with_capacity(self.values.len())?;
        self.triplets().for_each(|(row, col, value)| values.push(map(row, col, value)));
        Ok(HostCsr { arrangement: Arrangement::as_given(Arc::clone(&self.arrangement.pattern)), values })
    }

    /// The number of rows.
    pub fn nrows(&self) -> u64 {
        self.arrangement.pattern.nrows()
    }

    /// The number of columns.
    pub fn ncols(&self) -> u64 {
        self.arrangement.pattern.ncols
    }

    /// The number of entries, after duplicates were merged.
    pub fn nnz(&self) -> u64 {
        self.values.len() as u64
    }

    /// Each entry as `(row, column, value)`, row by row, counted from 0.
    pub fn triplets(&self) -> impl Iterator<Item = (u64, u64, S)> {
        let entries = self.arrangement.pattern.entries();
        entries.zip(&self.values).map(|((row, col), &value)| (row.into(), col.into(), value))
    }

    /// Whether it equals its conjugate transpose exactly. For a real type, whether it is symmetric.
    pub fn is_hermitian(&self) -> bool {
        let at = |row: u64, col: u64| match self.arrangement.pattern.find(row as usize, col as usize) {
            NONE => Complex64::ZERO,
            entry => self.values[entry as usize].widen(),
        };
        self.nrows() == self.ncols() && self.triplets().all(|(row, col, value)| at(col, row) == value.widen().conj())
    }
}

/// Refuses arrays of compressed `lines` whose lengths do not go together.
pub(super) fn check_lengths(lines: &str, (count, ncols): (u64, u64), [offsets, indices, nnz]: [u64; 3]) -> Result<()> {
    check_size((count, ncols), nnz)?;
    require!(offsets == count + 1, "{count} {lines} need {} offsets, not {offsets}", count + 1);
    require!(indices == nnz, "there are {indices} indices but {nnz} values");
    Ok(())
}

/// Checked arrays of compressed `lines`, as the rows of a pattern that may still need tidying.
fn compressed<I: Index, J: Index>(
    lines: &str,
    (count, ncols): (u64, u64),
    offsets: &[I],
    indices: &[J],
    nnz: u64,
    base: IndexBase,
) -> Result<Pattern> {
    check_lengths(lines, (count, ncols), [offsets.len() as u64, indices.len() as u64, nnz])?;
    let (first, last) = (u64::from(base == IndexBase::One), count as usize);
    let starts = rebase("offsets", offsets, base, nnz + 1)?;
    require!(starts[0] == 0, "offsets[0] is {} but must be the index base, {first}", offsets[0]);
    if let Some(i) = (1..=last).find(|&i| starts[i] < starts[i - 1]) {
        return Err(error!(
            InvalidArgument,
            "offsets[{i}] is {}, less than the {} before it",
            offsets[i],
            offsets[i - 1]
        ));
    }
    require!(
        u64::from(starts[last]) == nnz,
        "offsets[{last}] is {} but {nnz} entries end at {}",
        offsets[last],
        nnz + first
    );
    Ok(Pattern { ncols, offsets: starts, columns: rebase("indices", indices, base, ncols)? })
}

/// Indices of `len` places, counted from 0.
fn rebase<I: Index>(name: &str, indices: &[I], base: IndexBase, len: u64) -> Result<Vec<u32>> {
    let first = u64::from(base == IndexBase::One);
    let rebased = |(i, &index): (usize, &I)| {
        let valid = index.try_into().ok().and_then(|index: u64| index.checked_sub(first)).filter(|&index| index < len);
        valid
            .map(|index| index as u32)
            .ok_or_else(|| error!(InvalidArgument, "{name}[{i}] is {index}, outside {first}..{}", first + len))
    };
    let mut all = with_capacity(indices.len())?;
    indices.iter().enumerate().try_for_each(|index| rebased(index).map(|index| all.push(index)))?;
    Ok(all)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::base::seeded;

    const SHAPE: (u64, u64) = (4, 6);

    /// So few places that most lists repeat one. Sums of such values are exact.
    fn triplets() -> impl Strategy<Value = Vec<(u64, u64, f64)>> {
        vec((0..SHAPE.0, 0..SHAPE.1, (-3..4).prop_map(f64::from)), 0..30)
    }

    /// The offsets, indices and values of `count` lines, each in the order given, counted from 1.
    fn compress(count: u64, mut given: Vec<(u64, u64, f64)>) -> (Vec<usize>, Vec<u64>, Vec<f64>) {
        given.sort_by_key(|entry| entry.0);
        let offsets = (0..=count).map(|line| 1 + given.partition_point(|entry| entry.0 < line)).collect();
        let (indices, values) = given.into_iter().map(|(_, index, value)| (index + 1, value)).unzip();
        (offsets, indices, values)
    }

    proptest! {
        #![proptest_config(seeded(64))]

        #[test]
        fn every_form_gives_the_sorted_sums(given in triplets()) {
            let mut sums = BTreeMap::new();
            given.iter().for_each(|&(row, col, value)| *sums.entry((row, col)).or_insert(0.0) += value);
            let (rows, cols, values): (Vec<_>, Vec<_>, Vec<_>) = given.iter().copied().collect();
            let matrix = HostCsr::from_triplets(SHAPE, &rows, &cols, &values, IndexBase::Zero)?;
            prop_assert!(matrix.triplets().map(|(row, col, value)| ((row, col), value)).eq(sums));

            let turned = given.iter().map(|&(row, col, value)| (col, row, value)).collect();
            let (offsets, rows, values) = compress(SHAPE.1, turned);
            prop_assert_eq!(&HostCsr::from_csc(SHAPE, &offsets, &rows, &values, IndexBase::One)?, &matrix);
            let (offsets, cols, values) = compress(SHAPE.0, given);
            prop_assert_eq!(&HostCsr::from_parts(SHAPE, &offsets, &cols, &values, IndexBase::One)?, &matrix);
        }
    }
}
