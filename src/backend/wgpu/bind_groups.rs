//! Bind groups that are kept for reuse, since making one costs more than the rest of a call.

use std::num::NonZeroUsize;

use lru::LruCache;
use parking_lot::Mutex;

use super::bind::Binding;
use super::commands::SLOT;
use super::fault::Context;
use crate::base::error::Result;

const MAX_KEPT: NonZeroUsize = NonZeroUsize::new(256).unwrap();

type Key = (wgpu::BindGroupLayout, Vec<Binding>);

pub(super) struct BindGroups {
    context: Context,
    /// Binding 0 of every group.
    parameters: wgpu::Buffer,
    known: Mutex<LruCache<Key, wgpu::BindGroup>>,
}

impl BindGroups {
    pub fn new(context: Context, parameters: wgpu::Buffer) -> Self {
        Self { context, parameters, known: Mutex::new(LruCache::sparse(MAX_KEPT)) }
    }

    pub fn get(&self, key: Key) -> Result<wgpu::BindGroup> {
        self.known.lock().try_get_or_insert_with_key(key, |key| self.create(key)).cloned()
    }

    fn create(&self, key: &Key) -> Result<wgpu::BindGroup> {
        let parameters =
            wgpu::BufferBinding { buffer: &self.parameters, offset: 0, size: wgpu::BufferSize::new(SLOT as u64) };
        let entries: Vec<_> = (0..)
            .zip([parameters].into_iter().chain(key.1.iter().map(Binding::resource)))
            .map(|(binding, buffer)| wgpu::BindGroupEntry { binding, resource: wgpu::BindingResource::Buffer(buffer) })
            .collect();
        let descriptor = wgpu::BindGroupDescriptor { label: None, layout: &key.0, entries: &entries };
        self.context.catch(|device| device.create_bind_group(&descriptor))
    }

    /// Drops those that name `buffer`, since they would keep it alive.
    pub fn forget(&self, buffer: &wgpu::Buffer) {
        let mut known = self.known.lock();
        let keys = known.iter().map(|(key, _)| key);
        for key in Vec::from_iter(keys.filter(|key| key.1.iter().any(|binding| binding.buffer == *buffer)).cloned()) {
            known.pop(&key);
        }
    }
}
