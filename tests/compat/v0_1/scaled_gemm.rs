//! An FP8 product whose scales live on the device, where a kernel could have computed them.

use wavelin::{Device, F8E4M3, Gemm, MatLayout};

const N: u64 = 128;

pub fn main() -> wavelin::Result<()> {
    let device = Device::open().wait()?;
    let q = device.queue();
    let [a, b] = [3, 5].map(|period| (0..N * N).map(|i| (i % period) as f32 - 1.0).collect::<Vec<_>>());
    let exact = |i: u64| (0..N).map(|l| a[(i / N * N + l) as usize] * b[(l * N + i % N) as usize]).sum::<f32>();
    let upload = |values: &[f32]| q.upload(&values.iter().copied().map(F8E4M3::from_f32).collect::<Vec<_>>());
    let (a8, b8, layout) = (upload(&a)?, upload(&b)?, MatLayout::row_major(N, N));
    let (mut scale_a, mut scale_b, mut d) = (q.zeros(1)?, q.zeros(1)?, q.zeros::<f32>(N * N)?);

    println!("On {}", device.info());
    for (on_a, on_b) in [(0.5, 1.0), (1.0, 1.0), (2.0, 1.0), (1.0, 0.5), (1.0, 2.0), (0.5, 2.0), (2.0, 2.0)] {
        q.write(&mut scale_a, &[on_a])?;
        q.write(&mut scale_b, &[on_b])?;
        Gemm::new(a8.view(layout)?, b8.view(layout)?)
            .scale_a(&scale_a)
            .scale_b(&scale_b)
            .run(q, d.view_mut(layout)?)?;
        let result = q.read(&d).wait()?;
        assert!((0..).zip(&result).all(|(i, &got)| got == on_a * on_b * exact(i)));
        println!("scale_a {on_a:<3}  scale_b {on_b:<3}  D[0,1] = {}, and every element is exact", result[1]);
    }
    Ok(())
}
