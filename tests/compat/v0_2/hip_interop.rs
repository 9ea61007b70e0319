//! The address and strides of a view, for a caller's own HIP kernel.

use wavelin::interop::RawView;
use wavelin::interop::hip::{raw_ptr, raw_view};
use wavelin::{Device, MatLayout, Result, Selector};

pub fn main() -> Result<()> {
    let device = Device::open_with(Selector::HipAt(0)).wait()?;
    let q = device.queue();
    let buffer = q.zeros::<f32>(16)?;
    let raw: RawView<*mut f32> = raw_view(q, buffer.view(MatLayout::row_major(2, 3).offset(5))?.t())?;
    assert_eq!(raw.memory, raw_ptr(q, &buffer)?);
    assert_eq!((raw.offset, raw.nrows, raw.ncols, raw.row_stride, raw.col_stride), (5, 3, 2, 1, 3));
    Ok(())
}
