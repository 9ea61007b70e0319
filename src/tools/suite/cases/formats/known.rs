//! Bytes that were worked out from the formats' definitions, for the values 1, -2.5, 7 and 0.3 and for some others.

use crate::tools::suite::checked::{Checked, same};
use crate::tools::suite::harness::{Case, Trial};
use crate::{BlockFormat, Checkpoint, MatLayout, Tensor};

const WORKED: [f32; 4] = [1.0, -2.5, 7.0, 0.3];

/// The bytes of a scale, of the first codes, and of a zero point or a tensor scale.
type Parts<'a> = [&'a [u8]; 3];

pub(super) fn cases() -> Vec<Case> {
    vec![
        Case::quick("formats/quantize/known-bytes", quantizing),
        Case::quick("formats/checkpoint/known-bytes", checkpoints),
    ]
}

fn padded<T: Clone>(start: &[T], filler: T, len: usize) -> Vec<T> {
    start.iter().cloned().chain(std::iter::repeat(filler)).take(len).collect()
}

/// One row of `start` and then zeros must give these parts.
async fn gives(trial: &Trial<'_>, name: &str, start: &[f32], [scale, codes, extra]: Parts<'_>) -> Checked {
    let (q, len) = (trial.q, if name == "nvfp4" { 16 } else { 32 });
    let x = q.upload(&padded(start, 0.0, len))?;
    let y = q.quantize_blocks(x.view(MatLayout::row_major(1, len as u64))?, name.parse()?)?;
    let mut got = [y.scales().read(q).await?, y.codes().read(q).await?[..codes.len()].to_vec(), Vec::new()];
    if let Some(part) = y.zero_points().or(y.tensor_scale()) {
        got[2] = part.read(q).await?;
    }
    same(&got, &[scale, codes, extra].map(<[u8]>::to_vec)).map_err(|fault| fault.within(format!("{name} of {start:?}")))
}

async fn quantizing(trial: &mut Trial<'_>) -> Checked {
    let (e4m3, e5m2, int8) = ([0x68, 0xf2, 0x7e, 0x5a, 0], [0x70, 0xf5, 0x7b, 0x69, 0], [0x12, 0xd3, 0x7f, 0x05, 0]);
    let [power, seventh, tensor, one] = [0.015625, 7.0 / 127.0, 1.0 / 384.0, 1.0].map(f32::to_le_bytes);
    let rows: [(&str, &[f32], Parts); _] = [
        ("mxfp8", &WORKED, [&[0x79], &e4m3, &[]]),
        ("mxfp8-up", &WORKED, [&[0x79], &e4m3, &[]]),
        ("mxfp8-e5m2", &WORKED, [&[0x72], &e5m2, &[]]),
        ("mxfp8-e5m2-up", &WORKED, [&[0x72], &e5m2, &[]]),
        ("e4m3-blocks", &WORKED, [&power, &e4m3, &[]]),
        ("e4m3-groups", &WORKED, [&power, &e4m3, &[]]),
        ("mxfp4", &WORKED, [&[0x7f], &[0xc2, 0x17, 0], &[]]),
        ("mxfp4-up", &WORKED, [&[0x80], &[0xa1, 0x06, 0], &[]]),
        ("nvfp4", &WORKED, [&[0x7e], &[0xc2, 0x17, 0], &tensor]),
        ("int8", &WORKED, [&seventh, &int8, &[]]),
        ("int4", &WORKED, [&[0x11, 0x39], &[0x06, 0x4f, 0x44, 0x44], &[4]]),
        // The nibbles 7, B, 0 and 8, in neighbouring pairs where a GGUF file has them 16 apart.
        ("q4_0", &WORKED, [&[0x00, 0xbb], &[0xb7, 0x80, 0x88], &[]]),
        ("q8_0", &WORKED, [&[0x0e, 0x2b], &int8, &[]]),
        // Ties go to even, away from zero, and up. Of two largest magnitudes, the first gives the sign.
        ("int8", &[127.0, 0.5, 1.5, -2.5], [&one, &[127, 0, 2, 0xfe], &[]]),
        ("q8_0", &[127.0, 0.5, 1.5, -2.5], [&[0x00, 0x3c], &[127, 1, 2, 0xfd], &[]]),
        ("q4_0", &[-8.0, 8.0, 0.5, -1.5], [&[0x00, 0x3c], &[0xf0, 0x79], &[]]),
        ("q4_0", &[8.0, -8.0, 0.5, -1.5], [&[0x00, 0xbc], &[0xf0, 0xa8], &[]]),
        ("mxfp4", &[], [&[0], &[0], &[]]),
        ("mxfp4", &[1.0, f32::INFINITY], [&[0xff], &[0], &[]]),
        ("nvfp4", &[f32::NAN], [&[0x7f], &[0], &one]),
        ("int8", &[1.0, -f32::NAN], [&[0, 0, 0xc0, 0x7f], &[0, 0], &[]]),
        ("q4_0", &[1.0, f32::INFINITY], [&[0x00, 0x7e], &[0, 0], &[]]),
        // 3 and not 4, which would decode to infinity.
        ("mxfp4-up", &[f32::MAX], [&[0xfd], &[0x05], &[]]),
        ("q8_0", &[3e38, -65504.0], [&[0xff, 0x7b], &[127, 0xff], &[]]),
        ("q8_0", &[1e-6], [&[0x01, 0x00], &[17], &[]]),
        ("int8", &[f32::from_bits(3)], [&[1, 0, 0, 0], &[3], &[]]),
    ];
    for (name, start, wanted) in rows {
        gives(trial, name, start, wanted).await?;
    }
    Ok(())
}

