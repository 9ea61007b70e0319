//! Compiles each kernel the first time it is needed.

use super::adapter::Profile;
use super::bind::Bound;
use super::fault::Context;
use super::source;
use super::spirv::Amendments;
use crate::backend::gpu::cache::{self, Cache};
use crate::base::error::Result;
use crate::base::memo::Memo;
use crate::op::{Access, Kernel};

#[derive(Clone)]
pub(super) struct Pipeline {
    pub compute: wgpu::ComputePipeline,
    pub layout: wgpu::BindGroupLayout,
}

pub(super) struct Pipelines {
    profile: Profile,
    cache: Cache,
    /// wgpu keeps an evicted pipeline alive until its dispatches have run.
    compiled: Memo<Kernel, Pipeline>,
}

pub(super) fn buffer_entry(binding: u32, ty: wgpu::BufferBindingType) -> wgpu::BindGroupLayoutEntry {
    let has_dynamic_offset = ty == wgpu::BufferBindingType::Uniform;
    let ty = wgpu::BindingType::Buffer { ty, has_dynamic_offset, min_binding_size: None };
    wgpu::BindGroupLayoutEntry { binding, visibility: wgpu::ShaderStages::COMPUTE, ty, count: None }
}

/// For a kernel with its parameters in binding 0, and then these.
pub(super) fn layouts(
    device: &wgpu::Device,
    operands: impl IntoIterator<Item = wgpu::BindGroupLayoutEntry>,
) -> (wgpu::BindGroupLayout, wgpu::PipelineLayout) {
    let entries: Vec<_> = [buffer_entry(0, wgpu::BufferBindingType::Uniform)].into_iter().chain(operands).collect();
    let layout = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries });
    let descriptor =
        wgpu::PipelineLayoutDescriptor { label: None, bind_group_layouts: &[Some(&layout)], immediate_size: 0 };
    let pipeline_layout = device.create_pipeline_layout(&descriptor);
    (layout, pipeline_layout)
}

impl Pipelines {
    pub fn new(profile: Profile) -> Self {
        Self { compiled: cache::in_memory(profile.hardware.class), profile, cache: Cache::from_env() }
    }

    /// `bound` may be any launch of the kernel: they all have the same kinds of binding.
    pub fn get(&self, context: &Context, kernel: &Kernel, bound: &Bound) -> Result<Pipeline> {
        self.compiled.get_or_make(kernel.clone(), || {
            log::debug!("compiling {kernel:?}");
            let source = source::render(kernel, &self.profile)?;
            let amendments = Amendments::of(kernel, &self.profile);
            let spirv = amendments.module(&source, &self.profile)?;
            let Some(driver) = &self.profile.driver else {
                return context.catch(|device| self.compile(device, &source, spirv.as_deref(), bound, None));
            };
            // A driver's cache for each kernel, so that processes never have to merge theirs.
            let compile = |data: Option<&[u8]>| {
                context.catch(|device| {
                    let descriptor = wgpu::PipelineCacheDescriptor { label: None, data, fallback: true };
                    // SAFETY: the data came from `get_data` on this driver, as the entry's key and checksum show.
                    let cache = unsafe { device.create_pipeline_cache(&descriptor) };
                    (self.compile(device, &source, spirv.as_deref(), bound, Some(&cache)), cache)
                })
            };
            let (mut fresh, checks) = (None, if self.profile.checked { "checked" } else { "trusted" });
            // Kernels with unlike matrices can have the same source.
            let form = format!("{amendments:?}");
            let data = self.cache.get_or_make([driver.as_str(), checks, &form, &source], || {
                Ok(fresh.insert(compile(None)?).1.get_data().unwrap_or_default())
            })?;
            fresh.map_or_else(|| compile(Some(&data)), Ok).map(|(pipeline, _)| pipeline)
        })
    }

    fn compile(
        &self,
        device: &wgpu::Device,
        source: &str,
        spirv: Option<&[u32]>,
        bound: &Bound,
        cache: Option<&wgpu::PipelineCache>,
    ) -> Pipeline {
        let operands = (1..).zip(&bound.bindings).map(|(binding, bound)| {
            buffer_entry(binding, wgpu::BufferBindingType::Storage { read_only: bound.access == Access::Read })
        });
        let (layout, pipeline_layout) = layouts(device, operands);
        let descriptor = wgpu::ShaderModuleDescriptor { label: None, source: wgpu::ShaderSource::Wgsl(source.into()) };
        // SAFETY: the source is one of our own kernels. `Buffer::view` keeps every operand inside its
        // buffer, `Bound` binds all of it, loads that can pass an edge are clamped, sparse indices
        // come from a checked pattern, every loop is counted, and no divisor is zero.
        // `spirv` is that source, which naga has validated for this device's features, with only those amendments
        // that the driver offers.
        let module = unsafe {
            match spirv {
                None => device
                    .create_shader_module_trusted(descriptor, wgpu::ShaderRuntimeChecks::all(self.profile.checked)),
                Some(words) => device.create_shader_module_passthrough(wgpu::ShaderModuleDescriptorPassthrough {
                    // Only Metal reads the size.
                    entry_points: vec![wgpu::PassthroughShaderEntryPoint {
                        name: "main".into(),
                        workgroup_size: (0, 0, 0),
                    }]
                    .into(),
                    spirv: Some(words.into()),
                    ..Default::default()
                }),
            }
        };
        let compute = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: Some(&pipeline_layout),
            module: &module,
            entry_point: Some("main"),
            // Every kernel writes its shared memory before reading it.
            compilation_options: wgpu::PipelineCompilationOptions {
                constants: &[],
                zero_initialize_workgroup_memory: false,
            },
            cache,
        });
        Pipeline { compute, layout }
    }
}
