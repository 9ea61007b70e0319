//! Bind groups that are kept for reuse, since making one costs more than the rest of a call.

use std::collections::HashMap;

use parking_lot::Mutex;

use super::bind::Binding;
use super::commands::SLOT;
use super::fault::Context;
use crate::base::error::Result;

const MAX_KEPT: usize = 256;

type Key = (wgpu::BindGroupLayout, Vec<Binding>);

pub(super) struct BindGroups {
    context: Context,
    /// Binding 0 of every group.
    parameters: wgpu::Buffer,
    known: Mutex<HashMap<Key, wgpu::BindGroup>>,
}

impl BindGroups {
    pub fn new(context: Context, parameters: wgpu::Buffer) -> Self {
        Self { context, parameters, known: Mutex::default() }
    }

    pub fn get(&self, key: Key) -> Result<wgpu::BindGroup> {
        let mut known = self.known.lock();
        if let Some(group) = known.get(&key) {
            return Ok(group.clone());
        }
        let parameters =
            wgpu::BufferBinding { buffer: &self.parameters, offset: 0, size: wgpu::BufferSize::new(SLOT as u64) };
        let entries: Vec<_> = (0..)
            .zip([parameters].into_iter().chain(key.1.iter().map(Binding::resource)))
            .map(|(binding, buffer)| wgpu::BindGroupEntry { binding, resource: wgpu::BindingResource::Buffer(buffer) })
            .collect();
        let descriptor = wgpu::BindGroupDescriptor { label: None, layout: &key.0, entries: &entries };
        let group = self.context.catch(|device| device.create_bind_group(&descriptor))?;
        if known.len() >= MAX_KEPT {
            known.clear();
        }
        Ok(known.entry(key).or_insert(group).clone())
    }

    /// They keep their buffers alive, so this is due at every wait and allocation.
    pub fn forget(&self) {
        self.known.lock().clear();
    }
}
