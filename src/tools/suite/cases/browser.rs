//! What a browser lacks: waiting, files, threads, 64-bit shader floats, and devices that end when they are dropped.

use crate::ErrorKind::Unsupported;
use crate::tools::suite::checked::{Checked, refused, same};
use crate::tools::suite::harness::{Case, Trial};
use crate::{Device, Gemm, HostCsr, HostMatrix, MatLayout, Selector};

pub(super) fn cases() -> Vec<Case> {
    vec![
        Case::quick("browser/refusals", refusals),
        Case::quick("browser/cpu", cpu),
        Case::quick("browser/devices/dropped", dropped),
        #[cfg(feature = "wgpu")]
        Case::quick("browser/devices/adopted", adopted),
    ]
}

async fn refusals(trial: &mut Trial<'_>) -> Checked {
    let (q, x) = (trial.q, trial.q.upload(&[1.5f64, 2.5])?);
    refused(q.read(&x).wait(), Unsupported, "await it")?;
    refused(q.dot_host(&x, &x).await, Unsupported, "64-bit shader floats")?;
    same(&q.read(&x).await?, &[1.5, 2.5])?;

    let (matrix, mut text) = (HostMatrix::from_col_major((2, 1), vec![3.0f32, 4.0])?, Vec::new());
    refused(HostCsr::<f32>::open_mtx("a.mtx"), Unsupported, "has no files")?;
    refused(matrix.save_mtx("a.mtx"), Unsupported, "has no files")?;
    matrix.write_mtx(&mut text)?;
    same(HostMatrix::<f32>::read_mtx(&text[..])?.values(), matrix.values())
}

/// The product is large enough to be shared among threads, if there were any.
async fn cpu(_: &mut Trial<'_>) -> Checked {
    const N: u64 = 192;
    let device = Device::open_with(Selector::Cpu).await?;
    let (q, square) = (device.queue(), MatLayout::row_major(N, N));
    let (a, mut d) = (q.full(N * N, 2.0f64)?, q.zeros::<f64>(N * N)?);
    Gemm::new(a.view(square)?, a.view(square)?).run(q, d.view_mut(square)?)?;
    same(&q.read(&d).await?, &vec![4.0 * N as f64; (N * N) as usize])
}

/// wavelin destroys a device of its own, but not while a result is still on its way.
async fn dropped(_: &mut Trial<'_>) -> Checked {
    let device = Device::open_with(Selector::Wgpu).await?;
    let x = device.queue().full(3, 1.5f32)?;
    let values = device.queue().read(&x);
    drop((x, device));
    same(&values.await?, &[1.5; 3])
}

/// The caller's device and buffer work through wavelin, and again after wavelin has let go of them.
#[cfg(feature = "wgpu")]
async fn adopted(_: &mut Trial<'_>) -> Checked {
    use crate::base::error::error;
    use crate::interop::wgpu31::{adopt_buffer, adopt_device, wgpu};

    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle());
    let adapter = instance.request_adapter(&Default::default()).await.map_err(|why| error!(NoDevice, "{why}"))?;
    let (gpu, queue) = adapter.request_device(&Default::default()).await.map_err(|why| error!(NoDevice, "{why}"))?;
    let usage = wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC | wgpu::BufferUsages::COPY_DST;
    let theirs = gpu.create_buffer(&wgpu::BufferDescriptor { label: None, size: 16, usage, mapped_at_creation: false });
    queue.write_buffer(&theirs, 0, bytemuck::bytes_of(&[1.0f32, 2.0, 3.0, 4.0]));
    for wanted in [[5.0, 6.0, 7.0, 8.0], [9.0, 10.0, 11.0, 12.0]] {
        let device = adopt_device(&adapter, &gpu, &queue)?;
        let (q, square) = (device.queue(), MatLayout::row_major(2, 2));
        let (mut d, a) = (adopt_buffer::<f32>(q, &theirs)?, q.upload(&[1.0f32; 8])?);
        let a = a.view(MatLayout::row_major(2, 4))?;
        Gemm::new(a, a.t()).beta(1.0).run(q, d.view_mut(square)?)?;
        same(&q.read(&d).await?, &wanted)?;
    }
    gpu.destroy();
    Ok(())
}
