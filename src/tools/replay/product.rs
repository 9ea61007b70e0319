//! A logged product on random input.

use std::time::Duration;

use fastrand::Rng;
use pollster::block_on;

use super::call::{LoggedGemm, Scaling, Stored};
use super::operands::{drawn, grid};
use crate::tools::suite::Checked;
use crate::tools::suite::held::{ComputeType, Extras, Held, HeldInput, HeldScale, Summed};
use crate::tools::suite::oracle::epilogue::judge_sum;
use crate::tools::suite::oracle::{Fusion, Reference, Sums, Transform};
use crate::tools::suite::quantized::Quantized;
use crate::tools::suite::sample::{Grid, Sample, Values};
use crate::tools::timing::{Measured, Measurement, copies, time};
use crate::{Algorithm, BlockFormat, Buffer, Complex64, Device, ElementType, Gemm, Groups, Queue, Result};

/// The most sums of a bias's gradient that are judged in each call.
const JUDGED_SUMS: u64 = 16;

/// One operand on the host.
struct Drawn<S> {
    ty: ElementType,
    values: Sample<S>,
    conj: bool,
    /// What the values were decoded from, with k along its rows.
    quantized: Option<Quantized>,
}

impl<S: ComputeType> Drawn<S> {
    fn hold(&self, q: &Queue) -> Result<Held> {
        Held::new(q, self.ty, &self.values, self.conj)
    }

    fn hold_input(&self, q: &Queue) -> Result<HeldInput> {
        HeldInput::new(q, self.ty, &self.values, self.conj, self.quantized.as_ref())
    }
}

/// One copy of the operands on the device.
struct Set {
    a: HeldInput,
    b: HeldInput,
    c: Option<Held>,
    d: Held,
}

pub(super) struct Trial<'a, S> {
    logged: &'a LoggedGemm,
    device: &'a Device,
    /// A, B and D, and C unless it is D.
    operands: [Drawn<S>; 3],
    c: Option<Drawn<S>>,
    saved: Option<Drawn<S>>,
    fusion: Fusion,
    bytes: f64,
    sets: Vec<Set>,
    ends: Option<Buffer<i32>>,
}

impl LoggedGemm {
    /// Scales, which repeat over the batch, and a bias with an element for each row.
    fn fusion(&self, device: &Device, rng: &mut Rng) -> Result<Fusion> {
        let [count, m, n, _] = self.sizes;
        let mut term = |ty: ElementType, strides: [i64; 3]| -> Result<_> {
            let grid = Grid { strides, ..grid(device, ty, [count, m, n], strides)? };
            Ok(Sample { grid, data: (0..grid.len).map(|_| ty.round((0.25 + rng.f64() / 2.0).into())).collect() })
        };
        let mut scale = |i: usize| match self.scales[i] {
            Scaling::None => Ok(None),
            Scaling::Scalar => term(self.d.ty.compute(), [0; 3]).map(Some),
            Scaling::Vector => term(self.d.ty.compute(), if i == 0 { [0, 1, 0] } else { [0, 0, 1] }).map(Some),
        };
        let scales = [scale(0)?, scale(1)?, scale(2)?, scale(3)?];
        let bias = self.bias.map(|ty| term(self.encoded(ty, device.info()), [self.bias_stride, 1, 0])).transpose()?;
        Ok(Fusion { scales, bias, activation: self.activation, saved: None, bounds: self.bounds })
    }

    fn gemm<'a, S: ComputeType>(
        &self,
        set: &'a mut Set,
        ends: &'a Option<Buffer<i32>>,
        extras: &'a mut Extras,
    ) -> Result<(Gemm<'a, S>, &'a mut Held)> {
        let plain = S::product(&set.a, &set.b, set.c.as_ref())?.alpha(S::narrow(self.alpha)).beta(S::narrow(self.beta));
        Ok((S::fuse(ends.iter().map(Groups::by_col_ends).fold(plain, Gemm::grouped), extras)?, &mut set.d))
    }
}

