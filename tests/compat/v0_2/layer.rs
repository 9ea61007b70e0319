//! The steps between a model's products, recorded once and replayed for other tokens.

use wavelin::*;

pub fn main() -> Result<()> {
    let device = Device::open_with(Selector::Cpu).wait()?;
    let q = device.queue();
    let table = q.upload(&[1.0, 0.0, 0.0, 1.0, -1.0, 0.0].map(bf16::from_f32))?;
    let table = table.view(MatLayout::row_major(3, 2))?;
    let (mut tokens, weight) = (q.upload(&[0u32, 1])?, q.upload(&[-1.0f32, 1.0])?);
    let (hidden, scores) = (MatLayout::row_major(2, 2), MatLayout::row_major(2, 3));
    let (mut x, mut normed) = (q.zeros::<f32>(4)?, q.zeros::<bf16>(4)?);
    let (mut logits, mut next) = (q.zeros::<f32>(6)?, q.zeros::<u32>(2)?);

    let step: Recording = q.record(|q| {
        q.gather_rows(table, &tokens, x.view_mut(hidden)?)?;
        q.rms_norm_rows(x.view(hidden)?, 0.5, &weight, normed.view_mut(hidden)?)?;
        Gemm::new(normed.view(hidden)?, table.t()).run(q, logits.view_mut(scores)?)?;
        q.argmax_rows(logits.view(scores)?, &mut next)
    })?;
    step.run(q)?;
    assert_eq!(q.read(&logits).wait()?, [-1.0, 0.0, 1.0, 0.0, 1.0, 0.0]);
    assert_eq!(q.read(&next).wait()?, [2, 1]);
    q.write(&mut tokens, &[2, 0])?;
    step.run(q)?;
    assert_eq!(q.read(&next).wait()?, [0, 2]);

    let masked = q.upload(&[3.0f32, 3.0, f32::NEG_INFINITY, 7.0])?;
    let (mut squares, mut wide) = (q.zeros::<f32>(4)?, q.zeros::<f64>(4)?);
    q.softmax_rows(masked.view(hidden)?, x.view_mut(hidden)?)?;
    q.multiply(&x, &x, &mut squares)?;
    q.cast(&squares, &mut wide)?;
    assert_eq!(q.read(&wide).wait()?, [0.25, 0.25, 0.0, 1.0]);
    Ok(())
}
