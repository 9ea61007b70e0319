//! Weights written out in each tool's layout, and then loaded, decoded and multiplied.

use crate::ElementType::{self, *};
use crate::base::element::sealed::Convert;
use crate::base::element::with_element;
use crate::tools::suite::checked::{Checked, ensure, same};
use crate::tools::suite::harness::{Case, Level, Trial};
use crate::tools::suite::inputs::quantized::{Blocks, Quantized};
use crate::tools::suite::inputs::sample::{Grid, Sample, Values, Wide};
use crate::{BlockFormat, Checkpoint, Gemm, MatLayout, Tensor};

/// How far a loaded weight is taken. Each kind of code needs product kernels of its own, which are slow to compile.
#[derive(Clone, Copy, PartialEq)]
enum Until {
    Decoded,
    Multiplied,
}

pub(super) fn cases() -> Vec<Case> {
    fn both(name: &str, steps: impl AsyncFn(&mut Trial, Until) -> Checked + Copy + Send + Sync + 'static) -> [Case; 2] {
        let id = |end| format!("formats/checkpoint/{name}/{end}");
        let product =
            Case::new(Level::Full, id("multiplied"), async move |trial| steps(trial, Until::Multiplied).await);
        [
            Case::quick(id("decoded"), async move |trial| steps(trial, Until::Decoded).await),
            if name == "gptq-act-order" { product.standing_for("a product in act-order") } else { product },
        ]
    }
    [
        both("gptq", async |trial, until| gptq(trial, until, false).await),
        both("gptq-act-order", async |trial, until| gptq(trial, until, true).await),
        both("awq", awq),
        both("compressed-int4", compressed_int4),
        both("mx", mx),
        both("nvfp4", nvfp4),
        both("block-fp8", block_fp8),
        both("int8", int8),
        both("gguf", gguf),
    ]
    .concat()
}

/// A tensor that owns its bytes, which start at an odd address as a file's may.
struct Saved(String, Vec<usize>, Vec<u8>);

impl Saved {
    fn new(dtype: impl ToString, shape: &[u64], bytes: impl IntoIterator<Item = u8>) -> Self {
        Self(dtype.to_string(), shape.iter().map(|&len| len as usize).collect(), [0].into_iter().chain(bytes).collect())
    }

    fn floats(ty: ElementType, shape: &[u64], values: impl IntoIterator<Item = f64>) -> Self {
        let bytes = |value: f64| with_element!(ty, T in f32 => bytemuck::bytes_of(&T::narrow(value)).to_vec());
        Self::new(ty.name().to_uppercase(), shape, values.into_iter().flat_map(bytes))
    }

    /// A matrix of words. `nibble` takes the row, the column, and the place in the word from its low end.
    fn words([rows, cols]: [u64; 2], nibble: impl Fn(u64, u64, u64) -> u8) -> Self {
        let word = |at: u64| (0..8).map(|i| u32::from(nibble(at / cols, at % cols, i)) << (4 * i)).sum::<u32>();
        Self::new("I32", &[rows, cols], (0..rows * cols).map(word).flat_map(u32::to_le_bytes))
    }

    fn tensor(&self) -> Tensor<'_> {
        Tensor::new(&self.0, &self.1, &self.2[1..])
    }
}

/// Its elements are small integers times powers of two, so that products are exact.
fn weight(trial: &mut Trial, format: BlockFormat, sizes: [u64; 3]) -> Quantized {
    Quantized::new(format, sizes, F16, false, Values::Integers, &mut trial.rng)
}