impl<'a, S: ComputeType> Trial<'a, S> {
    pub fn new(logged: &'a LoggedGemm, device: &'a Device) -> Result<Self> {
        let (q, [count, m, n, k], rng) = (device.queue(), logged.sizes, &mut Rng::with_seed(5));
        q.check_type("the call", S::TYPE)?;
        let mut draw =
            |stored: Stored, sizes @ [count, rows, cols]: [u64; 3], format: Option<BlockFormat>| -> Result<_> {
                let (ty, conj) = (logged.encoded(stored.ty, device.info()), stored.op == Transform::Adjoint);
                let is_plain = stored.op == Transform::Plain;
                let [down, across] = if is_plain { [1, stored.pitch] } else { [stored.pitch, 1] };
                let grid = grid(device, ty, sizes, [stored.stride, down, across])?;
                let Some(format) = format else {
                    return Ok(Drawn { ty, values: drawn(ty, grid, rng), conj, quantized: None });
                };
                let along_k = if is_plain { [count, cols, rows] } else { sizes };
                let quantized = Quantized::new(format, along_k, ty, false, Values::Random, rng);
                let Sample { grid, data } = quantized.decoded();
                Ok(Drawn {
                    ty,
                    values: Sample { grid: if is_plain { grid.t() } else { grid }, data },
                    conj,
                    quantized: Some(quantized),
                })
            };
        // Each group has an A of its own, and they lie side by side.
        let (a, a_count) = match &logged.ends {
            Some(ends) => {
                let lines = if logged.a.op == Transform::Plain { k } else { m };
                (
                    Stored { stride: logged.a.pitch.saturating_mul(lines.min(i64::MAX as u64) as i64), ..logged.a },
                    ends.len() as u64,
                )
            }
            None => (logged.a, count),
        };
        let (a, b) = (draw(a, [a_count, m, k], logged.formats[0])?, draw(logged.b, [count, k, n], logged.formats[1])?);
        let mut like_d = |stored| draw(stored, [count, m, n], None);
        let (d, c, saved) =
            (like_d(logged.d)?, logged.c.map(&mut like_d).transpose()?, logged.saved.map(like_d).transpose()?);
        let mut fusion = logged.fusion(device, rng)?;
        let widened =
            |it: &Drawn<S>| Sample { grid: it.values.grid, data: it.values.data.iter().map(|x| x.widen()).collect() };
        fusion.saved = saved.as_ref().filter(|_| logged.is_backward).map(widened);

        let each =
            |it: &Drawn<S>| it.quantized.as_ref().map_or(it.ty.size() as f64, |it| it.format.code.bits() as f64 / 8.0);
        let bytes = [&a, &b, &d].map(|it| it.values.grid.len as f64 * each(it)).iter().sum();
        let set = || {
            Ok(Set {
                a: a.hold_input(q)?,
                b: b.hold_input(q)?,
                c: c.as_ref().map(|c| c.hold(q)).transpose()?,
                d: d.hold(q)?,
            })
        };
        let (sets, ends) = (copies(device, bytes, set)?, logged.ends.as_ref().map(|ends| q.upload(ends)).transpose()?);
        Ok(Self { logged, device, operands: [a, b, d], c, saved, fusion, bytes, sets, ends })
    }

    /// With poisoned outputs.
    fn extras(&self) -> Result<Extras> {
        let (q, logged, [count, m, n, _]) = (self.device.queue(), self.logged, self.logged.sizes);
        let scale = |i: usize| {
            let held = self.fusion.scales[i].as_ref().map(|scale| Held::new(q, S::TYPE, scale, false));
            held.map(|held| held.map(HeldScale::Device)).transpose()
        };
        let nan = |ty, count, len| {
            Held::new(q, ty, &Sample::<S>::from_fn(Grid::packed(count, len, 1), |_, _, _| f64::NAN), false)
        };
        let bias_type = logged.bias.map(|ty| logged.encoded(ty, self.device.info()));
        let sums =
            |(summed, ty)| nan(ty, count, if summed == Summed::ColsOfB { n } else { m }).map(|held| (summed, held));
        Ok(Extras {
            scales: [scale(0)?, scale(1)?, scale(2)?, scale(3)?],
            bias: bias_type
                .zip(self.fusion.bias.as_ref())
                .map(|(ty, bias)| Held::new(q, ty, bias, false))
                .transpose()?,
            activation: logged.activation,
            amax: logged.amax.then(|| nan(S::TYPE, 1, count)).transpose()?,
            bounds: logged.bounds,
            saved: self.saved.as_ref().map(|saved| saved.hold(q)).transpose()?,
            is_backward: logged.is_backward,
            sums: logged.sums.map(sums).transpose()?,
        })
    }

    pub fn algorithms(&mut self) -> Result<Vec<Algorithm>> {
        let mut extras = self.extras()?;
        let (gemm, d) = self.logged.gemm::<S>(&mut self.sets[0], &self.ends, &mut extras)?;
        S::algorithms(&gemm, self.device, d)
    }

    /// Checks and times `algorithm`, which is what runs unless one is `pinned`. It leaves the flops at zero.
    pub fn measure(&mut self, pinned: Option<&Algorithm>, algorithm: &Algorithm, duration: Duration) -> Measured {
        let (q, mut extras) = (self.device.queue(), self.extras()?);
        // It may hold another algorithm's result.
        self.sets[0].d = self.operands[2].hold(q)?;
        let call = |trial: &mut Self, i: usize, extras: &mut Extras| {
            let copy = i % trial.sets.len();
            let (gemm, d) = trial.logged.gemm::<S>(&mut trial.sets[copy], &trial.ends, extras)?;
            S::run(&pinned.into_iter().fold(gemm, Gemm::algorithm), q, d)
        };
        call(self, 0, &mut extras)?;
        let verdict = self.judge(&extras, Sums::of(self.operands[0].ty, algorithm.uses_matrix_cores()))?;
        let seconds = time(duration, |i| call(self, i, &mut extras), || q.finish().wait())?;
        Ok(verdict.map(|error| Measurement {
            seconds,
            flops: 0.0,
            bytes: self.bytes,
            error,
            algorithm: Some(algorithm.name()),
        }))
    }

