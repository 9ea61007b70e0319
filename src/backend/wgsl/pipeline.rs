//! Compiles each kernel the first time it is needed.

use super::adapter::Profile;
use super::bind::Bound;
use super::fault::Context;
use super::source;
use crate::backend::Memo;
use crate::backend::cache::Cache;
use crate::backend::launch::{Access, Kernel};
use crate::error::Result;

#[derive(Clone)]
pub(super) struct Pipeline {
    pub compute: wgpu::ComputePipeline,
    pub layout: wgpu::BindGroupLayout,
}

pub(super) struct Pipelines {
    profile: Profile,
    cache: Cache,
    compiled: Memo<Kernel, Pipeline>,
}

impl Pipelines {
    pub fn new(profile: Profile) -> Self {
        Self { profile, cache: Cache::from_env(), compiled: Memo::default() }
    }

    /// `bound` may be any launch of the kernel: they all have the same kinds of binding.
    pub fn get(&self, context: &Context, kernel: Kernel, bound: &Bound) -> Result<Pipeline> {
        self.compiled.get_or_make(kernel, || {
            log::debug!("compiling {kernel:?}");
            let source = source::render(kernel, &self.profile)?;
            let Some(driver) = &self.profile.driver else {
                return context.catch(|device| self.compile(device, &source, bound, None));
            };
            // A driver's cache for each kernel, so that processes never have to merge theirs.
            let compile = |data: Option<&[u8]>| {
                context.catch(|device| {
                    let descriptor = wgpu::PipelineCacheDescriptor { label: None, data, fallback: true };
                    // SAFETY: the data came from `get_data` on this driver, as the entry's key and checksum show.
                    let cache = unsafe { device.create_pipeline_cache(&descriptor) };
                    (self.compile(device, &source, bound, Some(&cache)), cache)
                })
            };
            let (mut fresh, checks) = (None, if self.profile.checked { "checked" } else { "trusted" });
            let data = self.cache.get_or_make([driver.as_str(), checks, &source], || {
                Ok(fresh.insert(compile(None)?).1.get_data().unwrap_or_default())
            })?;
            fresh.map_or_else(|| compile(Some(&data)), Ok).map(|(pipeline, _)| pipeline)
        })
    }

    fn compile(
        &self,
        device: &wgpu::Device,
        source: &str,
        bound: &Bound,
        cache: Option<&wgpu::PipelineCache>,
    ) -> Pipeline {
        let entry = |binding, ty, has_dynamic_offset| wgpu::BindGroupLayoutEntry {
            binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: wgpu::BindingType::Buffer { ty, has_dynamic_offset, min_binding_size: None },
            count: None,
        };
        let mut entries = vec![entry(0, wgpu::BufferBindingType::Uniform, true)];
        entries.extend((1..).zip(&bound.bindings).map(|(binding, bound)| {
            entry(binding, wgpu::BufferBindingType::Storage { read_only: bound.access == Access::Read }, false)
        }));
        let layout =
            device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries });
        let pipeline_layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label: None,
            bind_group_layouts: &[Some(&layout)],
            immediate_size: 0,
        });
        let descriptor = wgpu::ShaderModuleDescriptor { label: None, source: wgpu::ShaderSource::Wgsl(source.into()) };
        // SAFETY: the source is one of our own kernels. `Buffer::view` keeps every operand inside its
        // buffer, `Bound` binds all of it, loads that can pass an edge are clamped, sparse indices
        // come from a checked pattern, every loop is counted, and no divisor is zero.
        let module = unsafe {
            device.create_shader_module_trusted(descriptor, wgpu::ShaderRuntimeChecks::all(self.profile.checked))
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
