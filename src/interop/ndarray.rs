//! Dense arrays of `ndarray` 0.17, to and from the device.

pub use ::ndarray;
use ::ndarray::{Array, Array1, Array2, Array3, ArrayRef, Dimension, IntoDimension, Ix1, Ix2, Ix3};

use crate::base::element::Storable;
use crate::base::error::{Result, error, require};
use crate::base::layout::{Layout, MatLayout, VecLayout};
use crate::operand::buffer::Buffer;
use crate::operand::view::{MatView, VecView, View};
use crate::runtime::pending::Pending;
use crate::runtime::queue::Queue;

/// A dense copy of a vector with any stride.
///
/// # Errors
/// As [`Queue::upload`].
pub fn upload_vector<T: Storable>(queue: &Queue, vector: &ArrayRef<T, Ix1>) -> Result<Buffer<T>> {
    upload(queue, vector)
}

/// A copy of a matrix with any strides, and its layout: column-major if it was, and otherwise row-major.
///
/// # Errors
/// As [`Queue::upload`].
pub fn upload_matrix<T: Storable>(queue: &Queue, matrix: &ArrayRef<T, Ix2>) -> Result<(Buffer<T>, MatLayout)> {
    let (rows, cols) = (matrix.nrows() as u64, matrix.ncols() as u64);
    if !matrix.is_standard_layout() && matrix.t().is_standard_layout() {
        return Ok((upload(queue, &matrix.t())?, MatLayout::col_major(rows, cols)));
    }
    Ok((upload(queue, matrix)?, MatLayout::row_major(rows, cols)))
}

/// A row-major copy of a batch of matrices, numbered by the first axis, and its layout.
///
/// # Errors
/// As [`Queue::upload`].
pub fn upload_batch<T: Storable>(queue: &Queue, batch: &ArrayRef<T, Ix3>) -> Result<(Buffer<T>, MatLayout)> {
    let (count, rows, cols) = batch.dim();
    Ok((upload(queue, batch)?, MatLayout::row_major(rows as u64, cols as u64).packed(count as u64)))
}

fn upload<T: Storable, D: Dimension>(queue: &Queue, array: &ArrayRef<T, D>) -> Result<Buffer<T>> {
    array
        .as_slice()
        .map_or_else(|| queue.upload(&array.iter().copied().collect::<Vec<_>>()), |slice| queue.upload(slice))
}

/// One vector, as it is after all earlier calls.
///
/// # Errors
/// As [`Queue::read`]. `InvalidArgument` for a batch.
pub fn read_vector<'a, T: Storable>(queue: &Queue, vector: impl Into<VecView<'a, T>>) -> Pending<'static, Array1<T>> {
    let vector: View<T, VecLayout> = vector.into();
    single(vector, || read(queue, vector, vector.len() as usize))
}

/// One matrix, as it is after all earlier calls.
///
/// # Errors
/// As [`Queue::read`]. `InvalidArgument` for a batch.
pub fn read_matrix<T: Storable>(queue: &Queue, matrix: MatView<'_, T>) -> Pending<'static, Array2<T>> {
    single(matrix, || read(queue, matrix, [matrix.nrows(), matrix.ncols()].map(|len| len as usize)))
}

/// A batch of matrices, as it is after all earlier calls.
///
/// # Errors
/// As [`Queue::read`].
pub fn read_batch<T: Storable>(queue: &Queue, batch: MatView<'_, T>) -> Pending<'static, Array3<T>> {
    read(queue, batch, [batch.batch_count(), batch.nrows(), batch.ncols()].map(|len| len as usize))
}

fn single<T: Storable, L: Layout, A: 'static>(
    view: View<T, L>,
    read: impl FnOnce() -> Pending<'static, A>,
) -> Pending<'static, A> {
    Pending::start(|| {
        require!(view.batch_count() == 1, "read: the view is a batch of {}, not one array", view.batch_count());
        Ok(read())
    })
}

fn read<T: Storable, L: Layout, D: Dimension + 'static>(
    queue: &Queue,
    view: View<T, L>,
    shape: impl IntoDimension<Dim = D>,
) -> Pending<'static, Array<T, D>> {
    let shape = shape.into_dimension();
    queue
        .read(view)
        .and_then(|values| Array::from_shape_vec(shape, values).map_err(|cause| error!(Unsupported, "read: {cause}")))
}
