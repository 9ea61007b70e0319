//! The known answer that a fast GEMM kernel must give before its first use.

use num_complex::Complex64;

use crate::base::activation::Activation;
use crate::base::element::ElementType;
use crate::base::error::Result;
use crate::base::format::{BlockFormat, Code, RUN};
use crate::base::shape::{Axis, Shape};
use crate::op::{
    BlockForm, CHUNK, Coded, Epilogue, Factor, Fetch, GemmKernel, GemmVariant, GroupEnds, Grouping, MAX_SPAN, Op,
    Operand, Pairs, Product,
};
use crate::runtime::pending::Pending;
use crate::runtime::queue::Queue;

/// Exact in every type. It has period 5 in `i` and in `j`.
fn small(ty: ElementType, i: u64, j: u64, salt: u64) -> Complex64 {
    let part = |salt| ((i * 7 + j * 11 + i * j + salt) % 5) as f64 - 2.0;
    Complex64::new(part(salt), if ty.is_complex() { part(salt + j) } else { 0.0 })
}

/// The smallest positive value of an FP8 type, and 1 for any other.
pub(super) fn smallest_fp8(ty: ElementType) -> f64 {
    let halvings = std::iter::successors(Some(1.0), |value: &f64| Some(value / 2.0).filter(|_| ty.is_fp8()));
    halvings.take_while(|&value| ty.round(value.into()).re == value).last().unwrap_or(1.0)
}

/// How far off a sum of `k` terms may be, in units of `tiny`, where one factor of each is at most 2 and the other at most
/// `2 tiny`. That is 0 except on RDNA 3's matrix instruction, where it is still far below the smallest term, 1.
pub(super) fn drift(queue: &Queue, variant: &GemmVariant, k: u64, tiny: f64) -> f64 {
    let drifts = queue.backend().capabilities().matrix_sums_drift;
    if !(drifts && variant.multiplies_narrow_floats()) {
        return 0.0;
    }
    // The instruction aligns a subnormal factor as if it were the least normal one.
    let largest_term = 2.0 * (half::f16::MIN_POSITIVE.to_f64() / tiny).max(2.0);
    variant.input.epsilon() * k as f64 * largest_term
}

/// Whether `got` is what `finish`, which never decreases, makes of the sum of `terms`. If the first of them can be off
/// by `drift`, both ends of that range are finished, since a rounding tie between them moves the result by a whole unit.
pub(super) fn is_sum_of(
    got: Complex64,
    terms: [Complex64; 3],
    drift: f64,
    finish: impl Fn(Complex64) -> Complex64,
) -> bool {
    let sum: Complex64 = terms.iter().sum();
    if drift == 0.0 {
        return got == finish(sum);
    }
    // The epilogue's two additions then round too.
    let slack = drift + f64::from(f32::EPSILON) * terms.iter().map(|term| term.re.abs()).sum::<f64>();
    (finish(sum - slack).re..=finish(sum + slack).re).contains(&got.re)
}

/// The lines of A, B and D repeat after this many, which saves a first call from converting them all.
const PERIOD: u64 = 10;

/// A matrix whose lines are padded with NaN, to `skew` elements more than would align them for any kernel.
fn padded(
    queue: &Queue,
    ty: ElementType,
    [lines, len, skew]: [u64; 3],
    period: u64,
    value: impl Fn(u64, u64) -> Complex64,
) -> Result<Operand> {
    let pitch = (len + 1).next_multiple_of(16) + skew;
    let values =
        (0..period * pitch).map(|i| if i % pitch < len { value(i / pitch, i % pitch) } else { f64::NAN.into() });
    let shape = Shape { rows: Axis { len: lines, stride: pitch as i64 }, ..Shape::packed(1, lines, len) };
    Ok(queue.upload_repeating(ty, values, (lines * pitch) as usize)?.reshaped(shape))
}

