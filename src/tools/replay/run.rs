//! Checks and times a logged call on random input.

use std::time::Duration;

use fastrand::Rng;

use super::call::{Call, LoggedDot, LoggedGemm, Routine, Scaling, Stored};
use crate::base::element::sealed::Convert;
use crate::base::element::with_element;
use crate::base::error::{check_room, error};
use crate::runtime::algorithm::Passes;
use crate::tools::suite::held::{ComputeType, Extras, Held, HeldScale};
use crate::tools::suite::oracle::{self, Fusion, Sums, Transform};
use crate::tools::suite::sample::{Grid, Sample, Values};
use crate::tools::suite::{Checked, Fault};
use crate::tools::timing::{Measured, Measurement, copies, time, vendor_library};
use crate::{Algorithm, Complex64, Device, Element, ElementType, ErrorKind, Field, Gemm, MatLayout, Result};

/// The oracle visits every element of every entry, also where they repeat.
const MAX_ELEMENTS: u64 = 1 << 33;

/// A call that was checked and timed.
pub struct Replayed {
    /// With the algorithm that a program would get.
    pub chosen: Measurement,
    /// For a product, where the vendor's library is installed.
    pub versus: Option<Versus>,
}

/// Our kernels and the vendor's on one product. A side that declines it is [`Fault::Unsupported`].
#[allow(missing_docs)]
pub struct Versus {
    pub ours: Checked<Measurement>,
    pub vendors: Checked<Measurement>,
}

impl Call {
    /// Checks and times it.
    pub fn measure(&self, device: &Device, duration: Duration) -> Result<Checked<Replayed>> {
        let flops = self.flops();
        match &self.routine {
            Routine::Gemm(product) => {
                with_element!(product.a.ty.compute(), S in Field => product.measure::<S>(device, duration, flops))
            }
            Routine::Dot(dot) => {
                let verdict = with_element!(dot.x.ty, T => dot.measure::<T>(device, duration))?;
                Ok(verdict.map(|measured| Replayed { chosen: Measurement { flops, ..measured }, versus: None }))
            }
        }
    }
}

/// The array of a batch with these sizes and strides, if it fits the device and the host.
fn grid(device: &Device, ty: ElementType, sizes: [u64; 3], strides: [i64; 3]) -> Result<Grid> {
    let reach = |i: usize| i128::from(sizes[i].saturating_sub(1)) * i128::from(strides[i]);
    let len = (0..3).map(|i| reach(i).unsigned_abs()).fold(1, u128::saturating_add);
    let (limit, elements) =
        (device.info().max_buffer_bytes, sizes.into_iter().fold(1, |all: u64, len| all.saturating_mul(len.max(1))));
    if len > (limit / ty.size()).min(MAX_ELEMENTS).into() || elements > MAX_ELEMENTS {
        return Err(error!(
            Unsupported,
            "an operand of {sizes:?} passes the limit of {MAX_ELEMENTS} elements, or of {limit} bytes a buffer"
        ));
    }
    // Three operands may be this large, each with a copy.
    check_room(6 * len as u64 * ty.compute().size())?;
    let offset = (0..3).map(|i| reach(i).min(0).unsigned_abs() as u64).sum();
    let strides = [0, 1, 2].map(|i| if sizes[i] > 1 { strides[i] } else { 0 });
    Ok(Grid { sizes, strides, offset, len: len as u64, shuffled: false })
}

