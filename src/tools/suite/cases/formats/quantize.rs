//! Quantizing on the device, in every format, type and layout.

use fastrand::Rng;

use crate::ElementType::{self, *};
use crate::base::element::sealed::Convert;
use crate::base::element::with_element;
use crate::tools::suite::checked::{Checked, ensure};
use crate::tools::suite::harness::{Case, Level, Trial};
use crate::tools::suite::inputs::quantized::{Blocks, Quantized};
use crate::tools::suite::inputs::sample::{Grid, Storage, Values, Wide};
use crate::tools::suite::oracle::formats::judge_quantized;
use crate::{BlockFormat, Blocked, DynBuffer, MatLayout, Queue, Result};

const VARIED: [&str; 7] =
    ["mxfp8-up", "mxfp8-e5m2-up", "mxfp4-up", "int4-g8", "int4-g40", "int8-g24", "e4m3-groups-g64"];

const TYPES: [ElementType; 7] = [F32, F16, Bf16, E4M3, E5M2, E4M3Fnuz, E5M2Fnuz];

pub(super) fn cases() -> Vec<Case> {
    let names = BlockFormat::NAMED.map(|(name, _)| name).into_iter().chain(VARIED);
    let of_format = |name: &'static str| {
        let small = Case::new(Level::Full, format!("formats/quantize/{name}/extremes"), async move |trial| {
            extremes(trial, name.parse()?).await
        });
        let large = Case::new(Level::Full, format!("formats/quantize/{name}/layouts"), async move |trial| {
            layouts(trial, name.parse()?).await
        });
        [small.standing_for(format!("quantize: {name}")), large]
    };
    let others = [
        Case::quick("formats/quantize/every-type", every_type),
        Case::quick("formats/quantize/empty", empty),
        Case::new(Level::Full, "formats/quantize/long-rows", long_rows).standing_for("quantize: long rows"),
        Case::new(Level::Full, "formats/quantize/wider-than-a-binding", wide_views)
            .standing_for("quantize: wide views"),
    ];
    names.flat_map(of_format).chain(others).collect()
}

async fn read(q: &Queue, y: &Blocked) -> Result<Quantized> {
    let (format, cols) = (y.format(), y.ncols());
    let (bits, bytes) = (Blocks::of(format).codes.bits(), y.codes().read(q).await?);
    let code = |row: &[u8], col: u64| row[(col * bits / 8) as usize] >> (col * bits % 8) & u8::MAX >> (8 - bits);
    let codes = bytes.chunks((cols * bits).div_ceil(8) as usize).flat_map(|row| (0..cols).map(|col| code(row, col)));
    let (scale_type, power) = (y.scales().element_type(), |e| if e == 255 { f64::NAN } else { 2f64.powi(e - 127) });
    let scales = match scale_type {
        U8 => y.scales().read(q).await?.into_iter().map(i32::from).map(power).collect(),
        ty => {
            with_element!(ty, T in f32 => q.read(y.scales().typed::<T>()?).await?.iter().map(|it| it.widen().re).collect())
        }
    };
    let sizes = [y.batch_count(), y.nrows(), cols];
    let mut it =
        Quantized { format, sizes, codes: codes.collect(), scale_type, scales, zero_points: None, tensor_scales: None };
    if let Some(part) = y.zero_points() {
        it.zero_points = Some(part.read(q).await?);
    }
    if let Some(part) = y.tensor_scale() {
        it.tensor_scales = Some(q.read(part.typed::<f32>()?).await?);
    }
    Ok(it)
}

