//! The cycle as an operator: what it is in each type, and the ways of calling it.

use super::support::{FEW, MEDIUM, SMALL, applied, changed, coarsens, hierarchy, random, sampled, solves, twisted};
use crate::base::element::with_element;
use crate::tools::suite::checked::{Checked, ensure, identical, refused, same};
use crate::tools::suite::harness::{Case, Trial};
use crate::tools::suite::inputs::FIELDS;
use crate::tools::suite::inputs::patterns::Pattern;
use crate::tools::suite::inputs::problems::Problem;
use crate::tools::suite::inputs::sample::{Grid, Sample, Storage, Values};
use crate::{Amg, Complex64, Device, ElementType, ErrorKind, Field, MatLayout, Operator, Selector, Smoother};

pub(super) fn cases() -> Vec<Case> {
    let mut cases = vec![
        sampled("amg/cycle/bits-repeat", bits_repeat),
        sampled("amg/cycle/powers-of-two", powers_of_two),
        sampled("amg/cycle/strided-views", strided_views),
        sampled("amg/cycle/recorded", recorded),
        sampled("amg/cycle/refusals", refusals),
        #[cfg(not(target_family = "wasm"))]
        sampled("amg/cycle/threads", threads),
    ];
    for (ty, smoother) in FIELDS.into_iter().flat_map(|ty| [Smoother::Chebyshev, Smoother::Jacobi].map(|it| (ty, it))) {
        let id = format!("amg/{ty}/{smoother:?}").to_lowercase();
        let on = |sides: [i32; 2]| {
            async move |trial: &mut Trial<'_>| {
                trial.needs(ty)?;
                with_element!(ty, S in Field => in_type::<S>(trial, smoother, sides).await)
            }
        };
        cases.push(sampled(format!("{id}/medium"), on(MEDIUM)));
        if matches!((ty, smoother), (ElementType::F32, Smoother::Chebyshev) | (ElementType::C64, Smoother::Jacobi)) {
            cases.push(Case::quick(format!("{id}/small"), on(SMALL)));
        }
    }
    cases
}

async fn in_type<S: Field>(trial: &mut Trial<'_>, smoother: Smoother, sides: [i32; 2]) -> Checked {
    let (q, (matrix, smoothest)) = (trial.q, twisted::<S>(&sides, &mut trial.rng)?);
    let (a, smoothest) = (matrix.upload(q)?, q.upload(&smoothest)?);
    trial.poison_scratch(matrix.nnz() * S::TYPE.size())?;
    let options =
        Amg::options().smoother(smoother).near_null_space(smoothest.view(MatLayout::col_major(a.nrows(), 1))?);
    let amg = options.build(q, &a).await?;
    coarsens(&amg, &a)?;
    is_definite(trial, &amg).await?;
    solves(trial, &matrix, &amg, FEW).await?;
    if sides == MEDIUM {
        let matrix = Pattern::Grid3d.definite::<S>(6, &mut trial.rng)?;
        let amg = Amg::options().smoother(smoother).build(q, &matrix.upload(q)?).await?;
        is_definite(trial, &amg).await?;
        solves(trial, &matrix, &amg, FEW).await?;
    }
    Ok(())
}

/// CG relies on a cycle M being linear, Hermitian and positive definite.
async fn is_definite<S: Field>(trial: &mut Trial<'_>, amg: &Amg<S>) -> Checked {
    let [u, v] = [(); 2].map(|()| random::<S>(amg.shape().0, &mut trial.rng));
    let factor = random::<S>(1, &mut trial.rng)[0].widen();
    let combined = |u: &[S], v: &[S]| Vec::from_iter(u.iter().zip(v).map(|(u, v)| u.widen() + factor * v.widen()));
    let dot = |x: &[S], y: &[S]| x.iter().zip(y).map(|(x, y)| x.widen().conj() * y.widen()).sum::<Complex64>();
    let w = Vec::from_iter(combined(&u, &v).into_iter().map(S::narrow));
    let (mu, mv, mw) =
        (applied(trial.q, amg, &u).await?, applied(trial.q, amg, &v).await?, applied(trial.q, amg, &w).await?);

    let (energies, allowed) = ([dot(&u, &mu).re, dot(&v, &mv).re], 200.0 * S::TYPE.epsilon());
    ensure!(energies.iter().all(|&energy| energy > 0.0), "uᴴ M u and vᴴ M v are {energies:?}");
    let skew = (dot(&u, &mv) - dot(&mu, &v)).norm() / (energies[0] * energies[1]).sqrt();
    ensure!(skew <= allowed, "uᴴ M v and (M u)ᴴ v differ by {skew:e} of their bound");
    let apart = combined(&mu, &mv).iter().zip(&mw).map(|(wanted, got)| (wanted - got.widen()).norm_sqr()).sum::<f64>();
    let error = (apart / dot(&mw, &mw).re).sqrt();
    ensure!(error <= allowed, "M (u + c v) and M u + c M v differ by {error:e} of their size");
    Ok(())
}

async fn bits_repeat(trial: &mut Trial<'_>) -> Checked {
    let (q, matrix) = (trial.q, Problem::Jumps.matrix::<f32>(&[19, 22, 17])?);
    let x = random(matrix.nrows(), &mut trial.rng);
    let (_, first) = hierarchy(q, &matrix).await?;
    let wanted = applied(q, &first, &x).await?;
    trial.poison_scratch(matrix.nnz() * 16)?;
    let (_, second) = hierarchy(q, &changed(&matrix, |_, _, value| value)?).await?;
    same(&second.levels(), &first.levels())?;
    identical(&applied(q, &second, &x).await?, &wanted, "a second set-up")?;
    applied(q, &first, &random(matrix.nrows(), &mut trial.rng)).await?;
    identical(&applied(q, &first, &x).await?, &wanted, "a later cycle")
}

