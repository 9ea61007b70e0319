//! Where the elements of a vector, a matrix or a batch of them lie in a buffer.

use super::error::{Result, error, require};
use super::shape::{Axis, Shape, extremes};

pub(crate) mod sealed {
    use super::*;

    /// A layout as the caller gave it. Building one cannot fail; `check` finds what is wrong.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Unchecked {
        pub(super) start: i128,
        pub(super) batch: Axis,
        pub(super) rows: Axis,
        pub(super) cols: Axis,
        /// A second batch axis that does not continue the first.
        pub(super) outer: Option<Axis>,
        /// Whether there was a third.
        pub(super) is_too_deep: bool,
    }

    pub trait Sealed {
        #[doc(hidden)]
        fn unchecked(&self) -> Unchecked;
    }
}

use sealed::Unchecked;

impl Unchecked {
    fn new(rows: Axis, cols: Axis) -> Self {
        Self { start: 0, batch: Axis::UNIT, rows, cols, outer: None, is_too_deep: false }
    }

    /// Repeats the whole layout along `next`, whose entries count more slowly than any that it has.
    fn batched(self, next: Axis) -> Self {
        let joined = |last: Axis| {
            let continues = i128::from(next.stride) == last.reach() + i128::from(last.stride);
            let longer = Axis { len: last.len.saturating_mul(next.len), ..last };
            if last.len == 1 { Some(next) } else { (next.len <= 1 || last.len == 0 || continues).then_some(longer) }
        };
        match (self.outer, joined(self.outer.unwrap_or(self.batch))) {
            (None, Some(batch)) => Self { batch, ..self },
            (None, None) => Self { outer: Some(next), ..self },
            (Some(_), None) => Self { is_too_deep: true, ..self },
            (Some(_), outer) => Self { outer, ..self },
        }
    }

    /// The batch along the first axis, and the second axis, which is a unit if there is none.
    pub(crate) fn check(self) -> Result<(Shape, Axis)> {
        let axes = [self.outer.unwrap_or(Axis::UNIT), self.batch, self.rows, self.cols];
        require!(
            !self.is_too_deep,
            "layout: it is batched a third time with a stride of its own, but two batch axes is the most"
        );
        let count = axes[0].len.saturating_mul(axes[1].len);
        if axes.iter().any(|axis| axis.len == 0) {
            let [batch, rows, cols] = [count, self.rows.len, self.cols.len].map(|len| Axis { len, stride: 0 });
            return Ok((Shape { start: 0, batch, rows, cols }, Axis::UNIT));
        }
        let (low, high) = extremes(self.start, axes);
        require!(
            low >= 0,
            "layout: a negative stride reaches position {low}, before the buffer's start; raise the offset"
        );
        let elements = axes.iter().try_fold(1i64, |product, axis| product.checked_mul(axis.len.try_into().ok()?));
        if elements.is_none() || high >= i128::from(i64::MAX) {
            let (rows, cols) = (self.rows.len, self.cols.len);
            return Err(error!(
                InvalidArgument,
                "layout: {count} x {rows} x {cols} elements ending at position {high} overflow 64-bit indices"
            ));
        }
        let [outer, batch, rows, cols] = axes.map(|axis| if axis.len == 1 { Axis::UNIT } else { axis });
        Ok((Shape { start: self.start as u64, batch, rows, cols }, outer))
    }

    fn packed_stride(self) -> i64 {
        let whole = |axis: Axis| u128::from(axis.len) * u128::from(axis.stride.unsigned_abs());
        let axes =
            [self.rows, self.cols].into_iter().chain((self.batch.len > 1).then_some(self.batch)).chain(self.outer);
        let span = axes.clone().fold(1u128, |span, axis| span.saturating_add(axis.reach().unsigned_abs()));
        saturate(axes.map(whole).fold(span, u128::max))
    }
}

/// A stride too large for i64 becomes the largest one, which `check` refuses as soon as it is used.
fn saturate(stride: impl TryInto<i64>) -> i64 {
    stride.try_into().unwrap_or(i64::MAX)
}

/// [`VecLayout`] or [`MatLayout`]. Sealed.
pub trait Layout: Copy + sealed::Sealed {}

/// The layout of a vector or a batch of vectors. Sizes, strides and offsets count elements.
///
/// ```
/// use wavelin::VecLayout;
/// // Five vectors of 100 elements, each read backwards with every second element skipped.
/// assert_eq!(VecLayout::blas(100, -2).packed(5).required_len()?, 999);
/// # wavelin::Result::<()>::Ok(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct VecLayout(Unchecked);

impl VecLayout {
    /// `len` adjacent elements.
    pub fn dense(len: u64) -> Self {
        Self::strided(len, 1)
    }

    /// Element `i` is at `offset + i * stride`. A negative stride needs an offset to count down from.
    pub fn strided(len: u64, stride: i64) -> Self {
        Self(Unchecked::new(Axis { len, stride }, Axis::UNIT))
    }

    /// A BLAS increment: a negative one starts at the far end, and zero repeats one element.
    pub fn blas(len: u64, increment: i64) -> Self {
        let Self(layout) = Self::strided(len, increment);
        Self(Unchecked { start: (-layout.rows.reach()).max(0), ..layout })
    }
}

