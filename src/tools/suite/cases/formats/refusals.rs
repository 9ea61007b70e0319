//! What quantizing and checkpoints refuse, and what they then say.

use crate::ErrorKind::{InvalidArgument, Unsupported};
use crate::tools::suite::checked::{Checked, refused, same};
use crate::tools::suite::harness::{Case, Trial};
use crate::{BlockFormat, Blocked, Checkpoint, Device, ElementType, MatLayout, Selector, Tensor};

pub(super) fn cases() -> Vec<Case> {
    vec![
        Case::quick("formats/quantize/refusals", quantizing),
        Case::quick("formats/checkpoint/refusals", async |_| checkpoints()),
    ]
}

async fn quantizing(trial: &mut Trial<'_>) -> Checked {
    let (q, rows) = (trial.q, MatLayout::row_major);
    let (x, other) = (q.full(96, 1.0f32)?, Device::open_with(Selector::Cpu).await?);
    let (view, foreign) = (x.view(rows(2, 32))?, other.queue().zeros::<f32>(64)?);
    let mut y = q.quantize_blocks(x.view(rows(1, 32))?, BlockFormat::MXFP4)?;
    let before = y.codes().read(q).await?;
    let (listed, foreign) = (x.batch(rows(1, 32), &[32, 0, 8])?, foreign.view(rows(2, 32))?);
    let mut elsewhere = other.queue().quantize_blocks(foreign, BlockFormat::INT8)?;
    for (result, cause) in [
        (q.quantize_blocks(x.view(rows(2, 48))?, BlockFormat::Q4_0), "48 values, but q4_0 needs a multiple of 32"),
        (q.quantize_blocks(x.view(rows(2, 24))?, BlockFormat::NVFP4), "24 values, but nvfp4 needs a multiple of 16"),
        (q.quantize_blocks(listed, BlockFormat::INT8), "x lists its entries"),
        (q.quantize_blocks(y.view(), BlockFormat::INT8), "x is in a block format"),
        (q.quantize_blocks(foreign, BlockFormat::INT8), "x belongs to another device"),
    ] {
        refused(result, InvalidArgument, cause)?;
    }
    let long = x.view(MatLayout::strided(1, (1 << 24) + 1, 0, 0))?;
    refused(q.quantize_blocks(long, BlockFormat::INT8), Unsupported, "16777217 values would share a scale")?;

    let int8 = |scales: crate::DynBuffer| Blocked::from_parts(BlockFormat::INT8, &[2, 32], q.zeros::<i8>(64)?, scales);
    let bare = |format, scales: crate::DynBuffer| Blocked::from_parts(format, &[2, 32], q.zeros::<u8>(32)?, scales);
    let (words, halves, order) = ([0; 32], [0; 8], Vec::from_iter((0..32).flat_map(|col| [col % 2, 0, 0, 0])));
    let [packed, zeros] = [[2, 4], [1, 2]].map(|it| Tensor::new("I32", &it, &words[..4 * it[0] * it[1]]));
    let (scales, order) = (Tensor::new("F16", &[2, 2], &halves), Tensor::new("I32", &[32], &order));
    let shuffled = Checkpoint::compressed_int4(packed, scales, Some(zeros), Some(order), 16)?;
    for (y, cause) in [
        (&mut y, "x is 1 of 2x32 but y is 1 of 1x32"),
        (&mut elsewhere, "y belongs to another device"),
        (&mut int8(q.zeros::<crate::f16>(2)?.into())?, "scales are f16, but quantizing to int8 writes f32"),
        (&mut int8(q.zeros::<f32>(1)?.into())?, "y has 1 scales, but quantizing to int8 writes 2"),
        (&mut int8(q.zeros::<f32>(2)?.into())?.with_zero_points(q.zeros::<i8>(2)?)?, "y has 2 zero points"),
        (&mut bare(BlockFormat::INT4, q.zeros::<crate::f16>(2)?.into())?, "y has 0 zero points"),
        (&mut bare(BlockFormat::NVFP4, q.zeros::<u8>(4)?.into())?, "y has 0 tensor scales"),
        (&mut shuffled.upload(q)?, "y names each column's group"),
    ] {
        refused(q.quantize_blocks_into(view, y), InvalidArgument, cause)?;
    }
    same(&y.codes().read(q).await?, &before)
}

