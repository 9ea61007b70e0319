//! Unlike inputs, two batch axes, groups, short sums, and the epilogues of a second pass.

use wavelin::*;

const SQUARE: [f32; 4] = [1.0, -2.0, 3.0, 4.0];

/// The product's result, in two rows, is within 1e-5 of `wanted`.
fn gives(q: &Queue, product: Gemm<f32>, wanted: &[f32]) -> Result<()> {
    let mut d = q.zeros::<f32>(wanted.len() as u64)?;
    product.run(q, d.view_mut(MatLayout::row_major(2, wanted.len() as u64 / 2))?)?;
    let found = q.read(&d).wait()?;
    assert!(found.iter().zip(wanted).all(|(x, y)| (x - y).abs() < 1e-5), "{found:?} is not {wanted:?}");
    Ok(())
}

fn inputs(device: &Device) -> Result<()> {
    let (q, square) = (device.queue(), MatLayout::row_major(2, 2));
    let (x, w) = (q.upload(&SQUARE)?, q.upload(&SQUARE.map(bf16::from_f32))?);
    gives(q, Gemm::new(x.view(square)?, w.view(square)?), &[-5.0, -10.0, 15.0, 10.0])?;
    gives(q, Gemm::new(x.view(square)?, w.batch(square, &[0])?.t()), &[5.0, -5.0, -5.0, 25.0])?;

    let codes = q.upload(&SQUARE.map(F8E4M3::from_f32))?;
    let product = Gemm::new(codes.view(square)?, codes.view(square)?);
    gives(q, product.summation(Summation::Short), &[-5.0, -10.0, 15.0, 10.0])?;
    let (product, mut d) = (Gemm::new(codes.view(square)?, codes.view(square)?), q.zeros::<f32>(4)?);
    let first: Algorithm = product.algorithms(device, d.view_mut(square)?)?.remove(0);
    assert_eq!((first.summation(), first.uses_vendor_library()), (Summation::Full, false));
    assert!(device.info().keeps_subnormals);

    // Each two of four heads share a key.
    let one = MatLayout::row_major(1, 1);
    let keys = q.upload(&[10.0f32, 100.0])?;
    Gemm::new(x.view(one.packed(4))?, keys.view(one.batched(2, 0).batched(2, 1))?)
        .run(q, d.view_mut(one.packed(4))?)?;
    assert_eq!(q.read(&d).wait()?, [10.0, -20.0, 300.0, 400.0]);
    Ok(())
}

fn groups(q: &Queue) -> Result<()> {
    let (x, ends) = (q.upload(&[1.0f32, 0.0, 0.0, 1.0, 1.0, 1.0, 2.0, 2.0])?, q.upload(&[3, 3, 4])?);
    let (w, mut y) = (q.upload(&[1.0f32, 2.0, 10.0, 20.0, 100.0, 200.0])?, q.zeros::<f32>(4)?);
    let x = x.view(MatLayout::row_major(4, 2))?;
    let (weights, column, row) =
        (MatLayout::row_major(1, 2).packed(3), MatLayout::row_major(4, 1), MatLayout::row_major(1, 4));
    Gemm::new(x, w.view(weights)?.t()).grouped(Groups::by_row_ends(&ends)).run(q, y.view_mut(column)?)?;
    assert_eq!(q.read(&y).wait()?, [1.0, 2.0, 3.0, 600.0]);
    Gemm::new(w.view(weights)?, x.t()).alpha(2.0).grouped(Groups::by_col_ends(&ends)).run(q, y.view_mut(row)?)?;
    assert_eq!(q.read(&y).wait()?, [2.0, 4.0, 6.0, 1200.0]);
    let (dy, mut dw) = (q.full(4, 1.0f32)?, q.zeros::<f32>(6)?);
    Gemm::new(dy.view(row)?, x).grouped(Groups::by_inner_ends(&ends)).run(q, dw.view_mut(weights)?)?;
    assert_eq!(q.read(&dw).wait()?, [2.0, 2.0, 0.0, 0.0, 2.0, 2.0]);
    Ok(())
}

fn epilogues(q: &Queue) -> Result<()> {
    let square = MatLayout::row_major(2, 2);
    let (x, identity) = (q.upload(&SQUARE)?, q.upload(&[1.0f32, 0.0, 0.0, 1.0])?);
    let (x, identity) = (x.view(square)?, identity.view(square)?);
    let product = || Gemm::new(x, identity);
    gives(q, product().activation(Activation::GeluErf), &[0.841345, -0.0455003, 2.99595, 3.999873])?;
    gives(q, product().swiglu(SwiGlu::Halves), &[-1.462117, 11.43089])?;
    gives(q, product().swiglu(SwiGlu::GptOss), &[-0.845796, 14.909644])?;
    gives(q, product().clamp(-1.0, 3.5), &[1.0, -1.0, 3.0, 3.5])?;

    let (mut z, mut halved) = (q.zeros::<f32>(4)?, q.zeros::<f16>(4)?);
    let relu = || Gemm::new(x, identity).activation(Activation::Relu);
    gives(q, relu().save_preactivation(z.view_mut(square)?), &[1.0, 0.0, 3.0, 4.0])?;
    gives(q, relu().save_scaled_preactivation(0.5, halved.view_mut(square)?), &[1.0, 0.0, 3.0, 4.0])?;
    assert_eq!(q.read(&z).wait()?, SQUARE);
    assert_eq!(q.read(&halved).wait()?, [0.5, -1.0, 1.5, 2.0].map(f16::from_f32));

    let mut sums = q.zeros::<f32>(2)?;
    let backward = product().activation_gradient(Activation::Relu, z.view(square)?);
    gives(q, backward.bias_gradient_per_col(&mut sums), &[1.0, 0.0, 3.0, 4.0])?;
    assert_eq!(q.read(&sums).wait()?, [4.0, 4.0]);
    gives(q, product().bias_gradient_per_row(&mut sums), &SQUARE)?;
    assert_eq!(q.read(&sums).wait()?, [-1.0, 7.0]);
    gives(q, Gemm::new(identity, x).col_sums_of_b(&mut sums), &SQUARE)?;
    assert_eq!(q.read(&sums).wait()?, [4.0, 2.0]);
    gives(q, product().row_sums_of_a(&mut sums), &SQUARE)?;
    assert_eq!(q.read(&sums).wait()?, [-1.0, 7.0]);
    Ok(())
}

pub fn main() -> Result<()> {
    let device = Device::open_with(Selector::Cpu).wait()?;
    inputs(&device)?;
    groups(device.queue())?;
    epilogues(device.queue())
}