/// Quantizes `x`, whose values are `ty`'s, into new buffers and over those of other values.
async fn check(trial: &Trial<'_>, format: BlockFormat, ty: ElementType, x: &Wide) -> Checked {
    let (q, [count, rows, cols]) = (trial.q, x.grid.sizes);
    let steps = async || -> Checked {
        let held: DynBuffer =
            with_element!(ty, T in f32 => q.upload(&Vec::from_iter(x.data.iter().map(|&it| T::narrow(it))))?.into());
        trial.poison_scratch(4 * count)?;
        judge_quantized(x, &read(q, &q.quantize_blocks(held.view(x.grid.matrices())?, format)?).await?)?;
        let other = q.upload(&[-3e38f32])?;
        let mut y = q.quantize_blocks(other.view(MatLayout::strided(rows, cols, 0, 0).batched(count, 0))?, format)?;
        q.quantize_blocks_into(held.view(x.grid.matrices())?, &mut y)?;
        judge_quantized(x, &read(q, &y).await?)
    };
    steps().await.map_err(|fault| fault.within(format_args!("{format} of {ty} in {:?}", x.grid)))
}

/// The longest row up to `cols` that the format takes.
fn fitting(format: BlockFormat, cols: u64) -> u64 {
    if format.scale_shape(1, cols).is_ok() { cols } else { cols / 32 * 32 }
}

/// A value up to `amax`. Most lie on a tie between two codes of some format, or a step of f32 to either side of one.
fn awkward(amax: f32, rng: &mut Rng) -> f32 {
    let steps = [254.0, 896.0, 30.0, 24.0, 16.0][rng.usize(..5)];
    let tie = (f64::from(amax) * (rng.f64() * steps).floor() / steps) as f32;
    let size = [tie, tie, tie.next_up().min(amax), tie.next_down(), amax * rng.f32(), amax * rng.f32().powi(9)];
    size[rng.usize(..size.len())] * if rng.bool() { 1.0 } else { -1.0 }
}

/// Each entry has one magnitude, from f32's least to its largest, and its rows have each pattern of signs.
async fn extremes(trial: &mut Trial<'_>, format: BlockFormat) -> Checked {
    let rng = &mut trial.rng;
    let mut sizes = vec![0.0, 1e-45, 1e-43, 3e-41, 1e-38, 2e-37, 1e-9, 2e-7, 4e-6, 5e-4, 1.0, 6.0, 448.0, 127.0];
    sizes.extend([524160.0, 982560.0, 2e6, 8321040.0, 1e30, 2.6e38, 3e38, f32::MAX]);
    sizes.extend((0..8).map(|_| f32::from_bits(rng.u32(..f32::MAX.to_bits()))));
    let (count, cols) = (sizes.len() as u64, fitting(format, 35));
    let faults = [f32::NAN, -f32::NAN, f32::INFINITY, f32::NEG_INFINITY].map(|fault| (fault, rng.u64(..cols)));
    for storage in [Storage::RowAligned, Storage::ColOdd] {
        let cols = if storage == Storage::RowAligned { 32 } else { cols };
        let x = Wide::from_fn(Grid::stored(storage, count + 4, 6, cols), |entry, row, col| {
            let (amax, rng) = (sizes.get(entry as usize).copied().unwrap_or(3.0), &mut trial.rng);
            let value = if col == 3 + 5 * row { amax } else { awkward(amax, rng) };
            f64::from(match (row, entry.checked_sub(count).map(|i| faults[i as usize])) {
                (1, Some((fault, at))) if at % cols == col => fault,
                (1, _) => value.abs(),
                (2, _) => -value.abs(),
                (3, _) => value * 1e-5,
                (4, _) => value * 0.0,
                (5, _) if col == 17 => -amax,
                _ => value,
            })
        });
        check(trial, format, F32, &x).await?;
    }
    Ok(())
}

async fn layouts(trial: &mut Trial<'_>, format: BlockFormat) -> Checked {
    for (i, storage) in [Storage::RowAligned].into_iter().chain(Storage::ALL).enumerate() {
        let (ty, cols) = ([Bf16, F32, F16][i % 3], fitting(format, [296, 288, 291, 162][i % 4]));
        let x = Wide::of(ty, Grid::stored(storage, 2, 131, cols), Values::Random, &mut trial.rng);
        check(trial, format, ty, &x).await?;
    }
    let x = Wide::from_fn(Grid::packed(1, 600, 128), |_, row, col| {
        let amax = 1.0 + row as f32 / 601.0;
        f64::from(if col % 16 == 0 { amax } else { awkward(amax, &mut trial.rng) })
    });
    check(trial, format, F32, &x).await
}

