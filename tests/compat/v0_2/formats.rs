//! Block formats: quantized on the device, put together from parts, and taken from each layout of checkpoint.

use wavelin::*;

fn decoded(q: &Queue, w: &Blocked) -> Result<Vec<f32>> {
    let mut y = q.zeros::<f32>(w.nrows() * w.ncols())?;
    q.dequantize(w.view(), y.view_mut(MatLayout::row_major(w.nrows(), w.ncols()))?)?;
    q.read(&y).wait()
}

fn quantizing(q: &Queue) -> Result<()> {
    let (m, n, k) = (2, 3, 64);
    let layout = MatLayout::row_major(n, k);
    let mut w = q.quantize_blocks(q.full(n * k, 0.75f32)?.view(layout)?, BlockFormat::MXFP4)?;
    assert_eq!((w.format(), w.batch_count(), w.nrows(), w.ncols()), (BlockFormat::MXFP4, 1, n, k));
    assert_eq!(w.bytes(), n * k / 2 + n * k / 32);
    assert_eq!(q.read(w.codes().typed::<u8>()?).wait()?, [0x77; 96]);
    assert_eq!(w.scales().read(q).wait()?, [124; 6]);

    let (x, mut y) = (q.full(m * k, 2.0f32)?, q.zeros::<f32>(m * n)?);
    Gemm::new(x.view(MatLayout::row_major(m, k))?, w.view().t()).run(q, y.view_mut(MatLayout::row_major(m, n))?)?;
    assert_eq!(q.read(&y).wait()?, [96.0; 6]);
    q.quantize_blocks_into(q.full(n * k, -3.0f32)?.view(layout)?, &mut w)?;
    assert_eq!(decoded(q, &w)?, [-3.0; 192]);
    Ok(())
}

fn parts(q: &Queue) -> Result<()> {
    let w = Blocked::from_parts(BlockFormat::INT8, &[1, 2], q.upload(&[5i8, -3])?, q.upload(&[0.5f32])?)?;
    assert!(w.zero_points().is_none() && w.tensor_scale().is_none());
    let w = w.with_zero_points(q.upload(&[1i8])?)?.with_tensor_scale(q.upload(&[10.0f32])?)?;
    assert_eq!(decoded(q, &w)?, [20.0, -20.0]);
    let types = [w.zero_points(), w.tensor_scale()].map(|part| part.map(DynBuffer::element_type));
    assert_eq!(types, [Some(ElementType::I8), Some(ElementType::F32)]);

    let plain = DynBuffer::upload(q, "BF16".parse()?, &[0xfe, 0x42, 0x00, 0xc0])?; // 127 and -2
    assert_eq!((plain.element_type(), plain.len(), plain.is_empty()), (ElementType::Bf16, 2, false));
    let w = q.quantize_blocks(plain.view(MatLayout::row_major(1, 2))?, BlockFormat::INT8)?;
    assert_eq!(q.read(w.codes().typed::<i8>()?).wait()?, [127, -2]);
    let mut bytes = DynBuffer::from(q.zeros::<u8>(2)?);
    q.write(bytes.typed_mut::<u8>()?, &[7, 9])?;
    assert_eq!(bytes.read(q).wait()?, [7, 9]);
    Ok(())
}

fn checkpoints(q: &Queue) -> Result<()> {
    let values = |checkpoint: Result<Checkpoint>| decoded(q, &checkpoint?.upload(q)?);
    let two = 2.0f32.to_le_bytes();
    let (float, exponent) = (Tensor::new("F32", &[1, 1], &two), Tensor::new("F8_E8M0", &[1, 1], &[128]));

    // 0x38 is 1 in E4M3, and 0x52 holds 1 and 3 in E2M1.
    let (ones, pairs) = (Tensor::new("F8_E4M3", &[1, 32], &[0x38; 32]), Tensor::new("F4", &[1, 32], &[0x52; 16]));
    assert_eq!(values(Checkpoint::mxfp8(ones.clone(), exponent.clone()))?, [2.0; 32]);
    assert_eq!(values(Checkpoint::block_fp8(ones, float.clone()))?, [2.0; 32]);
    assert_eq!(values(Checkpoint::mxfp4(pairs.clone(), exponent))?, [2.0, 6.0].repeat(16));
    let (scales, whole) = (Tensor::new(ElementType::E4M3, &[1, 2], &[0x38; 2]), Tensor::new("F32", &[1], &two));
    assert_eq!(
        values(Checkpoint::modelopt_nvfp4(pairs.clone(), scales.clone(), whole.clone()))?,
        [2.0, 6.0].repeat(16)
    );
    assert_eq!(values(Checkpoint::compressed_nvfp4(pairs, scales, whole))?, [0.5, 1.5].repeat(16));
    assert_eq!(values(Checkpoint::int8(Tensor::new("I8", &[1, 2], &[3, 0xff]), float))?, [6.0, -2.0]);

    // 8 outputs by 8 inputs. Every word holds the codes 0 to 7, every stored zero point is 3, and every scale is 0.5.
    let (words, halves, order) = (0x7654_3210u32.to_le_bytes().repeat(8), [0x00, 0x38].repeat(8), [0; 32]);
    let [across, down] = [[1, 8], [8, 1]].map(|shape| Tensor::new("I32", &shape, &words));
    let (zeros, scales) = (Tensor::new("I32", &[1, 1], &[0x33; 4]), Tensor::new("F16", &[1, 8], &halves));
    let (g_idx, ramp) = (Tensor::new("I32", &[8], &order), [-1.5, -1.0, -0.5, 0.0, 0.5, 1.0, 1.5, 2.0]);
    let first = Checkpoint::gptq(across.clone(), zeros.clone(), scales.clone(), None, -1);
    assert_eq!(values(first)?, ramp.map(|x| x - 0.5).repeat(8));
    assert_eq!(values(Checkpoint::gptq_v2(across, zeros.clone(), scales.clone(), Some(g_idx), 8))?, ramp.repeat(8));
    let interleaved = [0, 4, 1, 5, 2, 6, 3, 7].map(|code| [ramp[code]; 8]).concat();
    assert_eq!(values(Checkpoint::awq(down.clone(), zeros.clone(), scales, -1))?, interleaved);
    let compressed = Checkpoint::compressed_int4(down, Tensor::new("F16", &[8, 1], &halves), Some(zeros), None, -1);
    assert_eq!(values(compressed)?, ramp.repeat(8));

    let block = [&[0x00, 0x38][..], &[0xa9; 16]].concat();
    assert_eq!(values(Checkpoint::gguf(BlockFormat::Q4_0, &[1, 32], &block))?, [[0.5; 16], [1.0; 16]].concat());
    Ok(())
}

pub fn main() -> Result<()> {
    let device = Device::open_with(Selector::Cpu).wait()?;
    quantizing(device.queue())?;
    parts(device.queue())?;
    checkpoints(device.queue())
}
