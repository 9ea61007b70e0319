//! Products whose rows, columns or k are divided into groups on the device.

use std::borrow::Cow;
use std::marker::PhantomData;

use crate::base::error::{Result, require};
use crate::op::{GroupEnds, Grouping};
use crate::operand::argument::Argument;
use crate::operand::view::VecView;
use crate::runtime::queue::Queue;

/// How a [grouped product](crate::Gemm::grouped) is divided. These are the three forms of PyTorch's `torch._grouped_mm`.
///
/// `ends` is a vector on the device that is read when the kernel runs. Group `g` is the range `R = ends[g - 1]..ends[g]`, and
/// the first starts at 0. Ends must not decrease or pass the axis. If they do, the result is unspecified, but nothing
/// outside an operand is read or written.
#[derive(Clone, Debug)]
pub struct Groups<'a> {
    pub(super) division: Division,
    borrow: PhantomData<&'a i32>,
}

impl<'a> Groups<'a> {
    /// `D[R, :] = A[R, :] B[g]`, as for a mixture of experts. B is a batch, and A, C and D are single matrices. Rows past
    /// the last end are left alone.
    pub fn by_row_ends(ends: impl Into<VecView<'a, i32>>) -> Self {
        Self::new(Divided::Rows, ends.into())
    }

    /// `D[:, R] = A[g] B[:, R]`. A is a batch, and B, C and D are single matrices. Columns past the last end are left alone.
    pub fn by_col_ends(ends: impl Into<VecView<'a, i32>>) -> Self {
        Self::new(Divided::Cols, ends.into())
    }

    /// `D[g] = A[:, R] B[R, :]`, as for the experts' weight gradients. C and D are batches, and A and B are single matrices.
    /// An empty group's sums are zero.
    pub fn by_inner_ends(ends: impl Into<VecView<'a, i32>>) -> Self {
        Self::new(Divided::Inner, ends.into())
    }

    fn new(axis: Divided, ends: VecView<i32>) -> Self {
        Self { division: Division { axis, ends: ends.erase() }, borrow: PhantomData }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Divided {
    Rows,
    Cols,
    Inner,
}

/// [`Groups`] without its borrow.
#[derive(Clone, Debug)]
pub(super) struct Division {
    pub axis: Divided,
    ends: Argument,
}

impl Division {
    pub fn count(&self) -> u64 {
        self.ends.operand.shape.rows.len
    }

    /// Whether all groups write into one D.
    pub fn shares_result(&self) -> bool {
        self.axis != Divided::Inner
    }

    /// One of "a" and "b", or else something with D's sizes, as a batch with an entry for each group.
    pub fn spread<'a>(&self, name: &str, argument: &'a Argument) -> Result<Cow<'a, Argument>> {
        let (count, found) = (self.count(), argument.operand.shape.count());
        require!(
            argument.is_strided(),
            "{name} lists its entries or has two batch axes, which a grouped product does not take"
        );
        let is_shared = match name {
            "a" => self.axis != Divided::Cols,
            "b" => self.axis != Divided::Rows,
            _ => self.shares_result(),
        };
        if is_shared {
            require!(found == 1, "{name} is a batch of {found}, but all the groups share one matrix");
            return Ok(Cow::Owned(argument.repeated(count)));
        }
        require!(found == count, "{name} is a batch of {found}, but needs an entry for each of the {count} groups");
        Ok(Cow::Borrowed(argument))
    }

    /// For a product with these m, n and k, as kernels see it once divided columns have been turned into rows.
    pub fn check(&self, queue: &Queue, sizes: [u64; 3]) -> Result<GroupEnds> {
        let (ends, len) = (queue.own("ends", self.ends.clone())?, sizes[self.axis as usize]);
        require!(ends.shape.count() == 1, "ends is a batch of {}, but must be one vector", ends.shape.count());
        require!(len <= i32::MAX as u64, "the groups divide a length of {len}, but an i32 ends at {}", i32::MAX);
        let grouping = if self.shares_result() { Grouping::Rows } else { Grouping::Inner };
        Ok(GroupEnds { grouping, ends, first: 0, origin: 0 })
    }
}