/// An odd power has no exact root, and at these sizes the product of two entries is out of range.
async fn powers_of_two(trial: &mut Trial<'_>) -> Checked {
    let (q, matrix) = (trial.q, Problem::Anisotropic.matrix::<f32>(&MEDIUM)?);
    let x = random::<f32>(matrix.nrows(), &mut trial.rng);
    let cycle = async |exponent: i32| -> Checked<Vec<f32>> {
        let (_, amg) = hierarchy(q, &changed(&matrix, |_, _, value| value * 2f64.powi(exponent))?).await?;
        Ok(applied(q, &amg, &x).await?.into_iter().map(|y| libm::ldexpf(y, exponent)).collect())
    };
    let wanted = cycle(0).await?;
    for exponent in [1, -70, 71] {
        identical(&cycle(exponent).await?, &wanted, &format!("the matrix times 2^{exponent}"))?;
    }
    Ok(())
}

async fn strided_views(trial: &mut Trial<'_>) -> Checked {
    let (q, (a, amg)) = (trial.q, hierarchy(trial.q, &Problem::Poisson.matrix::<f32>(&SMALL)?).await?);
    let column =
        |sample: &Sample<f32>| Vec::from_iter((0..a.nrows()).map(|row| sample.data[sample.grid.at(0, row, 0)]));
    for storages in [[Storage::Backwards, Storage::RowAligned], [Storage::ColOdd, Storage::Backwards]] {
        let [of_x, of_y] = storages.map(|storage| Grid::stored(storage, 1, a.nrows(), 1));
        let x = Sample::<f32>::new(of_x, Values::Random, &mut trial.rng);
        let y = Sample::<f32>::new(of_y, Values::Poison, &mut trial.rng).guarded();
        let (input, mut output) = (q.upload(&x.data)?, q.upload(&y.data)?);
        amg.apply(q, input.view(of_x.vectors())?, output.view_mut(of_y.vectors())?)?;
        identical(
            &column(&y.updated(q.read(&output).await?)?),
            &applied(q, &amg, &column(&x)).await?,
            "with strides, y",
        )?;
        identical(&q.read(&input).await?, &x.data, "after a cycle, x")?;
    }
    Ok(())
}

/// The recording holds the hierarchy's first cycle, and outlives it.
async fn recorded(trial: &mut Trial<'_>) -> Checked {
    let (q, matrix) = (trial.q, Problem::Poisson.matrix::<f32>(&SMALL)?);
    let ((a, amg), (_, twin)) = (hierarchy(q, &matrix).await?, hierarchy(q, &matrix).await?);
    ensure!(amg.can_be_recorded(), "a solve would not record the cycle");
    let (mut x, mut y) = (q.zeros(a.nrows())?, q.zeros(a.nrows())?);
    let recording = q.record(|q| amg.apply(q, (&x).into(), (&mut y).into()))?;
    drop(amg);
    for _ in 0..3 {
        let values = random(a.nrows(), &mut trial.rng);
        q.write(&mut x, &values)?;
        recording.run(q)?;
        identical(&q.read(&y).await?, &applied(q, &twin, &values).await?, "a replay")?;
    }
    let set_up = q.record(|q| Amg::new(q, &a).wait().map(drop));
    refused(set_up, ErrorKind::InvalidArgument, "cannot be recorded").map(drop)
}

async fn refusals(trial: &mut Trial<'_>) -> Checked {
    let (q, (a, amg)) = (trial.q, hierarchy(trial.q, &Problem::Poisson.matrix::<f32>(&SMALL)?).await?);
    let (n, other) = (a.nrows(), Device::open_with(Selector::Cpu).await?);
    for (of_x, of_y) in [(n - 1, n), (n, n + 1)] {
        let (x, mut y) = (q.full(of_x, 1.0)?, q.full(of_y, 7.0)?);
        refused(amg.apply(q, (&x).into(), (&mut y).into()), ErrorKind::InvalidArgument, &n.to_string())?;
        same(&q.read(&y).await?, &vec![7.0; of_y as usize])?;
    }
    let (x, mut y) = (other.queue().zeros(n)?, other.queue().zeros(n)?);
    refused(amg.apply(other.queue(), (&x).into(), (&mut y).into()), ErrorKind::InvalidArgument, "another device")?;
    refused(Amg::new(other.queue(), &a).await, ErrorKind::InvalidArgument, "another device")?;
    for threshold in [-0.1, f64::NAN, f64::INFINITY] {
        refused(Amg::options().threshold(threshold).build(q, &a).await, ErrorKind::InvalidArgument, "threshold")?;
    }
    Ok(())
}

/// The levels' vectors are shared, so cycles that interleave would mix.
#[cfg(not(target_family = "wasm"))]
async fn threads(trial: &mut Trial<'_>) -> Checked {
    let (q, (a, amg)) = (trial.q, hierarchy(trial.q, &Problem::Poisson.matrix::<f32>(&SMALL)?).await?);
    let mut pairs = Vec::new();
    for _ in 0..4 {
        let x = random(a.nrows(), &mut trial.rng);
        pairs.push((applied(q, &amg, &x).await?, x));
    }
    crate::tools::suite::harness::side_by_side(4, async |number| {
        let (wanted, x) = &pairs[number as usize - 1];
        let (x, mut results) = (q.upload(x)?, q.zeros(12 * a.nrows())?);
        for start in (0..12).map(|i| i * a.nrows()) {
            amg.apply(q, (&x).into(), results.slice_mut(start..start + a.nrows())?)?;
        }
        identical(&q.read(&results).await?, &wanted.repeat(12), "beside other threads, a cycle")
    })
}