/// The least values of each type too, which are subnormal.
async fn every_type(trial: &mut Trial<'_>) -> Checked {
    let formats = [BlockFormat::INT8, BlockFormat::NVFP4, BlockFormat::INT4, BlockFormat::E4M3_BLOCKS];
    for (i, ty) in TYPES.into_iter().enumerate() {
        let least = (0..150).map(|i| ty.round(0.5f64.powi(i).into()).re).rfind(|&x| x > 0.0).unwrap_or(1.0);
        for (j, storage) in [Storage::RowAligned, Storage::ALL[1 + i % 4]].into_iter().enumerate() {
            let format = formats[(i + j) % 4];
            let x = Wide::from_fn(Grid::stored(storage, 2, 3, fitting(format, [136, 133][j])), |entry, _, _| {
                ty.round(((trial.rng.f64() - 0.5) * if entry == 0 { 9.0 } else { 40.0 * least }).into())
            });
            check(trial, format, ty, &x).await?;
        }
    }
    let x = Wide::of(F32, Grid::packed(1, 129, 136), Values::Random, &mut trial.rng);
    check(trial, BlockFormat::E4M3_BLOCKS, F32, &x).await
}

async fn empty(trial: &mut Trial<'_>) -> Checked {
    let (q, x) = (trial.q, trial.q.zeros::<f32>(0)?);
    for (name, format) in BlockFormat::NAMED {
        for sizes @ [count, rows, cols] in [[0, 2, 32], [2, 0, 32], [2, 2, 0]] {
            let x = x.view(MatLayout::row_major(rows, cols).packed(count))?;
            let mut y = q.quantize_blocks(x, format)?;
            q.quantize_blocks_into(x, &mut y)?;
            let got = [y.batch_count(), y.nrows(), y.ncols()];
            ensure!(got == sizes && y.codes().is_empty(), "{name} of {sizes:?} has the sizes {got:?}");
        }
    }
    Ok(())
}

/// A whole workgroup takes each scale's values in many trips, and several measure each tensor. The largest value is the last.
async fn long_rows(trial: &mut Trial<'_>) -> Checked {
    for (format, cols) in [(BlockFormat::INT8, 20_001), (BlockFormat::NVFP4, 16_416)] {
        let x = Wide::from_fn(Grid::stored(Storage::RowAligned, 1, 2, cols), |_, row, col| {
            f64::from(if col + 1 == cols { -3.0 - row as f32 } else { trial.rng.f32() })
        });
        check(trial, format, F32, &x).await?;
    }
    Ok(())
}

/// A few elements spread over half as much again as a view may span, along each axis in turn.
async fn wide_views(trial: &mut Trial<'_>) -> Checked {
    let (q, info) = (trial.q, trial.device.info());
    let is_limited = info.max_view_bytes < info.max_buffer_bytes;
    let bytes = if is_limited { (info.max_view_bytes / 2 * 3).min(info.max_buffer_bytes) } else { 1 << 20 };
    let mut big = q.zeros::<f32>(bytes / 4)?;
    let formats = [BlockFormat::NVFP4, BlockFormat::INT8, BlockFormat::INT4.groups_of(8)?, BlockFormat::E4M3_BLOCKS];
    for (format, axis) in formats.into_iter().flat_map(|format| [0, 1, 2].map(|axis| (format, axis))) {
        let x = Wide::of(F32, Grid::packed(3, 5, fitting(format, 131)), Values::Random, &mut trial.rng);
        let mut grid = x.grid;
        grid.strides[axis] = ((big.len() - grid.len) / (grid.sizes[axis] - 1)) as i64;
        q.write(big.view_mut(grid.matrices())?, &Vec::from_iter(x.data.iter().map(|it| it.re as f32)))?;
        let y = q.quantize_blocks(big.view(grid.matrices())?, format)?;
        judge_quantized(&x, &read(q, &y).await?)
            .map_err(|fault| fault.within(format!("{format} along axis {axis}")))?;
    }
    Ok(())
}
