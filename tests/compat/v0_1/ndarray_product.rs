//! Multiplies `ndarray` arrays of any strides. Run it with `--features ndarray`.

use wavelin::interop::ndarray::ndarray::{Array, s};
use wavelin::interop::ndarray::{read_batch, read_matrix, read_vector, upload_batch, upload_matrix, upload_vector};
use wavelin::{Device, Gemm, MatLayout};

pub fn main() -> wavelin::Result<()> {
    let device = Device::open().wait()?;
    let q = device.queue();
    let all = Array::from_shape_fn((6, 8), |(i, j)| (i * i + 3 * j) as f32);
    // Every second row from the last, times a column-major view.
    let (a, b) = (all.slice(s![..;-2, ..]), all.t());

    let ((a_buffer, a_layout), (b_buffer, b_layout)) = (upload_matrix(q, &a)?, upload_matrix(q, &b)?);
    let (mut d, layout) = (q.zeros::<f32>(3 * 6)?, MatLayout::col_major(3, 6));
    Gemm::new(a_buffer.view(a_layout)?, b_buffer.view(b_layout)?).run(q, d.view_mut(layout)?)?;
    let product = read_matrix(q, d.view(layout)?).wait()?;
    assert_eq!(product, a.dot(&b));

    assert_eq!(read_vector(q, &upload_vector(q, &all.column(2))?).wait()?, all.column(2));
    let stack = Array::from_shape_fn((2, 3, 4), |(e, i, j)| (100 * e + 10 * i + j) as f32).reversed_axes();
    let (buffer, layout) = upload_batch(q, &stack)?;
    assert_eq!(read_batch(q, buffer.view(layout)?).wait()?, stack);
    println!("{product}");
    Ok(())
}
