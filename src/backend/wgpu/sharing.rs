//! Buffers that the caller's own wgpu code also holds.

use wgpu::BufferUsages;

use super::{Allocation, USAGE, Wgpu, buffer_of};
use crate::base::error::{Result, error, require};
use crate::op::{Memory, VECTOR, WeakMemory};

impl Wgpu {
    pub(crate) fn handles(&self) -> (wgpu::Device, wgpu::Queue) {
        self.context.share();
        (self.context.device.clone(), self.context.queue.clone())
    }

    pub(crate) fn adopt_buffer(&self, buffer: &wgpu::Buffer) -> Result<Memory> {
        let (bytes, lacking) = (buffer.size(), USAGE - buffer.usage());
        require!(lacking == BufferUsages::empty(), "the buffer lacks the usage {lacking:?}");
        require!(
            bytes > 0 && bytes.is_multiple_of(VECTOR),
            "the buffer has {bytes} bytes, not a positive multiple of {VECTOR}"
        );
        // wgpu has no way to ask whose a buffer is, but it refuses to encode a command on another's.
        let probe = self.context.catch(|device| {
            let mut encoder = device.create_command_encoder(&wgpu::CommandEncoderDescriptor::default());
            encoder.clear_buffer(buffer, 0, Some(VECTOR));
            drop(encoder.finish());
        });
        self.context.check()?;
        probe.map_err(|cause| {
            error!(InvalidArgument, "the buffer belongs to another device, or is destroyed ({cause})")
        })?;
        let mut shared = self.shared.lock();
        require!(!holds(&mut shared, buffer), "a Buffer already stands for it; use that one, or drop it first");
        let memory = Memory::allocate(bytes, self.info.max_buffer_bytes, |_| Ok(self.stream.track(buffer.clone())))?;
        memory.get::<Allocation>().share();
        shared.push(memory.downgrade());
        Ok(memory)
    }

    pub(crate) fn lend_buffer(&self, memory: &Memory) -> wgpu::Buffer {
        memory.get::<Allocation>().share();
        let mut shared = self.shared.lock();
        if !holds(&mut shared, buffer_of(memory)) {
            shared.push(memory.downgrade());
        }
        buffer_of(memory).clone()
    }
}

/// Also forgets the memory that has been dropped.
fn holds(shared: &mut Vec<WeakMemory>, buffer: &wgpu::Buffer) -> bool {
    shared.retain(|memory| memory.strong_count() > 0);
    shared
        .iter()
        .filter_map(WeakMemory::upgrade)
        .any(|memory| memory.downcast_ref::<Allocation>().is_some_and(|held| held.buffer == *buffer))
}