/// A or B as this kernel takes it, with values from -2 to 2. Its scales, and its zero points if it has any, differ
/// from each block to the next.
fn coded(
    queue: &Queue,
    kernel: &GemmKernel,
    is_b: bool,
    [rows, k]: [u64; 2],
    value: impl Fn(u64, u64) -> f64,
) -> Result<Coded> {
    let (fetch, pairs) = (if is_b { kernel.b } else { kernel.a }, kernel.variant.pairs());
    let code = fetch.code.expect("the input has codes");
    let height = if is_b && pairs == Some(Pairs::Fp8Blocks) { MAX_SPAN } else { 1 };
    let BlockForm { scales: scale_type, has_zero_points, is_wider } = fetch.blocks;
    let width = (!kernel.is_exact).then_some(fetch.span << u64::from(is_wider));
    let format = BlockFormat { code, height, width, ..BlockFormat::INT8 };
    let (down, across) = format.scale_shape(rows, k)?;
    let block = |i: u64, l: u64| (i / height + format.width.map_or(0, |width| l / width)) % 3;
    // A scale of 2 makes a code of a half, which is E2M1's subnormal.
    let scales = match scale_type {
        ElementType::U8 => [0.5, 2.0, 1.0],
        _ => [0.5, if code.is_integer() { 1.0 } else { 2.0 }, -1.0],
    };
    let scale = |block| -> f64 { scales[block as usize] };
    let zero = |block| if has_zero_points { 4 + block as u8 } else { 8 * u8::from(code == Code::Uint4) };
    let bits = |i, l| {
        let number: f64 = value(i, l) / scale(block(i, l));
        match code {
            Code::E4M3 => crate::base::fp8::F8E4M3::from_f32(number as f32).to_bits(),
            Code::E5M2 => crate::base::fp8::F8E5M2::from_f32(number as f32).to_bits(),
            Code::E2M1 => [0, 1, 2, 3, 4, 4, 5, 5, 6][(2.0 * number.abs()) as usize] | u8::from(number < 0.0) << 3,
            Code::Int8 | Code::Uint4 => zero(block(i, l)).wrapping_add_signed(number as i8),
        }
    };
    let (pitch, each) = (format.row_bytes(k), 8 / code.bits());
    let byte = |at: u64| (0..each).map(|j| bits(at / pitch, at % pitch * each + j) << (4 * j)).sum::<u8>();
    let codes = queue.upload_raw(&Vec::from_iter((0..rows * pitch).map(byte)))?;
    let part = |memory, ty| Operand::new(memory, ty, Shape::packed(1, down, across));
    let blocks = || (0..down * across).map(|block| (block / across + block % across) % 3);
    let exponent = |block| ((scale(block) as f32).to_bits() >> 23) as u8;
    let scales = match scale_type {
        ElementType::U8 => queue.upload_raw(&Vec::from_iter(blocks().map(exponent)))?,
        ty => queue.upload_as(ty, &Vec::from_iter(blocks().map(|block| scale(block).into())))?.memory,
    };
    let zero_points = has_zero_points.then(|| queue.upload_raw(&Vec::from_iter(blocks().map(zero)))).transpose()?;
    Ok(Coded {
        format,
        codes: Operand::new(codes, code.storage(), Shape::packed(1, rows, pitch)),
        scales: part(scales, scale_type),
        zero_points: zero_points.map(|memory| part(memory, code.storage())),
        tensor_scale: None,
        groups: None,
        first_row: 0,
        cols: 0..k,
    })
}

/// The same MX codes, where each row's first scale is NaN and the others are 1.
fn with_nan_scales(queue: &Queue, coded: &Coded) -> Result<Coded> {
    let shape = coded.scales.shape;
    let bytes = Vec::from_iter((0..shape.elements()).map(|at| if at % shape.cols.len == 0 { 255u8 } else { 127 }));
    Ok(Coded { scales: Operand::new(queue.upload_raw(&bytes)?, ElementType::U8, shape), ..coded.clone() })
}

/// A term of the fused epilogue, by row and column.
type Term = fn(u64, u64) -> f64;

// Powers of two and small integers, so that every order of evaluation gives the same bits. No period divides a tile.
const SCALES: [Term; 4] = [
    |i, _| [1.0, -1.0, 0.5][i as usize % 3],
    |_, j| [0.5, 1.0, -1.0][j as usize % 3],
    |i, _| if i % 7 < 3 { 2.0 } else { 1.0 },
    |_, j| if j % 7 < 3 { 1.0 } else { 0.5 },
];
const BIAS: Term = |_, j| (j % 9) as f64 - 3.0;

/// A term that varies with the row alone or with the column alone, as a vector that is repeated to `m` by `n`.
fn repeated(queue: &Queue, ty: ElementType, [m, n]: [u64; 2], term: Term) -> Result<Operand> {
    let per_row = (0..m).any(|i| term(i, 0) != term(0, 0));
    let values: Vec<_> = (0..if per_row { m } else { n }).map(|at| term(at, at).into()).collect();
    let (rows, cols) = (Axis { len: m, stride: per_row.into() }, Axis { len: n, stride: (!per_row).into() });
    Ok(queue.upload_as(ty, &values)?.reshaped(Shape { rows, cols, ..Shape::packed(1, m, n) }))
}

