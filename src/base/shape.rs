//! Index arithmetic on a batch of strided matrices. A vector is a matrix with one column.

use std::{fmt, ops::Range};

use super::error::{Result, require};

/// One direction of a shape. The stride is in elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Axis {
    pub len: u64,
    pub stride: i64,
}

impl Axis {
    pub const UNIT: Self = Self { len: 1, stride: 0 };

    /// The distance from the first element to the last. A u64 times an i64 always fits.
    pub fn reach(self) -> i128 {
        i128::from(self.len.saturating_sub(1)) * i128::from(self.stride)
    }

    /// Whether neighbours along this axis are neighbours in memory.
    pub fn is_contiguous(self) -> bool {
        self.len <= 1 || self.stride == 1
    }

    /// The distance between neighbours, taken as infinite where there are none.
    pub fn gap(self) -> u64 {
        if self.len <= 1 { u64::MAX } else { self.stride.unsigned_abs() }
    }
}

/// Element `(entry, row, col)` is at `start + entry * batch.stride + row * rows.stride + col * cols.stride`.
///
/// A layout makes a shape only after checking that every position lies in `0..i64::MAX`, that the
/// number of elements fits too, and that an axis never stepped along has stride 0. Nothing here overflows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Shape {
    pub start: u64,
    pub batch: Axis,
    pub rows: Axis,
    pub cols: Axis,
}

impl Shape {
    /// Row-major matrices with no gaps, for sizes whose product is known to fit.
    pub fn packed(count: u64, rows: u64, cols: u64) -> Self {
        let axis = |len, stride| Axis { len, stride: if len > 1 { stride as i64 } else { 0 } };
        Self { start: 0, batch: axis(count, rows.saturating_mul(cols)), rows: axis(rows, cols), cols: axis(cols, 1) }
    }

    pub fn axes(&self) -> [Axis; 3] {
        [self.batch, self.rows, self.cols]
    }

    /// The number of entries.
    pub fn count(&self) -> u64 {
        self.batch.len
    }

    pub fn is_empty(&self) -> bool {
        self.axes().iter().any(|axis| axis.len == 0)
    }

    pub fn elements(&self) -> u64 {
        if self.is_empty() { 0 } else { self.axes().iter().map(|axis| axis.len).product() }
    }

    pub fn at(&self, entry: u64, row: u64, col: u64) -> u64 {
        let step = |index: u64, axis: Axis| index as i64 * axis.stride;
        (self.start as i64 + step(entry, self.batch) + step(row, self.rows) + step(col, self.cols)) as u64
    }

    /// Every position, entry by entry and row by row.
    pub fn positions(self) -> impl Iterator<Item = u64> {
        let entries = if self.is_empty() { 0 } else { self.batch.len };
        (0..entries).flat_map(move |entry| {
            (0..self.rows.len).flat_map(move |row| (0..self.cols.len).map(move |col| self.at(entry, row, col)))
        })
    }

    /// From the lowest position to just past the highest.
    pub fn span(&self) -> Range<u64> {
        if self.is_empty() {
            return 0..0;
        }
        let (low, high) = extremes(self.start.into(), self.axes());
        low as u64..high as u64 + 1
    }

    /// As `span`, when the whole batch is repeated along `outer`.
    pub fn span_along(&self, outer: Axis) -> Range<u64> {
        let (span, reach) = (self.span(), outer.reach() as i64);
        if self.is_empty() {
            span
        } else {
            span.start.wrapping_add_signed(reach.min(0))..span.end + reach.max(0) as u64
        }
    }

    /// Whether [`Self::positions`] counts up by one.
    pub fn is_packed(&self) -> bool {
        Self { start: 0, ..*self } == Self::packed(self.batch.len, self.rows.len, self.cols.len)
    }

    /// Whether transposing would bring its columns closer together.
    pub fn is_column_major(&self) -> bool {
        self.rows.gap() < self.cols.gap()
    }

    pub fn transposed(self) -> Self {
        Self { rows: self.cols, cols: self.rows, ..self }
    }

    /// The rows in the opposite order.
    pub fn reversed(self) -> Self {
        if self.is_empty() {
            return self;
        }
        Self { start: self.at(0, self.rows.len - 1, 0), rows: Axis { stride: -self.rows.stride, ..self.rows }, ..self }
    }

    /// Some entries, rows and columns. The ranges must lie inside the shape.
    pub fn part(self, ranges: [Range<u64>; 3]) -> Self {
        let [batch, rows, cols] = std::array::from_fn(|i| {
            let len = ranges[i].end - ranges[i].start;
            Axis { len, stride: if len > 1 { self.axes()[i].stride } else { 0 } }
        });
        let part = Self { start: 0, batch, rows, cols };
        if part.is_empty() {
            part
        } else {
            Self { start: self.at(ranges[0].start, ranges[1].start, ranges[2].start), ..part }
        }
    }

    /// A block of every entry.
    pub fn block(self, rows: Range<u64>, cols: Range<u64>) -> Self {
        self.part([0..self.batch.len, rows, cols])
    }

    /// The first entry's rows and columns at `count` places, `stride` apart, in place of the entries.
    pub fn repeated(self, count: u64, stride: i64) -> Self {
        Self { batch: Axis { len: count, stride }, ..self }
    }

    /// The same sizes, with every element at position 0.
    pub fn collapsed(self) -> Self {
        let [batch, rows, cols] = self.axes().map(|axis| Axis { stride: 0, ..axis });
        Self { start: 0, batch, rows, cols }
    }

    /// Other rows and columns from the start of each of `count` entries. A shape of one entry repeats it.
    pub fn spread(self, count: u64, rows: Axis, cols: Axis) -> Self {
        Self { batch: Axis { len: count, ..self.batch }, rows, cols, ..self }
    }

