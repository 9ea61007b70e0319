//! The terms of an epilogue that take a pass of their own: gates, clamps, saved pre-activations and gradients.

use crate::Activation::{Gelu, GeluErf, Relu, Silu};
use crate::ElementType::{self, *};
use crate::tools::suite::checked::{Checked, ensure, identical, refused, same};
use crate::tools::suite::harness::{Case, Level, Trial};
use crate::tools::suite::inputs::held::{ComputeType, Held};
use crate::tools::suite::inputs::sample::{Grid, Storage, Values, Wide};
use crate::tools::suite::oracle::epilogue::{Activated, Nonlinear};
use crate::tools::suite::oracle::{Reference, Sums};
use crate::{Element, ErrorKind, Gemm, Groups, MatLayout, Real, SwiGlu, VecLayout, bf16};

const STEPS: [Nonlinear; 11] = [
    Nonlinear::Forward(GeluErf),
    Nonlinear::Gated(SwiGlu::Halves),
    Nonlinear::Gradient(Gelu),
    Nonlinear::Gated(SwiGlu::GptOss),
    Nonlinear::Gradient(Relu),
    Nonlinear::Gradient(Silu),
    Nonlinear::Gradient(GeluErf),
    Nonlinear::None,
    Nonlinear::Forward(Relu),
    Nonlinear::Forward(Gelu),
    Nonlinear::Forward(Silu),
];

/// Z is saved whole and judged as a product, and everything else is judged by it. `E` is the type of the forward pass's copy.
async fn check<S: Real + ComputeType, E: Element<Compute = S>>(
    trial: &mut Trial<'_>,
    step: Nonlinear,
    turn: usize,
) -> Checked {
    trial.needs(S::TYPE)?;
    let (q, rng, is_gated) = (trial.q, &mut trial.rng, matches!(step, Nonlinear::Gated(_)));
    let ([count, m, n, k], storage) = ([[3, 9, 24, 20], [1, 21, 14, 40]][turn / 2 % 2], Storage::ALL[turn % 5]);
    let (width, d_type) = (if is_gated { n / 2 } else { n }, [S::TYPE, E::TYPE][turn / 5 % 2]);
    let mut random =
        |ty, storage, rows, cols| Wide::of(ty, Grid::stored(storage, count, rows, cols), Values::Random, rng);
    let (a, b) = (random(S::TYPE, Storage::RowAligned, m, k), random(S::TYPE, Storage::ColAligned, k, n));
    let (saved, z) =
        (random(E::TYPE, storage, m, n).map(|it| it * 8.0), random(S::TYPE, Storage::RowOdd, m, n).guarded());
    let mut d = random(d_type, storage, m, width).guarded();
    d.grid.shuffled = count > 1 && turn % 3 == 1;
    let hold = |ty, sample| Held::new(q, ty, sample, false);
    let (held_a, held_b, mut held_saved) = (hold(S::TYPE, &a)?, hold(S::TYPE, &b)?, hold(E::TYPE, &saved)?);
    let (mut held_z, mut held_d) = (hold(S::TYPE, &z)?, hold(d_type, &d)?);
    let nan = |len| q.full(count * len, S::narrow(f64::NAN));
    let (mut amax, mut of_rows, mut of_cols) = (nan(1)?, nan(m)?, nan(width)?);

    // Z reaches beyond every function's bends. Without a gate, it takes in D's old contents.
    let (alpha, beta, bounds) = (4.0, if is_gated { 0.0 } else { -1.0 }, (turn % 4 == 3).then_some([-0.125, 6.0]));
    let mut gemm = S::gemm(&held_a, &held_b, None)?.alpha(S::narrow(alpha)).scale_d(S::narrow(0.5));
    gemm = match step {
        Nonlinear::None => gemm,
        Nonlinear::Forward(activation) => gemm.activation(activation),
        Nonlinear::Gradient(it) => {
            gemm.activation_gradient(it, held_saved.buffer_mut::<E>().view(saved.grid.matrices())?)
        }
        Nonlinear::Gated(kind) => gemm.swiglu(kind),
    };
    gemm = if is_gated { gemm } else { gemm.beta(S::narrow(beta)) };
    gemm = bounds.into_iter().fold(gemm, |gemm, [low, high]| gemm.clamp(S::narrow(low), S::narrow(high)));
    // A device with f64 may lack the atomics for its amax.
    gemm = if S::TYPE == F32 { gemm.amax(&mut amax) } else { gemm };
    let gemm = gemm
        .save_preactivation(held_z.buffer_mut::<S>().view_mut(z.grid.matrices())?)
        .bias_gradient_per_row(of_rows.view_mut(VecLayout::dense(m).packed(count))?)
        .bias_gradient_per_col(of_cols.view_mut(VecLayout::dense(width).packed(count))?);
    let listed = S::algorithms(&gemm, trial.device, &mut held_d)?;
    ensure!(listed[0].workspace() >= count * m * n * S::TYPE.size(), "{} does not count Z as workspace", listed[0]);
    S::run(&gemm, q, &mut held_d)?;

    let (z, result) = (z.updated(held_z.read(q).await?)?, d.updated(held_d.read(q).await?)?);
    let (plain, addend) = (Reference::plain(&a, &b, Sums::Rounded), (!is_gated).then_some((beta.into(), &d)));
    Reference { alpha: alpha.into(), addend, output: S::TYPE, ..plain }.judge(&z)?;
    let activated = Activated { z: &z, saved: &saved, step, bounds, compute: S::TYPE };
    activated.judge(&result, 0.5, d_type)?;
    let [amax, of_rows, of_cols] = [q.read(&amax).await?, q.read(&of_rows).await?, q.read(&of_cols).await?];
    for entry in 0..count {
        let got = |all: &[S], len: u64, i: u64| all[(entry * len + i) as usize].widen().re;
        if S::TYPE == F32 {
            activated.judge_amax(got(&amax, 1, 0), entry, [m, width])?;
        }
        (0..m).try_for_each(|i| activated.judge_sum(got(&of_rows, m, i), entry, (0..width).map(|j| [i, j])))?;
        (0..width).try_for_each(|j| activated.judge_sum(got(&of_cols, width, j), entry, (0..m).map(|i| [i, j])))?;
    }
    Ok(())
}