/// The layout of a matrix or a batch of matrices. Sizes, strides and offsets count elements.
///
/// ```
/// use wavelin::MatLayout;
/// // Column-major with a leading dimension of 8, starting at element 2.
/// assert_eq!(MatLayout::strided(5, 3, 1, 8).offset(2).required_len()?, 23);
/// # wavelin::Result::<()>::Ok(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MatLayout(Unchecked);

impl MatLayout {
    /// Rows one after another, as in C.
    pub fn row_major(rows: u64, cols: u64) -> Self {
        Self::strided(rows, cols, saturate(cols), 1)
    }

    /// Columns one after another, as in BLAS.
    pub fn col_major(rows: u64, cols: u64) -> Self {
        Self::strided(rows, cols, 1, saturate(rows))
    }

    /// Element `(i, j)` is at `offset + i * row_stride + j * col_stride`.
    pub fn strided(rows: u64, cols: u64, row_stride: i64, col_stride: i64) -> Self {
        Self(Unchecked::new(Axis { len: rows, stride: row_stride }, Axis { len: cols, stride: col_stride }))
    }
}

macro_rules! layout_methods {
    ($name:ident) => {
        impl $name {
            /// Moves every element `elements` further into the buffer.
            #[must_use]
            pub fn offset(self, elements: u64) -> Self {
                Self(Unchecked { start: self.0.start.saturating_add(elements.into()), ..self.0 })
            }

            /// A batch of `count` entries, `stride` apart. In an input, stride 0 repeats one entry.
            ///
            /// On a layout that is a batch already, this repeats that whole batch, and the new entries count more slowly.
            /// Unless `stride` is the batch's count times its stride, that makes a second batch axis. Products, dots, `copy`,
            /// `read` and `write` take two, and nothing takes three.
            #[must_use]
            pub fn batched(self, count: u64, stride: i64) -> Self {
                Self(self.0.batched(Axis { len: count, stride }))
            }

            /// A batch of `count` entries, one after another. An entry keeps the padding after
            /// its last row or column, so the stride is `ld * n` or `n * |inc|`, as in BLAS.
            #[must_use]
            pub fn packed(self, count: u64) -> Self {
                self.batched(count, self.0.packed_stride())
            }

            /// The length of the shortest buffer that holds this layout.
            ///
            /// # Errors
            /// `InvalidArgument` if a position is negative or overflows 64 bits, or there are three batch axes.
            pub fn required_len(&self) -> Result<u64> {
                self.0.check().map(|(shape, outer)| shape.span_along(outer).end)
            }
        }

        impl Layout for $name {}

        impl sealed::Sealed for $name {
            fn unchecked(&self) -> Unchecked {
                self.0
            }
        }
    };
}

layout_methods!(VecLayout);
layout_methods!(MatLayout);

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::seeded;

    /// A length and a stride.
    fn small() -> impl Strategy<Value = (u64, i64)> {
        (0..4u64, -5..6i64)
    }

    fn extreme() -> impl Strategy<Value = (u64, i64)> {
        let lens = prop::sample::select(&[0, 1, 2, 1 << 32, 1 << 63, u64::MAX]);
        (lens, prop::sample::select(&[i64::MIN, -1, 0, 1, 1 << 32, i64::MAX]))
    }

    proptest! {
        #![proptest_config(seeded(512))]

        #[test]
        fn a_layout_has_the_positions_of_its_formula_or_is_refused_with_cause(
            [outer, inner, rows, cols] in prop::array::uniform4(small()),
            offset in 0..30i64,
            continues: bool,
        ) {
            let continued = inner.0 as i64 * inner.1;
            let outer = (outer.0, if continues { continued } else { outer.1 });
            let matrix = MatLayout::strided(rows.0, cols.0, rows.1, cols.1).offset(offset as u64);
            let wanted = [outer, inner, rows, cols].into_iter().fold(vec![offset], |starts, (len, stride)| {
                starts.into_iter().flat_map(|start| (0..len as i64).map(move |i| start + i * stride)).collect()
            });
            let found = matrix.batched(inner.0, inner.1).batched(outer.0, outer.1).0.check().ok();
            let found = found.map(|(shape, outer)| {
                let all = (0..outer.len as i64).flat_map(|i| shape.positions().map(move |at| at as i64 + i * outer.stride));
                (all.collect::<Vec<_>>(), shape.span_along(outer).end as i64)
            });
            let end = wanted.iter().max().map_or(0, |last| last + 1);
            prop_assert_eq!(found, Some((wanted, end)).filter(|(all, _)| all.iter().all(|&at| at >= 0)));
        }

        #[test]
        fn no_layout_that_is_accepted_overflows([batch, rows, cols] in prop::array::uniform3(extreme()), offset: u32) {
            let matrix = MatLayout::strided(rows.0, cols.0, rows.1, cols.1).offset(offset.into());
            for layout in [matrix.batched(batch.0, batch.1), matrix.packed(batch.0)] {
                let Some((shape, _)) = layout.0.check().ok().filter(|(shape, _)| shape.elements() > 0) else { continue };
                let [entry, row, col] = shape.sizes().map(|len| len - 1);
                prop_assert!(shape.span().contains(&shape.at(entry, row, col)) && shape.span().end <= i64::MAX as u64);
            }
        }
    }
}