/// Gives the bytes that it takes on the device.
async fn check(trial: &mut Trial<'_>, until: Until, checkpoint: Checkpoint<'_>, wanted: &Wide) -> Checked<u64> {
    const M: u64 = 3;
    let (q, [count, n, k], w) = (trial.q, wanted.grid.sizes, checkpoint.upload(trial.q)?);
    let within = |step: &str| format!("{step} {checkpoint:?}");
    // At an odd offset, every size takes the same kernel.
    let mut y = q.full(1 + count * n * k, f32::NAN)?;
    q.dequantize(w.view(), y.view_mut(wanted.grid.matrices().offset(1))?)?;
    let elements = Vec::from_iter(wanted.data.iter().map(|it| it.re as f32));
    same(&q.read(&y).await?[1..], &elements).map_err(|fault| fault.within(within("decoding")))?;
    if until == Until::Decoded {
        return Ok(w.bytes());
    }

    let x = Sample::<f32>::new(Grid::packed(count, M, k), Values::Integers, &mut trial.rng);
    let sum = |e, i, j| (0..k).map(|l| x.get(e, i, l).re * wanted.get(e, j, l).re).sum::<f64>();
    let (product, a) = (Sample::<f32>::from_fn(Grid::packed(count, M, n), sum), q.upload(&x.data)?);
    let mut d = q.full(count * M * n, f32::NAN)?;
    Gemm::new(a.view(x.grid.matrices())?, w.view().t())
        .run(q, d.view_mut(MatLayout::row_major(M, n).packed(count))?)?;
    same(&q.read(&d).await?, &product.data).map_err(|fault| fault.within(within("multiplying by")))?;
    Ok(w.bytes())
}

/// An int4 weight, whose file may hold its columns out of their groups' order.
struct Int4 {
    sorted: Quantized,
    width: u64,
    groups: u64,
    /// For each column of the file, that of `sorted`.
    order: Vec<u64>,
}

impl Int4 {
    fn new(
        trial: &mut Trial,
        [n, k]: [u64; 2],
        group_size: i64,
        zeros: Option<u8>,
        is_shuffled: bool,
    ) -> Checked<Self> {
        let width = u64::try_from(group_size).unwrap_or(1 << 20);
        let mut sorted = weight(trial, BlockFormat::INT4.groups_of(width)?, [1, n, k]);
        sorted.zero_points = zeros.map(|least| sorted.scales.iter().map(|_| trial.rng.u8(least..16)).collect());
        let mut order = Vec::from_iter(0..k);
        if is_shuffled {
            trial.rng.shuffle(&mut order);
        }
        Ok(Self { sorted, width, groups: k.div_ceil(width), order })
    }

    fn code(&self, row: u64, col: u64) -> u8 {
        self.sorted.codes[(row * self.sorted.sizes[2] + self.order[col as usize]) as usize]
    }

    /// Rows past the last fill up a word.
    fn zero(&self, row: u64, group: u64) -> u8 {
        self.sorted.zero_points.iter().flatten().nth((row * self.groups + group) as usize).copied().unwrap_or(1)
    }

    fn scales_by_group(&self) -> Saved {
        let n = self.sorted.sizes[1];
        let scale = |at: u64| self.sorted.scales[(at % n * self.groups + at / n) as usize];
        Saved::floats(F16, &[self.groups, n], (0..self.groups * n).map(scale))
    }

    fn g_idx(&self) -> Saved {
        let groups = self.order.iter().flat_map(|col| ((col / self.width) as i32).to_le_bytes());
        Saved::new("I32", &[self.order.len() as u64], groups)
    }

    fn decoded(&self) -> Wide {
        let sorted = self.sorted.decoded::<crate::Complex64>();
        Wide::from_fn(sorted.grid, |entry, row, col| sorted.get(entry, row, self.order[col as usize]))
    }
}