/// NaN comes through each step, and no finite or infinite value becomes one.
async fn special_values(trial: &mut Trial<'_>) -> Checked {
    const NAN: f32 = f32::NAN;
    const INF: f32 = f32::INFINITY;
    let (q, one, row) = (trial.q, trial.q.upload(&[1.0f32])?, MatLayout::row_major(1, 6));
    let (x, ones) = (q.upload(&[NAN, -INF, -3e38, 0.0, 3e38, INF])?, q.full(6, 1.0f32)?);
    let (x, ones, one) = (x.view(row)?, ones.view(row)?, one.view(MatLayout::row_major(1, 1))?);
    let run = async |gemm: Gemm<'_, f32>, wanted: &[f32]| {
        let mut d = q.zeros::<f32>(wanted.len() as u64)?;
        gemm.run(q, d.view_mut(MatLayout::row_major(1, wanted.len() as u64))?)?;
        let got = q.read(&d).await?;
        let is_close =
            |(x, y): (&f32, &f32)| x == y || (x - y).abs() < 1e-6 * y.abs().min(1e38) || (x.is_nan() && y.is_nan());
        ensure!(got.iter().zip(wanted).all(is_close), "got {got:?}, expected {wanted:?}");
        Ok(())
    };
    run(Gemm::new(one, x).activation(GeluErf), &[NAN, 0.0, 0.0, 0.0, 3e38, INF]).await?;
    run(Gemm::new(one, x).clamp(-1.0, 2.0), &[NAN, -1.0, -1.0, 0.0, 2.0, 2.0]).await?;
    run(Gemm::new(one, x).clamp(0.0, INF), &[NAN, 0.0, 0.0, 0.0, 3e38, INF]).await?;
    run(Gemm::new(one, x).swiglu(SwiGlu::GptOss), &[NAN, 0.0, 55.999_626]).await?;
    for (activation, at_zero) in [(Relu, 0.0), (Gelu, 0.5), (Silu, 0.5), (GeluErf, 0.5)] {
        run(Gemm::new(one, ones).activation_gradient(activation, x), &[NAN, 0.0, 0.0, at_zero, 1.0, 1.0]).await?;
    }
    Ok(())
}

async fn sums_of_inputs(trial: &mut Trial<'_>) -> Checked {
    let (q, values) = (trial.q, |len: u64| Vec::from_iter((0..len).map(|i| bf16::from_f32(i as f32))));
    let (a, b) = (q.upload(&values(12))?, q.upload(&values(6))?);
    let (mut of_a, mut of_b, mut d) = (q.zeros::<f32>(4)?, q.zeros::<bf16>(4)?, q.zeros::<f32>(8)?);
    let (pair, mut saved) = (VecLayout::dense(2).packed(2), q.zeros::<bf16>(8)?);
    let square = MatLayout::row_major(2, 2).packed(2);
    Gemm::new(a.view(MatLayout::row_major(2, 3).packed(2))?, b.view(MatLayout::row_major(3, 2).batched(2, 0))?)
        .scale_a(2.0)
        .row_sums_of_a(of_a.view_mut(pair)?)
        .col_sums_of_b(of_b.view_mut(pair)?)
        .save_scaled_preactivation(0.25, saved.view_mut(square)?)
        .run(q, d.view_mut(square)?)?;
    let wanted = [20.0, 26.0, 56.0, 80.0, 92.0, 134.0, 128.0, 188.0];
    same(&q.read(&d).await?, &wanted)?;
    same(&q.read(&saved).await?, &wanted.map(|z| bf16::from_f32(z / 4.0)))?;
    same(&q.read(&of_a).await?, &[3.0, 12.0, 21.0, 30.0])?;
    same(&q.read(&of_b).await?, &[6.0, 9.0, 6.0, 9.0].map(bf16::from_f32))
}