/// Random values of the type `ty`, held in its compute type.
fn drawn<S: Element>(ty: ElementType, grid: Grid, rng: &mut Rng) -> Sample<S> {
    let mut sample = Sample::<S>::new(grid, Values::Random, rng);
    sample.data.iter_mut().filter(|_| ty != S::TYPE).for_each(|value| *value = S::narrow(ty.round(value.widen())));
    sample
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
        Ok(Fusion { scales, bias, activation: self.activation })
    }

    fn measure<S: ComputeType>(&self, device: &Device, duration: Duration, flops: f64) -> Result<Checked<Replayed>> {
        let (q, [count, m, n, k], rng) = (device.queue(), self.sizes, &mut Rng::with_seed(5));
        q.check_type("the call", S::TYPE)?;
        let mut draw = |stored: Stored, [rows, cols]: [u64; 2]| -> Result<_> {
            let (ty, [down, across]) = (
                self.encoded(stored.ty, device.info()),
                if stored.op == Transform::Plain { [1, stored.pitch] } else { [stored.pitch, 1] },
            );
            Ok((
                ty,
                drawn::<S>(ty, grid(device, ty, [count, rows, cols], [stored.stride, down, across])?, rng),
                stored.op == Transform::Adjoint,
            ))
        };
        let (a, b, d) = (draw(self.a, [m, k])?, draw(self.b, [k, n])?, draw(self.d, [m, n])?);
        let c = self.c.map(|c| draw(c, [m, n])).transpose()?;
        let (fusion, [alpha, beta]) = (self.fusion(device, rng)?, [self.alpha, self.beta].map(S::narrow));
        let hold = |(ty, sample, conj): &(ElementType, Sample<S>, bool)| Held::new(q, *ty, sample, *conj);
        let bytes = [&a, &b, &d].map(|(ty, sample, _)| (sample.grid.len * ty.size()) as f64).iter().sum();
        let mut sets =
            copies(device, bytes, || Ok((hold(&a)?, hold(&b)?, c.as_ref().map(hold).transpose()?, hold(&d)?)))?;
        let scale = |i: usize| {
            fusion.scales[i]
                .as_ref()
                .map(|scale| Held::new(q, S::TYPE, scale, false).map(HeldScale::Device))
                .transpose()
        };
        let amax =
            || Held::new(q, S::TYPE, &Sample::<S>::from_fn(Grid::packed(1, count, 1), |_, _, _| f64::NAN), false);
        let bias_type = self.bias.map(|ty| self.encoded(ty, device.info()));
        let mut extras = Extras {
            scales: [scale(0)?, scale(1)?, scale(2)?, scale(3)?],
            bias: bias_type.zip(fusion.bias.as_ref()).map(|(ty, bias)| Held::new(q, ty, bias, false)).transpose()?,
            activation: self.activation,
            amax: self.amax.then(amax).transpose()?,
        };
        type Set = (Held, Held, Option<Held>, Held);
        let call = |(a, b, c, d): &mut Set, extras: &mut Extras, pinned: Option<&Algorithm>| {
            let gemm = S::fuse(S::gemm(a, b, c.as_ref())?.alpha(alpha).beta(beta), extras)?;
            S::run(&pinned.into_iter().fold(gemm, Gemm::algorithm), q, d)
        };
        let listed = {
            let (a, b, c, d) = &mut sets[0];
            S::algorithms(&S::fuse(S::gemm(a, b, c.as_ref())?.alpha(alpha).beta(beta), &mut extras)?, device, d)?
        };
        let is_plain = fusion.scales.iter().all(Option::is_none)
            && self.bias.is_none()
            && self.activation.is_none()
            && !d.0.is_fp8();

        let mut measure = |pinned: Option<&Algorithm>| -> Measured {
            let algorithm = pinned.unwrap_or(&listed[0]);
            if pinned.is_some() {
                // They hold another algorithm's results.
                (sets[0].3, extras.amax) = (hold(&d)?, self.amax.then(amax).transpose()?);
            }
            call(&mut sets[0], &mut extras, pinned)?;
            let result = Sample { grid: d.1.grid, data: pollster::block_on(sets[0].3.read_as::<S>(q))? };
            let amax = extras.amax.as_ref().map(|amax| pollster::block_on(amax.read(q))).transpose()?;
            let oracle = oracle::Reference {
                alpha: alpha.widen(),
                addend: (beta != S::ZERO).then(|| (beta.widen(), &c.as_ref().unwrap_or(&d).1)),
                fusion: (!is_plain).then_some(&fusion),
                output: d.0,
                ..oracle::Reference::plain(&a.1, &b.1, Sums::of(a.0, algorithm.uses_matrix_cores()))
            };
            let verdict = oracle
                .judge_any_size(&result)
                .and_then(|error| amax.map_or(Ok(()), |amax| oracle.judge_amax_of(&amax, &result)).map(|()| error));
            let copies = sets.len();
            let seconds = time(duration, |i| call(&mut sets[i % copies], &mut extras, pinned), || q.finish().wait())?;
            Ok(verdict.map(|error| Measurement { seconds, flops, bytes, error, algorithm: Some(algorithm.name()) }))
        };
        let chosen = match measure(None)? {
            Ok(chosen) => chosen,
            Err(fault) => return Ok(Err(fault)),
        };
        let versus = vendor_library(device).map(|_| Versus::of(&chosen, &listed, measure)).transpose()?;
        Ok(Ok(Replayed { chosen, versus }))
    }
}

