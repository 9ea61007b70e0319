//! Sharing a device and buffers with your own code on wgpu 31, with no copy.
//!
//! wavelin collects its work in batches, so call [`Queue::flush`] before you submit work that must follow it.
//! What you have submitted comes before wavelin's later calls.

pub use wgpu;

use super::raw::RawView;
use crate::backend::wgpu::{self as portable, Wgpu};
use crate::base::element::Storable;
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::operand::buffer::Buffer;
use crate::operand::view::View;
use crate::runtime::device::Device;
use crate::runtime::queue::Queue;

/// The features of this adapter that make wavelin faster, give it `f64` or let it keep subnormals. None is required.
///
/// Matrix cores also need `EXPERIMENTAL_COOPERATIVE_MATRIX`, which is left out because asking for it is `unsafe`.
/// Raising the limits to the adapter's own allows larger buffers and faster kernels.
pub fn wanted_features(adapter: &wgpu::Adapter) -> wgpu::Features {
    portable::wanted_features(adapter) - wgpu::Features::EXPERIMENTAL_COOPERATIVE_MATRIX
}

/// A wavelin device that works on yours, within its features and limits. `device` and `queue` must have come from
/// `adapter`. Your error and device-lost handlers are left alone.
///
/// `bf16` runs on Vulkan's matrices of that type only if you opened the device through `wgpu::hal` with
/// `VK_KHR_shader_bfloat16`. Vulkan cannot be asked which features a device has, so if you enable that extension, also
/// enable its `shaderBFloat16Type` and `shaderBFloat16CooperativeMatrix` wherever the adapter has them.
///
/// # Errors
/// `Unsupported` if a limit is below WebGPU's default for compute shaders. `OutOfMemory`.
pub fn adopt_device(adapter: &wgpu::Adapter, device: &wgpu::Device, queue: &wgpu::Queue) -> Result<Device> {
    portable::adopt(adapter, device, queue).map(Device::new).map_err(|e| e.within("adopt_device"))
}

/// The device and queue that `device` works on, after flushing its work.
///
/// # Errors
/// `InvalidArgument` if it is not a wgpu device. `DeviceLost`.
pub fn raw_device(device: &Device) -> Result<(wgpu::Device, wgpu::Queue)> {
    let backend = device.queue().backend_as::<Wgpu>("raw_device", "wgpu")?;
    device.queue().flush().map(|()| backend.handles())
}

/// All of your buffer, as elements of `T`. Do not destroy it while the result, or work or a recording that uses it, is
/// alive.
///
/// # Errors
/// `InvalidArgument` if it is on another device, lacks one of the usages `STORAGE`, `COPY_SRC` and `COPY_DST`, or is not a
/// positive multiple of 16 bytes, which is how wide kernels load. Also if a [`Buffer`] already stands for it, since
/// borrows could then no longer keep an output from overlapping an input. In a browser, a buffer of another device shows
/// only later, as `DeviceLost`.
pub fn adopt_buffer<T: Storable>(queue: &Queue, buffer: &wgpu::Buffer) -> Result<Buffer<T>> {
    let memory = queue.backend_as::<Wgpu>("adopt_buffer", "wgpu")?.adopt_buffer(buffer);
    Ok(Buffer::new(memory.map_err(|e| e.within("adopt_buffer"))?, queue.id, buffer.size() / size_of::<T>() as u64))
}

/// The wgpu buffer behind `buffer`, after flushing the queue. Its elements start at byte 0, and it is padded to 16 bytes.
///
/// # Errors
/// `InvalidArgument` if the queue is not the buffer's, is not a wgpu one, or is being recorded. `DeviceLost`.
pub fn raw_buffer<T: Storable>(queue: &Queue, buffer: &Buffer<T>) -> Result<wgpu::Buffer> {
    queue.check_live("raw_buffer")?;
    queue.check_owner("raw_buffer: the buffer", buffer.device)?;
    let raw = queue.backend_as::<Wgpu>("raw_buffer", "wgpu")?.lend_buffer(&buffer.memory);
    queue.flush().map(|()| raw)
}

/// As [`raw_buffer`], for a view such as an [`Operator`](crate::Operator) gets. Pass an output view by reference.
///
/// # Errors
/// As for [`raw_buffer`]. `InvalidArgument` also for a batch or a conjugated view.
pub fn raw_view<'a, T: Storable, L: Layout>(
    queue: &Queue,
    view: impl Into<View<'a, T, L>>,
) -> Result<RawView<wgpu::Buffer>> {
    let backend = queue.backend_as::<Wgpu>("raw_view", "wgpu")?;
    let raw = RawView::new(queue, view.into(), |memory| backend.lend_buffer(memory))?;
    queue.flush().map(|()| raw)
}
