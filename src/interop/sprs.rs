//! Sparse matrices of `sprs` 0.11, to and from the device.

pub use ::sprs;
use ::sprs::{CsMat, CsMatViewI, SpIndex};

use crate::element::Field;
use crate::error::Result;
use crate::pending::Pending;
use crate::queue::Queue;
use crate::sparse::{Csr, HostCsr, Index, IndexBase};

/// A copy of a CSR or CSC matrix, or of a slice of one. New values for [`Csr::set_values`] come in the order of its `data()`.
///
/// # Errors
/// As [`HostCsr::from_parts`] and [`HostCsr::upload`].
pub fn upload<S: Field, I: SpIndex + Index, P: SpIndex + Index>(
    queue: &Queue,
    matrix: CsMatViewI<'_, S, I, P>,
) -> Result<Csr<S>> {
    let build = if matrix.is_csr() { HostCsr::from_parts::<P, I> } else { HostCsr::from_csc::<P, I> };
    let shape = (matrix.rows() as u64, matrix.cols() as u64);
    build(shape, &matrix.proper_indptr(), matrix.indices(), matrix.data(), IndexBase::Zero)?.upload(queue)
}

/// The matrix in CSR, as it is after all earlier calls.
///
/// # Errors
/// As [`Csr::read`].
pub fn read<S: Field>(queue: &Queue, matrix: &Csr<S>) -> Pending<'static, CsMat<S>> {
    matrix.read(queue).and_then(|matrix| {
        let mut offsets = vec![0; matrix.nrows() as usize + 1];
        matrix.triplets().for_each(|(row, ..)| offsets[row as usize + 1] += 1);
        (1..offsets.len()).for_each(|row| offsets[row] += offsets[row - 1]);
        let (indices, values) = matrix.triplets().map(|(_, col, value)| (col as usize, value)).unzip();
        // It checks that rows are sorted, which ours always are.
        Ok(CsMat::new((matrix.nrows() as usize, matrix.ncols() as usize), offsets, indices, values))
    })
}