impl Versus {
    /// Measures the side that `chosen`, which is of the first of the `listed`, is not on.
    fn of(
        chosen: &Measurement,
        listed: &[Algorithm],
        measure: impl FnOnce(Option<&Algorithm>) -> Measured,
    ) -> Result<Self> {
        let (is_vendors, unlisted) = (listed[0].uses_vendor_library(), Passes::One.algorithm(0));
        // Pinning an algorithm that is not listed gives the reason.
        let other = listed.iter().find(|it| it.uses_vendor_library() != is_vendors).unwrap_or(&unlisted);
        let other = match measure(Some(other)) {
            Err(error) if error.kind() != ErrorKind::DeviceLost => Err(Fault::Unsupported(error.to_string())),
            measured => measured?,
        };
        let chosen = Ok(chosen.clone());
        Ok(if is_vendors { Self { ours: other, vendors: chosen } } else { Self { ours: chosen, vendors: other } })
    }
}

impl LoggedDot {
    fn measure<T: Element>(&self, device: &Device, duration: Duration) -> Measured {
        let (q, rng, conjugates) = (device.queue(), &mut Rng::with_seed(6), self.x.op == Transform::Adjoint);
        let mut draw = |stored: Stored| {
            grid(device, T::TYPE, [self.count, self.n, 1], [stored.stride, stored.pitch, 0])
                .map(|grid| drawn::<T>(T::TYPE, grid, rng))
        };
        let (x, y) = (draw(self.x)?, self.y.map(draw).transpose()?);
        let bytes = ((x.grid.len + y.as_ref().map_or(0, |y| y.grid.len)) * T::TYPE.size()) as f64;
        let sets =
            copies(device, bytes, || Ok((q.upload(&x.data)?, y.as_ref().map(|y| q.upload(&y.data)).transpose()?)))?;
        let (y, column) = (y.as_ref().unwrap_or(&x), MatLayout::col_major(self.count, 1));
        let (mut sums, mut rounded) =
            (q.full(self.count, T::Compute::narrow(Complex64::from(f64::NAN)))?, q.zeros::<T>(self.count)?);
        let mut call = |i: usize, sums: &mut crate::Buffer<T::Compute>| {
            let (left, right) = &sets[i % sets.len()];
            let (left, right) = (left.view(x.grid.vectors())?, right.as_ref().unwrap_or(left).view(y.grid.vectors())?);
            q.dot(if conjugates { left.conj() } else { left }, right, &mut *sums)?;
            if self.result == T::Compute::TYPE {
                return Ok(());
            }
            // rocBLAS gives a narrow dot's result in the narrow type.
            q.axpby(T::Compute::ONE, sums.view(column)?, T::Compute::ZERO, rounded.view_mut(column)?)
        };
        call(0, &mut sums)?;
        let verdict = oracle::judge_dots(&x, conjugates, y, &q.read(&sums).wait()?, Sums::Rounded);
        let seconds = time(duration, |i| call(i, &mut sums), || q.finish().wait())?;
        Ok(verdict.map(|error| Measurement { seconds, flops: 0.0, bytes, error, algorithm: None }))
    }
}
