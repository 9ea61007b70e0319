//! A batched linear layer in FP8, with one scale for the inputs and one for each output channel.

use wavelin::{Buffer, Device, F8E4M3, F8E4M3Fnuz, Fp8, Gemm, Granularity, MatLayout, Queue, Result, Scale};

const BATCH: u64 = 4;
const TOKENS: u64 = 32;
const INPUTS: u64 = 256;
const OUTPUTS: u64 = 64;

fn noise(q: &Queue, len: u64, seed: f64) -> Result<Buffer<f32>> {
    q.upload(&(0..len).map(|i| ((i as f64 + seed).sin() * 43758.5).fract() as f32).collect::<Vec<_>>())
}

/// The layer's error relative to f32.
fn relative_error<F: Fp8>(q: &Queue) -> Result<f32> {
    let (x, w) = (noise(q, BATCH * TOKENS * INPUTS, 0.1)?, noise(q, OUTPUTS * INPUTS, 0.7)?);
    let (inputs, weights) = (MatLayout::row_major(TOKENS, INPUTS).packed(BATCH), MatLayout::row_major(OUTPUTS, INPUTS));
    let (shared, outputs) = (weights.batched(BATCH, 0), MatLayout::row_major(TOKENS, OUTPUTS).packed(BATCH));
    let (mut y, mut exact) = (q.zeros::<f32>(outputs.required_len()?)?, q.zeros::<f32>(outputs.required_len()?)?);

    let (x8, x_scale) = q.quantize::<F>(&x)?;
    let (mut w8, mut w_scales) = (q.zeros::<F>(w.len())?, q.zeros(OUTPUTS)?);
    q.quantize_into(w.view(weights)?, Granularity::PerRow, w8.view_mut(weights)?, &mut w_scales)?;
    Gemm::new(x8.view(inputs)?, w8.view(shared)?.t())
        .scale_a(&x_scale)
        .scale_b(Scale::per_col(&w_scales))
        .run(q, y.view_mut(outputs)?)?;

    Gemm::new(x.view(inputs)?, w.view(shared)?.t()).run(q, exact.view_mut(outputs)?)?;
    q.axpby(-1.0, &exact, 1.0, &mut y)?;
    Ok((q.dot_host(&y, &y).wait()?[0] / q.dot_host(&exact, &exact).wait()?[0]).sqrt())
}

pub fn main() -> Result<()> {
    let device = Device::open().wait()?;
    // Either type runs anywhere; the native one saves decoding.
    let error = if device.is_native::<F8E4M3Fnuz>() { relative_error::<F8E4M3Fnuz> } else { relative_error::<F8E4M3> }(
        device.queue(),
    )?;
    println!("FP8 is {:.1}% from f32 on {}", 100.0 * error, device.info());
    assert!(error > 0.0 && error < 0.05);
    Ok(())
}
