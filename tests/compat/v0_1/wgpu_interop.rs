//! Runs your shader, a product and your shader again on one buffer, on a device with no features and default limits.

use wavelin::interop::wgpu31::{adopt_buffer, adopt_device, raw_buffer, raw_device, wgpu};
use wavelin::{ErrorKind, Gemm, MatLayout};

const SHADER: &str = "
    @group(0) @binding(0) var<storage, read_write> values: array<f32>;

    @compute @workgroup_size(64)
    fn add_index(@builtin(global_invocation_id) id: vec3u) {
        values[id.x] += f32(id.x % 4u);
    }
";

pub fn main() -> Result<(), Box<dyn std::error::Error>> {
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle());
    let adapter = pollster::block_on(instance.request_adapter(&Default::default()))?;
    let (gpu, gpu_queue) = pollster::block_on(adapter.request_device(&Default::default()))?;
    let usage = wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC | wgpu::BufferUsages::COPY_DST;
    let descriptor = wgpu::BufferDescriptor { label: None, size: 64 * 4, usage, mapped_at_creation: false };
    let yours = gpu.create_buffer(&descriptor);
    let module = gpu.create_shader_module(wgpu::ShaderModuleDescriptor {
        label: None,
        source: wgpu::ShaderSource::Wgsl(SHADER.into()),
    });
    let pipeline = gpu.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: None,
        layout: None,
        module: &module,
        entry_point: None,
        compilation_options: Default::default(),
        cache: None,
    });
    let run_shader = |buffer: &wgpu::Buffer| {
        let entries = [wgpu::BindGroupEntry { binding: 0, resource: buffer.as_entire_binding() }];
        let layout = pipeline.get_bind_group_layout(0);
        let group =
            gpu.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout: &layout, entries: &entries });
        let mut encoder = gpu.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&pipeline);
        pass.set_bind_group(0, &group, &[]);
        pass.dispatch_workgroups(1, 1, 1);
        drop(pass);
        gpu_queue.submit([encoder.finish()]);
    };

    let device = adopt_device(&adapter, &gpu, &gpu_queue)?;
    let (q, square) = (device.queue(), MatLayout::row_major(8, 8));
    let (mut shared, mut ones) = (adopt_buffer::<f32>(q, &yours)?, q.full(64, 1.0f32)?);
    run_shader(&yours);
    // shared = ones * ones + 10 * shared
    Gemm::new(ones.view(square)?, ones.view(square)?).beta(10.0).run(q, shared.view_mut(square)?)?;
    q.flush()?;
    run_shader(&yours);
    assert_eq!(q.read(&shared).wait()?, [8.0, 19.0, 30.0, 41.0].repeat(16));

    // The other way round, which flushes by itself.
    q.axpby(1.0, &shared, -1.0, &mut ones)?;
    run_shader(&raw_buffer(q, &ones)?);
    assert_eq!(raw_device(&device)?, (gpu.clone(), gpu_queue.clone()));
    assert_eq!(q.read(&ones).wait()?, [7.0, 19.0, 31.0, 43.0].repeat(16));

    // One Buffer stands for a wgpu buffer at a time, and it must be this device's and have every usage.
    let (other, _) = pollster::block_on(adapter.request_device(&Default::default()))?;
    let unreadable = gpu.create_buffer(&wgpu::BufferDescriptor { usage: wgpu::BufferUsages::STORAGE, ..descriptor });
    for refused in [&yours, &raw_buffer(q, &ones)?, &other.create_buffer(&descriptor), &unreadable] {
        assert_eq!(adopt_buffer::<f32>(q, refused).unwrap_err().kind(), ErrorKind::InvalidArgument);
    }
    drop(shared);
    assert_eq!(q.read(&adopt_buffer::<f32>(q, &yours)?).wait()?[0], 8.0);
    println!("Shared two buffers on {}", device.info());
    Ok(())
}
