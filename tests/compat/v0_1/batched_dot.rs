//! Batches of dot products: a stride apart, at listed offsets, and conjugated.

use wavelin::{Complex32, Device, VecLayout};

pub fn main() -> wavelin::Result<()> {
    let device = Device::open().wait()?;
    let q = device.queue();
    let x = q.upload(&(0..12).map(|i| Complex32::new(i as f32, 1.0)).collect::<Vec<_>>())?;
    let ones = q.full(4, Complex32::ONE)?;
    let (rows, each) = (x.view(VecLayout::dense(4).packed(3))?, ones.view(VecLayout::dense(4).batched(3, 0))?);

    let sums = q.dot_host(rows, each).wait()?;
    assert_eq!(sums, [6.0, 22.0, 38.0].map(|re| Complex32::new(re, 4.0)));

    let windows = q.dot_host(x.batch(VecLayout::dense(4), &[8, 0, 1])?, each).wait()?;
    assert_eq!(windows, [38.0, 6.0, 10.0].map(|re| Complex32::new(re, 4.0)));

    let mut squares = q.zeros(3)?;
    q.dotc(rows, rows, &mut squares)?; // These stay on the device until they are read.
    let squares = q.read(&squares).wait()?;
    assert_eq!(squares, [18.0, 130.0, 370.0].map(Complex32::from));

    for (name, results) in [("strided", sums), ("listed", windows), ("x* x", squares)] {
        println!("{name:<8} {}", results.iter().map(ToString::to_string).collect::<Vec<_>>().join("  "));
    }
    Ok(())
}
