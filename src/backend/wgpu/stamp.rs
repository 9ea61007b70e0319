//! The device's own record of the work that it has finished.
//!
//! A fence is not enough: on Metal it also advances past work that the watchdog has killed. So a pass ends with a
//! *stamp*, which advances a tally only from the value that the stamp before it left, and a run of copies ends with a
//! *mark*, which the next stamp expects. One lost link holds the tally back for good, and every wait compares a copy
//! of it, the *receipt*. A stamp's values come with the batch's parameters, so losing those shows too.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use wgpu::BufferBindingType;

use super::commands::{Dispatch, Grid, SLOT};
use super::fault::Context;
use super::pipeline::{buffer_entry, layouts};
use crate::base::error::Result;
use crate::op::WORD;

/// The count and the mark.
pub(super) type Tally = [u32; 2];
pub(super) const TALLY_BYTES: u64 = size_of::<Tally>() as u64;

pub(super) struct Stamps {
    buffer: wgpu::Buffer,
    pipeline: wgpu::ComputePipeline,
    bindings: wgpu::BindGroup,
    /// What the buffer holds if all that has been encoded has run.
    pub expected: Tally,
    /// The last count. It starts anywhere, so that what a recycled buffer happens to hold is not taken for a receipt.
    count: u32,
    /// Whether a pass or a run of copies can be lost while the rest of its submission runs. Metal makes a command buffer
    /// of each, and kills them singly. A software adapter is treated alike, which lets that be tested.
    pub loses_parts: bool,
}

impl Stamps {
    pub fn new(context: &Context, parameters: &wgpu::Buffer) -> Result<Self> {
        let buffer = context.buffer(TALLY_BYTES, super::USAGE, false)?;
        let (pipeline, bindings) = context.catch(|device| {
            let tally = buffer_entry(1, BufferBindingType::Storage { read_only: false });
            let (layout, pipeline_layout) = layouts(device, [tally]);
            let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: None,
                layout: Some(&pipeline_layout),
                module: &device.create_shader_module(wgpu::include_wgsl!("stamp.wgsl")),
                entry_point: None,
                compilation_options: Default::default(),
                cache: None,
            });
            let slot = wgpu::BufferBinding { buffer: parameters, offset: 0, size: wgpu::BufferSize::new(SLOT as u64) };
            let entries = [(0, wgpu::BindingResource::Buffer(slot)), (1, buffer.as_entire_binding())]
                .map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource });
            let descriptor = wgpu::BindGroupDescriptor { label: None, layout: &layout, entries: &entries };
            (pipeline, device.create_bind_group(&descriptor))
        })?;
        let adapter = context.device.adapter_info();
        let loses_parts = adapter.backend == wgpu::Backend::Metal || adapter.device_type == wgpu::DeviceType::Cpu;
        let count = RandomState::new().hash_one(()) as u32;
        Ok(Self { buffer, pipeline, bindings, expected: [0; 2], count, loses_parts })
    }

    pub fn stamp(&mut self) -> Grid {
        self.count = self.count.wrapping_add(1);
        let parameters = vec![self.expected[0], self.expected[1], self.count];
        self.expected = [self.count, 1];
        let (first, pipeline, bindings) = (parameters[0], self.pipeline.clone(), self.bindings.clone());
        Grid { dispatch: Arc::new(Dispatch { pipeline, bindings, parameters }), first, grid: [1; 2] }
    }

    /// There must be a stamp between any two marks.
    pub fn mark(&mut self, encoder: &mut wgpu::CommandEncoder) {
        encoder.clear_buffer(&self.buffer, WORD, Some(WORD));
        self.expected[1] = 0;
    }

    /// Copies the tally to the end of `receipt`.
    pub fn sign(&self, encoder: &mut wgpu::CommandEncoder, receipt: &wgpu::Buffer) {
        encoder.copy_buffer_to_buffer(&self.buffer, 0, receipt, receipt.size() - TALLY_BYTES, TALLY_BYTES);
    }
}
