//! Sparse matrices of `sprs` 0.11, to and from the device.

pub use ::sprs;
use ::sprs::{CsMat, CsMatViewI, SpIndex};

use crate::base::element::Field;
use crate::base::error::{Result, zeroed_vec};
use crate::runtime::pending::Pending;
use crate::runtime::queue::Queue;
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
        let mut offsets = zeroed_vec::<usize>(matrix.nrows() + 1)?;
        matrix.triplets().for_each(|(row, ..)| offsets[row as usize + 1] += 1);
        (1..offsets.len()).for_each(|row| offsets[row] += offsets[row - 1]);
        let (mut indices, mut values) = (zeroed_vec(matrix.nnz())?, zeroed_vec(matrix.nnz())?);
        matrix.triplets().enumerate().for_each(|(i, (_, col, value))| (indices[i], values[i]) = (col as usize, value));
        // It checks that rows are sorted, which ours always are.
        Ok(CsMat::new((matrix.nrows() as usize, matrix.ncols() as usize), offsets, indices, values))
    })
}