async fn gptq(trial: &mut Trial<'_>, until: Until, is_shuffled: bool) -> Checked {
    // 192 columns in two groups are not 96 in each.
    for (less, sizes @ [n, k], group_size) in
        [(1, [40, 192], 128), (0, [24, 80], 32), (1, [8, 72], -1)].into_iter().filter(|it| it.2 > 0 || !is_shuffled)
    {
        let w = Int4::new(trial, sizes, group_size, Some(less), is_shuffled)?;
        let qweight = Saved::words([k / 8, n], |word, row, i| w.code(row, 8 * word + i));
        let qzeros = Saved::words([w.groups, n / 8], |group, word, i| w.zero(8 * word + i, group) - less);
        let (scales, g_idx, load) = (w.scales_by_group(), w.g_idx(), [Checkpoint::gptq_v2, Checkpoint::gptq]);
        let g_idx = (group_size > 0).then(|| g_idx.tensor());
        let loaded = load[usize::from(less)](qweight.tensor(), qzeros.tensor(), scales.tensor(), g_idx, group_size)?;
        let bytes = check(trial, until, loaded, &w.decoded()).await?;
        let wanted = n * k / 2 + 3 * n * w.groups + if is_shuffled { 4 * k } else { 0 };
        ensure!(bytes == wanted, "{n}x{k} takes {bytes} bytes, expected {wanted}: only act-order keeps its indices");
    }
    Ok(())
}

async fn awq(trial: &mut Trial<'_>, until: Until) -> Checked {
    let output = |word: u64, place: u64| 8 * word + [0, 2, 4, 6, 1, 3, 5, 7][place as usize];
    for (sizes @ [n, k], group_size) in [([40, 256], 64), ([16, 37], -1)] {
        let w = Int4::new(trial, sizes, group_size, Some(0), false)?;
        let qweight = Saved::words([k, n / 8], |col, word, i| w.code(output(word, i), col));
        let qzeros = Saved::words([w.groups, n / 8], |group, word, i| w.zero(output(word, i), group));
        let scales = w.scales_by_group();
        check(
            trial,
            until,
            Checkpoint::awq(qweight.tensor(), qzeros.tensor(), scales.tensor(), group_size)?,
            &w.decoded(),
        )
        .await?;
    }
    Ok(())
}

async fn compressed_int4(trial: &mut Trial<'_>, until: Until) -> Checked {
    for (sizes @ [n, k], group_size, zeros, is_shuffled) in
        [([13, 96], 32, Some(0), true), ([16, 256], 128, None, false), ([35, 40], -1, Some(0), false)]
    {
        let w = Int4::new(trial, sizes, group_size, zeros, is_shuffled)?;
        let packed = Saved::words([n, k / 8], |row, word, i| w.code(row, 8 * word + i));
        let points = Saved::words([n.div_ceil(8), w.groups], |word, group, i| w.zero(8 * word + i, group));
        let scales = Saved::floats(Bf16, &[n, w.groups], w.sorted.scales.clone());
        let g_idx = if is_shuffled { w.g_idx() } else { Saved::new("I32", &[k], vec![0xff; 4 * k as usize]) };
        let (points, g_idx) = (zeros.map(|_| points.tensor()), (group_size > 0).then(|| g_idx.tensor()));
        let loaded = Checkpoint::compressed_int4(packed.tensor(), scales.tensor(), points, g_idx, group_size)?;
        check(trial, until, loaded, &w.decoded()).await?;
    }
    Ok(())
}

fn codes(w: &Quantized, dtype: &str, shape: &[u64]) -> Saved {
    match Blocks::of(w.format).codes.bits() {
        4 => Saved::new(dtype, shape, w.codes.chunks(2).map(|pair| pair[0] + 16 * pair[1])),
        _ => Saved::new(dtype, shape, w.codes.clone()),
    }
}

async fn mx(trial: &mut Trial<'_>, until: Until) -> Checked {
    let layouts: [(_, _, &[u64], &[u64]); _] = [
        (BlockFormat::MXFP8, "F8_E4M3", &[5, 64], &[5, 2]),
        (BlockFormat::MXFP8_E5M2, "F8_E5M2", &[3, 5, 64], &[3, 5, 2]),
        (BlockFormat::MXFP4, "U8", &[5, 32], &[5, 2]),
        (BlockFormat::MXFP4, "F4", &[3, 5, 64], &[3, 5, 2]),
        (BlockFormat::MXFP4, "U8", &[5, 2, 16], &[5, 2]),
        (BlockFormat::MXFP4, "U8", &[3, 5, 2, 16], &[3, 5, 2]),
    ];
    for (i, (format, dtype, shape, scale_shape)) in layouts.into_iter().enumerate() {
        let w = weight(trial, format, [if scale_shape.len() == 3 { 3 } else { 1 }, 5, 64]);
        let exponents = w.scales.iter().map(|scale| (scale.log2() + 127.0) as u8);
        let (codes, scales) = (codes(&w, dtype, shape), Saved::new(["U8", "F8_E8M0"][i % 2], scale_shape, exponents));
        let load = if format == BlockFormat::MXFP4 { Checkpoint::mxfp4 } else { Checkpoint::mxfp8 };
        check(trial, until, load(codes.tensor(), scales.tensor())?, &w.decoded()).await?;
    }
    Ok(())
}