fn checkpoints() -> Checked {
    static ZEROS: [u8; 1 << 16] = [0; 1 << 16];
    let of = |dtype: &str, shape: &[usize]| {
        let size = dtype.parse().map_or(1, ElementType::size) as usize;
        Tensor::new(dtype, shape, &ZEROS[..size * shape.iter().product::<usize>()])
    };
    // A weight of 16 by 64, in two groups.
    let (qweight, qzeros, scales) = (|| of("I32", &[8, 16]), || of("I32", &[2, 2]), || of("F16", &[2, 16]));
    let gptq = |qweight, qzeros, scales| Checkpoint::gptq(qweight, qzeros, scales, None, 32);
    let ordered = |g_idx| Checkpoint::gptq(qweight(), qzeros(), scales(), Some(g_idx), 32);
    let grouped = |group_size| Checkpoint::gptq(qweight(), qzeros(), scales(), None, group_size);
    let [beyond, below] = [2i32, -1].map(|group| [&[0; 252][..], &group.to_le_bytes()].concat());
    let wrapped = [&[0; 13][..], &[0xf0, 0, 0]].concat();
    let compressed = |scales, zeros| Checkpoint::compressed_int4(of("I32", &[16, 8]), scales, zeros, None, 32);
    let (fp4, e4m3) = (|| of("U8", &[3, 32]), || of("F8_E4M3", &[3, 4]));
    for (result, cause) in [
        (gptq(of("F16", &[8, 16]), qzeros(), scales()), "qweight is F16, but must be i32"),
        (gptq(qweight(), qzeros(), of("BOOL", &[2, 16])), "scales is BOOL, but must be f32 or f16 or bf16"),
        (gptq(of("I32", &[128]), qzeros(), scales()), "qweight is [128], but must have 2 axes"),
        (gptq(Tensor::new("I32", &[8, 16], &[0; 9]), qzeros(), scales()), "has 9 bytes, but [8, 16] of I32 takes 512"),
        (gptq(Tensor::new("I32", &[usize::MAX; 2], &[0; 4]), qzeros(), scales()), "qweight has 4 bytes"),
        (gptq(Tensor::new("I32", &[0, usize::MAX], &[]), qzeros(), scales()), "which has no elements"),
        (gptq(qweight(), qzeros(), of("F16", &[16, 2])), "scales is [16, 2], but a weight of [16, 64] needs [2, 16]"),
        (gptq(qweight(), of("I32", &[2, 4]), scales()), "qzeros is [2, 4], but a weight of [16, 64] needs [2, 2]"),
        (gptq(qweight(), Tensor::new("I32", &[2, 2], &wrapped), scales()), "15 for output 11 in group 1"),
        (ordered(Tensor::new("I32", &[64], &beyond)), "g_idx[63] is 2, but there are 2 groups"),
        (ordered(Tensor::new("I32", &[64], &below)), "g_idx[63] is -1"),
        (ordered(of("I32", &[63])), "g_idx is [63], but a weight of [16, 64] needs [64]"),
        (grouped(0), "group_size is 0"),
        (grouped(i64::MIN), "must be positive or -1"),
        (grouped(36), "36 columns, but needs a multiple of 8"),
        (grouped(i64::MAX), "with groups of 64: scales is [2, 16]"),
        (Checkpoint::awq(qweight(), qzeros(), scales(), 32), "scales is [2, 16], but a weight of [128, 8]"),
        (compressed(scales(), None), "weight_scale is [2, 16], but a weight of [16, 64] needs [16, 2]"),
        (compressed(of("F16", &[16, 2]), Some(of("I32", &[16, 1]))), "weight_zero_point is [16, 1]"),
        (Checkpoint::mxfp4(fp4(), of("U8", &[2, 3])), "scales is [2, 3], but a weight of [3, 64] needs [3, 2]"),
        (Checkpoint::mxfp4(of("U8", &[3, 24]), of("U8", &[3, 2])), "weight: a row has 48 values"),
        (Checkpoint::mxfp4(of("U8", &[2, 3, 4, 8]), of("U8", &[2, 3, 2])), "a block of 32 codes has 16 bytes"),
        (Checkpoint::mxfp4(of("F4", &[3, 64]), of("U8", &[3, 2])), "has 192 bytes, but [3, 64] of F4 takes 96"),
        (Checkpoint::mxfp4(of("F4", &[2, 33]), of("U8", &[2, 1])), "whole bytes"),
        (Checkpoint::mxfp4(of("U8", &[]), of("U8", &[])), "weight is [], but must have 2 axes, or 3"),
        (Checkpoint::mxfp8(fp4(), of("U8", &[3, 1])), "weight is U8, but must be e4m3 or e5m2"),
        (Checkpoint::modelopt_nvfp4(fp4(), e4m3(), of("F32", &[3])), "weight_scale_2 is [3]"),
        (Checkpoint::modelopt_nvfp4(fp4(), of("F8_E8M0", &[3, 4]), of("F32", &[])), "weight_scale is F8_E8M0"),
        (Checkpoint::compressed_nvfp4(fp4(), e4m3(), of("F32", &[1])), "weight_global_scale is 0e0"),
        (Checkpoint::block_fp8(of("F8_E4M3", &[129, 257]), of("F32", &[3, 2])), "[129, 257] needs [2, 3]"),
        (Checkpoint::int8(of("I8", &[4, 4]), of("F32", &[1, 4])), "weight_scale is [1, 4]"),
        (Checkpoint::gguf(BlockFormat::Q4_0, &[1, 32], &[0; 34]), "has 34 bytes, but [1, 32] of q4_0 takes 18"),
        (Checkpoint::gguf(BlockFormat::Q8_0, &[32, 1], &[0; 34]), "needs a multiple of 32"),
        (Checkpoint::gguf(BlockFormat::Q8_0, &[usize::MAX, usize::MAX, 32], &[0; 34]), "has 34 bytes"),
        (Checkpoint::gguf(BlockFormat::INT4, &[1, 32], &[0; 18]), "GGUF has no int4"),
    ] {
        refused(result, InvalidArgument, cause)?;
    }
    Ok(())
}
