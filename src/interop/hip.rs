//! Sharing a stream and memory with rocBLAS, PyTorch or your own kernels, with no copy.
//!
//! Every call is launched on the stream before it returns, so work on one stream needs no flush or wait between
//! libraries. On NVIDIA, streams are `CUstream`s of the device's primary context, which the CUDA runtime uses.

use std::ffi::c_void;

use super::raw::RawView;
use crate::backend::hip::{self, Hip};
use crate::base::element::Storable;
use crate::base::error::{Result, error, require};
use crate::base::layout::Layout;
use crate::operand::buffer::Buffer;
use crate::operand::view::View;
use crate::runtime::device::Device;
use crate::runtime::queue::Queue;

/// Opens `hip:index`, with all its work going to `stream`. Null is the default stream.
///
/// # Safety
/// `stream` must be a stream of that device. It must outlive the result and everything made on it: buffers, matrices,
/// plans, recordings and `Pending`s.
///
/// # Errors
/// `NoDevice` if there is no such device, or it cannot be opened.
pub unsafe fn adopt_stream(index: usize, stream: *mut c_void) -> Result<Device> {
    // SAFETY: the caller's promise.
    unsafe { hip::adopt(index, stream) }.map(Device::new).map_err(|e| e.within("adopt_stream"))
}

/// The stream that `queue` launches on. It lives as long as the device.
///
/// # Errors
/// `InvalidArgument` if it is not a HIP queue, or is being recorded.
pub fn raw_stream(queue: &Queue) -> Result<*mut c_void> {
    queue.check_live("raw_stream")?;
    queue.backend_as::<Hip>("raw_stream", "HIP").map(Hip::stream)
}

/// `len` elements of your device memory. Dropping the result does not free it. A [`Recording`](crate::Recording) that
/// uses it refuses to run from then on.
///
/// # Safety
/// The memory must be on the queue's device, and stay allocated until the result has been dropped and the work on it has
/// run. It must be readable up to the next multiple of 16 bytes, as every allocator's is. While a call writes to it,
/// no other argument of that call may overlap it, and no work on another stream may use it.
///
/// # Errors
/// `InvalidArgument` if the queue is not a HIP one, or `pointer` is null or not a multiple of 16. For a slice that starts
/// elsewhere, adopt its allocation and give the layout an offset.
pub unsafe fn adopt_ptr<T: Storable>(queue: &Queue, pointer: *mut T, len: u64) -> Result<Buffer<T>> {
    let backend = queue.backend_as::<Hip>("adopt_ptr", "HIP")?;
    require!(
        !pointer.is_null() && pointer.addr().is_multiple_of(16),
        "adopt_ptr: {pointer:p} is null or not a multiple of 16"
    );
    let bytes = len.checked_mul(size_of::<T>() as u64);
    let bytes = bytes.ok_or_else(|| error!(InvalidArgument, "adopt_ptr: {len} elements overflow 64-bit sizes"))?;
    let (memory, tenant) = backend.adopt_memory(pointer.expose_provenance() as u64, bytes)?;
    Ok(Buffer::new(memory, queue.id, len).with_tenant(tenant))
}

/// The device address of the buffer's first element. Use it on the queue's stream, and keep the buffer until that
/// work has been enqueued.
///
/// # Errors
/// `InvalidArgument` if the queue is not the buffer's, is not a HIP one, or is being recorded.
pub fn raw_ptr<T: Storable>(queue: &Queue, buffer: &Buffer<T>) -> Result<*mut T> {
    queue.check_live("raw_ptr")?;
    queue.check_owner("raw_ptr: the buffer", buffer.device)?;
    queue.backend_as::<Hip>("raw_ptr", "HIP")?;
    Ok(std::ptr::with_exposed_provenance_mut(hip::address(&buffer.memory, 0) as usize))
}

/// As [`raw_ptr`], for a view such as an [`Operator`](crate::Operator) gets. Pass an output view by reference.
///
/// # Errors
/// As for [`raw_ptr`]. `InvalidArgument` also for a batch or a conjugated view.
pub fn raw_view<'a, T: Storable, L: Layout>(queue: &Queue, view: impl Into<View<'a, T, L>>) -> Result<RawView<*mut T>> {
    queue.backend_as::<Hip>("raw_view", "HIP")?;
    RawView::new(queue, view.into(), |memory| std::ptr::with_exposed_provenance_mut(hip::address(memory, 0) as usize))
}