/// The first row must start with these values, and have only zeros after them.
async fn decodes(trial: &Trial<'_>, checkpoint: Checkpoint<'_>, start: [f32; 4]) -> Checked {
    let (q, w) = (trial.q, checkpoint.upload(trial.q)?);
    let mut y = q.full(1 + w.nrows() * w.ncols(), f32::NAN)?;
    q.dequantize(w.view(), y.view_mut(MatLayout::row_major(w.nrows(), w.ncols()).offset(1))?)?;
    let (got, k) = (q.read(&y).await?, w.ncols() as usize);
    same(&got[1..=k], &padded(&start, 0.0, k)).map_err(|fault| fault.within(format!("{checkpoint:?}")))
}

async fn checkpoints(trial: &mut Trial<'_>) -> Checked {
    let (halves, word) = ([0x11, 0x39].repeat(8), [0x06, 0x4f, 0x44, 0x44]);
    let int4 = [2.0, -4.0, 11.0, 0.0].map(|level| level * 1297.0 / 2048.0);
    let (scales, words) = (Tensor::new("F16", &[1, 8], &halves), word.repeat(8));
    let (qweight, zeros) = (Tensor::new("I32", &[1, 8], &words), |bytes| Tensor::new("I32", &[1, 1], bytes));
    decodes(trial, Checkpoint::gptq(qweight, zeros(&[3, 0, 0, 0]), scales.clone(), None, -1)?, int4).await?;
    let rows = [6, 0, 15, 4].map(u32::to_le_bytes).concat();
    decodes(trial, Checkpoint::awq(Tensor::new("I32", &[4, 1], &rows), zeros(&[4, 0, 0, 0]), scales, -1)?, int4)
        .await?;
    let (scale, zero) = (Tensor::new("F16", &[1, 1], &halves[..2]), Some(zeros(&[4, 0, 0, 0])));
    decodes(trial, Checkpoint::compressed_int4(zeros(&word), scale, zero, None, 128)?, int4).await?;

    let block = padded(&[0x00, 0xbb, 0x87, 0x8b, 0x80], 0x88, 18);
    decodes(trial, Checkpoint::gguf(BlockFormat::Q4_0, &[1, 32], &block)?, [0.875, -2.625, 7.0, 0.0]).await
}
