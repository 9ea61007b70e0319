//! Cuts work into blocks whose operands fit a device's views and 32-bit indices.

use std::ops::Range;

use super::{Operand, VECTOR};
use crate::base::error::{Result, error};

/// The longest that any axis of a block may be.
pub(crate) const MAX_LEN: u64 = 1 << 30;

/// Only an input that repeats its elements can ask for more, and listing them would exhaust the host.
const MAX_BLOCKS: u64 = 1 << 18;

/// Refuses work of these sizes if it makes more blocks than one call may have.
pub(crate) fn check_count<const N: usize>(sizes: [u64; N], block: [u64; N]) -> Result<()> {
    let count = (0..N).fold(1u64, |count, axis| count.saturating_mul(sizes[axis].div_ceil(block[axis])));
    if count > MAX_BLOCKS {
        return Err(error!(Unsupported, "the work needs {count} launches, but the limit for one call is {MAX_BLOCKS}"));
    }
    Ok(())
}

/// Bytes between neighbours along each axis of a block.
pub(crate) type Strides<const N: usize> = [u64; N];

impl Operand {
    pub(crate) fn byte_strides(&self) -> Strides<3> {
        self.shape.axes().map(|axis| axis.stride.unsigned_abs() * self.ty.size())
    }
}

/// Halves the axes of `sizes`, each time the one that reaches furthest, until every operand spans at
/// most `limit` bytes. `operands` may depend on the block, as a workspace does.
pub(crate) fn block_size<const N: usize, I: IntoIterator<Item = Strides<N>>>(
    sizes: [u64; N],
    limit: u64,
    operands: impl Fn([u64; N]) -> I,
) -> [u64; N] {
    let mut block = sizes.map(|len| len.clamp(1, MAX_LEN));
    loop {
        let reach = |strides: &Strides<N>, axis: usize| u128::from(strides[axis]) * u128::from(block[axis] - 1);
        let too_wide = |strides: &Strides<N>| {
            (0..N).map(|axis| reach(strides, axis)).sum::<u128>() + u128::from(VECTOR) > limit.into()
        };
        let Some(axis) = operands(block)
            .into_iter()
            .find(too_wide)
            .and_then(|strides| (0..N).max_by_key(|&axis| reach(&strides, axis)))
        else {
            return block;
        };
        // Later blocks then start as aligned as the first.
        let half = block[axis].div_ceil(2);
        block[axis] = if half > 256 { half.next_multiple_of(256) } else { half };
    }
}

/// The most columns, up to `most`, of which each of these single matrices fits in `limit` bytes.
pub(crate) fn panel_width<'a>(most: u64, limit: u64, operands: impl IntoIterator<Item = &'a Operand>) -> u64 {
    let fitting = |operand: &Operand| {
        let [_, row, col] = operand.byte_strides();
        let room = limit.saturating_sub(row.saturating_mul(operand.shape.rows.len));
        room.checked_div(col).unwrap_or(most)
    };
    operands.into_iter().map(fitting).fold(most, u64::min).max(1)
}

/// A range in stretches of `step`.
pub(crate) fn stretches(range: Range<u64>, step: u64) -> impl Iterator<Item = Range<u64>> + Clone {
    range.clone().step_by(step as usize).map(move |start| start..range.end.min(start.saturating_add(step)))
}

/// Every block of a batch of matrices, as its entries, rows and columns.
pub(crate) fn blocks(sizes: [u64; 3], block: [u64; 3]) -> impl Iterator<Item = [Range<u64>; 3]> {
    // Without this, an empty batch of very many entries would still be walked.
    let sizes = if sizes.contains(&0) { [0; 3] } else { sizes };
    let along = move |axis: usize| stretches(0..sizes[axis], block[axis]);
    along(0)
        .flat_map(move |entries| along(1).map(move |rows| (entries.clone(), rows)))
        .flat_map(move |(entries, rows)| along(2).map(move |cols| [entries.clone(), rows.clone(), cols]))
}