async fn nvfp4(trial: &mut Trial<'_>, until: Until) -> Checked {
    for (experts, whole) in [(&[][..], vec![0.25]), (&[2], vec![4.0, 0.5])] {
        let sizes = [whole.len() as u64, 7, 48];
        let w = Quantized { tensor_scales: Some(whole.clone()), ..weight(trial, BlockFormat::NVFP4, sizes) };
        let codes = codes(&w, "U8", &[experts, &[7, 24]].concat());
        let scales = Saved::floats(E4M3, &[experts, &[7, 3]].concat(), w.scales.clone());
        let [direct, inverse] =
            [1, -1].map(|power| Saved::floats(F32, experts, whole.iter().map(|t| t.powi(power).into())));
        check(
            trial,
            until,
            Checkpoint::modelopt_nvfp4(codes.tensor(), scales.tensor(), direct.tensor())?,
            &w.decoded(),
        )
        .await?;
        check(
            trial,
            until,
            Checkpoint::compressed_nvfp4(codes.tensor(), scales.tensor(), inverse.tensor())?,
            &w.decoded(),
        )
        .await?;
    }
    Ok(())
}

async fn block_fp8(trial: &mut Trial<'_>, until: Until) -> Checked {
    let mut w = weight(trial, BlockFormat::E4M3_BLOCKS, [1, 130, 264]);
    w.scales = (-3..3).map(|exponent| 2f64.powi(exponent)).collect();
    let (codes, scales) = (codes(&w, "F8_E4M3", &[130, 264]), Saved::floats(F32, &[2, 3], w.scales.clone()));
    check(trial, until, Checkpoint::block_fp8(codes.tensor(), scales.tensor())?, &w.decoded()).await.map(drop)
}

async fn int8(trial: &mut Trial<'_>, until: Until) -> Checked {
    for (ty, shape) in [(F32, &[9, 1][..]), (Bf16, &[9]), (F16, &[])] {
        let (mut w, len) = (weight(trial, BlockFormat::INT8, [1, 9, 40]), shape.iter().product::<u64>() as usize);
        w.scales[len - 1..].fill(0.25);
        let (codes, scales) = (codes(&w, "I8", &[9, 40]), Saved::floats(ty, shape, w.scales[..len].to_vec()));
        check(trial, until, Checkpoint::int8(codes.tensor(), scales.tensor())?, &w.decoded()).await?;
    }
    Ok(())
}

async fn gguf(trial: &mut Trial<'_>, until: Until) -> Checked {
    for (format, count, shape) in [(BlockFormat::Q4_0, 2, &[2, 7, 96][..]), (BlockFormat::Q8_0, 1, &[7, 96])] {
        let (w, mut bytes) = (weight(trial, format, [count, 7, 96]), Vec::new());
        for (codes, &scale) in w.codes.chunks(32).zip(&w.scales) {
            bytes.extend(crate::f16::from_f64(scale).to_le_bytes());
            match format == BlockFormat::Q4_0 {
                true => bytes.extend((0..16).map(|j| codes[j] + 16 * codes[j + 16])),
                false => bytes.extend(codes),
            }
        }
        check(trial, until, Checkpoint::gguf(format, shape, &bytes)?, &w.decoded()).await?;
    }
    Ok(())
}
