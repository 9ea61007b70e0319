//! The buffer and strides of an output view, for a caller's own wgpu code.

use wavelin::interop::RawView;
use wavelin::interop::wgpu31::{raw_device, raw_view};
use wavelin::{Device, Result};

pub fn main() -> Result<()> {
    let device = Device::open_with("wgpu".parse()?).wait()?;
    let q = device.queue();
    let mut buffer = q.zeros::<f32>(4)?;
    let view = buffer.slice_mut(1..3)?;
    let RawView { memory, offset, nrows, ncols, row_stride, .. } = raw_view(q, &view)?;
    assert_eq!((nrows, ncols, row_stride), (2, 1, 1));
    let (_, yours) = raw_device(&device)?;
    yours.write_buffer(&memory, 4 * offset, &[5.0, 6.0].map(f32::to_le_bytes).concat());
    yours.submit([]);
    assert_eq!(q.read(&buffer).wait()?, [0.0, 5.0, 6.0, 0.0]);
    Ok(())
}