/// Enqueues four products over four tiles, ragged in every direction, with exactly this compiled kernel. One is
/// `A B / 4 - D`. Another has a separate C and, for a real type, every other term of the epilogue. Both are repeated
/// with a beta of zero, for which kernels have shorter ways to store.
pub(super) fn run(queue: &Queue, variant: &GemmVariant, kernel: &GemmKernel) -> Result<Pending<'static, bool>> {
    let ragged = match variant.pairs() {
        None => 3,
        Some(Pairs::Any | Pairs::InRuns) => RUN,
        Some(_) => CHUNK,
    };
    let [m, n, k] = [variant.tile[0] + 3, variant.tile[1] + 4, 4 * variant.tile[2] + ragged];
    let output = kernel.store.quads.unwrap_or(kernel.store.compute);
    let small = move |i, j, salt| small(output, i, j, salt);
    // Each term has one factor scaled by this. In FP8 that makes it a subnormal, which a driver might flush.
    let tiny = [kernel.a, kernel.b]
        .map(|it| if it.code.is_some() { 1.0 } else { smallest_fp8(it.ty) })
        .into_iter()
        .fold(0.0, f64::max);
    // Groups of rows share the result, and the second is empty. A group of k starts a few steps into the inputs.
    let (ends, count, first, skipped) = match kernel.store.grouping {
        Some(Grouping::Rows) => (vec![1, 1, m as i32], 3, 0, 0),
        Some(Grouping::Inner) => (vec![3, 3 + k as i32], 1, 1, 3),
        None => (Vec::new(), 1, 0, 0),
    };
    let groups =
        |grouping| queue.upload(&ends).map(|ends| GroupEnds { grouping, ends: ends.whole(), first, origin: 0 });
    let (groups, len) = (kernel.store.grouping.map(groups).transpose()?, k + 2 * skipped);
    let element = |i, at: u64, salt| {
        let l = at + PERIOD - skipped;
        small(i, l, salt) * if l % 2 == salt { tiny } else { 1.0 }
    };
    // A form for unaligned inputs gets lines that start at every place in a vector.
    let dense = |outer, Fetch { ty, along_k, wide, .. }, salt| match along_k {
        true => padded(queue, ty, [outer, len, u64::from(!wide)], PERIOD, |i, l| element(i, l, salt)),
        false => padded(queue, ty, [len, outer, u64::from(!wide)], PERIOD, |l, i| element(i, l, salt))
            .map(Operand::transposed),
    };
    let input = |outer, fetch: Fetch, salt| -> Result<_> {
        if fetch.code.is_none() {
            return Ok((dense(outer, fetch, salt)?, None));
        }
        let coded = coded(queue, kernel, salt == 1, [outer, k], |i, l| element(i, l, salt).re)?;
        Ok((coded.codes.reshaped(Shape::packed(1, outer, k)), Some(coded)))
    };
    let ((a, coded_a), (b, coded_b)) = (input(m, kernel.a, 0)?, input(n, kernel.b, 1)?);
    let depth = len.next_multiple_of(variant.tile[2]);
    let each = |operand: &Operand| operand.reshaped(operand.shape.repeated(count, 0));
    let product_of = |coded: [&Option<Coded>; 2], epilogue: Epilogue| {
        Op::Product(Box::new(Product {
            kernel: kernel.clone(),
            a: each(&a),
            b: each(&b).transposed(),
            coded: coded.map(|coded| coded.as_ref().map(|coded| coded.map(each))),
            table: None,
            count,
            depth,
            epilogue: Epilogue { amax: epilogue.amax.as_ref().map(each), groups: groups.clone(), ..epilogue.map(each) },
        }))
    };
    let product = |epilogue| product_of([&coded_a, &coded_b], epilogue);
    let old_d = || padded(queue, output, [m, n, 0], PERIOD, |i, j| small(i, j, 2));
    let (alpha, beta) = (Factor::Host((0.25 / tiny).into()), Factor::Host((-1.0).into()));
    let scalars = || old_d().map(|d| Epilogue { alpha: alpha.clone(), beta: beta.clone(), ..Epilogue::plain(d) });
    let (unfused, mut fused, compute) = (scalars()?, scalars()?, kernel.store.compute);
    // No sum passes 4 k, so the largest |Y| is the last one, which an amax finds only if it covers the ragged tile.
    let c = move |i, j| if [i + 1, j + 1] == [m, n] { (-3.0 * k as f64 - 16.0).into() } else { small(i, j, 3) };
    fused.c = Some(padded(queue, compute, [m, n, 0], m, c)?);
    let is_real = !compute.is_complex();
    if is_real {
        for (scale, term) in fused.scales.iter_mut().zip(SCALES) {
            *scale = Factor::Device(repeated(queue, compute, [m, n], term)?);
        }
        (fused.bias, fused.activation) = (Some(repeated(queue, compute, [m, n], BIAS)?), Some(Activation::Relu));
        fused.amax = Some(queue.upload_as(compute, &[Complex64::ZERO])?);
        // A device that refuses every f64 amax still has use for the kernel.
        if compute == ElementType::F64 && queue.prepare(&[product(fused.clone())]).is_err() {
            fused.amax = None;
        }
    }
    let without_c =
        |with: &Epilogue| old_d().map(|d| Epilogue { d, beta: Factor::ZERO, c: None, amax: None, ..with.clone() });
    let epilogues = [without_c(&unfused)?, without_c(&fused)?, unfused, fused];
    queue.submit(&epilogues.clone().map(product))?;
    // Only this instruction decodes scales itself, so only it could take NaN for a number.
    let mut nans = Vec::new();
    if variant.pairs() == Some(Pairs::Microscaled) {
        let spoiled = |coded: &Option<Coded>| coded.as_ref().map(|it| with_nan_scales(queue, it)).transpose();
        for coded in [[&spoiled(&coded_a)?, &coded_b], [&coded_a, &spoiled(&coded_b)?]] {
            let d = old_d()?;
            queue.submit(&[product_of(coded, Epilogue::plain(d.clone()))])?;
            nans.push(queue.read_span(&d));
        }
    }

    let sums: [[Complex64; 5]; 5] = std::array::from_fn(|i| {
        std::array::from_fn(|j| (0..k).map(|l| small(i as u64, l, 0) * small(j as u64, l, 1)).sum())
    });
    let quarter = move |i: u64, j: u64| sums[i as usize % 5][j as usize % 5] / 4.0;
    let drift = drift(queue, variant, k, tiny) / 4.0;
    let is_unfused = move |got, i, j, beta: f64| {
        is_sum_of(got, [quarter(i, j), beta * small(i, j, 2), Complex64::ZERO], drift, |y| output.round(y))
    };
    // Whether `got` is an element of Y times `of_d`, as a `ty`.
    let is_fused = move |got, i, j, beta: f64, of_d: f64, ty: ElementType| {
        if !is_real {
            return got == ty.round(quarter(i, j) + beta * c(i, j));
        }
        let [of_a, of_b, of_c, _] = SCALES.map(|scale| scale(i, j));
        let terms = [of_a * of_b * quarter(i, j), beta * of_c * c(i, j), BIAS(i, j).into()];
        is_sum_of(got, terms, (of_a * of_b).abs() * drift, |y| ty.round((of_d * y.re.max(0.0)).into()))
    };
    // All are sent for before any is awaited, so the host waits for the device once.
    let [.., fused] = &epilogues;
    let (amax, shape) = (fused.amax.as_ref().map(|amax| queue.read_span(amax)), fused.d.shape);
    let reads = epilogues.map(|epilogue| queue.read_span(&epilogue.d));
    Ok(Pending::new(async move {
        let mut results = Vec::new();
        for read in reads {
            results.push(read.await?);
        }
        let is_right_at = |i, j| {
            let at = shape.at(0, i, j) as usize;
            results.chunks(2).zip([0.0, -1.0]).all(|(pair, beta)| {
                is_unfused(pair[0][at], i, j, beta) && is_fused(pair[1][at], i, j, beta, SCALES[3](i, j), output)
            })
        };
        let mut is_right = (0..m).all(|i| (0..n).all(|j| is_right_at(i, j)));
        for read in nans {
            is_right &= read.await?.iter().all(|value| value.is_nan());
        }
        let Some(amax) = amax else { return Ok(is_right) };
        Ok(is_fused(amax.await?[0], m - 1, n - 1, -1.0, 1.0, compute) && is_right)
    }))
}