    fn reference<'r>(&'r self, [a, b, c]: [&'r Sample<S>; 3], sums: Sums) -> Reference<'r, S, S> {
        let (logged, output, fusion) = (self.logged, self.operands[2].ty, &self.fusion);
        let [alpha, beta] = [logged.alpha, logged.beta].map(|factor| S::narrow(factor).widen());
        let is_plain = fusion.scales.iter().all(Option::is_none)
            && fusion.bias.is_none()
            && fusion.activation.is_none()
            && fusion.bounds.is_none()
            && !output.is_fp8();
        let (addend, fusion) = ((beta != Complex64::ZERO).then_some((beta, c)), (!is_plain).then_some(fusion));
        Reference { alpha, addend, fusion, output, ..Reference::plain(a, b, sums) }
    }

    /// Of everything that one call on the first set has written.
    fn judge(&self, extras: &Extras, sums: Sums) -> Result<Checked<f64>> {
        let (q, [a, b, d]) = (self.device.queue(), self.operands.each_ref().map(|it| &it.values));
        let read =
            |held: &Held, like: &Sample<S>| block_on(held.read_as(q)).map(|data| Sample::<S> { grid: like.grid, data });
        let (result, c) = (read(&self.sets[0].d, d)?, self.c.as_ref().map_or(d, |c| &c.values));
        if let Some(ends) = &self.logged.ends {
            let mut groups = (0..).zip([0].iter().chain(ends).zip(ends));
            return Ok(groups.try_fold(0.0, |worst, (group, (&start, &end))| {
                let part = |all: &Sample<S>, entry, first: u64, len| {
                    Sample::<S>::from_fn(Grid::packed(1, all.grid.sizes[1], len), |_, i, j| {
                        all.get(entry, i, first + j)
                    })
                };
                let [b, c, result] = [b, c, &result].map(|all| part(all, 0, start as u64, (end - start) as u64));
                self.reference([&part(a, group, 0, a.grid.sizes[2]), &b, &c], sums)
                    .judge_any_size(&result)
                    .map(|error| error.max(worst))
            }));
        }
        let amax = extras.amax.as_ref().map(|amax| block_on(amax.read(q))).transpose()?;
        let totals = extras.sums.as_ref().map(|(_, held)| block_on(held.read(q))).transpose()?;
        let saved = extras.saved.as_ref().zip(self.saved.as_ref()).filter(|_| !extras.is_backward);
        let saved = saved.map(|(held, drawn)| read(held, &drawn.values).map(|z| (drawn.ty, z))).transpose()?;
        let oracle = self.reference([a, b, c], sums);
        Ok(oracle.judge_any_size(&result).and_then(|error| {
            amax.map_or(Ok(()), |amax| oracle.judge_amax_of(&amax, &result))?;
            totals.map_or(Ok(()), |totals| self.judge_sums(&oracle, &totals))?;
            if let Some((output, z)) = saved {
                let mut linear = Fusion { activation: None, bounds: None, ..self.fusion.clone() };
                linear.scales[3] = None;
                Reference { fusion: Some(&linear), output, ..self.reference([a, b, c], sums) }.judge_any_size(&z)?;
            }
            Ok(error)
        }))
    }

    fn judge_sums(&self, oracle: &Reference<S, S>, totals: &[Complex64]) -> Checked {
        let (Some((summed, ty)), [_, m, n, k]) = (self.logged.sums, self.logged.sizes) else { return Ok(()) };
        let (len, all) = (if summed == Summed::ColsOfB { n } else { m }, totals.len() as u64);
        // From the last, which a short launch would miss.
        (0..all).rev().step_by(all.div_ceil(JUDGED_SUMS).max(1) as usize).try_for_each(|at| {
            let (entry, line) = (at / len, at % len);
            let term = |i| match summed {
                Summed::RowsOfY => oracle.y([entry, line, i]),
                Summed::RowsOfA => (oracle.a.get(entry, line, i), 0.0),
                Summed::ColsOfB => (oracle.b.get(entry, i, line), 0.0),
            };
            let terms = (0..if summed == Summed::RowsOfY { n } else { k }).map(term);
            judge_sum(totals[at as usize].re, ty, terms.map(|(value, slack)| (value.re, slack)))
        })
    }
}