    /// For a batch of vectors: one matrix with a column for each.
    pub fn entries_as_columns(self) -> Self {
        Self { batch: Axis::UNIT, cols: self.batch, ..self }
    }

    /// Whether the rows of all entries lie one stride apart.
    pub fn rows_follow_on(&self) -> bool {
        self.rows.len == 1 || self.rows.stride.checked_mul(self.rows.len as i64) == Some(self.batch.stride)
    }

    /// A batch with a vector for each row. The shape must have one entry, or rows that follow on.
    pub fn rows_as_entries(self) -> Self {
        let stride = if self.rows.len == 1 { self.batch } else { self.rows }.stride;
        Self { batch: Axis { len: self.count() * self.rows.len, stride }, rows: self.cols, cols: Axis::UNIT, ..self }
    }

    /// Some entries, whole.
    pub fn entries(self, entries: Range<u64>) -> Self {
        self.part([entries, 0..self.rows.len, 0..self.cols.len])
    }

    pub fn sizes(&self) -> [u64; 3] {
        self.axes().map(|axis| axis.len)
    }

    /// Refuses an output whose elements may overlap when the whole batch is repeated along `outer`.
    pub fn check_distinct(&self, outer: Axis, call: &str) -> Result<()> {
        let [batch, row, col] = self.axes().map(|axis| axis.stride);
        require!(
            self.is_nested(outer),
            "{call}: an output may not overlap itself, but {} entries of {self} have batch, row and column strides \
             {batch}, {row} and {col}{}; each stride must step past everything the shorter ones cover",
            self.batch.len,
            if outer.len > 1 { format!(", and are repeated {} apart", outer.stride) } else { String::new() }
        );
        Ok(())
    }

    /// Whether one nested matrix shares an element with itself moved by `shift`.
    pub fn meets_itself_at(&self, shift: u64) -> bool {
        let (near, far) =
            if self.rows.gap() < self.cols.gap() { (self.rows, self.cols) } else { (self.cols, self.rows) };
        let within_line = |distance: u64| distance.is_multiple_of(near.gap()) && distance / near.gap() < near.len;
        let (lines, rest) = (shift / far.gap(), shift % far.gap());
        (lines < far.len && within_line(rest)) || (lines + 1 < far.len && within_line(far.gap() - rest))
    }

    /// Whether each stride steps past everything that the shorter strides cover. That proves the
    /// elements distinct, and holds for every layout that BLAS can describe without overlap.
    fn is_nested(&self, outer: Axis) -> bool {
        let mut axes = [outer, self.batch, self.rows, self.cols];
        axes.sort_by_key(|axis| axis.gap());
        let mut covered = 0;
        self.is_empty()
            || axes.iter().all(|axis| {
                let clear = u128::from(axis.gap()) > covered;
                covered += axis.reach().unsigned_abs();
                clear
            })
    }
}

/// The lowest and highest position reached from `start`, saturated.
pub(crate) fn extremes<const N: usize>(start: i128, axes: [Axis; N]) -> (i128, i128) {
    axes.iter().fold((start, start), |(low, high), axis| {
        (low.saturating_add(axis.reach().min(0)), high.saturating_add(axis.reach().max(0)))
    })
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}", self.rows.len, self.cols.len)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;
    use crate::base::seeded;

    fn shape() -> impl Strategy<Value = Shape> {
        let axis = (1..4u64, -7..8i64).prop_map(|(len, stride)| Axis { len, stride: if len > 1 { stride } else { 0 } });
        prop::array::uniform3(axis).prop_map(|[batch, rows, cols]| Shape { start: 50, batch, rows, cols })
    }

    fn listed(shape: Shape) -> Vec<u64> {
        shape.positions().collect()
    }

    proptest! {
        #![proptest_config(seeded(512))]

        #[test]
        fn what_a_shape_says_of_itself_holds_for_its_positions(shape in shape()) {
            let (all, distinct) = (listed(shape), BTreeSet::from_iter(shape.positions()));
            prop_assert_eq!(all.len() as u64, shape.elements());
            prop_assert_eq!(shape.span(), *distinct.first().unwrap()..distinct.last().unwrap() + 1);
            prop_assert_eq!(shape.is_packed(), all.windows(2).all(|pair| pair[1] == pair[0] + 1));
            prop_assert!(!shape.is_nested(Axis::UNIT) || distinct.len() == all.len());
        }

        #[test]
        fn a_derived_shape_has_the_same_elements(shape in shape()) {
            let [entry, row, col] = shape.sizes().map(|len| len - 1);
            let last = shape.at(entry, row, col);
            prop_assert_eq!(shape.transposed().at(entry, col, row), last);
            prop_assert_eq!(shape.reversed().at(entry, 0, col), last);
            prop_assert_eq!(listed(shape.part([entry..entry + 1, row..row + 1, col..col + 1])), [last]);
            prop_assert_eq!(shape.block(0..row + 1, col..col + 1).entries_as_columns().at(0, row, entry), last);
            let together = if shape.rows_follow_on() { shape } else { shape.entries(entry..entry + 1) };
            prop_assert_eq!(listed(together.rows_as_entries()), listed(together));
        }

        #[test]
        fn a_moved_matrix_meets_itself_exactly_when_they_share_a_position(shape in shape(), shift in 0..16u64) {
            let matrix = shape.entries(0..1);
            prop_assume!(matrix.is_nested(Axis::UNIT));
            let positions = listed(matrix);
            prop_assert_eq!(matrix.meets_itself_at(shift), positions.iter().any(|at| positions.contains(&(at + shift))));
        }
    }
}
