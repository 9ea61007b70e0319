//! The narrow types: every code, every tie, and the scales that FP8 needs.

use super::job::{Job, aligned, product};
use crate::ElementType::{self, E4M3, E4M3Fnuz, F32};
use crate::tools::suite::checked::{Checked, ensure, same};
use crate::tools::suite::harness::{Case, Level, Trial};
use crate::tools::suite::inputs::sample::{Grid, Sample, Values, Wide};
use crate::tools::suite::oracle::rounding;
use crate::{Element, F8E4M3, Fp8, Gemm, Granularity, MatLayout, Scale, VecLayout, f16};

/// The cases of each narrow type in the table of element types.
macro_rules! of_narrow_types {
    (
        fields $_fields:tt
        narrow { $($(#[$_doc:meta])* $_variant:ident: $ty:ty, $_name:literal, $_bits:literal, $_sum:ident, $class:ident $_encoding:tt;)+ }
        integers $_indices:tt
    ) => {
        [$(of_narrow_types!($class $ty)),+].concat()
    };
    (Half $ty:ty) => { vec![conversion::<$ty>()] };
    (Fp8 $ty:ty) => { of::<$ty>() };
}

pub(super) fn cases() -> Vec<Case> {
    let mut cases = crate::__element_table!([of_narrow_types]);
    cases.push(Case::quick("fp8/scale-d-applies-before-saturation", scale_before_saturation));
    cases.push(Case::new(Level::Full, "fp8/device-scales", device_scales));
    cases
}

fn conversion<T: Element<Compute = f32>>() -> Case {
    Case::quick(format!("convert/{}/every-code-and-tie", T::TYPE), codes_and_ties::<T>)
}

fn of<F: Fp8>() -> Vec<Case> {
    let level = if matches!(F::TYPE, E4M3 | E4M3Fnuz) { Level::Quick } else { Level::Full };
    vec![
        conversion::<F>(),
        Case::new(level, format!("fp8/{}/every-code-times-one", F::TYPE), every_code_times_one::<F>),
        Case::new(level, format!("fp8/{}/quantize", F::TYPE), quantize::<F>)
            .standing_for(format!("quantize: {}", F::TYPE)),
        Case::new(Level::Full, format!("fp8/{}/batched-layer", F::TYPE), batched_layer::<F>),
    ]
}

fn every_code<T: Element>() -> Vec<T> {
    (0..1u32 << (8 * size_of::<T>()))
        .map(|code| bytemuck::pod_read_unaligned(&code.to_le_bytes()[..size_of::<T>()]))
        .collect()
}

/// Converts on the device, in aligned runs and one by one, and compares with the host bit for bit.
/// Only FP8 promises which NaN it gives, and a driver may flush what is subnormal in the type it reads.
async fn converts<X: Element<Compute = f32>, Y: Element<Compute = f32>>(
    trial: &Trial<'_>,
    mut values: Vec<X>,
) -> Checked {
    let least = if X::TYPE == ElementType::F16 { f16::MIN_POSITIVE.into() } else { f64::from(f32::MIN_POSITIVE) };
    values.retain(|value| value.widen().re == 0.0 || value.widen().is_nan() || value.widen().re.abs() >= least);
    values.resize(values.len().next_multiple_of(4), values[0]);
    let (q, len) = (trial.q, values.len() as u64);
    for layout in [0, 1].map(|offset| VecLayout::dense(len).offset(offset)) {
        let mut y = q.zeros::<Y>(len + 1)?;
        q.convert(1.0, &q.upload(&values)?, y.view_mut(layout)?)?;
        for (x, got) in values.iter().zip(q.read(y.view(layout)?).await?) {
            let wanted = Y::narrow(x.widen());
            let both_nan = size_of::<Y>() > 1 && got.widen().is_nan() && wanted.widen().is_nan();
            ensure!(
                both_nan || bytemuck::bytes_of(&got) == bytemuck::bytes_of(&wanted),
                "{x:?} became {got:?}, but {wanted:?} on the host"
            );
        }
    }
    Ok(())
}

async fn codes_and_ties<T: Element<Compute = f32>>(trial: &mut Trial<'_>) -> Checked {
    let codes = every_code::<T>();
    let mut finite: Vec<f32> =
        codes.iter().map(|code| code.widen().re as f32).filter(|value| value.is_finite() && *value >= 0.0).collect();
    finite.sort_by(f32::total_cmp);
    // The tie beyond the largest value decides what overflows.
    let [.., below, top] = finite[..] else { unreachable!("every type has values") };
    let ties = finite.windows(2).map(|pair| pair[0] + (pair[1] - pair[0]) / 2.0).chain([top + (top - below) / 2.0]);
    let values = ties.flat_map(|tie| [tie.next_down(), tie, tie.next_up()]).chain(finite.iter().copied());
    let values =
        values.chain([465.0, 1000.0, 1e30, f32::MAX, f32::INFINITY, f32::NAN]).flat_map(|value| [value, -value]);
    converts::<f32, T>(trial, values.collect()).await?;
    converts::<T, f32>(trial, codes.clone()).await?;
    converts::<T, T>(trial, codes).await
}

/// The product kernels decode by other means than `convert` does.
async fn every_code_times_one<F: Fp8>(trial: &mut Trial<'_>) -> Checked {
    let codes = every_code::<F>();
    let column = Wide::from_fn(aligned(1, 256, 1), |_, row, _| codes[row as usize].widen());
    let one = Wide::from_fn(aligned(1, 1, 1), |_, _, _| 1.0);
    product([F::TYPE, F::TYPE, F32], column.clone(), one.clone()).check(trial).await?;
    product([F::TYPE, F::TYPE, F32], one, Wide { grid: column.grid.t(), ..column }).check(trial).await
}

async fn scale_before_saturation(trial: &mut Trial<'_>) -> Checked {
    let (q, row) = (trial.q, MatLayout::row_major(1, 16));
    let (eights, mut d) = (q.full(16, F8E4M3::from_f32(8.0))?, q.zeros::<F8E4M3>(1)?);
    Gemm::new(eights.view(row)?, eights.view(row)?.t())
        .scale_d(1.0 / 16.0)
        .run(q, d.view_mut(MatLayout::row_major(1, 1))?)?;
    same(&[q.read(&d).await?[0].to_bits()], &[0x68])
}

async fn device_scales(trial: &mut Trial<'_>) -> Checked {
    let [a, b] = [(); 2].map(|()| Wide::of(E4M3, aligned(1, 128, 128), Values::Integers, &mut trial.rng));
    let scale = |value: f64| Some(Wide::from_fn(Grid::guarded([1, 128, 128], [0; 3], 0), |_, _, _| value));
    for [on_a, on_b] in [[0.5, 1.0], [1.0, 1.0], [2.0, 1.0], [1.0, 0.5], [1.0, 2.0], [0.5, 2.0]] {
        let mut job: Job = product([E4M3, E4M3, F32], a.clone(), b.clone());
        job.fusion.scales = [scale(on_a), scale(on_b), None, None];
        job.check(trial).await?;
    }
    Ok(())
}

async fn quantize<F: Fp8>(trial: &mut Trial<'_>) -> Checked {
    let (q, top) = (trial.q, F::TYPE.largest());
    let close = |got: f32, wanted: f64| (f64::from(got) / wanted - 1.0).abs() < 1e-6;
    let x = Sample::<f32>::new(Grid::packed(2, 5, 300), Values::Random, &mut trial.rng);
    let (on_device, layout) = (q.upload(&x.data)?, x.grid.matrices());
    let mut results = vec![
        (3000, q.quantize::<F>(&on_device)?),
        (1500, q.quantize::<F>(on_device.view(VecLayout::dense(1500).packed(2))?)?),
    ];
    for (len, granularity) in [(1500, Granularity::PerTensor), (300, Granularity::PerRow)] {
        let (mut y, mut scales) = (q.zeros::<F>(3000)?, q.zeros(3000 / len as u64)?);
        q.quantize_into(on_device.view(layout)?, granularity, y.view_mut(layout)?, &mut scales)?;
        results.push((len, (y, scales)));
    }
    for (len, (y, scales)) in results {
        let (y, scales) = (q.read(&y).await?, q.read(&scales).await?);
        ensure!(scales.len() == 3000 / len, "got {} scales for runs of {len}", scales.len());
        for ((xs, ys), &scale) in x.data.chunks(len).zip(y.chunks(len)).zip(&scales) {
            let amax = xs.iter().fold(0.0, |amax, x| f64::from(x.abs()).max(amax));
            ensure!(close(scale, amax / top), "the scale for an amax of {amax} is {scale}");
            for (&x, y) in xs.iter().zip(ys) {
                let (x, back) = (f64::from(x), y.widen().re * f64::from(scale));
                ensure!(
                    (back - x).abs() <= 1.001 * rounding(F::TYPE, x.abs() * top / amax) * amax / top,
                    "{x} came back as {back}"
                );
            }
        }
    }
    for (value, is_right) in
        [(0.0, (|scale| scale == 1.0) as fn(f32) -> bool), (f32::INFINITY, f32::is_nan), (f32::NAN, f32::is_nan)]
    {
        let scale = q.read(&q.quantize::<F>(&q.upload(&[0.0, value, 0.0])?)?.1).await?[0];
        ensure!(is_right(scale), "the scale for {value} is {scale}");
    }
    let (mut scale, mut inverse) = (q.zeros(2)?, q.zeros(2)?);
    q.scales_from_amax::<F>(&q.upload(&[3.0, 0.0])?, 2, &mut scale, &mut inverse)?;
    let (scale, inverse) = (q.read(&scale).await?, q.read(&inverse).await?);
    ensure!(
        close(scale[0], 12.0 / top) && close(inverse[0], top / 12.0) && [scale[1], inverse[1]] == [1.0; 2],
        "got {scale:?} and {inverse:?}"
    );
    Ok(())
}

/// One scale for the inputs and one for each output channel, against the product of the unrounded values.
async fn batched_layer<F: Fp8>(trial: &mut Trial<'_>) -> Checked {
    let (q, [count, m, n, k]) = (trial.q, [3, 9, 20, 256]);
    let [x, w] = [Grid::packed(count, m, k), Grid::packed(1, n, k)]
        .map(|grid| Sample::<f32>::new(grid, Values::Random, &mut trial.rng));
    let (x8, x_scale) = q.quantize::<F>(&q.upload(&x.data)?)?;
    let (mut w8, mut w_scales, mut y) = (q.zeros::<F>(n * k)?, q.zeros(n)?, q.zeros::<f32>(count * m * n)?);
    q.quantize_into(
        q.upload(&w.data)?.view(w.grid.matrices())?,
        Granularity::PerRow,
        w8.view_mut(w.grid.matrices())?,
        &mut w_scales,
    )?;
    Gemm::new(x8.view(x.grid.matrices())?, w8.view(w.grid.matrices().batched(count, 0))?.t())
        .scale_a(&x_scale)
        .scale_b(Scale::per_col(&w_scales))
        .run(q, y.view_mut(Grid::packed(count, m, n).matrices())?)?;
    let (mut error, mut size) = (0.0, 0.0);
    for (i, got) in (0..).zip(q.read(&y).await?) {
        let wanted: f64 = (0..k).map(|l| x.get(i / n / m, i / n % m, l).re * w.get(0, i % n, l).re).sum();
        (error, size) = (error + (f64::from(got) - wanted).powi(2), size + wanted * wanted);
    }
    // Each factor is off by less than half of its precision on average.
    ensure!((error / size).sqrt() < 0.75 * rounding(F::TYPE, 1.0), "the relative error is {}", (error / size).sqrt());
    Ok(())
}