/// Each expert's rows are what a product of their own gives, and the row past the last is left alone in both outputs.
async fn gated_experts(trial: &mut Trial<'_>) -> Checked {
    let (q, ends, [m, n, k]) = (trial.q, [2, 2, 5], [6, 8, 3]);
    let mut integers = |len| q.upload(&Vec::from_iter((0..len).map(|_| f32::from(trial.rng.i8(-2..=2)))));
    let (x, w, on_device) = (integers(m * k)?, integers(3 * k * n)?, q.upload(&ends)?);
    let (x, w) = (x.view(MatLayout::row_major(m, k))?, w.view(MatLayout::row_major(k, n).packed(3))?);
    let (wide, narrow) = (MatLayout::row_major(m, n), MatLayout::row_major(m, n / 2));
    let [mut z, mut each_z] = [q.full(m * n, 7.0f32)?, q.full(m * n, 7.0f32)?];
    let [mut d, mut each_d] = [q.full(m * n / 2, 7.0f32)?, q.full(m * n / 2, 7.0f32)?];
    let gemm = Gemm::new(x, w).grouped(Groups::by_row_ends(&on_device)).swiglu(SwiGlu::Halves);
    gemm.save_preactivation(z.view_mut(wide)?).run(q, d.view_mut(narrow)?)?;
    for (expert, rows) in [(0, 0..2), (2, 2..5)] {
        let gemm = Gemm::new(x.block(rows.clone(), ..)?, w.entry(expert)?).swiglu(SwiGlu::Halves);
        let gemm = gemm.save_preactivation(each_z.view_mut(wide)?.block(rows.clone(), ..)?);
        gemm.run(q, each_d.view_mut(narrow)?.block(rows, ..)?)?;
    }
    identical(&q.read(&z).await?, &q.read(&each_z).await?, "the grouped pre-activation")?;
    identical(&q.read(&d).await?, &q.read(&each_d).await?, "the grouped product")
}

async fn refusals(trial: &mut Trial<'_>) -> Checked {
    let (q, square) = (trial.q, MatLayout::row_major(4, 4));
    let (x, mut d, mut out) = (q.zeros::<f32>(16)?, q.full(16, 7.0f32)?, q.full(16, 7.0f32)?);
    let x = x.view(square)?;
    let plain = Gemm::new(x, x);
    let mut run = |gemm: Gemm<f32>, cols, cause| {
        let outcome = gemm.run(q, d.view_mut(MatLayout::row_major(4, cols))?);
        refused(outcome, ErrorKind::InvalidArgument, cause).map(drop)
    };
    run(plain.clone().swiglu(SwiGlu::Halves), 4, "d is 4x4 but the result is 4x2")?;
    run(Gemm::new(x, x.block(.., ..3)?).swiglu(SwiGlu::Halves), 1, "b has 3 columns")?;
    run(plain.clone().swiglu(SwiGlu::Halves).beta(1.0), 2, "needs a separate c")?;
    run(plain.clone().swiglu(SwiGlu::Halves).activation(Relu), 2, "at most one of")?;
    run(plain.clone().clamp(2.0, 1.0), 4, "not in order")?;
    run(plain.clone().clamp(f32::NAN, 1.0), 4, "not in order")?;
    run(plain.clone().activation_gradient(Relu, x.block(..3, ..)?), 4, "1 of 3x4, but the product is 1 of 4x4")?;
    run(plain.clone().save_preactivation(out.view_mut(MatLayout::row_major(4, 3))?), 4, "1 of 4x3")?;
    run(plain.clone().bias_gradient_per_col(&mut out), 4, "is 1 of 16, but must be 1 of 4")?;
    refused(
        plain.activation(GeluErf).max_workspace(63).run(q, d.view_mut(square)?),
        ErrorKind::Unsupported,
        "64 bytes",
    )?;
    same(&[q.read(&d).await?, q.read(&out).await?].concat(), &[7.0; 32])
}

pub(super) fn cases() -> Vec<Case> {
    let case = |ty: ElementType, turn: usize| {
        let step = STEPS[turn % STEPS.len()];
        let id = format!("gemm/later/{ty}/{step:?}/{turn}").to_lowercase().replace('(', "-").replace(')', "");
        let case = Case::new(Level::Full, id, async move |trial| match ty {
            F64 => check::<f64, f64>(trial, step, turn).await,
            _ => check::<f32, bf16>(trial, step, turn).await,
        });
        case.standing_for(if ty == F64 { "gemm: a later step in f64".into() } else { format!("gemm: {step:?}") })
    };
    let mut cases = Vec::from_iter((0..3 * STEPS.len()).map(|turn| case(F32, turn)));
    cases.extend((0..STEPS.len()).map(|turn| case(F64, turn)));
    cases.extend([
        Case::quick("gemm/later/special-values", special_values),
        Case::quick("gemm/later/sums-of-inputs", sums_of_inputs),
        Case::quick("gemm/later/gated-experts", gated_experts),
        Case::quick("gemm/later/refusals", refusals),
    ]);
    cases
}
